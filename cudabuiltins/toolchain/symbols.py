"""Asks binutils, which come with the host's compiler, about symbols. Without them, less is known."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from cudabuiltins.model.errors import Error
from cudabuiltins.model.source import Span
from cudabuiltins.toolchain import tools

#: What nvcc puts before the name of a static kernel, and the namespace that it wraps others in.
_FILE_PREFIX = re.compile(r"__nv_static_(\d+)_(.*)")
_FILE_NAMESPACE = re.compile(r"(?:_INTERNAL_\w+|\(anonymous namespace\))::")
_PLACE = re.compile(r"(?m)^(/.*?):([1-9]\d*)\b")


def _output(tool: str, arguments: Iterable[str], text: str = "") -> str:
    with suppress(Error):
        return tools.run([tool, *arguments], text)
    return ""


def kernel_names(symbols: Sequence[str]) -> list[str]:
    """The names that kernels have in the source, with their template arguments."""
    plain = list(map(_without_file, symbols))
    if any(each.startswith("_Z") for each in plain):
        plain = (
            _output("c++filt", ["--no-params", "--no-recurse-limit"], "\n".join(plain)).splitlines() or plain
        )
    return [_FILE_NAMESPACE.sub("", name) for name in plain]


def _without_file(symbol: str) -> str:
    match = _FILE_PREFIX.match(symbol)
    return match[2][int(match[1]) + 1 :] if match else symbol


def imports_of(paths: Iterable[str]) -> dict[str, str]:
    """The symbols that some objects or programs need, each with the version that it asks for."""
    found: dict[str, str] = {}
    for path in paths:
        listing = _output("nm", ["--undefined-only", *(() if path.endswith(".o") else ["--dynamic"]), path])
        found |= dict(re.findall(r"(?m) U (\w+)(?:@+(\S+))?$", listing))
    return found


def places_of(path: str, offset: int) -> list[Span]:
    """The source lines of an instruction of host code, innermost first."""
    lines = _output("addr2line", ["--inlines", f"--exe={path}", hex(offset)])
    return [Span(file, int(line), 1) for file, line in _PLACE.findall(lines)]
