from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule
from cudabuiltins.rules.runtime import ISSUED

UNCOMMITTED, LATE = "no commit follows this copy", "the commit is here"
_COMMITTED_ONLY = "this wait covers committed groups only"


@run_rule(Severity.ERROR, is_doubt=True)
def read_before_commit(place: str, copy: int, wait: int, name: str) -> Wording:
    """A copy's destination is read after a wait that does not cover the copy, for want of a commit.

    The commit is missing, or comes after the wait. It is a note if the value reaches no result, branch or
    address.

    ```cuda bad
    __pipeline_memcpy_async(tile + t, in + t, 4);
    __pipeline_wait_prior(0);
    out[t] = tile[t];
    ```
    ```cuda good
    __pipeline_memcpy_async(tile + t, in + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[t] = tile[t];
    ```
    """
    message = f"{place} is read after a wait that does not cover its copy, which was never committed"
    cure = f"put `{name}.commit_group` between the copy and the wait"
    return Wording(message, cure, (copy, ISSUED), (wait, _COMMITTED_ONLY))


def missing(place: str, copy: int, last_copy: int, wait: int) -> Diagnosis:
    """`last_copy` is the last of those that lack their commit."""
    message = f"{place} is read after a wait that does not cover its copy, as a commit is missing"
    remarks = {copy: ISSUED, last_copy: UNCOMMITTED, wait: _COMMITTED_ONLY}
    return read_before_commit.saying(message, "", *remarks.items())


def too_late(place: str, copy: int, wait: int, commit: int) -> Diagnosis:
    message = f"{place} is read after a wait that does not cover its copy, as the commit comes after the wait"
    return read_before_commit.saying(message, "", (copy, ISSUED), (wait, _COMMITTED_ONLY), (commit, LATE))
