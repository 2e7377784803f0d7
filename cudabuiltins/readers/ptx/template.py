"""Evaluates an inline asm template with its operands, in CUDA source and in LLVM IR alike."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from cudabuiltins.isa.forms import OPCODE, OPCODE_STARTS
from cudabuiltins.isa.grammar import Shape
from cudabuiltins.model.expr import ONE, Expr, Rewriter, conjunction
from cudabuiltins.model.site import Function, Site, Spelling, Value
from cudabuiltins.model.source import Span
from cudabuiltins.ptx import syntax
from cudabuiltins.ptx.matching import Given
from cudabuiltins.ptx.parser import parse_template, without_comments
from cudabuiltins.readers.common.unknowns import Unknowns
from cudabuiltins.readers.ptx.operands import Operands
from cudabuiltins.readers.ptx.registers import special_register
from cudabuiltins.readers.ptx.walk import Surroundings, Walk

#: A full stop that no letter follows may end a sentence.
_STARTS = "|".join(re.escape(start) + ("[a-z]" if start.endswith(".") else "") for start in OPCODE_STARTS)
#: The start of an asynchronous instruction, as far as it is spelt out.
INSTRUCTION = re.compile(rf"(?:(?<![\w.%$:])|(?<=\\[nt]))(?:{_STARTS})[\w.:]*")
WIDTHS = {"c": 8, "h": 16, "r": 32, "l": 64, "q": 128, "f": 32, "d": 64}
#: What each constraint gives, other than a register of integers.
_SHAPES = {"n": Shape.LITERAL, "i": Shape.LITERAL, "b": Shape.PREDICATE, "f": Shape.OTHER, "d": Shape.OTHER}
_ESCAPE = re.compile(r"\$(?:(\d+)|\{(\d+):(\w)\}|(\{:uid\})|\$)|%%")
#: An operand that is part of something larger: a qualifier, an offset or a constant expression.
_SPLICED = re.compile(r"(?:(?<=[\w.:])|[-+*/(<>|&~]\s*)%(\d+)|%(\d+)(?=[A-Za-z.]|\s*[-+*/)<>|&])")
UNINSTANTIATED = (
    "its arguments depend on template parameters, and no instantiation reaches it; instantiate the template"
)


class Unreadable(Exception):
    """The template cannot be judged. With no message, the cause is an operand that did not compile."""

    @property
    def blocking(self) -> bool:
        """Whether the cause is text that does not compile, and not this configuration."""
        return str(self) != UNINSTANTIATED


class Binding(NamedTuple):
    constraint: str
    value: Value

    @property
    def letter(self) -> str:
        return self.constraint.lstrip("=+&")


def from_llvm(template: str) -> str:
    """A template as C writes it, from the way LLVM stores it."""
    return _ESCAPE.sub(_unescaped, template)


def _unescaped(escape: re.Match[str]) -> str:
    plain, modified, modifier, unique = escape.groups()
    if plain or modified:
        return f"%{plain}" if plain else f"%{modifier.strip('n')}{modified}"
    return "0" if unique else escape[0][0]


@lru_cache(maxsize=4096)
def _parsed(template: str) -> tuple[str, syntax.Function]:
    return without_comments(template), parse_template(template)


def _always(span: Span, _start: int, _end: int) -> Span:
    return span


def _swallows(text: str, instruction: syntax.Instruction) -> bool:
    """Whether an instruction that lacks its `;` runs on into an asynchronous one."""
    if not instruction.fault or OPCODE.match(instruction.opcode):
        return False
    return INSTRUCTION.search(text, instruction.start, instruction.end) is not None


class Template(Surroundings):
    def __init__(self, text: str, bindings: Sequence[Binding]) -> None:
        self._bound = {f"%{index}": binding for index, binding in enumerate(bindings)}
        self._unknowns = Unknowns()
        try:
            self._text, self._parsed = _parsed(_SPLICED.sub(self._spliced, text))
        except syntax.SyntaxFault as fault:
            raise Unreadable(f"its asm template cannot be read ({fault}); mend the template") from None

    @cached_property
    def _walk(self) -> Walk:
        return Walk(self._parsed, self, self._unknowns)

    def sites(self, function: Function | None, place: Callable[[str], Span]) -> list[Site]:
        """Make the Sites in a function. `place` is asked for the span of each asynchronous opcode in turn."""
        if any(_swallows(self._text, each) for each in self._parsed.body):
            raise Unreadable("the instruction before it in the asm template lacks its `;`; add that")
        if function is None:
            return []
        sites = []
        for step in self._walk.steps:
            span_of = partial(_always, place(step.instruction.opcode))
            site = Operands(step, span_of, self._operand).site(self._text, Spelling.ASM, function)
            site = self._unknowns.finished(site, ())
            sites.append(site._replace(text=re.sub(r"%\d+\b", self._operand_text, site.text)))
        return sites

    def output(self, index: int) -> Expr:
        """The value that the template leaves in an operand."""
        value = self._walk.output(f"%{index}")
        if self._unknowns.is_followed(value):
            return value
        unfollowed = [atom for atom in value.atoms if atom.op == "unknown"]
        return Rewriter({atom: self._unknowns.opaque(atom) for atom in unfollowed})(value)

    def goes_on(self) -> Expr:
        """The condition under which a thread gets past the template, and does not trap, exit or return."""
        names = {each.name for each in self._parsed.body}
        if names.isdisjoint(("exit", "trap", "ret", "call")):
            return ONE
        if names.isdisjoint(("exit", "ret")) and self._walk.has_loop:
            return ONE  # A `trap` in a loop is the time limit of a wait, which says nothing of any value.
        return conjunction(self._unknowns.guards(self._walk.guards_at_end))

    def _spliced(self, match: re.Match[str]) -> str:
        name = f"%{match[1] or match[2]}"
        bound = self._bound.get(name)
        if bound is None or bound.letter not in ("n", "i"):
            return match[0]
        if bound.value.expr.constant is None:
            raise Unreadable(UNINSTANTIATED if bound.value.is_constant is None else "")
        return match[0].replace(name, str(bound.value.expr.constant))

    def _operand_text(self, name: re.Match[str]) -> str:
        return self._bound[name[0]].value.text if name[0] in self._bound else name[0]

    def value(self, name: str, scope: syntax.Scope) -> Expr | None:
        if bound := self._bound.get(name):
            return None if bound.constraint.startswith("=") else bound.value.expr
        return special_register(name)

    def _operand(self, name: syntax.Name, value: Value) -> Given | None:
        bound = self._bound.get(name.text)
        if bound is None:  # Another asm statement may have declared it.
            return None if re.fullmatch(r"%\d+", name.text) else Given(Shape.ANY, value)
        value = bound.value._replace(expr=value.expr)
        if bound.letter in _SHAPES:
            return Given(_SHAPES[bound.letter], value)
        if bound.letter in WIDTHS:
            return Given(Shape.REGISTER, value, WIDTHS[bound.letter])
        return Given(Shape.ANY, value)
