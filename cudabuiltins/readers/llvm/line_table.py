"""Gives a module of LLVM IR debug information that names its own lines, in the place of any that it has."""

import os
import re

from cudabuiltins.readers.llvm.syntax import without_comments

_OLD_INFORMATION = re.compile(
    r"(?m),? !(?:dbg|llvm\.loop|DIAssignID) !\d+"
    r"|^[ \t]*(?:#dbg_|!llvm\.dbg\.cu|(?:tail )?call void @llvm\.dbg\.).*"
)
#: The instructions that a finding can stand at. The back end gives others the line of their neighbours.
_LOCATED = re.compile(
    r"\s*(?:%\S+\s*=\s*)?(?:\w*tail\s+)?(?:call|load|store|atomicrmw|cmpxchg|fence|br|ret|unreachable)\b"
)
_DEFINED = "spFlags: DISPFlagDefinition"
_VERSION = '"Debug Info Version"'


def with_own_lines(text: str, path: str) -> str:
    lines = _OLD_INFORMATION.sub("", without_comments(text)).split("\n")
    first = max(map(int, re.findall(r"(?m)^!(\d+) = ", text)), default=-1) + 1
    unit, file, signature, version = (f"!{first + at}" for at in range(4))
    name = "".join(f"\\{byte:02X}" for byte in os.fsencode(path))
    nodes = [
        f"distinct !DICompileUnit(language: DW_LANG_C, file: {file}, emissionKind: DebugDirectivesOnly)",
        f'!DIFile(filename: "{name}", directory: "")',
        "!DISubroutineType(types: !{})",
        f"!{{i32 2, !{_VERSION}, i32 3}}",
    ]
    scope, start = "", None
    for index, line in enumerate(lines):
        if line.lstrip().startswith("define "):
            scope, start = f"!{first + len(nodes)}", index
            nodes.append(f"distinct !DISubprogram(file: {file}, type: {signature}, unit: {unit}, {_DEFINED})")
        elif start is None and _LOCATED.match(line):
            start = index
        if start is not None and (located := _located(lines[start : index + 1], start + 1, scope)):
            lines[index], start = located, None
    lines += (f"!{first + at} = {node}" for at, node in enumerate(nodes))
    lines.append(f"!llvm.dbg.cu = !{{{unit}}}")
    return "\n".join([*lines, "" if _VERSION in text else f"!llvm.module.flags = !{{{version}}}"])


def _located(statement: list[str], number: int, scope: str) -> str | None:
    """The last line of a function's head or of an instruction with its place added, if that ends it."""
    code, last = re.sub(r'"[^"]*"', "", " ".join(statement)).rstrip(), statement[-1].rstrip()
    if code.count("(") > code.count(")"):
        return None
    if statement[0].lstrip().startswith("define "):
        return f"{last[:-1]} !dbg {scope} {{" if last.endswith("{") else None
    if code.endswith(",") or (re.search(r"\bcall\b", code) and not re.search(r"[@%\w,]\s*\(", code)):
        return None
    column = len(statement[0]) - len(statement[0].lstrip()) + 1
    return f"{last}, !dbg !DILocation(line: {number}, column: {column}, scope: {scope})"
