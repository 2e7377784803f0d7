from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule


@run_rule(Severity.ERROR)
def deadlock(threads: str) -> Wording:
    """No thread can go on.

    The finding says who waits for what: a barrier, an mbarrier, a value in memory, or a loop that repeats
    itself.

    ```cuda bad
    if (t == 0) mbarrier_init(&bar, 1);
    __syncthreads();
    while (!mbarrier_try_wait_parity(&bar, 0)) {}
    ```
    ```cuda good
    if (t == 0) mbarrier_init(&bar, 1);
    __syncthreads();
    if (t == 0) mbarrier_arrive(&bar);
    while (!mbarrier_try_wait_parity(&bar, 0)) {}
    ```
    """
    cure = "make every thread that the barrier or the warp operation counts on reach it"
    return Wording(f"deadlock: the rest never join {threads} here", cure)


def on_mbarrier(start: str, made_at: int) -> Diagnosis:
    cure = "arrive on it; a first wait that should pass on a fresh barrier names parity 1"
    return deadlock.saying(f"{start}, and nothing arrives", cure, (made_at, "it is initialised here"))


def on_memory(threads: str, unstarted: int) -> Diagnosis:
    message = f"deadlock: a value that no running thread changes holds up {threads} here"
    if not unstarted:
        return deadlock.saying(message, "have another thread write it, on every path")
    message += f", and no GPU has room to start the other {unstarted} blocks"
    return deadlock.saying(
        message, "wait only for earlier blocks, or launch no more than fit on the GPU at once"
    )


def in_loop(threads: str) -> Diagnosis:
    message = f"deadlock: this loop holds up {threads}, and nothing that it tests ever changes"
    return deadlock.saying(
        message, "advance its condition; a flag that another thread sets must be volatile or atomic"
    )


def signal_in(pipeline: str, is_consumer_held: bool) -> str:
    if is_consumer_held:
        return (
            f"have every producer call `{pipeline}.producer_commit` for each stage that a consumer waits for"
        )
    return f"have every consumer call `{pipeline}.consumer_release` after each stage"


def on_registers(threads: str) -> Diagnosis:
    message = f"deadlock: `setmaxnreg` holds up {threads}, as the block would have more than 65,536 registers"
    return deadlock.saying(message, "have the other warps give up more, or ask for fewer")
