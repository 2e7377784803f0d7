"""What the instruction descriptor of a `tcgen05.mma` says, and where its sums lie in tensor memory."""

from cudabuiltins.emulator.core.bits import (
    bit,
)
from cudabuiltins.emulator.core.c import (
    bint,
    cast,
    cfunc,
    exceptval,
    i64,
    ref,
    struct,
    u32,
)
from cudabuiltins.emulator.core.state import Cluster, Warp
from cudabuiltins.emulator.operations import (
    Element,
    Flag,
    Format,
    Misuse,
    Op,
    Product,
)
from cudabuiltins.emulator.stops import Unsupported


@struct
class ProductShape:
    #: The rows of one block, all the columns, and the depth with the zeros of a sparse A.
    rows: i64
    n: i64
    k: i64
    a: i64
    b: i64
    #: The format of the sums.
    result: i64
    #: With few rows, the columns are folded into this many parts, each on its own lanes.
    folds: i64
    #: Or else each 16 rows take half of a warp's lanes.
    is_spread: bint
    #: The lane at which they start in each half.
    first_lane: i64


@cfunc
def shape_of_product(cluster: Cluster, warp: Warp, op: ref[Op], lane: i64) -> ProductShape:
    """The kind is in `mode`, the descriptor in `c`, and the address of the sums in `e`."""
    descriptor, kind = cast(u32, warp.row(op.c)[lane]), op.mode
    is_scaled, blocks = kind >= Product.MXF8F6F4, 2 if op.flags & Flag.PAIR else 1
    if is_scaled and descriptor >> 31:
        raise Unsupported("a product with a depth of 96 is not modelled", op.instruction)
    m, n = cast(i64, descriptor >> 24 & 31) << 4, cast(i64, descriptor >> 17 & 63) << 3
    k: i64 = 8 if kind == Product.TF32 else 16 if kind == Product.F16 else 64 if kind == Product.MXF4 else 32
    a = element_named(kind, descriptor >> 7 & 7, descriptor >> 13 & 1, descriptor >> 15 & 1)
    b = element_named(kind, descriptor >> 10 & 7, descriptor >> 14 & 1, descriptor >> 16 & 1)
    sums = 1 if is_scaled else descriptor >> 4 & 3
    result = Format.F16 if sums == 0 else Format.F32 if sums == 1 else Format.INTEGER
    shape = ProductShape(m // blocks, n, 2 * k if op.flags & Flag.SPARSE else k, a, b, result, 1, False, 0)
    if op.flags & Flag.WEIGHT_STATIONARY or (blocks == 2 and not op.flags & Flag.SPARSE):
        shape.folds = 128 // max(shape.rows, 32)
    elif shape.rows == 64:
        shape.is_spread, shape.first_lane = True, warp.row(op.e)[lane] >> 16 & 16
    has_rows = (
        shape.rows == 64 or shape.rows == 128 or (shape.rows == 32 and op.flags & Flag.WEIGHT_STATIONARY)
    )
    if not (has_rows and 8 * blocks <= n <= 256 and n % (8 * blocks) == 0):
        problem = f"its instruction descriptor gives M = {m} and N = {n}, which is no shape of this product"
        cluster.listener.refuse(Misuse.BAD_PRODUCT, warp, op, bit(lane), (problem,))
    if a < 0 or b < 0 or (result == Format.INTEGER) != (kind == Product.I8):
        problem = "its instruction descriptor names a type that its kind does not take"
        cluster.listener.refuse(Misuse.BAD_PRODUCT, warp, op, bit(lane), (problem,))
    return shape


@cfunc
@exceptval(check=False)
def element_named(kind: i64, number: i64, is_negated: bint, is_transposed: bint) -> i64:
    """It is negative if the kind has no such type."""
    element = (Element.NEGATED if is_negated else 0) | (Element.TRANSPOSED if is_transposed else 0)
    if kind == Product.F16:
        return (
            element | 16 << Element.BITS_SHIFT | (Format.BF16 if number else Format.F16) if number < 2 else -1
        )
    if kind == Product.TF32:
        return element | 32 << Element.BITS_SHIFT | Format.TF32 if number == 2 else -1
    if kind == Product.I8:
        return element | 8 << Element.BITS_SHIFT | (Element.SIGNED if number else 0) if number < 2 else -1
    if kind == Product.MXF4:
        return element | 4 << Element.BITS_SHIFT | Format.E2M1
    if number < 2:
        return element | 8 << Element.BITS_SHIFT | (Format.E5M2 if number else Format.E4M3)
    if number == 3 or number == 4:
        return (
            element | 6 << Element.BITS_SHIFT | Element.PADDED | (Format.E2M3 if number == 3 else Format.E3M2)
        )
    return element | 4 << Element.BITS_SHIFT | Element.PADDED | Format.E2M1 if number == 5 else -1


@cfunc
@exceptval(check=False)
def lane_of_row(shape: ref[ProductShape], row: i64, fold: i64) -> i64:
    if shape.is_spread:
        return 32 * (row >> 4) + (row & 15) + shape.first_lane
    return row + fold * shape.rows
