"""Parses a whole file of PTX, or says where it is not valid."""

from cudabuiltins.isa.forms import OPCODE
from cudabuiltins.model.source import Source
from cudabuiltins.ptx import syntax
from cudabuiltins.ptx.parser import parse_module, without_comments


def parse_source(source: Source) -> tuple[str, syntax.Module]:
    """The text with one character to a byte and no comments, and its tree."""
    text = without_comments(source.text)
    try:
        module = parse_module(text)
    except syntax.SyntaxFault as fault:
        raise source.fault(fault.offset, f"not valid PTX: {fault}") from None
    for function in module.functions.values():
        for instruction in function.body:
            if instruction.fault and not OPCODE.match(instruction.opcode):
                raise source.fault(instruction.start, f"not valid PTX: {instruction.fault}")
    return text, module
