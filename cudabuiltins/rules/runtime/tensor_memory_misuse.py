from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule


@run_rule(Severity.ERROR)
def tensor_memory_misuse(columns: int) -> Wording:
    """Tensor memory is never freed, is used outside an allocation, or cannot be allocated as asked.

    ```cuda bad
    // with sm_100a and 128 threads
    fill_operands();
    unsigned columns = allocate_columns(32);
    ```
    ```cuda good
    // with sm_100a and 128 threads
    fill_operands();
    unsigned columns = allocate_columns(32);
    free_columns(columns, 32);
    ```
    """
    return Wording(
        f"{columns} columns of tensor memory are never freed",
        "run `tcgen05.dealloc` before the block exits, on every path",
    )


def odd_count(columns: int) -> Diagnosis:
    return tensor_memory_misuse.saying(
        f"{columns} columns are named, which is no power of two from 32 to 512", "round the count up"
    )


def too_many(columns: int, taken: int) -> Diagnosis:
    return tensor_memory_misuse.saying(
        f"{columns} columns are asked for, and {taken} of the 512 are taken", "free the earlier ones first"
    )


def after_relinquishing() -> Diagnosis:
    return tensor_memory_misuse.saying(
        "tensor memory is allocated after the block gave up its permit",
        "relinquish the permit after the last allocation",
    )


def unallocated(first: int, last: int) -> Diagnosis:
    return tensor_memory_misuse.saying(
        f"columns {first} to {last} of tensor memory are not all allocated",
        "allocate more, or mend the address; free them only after a barrier that follows their last use",
    )


def foreign_lanes(quarter: int, warp: int) -> Diagnosis:
    own = 32 * (warp % 4)
    return tensor_memory_misuse.saying(
        f"warp {warp} names lane {32 * quarter} of tensor memory, and reaches only {own} to {own + 31}",
        "take the lane from the warp's number in its block: `32 * (warp % 4)`",
    )
