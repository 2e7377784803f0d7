"""Loads, stores, atomics and the conversions between address spaces."""

import operator
from collections.abc import Callable

import numpy as np

from cudabuiltins.emulator.block import Order
from cudabuiltins.emulator.decoding import Action, Decoder, dtype_of, executes
from cudabuiltins.emulator.faults import Array, Mask, Unsupported
from cudabuiltins.emulator.floats import narrow, sticky_sum, widen
from cudabuiltins.emulator.handlers.floating import is_float
from cudabuiltins.emulator.memory import LOCAL_WINDOW, SHARED_WINDOW
from cudabuiltins.ptx.syntax import Address, Term

_WINDOWS = {"shared": SHARED_WINDOW, "local": LOCAL_WINDOW}
_ATOMICS: dict[str, Callable[..., Array]] = {
    "add": operator.add,
    "min": np.minimum,
    "max": np.maximum,
    "exch": lambda old, new: new,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "cas": lambda old, expected, new: old ^ (old ^ new) * (old == expected),
}


def place_of(d: Decoder, term: Term) -> tuple[str, Callable[[Mask], Array]]:
    """The space that an access names, and its addresses."""
    space, addresses = d.space(), d.address(term)
    named = d.symbol_space(term.base) if isinstance(term, Address) else None
    if space == "param":  # A call's parameters are in local memory, and a kernel's in buffers of their own.
        return "generic", lambda mask: np.where((a := addresses(mask)) >> 32, a, a + LOCAL_WINDOW)
    return named if space == "generic" and named in _WINDOWS else space, addresses


def _order(d: Decoder) -> Order:
    """Use up the ordering, the scope and the cache hints."""
    order = d.take("weak volatile relaxed acquire release acq_rel")
    d.take("cta gpu sys cluster")
    d.take("ca cg cs lu cv wb wt")
    d.take("nc")
    d.ignore("L1::", "L2::")
    flag = order in ("volatile", "relaxed") or d.name in ("atom", "red")
    ordered = order in ("acquire", "release", "acq_rel")
    return Order(ordered or flag, ordered or (flag and d.block.has_fences))


@executes("ld ldu")
def load(d: Decoder) -> Action:
    block, (space, addresses), order = d.block, place_of(d, d.operands[1]), _order(d)
    d.take("v2 v4 v8")
    dtype, writers = dtype_of(d.kind()), [d.writer(term) for term in d.items(d.operands[0])]
    length = dtype.itemsize * len(writers)

    def step(mask: Mask) -> None:
        data = block.load(space, addresses(mask), block.active(mask), length, d.pc, order).view(dtype)
        for write, column in zip(writers, data.T.copy(), strict=True):
            write(d.spread(column, mask), mask)

    return step


@executes("st")
def store(d: Decoder) -> Action:
    block, (space, addresses), order = d.block, place_of(d, d.operands[0]), _order(d)
    d.take("v2 v4 v8")
    kind = d.kind()
    readers = [d.reader(term, kind) for term in d.items(d.operands[1])]

    def step(mask: Mask) -> None:
        threads = block.active(mask)
        data = np.array([read() for read in readers]).T.take(threads, axis=0)
        block.store(space, addresses(mask), threads, np.ascontiguousarray(data).view(np.uint8), d.pc, order)

    return step


def combiner(name: str, kind: str) -> Callable[..., Array]:
    """An atomic's or a reduction's operation, on arrays of `dtype_of(kind)`."""
    if not is_float(kind):
        return _ATOMICS[name]
    scalar = kind.removesuffix("x2")
    function = {"add": operator.add if kind == "f64" else sticky_sum, "min": np.fmin, "max": np.fmax}[name]
    lane = dtype_of(scalar)
    return lambda *both: narrow(
        function(*(widen(np.ascontiguousarray(a).view(lane), scalar) for a in both)), scalar
    ).view(dtype_of(kind))


@executes("atom red")
def atomic(d: Decoder) -> Action:
    block, first = d.block, int(d.name == "atom")
    (space, addresses), order = place_of(d, d.operands[first]), _order(d)
    d.take("noftz")
    name, kind = d.take(" ".join(_ATOMICS)), d.kind()
    combine, dtype = combiner(name, kind), dtype_of(kind)
    readers = d.readers(kind, first + 1)[: 1 + (name == "cas")]
    write = d.writer(d.operands[0]) if first else None

    def step(mask: Mask) -> None:
        threads, where, operands = block.active(mask), addresses(mask), [read() for read in readers]
        result = np.zeros(block.size, dtype)
        while len(threads):  # In rounds, each with one thread for each address.
            turn = np.sort(np.unique(where, return_index=True)[1])
            some = threads[turn]
            old = result[some] = block.load(space, where[turn], some, dtype.itemsize, d.pc, order).view(
                dtype
            )[:, 0]
            new = combine(old, *(each[some] for each in operands)).astype(dtype)
            block.store(space, where[turn], some, new[:, None].view(np.uint8), d.pc, order)
            threads, where = np.delete(threads, turn), np.delete(where, turn)
        if write:
            write(result, mask)

    return step


@executes("cvta")
def convert_address(d: Decoder) -> Action:
    inward, window = d.take("to"), _WINDOWS.get(d.space(), 0)
    if d.kind() != "u64":
        raise Unsupported("32-bit generic addresses are not modelled")
    if not inward:
        return d.pure(lambda a: np.where(a >> 32, a, a + window), *d.readers("u64"))
    # A pointer to another space stays as it is, so that its use can say what it points to.
    return d.pure(lambda a: np.where(a >> 36 == window >> 36, a - window, a), *d.readers("u64"))


@executes("isspacep")
def is_in_space(d: Decoder) -> Action:
    space = d.space()

    def test(addresses: Array) -> Array:
        result = np.zeros(len(addresses), bool)
        for buffer, rows in d.block.memory.split(addresses):
            result[rows] = (buffer.space if buffer else "global") == space
        return result

    return d.pure(test, *d.readers("s64"))


@executes("createpolicy")
def create_policy(d: Decoder) -> Action:
    d.ignore("fractional", "range", "global", "cvt", "L2", "b64")
    write, nothing = d.writer(d.operands[0]), np.zeros(d.block.size, np.uint64)
    return lambda mask: write(nothing, mask)


@executes("prefetch prefetchu")
def prefetch(d: Decoder) -> Action:
    d.space()
    d.ignore("L1", "L2")
    return lambda mask: None
