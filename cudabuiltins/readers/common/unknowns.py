"""Keeps track of the values that a reader does not follow, and of what went into each.

A guard on such a value may keep a thread or an input away from an operation in a way that no rule can see.
So a site gets one more guard, an `opaque` of all that its other guards depend on. Few unknown values reach a
guard, so what went into one is looked up only then. Nothing is followed through memory.
"""

from collections.abc import Callable, Iterable, Iterator

from cudabuiltins.isa.operations import Role, Space
from cudabuiltins.model.expr import (
    CONDITIONS,
    OPAQUE,
    ZERO,
    Expr,
    opaque,
    select,
    special,
    truth,
    unknown,
    wrap,
)
from cudabuiltins.model.ranges import Guards, conjuncts, facts_of
from cudabuiltins.model.site import Enclosures, Operand, Site
from cudabuiltins.model.witness import THREAD

#: What tells one thread from another. Any callee or special register may depend on it.
WHICH_THREAD = (*THREAD, special("laneid"))
#: Gives the values that went into another.
Inputs = Callable[[], Iterable[Expr]]
_LARGEST_COPY = 16
#: All the values that a longer search meets are taken to depend on all that it finds, so that none is
#: searched again. That can only hide a finding.
_LONG_SEARCH = 100
#: The operands that decide whether a copy reads its source, and so guard that.
_READ_GUARDS = (Role.SRC_SIZE, Role.IGNORE_SRC)


def memory_inputs(addresses: Iterable[Expr]) -> Iterator[Expr]:
    """What picks the contents that are read at some addresses. Where their buffers lie does not."""
    yield ZERO  # Even with no other input, every thread reads the same.
    for address in addresses:
        for atom in address.atoms:
            if not atom.is_base:
                yield atom
            elif atom.op == "object" and atom.data.space is Space.LOCAL:
                yield from WHICH_THREAD


class Unknowns:
    def __init__(self) -> None:
        self._inputs: dict[Expr, Inputs] = {}
        self._arbitrary: set[Expr] = set()
        self._sources: dict[Expr, frozenset[Expr]] = {}
        self._guards: dict[Guards, Guards] = {}
        self._amounts: dict[Expr, Expr] = {}

    def made_from(self, inputs: Inputs) -> Expr:
        """A new value that is not followed. With no inputs, it depends on the thread."""
        value = unknown()
        self._inputs[value] = inputs
        return value

    def condition_on(self, values: Iterable[Expr]) -> Expr:
        """A new condition that is not followed."""
        inputs = tuple(values)
        return truth(self.made_from(lambda: inputs))

    def arbitrary(self) -> Expr:
        """A new value that may be anything, as what a kernel reads from global memory may."""
        value = unknown()
        self._arbitrary.add(value)
        return value

    def result(self, value: Expr | None, inputs: Inputs) -> Expr:
        """The value of an instruction, given what could be computed of it."""
        if value is None:
            return self.made_from(inputs)
        if value.op == "unknown" and value not in self._arbitrary:
            self._inputs.setdefault(value, inputs)
        elif value.op == "select" and not self.is_followed(value.args[0]):
            # As after an `if`, either arm may be one that the condition never picks.
            return select(value.args[0], value.args[1], value.args[2], merged=True)
        return value

    def is_followed(self, value: Expr) -> bool:
        return self._inputs.keys().isdisjoint(value.atoms)

    def opaque(self, *values: Expr) -> Expr:
        """An unknown result that shows all that these values depend on."""
        sources: set[Expr] = set()
        for value in values:
            for atom in value.atoms:
                sources |= self._sources_of(atom)
        return opaque(*sorted(sources, key=hash))

    def _sources_of(self, root: Expr) -> frozenset[Expr]:
        """The thread indices, parameters and objects behind an atom."""
        if root in self._sources:
            return self._sources[root]
        sources: set[Expr] = set()
        seen, pending = {root}, [root]
        while pending:
            atom = pending.pop()
            if atom in self._sources:
                sources |= self._sources[atom]
            elif atom in self._inputs:
                new = self._atoms_behind(atom) - seen
                seen |= new
                pending += new
            elif atom.op != "unknown" and atom.op not in OPAQUE:
                sources.add(atom)
        found = self._sources[root] = frozenset(sources)
        if len(seen) > _LONG_SEARCH:
            self._sources.update((atom, found) for atom in seen if atom in self._inputs)
        return found

    def _atoms_behind(self, value: Expr) -> set[Expr]:
        inputs = tuple(self._inputs[value]()) or WHICH_THREAD
        return {atom for each in inputs for atom in each.atoms}

    def guards(self, guards: Guards) -> Guards:
        """The guards, and one more that shows what those that are not followed depend on."""
        if guards not in self._guards:
            unfollowed = [guard for guard in conjuncts(guards) if not self.is_followed(guard)]
            self._guards[guards] = (*guards, truth(self.opaque(*unfollowed))) if unfollowed else guards
        return self._guards[guards]

    def finished(self, site: Site, guards: Guards, enclosures: Enclosures = ()) -> Site:
        """A site under these guards and its own, with what the rules must know of its unknown values."""
        operands = site.operands
        for at, operand in enumerate(operands):
            if operand.role in _READ_GUARDS and operand.value.expr.args:
                operands = (*operands[:at], self._operand(operand), *operands[at + 1 :])
        if not (guards or site.guards or enclosures) and operands is site.operands:
            return site
        guards += site.guards
        if any(operand.value.expr.op != "const" for operand in operands):  # No guard restricts a constant.
            guards = self.guards(guards)
        return site._replace(operands=operands, guards=guards, enclosures=enclosures + site.enclosures)

    def _operand(self, operand: Operand) -> Operand:
        value = operand.value.expr
        if self.is_followed(value):
            return operand
        if value not in self._amounts:
            self._amounts[value] = self._amount(value)
        return operand._replace(value=operand.value._replace(expr=self._amounts[value]))

    def _amount(self, value: Expr) -> Expr:
        """What can be told of a `src_size`. A loop may bound a remainder, though no guard shows that."""
        if self.is_followed(value):
            return value
        if value.op in CONDITIONS:
            return truth(self.opaque(value))
        if value.op == "select":
            condition, then, otherwise = map(self._amount, value.args)
            return select(condition, then, otherwise, merged=value.data or condition != value.args[0])
        if not any(map(_subtracts, value.walk())):
            return value
        low, high = facts_of(()).range(wrap(value, 32, True))
        never_fits = high < 0 or low > _LARGEST_COPY
        return value if never_fits else self.opaque(value)


def _subtracts(part: Expr) -> bool:
    return part.op == "sub" or (part.op == "mul" and (part.args[1].constant or 0) < 0)
