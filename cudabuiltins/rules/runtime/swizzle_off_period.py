from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Wording, run_rule


@run_rule(Severity.WARNING)
def swizzle_off_period(place: str, distance: int, period: int) -> Wording:
    """A swizzled box starts in the middle of its pattern.

    A swizzle goes by the shared address, and repeats after 8 rows. Code that undoes it by row numbers then
    gets other elements. CuTe undoes it by the address, so in its kernels this is a note.

    ```cuda bad
    // with swizzle=32
    box[32 + t] = t;
    fence_proxy_async();
    __syncthreads();
    if (t == 0) {
      cp_async_bulk_tensor(space_global, space_shared, &map, {0, 0}, box + 32);
      cp_async_bulk_commit_group();
      cp_async_bulk_wait_group(n32_t<0>());
    }
    ```
    ```cuda good
    // with swizzle=32
    box[64 + t] = t;
    fence_proxy_async();
    __syncthreads();
    if (t == 0) {
      cp_async_bulk_tensor(space_global, space_shared, &map, {0, 0}, box + 64);
      cp_async_bulk_commit_group();
      cp_async_bulk_wait_group(n32_t<0>());
    }
    ```
    """
    message = f"a swizzled box starts at {place}, which is {distance} bytes into its pattern of {period}"
    return Wording(message, f"align it to {period} bytes")
