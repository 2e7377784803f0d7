from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule


@run_rule(Severity.ERROR)
def missing_proxy_fence(place: str, writer: str, store: int, is_written: bool) -> Wording:
    """A bulk copy or an MMA follows an ordinary access to its bytes, with no `fence.proxy.async` between.

    The fence must name the right state space, or none. It is an error where a bulk copy reads what stores
    wrote to shared memory. It is a warning after `cp.async`, after stores to global memory, where a bulk copy
    overwrites stores, and where a reader arrives on an mbarrier before it has used what it loaded. Before
    `wgmma` it is an error, before `tcgen05.mma` a warning, and for either a note after `cp.async`.

    ```cuda bad
    tile[t] = t;
    __syncthreads();
    if (t == 0) {
      cp_async_bulk(space_global, space_shared, out, tile, 256);
      cp_async_bulk_commit_group();
      cp_async_bulk_wait_group(n32_t<0>());
    }
    ```
    ```cuda good
    tile[t] = t;
    fence_proxy_async();
    __syncthreads();
    if (t == 0) {
      cp_async_bulk(space_global, space_shared, out, tile, 256);
      cp_async_bulk_commit_group();
      cp_async_bulk_wait_group(n32_t<0>());
    }
    ```
    """
    message = (
        f"a bulk copy {'writes' if is_written else 'reads'} {place}, with no proxy fence after {writer} "
        "wrote it"
    )
    cure = "have the writers run `fence.proxy.async`, then a barrier, before the copy is issued"
    return Wording(message, cure, (store, "it is written here"))


def after_read(place: str, reader: str, load: int) -> Diagnosis:
    message = f"a bulk copy refills {place}, which {reader} gave up before it had used what it loaded"
    cure = "have the readers run `fence.proxy.async` before they arrive"
    return missing_proxy_fence.saying(message, cure, (load, "it is read here"))._replace(
        severity=Severity.WARNING
    )


def before_product(place: str, writer: str, store: int, was_copied: bool, is_wgmma: bool) -> Diagnosis:
    """CUTLASS leaves the fence out after `cp.async`, and one of its tutorials before `tcgen05.mma`."""
    message = f"an MMA reads {place}, with no proxy fence after {writer} wrote it"
    cure = "have the writers run `fence.proxy.async`, then a barrier, before the MMA is issued"
    severity = Severity.NOTE if was_copied else Severity.ERROR if is_wgmma else Severity.WARNING
    return missing_proxy_fence.saying(message, cure, (store, "it is written here"))._replace(
        severity=severity
    )
