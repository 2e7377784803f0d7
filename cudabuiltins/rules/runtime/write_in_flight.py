from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Wording, run_rule
from cudabuiltins.rules.runtime import ISSUED


@run_rule(Severity.ERROR)
def write_in_flight(place: str, copy: int) -> Wording:
    """An ordinary store goes to bytes that a copy in flight will write too.

    ```cuda bad
    __pipeline_memcpy_async(tile + t, in + t, 4);
    tile[t] = 0;
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[t] = tile[t];
    ```
    ```cuda good
    __pipeline_memcpy_async(tile + t, in + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    tile[t] = 0;
    out[t] = tile[t];
    ```
    """
    cure = "wait for the copy first, with a barrier after the wait if another thread issued it"
    return Wording(f"{place} is written while a copy to it may be in flight", cure, (copy, ISSUED))
