"""Explains typed code: a call of a builtin or of a library, or a line of PTX, LLVM IR or MLIR."""

import re
from itertools import accumulate

from rich.console import Group
from rich.text import Text

from cudabuiltins.isa.builtins import FAMILY
from cudabuiltins.isa.forms import OPCODE
from cudabuiltins.isa.mlir_ops import MLIR_OPS
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.explanation import Explanation
from cudabuiltins.readers.common import library_snippet
from cudabuiltins.readers.llvm import snippet as llvm
from cudabuiltins.readers.mlir import snippet as mlir
from cudabuiltins.readers.ptx.template import INSTRUCTION
from cudabuiltins.report.explain.builtin_pages import explain_call
from cudabuiltins.report.explain.instruction_pages import explain_instruction, explain_op, explain_site
from cudabuiltins.report.explain.library_pages import explain_library_call, functions_named
from cudabuiltins.report.sheet import Prose

_ASM = re.compile(r'asm\w*[^"]*((?:"(?:[^"\\]|\\.)*"\s*)+)')
_CALLED = re.compile(r"(?<![\w.])(?:[\w\[\]]+(?:\.|->))?([\w:]+)\s*(?:<[^<>]*>)?\s*\(")
_C_COMMENT = re.compile(r"//.*|/\*.*?\*/")


def explain_code(text: str, target: Target) -> Explanation | None:
    """Explain the text, if it is code of any kind."""
    return _explain_alone(_call_in(text) or text, target)


def _call_in(statement: str) -> str | None:
    """The first call of a builtin or of a library in a line of C++, without what stands around it."""
    if '"' in statement or "@" in statement:
        return None
    code = _C_COMMENT.sub(" ", statement)
    for call in _CALLED.finditer(code):
        if FAMILY.match(call[1]) or functions_named(call[1]):
            depths = accumulate((each == "(") - (each == ")") for each in code[call.end() - 1 :])
            ends = (end for end, depth in enumerate(depths, call.end()) if depth == 0)
            return code[call.start() : next(ends, len(code))]
    return None


def _explain_alone(text: str, target: Target) -> Explanation | None:
    if "(" in text and FAMILY.match(text):
        return explain_call(text, target)
    if call := llvm.CALL.search(text):
        return explain_site(text, llvm.site_of_llvm(call), target)
    if op := mlir.OP.match(text):
        return _explain_op(op, target)
    if (call := library_snippet.CALL.fullmatch(text)) and (names := functions_named(call["name"])):
        return explain_library_call(call, names, target)
    return _explain_ptx(_instruction_in_asm(text) or text, target)


def _explain_op(op: re.Match[str], target: Target) -> Explanation | None:
    try:
        site = mlir.site_of_op(op)
    except mlir.NoSite as problem:
        return _own_page(op, str(problem), target)
    is_bare_misspelling = op["name"] == op.string
    return None if is_bare_misspelling else explain_site(op.string, site, target)


def _own_page(op: re.Match[str], reason: str, target: Target) -> Explanation | None:
    if op["name"] not in MLIR_OPS:
        return None
    remarks = (Prose(f"This is the op's own page, as {reason}.", "italic"), Text()) if reason else ()
    return Explanation(op.string, Group(*remarks, explain_op(MLIR_OPS[op["name"]], target)))


def _instruction_in_asm(text: str) -> str | None:
    """The first asynchronous instruction of some inline asm, with a name for each of its operands."""
    asm = _ASM.search(text)
    template = re.sub(r'"\s*"|\\(?:0[9A]|[nt])', "", asm[1]).strip('" ') if asm else ""
    start = INSTRUCTION.search(template)
    instruction = template[start.start() :].partition(";")[0] if start else ""
    return re.sub(r"[%$](\d+)\b", r"operand\1", instruction).replace("%%", "%") or None


def _explain_ptx(text: str, target: Target) -> Explanation | None:
    if not OPCODE.match(re.sub(r"^@!?\S+ ", "", text)):
        return None
    explanation = explain_instruction(text, target)
    is_unknown = any(each.rule == "unknown-instruction" for each in explanation.findings)
    return None if is_unknown and " " not in text else explanation
