"""Finds threads and loop iterations that certainly run an operation.

Ranges can show that a fault is impossible, but only a witness shows that it happens. A witness lies in
block 0, and in the first warp unless the launch is known. It meets every guard that bears on it, and a
guard that cannot be evaluated leaves no witness.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product

from cudabuiltins.model.expr import ZERO, Expr, Rewriter, binary, const, special
from cudabuiltins.model.ranges import Facts, Guards, conjuncts, facts_of
from cudabuiltins.model.residues import Assignment, residue

Block = tuple[int, int, int]

THREAD = tuple(special(f"tid.{axis}") for axis in "xyz")
_LANE = special("laneid")
_BLOCK_SIZE = tuple(special(f"ntid.{axis}") for axis in "xyz")
_FIRST_BLOCK = {special(f"ctaid.{axis}"): 0 for axis in "xyz"}
_MAX_STEPS, _FEW_ITERATIONS = 4096, 8
#: A problem size that is large and round, and an address that is aligned to anything.
_LARGE, _ALIGNED = 1 << 20, 1 << 40


def is_thread(atom: Expr) -> bool:
    return atom in THREAD or atom == _LANE


def is_varying(atom: Expr) -> bool:
    return atom.op == "counter" or is_thread(atom)


def is_uniform(expr: Expr) -> bool:
    """Whether an expression is the same in every thread of a block and in every iteration."""
    for atom in expr.atoms:
        if atom.op == "load":
            if any(inner.op == "object" for inner in atom.atoms):
                return False
        elif atom.op not in ("input", "object", "special") or is_thread(atom):
            return False
    return True


def is_opaque(expr: Expr) -> bool:
    """Whether an expression may depend on the thread or the iteration in a way that cannot be seen."""
    return any(not (is_varying(atom) or is_uniform(atom)) for atom in expr.atoms)


def is_decided(expr: Expr, block: Block | None) -> bool:
    """Whether a witness gives an expression a value, unless by the luck of a product with zero."""
    given = (*_FIRST_BLOCK, *(_BLOCK_SIZE if block else ()))
    return all(is_varying(atom) or atom in given for atom in expr.atoms)


@cache
def thread_limits(block: Block | None) -> Guards:
    """The guards that hold of every witness."""
    return tuple(
        binary("lt", axis, const(size)) for axis, size in zip(THREAD, block or (32, 2, 1), strict=True)
    )


def witnesses(
    expr: Expr, guards: Guards, block: Block | None, large_problem: bool = False
) -> Iterator[Assignment]:
    """Values for the thread indices and loop counters, in the order in which they occur.

    With `large_problem`, the problem is taken to be as large as the guards allow, so that every thread has
    work. That is fair for a fault that no problem size excuses, such as a wrong pitch.
    """
    guards = tuple(conjuncts(guards))
    atoms = _related_atoms(expr, guards)
    needed = _guards_on(atoms, guards)
    fixed = _FIRST_BLOCK | (dict(zip(_BLOCK_SIZE, block, strict=True)) if block else {})
    assumed = _largest_problem(needed, guards) if large_problem else {}
    if not all(residue(guard, fixed | assumed).exact != 0 for guard in _about(assumed, guards)):
        return
    # A loop's condition is a guard of its own too, just before the guard that counts its iterations.
    needed.sort(key=lambda guard: guard.op != "loop")
    search = _Iterations(assumed, _FEW_ITERATIONS if large_problem else _MAX_STEPS)
    for thread in _threads(atoms, block, large_problem, facts_of(guards)):
        yield from search.meeting(needed, fixed | thread)


def _related_atoms(expr: Expr, guards: Guards) -> set[Expr]:
    """The indices and counters in an expression, and those that guards tie to them."""
    atoms = {atom for atom in expr.atoms if is_varying(atom) or atom in _FIRST_BLOCK}
    atoms.update(_counters_past_zero(guards))
    threads = {atom for guard in guards for atom in guard.atoms if is_thread(atom)}
    while True:
        more = {atom for guard in guards if guard.atoms & atoms for atom in guard.atoms if is_varying(atom)}
        if any(map(is_thread, more | atoms)):
            more |= threads
        if more <= atoms:
            return atoms
        atoms |= more


def _counters_past_zero(guards: Guards) -> Iterator[Expr]:
    """The counters of the loops whose first iteration a guard rules out. Any other loop can stay in it."""
    for guard in guards:
        counters = {atom: 0 for atom in guard.atoms if atom.op == "counter"}
        if counters and residue(guard, counters).exact == 0:
            yield from counters


def _guards_on(atoms: set[Expr], guards: Guards) -> list[Expr]:
    """The guards that may restrict these atoms, with every other loop in its first iteration."""
    first = Rewriter({}, lambda atom: ZERO if atom.op == "counter" and atom not in atoms else atom)
    return [guard for guard in map(first, guards) if guard.atoms & atoms or is_opaque(guard)]


def _about(values: Assignment, guards: Guards) -> list[Expr]:
    """The guards that speak of some of these atoms, and of nothing else."""
    return [guard for guard in guards if guard.atoms and guard.atoms <= values.keys()]


def _largest_problem(needed: Sequence[Expr], guards: Guards) -> dict[Expr, int]:
    """A value for each size and each pointer that the needed guards speak of."""
    values = {}
    for atom in {atom for guard in needed for atom in guard.atoms}:
        if atom.is_base:
            values[atom] = _ALIGNED
        elif atom.op != "special" and is_uniform(atom):
            values[atom] = int(min(_LARGE, facts_of(guards).range(atom).high))
    return values


class _Iterations:
    """Goes through the iterations of the loops among some guards, within one budget for all threads."""

    def __init__(self, assumed: dict[Expr, int], most: int) -> None:
        self._assumed = assumed
        self._most = most
        self._steps = iter(range(_MAX_STEPS))

    def meeting(self, guards: Sequence[Expr], known: dict[Expr, int]) -> Iterator[Assignment]:
        for index, guard in enumerate(guards):
            if guard.op == "loop" and guard.args[0].op == "counter" and guard.args[0] not in known:
                for inner in self._of_loop(guard, known):
                    yield from self.meeting(guards[index + 1 :], inner)
                return
            if not self._holds(guard, known):
                return
        yield known

    def _of_loop(self, loop: Expr, known: dict[Expr, int]) -> Iterator[dict[Expr, int]]:
        for iteration, _ in zip(range(self._most), self._steps, strict=False):
            inner = known | {loop.args[0]: iteration}
            if not self._holds(loop, inner):
                return
            yield inner

    def _holds(self, guard: Expr, known: dict[Expr, int]) -> bool:
        return bool(residue(guard, self._assumed | known).exact)


def _threads(
    atoms: set[Expr], block: Block | None, large_problem: bool, facts: Facts
) -> Iterator[dict[Expr, int]]:
    if not any(map(is_thread, atoms)):
        block = (1, 1, 1)
    elif block is None:
        # Code that reads `threadIdx.y` runs in blocks whose rows may be much shorter than a warp.
        few = 2 if large_problem else 1
        block = (few, few, 1) if atoms & {*THREAD[1:]} else (32, 1, 1)
    # A launch bound, or a test of `blockDim`, leaves some threads out.
    sizes = [int(min(size, facts.range(axis).high)) for size, axis in zip(block, _BLOCK_SIZE, strict=True)]
    for rank, (z, y, x) in enumerate(product(*map(range, reversed(sizes)))):
        yield {THREAD[0]: x, THREAD[1]: y, THREAD[2]: z, _LANE: rank % 32}


def describe(witness: Assignment, expr: Expr) -> str:
    """Words such as " for thread 4 in iteration 2", naming only what the expression depends on."""
    text = ""
    if any(map(is_thread, expr.atoms)):
        x, y, z = (witness[axis] for axis in THREAD)
        text = f" for thread {(x, y, z) if y or z else x}"
    iterations = [
        str(value) for atom, value in witness.items() if atom.op == "counter" and atom in expr.atoms
    ]
    return text + (f" in iteration {', '.join(iterations)}" if iterations else "")
