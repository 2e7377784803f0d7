"""`tcgen05.mma`. Each block of a pair has half of A's rows and of the sums', and half of B's columns.

A is in `a`, and B's descriptor in `b`. The list has the places that are named below, and then the registers
that mask lanes out.
"""

from cudabuiltins.emulator.core.bits import bit
from cudabuiltins.emulator.core.c import (
    address,
    array,
    as_single,
    bint,
    cast,
    cclass,
    cfunc,
    double,
    exceptval,
    final,
    half_value,
    i32,
    i64,
    memcpy,
    memset,
    multiply_tiles,
    pointer,
    ref,
    single,
    single_bits,
    sizeof,
    u8,
    u16,
    u32,
    u64,
)
from cudabuiltins.emulator.core.doubts import has_label
from cudabuiltins.emulator.core.formats import narrowed, power_of_two, widened
from cudabuiltins.emulator.core.fragments import bits_of
from cudabuiltins.emulator.core.product_shapes import ProductShape, lane_of_row, shape_of_product
from cudabuiltins.emulator.core.shared_tiles import (
    begin_tiles,
    described_tile,
    read_shared_tile,
    widen_elements,
    widen_tile,
)
from cudabuiltins.emulator.core.sparsity import spread_row
from cudabuiltins.emulator.core.state import LARGEST_TILE, Block, Cluster, Warp
from cudabuiltins.emulator.core.tensor_memory import (
    allow_tensor_doubts,
    first_of_blocks,
    list_columns,
    read_columns,
    word_at,
)
from cudabuiltins.emulator.operations import (
    Element,
    Flag,
    Format,
    Misuse,
    Op,
    Product,
    Rounding,
)

#: The registers that tell whether to add to the old sums, and hold the addresses of the metadata and the
#: scale factors. Then the number of scale factors in a row, and the power of two that the old sums are
#: divided by.
ADDS, METADATA, A_SCALES, B_SCALES, SCALE_COUNT, DIVISOR, LANE_MASKS = 0, 1, 2, 3, 4, 5, 6


@cfunc
def multiply_in_tensor_memory(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    cluster.changes += 1
    for lane in range(32):
        if lanes >> lane & 1:
            begin_tiles(cluster, warp, op, lane)
            product: TensorProduct = TensorProduct.__new__(TensorProduct)
            product.run(cluster, warp, op, lane)


@final
@cclass
class TensorProduct:
    _cluster: Cluster
    _warp: Warp
    _op: ref[Op]
    _lane: i64
    _listed: pointer[i32]
    _shape: ProductShape
    #: The block at hand, and the labels of its rows and of the columns.
    _block: Block
    _rows = array(u64, 128)
    _columns = array(u64, 256)

    @cfunc
    def run(self, cluster: Cluster, warp: Warp, op: ref[Op], lane: i64) -> None:
        self._cluster, self._warp, self._lane = cluster, warp, lane
        self._op, self._listed = op, cluster.grid.lists + op.first
        self._shape = shape = shape_of_product(cluster, warp, op, lane)
        first, blocks = first_of_blocks(cluster, warp, op, lane), 2 if op.flags & Flag.PAIR else 1
        left, right, sums = cluster.tiles, cluster.tiles + LARGEST_TILE, cluster.tiles + 2 * LARGEST_TILE
        share = shape.n // blocks
        for at in range(blocks):
            tile = described_tile(op, self._value(op.b), first + at, shape.b, share, shape.k)
            read_shared_tile(cluster, address(tile), address(self._columns[at * share]), False)
            widen_tile(cluster, address(tile), right + at * share, 1, shape.n)
        for at in range(blocks):
            self._block = cluster.blocks[first + at]
            self._read_rows(left)
            if op.mode >= Product.MXF8F6F4:
                self._scale(left, right, at == 0)
            memset(sums, 0, shape.rows * shape.n * sizeof(double))
            multiply_tiles(sums, left, right, shape.rows, shape.n, shape.k)
            self._add_to_sums(sums, at)

    @cfunc
    @exceptval(check=False)
    def _value(self, register: i64) -> u64:
        return self._warp.row(register)[self._lane]

    @cfunc
    def _list_rows(self, column: i64, columns: i64) -> None:
        """List these columns of every lane that the product uses."""
        self._cluster.tile.chunk_count = 0
        for fold in range(self._shape.folds):
            for row in range(0, self._shape.rows, 16):
                list_columns(
                    self._cluster, self._block, lane_of_row(address(self._shape), row, fold), column, columns
                )

    @cfunc
    def _read_words(self, given: u64, columns: i64) -> i64:
        """Read some columns from an address, and return the first."""
        self._list_rows(given & 0xFFFF, columns)
        read_columns(self._cluster, self._block, False)
        return given & 0xFFFF

    @cfunc
    def _bytes_at(self, lane: i64, column: i64, columns: i64, label: pointer[u64]) -> pointer[u8]:
        """Some words of a lane, whose doubts go to a label."""
        start, doubts = word_at(lane, column), self._block.tensor_doubts
        if doubts:
            for at in range(columns):
                label[0] = self._cluster.grid.labels.merged(label[0], doubts[start + at])
        return cast(pointer[u8], self._block.tensor_memory + start)

    @cfunc
    def _read_rows(self, out: pointer[double]) -> None:
        shape, op = self._shape, self._op
        stored = shape.k >> 1 if op.flags & Flag.SPARSE else shape.k
        if op.flags & Flag.A_IN_TENSOR_MEMORY:
            self._read_rows_from_lanes(out, stored)
        else:
            tile = described_tile(op, self._value(op.a), self._block.rank, shape.a, shape.rows, stored)
            read_shared_tile(self._cluster, address(tile), self._rows, False)
            widen_tile(self._cluster, address(tile), out, shape.k, 1)
        if op.flags & Flag.SPARSE:
            self._spread_rows(out)

    @cfunc
    def _read_rows_from_lanes(self, out: pointer[double], stored: i64) -> None:
        """A row takes 8 columns.

        A narrow element that is padded has a byte, in which one of 4 bits is central.
        """
        shape, unpadded = self._shape, array(u8, 32)
        column, element = self._read_words(self._value(self._op.a), 8), shape.a
        if element & Element.PADDED:
            element += 8 - bits_of(element) << Element.BITS_SHIFT
        for row in range(shape.rows):
            self._rows[row] = 0
            data = self._bytes_at(lane_of_row(address(shape), row, 0), column, 8, address(self._rows[row]))
            for at in range(32):
                unpadded[at] = (
                    data[at] >> 2 if shape.a & Element.PADDED and bits_of(shape.a) == 4 else data[at]
                )
            widen_elements(unpadded, element, stored, out + row * shape.k, 1)

    @cfunc
    def _spread_rows(self, tile: pointer[double]) -> None:
        """With 16-bit or wider elements, two lanes each hold half the nibbles of two rows."""
        shape, selector = self._shape, self._value(self._op.c) & 3
        bits = 8 if shape.a & Element.PADDED else bits_of(shape.a)
        given = self._value(self._listed[METADATA])
        column = self._read_words(given + selector, 1) if bits >= 16 else self._read_words(given, 2)
        for row in range(shape.rows):
            lane, label = lane_of_row(address(shape), row, 0), address(self._rows[row])
            nibbles: u64 = 0
            if bits >= 16:
                for half in range(2):
                    pair = cast(pointer[u16], self._bytes_at(lane & ~8 | 8 * half, column, 1, label))
                    nibbles |= cast(u64, pair[row >> 3 & 1]) << 16 * half
            else:
                memcpy(address(nibbles), self._bytes_at(lane, column, 2, label), 8)
            spread_row(tile + row * shape.k, shape.k, bits, nibbles)

    @cfunc
    def _scale(self, left: pointer[double], right: pointer[double], with_b: bint) -> None:
        """A word holds the factors of a row, and a column those of 32 rows. Both blocks have all of B's."""
        shape, descriptor = self._shape, self._value(self._op.c)
        if max(descriptor >> 29 & 3, descriptor >> 4 & 3) + self._listed[SCALE_COUNT] > 4:
            problem = "its descriptor selects scale factors beyond the 4 of a column"
            self._cluster.listener.refuse(
                Misuse.BAD_PRODUCT, self._warp, self._op, bit(self._lane), (problem,)
            )
        column = self._read_words(self._value(self._listed[A_SCALES]), shape.rows >> 5)
        for row in range(shape.rows):
            lane = lane_of_row(address(shape), row, 0)
            factors = self._bytes_at(lane, column + (row >> 5), 1, address(self._rows[row]))
            self._scale_line(left + row * shape.k, 1, factors + (descriptor >> 29 & 3))
        share = shape.n // shape.folds
        column = self._read_words(self._value(self._listed[B_SCALES]), share + 31 >> 5)
        for at in range(shape.n if with_b else 0):
            lane = at // share * shape.rows + at % share % 32
            factors = self._bytes_at(lane, column + (at % share >> 5), 1, address(self._columns[at]))
            self._scale_line(right + at, shape.n, factors + (descriptor >> 4 & 3))

    @cfunc
    def _scale_line(self, line: pointer[double], step: i64, factors: pointer[u8]) -> None:
        count, is_power = self._listed[SCALE_COUNT], self._value(self._op.c) >> 23 & 1
        length = self._shape.k // count
        for part in range(count):
            factor = (
                widened(factors[part], Format.UE8M0)
                if is_power
                else widened(factors[part] & 127, Format.E4M3)
            )
            for at in range(part * length, (part + 1) * length):
                line[at * step] *= factor

    @cfunc
    def _add_to_sums(self, products: pointer[double], block_number: i64) -> None:
        shape, cluster, block = self._shape, self._cluster, self._block
        column, share = cast(i64, self._value(self._op.e) & 0xFFFF), shape.n // shape.folds
        adds: bint = self._value(self._listed[ADDS]) & 1
        self._list_rows(column, share)
        if adds:
            read_columns(cluster, block, True)
        cluster.listener.write_tile(cluster.tile)
        if has_label(self._rows, shape.rows) or has_label(self._columns, shape.n):
            allow_tensor_doubts(cluster, block)
        for fold in range(shape.folds):
            for row in range(shape.rows):
                lane = lane_of_row(address(shape), row, fold)
                mask = LANE_MASKS + 4 * block_number + (lane >> 5)
                if mask < self._op.count and self._value(self._listed[mask]) >> (lane & 31) & 1:
                    continue
                self._add_row(
                    block.tensor_memory + word_at(lane, column), products + row * shape.n + fold * share, adds
                )
                if block.tensor_doubts:
                    self._label_row(block.tensor_doubts + word_at(lane, column), row, fold * share, adds)

    @cfunc
    def _add_row(self, words: pointer[u32], products: pointer[double], adds: bint) -> None:
        count, kind = self._shape.n // self._shape.folds, self._shape.result
        factor = power_of_two(-self._listed[DIVISOR])
        if not adds:
            memset(words, 0, 4 * count)
        if kind == Format.F32:
            for at in range(count):
                words[at] = single_bits(cast(single, as_single(words[at]) * factor + products[at]))
        elif kind == Format.F16:
            for at in range(count):
                words[at] = narrowed(
                    half_value(words[at]) * factor + products[at], kind, Rounding.NEAREST, False
                )
        else:
            saturates = self._value(self._op.c) & 8
            for at in range(count):
                total = cast(i32, words[at]) + products[at]
                words[at] = cast(i64, min(max(total, -2147483648.0), 2147483647.0) if saturates else total)

    @cfunc
    def _label_row(self, doubts: pointer[u8], row: i64, first_column: i64, adds: bint) -> None:
        labels = self._cluster.grid.labels
        for at in range(self._shape.n // self._shape.folds):
            label = labels.merged(self._rows[row], self._columns[first_column + at])
            doubts[at] = labels.merged(label, doubts[at]) if adds else label
