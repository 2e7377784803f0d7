"""Plants single faults in the source of a pipeline. Each keeps the other lines where they are."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_COMMIT = re.compile(r"(?:cp_async_fence|commit_group)\(\);")
_WAIT = re.compile(r"(?:cp_async_wait|wait_group)<(.+)>\(\);")
_BARRIER = re.compile(r"(?:__syncthreads|block\.sync)\(\);")
_COPY = re.compile(
    r"\b(?:cp_async(?:_zfill)?<|copy\(copy_|copy_tiles_and_advance\(|pred_load<|produce_kv<|load_q_g)"
)


class Pipeline(NamedTuple):
    """The numbers of a pipeline's lines, apart from those that its kernel does not compile."""

    commits: tuple[int, ...]
    waits: tuple[int, ...]
    #: Each commit that a wait follows with no copy between, and the line of that wait.
    commits_before_waits: tuple[tuple[int, int], ...]
    #: Statements that choose a stage: each one's first and last line, a piece of it, and a wrong one.
    stages: tuple[tuple[int, int, str, str], ...]
    barriers_before_refills: tuple[int, ...] = ()
    #: The wait after the loop.
    drains: tuple[int, ...] = ()


class Fault(NamedTuple):
    kind: str
    line: int
    text: str
    #: A finding shows the fault's place if it shows one of these lines.
    places: frozenset[int]


def faults_in(text: str, pipeline: Pipeline) -> Iterator[Fault]:
    lines = dict(enumerate(text.split("\n"), 1))

    def changed(kind: str, changes: dict[int, str]) -> Fault:
        return Fault(kind, min(changes), "\n".join((lines | changes).values()), frozenset(changes))

    def deleted(kind: str, line: int) -> Fault:
        return changed(kind, {line: ""})._replace(places=_neighbours(lines, line))

    def swapped(kind: str, first: int, second: int) -> Fault:
        return changed(kind, {first: "", second: lines[second] + " " + lines[first].strip()})

    for wait in pipeline.waits:
        count = _WAIT.search(lines[wait])
        assert count, wait
        barrier = next(at for at in range(wait, wait + 4) if _BARRIER.search(lines[at]))
        yield changed("lax count", {wait: lines[wait].replace(f"<{count[1]}>", f"<{count[1]} + 1>")})
        yield deleted("missing wait", wait)
        yield deleted("missing barrier after wait", barrier)
        yield changed("barrier before wait", {wait: lines[barrier] + lines[wait], barrier: ""})
    yield from (deleted("missing wait", line) for line in pipeline.drains)
    yield from (deleted("missing commit", line) for line in pipeline.commits)
    yield from (swapped("commit after wait", *pair) for pair in pipeline.commits_before_waits)
    yield from (deleted("missing barrier before refill", line) for line in pipeline.barriers_before_refills)
    for first, last, right, wrong in pipeline.stages:
        assert right in lines[first], first
        yield changed("wrong stage", {at: lines[at].replace(right, wrong) for at in range(first, last + 1)})


def _neighbours(lines: dict[int, str], line: int) -> frozenset[int]:
    """A deleted line stood between the nearest copy, commit, wait or barrier above it and that below."""
    patterns = (_COMMIT, _WAIT, _BARRIER, _COPY)
    steps = [at for at, text in lines.items() if any(each.search(text) for each in patterns)]
    above = max(at for at in steps if at < line)
    below = min((at for at in steps if at > line), default=line)
    return frozenset(range(above, below + 1))
