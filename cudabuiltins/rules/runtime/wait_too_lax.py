from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule
from cudabuiltins.rules.runtime import ISSUED

SKIPPED = "this commit is skipped in the last iterations"


@run_rule(Severity.ERROR, is_doubt=True)
def wait_too_lax(place: str, copy: int, wait: int, allowed: int, needed: int) -> Wording:
    """A copy's destination is read after a wait that leaves its group in flight.

    The message says which count would do. A pipeline's last iterations must commit groups too, even empty
    ones. It is a note if the value reaches no result, branch or address.

    ```cuda bad
    __pipeline_memcpy_async(tile + t, in + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    out[t] = tile[t];
    ```
    ```cuda good
    __pipeline_memcpy_async(tile + t, in + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[t] = tile[t];
    ```
    """
    message = (
        f"{place} is read after a wait that leaves its copy in flight: it allows {allowed}, and {needed} "
        "would do"
    )
    cure = f"use `wait_group {needed}` here, or commit a group, even an empty one, in every iteration"
    return Wording(message, cure, (copy, ISSUED), (wait, leaving(allowed)))


def for_sources_only(place: str, copy: int, wait: int | None) -> Diagnosis:
    message = f"{place} is read after a wait that covers only the reading of its copy's source"
    waits = [] if wait is None else [(wait, "the wait is here")]
    return wait_too_lax.saying(message, "wait without `.read`", (copy, ISSUED), *waits)


def leaving(allowed: int) -> str:
    return f"this wait leaves the newest {allowed} in flight"


def after_skipped_commit(place: str, copy: int, wait: int, commit: int) -> Diagnosis:
    message = f"{place} is read after a wait that leaves its copy in flight, as a commit was skipped"
    return wait_too_lax.saying(
        message,
        "",
        (copy, ISSUED),
        (wait, "this wait counts on a commit in each iteration"),
        (commit, SKIPPED),
    )


def with_no_cure(lax: Diagnosis, place: str) -> Diagnosis:
    message = f"{place} is read after a wait that leaves its copy in flight"
    return lax._replace(
        message=message, help="no lower count cures it alone; check the stages, and who waits"
    )
