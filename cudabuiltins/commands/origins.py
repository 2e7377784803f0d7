"""Tells which source line each instruction of a running kernel came from."""

import os
from collections.abc import Iterator

from cudabuiltins.emulator.causes.faults import Origin
from cudabuiltins.model.source import Source, Span, decode_path
from cudabuiltins.ptx.syntax import Instruction, Loc, Module

_MOST_NOTES = 3


class Origins:
    """A compiled kernel's findings stand at its own source lines, and those of a `.ptx` file in that file."""

    def __init__(self, source: Source, module: Module, compiled: bool) -> None:
        self._source, self._compiled = source, compiled
        names = {number: decode_path(name) for number, name in module.files.items()}
        self._files = {number: _as_written(name, source.path) for number, name in names.items()}
        self._last = Origin(Span(source.path, 1, 1))

    def __call__(self, chain: list[Instruction]) -> Origin:
        """The origin of an instruction, given it and then the calls that lead to it."""
        spans = [span for each in chain for span in self._spans(each.loc)]
        if not self._compiled:
            own = self._source.span(chain[0].start, chain[0].end)
            return Origin(own, tuple((span, "compiled from this line") for span in spans[::-1][:_MOST_NOTES]))
        if spans:  # An instruction that the compiler gives no line keeps that of the one before.
            *inner, outermost = spans
            in_main_file = [span for span in reversed(inner) if span.file == self._source.path]
            shown = in_main_file[:_MOST_NOTES] or inner[:1]
            self._last = Origin(outermost, tuple((span, "through this line") for span in shown))
        return self._last

    def _spans(self, loc: Loc | None) -> Iterator[Span]:
        while loc:
            if loc.line and loc.file in self._files:
                yield Span(self._files[loc.file], loc.line, max(loc.column, 1))
            loc = loc.inlined_at


def _as_written(name: str, main: str) -> str:
    """A path as the user would write it. A compiler makes every path absolute."""
    if os.path.realpath(name) == os.path.realpath(main):
        return main
    return name if os.path.isabs(main) else name.removeprefix(os.path.join(os.getcwd(), ""))
