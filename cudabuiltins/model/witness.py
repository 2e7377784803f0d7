"""Finds threads and loop iterations that certainly run an operation.

Ranges can show that a fault is impossible, but only a witness shows that it happens. A witness lies in
block 0, and in the first warp unless the launch is known. It meets every guard that bears on it, and a
guard that cannot be evaluated leaves no witness.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product

from cudabuiltins.model.expr import ZERO, Expr, Rewriter, binary, const, special
from cudabuiltins.model.ranges import Guards, conjuncts
from cudabuiltins.model.residues import Assignment, residue

Block = tuple[int, int, int]

THREAD = tuple(special(f"tid.{axis}") for axis in "xyz")
_LANE = special("laneid")
_BLOCK_SIZE = tuple(special(f"ntid.{axis}") for axis in "xyz")
_FIRST_BLOCK = {special(f"ctaid.{axis}"): 0 for axis in "xyz"}
_MAX_STEPS = 4096
#: A problem size that is large and round, and an address that is aligned to anything.
_LARGE, _ALIGNED = 1 << 20, 1 << 40


def is_thread(atom: Expr) -> bool:
    return atom in THREAD or atom == _LANE


def is_varying(atom: Expr) -> bool:
    return atom.op == "counter" or is_thread(atom)


def is_uniform(expr: Expr) -> bool:
    """Whether it is the same in every thread of a block and in every iteration."""
    for atom in expr.atoms:
        if atom.op == "load":
            if any(inner.op == "object" for inner in atom.atoms):
                return False
        elif atom.op not in ("input", "object", "special") or is_thread(atom):
            return False
    return True


def is_opaque(expr: Expr) -> bool:
    """Whether it may depend on the thread or the iteration in a way that cannot be seen."""
    return any(not (is_varying(atom) or is_uniform(atom)) for atom in expr.atoms)


def is_decided(expr: Expr, block: Block | None) -> bool:
    """Whether a witness gives it a value, unless by the luck of a product with zero."""
    given = (*_FIRST_BLOCK, *(_BLOCK_SIZE if block else ()))
    return all(is_varying(atom) or atom in given for atom in expr.atoms)


@cache
def thread_limits(block: Block | None) -> Guards:
    """What holds of every witness."""
    return tuple(
        binary("lt", axis, const(size)) for axis, size in zip(THREAD, block or (32, 2, 1), strict=True)
    )


def bearing_on(atoms: set[Expr], guards: Guards) -> list[Expr]:
    """The guards that may restrict which of these atoms' values occur. It adds their atoms to `atoms`."""
    guards = tuple(conjuncts(guards))
    while True:
        related = [guard for guard in guards if guard.atoms & atoms]
        more = {atom for guard in related for atom in guard.atoms if is_varying(atom)}
        if any(map(is_thread, more | atoms)):
            more |= {atom for guard in guards for atom in guard.atoms if is_thread(atom)}
        if more <= atoms:
            break
        atoms |= more
    # Any other loop can stay in its first iteration.
    first = Rewriter({}, lambda atom: ZERO if atom.op == "counter" and atom not in atoms else atom)
    return [guard for guard in map(first, guards) if guard.atoms & atoms or is_opaque(guard)]


def witnesses(
    expr: Expr, guards: Guards, block: Block | None, generous: bool = False
) -> Iterator[Assignment]:
    """Values for the thread indices and loop counters, in the order in which they occur.

    With `generous`, the problem is taken to be large enough for every thread to have work. That is fair
    for a fault that no problem size excuses, such as a wrong pitch.
    """
    atoms = {atom for atom in expr.atoms if is_varying(atom)}
    needed = bearing_on(atoms, guards)
    fixed = _FIRST_BLOCK | (dict(zip(_BLOCK_SIZE, block, strict=True)) if block else {})
    assumed = _large_problem(needed) if generous else {}
    steps = iter(range(_MAX_STEPS))

    def follow(rest: Sequence[Expr], known: dict[Expr, int]) -> Iterator[Assignment]:
        for index, guard in enumerate(rest):
            if guard.op == "loop" and (counter := guard.args[0]).op == "counter" and counter not in known:
                for iteration, _ in zip(range(8 if generous else _MAX_STEPS), steps, strict=False):
                    inner = known | {counter: iteration}
                    if not residue(guard, assumed | inner).exact:
                        break
                    yield from follow(rest[index + 1 :], inner)
                return
            if not residue(guard, assumed | known).exact:
                return
        yield known

    # A loop's condition is a guard of its own too, just before the guard that counts its iterations.
    needed.sort(key=lambda guard: guard.op != "loop")
    for thread in _threads(atoms, block, generous):
        yield from follow(needed, fixed | thread)


def _large_problem(guards: Sequence[Expr]) -> dict[Expr, int]:
    values = {}
    for atom in (atom for guard in guards for atom in guard.atoms if is_uniform(atom)):
        if atom.op != "special":
            values[atom] = (
                _ALIGNED if atom.op == "object" or (atom.op == "input" and atom.data.pointer) else _LARGE
            )
    return values


def _threads(atoms: set[Expr], block: Block | None, generous: bool) -> Iterator[dict[Expr, int]]:
    if not any(map(is_thread, atoms)):
        block = (1, 1, 1)
    elif block is None:
        # Code that reads `threadIdx.y` runs in blocks whose rows may be much shorter than a warp.
        few = 2 if generous else 1
        block = (few, few, 1) if atoms & {*THREAD[1:]} else (32, 1, 1)
    for rank, (z, y, x) in enumerate(product(*map(range, reversed(block)))):
        yield {THREAD[0]: x, THREAD[1]: y, THREAD[2]: z, _LANE: rank % 32}


def describe(witness: Assignment, expr: Expr) -> str:
    """Such as " for thread 4 in iteration 2", naming only what the expression depends on."""
    text = ""
    if any(map(is_thread, expr.atoms)):
        x, y, z = (witness[axis] for axis in THREAD)
        text = f" for thread {(x, y, z) if y or z else x}"
    iterations = [
        str(value) for atom, value in witness.items() if atom.op == "counter" and atom in expr.atoms
    ]
    return text + (f" in iteration {', '.join(iterations)}" if iterations else "")
