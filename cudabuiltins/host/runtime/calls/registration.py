"""The calls with which compiled code announces its kernels and variables."""

from cudabuiltins.host.runtime.binaries import Symbol
from cudabuiltins.host.runtime.context import Context
from cudabuiltins.host.runtime.handlers import NotModelled, serves
from cudabuiltins.model.source import decode


@serves("__cudaRegisterFunction", needs_device=False)
def register_function(c: Context, binary: int, stub: int, _: int, name: int, *_more: int) -> None:
    c.binaries.functions.setdefault(stub, Symbol(binary, name))


@serves("__cudaRegisterVar", needs_device=False)
def register_variable(c: Context, binary: int, shadow: int, _: int, name: int, *more: int) -> None:
    c.binaries.variables.setdefault(shadow, Symbol(binary, name, size=more[1]))


@serves("__cudaRegisterManagedVar", needs_device=False)
def register_managed(c: Context, binary: int, pointer: int, _: int, name: int, *more: int) -> None:
    c.binaries.managed[pointer] = Symbol(binary, name, size=more[1])


@serves("__cudaUnregisterFatBinary", needs_device=False)
def unregister(c: Context, binary: int) -> None:
    c.binaries.forget(binary)


@serves("__cudaInitModule", needs_device=False)
def initialise(c: Context, binary: int) -> bool:
    """The host is about to use a `__managed__` variable."""
    c.binaries.module(binary)
    return True


@serves("__cudaRefuse", needs_device=False)
def refuse(c: Context, name: int) -> None:
    raise NotModelled(f"`{decode(c.host.read_text(name))}` is a library's, and is not modelled")
