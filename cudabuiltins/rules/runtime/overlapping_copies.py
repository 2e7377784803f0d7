from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Wording, run_rule


@run_rule(Severity.ERROR, is_doubt=True)
def overlapping_copies(place: str, issuer: str, copy: int) -> Wording:
    """Two copies to the same bytes may be in flight at once, and either may land last.

    ```cuda bad
    __pipeline_memcpy_async(tile + t, in + t, 4);
    __pipeline_memcpy_async(tile + t, in + 64 + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[t] = tile[t];
    ```
    ```cuda good
    __pipeline_memcpy_async(tile + t, in + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __pipeline_memcpy_async(tile + t, in + 64 + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[t] = tile[t];
    ```
    """
    cure = "give each copy its own bytes, or complete the first before the second is issued"
    return Wording(
        f"two copies to {place} may be in flight at once", cure, (copy, f"{issuer} issues the other one here")
    )
