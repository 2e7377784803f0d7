"""The terms in which `forms.py` describes an instruction."""

from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from cudabuiltins.isa.operations import Kind, Role, Space
from cudabuiltins.isa.targets import Requirement


class Shape(Enum):
    """What an operand looks like. The values are the words that messages use."""

    ADDRESS = "an address in brackets"
    TENSOR = "`[tensorMap, {coordinates}]`"
    VECTOR = "a list in braces"
    VALUE = "a register or an integer"
    REGISTER = "a register"
    LITERAL = "an integer literal"
    PREDICATE = "a predicate"
    PAIR = "a pair of predicates"
    SINK = "`_`"
    OTHER = "something else"
    ANY = "a name that is declared elsewhere"


class Choice(NamedTuple):
    """Qualifiers of which an instruction has at most one, each with what it requires of the target."""

    what: str
    options: Mapping[str, Requirement | None]
    required: bool = False
    leading: bool = False  # it must come straight after the name


class Field(NamedTuple):
    """The place of one operand."""

    role: Role
    shape: Shape
    bits: int = 0
    space: Space | None = None  # for an address; None where a qualifier gives it
    #: The operand is there exactly when one of these qualifiers is.
    when: tuple[str, ...] = ()
    optional: bool = False
    #: Other shapes that it may take, with the role and the requirement that each brings.
    variants: Mapping[Shape, tuple[Role, Requirement | None]] = {}
    #: What writing it requires, unless the instruction has the qualifier `excused_by`.
    requires: Requirement | None = None
    excused_by: str = ""


class Link(NamedTuple):
    """Any qualifier in `these` needs one of `those`, or with `clash` forbids them all."""

    these: tuple[str, ...]
    those: tuple[str, ...]
    clash: bool = False
    #: With this, the link is no rule: it is what having both requires.
    requires: Requirement | None = None


class Form(NamedTuple):
    name: str
    spaces: tuple[str, ...]  # the destination's and the source's qualifiers, in that order
    kind: Kind
    requires: Requirement
    summary: str
    choices: tuple[Choice, ...] = ()
    fields: tuple[Field, ...] = ()
    links: tuple[Link, ...] = ()

    @property
    def title(self) -> str:
        return ".".join((self.name, *self.spaces))

    @property
    def options(self) -> dict[str, Requirement | None]:
        return {name: needs for choice in self.choices for name, needs in choice.options.items()}


def may(what: str, names: str, requires: Requirement | None = None) -> Choice:
    return Choice(what, dict.fromkeys(names.split(), requires))


def must(what: str, names: str) -> Choice:
    return Choice(what, dict.fromkeys(names.split()), required=True)


def also(choice: Choice, names: str, requires: Requirement | None) -> Choice:
    return choice._replace(options={**choice.options, **dict.fromkeys(names.split(), requires)})


def needs(these: str, those: str) -> Link:
    return Link(tuple(these.split()), tuple(those.split()))


def clashes(these: str, those: str) -> Link:
    return Link(tuple(these.split()), tuple(those.split()), clash=True)


def together(these: str, those: str, requires: Requirement) -> Link:
    return Link(tuple(these.split()), tuple(those.split()), requires=requires)
