from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule

_CURE = "have one thread run `mbarrier.init`, and put `__syncthreads()` between that and any other use"


@run_rule(Severity.ERROR)
def uninitialised_barrier(place: str) -> Wording:
    """An mbarrier is used before `mbarrier.init`, with no barrier after it, or after `mbarrier.inval`.

    ```cuda bad
    if (t == 0) mbarrier_init(&bar, 64);
    mbarrier_arrive(&bar);
    ```
    ```cuda good
    if (t == 0) mbarrier_init(&bar, 64);
    __syncthreads();
    mbarrier_arrive(&bar);
    ```
    """
    return Wording(f"the mbarrier at {place} is used, and nothing has initialised it", _CURE)


def unpublished(maker: str, made_at: int) -> Diagnosis:
    message = "the mbarrier is used with no barrier after its initialisation"
    return uninitialised_barrier.saying(message, _CURE, (made_at, f"{maker} initialises it here"))
