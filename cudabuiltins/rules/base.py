"""What a rule is, and the registry of them."""

import pkgutil
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from functools import cache
from importlib import import_module
from typing import NamedTuple

from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.errors import Error, suggestion
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site, Value
from cudabuiltins.model.source import Span
from cudabuiltins.rules import static
from cudabuiltins.rules.other_rules import UNUSED

Note = tuple[Span, str]


class Fault(NamedTuple):
    message: str
    help: str
    value: Value | None = None  # the operand at fault
    notes: tuple[Note, ...] = ()
    severity: Severity | None = None  # where it differs from the rule's
    #: What to write in the operand's place, if that cannot change correct behaviour.
    replacement: str | None = None
    #: Of a rule's faults that have the same cause, only the first is reported.
    cause: object = None


class Stage(Enum):
    """What a rule looks at."""

    WRITTEN = auto()  # a builtin's call or a reader's flaws, even in code that never runs
    TARGET = auto()  # the operation and the target
    VALUES = auto()  # a well-formed operation's values, from each chain of calls that reaches it
    KERNEL = auto()  # an operation and what else its kernel holds; one finding a kernel


Check = Callable[[Site, Target], Iterator[Fault]]


class Rule(NamedTuple):
    name: str
    severity: Severity
    stage: Stage
    check: Check
    #: If there are any, it applies only to an operation that has one of these operands written out.
    roles: tuple[Role, ...]


def rule(severity: Severity, stage: Stage, *roles: Role) -> Callable[[Check], Rule]:
    return lambda check: Rule(check.__name__.replace("_", "-"), severity, stage, check, roles)


@cache
def rules_for(stage: Stage, roles: tuple[Role, ...] = ()) -> list[Rule]:
    rules = (each for each in all_rules().values() if each.stage is stage)
    return [each for each in rules if not each.roles or not set(each.roles).isdisjoint(roles)]


def flaws(site: Site, name: str) -> Iterator[Fault]:
    """The faults that the reader and the matcher found for this rule to report."""
    return (Fault(flaw.message, flaw.help, flaw.value) for flaw in site.flaws if flaw.rule == name)


@cache
def all_rules() -> dict[str, Rule]:
    names = sorted(module.name for module in pkgutil.iter_modules(static.__path__))
    rules: list[Rule] = [getattr(import_module(f"{static.__name__}.{name}"), name) for name in names]
    return {each.name: each for each in rules}


def named_rules(lists: Iterable[str]) -> frozenset[str]:
    """The rules in some comma-separated lists of names."""
    names = frozenset(name.strip() for text in lists for name in text.split(",") if name.strip())
    for name in sorted(names):
        if name not in all_rules() and name != UNUSED:
            hint = suggestion(name, all_rules()) or "`cudabuiltins explain` lists the rules"
            raise Error(f"unknown rule '{name}'; {hint}")
    return names
