"""Shows the calls in PTX, LLVM IR and MLIR, where a callee is previewed by itself and not inlined."""

from collections.abc import Iterable

from cudabuiltins.codegen.outline import Entry, levels_of
from cudabuiltins.model.site import Frame, Function, Site, Spelling


def with_callees(functions: Iterable[Function], calls: list[Frame]) -> set[Function]:
    """Some functions, and all that they call, however indirectly."""
    callees: dict[Function, list[Function]] = {}
    for call in calls:
        callees.setdefault(call.caller, []).append(call.callee)
    reached = set(functions)
    pending = list(reached)
    while pending:
        new = set(callees.get(pending.pop(), ())) - reached
        reached |= new
        pending += new
    return reached


def entry_of_call(call: Frame) -> Entry | None:
    """The remark that stands in the place of a call, unless no thread reaches that."""
    name = call.callee.name
    place = Site(
        call.span, Spelling.LLVM, name, "call", None, (), None, call.caller, enclosures=call.enclosures
    )
    levels = levels_of(place)
    if levels is None:
        return None
    return Entry(place, levels, None, f"Line {call.span.line} calls `{name}`, which is shown by itself.")
