from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule
from cudabuiltins.rules.runtime import ISSUED


@run_rule(Severity.ERROR, is_doubt=True)
def read_without_barrier(place: str, issuer: str, copy: int, wait: int) -> Wording:
    """One thread has waited for a copy, and another reads it with no barrier after the wait.

    ```cuda bad
    __pipeline_memcpy_async(tile + t, in + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[t] = tile[63 - t];
    ```
    ```cuda good
    __pipeline_memcpy_async(tile + t, in + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    out[t] = tile[63 - t];
    ```
    """
    message = f"{place} is read with no barrier after the wait; {issuer} issued its copy"
    cure = "a wait serves its own thread only; put `__syncthreads()` after it and before the read"
    return Wording(message, cure, (copy, ISSUED), (wait, "the wait is here"))


def in_other_block(place: str, issuer: str, copy: int) -> Diagnosis:
    message = f"{place} is read, and nothing orders that after the copy to it by {issuer}"
    cure = "wait for the copy, then set a flag with `.release.gpu`, and read the flag with `.acquire.gpu`"
    return read_without_barrier.saying(message, cure, (copy, ISSUED))
