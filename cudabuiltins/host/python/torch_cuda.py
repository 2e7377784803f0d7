"""Gives torch a `torch.cuda` that has one GPU. Its own operations run on the CPU."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import ContextDecorator
from functools import wraps
from types import SimpleNamespace
from typing import Any, Self

import torch
import torch.utils.checkpoint

from cudabuiltins.host.python.autocasting import autocast_on_the_cpu
from cudabuiltins.host.python.placement import CUDA, Place, Placement, place_named, placed, tracked
from cudabuiltins.host.python.setting import arch
from cudabuiltins.host.python.torch_operators import serve_cuda_operators
from cudabuiltins.host.runtime.properties import properties_of


class _Scope(ContextDecorator):
    """There is nothing to switch between."""

    def __init__(self, *_: Any, **_named: Any) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass


class _Event:
    """Work is done when it is queued, so an event is complete at once."""

    def __init__(self, *_: Any, **_named: Any) -> None:
        self._time = 0.0

    def record(self, stream: Any = None) -> None:
        self._time = time.perf_counter()

    def elapsed_time(self, end_event: "_Event") -> float:
        return 1000 * (end_event._time - self._time)

    def query(self) -> bool:
        return True

    def synchronize(self) -> None:
        pass

    def wait(self, stream: Any = None) -> None:
        pass


class _Stream(_Scope):
    device, device_index, cuda_stream, priority = CUDA, 0, 0, 0
    query, synchronize = _Event.query, _Event.synchronize

    def record_event(self, event: _Event | None = None) -> _Event:
        event = event or _Event()
        event.record()
        return event

    def wait_event(self, event: _Event) -> None:
        pass

    def wait_stream(self, stream: "_Stream") -> None:
        pass


def _giving(value: Any) -> Callable[..., Any]:
    return lambda *_, **_named: value


def _not_modelled(what: str) -> Callable[..., Any]:
    def refuse(*_: Any, **_named: Any) -> None:
        from cudabuiltins.host.python.gpu import gpu

        raise gpu().not_modelled(what)

    return refuse


def _properties() -> SimpleNamespace:
    known = properties_of(arch())
    return SimpleNamespace(
        name=known["name"].decode(),
        major=known["major"],
        minor=known["minor"],
        total_memory=known["totalGlobalMem"],
        multi_processor_count=known["multiProcessorCount"],
        max_threads_per_block=known["maxThreadsPerBlock"],
        max_threads_per_multi_processor=known["maxThreadsPerMultiProcessor"],
        regs_per_multiprocessor=known["regsPerMultiprocessor"],
        shared_memory_per_block=known["sharedMemPerBlock"],
        shared_memory_per_block_optin=known["sharedMemPerBlockOptin"],
        shared_memory_per_multiprocessor=known["sharedMemPerMultiprocessor"],
        warp_size=known["warpSize"],
        L2_cache_size=known["l2CacheSize"],
        is_integrated=0,
        is_multi_gpu_board=0,
    )


def _replacements() -> dict[str, Any]:
    properties, generator = _properties(), torch.default_generator
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_tf32_supported": properties.major >= 8,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "get_device_properties": properties,
        "get_device_name": properties.name,
        "get_device_capability": (properties.major, properties.minor),
        "mem_get_info": (properties.total_memory,) * 2,
        **dict.fromkeys(("current_stream", "default_stream"), _Stream()),
        **dict.fromkeys(("init", "synchronize", "set_device", "set_stream", "empty_cache", "ipc_collect")),
        **dict.fromkeys(("reset_peak_memory_stats", "reset_max_memory_allocated")),
    }
    return {
        **{name: _giving(answer) for name, answer in answers.items()},
        **dict.fromkeys(("device", "device_of", "stream", "StreamContext"), _Scope),
        **dict.fromkeys(("Stream", "ExternalStream"), _Stream),
        **dict.fromkeys(("manual_seed", "manual_seed_all"), lambda seed: generator.manual_seed(int(seed))),
        "Event": _Event,
        "get_rng_state": lambda device=None: generator.get_state(),
        "set_rng_state": lambda state, device=None: generator.set_state(state),
        "get_rng_state_all": lambda: [generator.get_state()],
        "set_rng_state_all": lambda states: generator.set_state(states[0]),
    }


def _generate_on_the_cpu() -> None:
    real = torch.Generator

    class AnyGenerator(type):
        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, real)

    class Generator(metaclass=AnyGenerator):
        def __new__(cls, device: Any = "cpu") -> Any:
            return real("cpu" if place_named(device) else device)

    torch.Generator = Generator


def _load_on_the_cpu() -> None:
    def restore(storage: Any, location: str) -> Any:
        return storage if place_named(location) is Place.DEVICE else None

    torch.serialization.register_package(0, lambda storage: None, restore)


def install() -> None:
    for name, replacement in _replacements().items():
        setattr(torch.cuda, name, replacement)
    torch.cuda.CUDAGraph.__new__ = _not_modelled("`torch.cuda.CUDAGraph`")
    torch.library.opcheck = _not_modelled("`torch.library.opcheck`")
    os.environ["TORCHDYNAMO_DISABLE"] = "1"  # `torch.compile` leaves a function as it is.
    torch.autograd._engine_run_backward = tracked(torch.autograd._engine_run_backward)
    # A checkpoint compares the devices that it sees within an operation with those that it sees later.
    checks = torch.utils.checkpoint._allowed_determinism_checks_to_fns
    checks["default"] = tracked(checks["default"])
    for name in ("push", "pop"):
        setattr(torch.cuda.nvtx, f"range_{name}", _giving(0))
    from_numpy = torch.from_numpy
    torch.from_numpy = wraps(from_numpy)(lambda array: placed(from_numpy(array), Place.HOST))
    backward = torch.autograd.function.BackwardCFunction
    for name in {"apply", "apply_boxed", "apply_jvp"} & vars(backward).keys():
        setattr(backward, name, tracked(getattr(backward, name)))
    threading.Thread._bootstrap_inner = tracked(threading.Thread._bootstrap_inner)  # type: ignore[attr-defined]
    _generate_on_the_cpu()
    _load_on_the_cpu()
    autocast_on_the_cpu()
    serve_cuda_operators()
    Placement().__enter__()
