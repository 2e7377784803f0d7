from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule


@run_rule(Severity.ERROR)
def mismatched_barrier(count: int, earlier_count: int, earlier: int) -> Wording:
    """A named barrier is used in a way that PTX leaves undefined.

    Warps meet at it with different counts, or one reduces and another does not. Or its count is no multiple
    of 32, or its number is past 15.

    ```cuda bad
    __barrier_sync_count(1, t < 32 ? 64 : 96);
    ```
    ```cuda good
    __barrier_sync_count(1, 64);
    ```
    """
    message = f"this warp waits for {count} threads at a barrier where another waits for {earlier_count}"
    if count == earlier_count:
        message = "one warp reduces at a barrier where another does not"
    return Wording(
        message, "use the same instruction and count in all warps", (earlier, "the other arrives here")
    )


def partial_warp(count: int) -> Diagnosis:
    message = f"the barrier's count is {count} threads, but must be a multiple of 32"
    return mismatched_barrier.saying(message, "count whole warps")


def no_such_barrier(number: int) -> Diagnosis:
    return mismatched_barrier.saying(
        f"the barrier's number is {number}, but a block has only 0 to 15", "use one of those"
    )
