"""The `tcgen05` instructions."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from cudabuiltins.emulator.decode.bulk import pairing, receivers
from cudabuiltins.emulator.decode.decoder import Decoder, decodes, items
from cudabuiltins.emulator.decode.matrices import together
from cudabuiltins.emulator.decode.memory import access, address_of, plain_address
from cudabuiltins.emulator.operations import (
    TENSOR_COLUMNS,
    ZERO,
    Code,
    Flag,
    Phase,
    Product,
    Space,
)
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import Address, Group


class _Transfer(NamedTuple):
    """A shape of `tcgen05.ld` and `tcgen05.st`. For each `.x` it has so many registers and columns."""

    lanes: int
    registers: int
    columns: int
    #: The lane and the column of a thread's register.
    place: Callable[[int, int], tuple[int, int]]


_TRANSFERS = {
    "32x32b": _Transfer(32, 1, 1, lambda thread, at: (thread, at)),
    "16x64b": _Transfer(
        16, 1, 2, lambda thread, at: (thread // 4 + 8 * (thread % 2), 2 * at + thread // 2 % 2)
    ),
    "16x128b": _Transfer(
        16, 2, 4, lambda thread, at: (thread // 4 + 8 * (at % 2), 4 * (at // 2) + thread % 4)
    ),
    "16x256b": _Transfer(
        16,
        4,
        8,
        lambda thread, at: (thread // 4 + 8 * (at // 2 % 2), 8 * (at // 4) + 2 * (thread % 4) + at % 2),
    ),
    "16x32bx2": _Transfer(16, 1, 1, lambda thread, at: (thread % 16, at)),
}
#: For each multicast of `tcgen05.cp`, the row that a lane gets.
_ROWS: dict[str, Callable[[int], int]] = {
    "": lambda lane: lane,
    "warpx4": lambda lane: lane % 32,
    "warpx2::02_13": lambda lane: lane % 64,
    "warpx2::01_23": lambda lane: lane // 64 * 32 + lane % 32,
}
_KINDS = {f"kind::{each.name.lower()}": each for each in Product} | {"kind::mxf4nvf4": Product.MXF4}
_SCALE_COUNTS = {"scale_vec::1X": 1, "scale_vec::2X": 2, "scale_vec::4X": 4, "block16": 4}


@decodes("tcgen05")
def tensor_cores(d: Decoder) -> None:
    name = d.words.pop(0) if d.words else ""
    if name in _HANDLERS:
        _HANDLERS[name](d)
    elif name in ("wait::ld", "wait::st"):
        together(d, Code.CONVERGE)
        d.emit(Code.TENSOR_WAIT, flags=Flag.RELEASE if name == "wait::st" else Flag.ACQUIRE)
    elif name not in (
        "fence::before_thread_sync",
        "fence::after_thread_sync",
    ):  # Any hand-over keeps the order here.
        raise Unsupported("this instruction is not modelled")


def _allocate(d: Decoder) -> None:
    flags, place = pairing(d), address_of(d, d.term(), d.space())
    d.take("b32")
    together(d, Code.CONVERGE)
    address = d.emit(Code.ALLOCATE, d=d.temporary(), a=d.source(), flags=flags).d
    access(d, Code.STORE, [address], 32, flags=Flag.WARP_WIDE | Flag.PRODUCTS, **place)


def _deallocate(d: Decoder) -> None:
    pairing(d)
    d.take("b32")
    together(d, Code.CONVERGE)
    d.emit(Code.DEALLOCATE, b=d.source(), a=d.source(), flags=Flag.WARP_WIDE)


def _relinquish(d: Decoder) -> None:
    pairing(d)
    together(d, Code.CONVERGE)
    d.emit(Code.RELINQUISH)


def _commit(d: Decoder) -> None:
    pairing(d)
    d.ignore("mbarrier::arrive::one", "b64")
    mask = receivers(d)
    flags = Flag.PRODUCTS | (0 if mask is None else Flag.MULTICAST)
    place = address_of(d, d.term(), d.space())
    if place["space"] == Space.GENERIC and place.get("bits") == 32:
        place["space"] = Space.CLUSTER
    d.emit(Code.MBARRIER_ARRIVE_AFTER_COPIES, b=d.constant(1), c=mask or ZERO, flags=flags, **place)


@cache
def _places(shape: str, count: int, split: int, columns_each: int) -> list[int]:
    cells = ((thread, *_TRANSFERS[shape].place(thread, at)) for at in range(count) for thread in range(32))
    return [
        lane * TENSOR_COLUMNS + column * columns_each + thread // 16 * split for thread, lane, column in cells
    ]


def _transfer(d: Decoder, code: int) -> None:
    name = d.choose({each: each for each in _TRANSFERS})
    shape, repeats = _TRANSFERS[name], d.choose({f"x{1 << at}": 1 << at for at in range(8)})
    columns_each = 2 if d.take("pack::16b unpack::16b") else 1
    d.take("b32")
    terms = items(d.term(0 if code == Code.TENSOR_LOAD else -1))
    if len(terms) != shape.registers * repeats:
        raise Unsupported("an operand has the wrong number of registers")
    registers = [d.register_of(each) if code == Code.TENSOR_LOAD else d.value_of(each) for each in terms]
    address, split = plain_address(d, d.term()), d.literal() if name == "16x32bx2" else 0
    fields = {
        "bits": shape.lanes,
        "size": shape.columns * repeats * columns_each,
        "width": 32 // columns_each,
    }
    first = d.unit.listed([*registers, *_places(name, len(registers), split, columns_each)])
    together(d, Code.CONVERGE)
    d.emit(code, a=address, mode=split, first=first, count=len(registers), flags=Flag.WARP_WIDE, **fields)


def _copy(d: Decoder) -> None:
    flags, row_of = pairing(d) | Flag.PRODUCTS, d.choose(_ROWS, _ROWS[""])
    columns = d.choose({"128x256b": 8, "128x128b": 4, "64x128b": 4, "32x128b": 4})
    bits = d.choose({"b6x16_p32": 6, "b4x16_p64": 4}, 8)
    d.take("b8x16")
    fields = {
        "a": plain_address(d, d.term()),
        "b": d.source("b64"),
        "first": d.unit.listed([*map(row_of, range(128))]),
    }
    d.emit(Code.TENSOR_COPY, size=columns, bits=bits, flags=flags, phase=Phase.READING, **fields)


def _multiply(d: Decoder) -> None:
    flags = Flag.PRODUCTS | pairing(d) | d.flags({"sp": Flag.SPARSE, "ws": Flag.WEIGHT_STATIONARY})
    kind = d.choose(_KINDS)
    scale_count = d.choose(_SCALE_COUNTS, 2 if kind == Product.MXF4 else 1)
    d.ignore("collector::", "block_scale", "block32")
    sums, a = plain_address(d, d.term()), d.term()
    flags |= Flag.A_IN_TENSOR_MEMORY if isinstance(a, Address) else 0
    fields = {
        "a": plain_address(d, a) if isinstance(a, Address) else d.value_of(a, "b64"),
        "b": d.source("b64"),
    }
    metadata = plain_address(d, d.term()) if flags & Flag.SPARSE else ZERO
    fields["c"] = d.source()
    scales = [plain_address(d, d.term()) if kind >= Product.MXF8F6F4 else ZERO for _ in range(2)]
    masks = (
        [d.value_of(each) for each in items(d.term())]
        if d.operands and isinstance(d.operands[0], Group)
        else []
    )
    adds = d.source("pred")
    divisor = d.literal() if d.operands and not flags & Flag.WEIGHT_STATIONARY else 0
    listed = d.listing([adds, metadata, *scales, scale_count, divisor, *masks])
    d.emit(Code.TENSOR_MULTIPLY, e=sums, mode=kind, flags=flags, phase=Phase.READING, **listed, **fields)


_HANDLERS: dict[str, Callable[[Decoder], None]] = {
    "alloc": _allocate,
    "dealloc": _deallocate,
    "relinquish_alloc_permit": _relinquish,
    "commit": _commit,
    "ld": lambda d: _transfer(d, Code.TENSOR_LOAD),
    "st": lambda d: _transfer(d, Code.TENSOR_STORE),
    "cp": _copy,
    "mma": _multiply,
}
