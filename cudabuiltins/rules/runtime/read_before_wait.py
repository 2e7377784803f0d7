from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Remark, Wording, run_rule
from cudabuiltins.rules.runtime import ISSUED

BARE_BARRIER = "this barrier has no wait before it, and completes no copy"
OTHER_WAIT = "the last wait before it is for another mbarrier or phase"


@run_rule(Severity.ERROR, is_doubt=True)
def read_before_wait(place: str, copy: int, name: str) -> Wording:
    """A copy's destination is read, and nothing has waited for the copy.

    A barrier does not complete a copy. It is a note if the value reaches no result, branch or address.

    ```cuda bad
    __pipeline_memcpy_async(tile + t, in + t, 4);
    __syncthreads();
    out[t] = tile[t];
    ```
    ```cuda good
    __pipeline_memcpy_async(tile + t, in + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[t] = tile[t];
    ```
    """
    cure = f"commit the copy and wait for it with `{name}.wait_group`; a barrier does not complete it"
    return Wording(f"{place} is read before anything waits for its copy", cure, (copy, ISSUED))


def before_phase(place: str, copy: int) -> Diagnosis:
    message = f"{place} is read before the barrier's phase that completes its copy is waited for"
    return read_before_wait.saying(
        message, "wait on the mbarrier first, in a loop until the wait succeeds", (copy, ISSUED)
    )


def missing(place: str, copy: int, *barrier: Remark) -> Diagnosis:
    return read_before_wait.saying(
        f"{place} is read before anything waits for its copy", "", (copy, ISSUED), *barrier
    )


def before_filling(variable: str, cure: str) -> Diagnosis:
    what = f"a stage of `{variable}`" if variable.isidentifier() else variable
    return read_before_wait.saying(f"{what} is read with no wait for it to be filled", cure)


def wait_for_stage(line: str, pipeline: str | None, mbarriers: str | None) -> str:
    if pipeline:
        return f"put `{pipeline}.consumer_wait` before {line}, for this stage"
    which = (
        f"this stage's mbarrier in `{mbarriers}`"
        if mbarriers
        else "the mbarrier that this stage completes on"
    )
    return f"wait on {which} before {line}, in a loop until the wait succeeds"
