from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Wording, run_rule


@run_rule(Severity.WARNING)
def accumulator_in_flight(product: int) -> Wording:
    """The sums of a `wgmma` are used before a wait covers it.

    PTX leaves that undefined. ptxas has been seen to add a wait, at the cost of the overlap.

    ```cuda bad
    // with sm_90a and 128 threads
    float sums[4] = {};
    fill_operands();
    wgmma_fence();
    wgmma(sums);
    wgmma_commit();
    out[t % 64] = sums[0];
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
    out[t % 64] = sums[0];
    ```
    """
    cure = "commit it, and wait with `wgmma.wait_group` before its sums are used"
    return Wording(
        "an accumulator is used while its `wgmma` may be in flight", cure, (product, "the MMA is issued here")
    )
