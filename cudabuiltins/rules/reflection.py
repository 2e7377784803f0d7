"""Finds the operations that a test of `__nvvm_reflect` keeps from the target."""

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.expr import REFLECTED_ARCH, ZERO, Rewriter, const
from cudabuiltins.model.site import Reading, Site, Spelling


def removed_by_reflection(reading: Reading, target: Target) -> set[int]:
    """The identities of the sites that no call reaches. Clang refuses a builtin before it folds any test."""
    if target.arch is None or not any(map(_is_under_reflection, reading.views)):
        return set()
    folded = Rewriter({REFLECTED_ARCH: const(10 * target.arch.number)})
    removed, kept = set[int](), set[int]()
    for view in reading.views:
        is_removed = _is_under_reflection(view) and ZERO in map(folded, view.guards)
        (removed if is_removed and view.spelling is not Spelling.BUILTIN else kept).add(id(view.origin))
    return removed - kept


def _is_under_reflection(view: Site) -> bool:
    return any(REFLECTED_ARCH in guard.atoms for guard in view.guards)
