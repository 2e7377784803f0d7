"""Drops a file's comments, and has LLVM's own parser say whether it is IR at all."""

import re

import llvmlite.binding as llvm

from cudabuiltins.model.errors import Error
from cudabuiltins.model.source import Source
from cudabuiltins.readers.common.scanning import matches

_COMMENT = re.compile(r";[^\r\n]*")


def without_comments(text: str) -> str:
    """The text with spaces for its comments, so that offsets hold."""
    parts: list[str] = []
    done = at = 0
    while (start := text.find(";", at)) >= 0:
        if text.count('"', at, start) % 2:
            at = text.find('"', start) + 1 or len(text)
        else:
            comment = _COMMENT.match(text, start)
            assert comment
            parts += text[done:start], " " * len(comment[0])
            done = at = comment.end()
    return "".join([*parts, text[done:]])


def check_syntax(source: Source, text: str) -> None:
    """Parse the text with its NVVM intrinsics as plain functions, which leaves a wrong call to our rules."""
    text = text.replace("@llvm.nvvm.", "@xlvm.nvvm.")
    # With this flag, the parser verifies the module and may abort.
    text = text.replace('"Debug Info Version"', '"Debug Info Ignored"')
    used = set(re.findall(r"@xlvm\.nvvm\.[\w.]+", text))
    declared = {each[1] for each in matches(text, r"declare [^@\n]*(@xlvm\.nvvm\.[\w.]+)")}
    declarations = "".join(f"\ndeclare void {name}()" for name in used - declared)
    try:
        llvm.parse_assembly(text + declarations).close()
    except RuntimeError as error:
        place = re.search(r":(\d+):(\d+): error: (.*)", str(error))
        line, column, message = place.groups() if place else ("1", "1", str(error))
        last = source.line_of(len(source.data))
        where = f"line {line}, column {column}" if int(line) <= last else f"line {last}, at the end"
        raise Error(f"{where}: not valid LLVM IR: {message.replace('xlvm.', 'llvm.')}") from None


def disassembled(bitcode: bytes) -> bytes:
    """The text of some bitcode, with its lines numbered as `llvm-dis` prints them."""
    try:
        module = llvm.parse_bitcode(bitcode)
    except RuntimeError as error:
        raise Error(f"not bitcode that LLVM 22 reads: {' '.join(str(error).split())[:300]}") from None
    module.name = "bitcode"
    return str(module).encode()
