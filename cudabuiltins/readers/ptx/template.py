"""Evaluates an inline asm template with its operands, in CUDA source and in LLVM IR alike."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from cudabuiltins.isa.forms import OPCODE
from cudabuiltins.isa.grammar import Shape
from cudabuiltins.model.expr import ONE, ZERO, Expr, conjunction, special, truth, unknown
from cudabuiltins.model.site import Function, Site, Spelling, Value
from cudabuiltins.model.source import Span
from cudabuiltins.ptx import syntax
from cudabuiltins.ptx.matching import Given
from cudabuiltins.ptx.parser import parse_template, without_comments
from cudabuiltins.readers.ptx.operands import Operands
from cudabuiltins.readers.ptx.registers import SPECIAL, Registers

#: The start of an asynchronous instruction, as far as it is spelt out.
INSTRUCTION = re.compile(
    r"(?:(?<![\w.%$:])|(?<=\\[nt]))(?:(?:multimem\.)?cp\.(?:as|reduce)|mbarrier\.[a-z]"
    r"|fence\.(?:proxy\.(?:async|tensormap)|mbarrier_init))[\w.:]*"
)
WIDTHS = {"c": 8, "h": 16, "r": 32, "l": 64, "q": 128, "f": 32, "d": 64}
_ESCAPE = re.compile(r"\$(?:(\d+)|\{(\d+):(\w)\}|(\{:uid\})|\$)|%%")
#: An operand that is part of something larger: a qualifier, an offset or a constant expression.
_SPLICED = re.compile(r"(?:(?<=[\w.:])|[-+*/(<>|&~]\s*)%(\d+)|%(\d+)(?=[A-Za-z.]|\s*[-+*/)<>|&])")
UNINSTANTIATED = (
    "its arguments depend on template parameters, and no instantiation reaches it; instantiate the template"
)


class Unreadable(Exception):
    """The template cannot be judged. With no message, the cause is an operand that did not compile."""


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
    return not OPCODE.match(instruction.opcode) and bool(
        INSTRUCTION.search(text, instruction.start, instruction.end)
    )


class Template:
    def __init__(self, text: str, bindings: Sequence[Binding]) -> None:
        self._bound = {f"%{index}": binding for index, binding in enumerate(bindings)}
        try:
            self._text, self._parsed = _parsed(_SPLICED.sub(self._spliced, text))
        except syntax.SyntaxFault as fault:
            raise Unreadable(f"its asm template cannot be read ({fault}); mend the template") from None
        self._registers = Registers(self._parsed, self._outside)

    def sites(self, function: Function | None, place: Callable[[str], Span]) -> list[Site]:
        """Run through it. `place` is asked for the span of each asynchronous opcode in turn."""
        if any(each.fault and _swallows(self._text, each) for each in self._parsed.body):
            raise Unreadable("the instruction before it in the asm template lacks its `;`; add that")
        sites = []
        for step in self._registers.run():
            if function:
                span_of = partial(_always, place(step.instruction.opcode))
                operands = Operands(self._registers, step.instruction, span_of, self._operand)
                site = operands.site(step, self._text, Spelling.ASM, function)
                sites.append(site._replace(text=re.sub(r"%\d+\b", self._operand_text, site.text)))
        return sites

    def output(self, index: int) -> Expr:
        """An operand's value after `sites` has run."""
        return self._registers.value(syntax.Name(f"%{index}"), self._parsed.scope)

    def goes_on(self) -> Expr:
        """After `sites` has run, the condition under which no `exit` or `trap` ends the thread."""
        opcodes = {each.opcode for each in self._parsed.body}
        if opcodes.isdisjoint(("exit", "trap")):
            return ONE
        if any(scope.labels for scope in self._parsed.scopes):
            # A `trap` in a loop is the time limit of a wait, which says nothing of any value.
            return truth(unknown()) if "exit" in opcodes else ONE
        guards = self._registers.guards_at_end
        return ZERO if guards is None else conjunction(guards)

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

    def _outside(self, name: str, _: syntax.Scope) -> Expr | None:
        if bound := self._bound.get(name):
            return None if bound.constraint.startswith("=") else bound.value.expr
        return special(name[1:]) if SPECIAL.fullmatch(name) else None

    def _operand(self, name: syntax.Name, value: Value) -> Given | None:
        bound = self._bound.get(name.text)
        if bound is None:  # Another asm statement may have declared it.
            return None if re.fullmatch(r"%\d+", name.text) else Given(Shape.ANY, value)
        value = bound.value._replace(expr=value.expr)
        if bound.letter in ("n", "i"):
            return Given(Shape.LITERAL, value)
        if bound.letter == "b":
            return Given(Shape.PREDICATE, value)
        if bound.letter in ("f", "d"):
            return Given(Shape.OTHER, value)
        return (
            Given(Shape.REGISTER, value, WIDTHS[bound.letter])
            if bound.letter in WIDTHS
            else Given(Shape.ANY, value)
        )
