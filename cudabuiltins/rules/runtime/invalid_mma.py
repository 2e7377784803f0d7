from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Wording, run_rule


@run_rule(Severity.ERROR)
def invalid_mma(problem: str) -> Wording:
    """An asynchronous MMA has a shape or a type that does not exist, or its warps do not agree on it.

    ```cuda bad
    // with sm_100a and 128 threads
    fill_operands();
    unsigned columns = allocate_columns(32);
    if (t == 0) {
      mbarrier_init(&bar, 1);
      tcgen05_mma(columns, 0);
      tcgen05_commit(cta_group_1, &bar);
    }
    __syncthreads();
    while (!mbarrier_try_wait_parity(&bar, 0)) {}
    free_columns(columns, 32);
    ```
    ```cuda good
    // with sm_100a and 128 threads
    fill_operands();
    unsigned columns = allocate_columns(32);
    if (t == 0) {
      mbarrier_init(&bar, 1);
      tcgen05_mma(columns, 16);
      tcgen05_commit(cta_group_1, &bar);
    }
    __syncthreads();
    while (!mbarrier_try_wait_parity(&bar, 0)) {}
    free_columns(columns, 32);
    ```
    """
    return Wording(
        f"the MMA is undefined: {problem}", "mend its descriptor, and have a whole warpgroup issue a `wgmma`"
    )
