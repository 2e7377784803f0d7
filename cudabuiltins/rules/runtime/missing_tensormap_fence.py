from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule


@run_rule(Severity.ERROR)
def missing_tensormap_fence(is_edited: bool) -> Wording:
    """A tensor copy uses a map in global memory, and its block has not acquired that map as it is now.

    It is an error if a kernel has changed the map, and a warning if the host wrote it.

    ```cuda bad
    __shared__ alignas(128) CUtensorMap draft;
    if (t < 32) ((int *)&draft)[t] = ((const int *)&map)[t];
    __syncthreads();
    if (t < 32) {
      tensormap_replace_global_address(space_shared, &draft, in + 64);
      tensormap_cp_fenceproxy(sem_release, scope_gpu, in, &draft, n32_t<128>());
    }
    box[t] = t;
    fence_proxy_async();
    __syncthreads();
    if (t == 0) {
      cp_async_bulk_tensor(space_global, space_shared, in, {0}, box);
      cp_async_bulk_commit_group();
      cp_async_bulk_wait_group(n32_t<0>());
    }
    ```
    ```cuda good
    __shared__ alignas(128) CUtensorMap draft;
    if (t < 32) ((int *)&draft)[t] = ((const int *)&map)[t];
    __syncthreads();
    if (t < 32) {
      tensormap_replace_global_address(space_shared, &draft, in + 64);
      tensormap_cp_fenceproxy(sem_release, scope_gpu, in, &draft, n32_t<128>());
    }
    if (t == 0) fence_proxy_tensormap_generic(sem_acquire, scope_gpu, in, n32_t<128>());
    box[t] = t;
    fence_proxy_async();
    __syncthreads();
    if (t == 0) {
      cp_async_bulk_tensor(space_global, space_shared, in, {0}, box);
      cp_async_bulk_commit_group();
      cp_async_bulk_wait_group(n32_t<0>());
    }
    ```
    """
    writer = "a kernel has changed" if is_edited else "the host has written"
    cure = "run `fence.proxy.tensormap::generic.acquire` on its address first, in each block that uses it"
    message = f"a copy uses a tensor map that {writer}, with no fence to acquire it"
    return Wording(message, cure, severity=None if is_edited else Severity.WARNING)


def unreleased() -> Diagnosis:
    message = "a copy uses a tensor map that was changed in place, with no fence to release it"
    return missing_tensormap_fence.saying(
        message, "run `fence.proxy.tensormap::generic.release` after the change"
    )
