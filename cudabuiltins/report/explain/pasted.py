"""Explains typed code: a call of a builtin or of a library, or a line of PTX, LLVM IR or MLIR."""

import re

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


def explain_code(text: str, target: Target) -> Explanation | None:
    """Explain the text, if it is code of any kind."""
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
    site = mlir.site_of_op(op)
    if not isinstance(site, str):
        is_bare_misspelling = op["name"] == op.string
        return None if is_bare_misspelling else explain_site(op.string, site, target)
    if op["name"] not in MLIR_OPS:
        return None
    remarks = (Prose(f"This is the op's own page, as {site}.", "italic"), Text()) if site else ()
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
