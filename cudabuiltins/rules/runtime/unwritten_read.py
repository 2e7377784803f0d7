from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule


@run_rule(Severity.ERROR, is_doubt=True)
def unwritten_read(place: str) -> Wording:
    """Shared or tensor memory is read that nothing has written.

    A copy that is skipped leaves old bytes, where one with a `src_size` of 0 writes zeros. It is a note if
    the value reaches no result, branch or address.

    ```cuda bad
    if (t < 50) __pipeline_memcpy_async(tile + t, in + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[t] = tile[t];
    ```
    ```cuda good
    if (t < 50) __pipeline_memcpy_async(tile + t, in + t, 4);
    else __pipeline_memcpy_async(tile + t, in, 4, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    out[t] = tile[t];
    ```
    """
    cure = "write it first; a copy with a `src_size` of 0 writes zeros, and a skipped one nothing"
    return Wording(f"{place} is read, and nothing has written it", cure)


def in_tensor_memory(place: str) -> Diagnosis:
    cure = "write it first; an MMA adds to the old sums unless its `enable-input-d` is false"
    return unwritten_read(place)._replace(help=cure)
