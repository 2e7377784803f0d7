"""Holds arguments against a kernel's parameters as the file's text has them. It costs no compilation."""

import re

from cudabuiltins.emulator.arguments import Argument
from cudabuiltins.model.errors import Error

_COMMENT = re.compile(r"//.*|/\*(?s:.*?)\*/")
_FLOAT_POINTER = re.compile(r"\s*(?:const\s+)?(float|double)\s*(?:const\s*)?\*[^*]*")
_KINDS = {"float": "float32", "double": "float64"}


def matched_to_parameters(arguments: list[Argument], text: str, kernel: str) -> list[Argument]:
    """Arguments that have just the parameters' names go by name, and any others by their order."""
    name = re.escape(kernel.partition("<")[0].rpartition(":")[2])
    heads = re.findall(rf"__global__[^;{{}}]*?\b{name}\s*\(([^(){{}};]*)\)\s*{{", _COMMENT.sub(" ", text))
    parameters = heads[0].split(",") if len(heads) == 1 else []
    if len(parameters) != len(arguments):
        return arguments
    names = ["".join(re.findall(r"\w+", each.partition("=")[0])[-1:]) for each in parameters]
    if sorted(names) == sorted(each.name for each in arguments):
        arguments = sorted(arguments, key=lambda each: names.index(each.name))
    for argument, parameter in zip(arguments, parameters, strict=True):
        _check_precision(argument, parameter)
    return arguments


def _check_precision(argument: Argument, parameter: str) -> None:
    pointer = _FLOAT_POINTER.fullmatch(parameter)
    given = "" if argument.buffer is None else argument.buffer.dtype.name
    if pointer and given in _KINDS.values() and given != _KINDS[pointer[1]]:
        raise Error(
            f"the argument '{argument.name}' holds {given}, but its parameter points to `{pointer[1]}`"
        )


def has_kernel_template(text: str) -> bool:
    return bool(re.search(r"\btemplate\s*<[^;{}]*\b__global__", _COMMENT.sub(" ", text)))
