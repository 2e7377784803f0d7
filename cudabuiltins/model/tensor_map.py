"""The argument that stands for a `CUtensorMap`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False)
class TensorMap:
    """A tensor map of a whole array, which comes back in `buffers` under the argument's name."""

    array: Any
    #: In NumPy's order of axes, as `element_strides` is.
    box: Sequence[int]
    #: 0, 32, 64 or 128 bytes.
    swizzle: int = 0
    element_strides: Sequence[int] | None = None
    #: Whether what lies outside the array is loaded as NaN, and not as zeros.
    fills_nan: bool = False
