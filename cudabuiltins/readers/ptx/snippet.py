"""One PTX instruction with no declarations around it, as typed after `explain`."""

import re

from cudabuiltins.isa.grammar import Shape
from cudabuiltins.model.errors import Error
from cudabuiltins.model.site import Function, Side, Site, Spelling, Value
from cudabuiltins.model.source import Span
from cudabuiltins.ptx.matching import Given
from cudabuiltins.ptx.parser import parse_template, without_comments
from cudabuiltins.ptx.syntax import Name, SyntaxFault
from cudabuiltins.readers.common.snippet import FILE
from cudabuiltins.readers.common.unknowns import Unknowns
from cudabuiltins.readers.ptx.operands import Operands
from cudabuiltins.readers.ptx.walk import Surroundings, Walk

_CUSTOMARY_WIDTHS = {"rs": 16, "r": 32, "rd": 64}


def site_of_ptx(text: str) -> Site:
    text = without_comments(text).rstrip("; ") + ";"
    try:
        function = parse_template(text)
    except SyntaxFault as fault:
        raise Error(f"cannot read the instruction: {fault}") from None
    steps = Walk(function, Surroundings(), Unknowns()).steps
    if not steps or len(function.body) > 1:
        raise Error("give one asynchronous instruction at a time")
    owner = Function("instruction", _span(0, 1), Side.DEVICE, emitted=True)
    return Operands(steps[0], _span, _undeclared).site(text, Spelling.PTX, owner)


def _span(start: int, end: int) -> Span:
    return Span(FILE, 1, start + 1, end - start)


def _undeclared(name: Name, value: Value) -> Given:
    """Describe a register. A compiler's usual name gives its type, and nothing is held against any other."""
    if name.negated or re.fullmatch(r"%?p\d*", name.text):
        return Given(Shape.PREDICATE, value)
    usual = re.fullmatch(r"%(r[sd]?)\d+", name.text)
    return Given(Shape.REGISTER, value, _CUSTOMARY_WIDTHS[usual[1]]) if usual else Given(Shape.ANY, value)
