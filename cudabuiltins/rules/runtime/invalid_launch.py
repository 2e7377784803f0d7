from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Wording, run_rule


@run_rule(Severity.ERROR)
def invalid_launch(static: int, dynamic: int, arch: str, most: int) -> Wording:
    """A launch asks for more shared memory than a block can have on its target.

    ```cuda bad
    // launch: smem=300000
    extern __shared__ int more[];
    more[t] = t;
    ```
    ```cuda good
    // launch: smem=200000
    extern __shared__ int more[];
    more[t] = t;
    ```
    """
    message = (
        f"a block needs {static} bytes of static and {dynamic} of dynamic shared memory, and on {arch} "
        f"can have {most}"
    )
    return Wording(message, "use less, or pass `--arch` with a GPU that has more")
