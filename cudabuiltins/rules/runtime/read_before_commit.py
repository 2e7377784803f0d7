from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Wording, run_rule
from cudabuiltins.rules.runtime import ISSUED


@run_rule(Severity.ERROR, is_doubt=True)
def read_before_commit(place: str, copy: int, wait: int, name: str) -> Wording:
    """A copy's destination is read after a wait that does not cover the copy, because it was never committed.

    It is a note if the value reaches no result, branch or address.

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
    return Wording(message, cure, (copy, ISSUED), (wait, "this wait covers committed groups only"))
