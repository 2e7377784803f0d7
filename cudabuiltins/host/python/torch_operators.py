"""Has torch call the operators that users register for CUDA, although their tensors are on the CPU."""

from collections.abc import Callable
from typing import Any

import torch

from cudabuiltins.host.python.placement import Place, place_of, tensors_in, tracked

_TORCHS_OWN = (
    "aten",
    "prim",
    "inductor",
    "quantized",
    "c10d",
    "debugprims",
    "rngprims",
    "onnx",
    "torch",
    "_",
)
Implementation = Callable[..., Any]


def serve_cuda_operators() -> None:
    register = torch.library.Library.impl

    def impl(library: Any, op_name: Any, fn: Implementation, dispatch_key: str = "", **options: Any) -> Any:
        if library.ns.startswith(_TORCHS_OWN) or fn is torch.library.fallthrough_kernel:
            return register(library, op_name, fn, dispatch_key, **options)
        key = dispatch_key or library.dispatch_key
        if key not in ("CPU", "CUDA"):
            is_users_code = key.startswith("Composite") or not key
            return register(library, op_name, tracked(fn) if is_users_code else fn, dispatch_key, **options)
        sides = vars(library).setdefault("_cudabuiltins_sides", {}).setdefault(str(op_name), {})
        is_new = not sides
        sides[key] = tracked(fn)
        return register(library, op_name, _by_side(sides), "CPU", **options) if is_new else None

    torch.library.Library.impl = impl


def _by_side(sides: dict[str, Implementation]) -> Implementation:
    def choose(*args: Any, **kwargs: Any) -> Any:
        is_on_gpu = any(place_of(each) is Place.DEVICE for each in tensors_in([*args, *kwargs.values()]))
        chosen = sides.get("CUDA" if is_on_gpu else "CPU") or next(iter(sides.values()))
        return chosen(*args, **kwargs)

    return choose
