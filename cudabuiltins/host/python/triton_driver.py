"""A driver with which Triton compiles for the chosen GPU, and launches on the emulator.

It uses Triton's internal interfaces, which is why the `triton` extra limits its versions.
"""

import sys
from types import SimpleNamespace
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from cudabuiltins.host.journal import report_failure
from cudabuiltins.host.python.autotuning import choose_without_timing
from cudabuiltins.host.python.setting import arch, session
from cudabuiltins.host.runtime.properties import properties_of
from cudabuiltins.isa.chips import ASSUMED_REGISTERS, MAX_THREADS
from cudabuiltins.model.errors import Error

_OLDEST = (3, 5)
#: The path of each loaded kernel's PTX, by the kernel's hash.
_ptx_files: dict[str, str | None] = {}


def _note_ptx(_module: Any, _function: Any, _name: str, files: dict[str, str], digest: str) -> None:
    _ptx_files[digest] = next((path for name, path in files.items() if name.endswith(".ptx")), None)


def _device_properties(_device: int) -> dict[str, int]:
    known = properties_of(arch())
    return {
        "max_shared_mem": known["sharedMemPerBlockOptin"],
        "max_num_regs": known["regsPerBlock"],
        "multiprocessor_count": known["multiProcessorCount"],
        "warpSize": known["warpSize"],
        "sm_clock_rate": known["clockRate"],
        "mem_clock_rate": known["memoryClockRate"],
        "mem_bus_width": known["memoryBusWidth"],
    }


class _Driver(DriverBase):
    utils = SimpleNamespace(
        load_binary=lambda *_: (1, 1, ASSUMED_REGISTERS, 0, MAX_THREADS),
        unload_module=lambda _: None,
        get_device_properties=_device_properties,
    )

    @classmethod
    def is_active(cls) -> bool:
        return True

    def launcher_cls(self, source: Any, metadata: Any) -> Any:
        from cudabuiltins.host.python.triton_launcher import TritonLauncher

        return TritonLauncher(source, metadata, lambda: _ptx_files.get(metadata.hash))

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", arch().number, 32)

    def get_device_capability(self, _device: Any = None) -> tuple[int, int]:
        return divmod(arch().number, 10)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, _device: Any) -> None:
        pass

    def get_current_stream(self, _device: Any = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0)

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda

    def get_benchmarker(self) -> Any:
        return triton.testing.do_bench

    def get_empty_cache_for_benchmark(self) -> None:
        pass

    def clear_cache(self, _cache: None) -> None:
        pass

    def map_python_to_cpp_type(self, ty: str) -> Any:
        from triton.backends.nvidia.driver import ty_to_cpp

        return ty_to_cpp(ty)


def install() -> None:
    if tuple(map(int, triton.__version__.split(".")[:2])) < _OLDEST:
        wanted = f"Triton {triton.__version__} is too old for `run`; install this package's `triton` extra"
        report_failure(session().folder, Error(wanted))
        sys.exit(f"error: {wanted}")
    triton.runtime.driver._default = _Driver()
    triton.knobs.runtime.kernel_load_start_hook.add(_note_ptx)
    triton.testing.do_bench_cudagraph = lambda fn, rep=20, **more: triton.testing.do_bench(
        fn, rep=rep, **more
    )
    choose_without_timing()
