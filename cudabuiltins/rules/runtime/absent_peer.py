from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule


@run_rule(Severity.ERROR)
def absent_peer(rank: int, blocks: int) -> Wording:
    """Another block's memory is accessed, and that block may not be there.

    It may not have started, it may have exited, or the cluster has no such block. Arrivals and multicasts
    count as accesses.

    ```cuda bad
    // with cluster=2
    int *peer = cluster.map_shared_rank(tile, cluster.block_rank() ^ 1);
    tile[t] = t;
    cluster.sync();
    out[t] = peer[t];
    ```
    ```cuda good
    // with cluster=2
    int *peer = cluster.map_shared_rank(tile, cluster.block_rank() ^ 1);
    tile[t] = t;
    cluster.sync();
    out[t] = peer[t];
    cluster.sync();
    ```
    """
    return Wording(
        f"the block of rank {rank} is named, and the cluster has only {blocks}",
        "mend the rank or the mask, or launch with larger clusters",
    )


def unstarted(rank: int) -> Diagnosis:
    message = (
        f"the block of rank {rank} is accessed with no barrier of the cluster before, so it may not "
        "have started"
    )
    return absent_peer.saying(
        message, "put `cluster.sync()` before the first access, after any `mbarrier.init`"
    )


def exited(rank: int) -> Diagnosis:
    message = f"the block of rank {rank} is accessed, and may have exited"
    return absent_peer.saying(
        message, "have it wait for this access before it exits, as with a last `cluster.sync()`"
    )
