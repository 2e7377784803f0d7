"""Reads an inline asm statement: its asynchronous instructions become Sites, and its outputs get values."""

import re
from collections import Counter
from collections.abc import Iterator

from cudabuiltins.model.expr import Expr, opaque, truth, unknown
from cudabuiltins.model.site import Category, Flaw, Function, Site, Value
from cudabuiltins.model.source import Span
from cudabuiltins.ptx.parser import without_comments
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node, any_of
from cudabuiltins.readers.cuda.sites.arguments import argument
from cudabuiltins.readers.cuda.text.markers import markers_between
from cudabuiltins.readers.cuda.values.expressions import Expressions, fitted
from cudabuiltins.readers.ptx.template import INSTRUCTION, WIDTHS, Binding, Template, Unreadable, from_llvm

_INTEGER_CONSTRAINTS = {16: "h", 32: "r", 64: "l"}
_PRINTED = re.compile(r'\basm (?:volatile )?(?:goto )?\("((?:\\.|[^"\\])*)"')
_COMPUTES = re.compile(r"\b(?:(?:cvta|mov|shfl|isspacep)\.|(?:exit|trap)\s*;)")
_NUMBERS = (Category.INTEGER, Category.BOOL, Category.POINTER, Category.SCOPED_ENUM)


class Assembly:
    def __init__(self, analysis: Expressions, node: Node) -> None:
        self._analysis = analysis
        self._files = analysis.objects.files
        self._node = node
        self._template = self._whole_template()
        self._bindings: list[Binding] = []
        self._inputs: list[Expr] = []
        self._evaluated: Template | None = None
        self._constraints = lc.asm_constraints(node.cursor)
        self.holds_operation = INSTRUCTION.search(without_comments(self._template)) is not None

    def _whole_template(self) -> str:
        """libclang cuts a template short at an escape that Clang refuses and nvcc may accept."""
        if any("inline as" in error.text for error in self._files.errors_in(self._node.cursor)):
            tree = self._analysis.tree
            statements = tree.find(any_of(K.ASM))
            printed = _PRINTED.findall(lc.printed(tree.root.cursor, body=True))
            if len(printed) >= len(statements):  # A template is followed by its instantiations.
                text: str = printed[statements.index(self._node.first)].encode().decode("unicode_escape")
                return text.replace("%%", "%").replace("%=", "0")
        return from_llvm(lc.asm_template(self._node.cursor))

    def sites(self, function: Function | None) -> list[Site]:
        """Evaluate the statement. Afterwards `outputs` has its results."""
        nodes = self._node.operands
        wanted = function is not None and self.holds_operation
        if len(nodes) != len(self._constraints):
            for node in nodes:
                self._analysis.effects(node)
            if wanted:
                raise Unreadable("")
            return []
        if not (wanted or _COMPUTES.search(self._template)):
            self._inputs = [self._analysis.value(node) for node in nodes]
            return []
        uses = Counter(map(int, re.findall(r"%(\d+)", self._template)))
        values = [
            argument(self._analysis, node)._replace(is_used_once=uses[at] == 1)
            for at, node in enumerate(nodes)
        ]
        self._inputs = [value.expr for value in values]
        self._bindings = list(map(Binding, self._constraints, values))
        return self._evaluate(function)

    def _evaluate(self, function: Function | None) -> list[Site]:
        template = Template(self._template, self._bindings)
        places = _Places(self._analysis, self._node)
        sites = [places.placed(site) for site in template.sites(function, places.of)]
        self._evaluated = template
        # After any other error, Clang may keep an operand and drop the cast around it.
        errors = self._files.errors_in(self._node.cursor)
        if sites and all(re.search("inline as|asm|constraint", error.text) for error in errors):
            flaws = filter(None, map(_constraint_flaw, self._bindings))
            sites[0] = sites[0]._replace(flaws=(*sites[0].flaws, *flaws))
        return sites

    def outputs(self) -> Iterator[tuple[int, Expr]]:
        """Each variable that the statement writes, with its new value."""
        for index, (constraint, node) in enumerate(zip(self._constraints, self._node.operands, strict=False)):
            name = node.bare()
            if constraint[:1] in "=+" and name.kind == K.DECL_REF:
                value = self._evaluated.output(index) if self._evaluated else unknown()
                if value.op == "unknown":
                    value = opaque(*self._inputs)
                yield name.target.decl, fitted(value, self._analysis.type(name))

    def goes_on(self) -> Expr:
        """The condition under which a thread gets past a statement that has an `exit` or a `trap`."""
        return self._evaluated.goes_on() if self._evaluated else truth(unknown())


def _constraint_flaw(bound: Binding) -> Flaw | None:
    value, letter, given = bound.value, bound.letter, bound.value.type
    if letter == "n" and value.is_constant is False and given.category is not Category.UNKNOWN:
        message = "constraint 'n' expects an integer constant expression"
        return Flaw("non-constant-operand", message, "make it a `constexpr` or a template parameter", value)
    if given.category in _NUMBERS and letter in WIDTHS and given.bits != WIDTHS[letter]:
        message = (
            f'the constraint "{letter}" is for {WIDTHS[letter]} bits, but `{value.text}` '
            f"('{given.spelling}') has {given.bits}"
        )
        return Flaw("wrong-constraint", message, _constraint_cure(value, letter), value)
    return None


def _constraint_cure(value: Value, letter: str) -> str:
    if value.type.category is Category.POINTER:
        return (
            'pass a global pointer as "l", and a shared one as `"r"((unsigned)__cvta_generic_to_shared(p))`'
        )
    cure = f"cast it to `uint{WIDTHS[letter]}_t`"
    fitting = _INTEGER_CONSTRAINTS.get(value.type.bits)
    return f'{cure}, or use "{fitting}" if the operand takes that' if fitting else cure


class _Places:
    """Finds each instruction's text among the string literals of its statement."""

    def __init__(self, analysis: Expressions, node: Node) -> None:
        files = analysis.objects.files
        self._statement = files.span(node.cursor)
        where = lc.location(node.cursor)
        file, start = lc.spelling_position(where)
        self._source = files.source(file)
        self._in_macro = (file, start) != lc.file_position(where)
        markers = markers_between(self._source, *files.statement(file, start))
        # The marker of a template that macros put together stands at the keyword, and shows no instruction.
        self._markers = [
            each for each in markers if each.offset > start and not files.is_skipped(file, each.offset)
        ]

    def of(self, opcode: str) -> Span:
        marker = next((each for each in self._markers if opcode.startswith(each.name)), None)
        if marker is None:
            return self._statement
        self._markers.remove(marker)
        rest = re.compile(rb'[^";\\\r\n]*;?').match(self._source.data, marker.offset)
        return self._source.span(marker.offset, rest.end() if rest else marker.offset)

    def placed(self, site: Site) -> Site:
        """A site in a macro stands where the macro is used, and any other names its statement."""
        text, statement = site.span, self._statement
        if not self._in_macro or text == statement:
            on_one_line = text[:2] == statement[:2]
            return site._replace(notes=() if on_one_line else ((statement, "in this asm statement"),))

        def moved(value: Value) -> Value:
            return value._replace(span=statement) if value.span == text else value

        operands = tuple(each._replace(value=moved(each.value)) for each in site.operands)
        flaws = tuple(each._replace(value=each.value and moved(each.value)) for each in site.flaws)
        return site._replace(span=statement, macro=text, operands=operands, flaws=flaws)
