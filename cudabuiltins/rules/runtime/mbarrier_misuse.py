from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule

_CURE = "let its phase complete, and run `mbarrier.inval` before its bytes are used again"
_MADE = "it is initialised here"


@run_rule(Severity.ERROR)
def mbarrier_misuse(place: str, made_at: int, is_idle: bool) -> Wording:
    """An mbarrier is used in a way that PTX leaves undefined.

    It is overwritten or initialised again with no `mbarrier.inval`, which is a warning if it is idle and not
    used again. It is invalidated while another thread may still use it. Or a `.noComplete` arrival completes
    its phase. Taking the pending count from another kind of arrival is a note, as NVIDIA's headers do it.

    ```cuda bad
    if (t == 0) mbarrier_init(&bar, 64);
    __syncthreads();
    mbarrier_arrive(&bar);
    while (!mbarrier_try_wait_parity(&bar, 0)) {}
    if (t == 0) __mbarrier_inval(&bar);
    ```
    ```cuda good
    if (t == 0) mbarrier_init(&bar, 64);
    __syncthreads();
    mbarrier_arrive(&bar);
    while (!mbarrier_try_wait_parity(&bar, 0)) {}
    __syncthreads();
    if (t == 0) __mbarrier_inval(&bar);
    ```
    """
    when = "with no `mbarrier.inval`" if is_idle else "in the middle of a phase"
    severity = Severity.WARNING if is_idle else None
    return Wording(
        f"the mbarrier at {place} is overwritten {when}", _CURE, (made_at, _MADE), severity=severity
    )


def used_after_overwrite(place: str, made_at: int, use: int) -> Diagnosis:
    message = f"the mbarrier at {place} is overwritten, and then used"
    return mbarrier_misuse.saying(
        message, "keep other data out of its 8 bytes", (made_at, _MADE), (use, "it is used here")
    )


def ended_in_use(place: str, user: str, use: int) -> Diagnosis:
    message = f"the mbarrier at {place} is invalidated while {user} may still be using it"
    return mbarrier_misuse.saying(message, "put a barrier after its last use", (use, "it is used here"))


def completed(made_at: int) -> Diagnosis:
    message = "an arrival with `.noComplete` completes the mbarrier's phase"
    return mbarrier_misuse.saying(message, "leave `.noComplete` off", (made_at, _MADE))


def plain_state() -> Diagnosis:
    message = "the pending count is defined only for the state of an arrival with `.noComplete`"
    return mbarrier_misuse.saying(message, "take the state from such an arrival")._replace(
        severity=Severity.NOTE
    )


def in_other_block() -> Diagnosis:
    return mbarrier_misuse.saying(
        "another block's mbarrier is waited on or initialised, and may only be arrived on",
        "use this block's own",
    )


def apart_from_copy() -> Diagnosis:
    return mbarrier_misuse.saying(
        "a copy signals an mbarrier in another block than its destination",
        "map both addresses to the same rank",
    )
