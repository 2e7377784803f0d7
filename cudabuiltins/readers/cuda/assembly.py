"""Reads an inline asm statement: its asynchronous instructions become Sites, and its outputs get values."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from cudabuiltins.isa.forms import OPCODE
from cudabuiltins.isa.grammar import Shape
from cudabuiltins.model.expr import Expr, special, unknown
from cudabuiltins.model.site import Category, Flaw, Function, Site, Spelling, Value
from cudabuiltins.model.source import Span
from cudabuiltins.ptx import syntax
from cudabuiltins.ptx.matching import Given
from cudabuiltins.ptx.parser import parse_template, without_comments
from cudabuiltins.readers.cuda import libclang as lc
from cudabuiltins.readers.cuda.arguments import argument
from cudabuiltins.readers.cuda.builtin_calls import UNINSTANTIATED
from cudabuiltins.readers.cuda.expressions import Expressions, fitted
from cudabuiltins.readers.cuda.libclang import K
from cudabuiltins.readers.cuda.markers import INSTRUCTION, Marker, markers_between
from cudabuiltins.readers.cuda.tree import Node
from cudabuiltins.readers.ptx_operands import Operands
from cudabuiltins.readers.registers import SPECIAL, Registers

_WIDTHS = {"c": 8, "h": 16, "r": 32, "l": 64, "q": 128, "f": 32, "d": 64}
_INTEGER_CONSTRAINTS = {16: "h", 32: "r", 64: "l"}
_ESCAPE = re.compile(r"\$(?:(\d+)|\{(\d+):(\w)\}|(\{:uid\})|\$)|%%")
#: An operand that is part of something larger: a qualifier, an offset or a constant expression.
_SPLICED = re.compile(r"(?:(?<=[\w.:])|[-+*/(<>|&~]\s*)%(\d+)|%(\d+)(?=[A-Za-z.]|\s*[-+*/)<>|&])")
_PRINTED = re.compile(r'\basm (?:volatile )?(?:goto )?\("((?:\\.|[^"\\])*)"')
_COMPUTES = re.compile(r"\b(?:cvta|mov|shfl)\.")


class Unreadable(Exception):
    """The statement holds an operation that cannot be judged."""


class _Bound(NamedTuple):
    constraint: str
    node: Node
    value: Value

    @property
    def letter(self) -> str:
        return self.constraint.lstrip("=+&")


@lru_cache(maxsize=4096)
def _parsed(template: str) -> tuple[str, syntax.Function]:
    return without_comments(template), parse_template(template)


def _always(span: Span, _start: int, _end: int) -> Span:
    return span


def _unescaped(escape: re.Match[str]) -> str:
    plain, modified, modifier, unique = escape.groups()
    if plain or modified:
        return f"%{plain}" if plain else f"%{modifier.strip('n')}{modified}"
    return "0" if unique else escape[0][0]


class Assembly:
    def __init__(self, analysis: Expressions, node: Node) -> None:
        self._analysis = analysis
        self._files = analysis.objects.files
        self._node = node
        self._template = self._whole_template()
        self._bound: dict[str, _Bound] = {}
        self._registers: Registers | None = None
        self._constraints = lc.asm_constraints(node.cursor)
        self.holds_operation = INSTRUCTION.search(without_comments(self._template)) is not None

    def _whole_template(self) -> str:
        """libclang cuts a template short at an escape that Clang refuses and nvcc may accept."""
        if any("inline as" in text for _, text in self._files.errors_in(self._node.cursor)):
            tree = self._analysis.tree
            statements = [node for node in tree.nodes if node.kind == K.ASM]
            printed = _PRINTED.findall(lc.printed(tree.root.cursor, body=True))
            if len(printed) >= len(statements):  # A template is followed by its instantiations.
                text: str = printed[statements.index(self._node)].encode().decode("unicode_escape")
                return text.replace("%%", "%").replace("%=", "0")
        return _ESCAPE.sub(_unescaped, lc.asm_template(self._node.cursor))

    def sites(self, function: Function | None) -> list[Site]:
        """Evaluate the statement. Afterwards `outputs` has its results."""
        nodes = self._node.operands
        wanted = function and self.holds_operation
        if len(nodes) != len(self._constraints) or not (wanted or _COMPUTES.search(self._template)):
            for node in nodes:
                self._analysis.effects(node)
            if wanted:
                raise Unreadable("")
            return []
        for index, (constraint, node) in enumerate(zip(self._constraints, nodes, strict=True)):
            self._bound[f"%{index}"] = _Bound(constraint, node, argument(self._analysis, node))
        try:
            text, parsed = _parsed(_SPLICED.sub(self._spliced, self._template))
        except syntax.SyntaxFault as fault:
            raise Unreadable(f"its asm template cannot be read ({fault}); mend the template") from None
        self._registers = registers = Registers(parsed, self._outside)
        self._scope = parsed.scope
        places = _Places(self._analysis, self._node)
        sites = []
        for step in registers.run():
            if function:
                span, macro = places.of(step.instruction.opcode)
                operands = Operands(registers, step.instruction, partial(_always, span), self._operand)
                site = operands.site(step, text, Spelling.ASM, function)
                shown = re.sub(r"%\d+\b", self._operand_text, site.text)
                sites.append(site._replace(macro=macro, text=shown, notes=places.note(span)))
        if function and any(each.fault and _swallows(text, each) for each in parsed.body):
            raise Unreadable("the instruction before it in the asm template lacks its `;`; add that")
        # After an error, Clang may keep an operand and drop the cast around it.
        if sites and all(
            re.search("inline as|asm|constraint", text)
            for _, text in self._files.errors_in(self._node.cursor)
        ):
            sites[0] = sites[0]._replace(flaws=(*sites[0].flaws, *self._constraint_flaws()))
        return sites

    def outputs(self) -> Iterator[tuple[int, Expr]]:
        """Each variable that the statement writes, with its new value."""
        for index, (constraint, node) in enumerate(zip(self._constraints, self._node.operands, strict=False)):
            name = node.bare()
            if constraint[:1] in "=+" and name.kind == K.DECL_REF:
                value = self._registers and self._registers.value(syntax.Name(f"%{index}"), self._scope)
                yield name.target.decl, fitted(value or unknown(), self._analysis.type(name))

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
        if bound.letter in ("f", "d"):
            return Given(Shape.OTHER, value)
        return (
            Given(Shape.REGISTER, value, _WIDTHS[bound.letter])
            if bound.letter in _WIDTHS
            else Given(Shape.ANY, value)
        )

    def _constraint_flaws(self) -> Iterator[Flaw]:
        for bound in self._bound.values():
            value, letter, given = bound.value, bound.letter, bound.value.type
            number = given.category in (
                Category.INTEGER,
                Category.BOOL,
                Category.POINTER,
                Category.SCOPED_ENUM,
            )
            if letter == "n" and value.is_constant is False and given.category is not Category.UNKNOWN:
                cure = "make it a `constexpr` or a template parameter"
                yield Flaw(
                    "non-constant-operand",
                    "constraint 'n' expects an integer constant expression",
                    cure,
                    value,
                )
            elif number and letter in _WIDTHS and given.bits != _WIDTHS[letter]:
                message = (
                    f'the constraint "{letter}" is for {_WIDTHS[letter]} bits, but `{value.text}` '
                    f"('{given.spelling}') has {given.bits}"
                )
                yield Flaw("wrong-constraint", message, _constraint_cure(value, letter), value)


def _constraint_cure(value: Value, letter: str) -> str:
    if value.type.category is Category.POINTER:
        return (
            'pass a global pointer as "l", and a shared one as `"r"((unsigned)__cvta_generic_to_shared(p))`'
        )
    fitting = _INTEGER_CONSTRAINTS.get(value.type.bits)
    return f"cast it to `uint{_WIDTHS[letter]}_t`" + (
        f', or use "{fitting}" if the operand takes that' if fitting else ""
    )


def _swallows(text: str, instruction: syntax.Instruction) -> bool:
    return not OPCODE.match(instruction.opcode) and bool(
        INSTRUCTION.search(text, instruction.start, instruction.end)
    )


class _Places:
    """Finds each instruction's text among the string literals of its statement."""

    def __init__(self, analysis: Expressions, node: Node) -> None:
        files = analysis.objects.files
        self._statement = files.span(node.cursor)
        where = lc.location(node.cursor)
        file, start = lc.spelling_position(where)
        self._source = files.source(file)
        self._in_macro = (file, start) != lc.file_position(where)
        self._markers: list[Marker] = markers_between(self._source, *files.statement(file, start))
        self._markers = [marker for marker in self._markers if not files.is_skipped(file, marker.offset)]

    def of(self, opcode: str) -> tuple[Span, Span | None]:
        """The site's span, and the place in a macro's definition if its text stands in one."""
        marker = next((each for each in self._markers if opcode.startswith(each.name)), None)
        if marker is None:
            return self._statement, None
        self._markers.remove(marker)
        rest = re.compile(rb'[^";\\\r\n]*;?').match(self._source.data, marker.offset)
        span = self._source.span(marker.offset, rest.end() if rest else marker.offset)
        return (self._statement, span) if self._in_macro else (span, None)

    def note(self, span: Span) -> tuple[tuple[Span, str], ...]:
        return () if span[:2] == self._statement[:2] else ((self._statement, "in this asm statement"),)
