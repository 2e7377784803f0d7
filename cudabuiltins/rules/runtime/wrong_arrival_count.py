from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule


@run_rule(Severity.ERROR)
def wrong_arrival_count(expected: int, made_at: int) -> Wording:
    """More or fewer arrivals come than a phase of an mbarrier expects.

    An arrival is one too many if nothing orders it after a wait for the phase before.

    ```cuda bad
    if (t == 0) mbarrier_init(&bar, 32);
    __syncthreads();
    mbarrier_arrive(&bar);
    while (!mbarrier_try_wait_parity(&bar, 0)) {}
    ```
    ```cuda good
    if (t == 0) mbarrier_init(&bar, 64);
    __syncthreads();
    mbarrier_arrive(&bar);
    while (!mbarrier_try_wait_parity(&bar, 0)) {}
    ```
    """
    message = f"more threads arrive than the {expected} that a phase of the barrier expects"
    cure = "initialise it with the number of arrivals in one phase, `.noinc` ones included"
    return Wording(message, cure, (made_at, "the barrier is initialised here"))


def too_few(deadlock: str, pending: int, expected: int, arrived_at: int, made_at: int) -> Diagnosis:
    message = f"{deadlock}; it lacks {pending} of its {expected} arrivals"
    cure = "make the count and the arrivals agree; `cp.async.mbarrier.arrive` counts only with `.noinc`"
    return wrong_arrival_count.saying(
        message, cure, (arrived_at, "the last arrival is here"), (made_at, "it is initialised here")
    )


def leads_to(symptom: str, expected: int, made_at: int) -> Diagnosis:
    message = f"an mbarrier's count of {expected} is wrong, and so {symptom}"
    return wrong_arrival_count.saying(message, "", (made_at, "it is initialised here"))
