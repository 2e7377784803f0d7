"""Finds a kernel by the name that it has in the source."""

import re

from cudabuiltins.model.errors import Error, suggestion
from cudabuiltins.model.launch_text import shortened
from cudabuiltins.ptx.syntax import Function, Module
from cudabuiltins.toolchain.symbols import kernel_names

_MOST_LISTED = 20


def is_named(name: str, wanted: str) -> bool:
    """Whether `wanted` is a kernel's name, with or without its namespaces and its template arguments."""
    name, wanted = _normal(name), _normal(wanted)
    if "<" not in wanted:
        name = name.partition("<")[0]
    return name == wanted or (name.endswith(f"::{wanted}") and name.count("<") == wanted.count("<"))


def _normal(name: str) -> str:
    """A demangler gives numbers their types, as in `128u` and `(bool)1`."""
    return re.sub(r"\s|(?<=\d)[ul]+\b|\([\w: ]+\)(?=-?\d)", "", name).removeprefix("::")


def find_kernel(module: Module, wanted: str | None) -> Function:
    kernels = [function for function in module.functions.values() if function.entry]
    found = [each for each in kernels if wanted in (None, each.name)]
    if len(found) == 1:
        return found[0]
    if not kernels:
        raise Error("it has no kernel; a template needs an instantiation")
    names = dict(zip(kernels, kernel_names([each.name for each in kernels]), strict=True))
    found = found or [each for each in kernels if _answers_to(each.name, names[each], wanted or "")]
    if len(found) == 1:
        return found[0]
    if found:
        raise Error(f"choose a kernel with --kernel: {_listed({each: names[each] for each in found})}")
    hint = suggestion(str(wanted), names.values()) or f"there is {_listed(names)}"
    raise Error(f"no kernel is named '{wanted}'; {hint}")


def _answers_to(symbol: str, name: str, wanted: str) -> bool:
    is_mangled = name.startswith("_Z")  # No demangler was found.
    return f"{len(wanted)}{wanted}" in symbol if is_mangled else is_named(name, wanted)


def _listed(names: dict[Function, str]) -> str:
    """A kernel whose name is long or is not its alone goes by its symbol."""
    all_names = list(names.values())
    spellings = [
        name if all_names.count(name) == 1 and shortened(name) == name else kernel.name
        for kernel, name in names.items()
    ]
    return ", ".join(spellings[:_MOST_LISTED])
