from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule

IN_ONE_STATEMENT = (
    "if several threads update one element, use an atomic; otherwise read into a variable, and put a barrier "
    "before the write"
)


@run_rule(Severity.ERROR, is_doubt=True)
def shared_race(place: str, other: str, earlier: int, was_written: bool, is_written: bool) -> Wording:
    """Two threads use the same shared memory, one of them writes it, and nothing orders the two.

    Two stores of the same value are accepted, and so are two accesses that are both atomic or volatile.
    So are the stores of a sum over a whole warp by all its lanes, which may differ by rounding.
    Between the lanes of one warp it is a warning, as the code works for as long as they happen to stay in
    step.

    ```cuda bad
    tile[t] = t;
    out[t] = tile[63 - t];
    ```
    ```cuda good
    tile[t] = t;
    __syncthreads();
    out[t] = tile[63 - t];
    ```
    """
    if not is_written:
        message = f"{place} is read with no barrier after {other} wrote it"
    elif was_written:
        message = f"{place} is given another value with no barrier after {other} wrote it"
    else:
        message = f"a store changes {place} while it may still be read by {other}"
    note = "it is written here" if was_written else "it is read here"
    cure = (
        "put a barrier between the two; where one lane signals for its warp, put `__syncwarp()` before that"
    )
    return Wording(message, cure, (earlier, note))


def within_warp(race: Diagnosis) -> Diagnosis:
    cure = "the lanes of a warp need not stay in step; put `__syncwarp()` between the two"
    return race._replace(help=cure, severity=Severity.WARNING)


def before_product(place: str, writer: str, store: int) -> Diagnosis:
    cure = "have the writers run `fence.proxy.async`, then a barrier, before the MMA is issued"
    return shared_race.saying(
        f"an MMA reads {place}, with no barrier after {writer} wrote it", cure, (store, "it is written here")
    )
