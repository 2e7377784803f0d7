from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule


@run_rule(Severity.ERROR)
def invalid_tensor_map(problem: str) -> Wording:
    """A tensor map breaks a limit of `cuTensorMapEncodeTiled`, or a copy cannot use it as it does.

    A copy needs a map in global memory, in constant memory or in a `__grid_constant__` parameter. Its first
    coordinate is a multiple of 16 bytes, and a store has no negative one.

    ```cuda bad
    box[t] = t;
    fence_proxy_async();
    __syncthreads();
    if (t == 0) {
      cp_async_bulk_tensor(space_global, space_shared, &map, {1}, box);
      cp_async_bulk_commit_group();
      cp_async_bulk_wait_group(n32_t<0>());
    }
    ```
    ```cuda good
    box[t] = t;
    fence_proxy_async();
    __syncthreads();
    if (t == 0) {
      cp_async_bulk_tensor(space_global, space_shared, &map, {0}, box);
      cp_async_bulk_commit_group();
      cp_async_bulk_wait_group(n32_t<0>());
    }
    ```
    """
    return Wording(f"the tensor map is refused: {problem}", "pad the tensor, or change the map's field")


def in_copy(problem: str) -> Diagnosis:
    return invalid_tensor_map.saying(f"the tensor copy is refused: {problem}", "mend the copy's operands")
