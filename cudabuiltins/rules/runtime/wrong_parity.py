from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule
from cudabuiltins.rules.runtime import ISSUED


@run_rule(Severity.ERROR)
def wrong_parity(place: str, copy: int, wait: int) -> Wording:
    """A wait names the wrong phase, so that it returns at once or never.

    ```cuda bad
    if (t == 0) mbarrier_init(&bar, 1);
    __syncthreads();
    if (t == 0) {
      mbarrier_arrive_expect_tx(sem_release, scope_cta, space_shared, &bar, 256);
      cp_async_bulk(space_cluster, space_global, tile, in, 256, &bar);
    }
    __syncthreads();
    while (!mbarrier_try_wait_parity(&bar, 1)) {}
    out[t] = tile[t];
    ```
    ```cuda good
    if (t == 0) mbarrier_init(&bar, 1);
    __syncthreads();
    if (t == 0) {
      mbarrier_arrive_expect_tx(sem_release, scope_cta, space_shared, &bar, 256);
      cp_async_bulk(space_cluster, space_global, tile, in, 256, &bar);
    }
    __syncthreads();
    while (!mbarrier_try_wait_parity(&bar, 0)) {}
    out[t] = tile[t];
    ```
    """
    message = f"{place} is read after a wait that names a phase which had ended before the copy"
    cure = "flip the parity for each use of the barrier: `phase & 1`"
    return Wording(message, cure, (copy, ISSUED), (wait, "this wait returns at once"))


def never_returns(deadlock: str, missed: int, arrived_at: int) -> Diagnosis:
    message = f"{deadlock}, which missed phase {missed}: the wait names the wrong parity"
    cure = "wait for parity 0 first, then flip it for each phase"
    return wrong_parity.saying(message, cure, (arrived_at, "the last arrival is here"))


def leads_to(symptom: str, wait: int) -> Diagnosis:
    return wrong_parity.saying(
        f"a wait names the wrong parity, and so {symptom}", "", (wait, "this is that wait")
    )
