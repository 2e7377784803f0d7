from collections.abc import Iterator
from math import inf

from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.cases import Case, cases
from cudabuiltins.model.expr import Expr, binary
from cudabuiltins.model.feasibility import is_feasible
from cudabuiltins.model.linear import linear
from cudabuiltins.model.ranges import facts_of
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.model.witness import is_varying
from cudabuiltins.rules.base import Fault, Stage, rule
from cudabuiltins.rules.proofs import breach, value_of


@rule(Severity.WARNING, Stage.VALUES, Role.SRC_SIZE)
def unbounded_src_size(site: Site, _: Target) -> Iterator[Fault]:
    """A `src_size` is a remainder that no clamp or guard bounds on both sides.

    What is left of the input is too large before the last tile, and negative after it. Either is undefined.

    ```cuda bad
    int left = 4 * (n - 4 * (int)threadIdx.x);
    __nvvm_cp_async_cg_shared_global_16(dst, src, min(left, 16));
    ```
    ```cuda good
    int left = 4 * (n - 4 * (int)threadIdx.x);
    __nvvm_cp_async_cg_shared_global_16(dst, src, max(0, min(left, 16)));
    ```
    """
    value, size = value_of(site, Role.SRC_SIZE), site.size
    if value is None or size is None or breach(site, value.int32, 0, size):
        return
    for case in cases(value.int32, site.guards):
        if ends := _open_ends(case, size):
            message = f"`src_size` is a remainder, and nothing keeps it from going {' or '.join(ends)}"
            yield Fault(message, f"clamp it as a signed number: `max(0, min(bytes, {size}))`", value)
            return


def _open_ends(case: Case, size: int) -> list[str]:
    facts = facts_of(case.conditions)
    if not _is_remainder(case.expr) or any(_may_bound(guard, case.expr) for guard in facts.guards):
        return []
    known = facts.range(case.expr)
    ends = {"below 0": known.low == -inf, f"above {size}": known.high == inf}
    return [end for end, is_open in ends.items() if is_open and is_feasible(case.conditions)]


def _is_remainder(expr: Expr) -> bool:
    """Whether an expression is a total less a position in it, perhaps scaled or clamped."""
    terms = linear(expr).terms
    added = [term for term, factor in terms.items() if factor > 0]
    taken = [term for term, factor in terms.items() if factor < 0]
    if added and taken:
        return _are_independent(added, taken)
    return any(_is_remainder(arg) for term in terms if term.op in ("min", "max") for arg in term.args)


def _are_independent(added: list[Expr], taken: list[Expr]) -> bool:
    """Whether both sides are followed and unrelated. `n - n / 16 * 16` is bounded by itself."""
    total, position = (frozenset[Expr]().union(*(term.atoms for term in side)) for side in (added, taken))
    if any(atom.op == "unknown" for atom in total) or not all(atom.is_understood for atom in position):
        return False
    if any(atom.op == "load" and any(map(is_varying, atom.atoms)) for atom in position):
        return False
    # Two members of one parameter have its address in common, and are still two numbers.
    shared = (
        atom
        for atom in total & position
        if atom.op != "param_address" and not getattr(atom.data, "pointer", False)
    )
    return not any(shared)


def _may_bound(guard: Expr, expr: Expr) -> bool:
    """Whether a guard may bound an expression in a way that ranges do not follow."""
    if guard.op == "loop":
        return False
    if any(atom.op in ("unknown", "load") for atom in guard.atoms - expr.atoms):
        return True
    terms = linear(binary("sub", *guard.args)).terms if guard.op in ("lt", "le", "eq") else {}
    sizes = {atom for atom in expr.atoms if not is_varying(atom) and atom.op != "special"}
    return bool(guard.atoms & sizes) and terms.keys() not in [
        linear(part).terms.keys() for part in expr.walk()
    ]
