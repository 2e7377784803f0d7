"""The functions of a translation unit, and which of them can reach an asynchronous operation."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple, TypeVar

from cudabuiltins.isa.library import COMPANIONS, is_library_operation
from cudabuiltins.isa.tensor_cores import requirements_in
from cudabuiltins.ptx.parser import without_comments
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.files import Files, Range
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.prelude import NAMES_HEADER, is_ours, is_toolkit_name
from cudabuiltins.readers.cuda.clang.walking import all_but, callee_of, plan, select
from cudabuiltins.readers.cuda.text.lexing import calls_in, code_of
from cudabuiltins.readers.cuda.text.markers import markers_between
from cudabuiltins.readers.cuda.values.routine import FUNCTIONS, RECORDS, TEMPLATES, Routine, scopes
from cudabuiltins.readers.ptx.template import INSTRUCTION

T = TypeVar("T")
#: The functions that never return, and those that take a condition for granted.
NEVER_RETURN = frozenset(
    {"__trap", "__assert_fail", "__assertfail", "__builtin_trap", "__builtin_unreachable", "__nvvm_exit"}
    | {"abort", "exit", "terminate", "unreachable"}
)
ASSUME = frozenset({"__builtin_assume", "__assume"})

_SCOPES = RECORDS | TEMPLATES | {K.NAMESPACE, K.LINKAGE_SPEC, K.UNEXPOSED_DECL, K.FRIEND}
_DECLARATIONS = plan(keep=FUNCTIONS | _SCOPES | {K.VAR})
_NOT_ENTERED = RECORDS | {K.OVERLOADED_REF, K.LAMBDA}
_WITHOUT_NAMES = plan(keep={*_NOT_ENTERED, K.CALL, K.ASM}, descend=all_but(_NOT_ENTERED))
_WITH_NAMES = plan(keep={*_NOT_ENTERED, K.CALL, K.ASM, K.DECL_REF}, descend=all_but(_NOT_ENTERED))
_COMPLETES = re.compile(r"wait|commit")
_ENDS_THREAD = re.compile(r"\b(?:exit|trap)\s*;")
_LIBRARY_START = ("__", "cp_", "mbarrier_", "fence_", "memcpy_async", "barrier_")
_COMPANIONS = {name.rpartition("::")[2] for name in COMPANIONS}


class Callee(NamedTuple):
    """What is known of a function from its declaration alone."""

    key: int  # of its definition
    library: str | None = None
    is_operation: bool = False
    #: Whether it may commit or wait in a way that cannot be seen.
    is_unseen: bool = False
    never_returns: bool = False
    assumes: bool = False


def library_name(function: lc.Cursor) -> str | None:
    """The full name of a library's function that is an operation."""
    word = lc.spelling(function)
    if not (word.startswith(_LIBRARY_START) or word in _COMPANIONS):
        return None
    named = (scope for scope in scopes(function) if scope.kind != K.LINKAGE_SPEC)
    name = "::".join(reversed([lc.spelling(scope) for scope in named if not lc.is_inline_namespace(scope)]))
    name = re.sub(r"::__v\d\b", "", name)
    return name if is_library_operation(name) else None


class CallGraph:
    """The user's functions, and who calls whom."""

    def __init__(self, files: Files, with_operations: set[int]) -> None:
        """Templates as written count only in `with_operations`. Elsewhere only their instantiations do."""
        self.files = files
        self.all: dict[int, Routine] = {}
        #: Instantiations that lost their body to an error.
        self.broken: list[lc.Cursor] = []
        self.with_operations = with_operations
        #: The functions that the prelude's first header has, with their instantiations.
        self.prelude_functions: list[lc.Cursor] = []
        # Only a builtin can be an operation without a call around its name, and looking at names is slow.
        builtins = any(b"__nvvm" in files.source(file).data for file in with_operations)
        self._notable = _WITH_NAMES if builtins else _WITHOUT_NAMES
        self._unscanned: list[Routine] = []
        self._callees: dict[int, Callee] = {}
        self._destructors: dict[int, int] = {}
        self._collect(files.unit.cursor, in_template=False)
        while self._unscanned:
            self._scan(self._unscanned.pop())
        self._link()

    def find(self, callee: lc.Cursor) -> Routine | None:
        return self.all.get(self.callee(callee).key) if callee.kind in FUNCTIONS else None

    def callee(self, function: lc.Cursor) -> Callee:
        known = self._callees.get(function.decl)
        if known is None:
            known = self._callees[function.decl] = self._examine(function)
        return known

    def leads_to_operation(self, callee: lc.Cursor) -> bool:
        routines = (self.find(callee), self.destructor(callee) if callee.kind == K.CONSTRUCTOR else None)
        return self.callee(callee).is_operation or any(each and each.reaches_operation for each in routines)

    def library_call(self, callee: lc.Cursor) -> str | None:
        """The operation that a function is, or a set of overloads that is not resolved yet."""
        if callee.kind == K.OVERLOADED_REF and lc.overload_count(callee):
            callee = lc.overload(callee, 0)
        return (
            self.callee(callee).library
            if callee.kind in (K.FUNCTION, K.FUNCTION_TEMPLATE, K.METHOD)
            else None
        )

    def overloads_are_operation(self, overloads: lc.Cursor) -> bool:
        """A companion's name alone says too little."""
        return self.files.is_builtin(lc.spelling(overloads)) or self.library_call(overloads) not in (
            None,
            *COMPANIONS,
        )

    def reached_from(self, *routines: Routine) -> list[Routine]:
        """These routines and all that they call. A kernel that one of them names counts as called."""
        reached = dict.fromkeys(routines)
        pending = list(routines)
        while pending:
            callees = (self.all.get(key) for key in pending.pop().callees)
            fresh = [callee for callee in callees if callee and callee not in reached]
            reached.update(dict.fromkeys(fresh))
            pending += fresh
        return list(reached)

    def gathered(self, roots: Iterable[Routine], own: Callable[[Routine], set[T]]) -> dict[Routine, set[T]]:
        """For each routine that the roots reach, what it has and what all that it reaches have."""
        found = {routine: own(routine) for routine in self.reached_from(*roots)}
        pending = [routine for routine, items in found.items() if items]
        while pending:
            callee = pending.pop()
            for caller in callee.callers:
                if caller in found and not found[callee] <= found[caller]:
                    found[caller] = found[caller] | found[callee]
                    pending.append(caller)
        return found

    @cached_property
    def checked(self) -> list[Routine]:
        """The routines that are written in the checked files."""
        return [each for each in self.all.values() if each.range.file in self.files.checked]

    @cached_property
    def used(self) -> list[Routine]:
        """The routines that the checked code has or reaches, apart from templates as written."""
        return self.reached_from(*(each for each in self.checked if not each.pattern))

    @cached_property
    def names(self) -> set[str]:
        return {routine.name for routine in self.all.values()}

    @cached_property
    def wrappers(self) -> set[bytes]:
        """The names of the functions, other than kernels, that reach an operation in some branch."""
        return {each.name.encode() for each in self.all.values() if self._is_wrapper(each)}

    def _is_wrapper(self, routine: Routine) -> bool:
        file, start, end = routine.range
        holds = file in self.with_operations and markers_between(self.files.source(file), start, end)
        return bool(routine.reaches_operation or holds) and not routine.is_kernel

    def leads_on(self, place: Range) -> bool:
        """Whether some text holds an operation, or calls a wrapper of one."""
        source = self.files.source(place.file)
        if markers_between(source, place.start, place.end):
            return True
        return any(name in self.wrappers for _, name in calls_in(code_of(source), place.start, place.end))

    def destructor(self, constructor: lc.Cursor) -> Routine | None:
        """The destructor of a constructor's class. Its call has no cursor, so the two count as one."""
        return self.all.get(self._destructors.get(lc.parent(constructor).decl, 0))

    def around(self, file: int, offset: int) -> list[Routine]:
        return [each for each in self._by_file.get(file, ()) if each.range.start <= offset < each.range.end]

    @cached_property
    def _by_file(self) -> dict[int, list[Routine]]:
        found: dict[int, list[Routine]] = {}
        for routine in self.all.values():
            found.setdefault(routine.range.file, []).append(routine)
        return found

    def reaching(self) -> list[Routine]:
        """The routines that reach an operation."""
        return [routine for routine in self.all.values() if routine.reaches_operation]

    def _collect(self, scope: lc.Cursor, in_template: bool) -> None:
        for cursor in select(scope, _DECLARATIONS):
            file, _ = lc.expansion_position(lc.location(cursor))
            template = in_template or cursor.kind in TEMPLATES
            if file == self.files.prelude and cursor.kind == K.FUNCTION:
                self.prelude_functions.append(cursor)
            if file not in (self.with_operations if template else self.files.own):
                continue
            if cursor.kind in FUNCTIONS or cursor.kind == K.FUNCTION_TEMPLATE:
                self._add(cursor)
            elif cursor.kind != K.VAR:
                self._collect(cursor, template)
            elif file in self.with_operations:
                self._scan(Routine(cursor, self.files))  # Its initialiser may hold a lambda.

    def _add(self, cursor: lc.Cursor) -> None:
        if cursor.kind != K.LAMBDA and not lc.is_definition(cursor):
            if lc.is_invalid(cursor) and lc.is_declaration(lc.template_of(cursor)):
                self.broken.append(cursor)
            return
        key = cursor.stmt if cursor.kind == K.LAMBDA else cursor.decl
        if key not in self.all:
            self.all[key] = Routine(cursor, self.files)
            self._unscanned.append(self.all[key])
            if cursor.kind == K.DESTRUCTOR:
                self._destructors[lc.parent(cursor).decl] = key

    def _examine(self, function: lc.Cursor) -> Callee:
        key, name = lc.definition(function).decl, lc.spelling(function)
        if self.files.is_builtin(name):
            return Callee(key, is_operation=True)
        file, _ = lc.expansion_position(lc.location(function))
        is_own = file in self.files.own
        if not (is_own and key) and (library := library_name(function)):
            is_unseen = library in COMPANIONS and not self._is_known_not_to_wait(file, name)
            return Callee(key, library, is_operation=True, is_unseen=is_unseen)
        # Clang declares a builtin where it is first used.
        if is_own and (key or not name.startswith("__")):
            return _own_callee(function, key, name)
        is_unseen = not is_own and not self._is_known_not_to_wait(file, name)
        return Callee(key, is_unseen=is_unseen, never_returns=name in NEVER_RETURN, assumes=name in ASSUME)

    def _is_known_not_to_wait(self, file: int, name: str) -> bool:
        path = self.files.source(file).path
        is_known = is_toolkit_name(name) if path == NAMES_HEADER else not file or is_ours(path)
        return is_known and not _COMPLETES.search(name)

    def _scan(self, routine: Routine) -> None:
        for cursor in select(routine.cursor, self._notable):
            kind = cursor.kind
            if kind in (K.CALL, K.DECL_REF):
                self._note_call(routine, cursor)
            elif kind == K.ASM:
                self._note_asm(routine, cursor)
            elif kind == K.LAMBDA:
                operators = (
                    each for each in lc.methods(lc.type_of(cursor)) if lc.spelling(each) == "operator()"
                )
                self._add(next(operators, cursor))
            elif kind in RECORDS:
                self._collect(cursor, in_template=False)
            elif self.overloads_are_operation(cursor):
                routine.holds_operation = True
            else:
                routine.unresolved_names.append(cursor)

    def _note_call(self, routine: Routine, cursor: lc.Cursor) -> None:
        function = callee_of(cursor) if cursor.kind == K.CALL else lc.referenced(cursor)
        if function.kind not in FUNCTIONS:
            routine.calls_unseen |= cursor.kind == K.CALL
            return
        callee = self.callee(function)
        routine.callees.add(callee.key)
        routine.calls_unseen |= callee.is_unseen
        if callee.assumes or (callee.never_returns and not routine.only_marks_end(cursor)):
            routine.may_stop = True
        if callee.key in self.all:
            self.all[callee.key].launches.append(cursor)
        if callee.is_operation:
            routine.holds_operation = True
            if cursor.kind == K.DECL_REF:
                routine.builtins.add(cursor.stmt)
        if function.kind == K.CONSTRUCTOR:
            routine.callees.add(self._destructors.get(lc.parent(function).decl, 0))

    def _note_asm(self, routine: Routine, statement: lc.Cursor) -> None:
        template = without_comments(lc.asm_template(statement))
        routine.requirements |= requirements_in(template)
        if _ENDS_THREAD.search(template):
            routine.exits.add(statement.stmt)
            routine.may_stop = True
        if INSTRUCTION.search(template) or self._has_cut_template(statement):
            routine.instructions.add(statement.stmt)
            routine.holds_operation = True

    def _has_cut_template(self, statement: lc.Cursor) -> bool:
        """Whether an operation may lie past an escape that Clang refuses and cuts the template at."""
        if not self.files.errors:
            return False
        file, start = lc.spelling_position(lc.location(statement))
        return bool(markers_between(self.files.source(file), *self.files.statement(file, start)))

    def _link(self) -> None:
        for routine in self.all.values():
            for callee in filter(None, map(self.all.get, routine.callees)):
                callee.callers.append(routine)
        for routine in _with_callers(each for each in self.all.values() if each.holds_operation):
            routine.reaches_operation = True
        for routine in _with_callers(each for each in self.all.values() if each.may_stop):
            routine.may_stop = True


def _own_callee(function: lc.Cursor, key: int, name: str) -> Callee:
    is_implicit = function.kind in (K.CONSTRUCTOR, K.DESTRUCTOR) or name == "operator="
    lacks_body = not (key or is_implicit)
    never_returns = lacks_body and re.search(r"noreturn|_Noreturn", lc.printed(function)) is not None
    return Callee(key, is_unseen=lacks_body or bool(lc.is_virtual(function)), never_returns=never_returns)


def _with_callers(routines: Iterable[Routine]) -> set[Routine]:
    """These routines, and those that lead to them on the same thread. A launch starts other threads."""
    found: set[Routine] = set()
    pending = list(routines)
    while pending:
        routine = pending.pop()
        if routine not in found:
            found.add(routine)
            if not routine.is_kernel:
                pending += routine.callers
    return found
