"""`wmma`. The manual does not say which lane holds what, so its fragments are laid out as those of `mma`."""

from cudabuiltins.emulator.decode.decoder import Decoder, decodes, items
from cudabuiltins.emulator.decode.matrices import Shape, multiply, register_count, together
from cudabuiltins.emulator.decode.memory import access, address_of
from cudabuiltins.emulator.operations import Code, Flag
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import type_bits

_SHAPES = {name: Shape.named(name) for name in ("m16n16k16", "m32n8k16", "m8n32k16", "m16n16k8", "m8n8k4")}
#: The length of the inner dimension for each type that A and B can have.
_DEPTHS = {"f16": 16, "bf16": 16, "s8": 16, "u8": 16, "tf32": 8, "f64": 4}


@decodes("wmma")
def warp_matrices(d: Decoder) -> None:
    what, shape = d.take("load store mma"), d.choose(_SHAPES)
    if what == "mma":
        _multiply(d, shape)
    elif what:
        _move(d, shape, what == "load")
    else:
        raise Unsupported("this instruction is not modelled")


def _multiply(d: Decoder, shape: Shape) -> None:
    for _ in "ab":  # The loads have dealt with the orders.
        d.take("row col")
    result = d.kind()
    left, right = (d.kind(), d.kind()) if sum(map(bool, map(type_bits, d.words))) > 1 else ("f16", "f16")
    if d.kind() != result:
        raise Unsupported("a `wmma` that changes its accumulator's type is not modelled")
    if _DEPTHS.get(left) != shape.k:
        raise Unsupported("ptxas would refuse this shape for its type")
    sums, a, b, added = (items(d.term()) for _ in range(4))
    # A fragment of `f16` has spare registers, which repeat the others.
    a = a[: register_count(shape.m, shape.k, left)]
    b = b[: register_count(shape.n, shape.k, right)]
    multiply(d, shape, (result, left, right), [sums, a, b, added])


def _move(d: Decoder, shape: Shape, is_load: bool) -> None:
    which, is_by_rows = d.take("a b c d"), d.choose({"row": True, "col": False})
    kind, space = d.kind("f16 bf16 tf32 f32 f64 s8 u8 s32"), d.space()
    rows, columns = {"a": (shape.m, shape.k), "b": (shape.n, shape.k)}.get(which, (shape.m, shape.n))
    is_by_rows ^= which == "b"  # B is held transposed.
    first, second = d.term(), d.term()
    terms, place = (items(first), second) if is_load else (items(second), first)
    fields = address_of(d, place, space) | {"flags": Flag.WARP_WIDE}
    stride = d.source() if d.operands else d.constant(columns if is_by_rows else rows)
    bits, count = type_bits(kind), register_count(rows, columns, kind)
    if not 0 < count <= len(terms):
        raise Unsupported("an operand has the wrong number of registers")
    packing = max(32 // bits, 1)
    run, base, values = packing if which in "ab" else 2, fields.pop("a"), []
    together(d, Code.CONVERGE)
    for element in range(count * packing):
        band = element // run
        in_rows = [8 * (band % (rows // 8)) + lane // 4 for lane in range(32)]
        in_columns = [(4 * (band // (rows // 8)) + lane % 4) * run + element % run for lane in range(32)]
        lines, within = (in_rows, in_columns) if is_by_rows else (in_columns, in_rows)
        line, skipped = (
            d.unit.registers.preset(tuple(each * bits // 8 for each in side)) for side in (lines, within)
        )
        address = d.compute(
            Code.MULTIPLY_ADD, line, stride, d.compute(Code.ADD, base, skipped), "s32", width=64
        )
        if is_load:
            values.append(d.temporary())
        else:
            values.append(
                d.shifted_right(d.value_of(terms[element // packing], kind), element % packing * bits)
            )
        access(d, Code.LOAD if is_load else Code.STORE, values[-1:], bits, a=address, **fields)
    together(d, Code.CONVERGE)
    for at, term in enumerate(terms if is_load else ()):
        start = at % count * packing
        d.move(d.register_of(term), d.packed(values[start : start + packing], bits))
