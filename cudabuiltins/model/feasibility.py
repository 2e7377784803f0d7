"""Tells whether a path can exist: whether some thread, iteration and input meets all its guards.

Ranges rule most impossible paths out. They do not see that `t % 4 == 0` excludes `t % 2 == 1`, so once a
fault is suspected, values are tried. A path on which the search gives up is taken to exist.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from cudabuiltins.model.expr import Expr
from cudabuiltins.model.ranges import Facts, Guards, conjuncts, facts_of
from cudabuiltins.model.residues import residue

_MAX_TRIALS = 10_000
_THREADS, _SMALL_NUMBERS = range(1024), range(65)
#: Declared objects are taken to lie this far apart, so that each is aligned to anything.
_SPACING = 1 << 20


@lru_cache(maxsize=1024)
def is_feasible(guards: Guards) -> bool:
    """Whether the guards may hold together."""
    facts = facts_of(guards)
    if not facts.possible:
        return False
    parts = list(dict.fromkeys(conjuncts(guards)))
    objects = {atom for guard in parts for atom in guard.atoms if atom.op == "object"}
    placed = {atom: _SPACING * at for at, atom in enumerate(sorted(objects, key=repr), 1)}
    # The guards on one atom alone go first, as their search never has to give up.
    simple = _independent_groups(guard for guard in parts if len(_unknowns(guard)) <= 1)
    return all(
        _Search(group, placed, facts).may_succeed() for group in (*simple, *_independent_groups(parts))
    )


def may_restrict(guard: Expr, value: Expr) -> bool:
    """Whether a guard may rule some values of an expression out, in a way that analysis cannot follow."""
    # What depends on the thread or the iteration needs a witness anyway, which such a guard leaves none of.
    sources = {atom for atom in value.atoms if atom.op in ("param", "capture", "object")}
    for atom in guard.atoms:
        if atom.op == "opaque" and (value in atom.args or not sources.isdisjoint(atom.atoms)):
            return True
        # A function may have stored its parameters in the variable that the guard reads.
        if atom.op == "load" and not atom.is_understood and any(each.op == "param" for each in sources):
            return True
    return False


def _unknowns(guard: Expr) -> list[Expr]:
    """The atoms that the search gives values to."""
    return [atom for atom in guard.atoms if _is_free_number(atom)]


def _is_free_number(atom: Expr) -> bool:
    if atom.op in ("input", "param", "capture"):
        return not atom.data.pointer
    return atom.op in ("special", "counter", "unknown", "load")


def _independent_groups(guards: Iterable[Expr]) -> Iterator[list[Expr]]:
    groups: list[tuple[set[Expr], list[Expr]]] = []
    for guard in guards:
        atoms, members = set(_unknowns(guard)), [guard]
        for related in [group for group in groups if group[0] & atoms]:
            groups.remove(related)
            atoms |= related[0]
            members += related[1]
        groups.append((atoms, members))
    return (members for _, members in groups)


def _may_hold(guards: list[Expr], known: dict[Expr, int]) -> bool:
    """Whether no guard is false yet."""
    return all(residue(guard, known).exact != 0 for guard in guards)


class _Search:
    """Backtracks over likely values of each atom, for guards that have atoms in common."""

    def __init__(self, guards: list[Expr], placed: dict[Expr, int], facts: Facts) -> None:
        self._facts = facts
        self._guards = guards
        self._placed = placed
        self._trials = 0

    def may_succeed(self) -> bool:
        atoms = sorted({atom for guard in self._guards for atom in _unknowns(guard)}, key=repr)
        domains = [(atom, self._domain(atom)) for atom in atoms]
        return _may_hold(self._guards, self._placed) and self._extend(self._placed, domains)

    def _domain(self, atom: Expr) -> Iterable[int]:
        """The values to try: small ones, and those next to each constant in the guards."""
        constants = {part.data for guard in self._guards for part in guard.walk() if part.op == "const"}
        near = {sign * number + step for number in constants for sign in (1, -1) for step in (-1, 0, 1)}
        small = _THREADS if atom.op in ("special", "counter") else _SMALL_NUMBERS
        low, high = self._facts.range(atom)
        ends = [int(end) for end in (low, high) if abs(end) < 2**64]
        values = dict.fromkeys([*small, *sorted(near), *ends, *(1 << power for power in range(7, 31))])
        return [value for value in values if low <= value <= high]

    def _extend(self, known: dict[Expr, int], domains: Sequence[tuple[Expr, Iterable[int]]]) -> bool:
        if not domains:
            return True
        (atom, values), *rest = domains
        affected = [guard for guard in self._guards if atom in guard.atoms]
        for value in values:
            self._trials += 1
            if self._trials > _MAX_TRIALS:
                return True
            more = known | {atom: value}
            if _may_hold(affected, more) and self._extend(more, rest):
                return True
        return False
