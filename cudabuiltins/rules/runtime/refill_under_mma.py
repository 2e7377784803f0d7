from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Wording, run_rule


@run_rule(Severity.ERROR)
def refill_under_mma(place: str, product: int, kind: str, is_after_issue: bool) -> Wording:
    """Shared memory is written while an asynchronous MMA may still read it.

    A `wgmma` reads its operands until a wait covers its group, and a `tcgen05.mma` until its commit has
    arrived.

    ```cuda bad
    // with sm_90a and 128 threads
    float sums[4] = {};
    fill_operands();
    wgmma_fence();
    wgmma(sums);
    wgmma_commit();
    __syncthreads();
    box[t] = 1;
    wgmma_wait<0>();
    out[t % 64] = sums[0];
    ```
    ```cuda good
    // with sm_90a and 128 threads
    float sums[4] = {};
    fill_operands();
    wgmma_fence();
    wgmma(sums);
    wgmma_commit();
    wgmma_wait<0>();
    __syncthreads();
    box[t] = 1;
    out[t % 64] = sums[0];
    ```
    """
    cure = "have the writer wait until each warp that multiplies has released the stage"
    if is_after_issue and kind == "wgmma":
        cure = "wait for the MMA with `wgmma.wait_group`, in each warpgroup, before the stage is released"
    elif is_after_issue:
        cure = "release the stage with `tcgen05.commit`, and wait on that mbarrier before the refill"
    return Wording(
        f"{place} is refilled while an MMA may still read it", cure, (product, "the MMA is issued here")
    )
