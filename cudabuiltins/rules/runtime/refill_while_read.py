from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Remark, Wording, run_rule


@run_rule(Severity.ERROR, is_doubt=True)
def refill_while_read(place: str, user: str, use: int, is_written: bool) -> Wording:
    """A copy refills a stage that another thread may still be using.

    A barrier belongs between the last use and the copy.

    ```cuda bad
    tile[t] = t;
    __syncthreads();
    out[t] = tile[63 - t];
    __pipeline_memcpy_async(tile + t, in + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    ```
    ```cuda good
    tile[t] = t;
    __syncthreads();
    out[t] = tile[63 - t];
    __syncthreads();
    __pipeline_memcpy_async(tile + t, in + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    ```
    """
    verb = "written" if is_written else "read"
    cure = "put a barrier between the last use of the stage and what refills it"
    return Wording(
        f"a copy refills {place} while it may still be {verb} by {user}", cure, (use, f"it is {verb} here")
    )


def unreleased(cure: str) -> Diagnosis:
    return refill_while_read.saying(
        "a stage is filled again, with no wait for its readers to release it", cure
    )


def wait_for_release(line: str, pipeline: str | None, mbarriers: str | None) -> str:
    if pipeline:
        return f"put `{pipeline}.producer_acquire` before {line}, and release a stage only after its last use"
    which = (
        f"this stage's mbarrier in `{mbarriers}`"
        if mbarriers
        else "an mbarrier that all its readers arrive on"
    )
    return f"before {line}, wait on {which}"


def release_later(arrival: int, line: str) -> tuple[str, Remark]:
    return f"move the arrival at {line} after the stage's last read", (
        arrival,
        "this releases the stage too early",
    )
