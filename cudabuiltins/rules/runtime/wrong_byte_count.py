from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule

_EXPECTED = "the bytes are expected here"
ELECT_ONE = "have one thread issue the copy, as each thread that does delivers all of its bytes"


@run_rule(Severity.ERROR)
def wrong_byte_count(expected: int, more: int, expected_at: int) -> Wording:
    """More or fewer bytes arrive than `expect_tx` announced for a phase.

    ```cuda bad
    if (t == 0) mbarrier_init(&bar, 1);
    __syncthreads();
    if (t == 0) {
      mbarrier_arrive_expect_tx(sem_release, scope_cta, space_shared, &bar, 64);
      cp_async_bulk(space_cluster, space_global, tile, in, 256, &bar);
    }
    while (!mbarrier_try_wait_parity(&bar, 0)) {}
    ```
    ```cuda good
    if (t == 0) mbarrier_init(&bar, 1);
    __syncthreads();
    if (t == 0) {
      mbarrier_arrive_expect_tx(sem_release, scope_cta, space_shared, &bar, 256);
      cp_async_bulk(space_cluster, space_global, tile, in, 256, &bar);
    }
    while (!mbarrier_try_wait_parity(&bar, 0)) {}
    ```
    """
    message = (
        f"the barrier's phase expects {expected} bytes, and its copies deliver at least {expected + more}"
    )
    cure = "make `expect_tx` count the bytes of all of the phase's copies, and not their elements"
    return Wording(message, cure, (expected_at, _EXPECTED))


def never_balanced(
    deadlock: str, expected: int, delivered: int, expected_at: int, copied_at: int
) -> Diagnosis:
    message = f"{deadlock}; it expects {expected} bytes, and its copies deliver {delivered}"
    cure = "make `expect_tx` count exactly the bytes copied; a box counts whole, even past its tensor's edge"
    return wrong_byte_count.saying(
        message, cure, (expected_at, _EXPECTED), (copied_at, "bytes arrive from here")
    )


def wait_for_peer(rank: int) -> str:
    return (
        f"the mbarrier is that of the block of rank {rank}: count the bytes that peers send it, or "
        "if the count "
        "is right, wait until that block has released the stage, which `__syncthreads()` does not tell"
    )
