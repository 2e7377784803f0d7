"""What a rule is, and the registry of them."""

import pkgutil
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any, Generic, NamedTuple, ParamSpec

from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.errors import Error, suggestion
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site, Value
from cudabuiltins.model.source import Edit, Span
from cudabuiltins.rules import runtime, static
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
    #: A certain cure that lies outside the operand.
    edit: Edit | None = None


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
    rules = (each for each in static_rules().values() if each.stage is stage)
    return [each for each in rules if not each.roles or not set(each.roles).isdisjoint(roles)]


def flaws(site: Site, name: str) -> Iterator[Fault]:
    """The faults that the reader and the matcher found for this rule to report."""
    own = (flaw for flaw in site.flaws if flaw.rule == name)
    return (Fault(flaw.message, flaw.help, flaw.value, edit=flaw.edit) for flaw in own)


#: An instruction of a running kernel, and what to say of it.
Remark = tuple[int, str]
Facts = ParamSpec("Facts")


class Diagnosis(NamedTuple):
    """What is said of a fault that a run has met."""

    rule: str
    message: str
    help: str
    #: The other instructions that take part. The first tells faults apart.
    others: tuple[Remark, ...] = ()
    severity: Severity = Severity.ERROR
    #: Whether it only leaves a read's value in doubt, and so does harm only if that value matters.
    is_doubt: bool = False


class Wording:
    def __init__(self, message: str, help: str, *others: Remark, severity: Severity | None = None) -> None:
        self.message, self.help, self.others = message, help, others
        self.severity = severity  # where it differs from the rule's


class RunRule(Generic[Facts]):
    """A rule that only `run` reports. Calling it words its usual case."""

    def __init__(self, severity: Severity, check: Callable[Facts, Wording], is_doubt: bool) -> None:
        self.name = check.__name__.replace("_", "-")
        self.severity, self.check, self._is_doubt = severity, check, is_doubt

    def __call__(self, *args: Facts.args, **kwargs: Facts.kwargs) -> Diagnosis:
        said = self.check(*args, **kwargs)
        return self.saying(said.message, said.help, *said.others)._replace(
            severity=said.severity or self.severity
        )

    def saying(self, message: str, help: str, *others: Remark) -> Diagnosis:
        return Diagnosis(self.name, message, help, others, self.severity, self._is_doubt)


def run_rule(
    severity: Severity, is_doubt: bool = False
) -> Callable[[Callable[Facts, Wording]], RunRule[Facts]]:
    return lambda check: RunRule(severity, check, is_doubt)


AnyRule = Rule | RunRule[...]


def _rules_in(package: ModuleType) -> dict[str, Any]:
    names = sorted(module.name for module in pkgutil.iter_modules(package.__path__))
    rules = (getattr(import_module(f"{package.__name__}.{name}"), name) for name in names)
    return {each.name: each for each in rules}


@cache
def static_rules() -> dict[str, Rule]:
    return _rules_in(static)


@cache
def all_rules() -> dict[str, AnyRule]:
    return static_rules() | _rules_in(runtime)


def named_rules(lists: Iterable[str]) -> frozenset[str]:
    """The rules in some comma-separated lists of names."""
    names = frozenset(name.strip() for text in lists for name in text.split(",") if name.strip())
    for name in sorted(names):
        if name not in all_rules() and name != UNUSED:
            hint = suggestion(name, all_rules()) or "`cudabuiltins explain` lists the rules"
            raise Error(f"unknown rule '{name}'; {hint}")
    return names
