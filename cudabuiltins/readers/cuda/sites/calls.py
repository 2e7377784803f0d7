"""Analyses one function: records its operations, and carries its callees' up to its own values.

Each function is analysed once, with symbols for its parameters. A call then only substitutes into the
callee's summary, so the work does not multiply with the depth of the wrappers.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from cudabuiltins.isa.builtins import FAMILY
from cudabuiltins.isa.operations import Space
from cudabuiltins.model.expr import (
    Expr,
    Rewriter,
    Symbol,
    binary,
    conjunction,
    convert,
    counter,
    select,
    shuffled,
    unknown,
)
from cudabuiltins.model.site import Frame, Function, Side, Site
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node, Tree
from cudabuiltins.readers.cuda.sites.arguments import macro_span
from cudabuiltins.readers.cuda.sites.assembly import Assembly
from cudabuiltins.readers.cuda.sites.builtin_calls import builtin_site
from cudabuiltins.readers.cuda.sites.library_calls import LibraryCall
from cudabuiltins.readers.cuda.values.expressions import THIS, fitted
from cudabuiltins.readers.cuda.values.objects import Objects
from cudabuiltins.readers.cuda.values.routines import FUNCTIONS, Routine, Routines
from cudabuiltins.readers.cuda.values.slicing import mark_needed
from cudabuiltins.readers.cuda.values.statements import Statements
from cudabuiltins.readers.ptx.template import UNINSTANTIATED, Unreadable

_WINDOWS = {
    "__nvvm_get_smem_pointer": Space.SHARED,
    **{f"__cvta_generic_to_{space}": space for space in Space},
    **{f"__cvta_{space}_to_generic": Space.GENERIC for space in Space},
}
_TRANSPARENT = {"__builtin_assume_aligned", "__builtin_expect", "move", "forward"}
_NEVER_RETURN = {"__builtin_trap", "__builtin_unreachable", "abort", "exit"}
_STEERING = {*_NEVER_RETURN, "__trap", "__builtin_assume"}


class Summary(NamedTuple):
    function: Function | None  # None for a helper that only computes a value
    params: list[Symbol]
    result: Expr
    views: list[Site]


class Program(Protocol):
    """What the analysis of one function needs from that of the whole file."""

    objects: Objects
    routines: Routines
    plain_c: bool

    def summary(self, routine: Routine) -> Summary | None: ...
    def views_for_call(self, caller: Function, callee: Summary, live: bool) -> list[Site]: ...
    def record(self, site: Site, text: lc.Cursor) -> None: ...
    def refuse(self, function: Function, text: lc.Cursor, reason: str) -> None: ...


class FunctionAnalysis(Statements):
    def __init__(
        self, program: Program, routine: Routine, syntax: Tree, function: Function | None, doubtful: set[str]
    ) -> None:
        super().__init__(syntax, program.objects, routine.instantiation, doubtful)
        self.program = program
        self.routine = routine
        self.function = function
        self.views: list[Site] = []
        self.returns_reference = self.objects.returns_reference(routine.cursor)

    def run(self) -> Summary:
        mark_needed(self.tree, self._matters)
        params = [self._parameter(kid) for kid in self.tree.root.kids if kid.kind == K.PARAM]
        for kid in self.tree.root.kids:
            self.execute(kid)
        result = self.returns[-1][1] if self.returns else unknown()
        for guards, value in reversed(self.returns[:-1]):
            result = select(conjunction(guards), value, result, merged=True)
        return Summary(self.function, params, result, self.views)

    def _matters(self, cursor: lc.Cursor) -> bool:
        routines = self.program.routines
        if cursor.kind == K.ASM:
            return cursor.stmt in self.routine.instructions
        if cursor.kind != K.CALL:
            return self.routine.holds_operation
        callee = lc.referenced(cursor)
        return callee.kind in FUNCTIONS and (
            routines.leads_to_operation(callee) or self.objects.system_name(callee) in _STEERING
        )

    def _parameter(self, node: Node) -> Symbol:
        info = self.type(node)
        # A kernel's pointer is taken to point to global memory, unless its type says otherwise.
        kernel = self.routine.is_kernel
        pointer = info.pointer and not (kernel and info.written.space not in (Space.GENERIC, Space.GLOBAL))
        symbol = Symbol(node.cursor.decl, lc.spelling(node.cursor), pointer, info.element)
        value = Expr("input" if kernel else "param", data=symbol)
        self.declare(node.cursor, Expr("param_address", data=symbol), value, follow_reference=True)
        if info.array and not info.reference:  # Such a parameter is a pointer.
            self.flow.values[symbol.key] = unknown() if symbol.key in self.tree.escaped else value
        return symbol

    def assembly(self, node: Node) -> None:
        statement = Assembly(self, node)
        try:
            for site in statement.sites(self.function):
                self._record(site, node)
        except Unreadable as problem:
            if self.function and statement.holds_operation:
                self.program.refuse(self.function, node.cursor, str(problem))
        for variable, value in statement.outputs():
            if variable in self.flow.values:
                self.flow.values[variable] = value

    def _record(self, site: Site, text: Node) -> None:
        site = site._replace(guards=(*self.flow.conditions, *site.guards), live=self.flow.live)
        self.program.record(site, text.cursor)
        self.views.append(site)

    def _library_operation(self, node: Node, name: Node, arguments: list[Node] | None) -> Expr | None:
        callee = next((kid.cursor for kid in name.kids if kid.kind == K.OVERLOADED_REF), name.target)
        library = self.program.routines.library_call(callee)
        if not (library and self.function) or arguments is None:
            return None
        files = self.objects.files
        site = LibraryCall(self, self.function, node, library, arguments).site()
        broken = node.kind != K.CALL and bool(files.errors_in(node.cursor))
        if site and not broken:
            self._record(site._replace(macro=macro_span(files, name.cursor)), name)
        else:
            reason = (
                UNINSTANTIATED
                if self.function.pattern
                else f"this overload of `{library}` is not known; write it as inline PTX"
            )
            self.program.refuse(self.function, name.cursor, "" if broken else reason)
        return unknown()

    def unresolved(self, node: Node) -> Expr | None:
        if not (node.active and self.routine.holds_operation):
            return None
        if node.kind == K.DECL_REF:
            return self._operation(node, node, None)
        operands = node.operands
        if node.kind != K.UNEXPOSED or not operands or operands[0].bare().kind != K.DECL_REF:
            return None
        name = operands[0].bare()
        # What Clang keeps of a refused call is its callee and its arguments, or with none just the callee.
        called = len(operands) > 1 or self.objects.files.range(node.cursor) != self.objects.files.range(
            name.cursor
        )
        return self._operation(node, name, operands[1:] if called else None)

    def _operation(self, node: Node, name: Node, arguments: list[Node] | None) -> Expr | None:
        spelling = lc.spelling(next((kid for kid in name.kids if kid.kind == K.OVERLOADED_REF), name).cursor)
        if not FAMILY.fullmatch(spelling):
            return self._library_operation(node, name, arguments)
        if not self.function or self.program.routines.find(name.target):
            return None
        site, problem = builtin_site(
            self, self.function, node, name, spelling, arguments, self.program.plain_c
        )
        if problem is None:
            self._record(site, name)
        else:
            self.program.refuse(self.function, name.cursor, problem)
        return site.call.result if site.call else None

    def call(self, node: Node, wanted: bool) -> Expr:
        operands = node.operands
        if operands and self.routine.holds_operation and operands[0].bare().kind == K.DECL_REF:
            result = self._operation(node, operands[0].bare(), operands[1:])
            if result:
                return result
        callee = lc.referenced(node.cursor)
        routine = self.program.routines.find(callee)
        reaches = bool(routine and routine.reaches_operation and not routine.is_kernel)
        folded = self.fold(node) if wanted and not reaches else None
        name = self.objects.system_name(callee) if callee.kind in FUNCTIONS else ""
        owner, arguments = _call_parts(node, callee)
        if not folded and name and (known := self._provided(node, name, arguments)):
            return known
        summary = self.program.summary(routine) if routine and (reaches or (wanted and not folded)) else None
        if summary:
            result = self._enter(
                node, summary, owner, arguments, unknown() if callee.kind == K.CONSTRUCTOR else THIS
            )
        else:
            for kid in node.kids:
                self.effects(kid)
            result = unknown()
        if callee.kind == K.CONSTRUCTOR:
            destructor = self.program.routines.destructor(callee)
            if destructor and destructor.reaches_operation and (summary := self.program.summary(destructor)):
                self._enter(node, summary, None, [], this=unknown())
        return folded or result

    def _provided(self, node: Node, name: str, arguments: list[Node]) -> Expr | None:
        """The result of a function of the toolkit or the compiler whose meaning is known."""
        info = self.type(node)
        count = len(arguments)
        if name in _NEVER_RETURN or name == "__trap":
            self.flow.reached = False
            self.flow.live &= name == "__trap"
            return unknown()
        if name == "__builtin_assume" and count == 1:
            self.flow.assume(self.value(arguments[0]))
            return unknown()
        if not info.tracked:
            return None
        if name in _WINDOWS and count == 1:
            return convert(self.value(arguments[0]), _WINDOWS[name])
        if (name, count) in (("min", 2), ("max", 2), ("umin", 2), ("umax", 2), ("clamp", 3)):
            a, b, *rest = (self._as(argument, node) for argument in arguments)
            return binary("min", binary("max", a, b), rest[0]) if rest else binary(name[-3:], a, b)
        if name == "__shfl_sync" and count >= 3:
            _, value, *_ = map(self.value, arguments)
            return shuffled(value)
        if name in _TRANSPARENT and arguments:
            first, *_ = map(self.value, arguments)
            return first
        return None

    def _as(self, argument: Node, result: Node) -> Expr:
        value, old, new = self.value(argument), self.type(argument).written, self.type(result)
        return (
            value if (old.bits, old.signed) == (new.written.bits, new.written.signed) else fitted(value, new)
        )

    def _enter(
        self, node: Node, callee: Summary, owner: Node | None, arguments: list[Node], this: Expr
    ) -> Expr:
        if owner:
            this = self.value(owner) if self.type(owner).pointer else self.reference(owner)[0]
        passed = {THIS: this}
        for symbol, (address, value) in zip(callee.params, [*map(self.reference, arguments)], strict=False):
            passed[Expr("param", data=symbol)] = value
            passed[Expr("param_address", data=symbol)] = address
        substitute = Rewriter(passed, self._from_callee)
        if self.function and callee.function:
            span = self.objects.files.span(node.cursor)
            frame = Frame(span, self.function, callee.function, self._forwards(node))
            views = self.program.views_for_call(self.function, callee, self.flow.live)
            self.views += (self._seen_from_here(view, frame, substitute) for view in views)
        return substitute(callee.result)

    def _from_callee(self, atom: Expr) -> Expr:
        """What an atom of a callee's summary means here. Its unknowns are new ones at each call."""
        if atom.op == "counter":
            return counter()
        if atom.op == "capture":
            key = atom.data.key
            if key not in self.declared:
                return atom
            if key in self.flow.values and key not in self.tree.reassigned:
                return self.flow.values[key]
        return atom if atom.op in ("object", "special") else unknown()

    def _seen_from_here(self, view: Site, frame: Frame, substitute: Callable[[Expr], Expr]) -> Site:
        operands = tuple(
            operand
            if expr is operand.value.expr
            else operand._replace(value=operand.value._replace(expr=expr))
            for operand in view.operands
            for expr in [substitute(operand.value.expr)]
        )
        guards = (*self.flow.conditions, *map(substitute, view.guards))
        return view._replace(operands=operands, guards=guards, frames=(*view.frames, frame), inner=view)

    def _forwards(self, node: Node) -> bool:
        if (
            not (self.instantiation and self.function)
            or self.function.side is Side.KERNEL
            or not node.operands
        ):
            return False
        explicit = node.operands[0].bare().operands
        return not explicit or any(
            self.fold(part) and part.kind == K.DECL_REF for arg in explicit for part in arg.walk()
        )


def _call_parts(node: Node, callee: lc.Cursor) -> tuple[Node | None, list[Node]]:
    """What a method is called on, unless that is an implicit `this`, and the arguments."""
    operands = node.operands
    count = max(lc.argument_count(node.cursor), 0)
    second = operands[1].bare() if len(operands) == count + 1 > 1 else node
    if second.kind == K.DECL_REF and second.target.decl == callee.decl and callee.kind in FUNCTIONS:
        first, _, *rest = operands  # An operator stands after its first operand.
        return (first, rest) if callee.kind == K.METHOD else (None, [first, *rest])
    arguments = operands[len(operands) - count :] if count <= len(operands) else []
    owner = operands[0].bare() if len(operands) > count else None
    return owner.operands[0] if owner and owner.kind == K.MEMBER_REF and owner.operands else None, arguments
