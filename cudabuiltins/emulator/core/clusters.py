"""The barrier of a cluster, and the cancelling of clusters that have not started."""

from typing import Any

from cudabuiltins.emulator.core.barriers import try_again_later
from cudabuiltins.emulator.core.c import (
    cast,
    cfunc,
    count_ones,
    pointer,
    ref,
    u32,
)
from cudabuiltins.emulator.core.state import Cluster, Warp
from cudabuiltins.emulator.operations import (
    Op,
    Phase,
)


@cfunc
def arrive_in_cluster(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    if lanes & warp.arrived:  # A thread counts once in a phase.
        try_again_later(warp, lanes)
        return
    warp.arrived |= lanes
    warp.dismissed &= ~lanes
    cluster.changes += 1
    cluster.listener.arrive_in_cluster(warp, op, lanes)
    dismiss_cluster_if_complete(cluster)


@cfunc
def dismiss_cluster_if_complete(cluster: Cluster) -> None:
    warp: Warp
    for warp in cluster.warps:
        if warp.alive & ~warp.arrived:
            return
    for warp in cluster.warps:
        warp.dismissed, warp.arrived = warp.arrived, 0
    if cluster.live_blocks:
        cluster.listener.dismiss_cluster()


@cfunc
def wait_in_cluster(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    if lanes & ~warp.dismissed:
        cluster.grid.actions[cast(pointer[Op], op) - cluster.grid.ops] -= count_ones(lanes)
        try_again_later(warp, lanes)
        return
    warp.dismissed &= ~lanes
    warp.phase = Phase.NEITHER
    cluster.listener.wait_in_cluster(warp, op, lanes)


@cfunc
def cancel_clusters(cluster: Cluster, warp: Warp, op: ref[Op], lanes: u32) -> None:
    """The answer goes to `d` and the register after it."""
    canceller: Any = cluster.grid.canceller
    for lane in range(32):
        if lanes >> lane & 1:
            warp.row(op.d)[lane], warp.row(op.d + 1)[lane] = canceller()
