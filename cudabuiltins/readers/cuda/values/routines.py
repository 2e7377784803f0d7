"""The functions of a translation unit, and which of them can reach an asynchronous operation."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

from cudabuiltins.isa.builtins import FAMILY
from cudabuiltins.isa.library import is_library_operation
from cudabuiltins.model.site import Function, Side
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.files import Files
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.prelude import INCLUDE
from cudabuiltins.readers.cuda.clang.walking import all_but, plan, select
from cudabuiltins.readers.cuda.markers import markers_between
from cudabuiltins.readers.ptx.template import INSTRUCTION

T = TypeVar("T")
FUNCTIONS = frozenset({K.FUNCTION, K.METHOD, K.CONSTRUCTOR, K.DESTRUCTOR, K.CONVERSION})
_RECORDS = frozenset({K.STRUCT, K.UNION, K.CLASS})
_TEMPLATES = frozenset({K.FUNCTION_TEMPLATE, K.CLASS_TEMPLATE, K.PARTIAL_SPECIALIZATION})
_SCOPES = _RECORDS | _TEMPLATES | {K.NAMESPACE, K.LINKAGE_SPEC, K.UNEXPOSED_DECL, K.FRIEND}
_DECLARATIONS = plan(keep=FUNCTIONS | _SCOPES | {K.VAR})
_NOT_ENTERED = _RECORDS | {K.OVERLOADED_REF, K.LAMBDA}
_WITHOUT_NAMES, _WITH_NAMES = (
    plan(keep={*_NOT_ENTERED, K.CALL, K.ASM, *names}, descend=all_but(_NOT_ENTERED))
    for names in ((), [K.DECL_REF])
)
_COMPLETES = re.compile(r"wait|commit")
_LIBRARY_START = ("__", "cp_", "mbarrier_", "fence_", "memcpy_async", "barrier_")


def scopes(cursor: lc.Cursor) -> Iterator[lc.Cursor]:
    """A declaration and all that enclose it, innermost first."""
    while cursor.kind < 100 or cursor.kind == K.FRIEND:
        yield cursor
        cursor = lc.parent(cursor)


def library_name(function: lc.Cursor) -> str | None:
    """The full name of a library's function that is an operation."""
    if not lc.spelling(function).startswith(_LIBRARY_START):
        return None
    named = (scope for scope in scopes(function) if scope.kind != K.LINKAGE_SPEC)
    name = "::".join(reversed([lc.spelling(scope) for scope in named if not lc.is_inline_namespace(scope)]))
    name = re.sub(r"::__v\d\b", "", name)
    return name if is_library_operation(name) else None


class Callee(NamedTuple):
    key: int  # of its definition
    library: str | None = None
    operation: bool = False
    #: Whether it may commit or wait in a way that cannot be seen.
    opaque: bool = False


@dataclass(eq=False)
class Routine:
    """A function with a body: a plain one, a template as written, an instantiation or a lambda."""

    cursor: lc.Cursor
    files: Files
    callees: set[int] = field(default_factory=set)
    callers: list["Routine"] = field(default_factory=list)
    instructions: set[int] = field(default_factory=set)  # its asm statements that hold an operation
    builtins: set[int] = field(default_factory=set)  # its expressions that name one
    holds_operation: bool = False
    reaches_operation: bool = False
    calls_unseen: bool = False
    launches: list[lc.Cursor] = field(default_factory=list)  # for a kernel; for any other, its calls

    @cached_property
    def range(self) -> tuple[int, int, int]:
        return self.files.range(self.cursor)

    @cached_property
    def pattern(self) -> bool:
        return self.cursor.kind == K.LAMBDA or any(scope.kind in _TEMPLATES for scope in scopes(self.cursor))

    @cached_property
    def instantiation(self) -> bool:
        """Whether a template produced its body. An explicit specialisation has a body of its own."""
        here = lc.file_position(lc.location(self.cursor))
        for scope in () if self.pattern else scopes(self.cursor):
            if lc.template_of(scope).kind < 70:
                return scope.decl != self.cursor.decl or not self._written_out(*here)
        return False

    @property
    def is_plain(self) -> bool:
        return not (self.pattern or self.instantiation)

    def _written_out(self, file: int, offset: int) -> bool:
        _, start, _ = self.range
        return re.match(rb"template\s*<\s*>", self.files.source(file).data[start:offset]) is not None

    @cached_property
    def attributes(self) -> set[int]:
        return {child.kind for child in select(self.cursor)}

    @property
    def is_kernel(self) -> bool:
        return K.GLOBAL_ATTR in self.attributes

    @property
    def on_device(self) -> bool:
        return self.is_kernel or K.DEVICE_ATTR in self.attributes

    @property
    def is_lambda(self) -> bool:
        return self.cursor.kind == K.LAMBDA or lc.spelling(lc.parent(self.cursor)).startswith("(lambda")

    @property
    def always_emitted(self) -> bool:
        """Whether the compiler generates it even if nothing calls it."""
        external = lc.linkage(self.cursor) == lc.EXTERNAL_LINKAGE and not lc.is_inline(self.cursor)
        return not self.pattern and (self.is_kernel or (external and not self.instantiation))

    def describe(self, all_on_device: bool) -> Function:
        side = Side.DEVICE if all_on_device else self.side
        return Function(
            self._name(), self.files.name_span(self.cursor), side, self.instantiation, self.pattern
        )

    @property
    def side(self) -> Side:
        if self.is_kernel:
            return Side.KERNEL
        if K.DEVICE_ATTR in self.attributes:
            return Side.BOTH if K.HOST_ATTR in self.attributes else Side.DEVICE
        # Clang lets lambdas and constexpr functions run on either side.
        if self.is_lambda or "constexpr " in lc.printed(self.cursor).partition("(")[0]:
            return Side.BOTH
        return Side.HOST

    def _name(self) -> str:
        parts: list[str] = []
        for scope in scopes(self.cursor):
            name, shown = lc.spelling(scope), lc.display_name(scope)
            if name.startswith("(lambda"):
                parts[-1:] = ["lambda"]
            elif scope.kind in FUNCTIONS and lc.template_of(scope).kind == K.FUNCTION_TEMPLATE:
                parts.append(name + _template_arguments(lc.printed(scope), name))
            elif name and scope.kind != K.LINKAGE_SPEC:
                parts.append(shown if scope.kind in _RECORDS else name)
        name = "::".join(reversed(parts)) or "lambda"
        return re.sub(r"\((lambda|unnamed \w+) at .*?:\d+:\d+\)", r"\1", name)


def _template_arguments(declaration: str, name: str) -> str:
    """The `<...>` after a name in a printed declaration."""
    start = declaration.find(name + "<")
    depth = 0
    for end in range(start + len(name), len(declaration)) if start >= 0 else ():
        depth += {"<": 1, ">": -1}.get(declaration[end], 0)
        if depth == 0:
            return declaration[start + len(name) : end + 1]
    return ""


class Routines:
    """The call graph of the user's code."""

    def __init__(self, files: Files, marked: set[int]) -> None:
        self.files = files
        self.all: dict[int, Routine] = {}
        #: Instantiations that lost their body to an error.
        self.broken: list[lc.Cursor] = []
        self._marked = marked
        # Only a builtin can be an operation without a call around its name, and looking at names is slow.
        builtins = any(b"__nvvm" in files.source(file).data for file in marked)
        self._notable = _WITH_NAMES if builtins else _WITHOUT_NAMES
        self._unscanned: list[Routine] = []
        self._callees: dict[int, Callee] = {}
        self._destructors: dict[int, int] = {}
        self._collect(files.unit.cursor, in_template=False)
        while self._unscanned:
            self._scan(self._unscanned.pop())
        self._spread()

    def find(self, callee: lc.Cursor) -> Routine | None:
        return self.all.get(self._callee(callee).key) if callee.kind in FUNCTIONS else None

    def leads_to_operation(self, callee: lc.Cursor) -> bool:
        routines = (self.find(callee), self.destructor(callee) if callee.kind == K.CONSTRUCTOR else None)
        return self._callee(callee).operation or any(each and each.reaches_operation for each in routines)

    def library_call(self, callee: lc.Cursor) -> str | None:
        """The operation that a function is, or a set of overloads that is not resolved yet."""
        if callee.kind == K.OVERLOADED_REF and lc.overload_count(callee):
            callee = lc.overload(callee, 0)
        return self._callee(callee).library if callee.kind in (K.FUNCTION, K.FUNCTION_TEMPLATE) else None

    def reached_from(self, *routines: Routine) -> list[Routine]:
        """A kernel that one of them names counts as reached."""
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
    def used(self) -> list[Routine]:
        """Those that the checked code has, or reaches."""
        own = (each for each in self.all.values() if each.range[0] in self.files.subjects)
        return self.reached_from(*(each for each in own if not each.pattern))

    def destructor(self, constructor: lc.Cursor) -> Routine | None:
        """A destructor's call has no cursor, so it is counted where the object is made."""
        return self.all.get(self._destructors.get(lc.parent(constructor).decl, 0))

    def names(self) -> set[str]:
        return {lc.spelling(routine.cursor) for routine in self.all.values()}

    def around(self, file: int, offset: int) -> list[Routine]:
        return [each for each in self._by_file.get(file, ()) if each.range[1] <= offset < each.range[2]]

    @cached_property
    def _by_file(self) -> dict[int, list[Routine]]:
        found: dict[int, list[Routine]] = {}
        for routine in self.all.values():
            found.setdefault(routine.range[0], []).append(routine)
        return found

    def reaching(self) -> Iterable[Routine]:
        return [routine for routine in self.all.values() if routine.reaches_operation]

    def _collect(self, scope: lc.Cursor, in_template: bool) -> None:
        for cursor in select(scope, _DECLARATIONS):
            file, _ = lc.expansion_position(lc.location(cursor))
            if file not in self.files.own:
                continue
            template = in_template or cursor.kind in _TEMPLATES
            if template and file not in self._marked:
                continue  # Only its instantiations can matter.
            if cursor.kind in FUNCTIONS or cursor.kind == K.FUNCTION_TEMPLATE:
                self._add(cursor)
            elif cursor.kind != K.VAR:
                self._collect(cursor, template)
            elif file in self._marked:
                self._scan(Routine(cursor, self.files))  # Its initialiser may hold a lambda.

    def _add(self, cursor: lc.Cursor) -> None:
        if cursor.kind != K.LAMBDA and not lc.is_definition(cursor):
            if lc.is_invalid(cursor) and lc.template_of(cursor).kind < 70:
                self.broken.append(cursor)
            return
        key = cursor.stmt if cursor.kind == K.LAMBDA else cursor.decl
        if key not in self.all:
            self.all[key] = Routine(cursor, self.files)
            self._unscanned.append(self.all[key])
            if cursor.kind == K.DESTRUCTOR:
                self._destructors[lc.parent(cursor).decl] = key

    def _callee(self, callee: lc.Cursor) -> Callee:
        known = self._callees.get(callee.decl)
        if known is None:
            known = self._callees[callee.decl] = self._examine(callee)
        return known

    def _examine(self, callee: lc.Cursor) -> Callee:
        key, name = lc.definition(callee).decl, lc.spelling(callee)
        if FAMILY.fullmatch(name):
            return Callee(key, operation=True)
        file, _ = lc.expansion_position(lc.location(callee))
        own = file in self.files.own
        if not (own and key) and (library := library_name(callee)):
            return Callee(key, library, operation=True)
        if own:
            implicit = callee.kind in (K.CONSTRUCTOR, K.DESTRUCTOR) or name == "operator="
            implicit |= name.startswith("__")  # Clang declares a builtin where it is first used.
            return Callee(key, opaque=bool(lc.is_virtual(callee)) or not (key or implicit))
        path = self.files.source(file).path
        known = not file or (path.startswith((INCLUDE, lc.NATIVE)) and not path.endswith("_names.h"))
        return Callee(key, opaque=not known or _COMPLETES.search(name) is not None)

    def _holds_instruction(self, statement: lc.Cursor) -> bool:
        template = lc.asm_template(statement)
        if any(word in template for word in ("cp.", "mbarrier.", "fence.")) and INSTRUCTION.search(template):
            return True
        file, start = lc.spelling_position(lc.location(statement))
        # Clang cuts a template short at an escape that it refuses.
        return bool(
            self.files.errors and markers_between(self.files.source(file), *self.files.statement(file, start))
        )

    def _scan(self, routine: Routine) -> None:
        for cursor in select(routine.cursor, self._notable):
            if cursor.kind == K.LAMBDA:
                methods = lc.methods(lc.type_of(cursor))
                self._add(next((m for m in methods if lc.spelling(m) == "operator()"), cursor))
            elif cursor.kind in _RECORDS:
                self._collect(cursor, in_template=False)
            elif cursor.kind == K.OVERLOADED_REF:
                routine.holds_operation |= bool(
                    FAMILY.fullmatch(lc.spelling(cursor)) or self.library_call(cursor)
                )
            elif cursor.kind == K.ASM:
                if self._holds_instruction(cursor):
                    routine.instructions.add(cursor.stmt)
                    routine.holds_operation = True
            elif (callee := lc.referenced(cursor)).kind in FUNCTIONS:
                key, _, operation, opaque = self._callee(callee)
                routine.calls_unseen |= opaque
                if key in self.all:
                    self.all[key].launches.append(cursor)
                routine.callees.add(key)
                routine.holds_operation |= operation
                if operation and cursor.kind == K.DECL_REF:
                    routine.builtins.add(cursor.stmt)
                if callee.kind == K.CONSTRUCTOR:
                    routine.callees.add(self._destructors.get(lc.parent(callee).decl, 0))
            elif cursor.kind == K.CALL:
                routine.calls_unseen = True

    def _spread(self) -> None:
        for routine in self.all.values():
            for callee in filter(None, map(self.all.get, routine.callees)):
                callee.callers.append(routine)
        pending = [routine for routine in self.all.values() if routine.holds_operation]
        while pending:
            routine = pending.pop()
            if not routine.reaches_operation:
                routine.reaches_operation = True
                if not routine.is_kernel:
                    pending += routine.callers
