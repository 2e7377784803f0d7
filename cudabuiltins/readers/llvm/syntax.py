"""Has LLVM's own parser say whether a file is IR at all."""

import re

from cudabuiltins.model.errors import Error
from cudabuiltins.model.source import Source


def check_syntax(source: Source, text: str) -> None:
    """The NVVM intrinsics are disguised as functions, so that a wrong call is left to our own rules."""
    import llvmlite.binding as llvm

    text = text.replace("@llvm.nvvm.", "@xlvm.nvvm.")
    text = text.replace(
        '"Debug Info Version"', '"Debug Info Ignored"'
    )  # With it, the parser verifies and aborts.
    used = set(re.findall(r"@xlvm\.nvvm\.[\w.]+", text))
    declared = set(re.findall(r"declare [^@\n]*(@xlvm\.nvvm\.[\w.]+)", text))
    try:
        llvm.parse_assembly(
            "".join([text, *(f"\ndeclare void {name}()" for name in used - declared)])
        ).close()
    except RuntimeError as error:
        place = re.search(r":(\d+):(\d+): error: (.*)", str(error))
        line, column, message = place.groups() if place else ("1", "1", str(error))
        last = source.line_of(len(source.data))
        where = f"line {line}, column {column}" if int(line) <= last else f"line {last}, at the end"
        raise Error(f"{where}: not valid LLVM IR: {message.replace('xlvm.', 'llvm.')}") from None
