"""The types of a matrix's elements."""

from typing import NamedTuple

from cudabuiltins.emulator.decode.decoder import Decoder
from cudabuiltins.emulator.operations import (
    Element,
    Format,
)
from cudabuiltins.emulator.stops import Unsupported


class ElementType(NamedTuple):
    format: int
    bits: int
    #: The types that its products can be summed in.
    sums: str
    is_signed: bool = False

    @property
    def code(self) -> int:
        return self.format | self.bits << Element.BITS_SHIFT | (Element.SIGNED if self.is_signed else 0)

    def goes_with(self, other: "ElementType") -> bool:
        return self.bits == other.bits and self.sums == other.sums


ELEMENTS = {
    "f16": ElementType(Format.F16, 16, "f16 f32"),
    "bf16": ElementType(Format.BF16, 16, "f32"),
    "tf32": ElementType(Format.TF32, 32, "f32"),
    "f64": ElementType(Format.F64, 64, "f64"),
    "e4m3": ElementType(Format.E4M3, 8, "f16 f32"),
    "e5m2": ElementType(Format.E5M2, 8, "f16 f32"),
    **{
        f"{sign}{bits}": ElementType(Format.INTEGER, bits, "s32", sign == "s")
        for sign in "su"
        for bits in (4, 8)
    },
}


def take_kinds(d: Decoder) -> tuple[str, str, str]:
    """Use up the types of the sums, of A and of B."""
    names = " ".join((*ELEMENTS, "f32", "s32"))
    kinds = d.take(names), d.take(names), d.take(names)
    check_kinds(*kinds)
    return kinds


def check_kinds(result: str, left: str, right: str) -> None:
    a, b = ELEMENTS.get(left), ELEMENTS.get(right)
    if not (a and b and a.goes_with(b) and result in a.sums.split()):
        raise Unsupported("these types of a product of matrices are not modelled")
