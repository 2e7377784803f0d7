from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Wording, run_rule


@run_rule(Severity.NOTE)
def failed_call(function: str, error: str, why: str) -> Wording:
    """A program's call of the CUDA runtime fails, as it would on a GPU.

    The program gets the documented error. This is only a note, as a program may expect that error.

    ```cuda bad
    // on the host
    cudaMalloc(&p, 256);
    cudaFree(p);
    cudaFree(p);
    ```
    ```cuda good
    // on the host
    cudaMalloc(&p, 256);
    cudaFree(p);
    ```
    """
    return Wording(f"`{function}` returns `{error}`: {why}", "mend the call, unless the program expects this")
