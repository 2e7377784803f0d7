"""Keeps track of where each tensor claims to be. All are really on the CPU.

A storage is marked when it is known to be the host's. Any other, such as a gradient that autograd has made,
is taken to be on the GPU.
"""

from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from enum import Enum, auto
from functools import wraps
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils import _device

from cudabuiltins.host.python.autocasting import runs_in_float32, widened

CUDA, _CPU = torch.device("cuda", 0), torch.device("cpu")
_Tensor = torch.Tensor


class Place(Enum):
    DEVICE = auto()
    HOST = auto()
    #: The host's, and within a kernel's reach.
    PINNED = auto()


def place_of(tensor: Any) -> Place:
    with suppress(RuntimeError):  # A sparse tensor has no storage.
        return getattr(tensor.untyped_storage(), "_cudabuiltins_place", Place.DEVICE)
    return Place.DEVICE


def placed(result: Any, place: Place) -> Any:
    for tensor in tensors_in((result,)):
        with suppress(RuntimeError):
            tensor.untyped_storage()._cudabuiltins_place = place
    return result


def tensors_in(values: Any) -> Iterator[Any]:
    for value in values:
        if isinstance(value, _Tensor):
            yield value
        elif isinstance(value, list | tuple) and value and not isinstance(value[0], int | float):
            yield from tensors_in(value)


def place_named(device: Any) -> Place | None:
    """None for a device such as `meta`."""
    if isinstance(device, int):
        return Place.DEVICE
    return {"cuda": Place.DEVICE, "cpu": Place.HOST}.get(str(device).partition(":")[0])


def _is_on_gpu(tensor: Any) -> bool:
    return tensor.is_cpu and place_of(tensor) is Place.DEVICE


def _moved(tensor: Any, place: Place, **conversion: Any) -> Any:
    """A tensor that changes sides is copied, so that a kernel's writes do not show in the other."""
    changes_sides = (place is Place.DEVICE) != (place_of(tensor) is Place.DEVICE)
    conversion["copy"] = conversion.get("copy") or changes_sides
    result = tensor.to(_CPU, **{name: value for name, value in conversion.items() if value is not None})
    return result if result is tensor else placed(result, place)


def _to(tensor: Any, *args: Any, **kwargs: Any) -> Any:
    given = dict(kwargs)
    rest = list(args)
    if other := list(tensors_in([*rest[:1], given.pop("other", None)])):
        given |= {"device": _device_of(other[0]), "dtype": other[0].dtype}
        del rest[:1]
    elif rest and not isinstance(rest[0], torch.dtype):
        given["device"] = rest.pop(0)
    names = ("non_blocking", "copy") if other else ("dtype", "non_blocking", "copy")
    given |= dict(zip(names, rest, strict=False))
    device = given.pop("device", None)
    place = place_named(_device_of(tensor) if device is None else device)
    return _moved(tensor, place, **given) if place else tensor.to(*args, **kwargs)


def _device_of(tensor: Any) -> Any:
    return CUDA if _is_on_gpu(tensor) else tensor.device


def _address_of(tensor: Any) -> int:
    """As on a GPU, it is one that only kernels can use."""
    return address_for_kernels(tensor) if _is_on_gpu(tensor) else tensor.data_ptr()


def address_for_kernels(tensor: Any) -> int:
    from cudabuiltins.host.python.gpu import gpu

    storage = tensor.untyped_storage()
    offset: int = tensor.storage_offset() * tensor.element_size()
    return gpu().buffer_of(storage).base + offset if storage.nbytes() else 0


def _cuda(tensor: Any, device: Any = None, non_blocking: bool = False, memory_format: Any = None) -> Any:
    return _moved(tensor, Place.DEVICE, memory_format=memory_format)


def _make_device(*args: Any, **kwargs: Any) -> Any:
    return (
        torch.device("cuda", args[0]) if args and isinstance(args[0], int) else torch.device(*args, **kwargs)
    )


_SPECIAL: dict[Any, Callable[..., Any]] = {
    _Tensor.device.__get__: _device_of,
    _Tensor.is_cuda.__get__: _is_on_gpu,
    _Tensor.is_cpu.__get__: lambda tensor: tensor.is_cpu and not _is_on_gpu(tensor),
    _Tensor.get_device: lambda tensor: 0 if _is_on_gpu(tensor) else -1,
    _Tensor.data_ptr: _address_of,
    _Tensor.to: _to,
    _Tensor.type_as: _to,
    _Tensor.cuda: _cuda,
    _Tensor.cpu: lambda tensor, memory_format=None: _moved(tensor, Place.HOST, memory_format=memory_format),
    _Tensor.pin_memory: lambda tensor, device=None: placed(tensor.clone(), Place.PINNED),
    _Tensor.is_pinned: lambda tensor, device=None: place_of(tensor) is Place.PINNED,
    _Tensor.record_stream: lambda tensor, stream: None,
    torch.device: _make_device,
}
_CONVERSIONS = (torch.as_tensor, torch.asarray)


class Placement(TorchFunctionMode):
    """While it handles a call it is off, so torch's own code sees the CPU."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if special := _SPECIAL.get(func):
            return special(*args, **kwargs)
        device = kwargs.get("device")
        if device is None and _device.CURRENT_DEVICE and func in _device._device_constructors():
            device = _device.CURRENT_DEVICE
        if kwargs.get("pin_memory"):
            return placed(func(*args, **kwargs | {"pin_memory": False}), Place.PINNED)
        if device is not None and (place := place_named(device)):
            return _made_at(place, func, args, kwargs)
        if runs_in_float32(func, kwargs) and any(map(_is_on_gpu, tensors_in(args))):
            args, kwargs = map(widened, args), {name: widened(each) for name, each in kwargs.items()}
            return func(*args, **kwargs)
        result = func(*args, **kwargs)
        if next(tensors_in((result,)), None) is not None:
            _inherit(result, [*args, *kwargs.values()])
        return result


def _made_at(place: Place, func: Any, args: Any, kwargs: Any) -> Any:
    if func in _CONVERSIONS and args and isinstance(args[0], _Tensor):
        return _moved(args[0], place, dtype=kwargs.get("dtype"))
    result = func(*args, **kwargs | {"device": _CPU})
    shares_an_array = func in _CONVERSIONS and place is Place.DEVICE
    return placed(result.clone() if shares_an_array else result, place)


def _inherit(result: Any, inputs: list[Any]) -> None:
    """A result is the host's if all that it is made of is. A view keeps the mark that it has."""
    if all(place_of(each) is not Place.DEVICE for each in tensors_in(inputs)):
        placed([each for each in tensors_in((result,)) if place_of(each) is Place.DEVICE], Place.HOST)


def tracked(function: Callable[..., Any]) -> Callable[..., Any]:
    """For the user's code that torch calls back, or that runs in another thread."""

    @wraps(function)
    def with_placement(*args: Any, **kwargs: Any) -> Any:
        is_on = any(isinstance(mode, Placement) for mode in _get_current_function_mode_stack())
        with nullcontext() if is_on else Placement():
            return function(*args, **kwargs)

    return with_placement
