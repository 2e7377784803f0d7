"""Analyses one function: records its operations, and carries its callees' up to its own values.

Each function is analysed once, with symbols for its parameters. A call then only substitutes into the
callee's summary, so the work does not multiply with the depth of the wrappers.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from cudabuiltins.isa.library import COMPANIONS
from cudabuiltins.isa.operations import Space
from cudabuiltins.model.expr import (
    ONE,
    ZERO,
    Expr,
    Rewriter,
    Symbol,
    conjunction,
    counter,
    negate,
    opaque,
    select,
    unknown,
)
from cudabuiltins.model.ranges import at_most_threads
from cudabuiltins.model.site import Frame, Function, Operand, Side, Site
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.files import Range
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node, Tree
from cudabuiltins.readers.cuda.clang.walking import callee_of
from cudabuiltins.readers.cuda.sites.arguments import macro_span
from cudabuiltins.readers.cuda.sites.assembly import Assembly
from cudabuiltins.readers.cuda.sites.builtin_calls import builtin_site
from cudabuiltins.readers.cuda.sites.launches import LaunchBounds
from cudabuiltins.readers.cuda.sites.library_calls import library_site
from cudabuiltins.readers.cuda.sites.toolkit_calls import toolkit_result
from cudabuiltins.readers.cuda.values.call_graph import CallGraph
from cudabuiltins.readers.cuda.values.changes import Changes
from cudabuiltins.readers.cuda.values.expressions import THIS
from cudabuiltins.readers.cuda.values.members import Member, is_trivial_copy, merged
from cudabuiltins.readers.cuda.values.objects import Objects
from cudabuiltins.readers.cuda.values.routine import FUNCTIONS, Routine
from cudabuiltins.readers.cuda.values.slicing import mark_needed
from cudabuiltins.readers.cuda.values.statements import Statements
from cudabuiltins.readers.ptx.template import UNINSTANTIATED, Unreadable

#: Clang generates the code after a call of these, though no thread gets there.
_NOT_MARKED_NORETURN = ("__trap", "__assert_fail", "__assertfail")
#: An argument of these kinds, with no conversion around it, is passed by value unless it is a reference.
_NEW_OBJECTS = (K.CALL, K.INIT_LIST, K.FUNCTIONAL_CAST)


class Summary(NamedTuple):
    """What a function does, in terms of its parameters."""

    function: Function | None  # None for a helper that only computes a value
    params: list[Symbol]
    result: Expr
    views: list[Site]
    #: The condition under which it neither traps nor ends the thread.
    returns_if: Expr
    #: Where something that its operations or its result depend on did not compile.
    broken: Range | None
    #: The members of the object that it constructs or returns.
    members: list[Member]


class WholeFile(Protocol):
    """What the analysis of one function needs from that of the whole file."""

    objects: Objects
    graph: CallGraph
    launch_bounds: LaunchBounds
    plain_c: bool

    def summary(self, routine: Routine) -> Summary | None: ...
    def views_for_call(self, caller: Function, callee: Summary, live: bool) -> list[Site]: ...
    def record(self, site: Site, text: lc.Cursor) -> None: ...
    def refuse(self, function: Function, text: lc.Cursor, reason: str, blocking: bool = True) -> None: ...


class _Call(NamedTuple):
    node: Node
    callee: lc.Cursor
    owner: Node | None  # what a method is called on, unless that is an implicit `this`
    arguments: list[Node]


class FunctionAnalysis(Statements):
    def __init__(
        self,
        program: WholeFile,
        routine: Routine,
        syntax: Tree,
        function: Function | None,
        poisoned_names: dict[str, Range],
    ) -> None:
        super().__init__(syntax, program.objects, routine.instantiation, poisoned_names)
        self.program = program
        self.routine = routine
        self.function = function
        self.views: list[Site] = []
        #: The operations of each live variable's destructor, with the statement at whose end it runs.
        self._destructions: list[tuple[Node, list[Site]]] = []
        self.returns_reference = self.objects.returns_reference(routine.cursor)
        self.expects_types = bool(self.objects.files.own_errors) and not routine.pattern
        self._broken_helper: Range | None = None

    def run(self) -> Summary:
        changes = self._changes_in_constructor()
        self._mark_needed(self._initialising(changes) if changes else [])
        params = [self._parameter(kid) for kid in self.tree.root.kids if kid.kind == K.PARAM]
        if self.routine.is_kernel and (bound := self.program.launch_bounds.of(self.routine.cursor)):
            self.flow.assume(at_most_threads(bound))
        if changes:
            members = self.construct_this(changes)
        else:
            for kid in self.tree.root.kids:
                self.execute(kid)
            members = [] if self.returns or self._broken() else merged(self.returned_objects)
        self.leave(self.tree.root)
        return Summary(
            self.function, params, self._result(), self.views, self._returns_if(), self._broken(), members
        )

    def _changes_in_constructor(self) -> Changes | None:
        """What a constructor does to its object's members, if those are followed."""
        cursor = self.routine.cursor
        if cursor.kind != K.CONSTRUCTOR or self.routine.pattern or self.objects.files.errors_in(cursor):
            return None
        return self.objects.changes.of_this(self.tree)

    def _initialising(self, changes: Changes) -> list[int]:
        return [node.first for node in (*self.tree.root.operands, *changes.assignments)]

    def _mark_needed(self, roots: list[int]) -> None:
        """Keep the analysis to what leads to an operation, or may stop the thread."""
        if self.routine.may_stop:
            actions = (index for index in self.tree.actions if self._may_stop(self.tree.cursor(index)))
            self.stopping_nodes = [self.tree.nodes[index] for index in actions]
        stopping = {node.cursor.stmt for node in self.stopping_nodes}
        mark_needed(
            self.tree, lambda cursor: cursor.stmt in stopping or self._leads_to_operation(cursor), roots
        )

    def _broken(self) -> Range | None:
        """A helper is small, and its result is all that it is followed for, so any error in it counts."""
        files = self.objects.files
        if self.broken:
            return self.broken
        if self.function is None and (errors := files.errors_in(self.routine.cursor)):
            return Range(errors[0].file, errors[0].offset, errors[0].offset)
        return self._broken_helper

    def _result(self) -> Expr:
        result = self.returns[-1][1] if self.returns else unknown()
        for guards, value in reversed(self.returns[:-1]):
            result = select(conjunction(guards), value, result, merged=True)
        return result

    def _returns_if(self) -> Expr:
        """A stop in a loop, such as a wait's time limit, tells a caller nothing. Nor does a mere unknown."""
        telling = []
        for stop in self.flow.stops:
            kinds = {atom.op for atom in stop.atoms}
            if "counter" not in kinds and (not kinds or kinds & {"param", "capture", "special"}):
                telling.append(stop)
        return conjunction(map(negate, telling))

    def _leads_to_operation(self, cursor: lc.Cursor) -> bool:
        if cursor.kind == K.ASM:
            return cursor.stmt in self.routine.instructions
        if cursor.kind == K.OVERLOADED_REF:
            return self.routine.holds_operation and self.program.graph.overloads_are_operation(cursor)
        if cursor.kind != K.CALL:
            return self.routine.holds_operation
        callee = callee_of(cursor)
        return callee.kind in FUNCTIONS and self.program.graph.leads_to_operation(callee)

    def _may_stop(self, cursor: lc.Cursor) -> bool:
        if cursor.kind == K.ASM:
            return cursor.stmt in self.routine.exits
        if cursor.kind != K.CALL or (function := callee_of(cursor)).kind not in FUNCTIONS:
            return False
        routine = self.program.graph.find(function)
        if routine is None:
            callee = self.program.graph.callee(function)
            return callee.never_returns or callee.assumes
        summary = self.program.summary(routine) if routine.may_stop and not routine.is_kernel else None
        return summary is not None and summary.returns_if != ONE

    def _parameter(self, node: Node) -> Symbol:
        info = self.type(node)
        # A kernel's pointer is taken to point to global memory, unless its type says otherwise.
        kernel = self.routine.is_kernel
        pointer = info.pointer and not (kernel and info.written.space not in (Space.GENERIC, Space.GLOBAL))
        symbol = Symbol(node.cursor.decl, lc.spelling(node.cursor), pointer, info.element)
        value = Expr("input" if kernel else "param", data=symbol)
        self.declare(node, Expr("param_address", data=symbol), value, follow_reference=True)
        if not kernel and self.followed_object(node) == Changes(frozenset(), ()):
            self.members.copy_of(self.objects.address(node.cursor), Expr("param_address", data=symbol))
        if info.array and not info.reference:  # Such a parameter is a pointer.
            self.flow.values[symbol.key] = unknown() if symbol.key in self.tree.escaped else value
        if self.objects.files.own_errors and lc.is_invalid(node.cursor):
            self.poisoned[symbol.key] = self.place(node)
        return symbol

    def assembly(self, node: Node) -> None:
        statement = Assembly(self, node)
        try:
            for site in statement.sites(self.function):
                self._record(site, node)
        except Unreadable as problem:
            if self.function and statement.holds_operation:
                self.program.refuse(self.function, node.cursor, str(problem), problem.blocking)
        for variable, value in statement.outputs():
            if variable in self.flow.values:
                self.flow.values[variable] = value
        if node.cursor.stmt in self.routine.exits:
            self.flow.go_on_only_if(statement.goes_on())

    def _record(self, site: Site, text: Node) -> None:
        flow = self.flow
        guards, enclosures = flow.conditions + site.guards, flow.enclosures + site.enclosures
        site = site._replace(guards=guards, enclosures=enclosures, live=flow.live)
        self.program.record(site, text.cursor)
        self.views.append(site)

    def unresolved(self, node: Node) -> Expr | None:
        if not (self.routine.holds_operation and node.active):
            return None
        if node.kind == K.DECL_REF:
            return self._operation(node, node, None)
        operands = node.operands
        if node.kind != K.UNEXPOSED or not operands or operands[0].bare().kind != K.DECL_REF:
            return None
        name, files = operands[0].bare(), self.objects.files
        # What Clang keeps of a refused call is its callee and its arguments, or with none just the callee.
        called = len(operands) > 1 or files.range(node.cursor) != files.range(name.cursor)
        return self._operation(node, name, operands[1:] if called else None)

    def _operation(self, node: Node, name: Node, arguments: list[Node] | None) -> Expr | None:
        """Record the operation that a name stands for, if it is one, and give its result."""
        if not self.function:
            return None
        overloads = next((kid.cursor for kid in name.kids if kid.kind == K.OVERLOADED_REF), None)
        spelling = lc.spelling(overloads or name.cursor)
        if not self.objects.files.is_builtin(spelling):
            library = self.program.graph.library_call(overloads or name.target)
            if library is None or arguments is None or library in COMPANIONS:
                return None
            self._library_operation(self.function, library, node, name, arguments)
            return unknown()
        if self.program.graph.find(name.target):
            return None
        return self._builtin_operation(self.function, spelling, node, name, arguments)

    def _builtin_operation(
        self, function: Function, spelling: str, node: Node, name: Node, arguments: list[Node] | None
    ) -> Expr | None:
        site, problem = builtin_site(self, function, node, name, spelling, arguments, self.program.plain_c)
        if problem is None:
            self._record(site, name)
        else:
            self.program.refuse(function, name.cursor, problem, problem != UNINSTANTIATED)
        return (
            site.call.result
            if site.call
            else toolkit_result(self, node, spelling, arguments or []) or unknown()
        )

    def _library_operation(
        self, function: Function, library: str, node: Node, name: Node, arguments: list[Node]
    ) -> None:
        files = self.objects.files
        site = library_site(self, function, node, library, arguments)
        if node.kind != K.CALL and files.errors_in(node.cursor):
            self.program.refuse(function, name.cursor, "")
        elif site:
            self._record(site._replace(macro=macro_span(files, name.cursor)), name)
        else:
            unknown_overload = f"this overload of `{library}` is not known; write it as inline PTX"
            reason = UNINSTANTIATED if function.pattern else unknown_overload
            self.program.refuse(function, name.cursor, reason, blocking=False)

    def call(self, node: Node, wanted: bool) -> Expr:
        name = node.operands[0].bare() if node.operands and self.routine.holds_operation else node
        if name.kind == K.DECL_REF and (result := self._operation(node, name, node.operands[1:])):
            return result
        call = _parts_of(node)
        if self.routine.holds_operation and self._is_companion(call):
            return unknown()
        routine = self.program.graph.find(call.callee)
        reaches = routine is not None and routine.reaches_operation and not routine.is_kernel
        if wanted and not reaches and (folded := self.fold(node)):
            self._visit_arguments(call, wanted=False)
            return folded
        result = self._call_routine(call, routine, reaches or wanted) if routine else None
        result = result or self._call_without_body(call, wanted)
        if call.callee.kind == K.CONSTRUCTOR:
            self.destroy(node)
        return result

    def _is_companion(self, call: _Call) -> bool:
        """Record a library's wait, commit or arrival, if the call is one."""
        name = self.program.graph.library_call(call.callee)
        if not (self.function and name and name in COMPANIONS):
            return False
        arguments = [call.owner, *call.arguments] if call.owner else call.arguments
        if arguments and (site := library_site(self, self.function, call.node, name, arguments)):
            self._record(site, call.node)
        return True

    def constructed(self, node: Node) -> list[Member]:
        call = _parts_of(node)
        routine = self.program.graph.find(call.callee)
        is_followed = routine and not self.program.graph.library_call(call.callee)
        summary = self.program.summary(routine) if routine and is_followed else None
        if summary is None or not summary.members:
            self.effects(node)
            return []
        substitute, arguments = self._substitution(call, summary, self._implicit_this(call))
        self._carry_views(call, summary, substitute)
        self.flow.go_on_only_if(substitute(summary.returns_if))
        if call.callee.kind == K.CONSTRUCTOR:
            self.destroy(node)
        return [
            each._replace(value=_with_inputs(substitute(each.value), arguments)) for each in summary.members
        ]

    def _implicit_this(self, call: _Call) -> Expr:
        if call.callee.kind == K.CONSTRUCTOR:
            return unknown()
        return THIS if call.owner or call.callee.kind == K.FUNCTION else self.this_for(call.callee)

    def _call_routine(self, call: _Call, routine: Routine, needed: bool) -> Expr | None:
        """Follow a call of the user's own function, if that can matter and the function is not too large."""
        if routine.is_kernel or not (needed or call.node in self.stopping_nodes):
            return None
        summary = self.program.summary(routine)
        if summary is None:
            return None
        return self._enter(call, summary, self._implicit_this(call))

    def _call_without_body(self, call: _Call, wanted: bool) -> Expr:
        if call.callee.kind not in FUNCTIONS:
            return self._visit_arguments(call, wanted)
        callee = self.program.graph.callee(call.callee)
        if callee.never_returns:
            self.flow.go_on_only_if(ZERO)
            self.flow.live &= lc.spelling(call.callee) in _NOT_MARKED_NORETURN
            return unknown()
        if callee.assumes and call.arguments:
            self.flow.go_on_only_if(self.value(call.arguments[0]))
            return unknown()
        name = self.objects.system_name(call.callee)
        return toolkit_result(self, call.node, name, call.arguments) or self._visit_arguments(call, wanted)

    def _visit_arguments(self, call: _Call, wanted: bool) -> Expr:
        """Visit a call whose result is unknown. If that is wanted, it remembers what it was made from."""
        inputs = []
        for kid in call.node.kids:
            if wanted and kid in call.arguments and self.type(kid).tracked:
                inputs.append(self.value(kid))
            else:
                self.effects(kid)
        return opaque(*inputs)

    def destroy(self, construction: Node) -> None:
        destructor = self.program.graph.destructor(construction.target)
        if not (
            destructor and destructor.reaches_operation and (summary := self.program.summary(destructor))
        ):
            return
        count = len(self.views)
        self._enter(_Call(construction, construction.target, None, []), summary, this=unknown())
        if scope := _scope_of(construction):
            self._destructions.append((scope, self.views[count:]))
            del self.views[count:]

    def leave(self, statement: Node) -> None:
        while self._destructions and self._destructions[-1][0].first >= statement.first:
            self.views += self._destructions.pop()[1]

    def _substitution(
        self, call: _Call, callee: Summary, this: Expr
    ) -> tuple[Callable[[Expr], Expr], list[Expr]]:
        """Visit a call's arguments. It gives what fills them into the callee's summary, and their values."""
        if owner := call.owner:
            this = self.value(owner) if self.type(owner).pointer else self.reference(owner)[0]
        passed = {THIS: this}
        references = [self._argument(each) for each in call.arguments]
        for symbol, (address, value) in zip(callee.params, references, strict=False):
            passed[Expr("param", data=symbol)] = value
            passed[Expr("param_address", data=symbol)] = address
        substitute = self.members.resolving(Rewriter(passed, self._from_callee))
        return substitute, [value for _, value in references]

    def _argument(self, node: Node) -> tuple[Expr, Expr]:
        """An argument's address and value. A callee cannot change a constant, or the original of a copy."""
        if is_trivial_copy(node):
            return self.unchanged_object(node.operands[0]), unknown()
        info = self.type(node)
        if info.record and not info.pointer and (info.const or node.kind in _NEW_OBJECTS):
            return self.unchanged_object(node), unknown()
        return self.reference(node)

    def _enter(self, call: _Call, callee: Summary, this: Expr) -> Expr:
        substitute, arguments = self._substitution(call, callee, this)
        self._carry_views(call, callee, substitute)
        if callee.function is None and call.node not in self.stopping_nodes:
            self._broken_helper = self._broken_helper or callee.broken
        self.flow.go_on_only_if(substitute(callee.returns_if))
        return _with_inputs(substitute(callee.result), arguments)

    def _carry_views(self, call: _Call, callee: Summary, substitute: Callable[[Expr], Expr]) -> None:
        """Add the callee's operations, as this call sees them."""
        if self.function and callee.function:
            span = self.objects.files.span(call.node.cursor)
            frame = Frame(
                span, self.function, callee.function, self._forwards(call.node), self.flow.enclosures
            )
            views = self.program.views_for_call(self.function, callee, self.flow.live)
            self.views += (self._seen_from_here(view, frame, substitute) for view in views)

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
        operands = tuple([_with_expr(each, substitute(each.value.expr)) for each in view.operands])
        guards = (*self.flow.conditions, *map(substitute, view.guards))
        barrier = view.barrier and view.barrier._replace(expr=substitute(view.barrier.expr))
        frames = (*view.frames, frame)
        return view._replace(operands=operands, barrier=barrier, guards=guards, frames=frames, inner=view)

    def _forwards(self, node: Node) -> bool:
        """Whether the callee's template arguments may come from this function's."""
        if not (self.instantiation and self.function and node.operands) or self.function.side is Side.KERNEL:
            return False
        explicit = node.operands[0].bare().operands
        names = (part for argument in explicit for part in argument.walk() if part.kind == K.DECL_REF)
        return not explicit or any(map(self.fold, names))


def _with_expr(operand: Operand, expr: Expr) -> Operand:
    return (
        operand if expr is operand.value.expr else operand._replace(value=operand.value._replace(expr=expr))
    )


def _with_inputs(result: Expr, arguments: list[Expr]) -> Expr:
    """A function's result, whose unknown parts now remember that they may depend on its arguments."""
    if result.op == "const" or result.is_understood:
        return result
    given = frozenset[Expr]().union(*(argument.atoms for argument in arguments))
    unknowns = [atom for atom in result.atoms - given if atom.op == "unknown"]
    return Rewriter({atom: opaque(*arguments) for atom in unknowns})(result)


def _scope_of(construction: Node) -> Node | None:
    """The statement that an object lives in, if it is a variable's and no temporary."""
    node = construction.parent
    while node and node.kind in (K.UNEXPOSED, K.PAREN, K.FUNCTIONAL_CAST):
        node = node.parent
    return node.parent.parent if node and node.kind == K.VAR and node.parent else None


def _parts_of(node: Node) -> _Call:
    callee, operands = node.target, node.operands
    count = max(lc.argument_count(node.cursor), 0)
    if _is_operator_call(node, callee, count):
        first, _, *rest = operands
        if callee.kind == K.METHOD:
            return _Call(node, callee, first, rest)
        return _Call(node, callee, None, [first, *rest])
    arguments = operands[len(operands) - count :] if count <= len(operands) else []
    member = operands[0].bare() if len(operands) > count else node
    owner = member.operands[0] if member.kind == K.MEMBER_REF and member.operands else None
    return _Call(node, callee, owner, arguments)


def _is_operator_call(node: Node, callee: lc.Cursor, count: int) -> bool:
    """Whether the callee stands after its first operand, as an operator does."""
    if callee.kind not in FUNCTIONS or count == 0 or len(node.operands) != count + 1:
        return False
    second = node.operands[1].bare()
    return bool(second.kind == K.DECL_REF and second.target.decl == callee.decl)
