"""Shuffles, votes and reductions within a warp. They move values, and order no memory."""

import numpy as np

from cudabuiltins.emulator.decoding import Action, Decoder, Flow, Step, executes
from cudabuiltins.emulator.faults import Array, Mask

_LANES = np.arange(32, dtype=np.uint32)
_REDUCTIONS: dict[str, np.ufunc] = {"add": np.add, "min": np.minimum, "max": np.maximum}
_REDUCTIONS |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


def _peers(d: Decoder) -> Array:
    """For each thread, the 32 threads of its warp."""
    return np.minimum((d.block.everyone & ~31)[:, None] + _LANES, d.block.size - 1)


def _taking_part(d: Decoder, members: Array, mask: Mask) -> Array:
    """For each thread, which lanes of its warp are both named and here."""
    exists = (d.block.everyone & ~31)[:, None] + _LANES < d.block.size
    named: Array = (members[:, None] >> _LANES & 1 == 1) & exists
    return named if mask is None else named & mask[_peers(d)]


def _bits(lanes: Array) -> Array:
    return np.packbits(lanes, axis=1, bitorder="little").view(np.uint32)[:, 0]


@executes("shfl")
def shuffle(d: Decoder) -> Step:
    d.take("sync")
    mode, size = d.take("up down bfly idx"), d.block.size
    value, amount, limits, members = d.readers(d.kind())
    writers = [d.writer(term) for term in d.items(d.operands[0])]
    lane, first = d.block.everyone & 31, d.block.everyone & ~31

    def step(mask: Mask) -> None:
        b, c = (amount() & 31).astype(np.int64), limits().astype(np.int64)
        segment = c >> 8 & 31
        last = lane & segment | c & 31 & ~segment
        source = {"up": lane - b, "down": lane + b, "bfly": lane ^ b, "idx": lane & segment | b & ~segment}[
            mode
        ]
        valid = source >= last if mode == "up" else source <= last
        moved = value()[np.minimum(first + np.where(valid, source, lane), size - 1)]
        for write, result in zip(writers, (moved, valid), strict=False):
            write(result, mask)

    return Step(step, Flow.COLLECTIVE, members=members)


@executes("vote redux match")
def poll(d: Decoder) -> Step:
    d.take("sync")
    mode = d.take({"vote": "all any uni ballot", "redux": " ".join(_REDUCTIONS), "match": "any"}[d.name])
    kind = d.kind()
    value, members = (
        d.reader(d.operands[1], "pred" if d.name == "vote" else kind),
        d.reader(d.operands[2], "u32"),
    )
    write, peers = d.writer(d.operands[0]), _peers(d)

    def step(mask: Mask) -> None:
        here, theirs = _taking_part(d, members(), mask), value()[peers]
        if d.name == "match":
            write(_bits(here & (theirs == value()[:, None])), mask)
        elif d.name == "redux":
            neutral = 0 if mode in ("add", "or", "xor") else value()[:, None]
            write(_REDUCTIONS[mode].reduce(np.where(here, theirs, neutral), axis=1), mask)
        else:
            yes, no = (here & theirs).any(1), (here & ~theirs).any(1)
            write({"all": ~no, "any": yes, "uni": yes != no, "ballot": _bits(here & theirs)}[mode], mask)

    return Step(step, Flow.COLLECTIVE, members=members)


@executes("activemask")
def active_mask(d: Decoder) -> Action:
    d.kind()
    write, everyone = d.writer(d.operands[0]), np.full(d.block.size, 0xFFFFFFFF, np.uint32)
    return lambda mask: write(_bits(_taking_part(d, everyone, mask)), mask)


@executes("elect")
def elect(d: Decoder) -> Step:
    d.take("sync")
    members, (write_lane, write_flag) = d.reader(d.operands[1], "u32"), map(d.writer, d.items(d.operands[0]))

    def step(mask: Mask) -> None:
        leader = _taking_part(d, members(), mask).argmax(1)
        write_lane(leader, mask)
        write_flag(leader == d.block.everyone & 31, mask)

    return Step(step, Flow.COLLECTIVE, members=members)
