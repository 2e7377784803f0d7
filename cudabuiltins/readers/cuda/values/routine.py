"""One function with a body, as libclang shows it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from cudabuiltins.isa.targets import Requirement
from cudabuiltins.model.site import Function, Side
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.files import Files, Range
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.walking import select

FUNCTIONS = frozenset({K.FUNCTION, K.METHOD, K.CONSTRUCTOR, K.DESTRUCTOR, K.CONVERSION})
RECORDS = frozenset({K.STRUCT, K.UNION, K.CLASS})
TEMPLATES = frozenset({K.FUNCTION_TEMPLATE, K.CLASS_TEMPLATE, K.PARTIAL_SPECIALIZATION})
_IF_CONSTEXPR = re.compile(rb"if\s+constexpr\b")


def scopes(cursor: lc.Cursor) -> Iterator[lc.Cursor]:
    """A declaration and all that enclose it, innermost first."""
    while cursor.kind < 100 or cursor.kind == K.FRIEND:
        yield cursor
        cursor = lc.parent(cursor)


def class_of_this(member: lc.Cursor) -> lc.Cursor | None:
    """The class that `this` points to in a member. That of a lambda is the class around it."""
    records = (scope for scope in scopes(member) if scope.kind in RECORDS)
    named = (each for each in records if not lc.is_anonymous_record(each))
    return next((each for each in named if not lc.spelling(each).startswith("(lambda")), None)


def is_in_template(declaration: lc.Cursor) -> bool:
    """Whether a declaration is part of a template as written, and not of an instantiation."""
    return any(scope.kind in TEMPLATES for scope in scopes(declaration))


@dataclass(eq=False)
class Routine:
    """A function with a body: a plain one, a template as written, an instantiation or a lambda."""

    cursor: lc.Cursor
    files: Files
    callees: set[int] = field(default_factory=set)
    callers: list["Routine"] = field(default_factory=list)
    #: Its asm statements that hold an operation, and those that may end the thread.
    instructions: set[int] = field(default_factory=set)
    exits: set[int] = field(default_factory=set)
    builtins: set[int] = field(default_factory=set)  # its expressions that name one
    requirements: set[Requirement] = field(default_factory=set)  # of its tensor-core instructions
    holds_operation: bool = False
    reaches_operation: bool = False
    #: Whether it, or something that it calls, traps, exits or assumes a condition.
    may_stop: bool = False
    calls_unseen: bool = False
    #: The names of its calls that have no one function, for a template's parameter or for an error.
    unresolved_names: list[lc.Cursor] = field(default_factory=list)
    launches: list[lc.Cursor] = field(default_factory=list)  # for a kernel; for any other, its calls

    @cached_property
    def range(self) -> Range:
        return self.files.range(self.cursor)

    @cached_property
    def name(self) -> str:
        """Its name as a call spells it."""
        return lc.spelling(self.cursor).partition("<")[0]

    @cached_property
    def pattern(self) -> bool:
        return self.cursor.kind == K.LAMBDA or is_in_template(self.cursor)

    @cached_property
    def instantiation(self) -> bool:
        """Whether a template produced its body. An explicit specialisation has a body of its own."""
        if self.pattern:
            return False
        for scope in scopes(self.cursor):
            if lc.is_declaration(lc.template_of(scope)):
                here = lc.file_position(lc.location(self.cursor))
                return scope.decl != self.cursor.decl or not self._written_out(*here)
        return False

    @property
    def is_plain(self) -> bool:
        return not (self.pattern or self.instantiation)

    def _written_out(self, file: int, offset: int) -> bool:
        head = self.files.source(file).data[self.range.start : offset]
        return re.match(rb"template\s*<\s*>", head) is not None

    def only_marks_end(self, call: lc.Cursor) -> bool:
        """Whether a call is the `__builtin_unreachable()` that closes a body after an `if constexpr`.

        It quiets a compiler's warning, and says nothing of any value. Most of CuTe's functions have one.
        """
        statements = select(select(self.cursor)[-1])
        if len(statements) < 2 or statements[-1].stmt != call.stmt:
            return False
        file, start, _ = self.files.range(statements[-2])
        is_constant_choice = _IF_CONSTEXPR.match(self.files.source(file).data, start) is not None
        return is_constant_choice and lc.spelling(call) == "__builtin_unreachable"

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
            self._full_name(), self.files.name_span(self.cursor), side, self.instantiation, self.pattern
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

    def _full_name(self) -> str:
        parts: list[str] = []
        for scope in scopes(self.cursor):
            name, shown = lc.spelling(scope), lc.display_name(scope)
            if name.startswith("(lambda"):
                parts[-1:] = ["lambda"]
            elif scope.kind in FUNCTIONS and lc.template_of(scope).kind == K.FUNCTION_TEMPLATE:
                parts.append(name + _template_arguments(lc.printed(scope), name))
            elif name and scope.kind != K.LINKAGE_SPEC:
                parts.append(shown if scope.kind in RECORDS else name)
        name = "::".join(reversed(parts)) or "lambda"
        return re.sub(r"\((lambda|unnamed \w+) at .*?:\d+:\d+\)", r"\1", name)


def _template_arguments(declaration: str, name: str) -> str:
    """The `<...>` after a name in a printed declaration."""
    start = declaration.find(name + "<")
    if start < 0:
        return ""
    start += len(name)
    depth = 0
    for end in range(start, len(declaration)):
        depth += {"<": 1, ">": -1}.get(declaration[end], 0)
        if depth == 0:
            return declaration[start : end + 1]
    return ""
