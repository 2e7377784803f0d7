"""Shows a kernel's parameters, with a command line to start from."""

import re
import shlex
from collections.abc import Iterator, Sequence

from cudabuiltins.commands.request import Request
from cudabuiltins.emulator.arguments import TYPES
from cudabuiltins.emulator.launch import Launch
from cudabuiltins.emulator.operations import MAP_SIZE
from cudabuiltins.model.launch_text import shortened
from cudabuiltins.model.layouts import Layout
from cudabuiltins.model.options import Options
from cudabuiltins.ptx.syntax import Address, Function, Name, Variable

_LENGTH = 1024


def command_for(path: str, options: Options, request: Request, launch: Launch) -> list[str]:
    """The command of a launch, without its arguments."""
    dialect = options.dialect
    values = [
        *(("--arch", arch) for arch in options.arches),
        *(("-I", folder) for folder in dialect.include),
        *(("-D", macro.removeprefix("-D")) for macro in dialect.macros),
        *(("--compiler-flag", flag) for flag in dialect.user_flags),
        *(("--std", dialect.std), ("-p", request.build_dir), ("--kernel", request.kernel)),
        *(("--grid", _size(launch.grid)), ("--block", _size(launch.block)), ("--smem", request.smem)),
        ("--cluster", request.cluster and launch.cluster and _size(launch.cluster)),
    ]
    return ["cudabuiltins", "run", path, *(str(word) for pair in values if pair[1] for word in pair)]


def _size(size: tuple[int, ...]) -> str:
    return ",".join(map(str, size)).removesuffix(",1").removesuffix(",1")


def usage(start: Sequence[str], name: str, parameters: Sequence[Layout]) -> Iterator[str]:
    """`start` is the command up to its `--arg`s."""
    named = [each._replace(name=each.name or f"p{at}") for at, each in enumerate(parameters)]
    yield f"`{shortened(name)}` takes{':' if named else ' no arguments.'}"
    for parameter in named:
        yield from _listed(parameter, "  ")
    yield "Start from:"
    words = [*start, *(word for each in named for word in ("--arg", _example(each)))]
    yield f"  {shlex.join(words)}"


def _listed(layout: Layout, indent: str) -> Iterator[str]:
    yield f"{indent}{layout.type}{' ' * (not layout.type.endswith('*'))}{layout.name}"
    for member in layout.members if layout.kind == "struct" else ():
        yield from _listed(member, indent + "  ")


def _example(layout: Layout) -> str:
    """A struct's members that are left out are zero."""
    if "CUtensorMap" in layout.type and layout.kind != "pointer":
        return f"{layout.name}:f32[64,64]=random|box=16,32"
    if layout.kind == "pointer":
        kind = next((each.kind for each in layout.members if each.kind in TYPES), "u8")
        is_input = "f" in kind and layout.members[0].type.startswith("const")
        return f"{layout.name}:{kind}[{_LENGTH}]={'random' if is_input else 'zeros'}"
    if layout.kind in TYPES:
        return f"{layout.name}:{layout.kind}=1"
    if layout.kind == "struct":
        return f"{layout.name}={{{', '.join(map(_example, layout.members))}}}"
    return f"{layout.name}={{}}" if layout.kind == "array" else f"{layout.name}:u8={{{'0,' * layout.size}}}"


def parameters_in_ptx(kernel: Function) -> list[Layout]:
    """For a kernel with no source. Unless it shows which parameters are pointers, all of 64 bits are."""
    loaded = {}
    for instruction in kernel.body:
        match instruction.name, instruction.operands:
            case "ld", (Name(register), Address(Name(parameter))):
                loaded[register] = parameter
    converted = (each.operands[-1] for each in kernel.body if each.name == "cvta" and each.operands)
    pointers = {loaded.get(each.text) for each in converted if isinstance(each, Name)}
    known = [each for each in kernel.params if each.pointer or each.name in pointers]
    return [_in_ptx(each, each in known if known else each.bits == 64) for each in kernel.params]


def _in_ptx(parameter: Variable, is_pointer: bool) -> Layout:
    name = "" if re.search(r"_param_\d+$|\W", parameter.name) else parameter.name
    size, family = parameter.size or 0, "f" if parameter.type[0] == "f" else "i"
    if size == MAP_SIZE and (parameter.align or 0) >= 64:
        return Layout(name, "CUtensorMap", 0, size, "opaque")
    if size != parameter.bits // 8:
        return Layout(name, f"a struct of {size} bytes", 0, size, "opaque")
    if is_pointer:
        return Layout(name, "a pointer", 0, size, "pointer", (Layout("", "float", 0, 4, "f32"),))
    return Layout(name, f".{parameter.type}", 0, size, f"{family}{parameter.bits}")
