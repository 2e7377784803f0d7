"""Joins the PTX modules of separately compiled files into one."""

import re
from collections.abc import Sequence

_HEADER = re.compile(rb"(?m)^[ \t]*\.(?:version|target|address_size)\b.*")
_IMPORTED_VARIABLE = re.compile(rb"(?m)^\.extern\s+\.(?:global|const)\b[^;]*;")
#: A function or a variable with no linkage. nvcc gives those that the host registers names of their own.
_PRIVATE = re.compile(
    rb"(?m)^\.(?:func\s*(?:\([^()]*\))?|(?:global|const|shared)\s(?:\s*\.\S+|\s*\d+)*)\s*+(?!__nv_static)([\w$]+)"
)
_NAME = re.compile(rb'"[^"\n]*"|[\w$]+')
_FILE_NUMBER = re.compile(rb"(\.(?:loc|file)\s+|\binlined_at\s+)(\d+)")
_MOST_FILES = 10_000


def linked(modules: Sequence[bytes]) -> bytes:
    if len(modules) == 1:
        return modules[0]
    header = _HEADER.findall(modules[0])
    return b"\n".join([*header, *(_as_part(text, number) for number, text in enumerate(modules))])


def _as_part(text: bytes, number: int) -> bytes:
    """A module with no header, whose private names and file numbers are its own."""
    text = _IMPORTED_VARIABLE.sub(b"", _HEADER.sub(b"", text))
    private = {name: b"%s$%d" % (name, number) for name in _PRIVATE.findall(text)}
    text = _NAME.sub(lambda name: private.get(name[0], name[0]), text)
    return _FILE_NUMBER.sub(lambda use: b"%s%d" % (use[1], int(use[2]) + number * _MOST_FILES), text)
