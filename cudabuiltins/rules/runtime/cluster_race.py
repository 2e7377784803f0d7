from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule


@run_rule(Severity.ERROR, is_doubt=True)
def cluster_race(place: str, other: str, earlier: int, was_written: bool, is_written: bool) -> Wording:
    """Two blocks of a cluster use the same shared memory, one of them writes it, and nothing orders the two.

    A block's own barrier orders nothing for another. It is a warning if they are ordered, but only by an
    arrival or a wait whose scope is `.cta`, or by a `.relaxed` one. Such an arrival may release a buffer, but
    publishes no store.

    ```cuda bad
    // with cluster=2
    int *peer = cluster.map_shared_rank(tile, cluster.block_rank() ^ 1);
    cluster.sync();
    tile[t] = t;
    __syncthreads();
    out[t] = peer[t];
    cluster.sync();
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
    verb, earlier_verb = ("written" if each else "read" for each in (is_written, was_written))
    message = f"{place} is {verb} with no barrier of the cluster after it was {earlier_verb} by {other}"
    cure = "put `cluster.sync()` between the two; a block's own barrier orders nothing for another"
    return Wording(message, cure, (earlier, f"it is {earlier_verb} here"))


def narrow_scope(place: str, writer: str, write: int) -> Diagnosis:
    message = f"{place} is written by {writer}, and handed over with a scope that does not reach this block"
    cure = "arrive with `.release.cluster`, and wait with `.acquire.cluster`"
    return cluster_race.saying(message, cure, (write, "it is written here"))._replace(
        severity=Severity.WARNING
    )
