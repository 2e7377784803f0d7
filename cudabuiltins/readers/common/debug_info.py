"""Notes that name the source lines which a module was compiled from."""

from collections.abc import Iterable

from cudabuiltins.model.source import Span


def origin_notes(places: Iterable[Span | None]) -> tuple[tuple[Span, str], ...]:
    """The notes for an operation's own line and then each call that inlined it. A place may be unknown."""
    return tuple(
        (place, "inlined here" if depth else "compiled from this line")
        for depth, place in enumerate(places)
        if place
    )
