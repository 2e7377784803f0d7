"""Comparisons and selections."""

from cudabuiltins.emulator.decode.bitwise import LOGIC
from cudabuiltins.emulator.decode.decoder import Decoder, decodes, items
from cudabuiltins.emulator.decode.floating import FORMATS, ONES, is_float
from cudabuiltins.emulator.operations import ZERO, Code, Flag, Relation
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import type_bits

_LESS, _EQUAL, _GREATER, _UNORDERED = Relation
_ORDERED: dict[str, int] = {
    "eq": _EQUAL,
    "ne": _LESS | _GREATER,
    "lt": _LESS,
    "le": _LESS | _EQUAL,
    "gt": _GREATER,
    "ge": _GREATER | _EQUAL,
}
_OF_INTEGERS = _ORDERED | {"lo": _LESS, "ls": _ORDERED["le"], "hi": _GREATER, "hs": _ORDERED["ge"]}
_OF_FLOATS = _ORDERED | {f"{name}u": relations | _UNORDERED for name, relations in _ORDERED.items()}
_OF_FLOATS |= {"num": _LESS | _EQUAL | _GREATER, "nan": _UNORDERED}


def _compared(d: Decoder, kind: str, relations: int, flags: int, a: int, b: int) -> int:
    if is_float(kind):
        return d.compute(
            Code.FLOAT_COMPARE, a, b, kind=kind, width=1, mode=relations, flags=flags, source=FORMATS[kind]
        )
    return d.compute(Code.COMPARE, a, b, kind=kind, width=1, mode=relations)


@decodes("setp set")
def compare(d: Decoder) -> None:
    result = d.kind() if d.name == "set" else "pred"
    packed, combine = d.kind(), d.choose(LOGIC, 0)
    kind = packed.removesuffix("x2")
    targets = [d.register_of(each) for each in items(d.term())]
    relations = d.choose(_OF_FLOATS if is_float(kind) else _OF_INTEGERS)
    flags = d.flags({"ftz": Flag.FLUSH_INPUTS})
    if type_bits(packed) > 64 or "x" in kind or not 1 <= len(targets) <= 2:
        raise Unsupported("this comparison is not modelled")
    a, b = d.source(packed), d.source(packed)
    shifts = range(0, type_bits(packed), type_bits(kind))
    answers = [
        _compared(d, kind, relations, flags, d.shifted_right(a, at), d.shifted_right(b, at)) for at in shifts
    ]
    if len(answers) < len(targets):
        answers.append(d.negation(answers[0]))
    if combine:
        other = d.source("pred")
        answers = [d.compute(combine, each, other, kind="pred") for each in answers]
    if result != "pred":
        true = d.constant(ONES.get(result.removesuffix("x2"), -1))
        chosen = [d.compute(Code.SELECT, true, ZERO, each) for each in answers]
        d.assign(targets[0], d.packed(chosen, type_bits(result) // len(chosen)), type_bits(result))
        return
    for target, answer in zip(targets, answers, strict=False):
        d.assign(target, answer, 1)


@decodes("selp slct")
def select(d: Decoder) -> None:
    kind = d.kind()
    if type_bits(kind) > 64:
        raise Unsupported("its type is not modelled")
    target, a, b = d.target(), d.source(kind), d.source(kind)
    if d.name == "selp":
        condition = d.source("pred")
    else:
        tested, flags = d.kind("s32 f32"), d.flags({"ftz": Flag.FLUSH_INPUTS})
        condition = _compared(d, tested, _ORDERED["ge"], flags, d.source(tested), ZERO)
    d.assign(target, d.compute(Code.SELECT, a, b, condition, kind))
