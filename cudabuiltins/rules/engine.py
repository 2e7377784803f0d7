"""Applies the rules to a reading, and decides at whose line each finding stands.

A fault in how an operation is written stands at the operation. A fault in its values stands at the
innermost call that supplies them, or that supplies the template arguments which they come from.
"""

from collections.abc import Iterator
from dataclasses import replace

from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.feasibility import is_feasible, may_restrict
from cudabuiltins.model.results import Finding, Fix, Related, Severity
from cudabuiltins.model.site import Reading, Site
from cudabuiltins.model.source import Edit, Span
from cudabuiltins.rules.assurance import Assurance, assurance_of
from cudabuiltins.rules.base import Fault, Note, Rule, Stage, rules_for
from cudabuiltins.rules.reflection import removed_by_reflection

_LONGEST_CHAIN = 8


class Verdict:
    """The findings of one reading."""

    def __init__(self, reading: Reading, target: Target) -> None:
        self._target = target
        self._found: dict[tuple[str, Span, int], Finding] = {}
        self._errors: dict[object, str] = {}
        self._assurances: dict[int, Assurance] = {}
        self._faulted: set[int] = set()
        self._told: set[object] = set()
        self._callers = {id(view.origin): view for view in reversed(reading.views)}
        for site in reading.sites:
            if site.flaws or site.call:
                self._judge_text(site, rules_for(Stage.WRITTEN))
        well_formed = [
            view for view in reading.views if view.is_judged and self.error_in(view.origin) is None
        ]
        self._removed = removed_by_reflection(reading, target)
        for site in reading.sites:
            if id(site) not in self._removed:
                self._judge_text(site, rules_for(Stage.TARGET))
        for view in well_formed:
            roles = _written_roles(view)
            self._judge_values(view, rules_for(Stage.VALUES, roles))
            self._assure(view)
            if view.outermost.operations:
                self._judge_in_kernel(view, rules_for(Stage.KERNEL, roles))

    @property
    def findings(self) -> list[Finding]:
        return list(self._found.values())

    def error_in(self, site: Site) -> str | None:
        """The rule that makes a site an error whoever calls it, or a view with its own callers."""
        return self._errors.get(id(site)) or self._errors.get((site.span, site.macro))

    def assurance(self, site: Site) -> Assurance:
        """What is proved of a site from all its callers. Nothing is asked of one with an error."""
        is_faulty = id(site) in self._faulted or self.error_in(site)
        return Assurance() if is_faulty else self._assurances.get(id(site), Assurance())

    def _assure(self, view: Site) -> None:
        key = id(view.origin)
        if self._errors and self.error_in(view):
            self._faulted.add(key)
        earlier = self._assurances.get(key)
        if earlier is None:
            self._assurances[key] = assurance_of(view)
        elif any(earlier):
            self._assurances[key] = earlier.joined(assurance_of(view))

    def is_removed(self, site: Site) -> bool:
        """Whether the back end drops the operation, as it stands under a test for another target."""
        return id(site) in self._removed

    def _judge_text(self, site: Site, rules: list[Rule]) -> None:
        for rule in rules:
            for fault in rule.check(site, self._target):
                self._condemn(site, rule, fault)
                notes = _macro_note(site)
                if site.function.instantiation or rule.stage is Stage.TARGET:
                    view = self._callers.get(id(site), site)
                    notes += _instantiation_note(site)
                    notes += [(frame.span, f"`{frame.callee.name}` is called here") for frame in view.frames]
                self._add(rule, fault, site, notes)

    def _judge_values(self, view: Site, rules: list[Rule]) -> None:
        for rule in rules:
            for fault in rule.check(view, self._target):
                if self._is_told(rule, fault.cause) or not _can_happen(view, fault):
                    continue
                self._told.add((rule.name, fault.cause))
                levels = _levels(view)
                first = next(i for i, level in enumerate(levels) if self._shows(level, rule, fault))
                self._condemn(view if first else levels[0], rule, fault)
                blamed = levels[_source_of_arguments(levels, first, _position(view, fault))]
                self._add(rule, fault, blamed, _chain(blamed))

    def _judge_in_kernel(self, view: Site, rules: list[Rule]) -> None:
        cause = (view.outermost.span, view.kind)
        for rule in rules:
            for fault in rule.check(view, self._target):
                if not self._is_told(rule, cause) and _can_happen(view, fault):
                    self._told.add((rule.name, cause))
                    self._add(rule, fault, view, _chain(view))

    def _is_told(self, rule: Rule, cause: object) -> bool:
        return cause is not None and (rule.name, cause) in self._told

    def _shows(self, level: Site, rule: Rule, fault: Fault) -> bool:
        place = fault.value and fault.value.span
        return any((other.value and other.value.span) == place for other in rule.check(level, self._target))

    def _condemn(self, site: Site, rule: Rule, fault: Fault) -> None:
        if (fault.severity or rule.severity) is Severity.ERROR:
            # The host pass has a site of its own for the same text.
            self._errors.setdefault((site.span, site.macro) if site.host_pass else id(site), rule.name)

    def _add(self, rule: Rule, fault: Fault, blamed: Site, notes: list[Note]) -> None:
        span = blamed.frames[-1].span if blamed.frames else blamed.span
        key = (rule.name, span, _position(blamed, fault))
        if fault.value and not blamed.frames and fault.value.span != span:
            if fault.value.span[:2] == span[:2]:
                span = fault.value.span
            else:
                notes = [(fault.value.span, "this is the operand"), *notes]
        if len(notes) > _LONGEST_CHAIN:
            notes = [*notes[: _LONGEST_CHAIN // 2], *notes[-_LONGEST_CHAIN // 2 :]]
        related = tuple(
            Related(*at[:3], text, at.length)
            for at, text in dict.fromkeys((*notes, *blamed.notes, *fault.notes))
        )
        severity = fault.severity or rule.severity
        finding = Finding(
            rule.name, severity, fault.message, fault.help, *span, related, fix=_fix(blamed, fault, span.file)
        )
        first = self._found.setdefault(key, finding)
        if first.fix != finding.fix:  # One edit must suit every instantiation.
            self._found[key] = replace(first, fix=None)


def _written_roles(site: Site) -> tuple[Role, ...]:
    return tuple([operand.role for operand in site.operands if not operand.implicit])


def _can_happen(view: Site, fault: Fault) -> bool:
    """Whether a path to the fault can exist. This is costly, so it is asked only once there is a fault."""
    position = _position(view, fault)
    if position >= 0:
        # A wrapper's guard speaks of its own parameters, so each level of calls is looked at.
        for level in _levels(view):
            value = level.operands[position].value.expr
            if any(may_restrict(guard, value) for guard in level.guards):
                return False
    return is_feasible(view.guards)


def _fix(site: Site, fault: Fault, file: str) -> Fix | None:
    """The cure for a fault, if it lies in the finding's own file."""
    edit = fault.edit or _edit_of_operand(site, fault)
    if edit is None or edit.span.file != file:
        return None
    return Fix(edit.span.line, edit.span.column, edit.old, edit.new)


def _edit_of_operand(site: Site, fault: Fault) -> Edit | None:
    """Only an operand that is written out by itself, and not by a macro, can be replaced."""
    value = fault.value
    if not (value and fault.replacement) or site.macro:
        return None
    operands_here = sum(each.value.span[:3] == value.span[:3] for each in site.operands)
    if operands_here != 1 or len(value.text) != value.span.length:
        return None
    return Edit(value.span, value.text, fault.replacement)


def _position(site: Site, fault: Fault) -> int:
    """Which operand the fault is about, or -1."""
    values = [operand.value for operand in site.operands]
    wanted = fault.value and fault.value[:2]
    return next((index for index, value in enumerate(values) if value[:2] == wanted), -1)


def _levels(view: Site) -> list[Site]:
    """The views of an operation from ever further out, starting with its own."""
    levels = [view]
    while levels[-1].inner:
        levels.append(levels[-1].inner)
    return levels[::-1]


def _templated(level: Site, position: int) -> set[Role]:
    operands = (each for i, each in enumerate(level.operands) if i == position or each.role is Role.SIZE)
    return {operand.role for operand in operands if operand.value.expr.templated}


def _source_of_arguments(levels: list[Site], index: int, position: int) -> int:
    """Move outward while the faulty value may come from the template arguments of the function at hand."""
    while index + 1 < len(levels) and levels[index].outermost.instantiation:
        here = _templated(levels[index], position)
        inherited = _templated(levels[index - 1], position) if index else set()
        frames = levels[index].frames
        if not (here - inherited or (here and frames and frames[-1].forwards)):
            break
        index += 1
    return index


def _macro_note(site: Site) -> list[Note]:
    return [(site.macro, "the operation is written in this macro")] if site.macro else []


def _instantiation_note(site: Site) -> Iterator[Note]:
    function = site.outermost
    if function.instantiation:
        yield function.span, f"in the instantiation `{function.name}`"


def _chain(blamed: Site) -> list[Note]:
    """The way from the blamed call in to the operation."""
    notes = [
        (frame.span, f"`{frame.caller.name}` calls `{frame.callee.name}`") for frame in blamed.frames[-2::-1]
    ]
    if blamed.frames:
        notes.append((blamed.span, f"the operation is here, in `{blamed.function.name}`"))
    return [*notes, *_macro_note(blamed), *_instantiation_note(blamed)]
