from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule

_CURE = "have each warp that waits arrive too, or pass a barrier, before the next phase can complete"


@run_rule(Severity.ERROR)
def lagging_waiter(phase: int, completion: int) -> Wording:
    """Nothing keeps an mbarrier from getting two phases ahead of a warp that waits on it.

    A wait names its phase by a parity alone, so it then misses that phase and may never return. It is judged
    between warps: one lane may act for a warp whose lanes all wait.

    ```cuda bad
    if (t == 0) mbarrier_init(&bar, 1);
    __syncthreads();
    for (int phase = 0; phase < 2; ++phase) {
      if (t == 0) mbarrier_arrive(&bar);
      while (!mbarrier_try_wait_parity(&bar, phase)) {}
    }
    ```
    ```cuda good
    if (t == 0) mbarrier_init(&bar, 1);
    __syncthreads();
    for (int phase = 0; phase < 2; ++phase) {
      if (t == 0) mbarrier_arrive(&bar);
      while (!mbarrier_try_wait_parity(&bar, phase)) {}
      __syncthreads();
    }
    ```
    """
    message = (
        f"phase {phase} of the mbarrier can complete before this wait has returned, which then misses its "
        "own phase"
    )
    return Wording(message, _CURE, (completion, "that phase completes here"))


def overtaken(deadlock: str, phases: int, arrived_at: int) -> Diagnosis:
    message = f"{deadlock}, which fell {phases} phases behind"
    return lagging_waiter.saying(message, _CURE, (arrived_at, "the last arrival is here"))
