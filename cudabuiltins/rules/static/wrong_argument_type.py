from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Category, Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule
from cudabuiltins.rules.conversions import Argument, Mismatch, arguments


@rule(Severity.ERROR, Stage.WRITTEN)
def wrong_argument_type(site: Site, _: Target) -> Iterator[Fault]:
    """An argument's type does not convert to the parameter's.

    The builtins take pointers, and not the 32-bit shared addresses that inline PTX uses. A barrier is an
    `int64_t`, which is `long` in CUDA on Linux and `long long` in plain C; `uint64_t` does not convert.

    ```cuda bad
    __shared__ uint64_t barrier;
    __nvvm_mbarrier_init(&barrier, 32);
    ```
    ```cuda good
    __shared__ int64_t barrier;
    __nvvm_mbarrier_init(&barrier, 32);
    ```
    """
    yield from flaws(site, "wrong-argument-type")
    for argument in arguments(site):
        if argument.mismatch is Mismatch.TYPE:
            message = _in_c(argument) if argument.plain_c else argument.refusal
            yield Fault(message, _cure(argument), argument.value, replacement=argument.cast)


def _in_c(argument: Argument) -> str:
    given, wants_pointer = argument.value.type, argument.param.space is not None
    if given.category is Category.POINTER:
        problem = "pointer types" if wants_pointer else "pointer to integer conversion"
    elif given.category in (Category.INTEGER, Category.BOOL):
        problem = "integer to pointer conversion"
    else:
        return f"passing '{given.spelling}' to parameter of incompatible type '{argument.wanted}'"
    return f"incompatible {problem} {argument.passing}"


def _cure(argument: Argument) -> str:
    role, space = argument.param.role, argument.param.space
    if space is None:
        return f"pass `{role}` as an integer: `({argument.wanted})`"
    if argument.value.type.category is Category.POINTER:
        return f"declare the barrier as `int64_t`, or cast the pointer: `({argument.wanted})`"
    return f"`{role}` is a pointer; pass the pointer itself, as `({argument.wanted})`"
