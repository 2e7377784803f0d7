"""The syntax tree of PTX. Positions are offsets into the text."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.isa.targets import Arch, PtxVersion

_NUMBERED = re.compile(r"(.*?)(0|[1-9]\d*)")


class SyntaxFault(Exception):
    def __init__(self, offset: int, message: str) -> None:
        super().__init__(message)
        self.offset = offset


class Name(NamedTuple):
    """A register, a variable or a label, with any constant that is added to it."""

    text: str
    offset: int = 0
    negated: bool = False


class Float(NamedTuple):
    value: float
    bits: int | None = None  # its exact pattern, if it was written as one
    width: int = 64


class Address(NamedTuple):
    base: "Name | int"
    rest: tuple["Term", ...] = ()  # what follows a tensor map in its brackets


class Group(NamedTuple):
    """A list in `{}` or `()`, or with the opener `|` a pair of destinations."""

    opener: str
    items: tuple["Term", ...]


Term = Name | int | Float | Address | Group


class Variable(NamedTuple):
    name: str
    space: str  # "reg", "shared", "param" and so on
    type: str
    size: int | None  # in bytes; None for an array of unstated length
    align: int
    start: int
    pointer: bool = False  # a parameter that is declared to point to global memory
    initial: str = ""

    @property
    def bits(self) -> int:
        return type_bits(self.type)


@lru_cache(maxsize=1024)
def type_bits(name: str) -> int:
    """The width of a type: 1 for `pred`, and 0 for what is no type."""
    match = re.fullmatch(r"(?:[bsuf]|bf|tf)(8|16|32|64|128)(?:x([24]))?", name)
    return int(match[1]) * int(match[2] or 1) if match else int(name == "pred")


class Scope:
    """The names of one pair of braces."""

    def __init__(self, outer: "Scope | None" = None) -> None:
        self.outer = outer
        self.variables: dict[str, Variable] = {}
        #: `%r<8>` declares `%r0` to `%r7`.
        self.series: dict[str, tuple[int, Variable]] = {}
        #: Each label, with the index of the instruction that follows it.
        self.labels: dict[str, int] = {}
        #: The labels that each `.branchtargets` lists.
        self.target_lists: dict[str, list[str]] = {}

    def find(self, name: str) -> Variable | None:
        """A name's declaration. It is the same object at every use, so it can stand for the register."""
        scope: Scope | None = self
        while scope:
            if name in scope.variables:
                return scope.variables[name]
            if scope.series and (parts := _NUMBERED.fullmatch(name)) and parts[1] in scope.series:
                count, model = scope.series[parts[1]]
                if len(parts[2]) < 12 and int(parts[2]) < count:
                    return scope.variables.setdefault(name, model._replace(name=name))
            scope = scope.outer
        return None

    def label(self, name: str) -> int | None:
        scope: Scope | None = self
        while scope and name not in scope.labels:
            scope = scope.outer
        return scope.labels[name] if scope else None

    def branch_targets(self, name: str) -> list[str]:
        scope: Scope | None = self
        while scope and name not in scope.target_lists:
            scope = scope.outer
        return scope.target_lists[name] if scope else []


class Loc(NamedTuple):
    """A place in the source that the PTX was compiled from."""

    file: int
    line: int
    column: int
    inlined_at: "Loc | None" = None


class Instruction(NamedTuple):
    opcode: str
    operands: tuple[Term, ...]
    guard: Name | None
    scope: Scope
    start: int  # of the opcode
    end: int
    loc: Loc | None = None
    #: Why its operands could not be read.
    fault: str = ""

    @property
    def name(self) -> str:
        """The opcode without its qualifiers."""
        return self.opcode.partition(".")[0].rstrip()


@dataclass(eq=False)
class Function:
    name: str
    start: int
    scope: Scope
    entry: bool = False
    is_template: bool = False
    params: list[Variable] = field(default_factory=list)
    results: list[Variable] = field(default_factory=list)
    body: list[Instruction] = field(default_factory=list)
    #: Each scope that was opened in it, its own first.
    scopes: list[Scope] = field(default_factory=list)
    #: `.reqntid` and its kin, with their numbers.
    directives: dict[str, tuple[int, ...]] = field(default_factory=dict)


@dataclass
class Module:
    version: PtxVersion | None = None
    arch: Arch | None = None
    target_start: int = 0
    address_size: int = 32
    scope: Scope = field(default_factory=Scope)
    #: The functions that have a body.
    functions: dict[str, Function] = field(default_factory=dict)
    #: The names of the functions, with a body or not, that are marked `.noreturn`.
    no_return: set[str] = field(default_factory=set)
    #: The name of each source file, with one character for each byte.
    files: dict[int, str] = field(default_factory=dict)
