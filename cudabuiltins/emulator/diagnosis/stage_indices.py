"""Finds the lines that move a ring on to its next stage: they carry a part of an address round a loop."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest

from cudabuiltins.emulator.decode.dataflow import read_by
from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.operations import Code
from cudabuiltins.model.source import Span

_MOST_REGISTERS, _MOST_LINES = 300, 2


def stage_lines(sites: Sites, accesses: Iterable[int]) -> list[Span]:
    program = sites.kernel.program
    makers, sources = defaultdict(list), defaultdict(set)
    for op in program.ops:
        if op.code < Code.LOAD:
            makers[op.d].append(op.instruction)
            sources[op.d].update(read_by(op, program.lists))
    lines: dict[Span, None] = {}
    for access in accesses:
        address = _behind([sites.op_of(access).a], sources)
        carried = (each for each in address if each in _behind(sources[each], sources))
        found = (
            line for each in carried for maker in makers[each] for line in _line_of(maker, access, sites)
        )
        lines |= dict.fromkeys(list(dict.fromkeys(found))[:_MOST_LINES])
    return list(lines)


def _behind(registers: Iterable[int], sources: dict[int, set[int]]) -> dict[int, None]:
    """These registers and all that they are computed from, the nearest first."""
    found = dict.fromkeys(registers)
    queue = list(found)
    for register in queue:
        new = sorted(sources.get(register, set()) - found.keys()) if len(found) < _MOST_REGISTERS else []
        found |= dict.fromkeys(new)
        queue += new
    return found


def _line_of(maker: int, access: int, sites: Sites) -> Iterator[Span]:
    """Its innermost line in the file in which it parts from the access, and not in an iterator's header."""
    chain = sites.chain_of(maker)
    pairs = zip_longest(chain, sites.chain_of(access))
    if parting := next((own for own, other in pairs if own != other), None):
        yield [each for each in chain if each.file == parting.file][-1]
