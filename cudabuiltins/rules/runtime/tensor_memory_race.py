from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule

_NOUNS = {"mma": "MMA", "st": "store", "ld": "load"}


@run_rule(Severity.ERROR, is_doubt=True)
def tensor_memory_race(
    place: str, earlier: int, maker: str, is_written: bool, is_after_issue: bool
) -> Wording:
    """Tensor memory is accessed before an earlier MMA, store or load of it is complete.

    An MMA completes through `tcgen05.commit` and a wait on that mbarrier. A store needs `tcgen05.wait::st`,
    and a load `tcgen05.wait::ld` or a use of its values. Freeing columns under a load is a warning.

    ```cuda bad
    // with sm_100a and 128 threads
    fill_operands();
    unsigned columns = allocate_columns(32);
    if (t == 0) {
      mbarrier_init(&bar, 1);
      tcgen05_mma(columns, 16);
      tcgen05_commit(cta_group_1, &bar);
    }
    __syncthreads();
    out[t % 64] = load_column(columns);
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
    out[t % 64] = load_column(columns);
    free_columns(columns, 32);
    ```
    """
    noun = _NOUNS[maker]
    message = f"{place} is {'written' if is_written else 'read'} before the {noun} is known to be complete"
    cure = "wait on the mbarrier that its `tcgen05.commit` arrives on, before this access"
    if maker != "mma":
        cure = f"put `tcgen05.wait::{maker}` after the {noun}, before it is handed over"
        cure = (
            cure
            if is_after_issue
            else f"wait on an mbarrier that is arrived on after the {noun} and its wait"
        )
    return Wording(message, cure, (earlier, f"the {noun} is here"))


def freed_in_use(place: str, earlier: int, maker: str) -> Diagnosis:
    message = f"{place} is freed before the {_NOUNS[maker]} is known to be complete"
    said = tensor_memory_race.saying(
        message,
        "have each warp wait for its accesses and pass a barrier first",
        (earlier, f"the {_NOUNS[maker]} is here"),
    )
    return said._replace(severity=Severity.ERROR if maker == "mma" else Severity.WARNING)
