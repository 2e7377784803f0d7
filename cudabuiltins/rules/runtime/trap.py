from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule

#: How the message of a failed assertion starts.
ASSERTION = "the assertion"


@run_rule(Severity.ERROR)
def trap(assertion: str) -> Wording:
    """The kernel traps, fails an assertion, or calls through a pointer that is no function's.

    ```cuda bad
    assert(in[t] < 50);
    ```
    ```cuda good
    assert(in[t] < 64);
    ```
    """
    message = f"{ASSERTION} `{assertion}` fails" if assertion else "the kernel traps"
    return Wording(message, "check the arguments and the launch against what the kernel requires")


def bad_jump() -> Diagnosis:
    message = "a call goes through a pointer that is no function's, or a branch's index is past its list"
    return trap.saying(message, "check the pointer or the index")
