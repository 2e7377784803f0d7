"""The results of the toolkit's and the compiler's functions whose meaning is known."""

import re

from cudabuiltins.isa.operations import Space
from cudabuiltins.model.expr import REFLECTED_ARCH, Expr, binary, convert, in_space, shuffled, special
from cudabuiltins.readers.cuda.clang.tree import Node
from cudabuiltins.readers.cuda.values.expressions import Expressions, fitted

_WINDOWS = {
    "__nvvm_get_smem_pointer": Space.SHARED,
    **{f"__cvta_generic_to_{space}": space for space in Space},
    **{f"__cvta_{space}_to_generic": Space.GENERIC for space in Space},
}
_SPACE_TESTS = {
    **dict.fromkeys(("__isShared", "__isCtaShared", "__nvvm_isspacep_shared"), Space.SHARED),
    **dict.fromkeys(("__isClusterShared", "__nvvm_isspacep_shared_cluster"), Space.SHARED),
    **dict.fromkeys(("__isGlobal", "__nvvm_isspacep_global"), Space.GLOBAL),
    **dict.fromkeys(("__isConstant", "__nvvm_isspacep_const"), Space.CONSTANT),
    **dict.fromkeys(("__isLocal", "__nvvm_isspacep_local"), Space.LOCAL),
}
_SPECIAL_REGISTER = re.compile(r"__nvvm_read_ptx_sreg_(n?(?:tid|ctaid)_[xyz]|laneid)")
_RETURN_FIRST_ARGUMENT = {"__builtin_assume_aligned", "__builtin_expect", "move", "forward"}
#: Each with its number of arguments.
_CLAMPS = {"min": 2, "max": 2, "umin": 2, "umax": 2, "clamp": 3}


def toolkit_result(analysis: Expressions, call: Node, name: str, arguments: list[Node]) -> Expr | None:
    """The result of a call, with its arguments evaluated, or None if the function is not known."""
    if register := _SPECIAL_REGISTER.fullmatch(name):
        return special(register[1].replace("_", "."))
    if name == "__nvvm_reflect" and arguments and "__CUDA_ARCH" in analysis.quoted(arguments[0]):
        return REFLECTED_ARCH
    if not (arguments and analysis.type(call).tracked):
        return None
    if name in _WINDOWS:
        return convert(analysis.value(arguments[0]), _WINDOWS[name])
    if name in _SPACE_TESTS:
        return in_space(analysis.value(arguments[0]), _SPACE_TESTS[name])
    if len(arguments) == _CLAMPS.get(name):
        return _clamped(name, [_as_result(analysis, each, call) for each in arguments])
    if name == "__shfl_sync" and len(arguments) >= 3:
        _mask, value, *_ = map(analysis.value, arguments)
        return shuffled(value)
    if name in _RETURN_FIRST_ARGUMENT:
        first, *_ = map(analysis.value, arguments)
        return first
    return None


def _clamped(name: str, values: list[Expr]) -> Expr:
    if name == "clamp":
        value, low, high = values
        return binary("min", binary("max", value, low), high)
    return binary(name.removeprefix("u"), *values)


def _as_result(analysis: Expressions, argument: Node, call: Node) -> Expr:
    """An argument, converted to the type of the call's result."""
    value, old, new = analysis.value(argument), analysis.type(argument).written, analysis.type(call)
    return value if (old.bits, old.signed) == (new.written.bits, new.written.signed) else fitted(value, new)
