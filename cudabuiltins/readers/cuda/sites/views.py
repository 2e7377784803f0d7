"""Limits how many views of operations are carried out to their callers.

Wrappers that each call the next twice would double the views at every level. A view that is not carried
is judged where it is. If it would have taken values from its callers, it is listed as a gap too.
"""

from cudabuiltins.model.expr import OPAQUE, Expr, truth, unknown
from cudabuiltins.model.site import Function, Gap, Site

PER_CALL, PER_UNIT = 1024, 100_000


class ViewBudget:
    def __init__(self) -> None:
        self._left = PER_UNIT
        self._refused: set[Function] = set()
        self._carried: dict[Function, list[Site]] = {}
        #: The views that were not carried, and the gaps that this leaves.
        self.dropped: list[Site] = []
        self.gaps: dict[Gap, None] = {}

    def carry(self, callee: Function, views: list[Site]) -> list[Site]:
        """The callee's views that one call of it takes along."""
        if callee not in self._carried:
            if len(views) > PER_CALL:
                views = sorted(views, key=lambda view: not _takes_arguments(view))
                self._drop(views[PER_CALL:], f"`{callee.name}` reaches more than {PER_CALL:,} operations")
            self._carried[callee] = views[:PER_CALL]
        carried = self._carried[callee]
        # A call that adds a single view costs no more than the text that spells it.
        self._left -= max(len(carried) - 1, 0)
        if self._left >= 0 or len(carried) <= 1:
            return carried
        if callee not in self._refused:
            self._refused.add(callee)
            self._drop(carried, f"the file's calls reach more than {PER_UNIT:,} operations")
        return []

    def _drop(self, views: list[Site], limit: str) -> None:
        doubt = truth(unknown())  # The callers might have ruled any particular case out.
        for view in views:
            guards = (doubt, *view.guards)
            self.dropped.append(view._replace(guards=guards, inner=view.inner or view, is_cut_off=True))
            if _takes_arguments(view):
                span = view.frames[-1].span if view.frames else view.span
                reason = (
                    f"it was judged without its callers' values, as {limit}; unroll less of it by templates"
                )
                self.gaps[Gap(span, reason, key=None, blocking=True)] = None


def _takes_arguments(view: Site) -> bool:
    return any(_uses_parameter(operand.value.expr) for operand in view.operands)


def _uses_parameter(expr: Expr) -> bool:
    """What is read from memory stays unknown, whatever a caller passes."""
    if expr.op in ("param", "param_address", "capture"):
        return True
    return expr.op not in OPAQUE and any(map(_uses_parameter, expr.args))
