from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Wording, run_rule


@run_rule(Severity.WARNING)
def missing_wgmma_fence() -> Wording:
    """A `wgmma` takes registers that ordinary instructions wrote, with no `wgmma.fence` before it.

    ptxas has been seen to add the fence.

    ```cuda bad
    // with sm_90a and 128 threads
    float sums[4] = {};
    fill_operands();
    wgmma(sums);
    wgmma_commit();
    wgmma_wait<0>();
    ```
    ```cuda good
    // with sm_90a and 128 threads
    float sums[4] = {};
    fill_operands();
    wgmma_fence();
    wgmma(sums);
    wgmma_commit();
    wgmma_wait<0>();
    ```
    """
    cure = "put `wgmma.fence` before it, after the last write of its registers"
    return Wording("a `wgmma` uses registers that were written, with no `wgmma.fence` since", cure)
