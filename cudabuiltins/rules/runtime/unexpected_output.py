from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Wording, run_rule


@run_rule(Severity.ERROR)
def unexpected_output(element: str, found: object, wanted: object, count: int, total: int) -> Wording:
    """A buffer differs from what `--expect` gives for it, by more than the tolerance.

    ```cuda bad
    // with `out` expected to equal `in`
    out[t] = in[t] + (t == 7);
    ```
    ```cuda good
    // with `out` expected to equal `in`
    out[t] = in[t];
    ```
    """
    message = f"`{element}` is {found}, and {wanted} is expected; {count} of {total} elements differ"
    return Wording(message, "mend the kernel, or if this is rounding raise `--rtol` or `--atol`")
