"""Tells the warps of a block apart by what they do."""

from cudabuiltins.emulator.attempt import Probes
from cudabuiltins.emulator.execution import Execution
from cudabuiltins.emulator.recording.words import SYNCHRONISATIONS


def warps_of(execution: Execution, rank: int) -> range:
    return range(32 * rank, 32 * rank + -(-execution.linked.threads // 32))


def one_of_each_role(execution: Execution, cluster: int, first: int) -> list[int]:
    """The warp `first`, and others of its block.

    Those of one role come to the same asynchronous operations.
    """
    linked = execution.linked
    clusters = range(cluster, linked.end_of_run(cluster + 1))
    grid = execution.rerun(linked, Probes(), clusters, execution.effort.max_instructions).attempt.grid
    telling = (op for op in linked.kernel.counted if linked.program.ops[op].code not in SYNCHRONISATIONS)
    visitors = list(map(grid.visitors_at, telling))
    roles: dict[tuple[int, ...], int] = {}
    for warp in (first, *warps_of(execution, first >> 5)):
        role = tuple(each >> (warp & 31) & 1 for each in visitors)
        if any(role) or warp == first:
            roles.setdefault(role, warp)
    return list(roles.values())
