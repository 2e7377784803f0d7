from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule


@run_rule(Severity.ERROR)
def source_changed(place: str, copy: int) -> Wording:
    """A copy's source is written while the copy may be reading it.

    The write may come before or after the copy, and from any block.

    ```cuda bad
    __pipeline_memcpy_async(tile + t, in + t, 4);
    in[t] = 0;
    __pipeline_commit();
    __pipeline_wait_prior(0);
    ```
    ```cuda good
    __pipeline_memcpy_async(tile + t, in + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
    in[t] = 0;
    ```
    """
    cure = "first wait for the copy (`.read` will do for a bulk store), then put a barrier"
    message = f"{place} is changed while a copy may still be reading it"
    return Wording(message, cure, (copy, "the copy that reads it is issued here"))


def after_store(place: str, writer: str, store: int, is_bulk: bool) -> Diagnosis:
    message = f"a {'bulk copy' if is_bulk else 'copy'} reads {place}, with no barrier after {writer} wrote it"
    cure = "put a barrier, or between blocks a flag with release and acquire, after the store"
    if is_bulk:
        cure = "have the writers run `fence.proxy.async`, then a barrier, before the copy is issued"
    return source_changed.saying(message, cure, (store, "it is written here"))
