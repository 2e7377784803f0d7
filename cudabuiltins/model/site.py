"""The model in the middle: one asynchronous operation, with what is known of its operands."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from cudabuiltins.isa.builtins import Builtin
from cudabuiltins.isa.library import LibraryUse
from cudabuiltins.isa.operations import Kind, Role, Space
from cudabuiltins.isa.targets import Requirement
from cudabuiltins.model.expr import ONE, Expr, const, wrap
from cudabuiltins.model.ranges import Guards
from cudabuiltins.model.source import Edit, Source, Span
from cudabuiltins.model.witness import Block


class Spelling(StrEnum):
    BUILTIN = "builtin"
    ASM = "asm"
    LIBRARY = "library"
    PTX = "ptx"
    LLVM = "llvm"
    MLIR = "mlir"


class Category(Enum):
    INTEGER = auto()
    BOOL = auto()
    SCOPED_ENUM = auto()
    FLOAT = auto()
    POINTER = auto()
    NULLPTR = auto()
    RECORD = auto()
    VOID = auto()
    UNKNOWN = auto()  # it depends on a template parameter, or on code that did not compile


class CType(NamedTuple):
    """An expression's type as written, with arrays decayed to pointers."""

    spelling: str
    category: Category
    bits: int = 0
    signed: bool = True
    # These describe what a pointer points to.
    pointee: str = ""  # canonical, with no qualifiers
    space: Space | None = None  # None for an address space that NVPTX does not have
    const: bool = False
    volatile: bool = False


INT = CType("int", Category.INTEGER, 32)


class Value(NamedTuple):
    text: str
    span: Span
    type: CType
    expr: Expr
    #: Whether the language counts it as a constant expression. None: only an instantiation can tell.
    is_constant: bool | None = False
    null_literal: bool = False
    lvalue: bool = False
    #: For a count of bytes that lowering computes: the count of elements, and the bits in one.
    elements: "tuple[Value, int] | None" = None
    indexed: "Indexed | None" = None
    #: For an operand of inline asm, whether the template names it only once.
    is_used_once: bool = False

    @property
    def int32(self) -> Expr:
        """The value as a signed 32-bit operand."""
        return wrap(self.expr, 32, True)


class Subscript(NamedTuple):
    value: Value
    stride: Value  # in bytes


class Indexed(NamedTuple):
    """How lowering computes an address."""

    base: Value
    subscripts: tuple[Subscript, ...]


def literal(number: int, span: Span, ctype: CType = INT) -> Value:
    """A number that is implied, and not written anywhere."""
    return Value(str(number), span, ctype, const(number), is_constant=True)


class Operand(NamedTuple):
    role: Role
    value: Value
    space: Space | None = None  # for an address: the space that the instruction reads it in
    implicit: bool = False
    bits: int = 0  # the width of the register that holds it, if there is one


class Bound(NamedTuple):
    """An index of an operand, which must be below its dimension's length."""

    role: Role
    value: Value
    length: int


class Flaw(NamedTuple):
    """A fault in how an instruction is written, for the named rule to report."""

    rule: str
    message: str
    help: str
    value: Value | None = None
    edit: Edit | None = None  # its cure, if that is certain


class Feature(NamedTuple):
    """An instruction, a qualifier or an operand that not every target has."""

    name: str
    requires: Requirement


class Side(Enum):
    """Where a function runs."""

    KERNEL = auto()
    DEVICE = auto()
    HOST = auto()
    BOTH = auto()


@dataclass(eq=False, slots=True)
class Function:
    name: str
    span: Span
    side: Side
    instantiation: bool = False
    pattern: bool = False  # a template as written, before any arguments are filled in
    emitted: bool = False  # whether the compiler generates code for it
    block: Block | None = None  # for a kernel, the block size of a launch that is in sight
    #: For a kernel whose calls are all visible, the kinds of all the operations that it reaches.
    operations: frozenset[Kind] | None = None


class Enclosure(NamedTuple):
    """A guard or a loop that an operation stands under. Previews show these; proofs use a site's `guards`."""

    #: The same for all the operations that stand under one statement.
    key: object
    is_loop: bool = False
    #: As it is written, or nothing where the language has only jumps.
    text: str = ""
    #: For a loop that counts, a `loop` expression: its counter, and the condition on which it goes on.
    condition: Expr = ONE
    #: Whether a loop makes its test before it gets here, so that this may never run.
    is_after_test: bool = False


Enclosures = tuple[Enclosure, ...]


class Frame(NamedTuple):
    """A call that leads to a site."""

    span: Span
    caller: Function
    callee: Function
    forwards: bool  # the callee's template arguments may come from the caller's
    enclosures: Enclosures = ()


class Call(NamedTuple):
    """A builtin call as the compiler sees it."""

    builtin: Builtin | None  # None: no builtin has this name
    arguments: tuple[Value, ...]
    plain_c: bool = False
    called: bool = True  # False: the name is used as a value
    result: Expr | None = None


class Site(NamedTuple):
    """One operation in one function or instantiation.

    A site in a wrapper is seen again from each call of the wrapper, with the caller's values filled in.
    Such a view has `frames`, innermost first, and `inner` is the view from one call further in.
    """

    span: Span
    spelling: Spelling
    name: str  # as written
    instruction: str
    kind: Kind | None
    operands: tuple[Operand, ...]
    requires: Requirement | None
    function: Function
    guards: Guards = ()
    live: bool = True  # False in a branch that the compiler drops before it generates code
    host_pass: bool = False  # read with no `__CUDA_ARCH__`, as the host compiler does
    macro: Span | None = None  # where its text stands, if that is in a macro's definition
    call: Call | None = None
    frames: tuple[Frame, ...] = ()
    inner: "Site | None" = None
    features: tuple[Feature, ...] = ()  # the parts of `requires`, where it has several
    flaws: tuple[Flaw, ...] = ()
    text: str = ""
    notes: tuple[tuple[Span, str], ...] = ()  # places that every finding on it names
    bounds: tuple[Bound, ...] = ()
    library: LibraryUse | None = None
    #: The `cuda::barrier` of a library's call. It is no operand, as the library takes one in any memory.
    barrier: Value | None = None
    enclosures: Enclosures = ()  # within its own function
    box_bytes: int = 0  # of a tensor copy, where a type gives its box
    predicate: Value | None = None  # an MLIR op's own
    retries: bool = False  # whether a wait is repeated until the phase is complete
    is_cut_off: bool = False  # whether a limit kept this view from its callers
    ignored: tuple[str, ...] = ()  # attributes that mean nothing to the compiler

    def has(self, qualifier: str) -> bool:
        return qualifier in self.instruction.split(".")

    def operand(self, role: Role) -> Operand | None:
        for operand in self.operands:
            if operand.role is role:
                return operand
        return None

    @property
    def is_judged(self) -> bool:
        """Whether it counts as a checked operation. A preview also shows a library's waits."""
        return self.kind not in (Kind.COMPANION, Kind.GATED)

    @property
    def size(self) -> int | None:
        operand = self.operand(Role.SIZE)
        return operand.value.expr.constant if operand else None

    @property
    def written(self) -> str:
        """The operation on one line, with any macro around it expanded."""
        if self.call and self.call.called:
            return f"{self.name}({', '.join(value.text for value in self.call.arguments)})"
        return self.text or self.name

    @property
    def emitted(self) -> bool:
        return self.live and self.function.emitted

    @property
    def origin(self) -> "Site":
        """The view from the function that holds the operation."""
        site = self
        while site.inner:
            site = site.inner
        return site

    @property
    def outermost(self) -> Function:
        return self.frames[-1].caller if self.frames else self.function


#: The real path and the offset of an operation's text.
GapKey = tuple[str, int]


class Gap(NamedTuple):
    """An operation that is written in a file and could not be judged."""

    span: Span
    reason: str
    #: The same in every reading of the file, so that another reading can close the gap. With None, none can.
    key: GapKey | None
    #: Whether a missing header, a compile error or a limit is the cause, and not this configuration.
    blocking: bool = False


class Definition(NamedTuple):
    """Where the text of a function stands, and the keys of those that it calls."""

    key: object
    file: str
    lines: range
    callees: Iterable[object]

    @classmethod
    def between(
        cls, key: object, source: Source, start: int, end: int, callees: Iterable[object]
    ) -> "Definition":
        return cls(key, source.path, range(source.line_of(start), source.line_of(end) + 1), callees)


class Unshown(NamedTuple):
    """Something that is no site, and that a preview lists as left out."""

    span: Span
    reason: str = "its function's instructions for tensor cores and tensor maps are not previewed"


class Reading(NamedTuple):
    """What a reader found in one file, under one target."""

    sites: list[Site]
    views: list[Site]  # each site from the outermost calls that reach it
    gaps: list[Gap]
    covered: set[GapKey]  # the keys of the operations that became sites
    #: What the file's tensor-core instructions need of the target. They are no sites.
    requirements: frozenset[Requirement] = frozenset()
    #: Lists the calls that lead to a site, where `views` do not follow calls. Only previews ask.
    calls: Callable[[], Iterable[Frame]] = tuple
    #: Previews alone ask for these too.
    definitions: Callable[[], Iterable[Definition]] = tuple
    unshown: Callable[[], Iterable[Unshown]] = tuple
