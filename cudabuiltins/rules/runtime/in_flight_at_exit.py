from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Wording, run_rule


@run_rule(Severity.ERROR)
def in_flight_at_exit(is_harmful: bool) -> Wording:
    """A block exits with a copy in flight.

    That is an error for a bulk store, whose source is then given away, and a note for a copy to shared
    memory. CUTLASS's kernels for Blackwell leave their last stores so on purpose, and get a note too.

    ```cuda bad
    tile[t] = t;
    fence_proxy_async();
    __syncthreads();
    if (t == 0) cp_async_bulk(space_global, space_shared, out, tile, 256);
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
    cure = (
        "commit it and wait for it before the kernel ends, since the block's shared memory is then given away"
    )
    severity = None if is_harmful else Severity.NOTE
    return Wording("a copy is still in flight when the block exits", cure, severity=severity)
