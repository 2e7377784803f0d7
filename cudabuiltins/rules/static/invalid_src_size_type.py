from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Category, CType, Site, Value
from cudabuiltins.rules.base import Fault, Stage, flaws, rule
from cudabuiltins.rules.conversions import arguments


@rule(Severity.ERROR, Stage.WRITTEN)
def invalid_src_size_type(site: Site, _: Target) -> Iterator[Fault]:
    """A builtin's `src_size` is not a 32-bit integer.

    The third argument goes through `...`, so Clang never converts it to `int` and never checks it. A
    64-bit integer, a float or a pointer gives invalid IR: the verifier refuses it, and without the verifier
    the back end crashes. A 64-bit constant such as `sizeof(float)` gets through by accident.

    ```cuda bad
    __nvvm_cp_async_ca_shared_global_16(dst, src, 3 * sizeof(float));
    ```
    ```cuda good
    __nvvm_cp_async_ca_shared_global_16(dst, src, (int)(3 * sizeof(float)));
    ```
    """
    yield from flaws(site, "invalid-src-size-type")
    for argument in arguments(site):
        if argument.param.optional and not _passes_as_int(argument.value.type):
            yield _fault(argument.value)


def _passes_as_int(given: CType) -> bool:
    if given.category is Category.INTEGER:
        return given.bits <= 32
    if given.category is Category.SCOPED_ENUM:
        return given.bits == 32
    return given.category in (Category.BOOL, Category.UNKNOWN)


def _fault(value: Value) -> Fault:
    given = value.type
    if given.category is Category.VOID:
        return Fault(
            "cannot pass expression of type 'void' to variadic function", "pass a count of bytes", value
        )
    if given.category in (Category.POINTER, Category.NULLPTR):
        message = f"`src_size` is a pointer ('{given.spelling}'), so Clang emits invalid IR"
        return Fault(message, "pass the number of bytes to read, as an `int`", value)
    what = {Category.FLOAT: "floating-point", Category.RECORD: "an object"}.get(
        given.category, f"{given.bits}-bit"
    )
    return Fault(
        f"`src_size` is {what} ('{given.spelling}'), and Clang does not "
        "convert it to the 32-bit integer that the intrinsic takes",
        f"cast it: `(int)({value.text})`",
        value,
        replacement=f"(int)({value.text})" if given.category is Category.INTEGER else None,
    )
