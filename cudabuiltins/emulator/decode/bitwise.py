"""Logic, shifts, bit fields and moves."""

from cudabuiltins.emulator.decode.decoder import Decoder, decodes, items
from cudabuiltins.emulator.decode.integer import WHOLE
from cudabuiltins.emulator.operations import ZERO, Code, Relation
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import Group, Term, type_bits

BITS = "b16 b32 b64"
LOGIC = {"and": Code.AND, "or": Code.OR, "xor": Code.XOR}
#: For each mode of `prmt`, the selector that each value of the last operand's low two bits stands for.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _inverse(d: Decoder, value: int, kind: str = "b64") -> int:
    return d.compute(Code.XOR, value, d.constant(-1), kind=kind)


def _masked(d: Decoder, value: int, mask: int) -> int:
    return d.compute(Code.AND, value, d.constant(mask))


def _ones(d: Decoder, count: int) -> int:
    return _inverse(d, d.compute(Code.SHIFT_LEFT, d.constant(-1), count))


@decodes("and or xor not cnot")
def logic(d: Decoder) -> None:
    kind = d.kind(f"pred {BITS}")
    target, a = d.target(), d.source(kind)
    if d.name == "not":
        d.assign(target, _inverse(d, a, kind))
    elif d.name == "cnot":
        d.assign(target, d.compute(Code.COMPARE, a, ZERO, kind=kind, mode=Relation.EQUAL))
    else:
        d.assign(target, d.compute(LOGIC[d.name], a, d.source(kind), kind=kind))


@decodes("lop3")
def look_up(d: Decoder) -> None:
    d.kind("b32")
    target, sources = d.target(), [d.source(), d.source(), d.source()]
    d.assign(target, _by_table(d, d.literal() & 255, sources), 32)


def _by_table(d: Decoder, table: int, sources: list[int]) -> int:
    """The function of some values with this truth table, whose upper half is for a true first one."""
    rows = 1 << len(sources)
    if table in (0, (1 << rows) - 1):
        return d.constant(-1 if table else 0)
    first, *rest = sources
    ones = (1 << rows // 2) - 1
    if_false, if_true = table & ones, table >> rows // 2
    if if_false == if_true:
        return _by_table(d, if_true, rest)
    if (if_false, if_true) == (0, ones):
        return first
    if if_false == 0:
        return d.compute(Code.AND, first, _by_table(d, if_true, rest))
    if if_true == ones:
        return d.compute(Code.OR, first, _by_table(d, if_false, rest))
    taken = d.compute(Code.AND, first, _by_table(d, if_true, rest))
    return d.compute(Code.OR, taken, d.compute(Code.AND, _inverse(d, first), _by_table(d, if_false, rest)))


@decodes("shl shr")
def shift(d: Decoder) -> None:
    kind = d.kind(f"{BITS} {WHOLE}")
    code = Code.SHIFT_LEFT if d.name == "shl" else Code.SHIFT_RIGHT
    target = d.target()
    d.assign(target, d.compute(code, d.source(), d.source(), kind=kind))


def _limited(d: Decoder, count: int, clamps: bool) -> int:
    return d.compute(Code.MINIMUM, count, d.constant(32), kind="u32") if clamps else _masked(d, count, 31)


def _takes_clamp(d: Decoder) -> bool:
    return d.choose({"clamp": True, "wrap": False})


@decodes("shf")
def funnel_shift(d: Decoder) -> None:
    is_left, clamps, _ = d.choose({"l": True, "r": False}), _takes_clamp(d), d.kind("b32")
    target = d.target()
    both = d.packed([d.source(), d.source()], 32)
    count = _limited(d, d.source(), clamps)
    moved = d.compute(Code.SHIFT_LEFT if is_left else Code.SHIFT_RIGHT, both, count)
    d.assign(target, d.shifted_right(moved, 32) if is_left else moved, 32)


def _low_field(d: Decoder, value: int, length: int, kind: str) -> int:
    """The low bits of a value, extended by its type's sign."""
    spare = d.compute(Code.SUBTRACT, d.constant(64), d.compute(Code.MINIMUM, length, d.constant(64)))
    return d.compute(Code.SHIFT_RIGHT, d.compute(Code.SHIFT_LEFT, value, spare), spare, kind=f"{kind[0]}64")


@decodes("bfe")
def extract(d: Decoder) -> None:
    kind = d.kind("s32 u32 s64 u64")
    target = d.target()
    value = d.source()
    start = d.term()
    length = d.term()
    if isinstance(start, int) and isinstance(length, int) and 0 <= start < 256 and 0 < length <= 64:
        moved = d.compute(Code.SHIFT_RIGHT, value, d.constant(start), kind=kind, width=64)
        d.assign(target, d.compute(Code.EXTEND, moved, kind=kind, bits=length))
        return
    moved = d.compute(Code.SHIFT_RIGHT, value, _masked(d, d.value_of(start), 255), kind=kind, width=64)
    d.assign(target, _low_field(d, moved, _masked(d, d.value_of(length), 255), kind), type_bits(kind))


@decodes("szext")
def extend(d: Decoder) -> None:
    clamps, kind = _takes_clamp(d), d.kind("s32 u32")
    target, value = d.target(), d.source()
    d.assign(target, _low_field(d, value, _limited(d, d.source(), clamps), kind), 32)


@decodes("bfi")
def insert(d: Decoder) -> None:
    kind = d.kind("b32 b64")
    target, field, whole = d.target(), d.source(), d.source()
    start, length = _masked(d, d.source(), 255), _masked(d, d.source(), 255)
    hole = d.compute(Code.SHIFT_LEFT, _ones(d, length), start)
    inside = d.compute(Code.AND, d.compute(Code.SHIFT_LEFT, field, start), hole)
    d.assign(target, d.compute(Code.OR, inside, d.compute(Code.AND, whole, _inverse(d, hole)), kind=kind))


@decodes("bmsk")
def make_mask(d: Decoder) -> None:
    clamps, _ = _takes_clamp(d), d.kind("b32")
    target = d.target()
    start = _limited(d, d.source(), clamps)
    length = _limited(d, d.source(), clamps)
    d.assign(target, d.compute(Code.SHIFT_LEFT, _ones(d, length), start), 32)


@decodes("popc clz brev")
def scan(d: Decoder) -> None:
    code = {"popc": Code.COUNT_ONES, "clz": Code.COUNT_LEADING_ZEROS, "brev": Code.REVERSE}[d.name]
    kind, target = d.kind("b32 b64"), d.target()
    d.assign(target, d.compute(code, d.source(), kind=kind), type_bits(kind) if d.name == "brev" else 32)


@decodes("bfind")
def find_highest(d: Decoder) -> None:
    as_shift, kind = d.take("shiftamt"), d.kind("s32 u32 s64 u64")
    target, value, bits = d.target(), d.source(), type_bits(kind)
    if kind[0] == "s":
        value = d.compute(Code.XOR, value, d.shifted_right(value, 63, kind))
    zeros = d.compute(Code.COUNT_LEADING_ZEROS, value, kind=f"b{bits}")
    if as_shift:
        is_empty = d.compute(Code.COMPARE, zeros, d.constant(bits), mode=Relation.EQUAL)
        d.assign(target, d.compute(Code.SELECT, d.constant(-1), zeros, is_empty), 32)
    else:
        d.assign(target, d.compute(Code.SUBTRACT, d.constant(bits - 1), zeros), 32)


@decodes("fns")
def find_nth(d: Decoder) -> None:
    kind, target = d.kind("b32"), d.target()
    d.assign(target, d.compute(Code.FIND_NTH, d.source(), d.source(), d.source(), kind))


@decodes("prmt")
def permute(d: Decoder) -> None:
    kind, selectors = d.kind("b32"), d.choose(_PERMUTATIONS, ())
    target = d.target()
    a = d.source()
    b = d.source()
    choice = d.source()
    if selectors:
        table = sum(selector << 16 * at for at, selector in enumerate(selectors))
        place = d.compute(Code.SHIFT_LEFT, _masked(d, choice, 3), d.constant(4))
        choice = d.compute(Code.SHIFT_RIGHT, d.constant(table), place)
    d.assign(target, d.compute(Code.PERMUTE, a, b, choice, kind))


@decodes("mov")
def move(d: Decoder) -> None:
    kind, to, source = d.kind(), d.term(), d.term()
    bits, parts = type_bits(kind), items(to if isinstance(to, Group) else source)
    piece = bits // max(len(parts), 1)
    is_one_way = min(len(items(to)), len(items(source))) == 1
    if len(parts) not in (1, 2, 4) or (len(parts) > 1 and piece < 8) or bits > 128 or not is_one_way:
        raise Unsupported("this packing is not modelled")
    if bits == 128:
        words = _words_of(d, source)
    else:
        words = [
            d.packed(
                [d.value_of(each, kind if piece == bits else f"b{piece}") for each in items(source)], piece
            )
        ]
    if len(items(to)) == 1:
        targets = d.halves_of(items(to)[0]) if bits == 128 else [d.register_of(items(to)[0])]
        for target, word in zip(targets, words, strict=True):
            d.assign(target, word, min(bits, 64))
        return
    for at, each in enumerate(parts):
        moved = d.shifted_right(words[at * piece // 64], at * piece % 64)
        d.move(d.register_of(each), moved, piece)


def _words_of(d: Decoder, source: Term) -> list[int]:
    """The two halves of a value of 128 bits."""
    parts = items(source)
    if len(parts) == 1:
        return d.halves_of(parts[0])
    piece, half = 128 // len(parts), len(parts) // 2
    values = [d.value_of(each, f"b{piece}") for each in parts]
    return [d.packed(values[:half], piece), d.packed(values[half:], piece)]


@decodes("createpolicy")
def create_policy(d: Decoder) -> None:
    """A cache policy is only a hint."""
    d.ignore("fractional", "range", "global", "cvt", "L2", "b64")
    d.move(d.target(), ZERO)
    d.operands.clear()
