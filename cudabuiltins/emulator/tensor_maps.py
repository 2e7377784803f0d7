"""Tensor maps: their 128 bytes, whose layout is our own, and the limits on their fields.

Axis 0 is the innermost. Types and swizzles have the numbers that `tensormap.replace` gives them.
"""

from collections.abc import Iterator
from functools import lru_cache
from struct import Struct
from typing import NamedTuple

from cudabuiltins.emulator.operations import Flag, Format, Space
from cudabuiltins.emulator.stops import Unsupported

MOST_AXES = 5
_LAYOUT = Struct("<Q4x7B5x4Q5I5I5I12x")
#: The offset and the size of each field that `tensormap.replace` names, or of its first.
FIELDS = {
    "global_address": (0, 8),
    "rank": (12, 1),
    "elemtype": (13, 1),
    "interleave_layout": (14, 1),
    "swizzle_mode": (15, 1),
    "swizzle_atomicity": (16, 1),
    "fill_mode": (17, 1),
    "global_stride": (24, 8),
    "global_dim": (56, 4),
    "box_dim": (76, 4),
    "element_stride": (96, 4),
}
#: The offset of the byte that tells that a kernel has changed it.
EDITED = 18


class Kind(NamedTuple):
    name: str
    bits: int
    #: How many of its bytes go into 16 of shared memory.
    packed: int = 16
    format: int = Format.INTEGER
    flags: int = 0


KINDS = (
    *(Kind("u8", 8), Kind("u16", 16), Kind("u32", 32), Kind("s32", 32, flags=Flag.SIGNED)),
    *(Kind("u64", 64), Kind("s64", 64, flags=Flag.SIGNED), Kind("f16", 16, format=Format.F16)),
    *(Kind("f32", 32, format=Format.F32), Kind("f32.ftz", 32, 16, Format.F32, Flag.FLUSH_INPUTS)),
    *(Kind("f64", 64, format=Format.F64), Kind("bf16", 16, format=Format.BF16)),
    *(Kind("tf32", 32, format=Format.TF32), Kind("tf32.ftz", 32, 16, Format.TF32, Flag.FLUSH_INPUTS)),
    *(Kind("b4x16", 4), Kind("b4x16_p64", 4, 8), Kind("b6x16_p32", 6, 12)),
)
_SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}
_FLIPPING = 2


def swizzle_of(width: int) -> int:
    """The mode of so many bytes. It is none that exists if there is no such."""
    return _SWIZZLES.get(width, 255)


def kind_of_driver(number: int) -> int:
    """The driver numbers three of the types differently."""
    return {8: 9, 9: 10, 10: 8}.get(number, number % 2**32)


class Map(NamedTuple):
    address: int
    kind: int
    sizes: tuple[int, ...]
    #: In bytes, from axis 1 on.
    strides: tuple[int, ...]
    box: tuple[int, ...]
    steps: tuple[int, ...]
    swizzle: int = 0
    atomicity: int = 0
    interleave: int = 0
    fills_nan: int = 0
    is_edited: int = 0

    @classmethod
    def unpacked(cls, content: bytes) -> "Map":
        address, last_axis, kind, interleave, swizzle, atomicity, fill, is_edited, *rest = _LAYOUT.unpack(
            content
        )
        beyond = [1] * last_axis  # So that a rank which is too high stays so.
        sizes, box, steps = ((*rest[at : at + MOST_AXES], *beyond)[: last_axis + 1] for at in (4, 9, 14))
        strides = tuple(rest[: len(sizes) - 1])
        return cls(address, kind, sizes, strides, box, steps, swizzle, atomicity, interleave, fill, is_edited)

    def packed(self) -> bytes:
        """It must have no problem."""
        modes = (self.interleave, self.swizzle, self.atomicity, self.fills_nan, self.is_edited)
        arrays = (
            number
            for each in (self.sizes, self.box, self.steps)
            for number in (*each, 1, 1, 1, 1)[:MOST_AXES]
        )
        strides = (*self.strides, 0, 0, 0, 0)[: MOST_AXES - 1]
        return _LAYOUT.pack(self.address, len(self.sizes) - 1, self.kind, *modes, *strides, *arrays)

    def problem(self) -> str | None:
        """Why the driver would refuse it."""
        if not 1 <= len(self.sizes) <= MOST_AXES:
            return f"its rank is {len(self.sizes)}, and must be 1 to {MOST_AXES}"
        has_swizzle = self.swizzle <= 4 and self.atomicity <= 3
        if self.kind >= len(KINDS) or not has_swizzle or self.interleave > 2 or self.fills_nan > 1:
            return "its type, swizzle, interleaving or fill is none that exists"
        problems = (*self._of_tensor(), *self._of_box(), *self._of_narrow_types())
        return problems[0] if problems else None

    def _of_tensor(self) -> Iterator[str]:
        alignment = 32 if self.interleave == 2 or KINDS[self.kind].packed < 16 else 16
        if self.address % alignment:
            yield (
                f"its address must be a multiple of {alignment} bytes, and is "
                f"{self.address % alignment} past one"
            )
        for axis, size in enumerate(self.sizes):
            if not 1 <= size <= 1 << 31 and not self.is_edited:  # A kernel may describe an empty tensor.
                yield f"the size of dimension {axis} is {size}, and must be 1 to 2^31"
        for axis, stride in enumerate(self.strides, 1):
            if stride % alignment or stride >= 1 << 40:
                yield (
                    f"the stride of dimension {axis} is {stride} bytes, and must be a multiple of "
                    f"{alignment} below 2^40"
                )
        if self.interleave and (len(self.sizes) < 3 or (self.interleave == 2 and self.swizzle != 1)):
            yield "interleaving needs a rank of 3 or more, and that of 32 bytes a swizzle of 32"
        if self.fills_nan and KINDS[self.kind].format == Format.INTEGER:
            yield "only a floating-point type can be filled with NaN"

    def _of_box(self) -> Iterator[str]:
        for axis, (length, step) in enumerate(zip(self.box, self.steps, strict=True)):
            if not 1 <= length <= 256:
                yield f"its box is {length} long in dimension {axis}, and must be 1 to 256"
            if not 1 <= step <= 8:
                yield f"the element stride of dimension {axis} is {step}, and must be 1 to 8"
        if not self.interleave and self.row_size % 16:
            yield f"a row of its box has {self.row_size:g} bytes, which must be a multiple of 16"
        if not self.interleave and 0 < self.swizzle < 4 and self.row_size > 16 << self.swizzle:
            yield (
                f"a row of its box has {self.row_size:g} bytes, more than the {16 << self.swizzle} "
                "of its swizzle"
            )

    def _of_narrow_types(self) -> Iterator[str]:
        kind = KINDS[self.kind]
        if kind.packed < 16 and (self.sizes[0] % 128 or self.box[0] != 128 or self.swizzle not in (0, 3)):
            yield (
                "a padded type needs rows that are a multiple of 128 long, a box of 128, and a swizzle "
                "of 128 or none"
            )
        if kind.bits == 4 and self.sizes[0] % 2:
            yield "a row of 4-bit elements must have an even length"

    @property
    def row_size(self) -> float:
        """The bytes that a row of its box takes in shared memory."""
        return self.box[0] * KINDS[self.kind].bits * 2 / KINDS[self.kind].packed

    def gap(self) -> str | None:
        """What is not modelled of it, as its meaning is not published."""
        if self.interleave:
            return "an interleaved tensor map"
        if self.swizzle == 4 or (self.swizzle == 3 and self.atomicity == _FLIPPING):
            return "this swizzle of a tensor map"
        return (
            "a box that is narrower than its swizzle"
            if self.swizzle and self.row_size < 16 << self.swizzle
            else None
        )


class Problem(NamedTuple):
    text: str
    #: Whether the copy's operands are at fault, and not the map's fields.
    is_of_copy: bool = True


@lru_cache(maxsize=4096)
def check_map(
    content: bytes, place: tuple[int, int], axes: int, column: int, is_negative_store: bool, instruction: int
) -> Problem | None:
    """Why a copy cannot use a map. `place` has the map's space and the low bits of its address."""
    space, low_bits = place
    if space in (Space.LOCAL, Space.SHARED):
        kept = (
            "take it as a `const __grid_constant__` parameter"
            if space == Space.LOCAL
            else "copy it to global memory"
        )
        return Problem(f"its tensor map is in {Space(space).name.lower()} memory; {kept}")
    if low_bits:
        return Problem("its tensor map is not aligned to 64 bytes")
    found = Map.unpacked(content)
    if problem := found.problem():
        return Problem(problem if any(content) else "it holds only zeros, so nothing has encoded it", False)
    if gap := found.gap():
        raise Unsupported(f"{gap} is not modelled", instruction)
    if axes != len(found.sizes):
        return Problem(f"it has {axes} coordinates, and its tensor map a rank of {len(found.sizes)}")
    if column * KINDS[found.kind].bits % 128:
        return Problem("its first coordinate is no multiple of 16 bytes")
    return Problem("it is a store at a negative coordinate") if is_negative_store else None
