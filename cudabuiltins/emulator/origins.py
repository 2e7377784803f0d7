"""Tells which source line each instruction of a running kernel came from."""

from collections.abc import Iterator

from cudabuiltins.emulator.causes.faults import Origin
from cudabuiltins.model.source import Source, Span, as_written, decode, decode_path
from cudabuiltins.ptx.syntax import Instruction, Loc, Module
from cudabuiltins.toolchain.toolkit import is_nvidia_header

_MOST_NOTES = 3


class Origins:
    """A compiled kernel's findings stand at its own source lines, and those of a `.ptx` file in that file."""

    def __init__(self, source: Source, module: Module, compiled: bool) -> None:
        self._source, self._compiled = source, compiled
        names = {number: decode_path(name) for number, name in module.files.items()}
        self._files = {number: as_written(name, source.path) for number, name in names.items()}
        self._last = Origin(Span(source.path, 1, 1))
        self._known: dict[tuple[Loc | None, ...], Origin | None] = {}

    def __call__(self, chain: list[Instruction]) -> Origin:
        """The origin of an instruction, given it and then the calls that lead to it."""
        places = tuple(each.loc for each in chain)
        if not self._compiled:
            return self._in_ptx(chain[0], places)
        if places not in self._known:
            self._known[places] = self._in_source(places)
        # An instruction that the compiler gives no line keeps that of the one before.
        self._last = self._known[places] or self._last
        return self._last

    def _in_ptx(self, instruction: Instruction, places: tuple[Loc | None, ...]) -> Origin:
        own = self._source.span(instruction.start, instruction.end)
        if not self._source.is_saved:
            text = " ".join(decode(self._source.data[instruction.start : instruction.end]).split())
            return Origin(
                own, ((own, f"this is `{text}`; build with `-lineinfo` to see the source's lines"),)
            )
        outer = list(self._spans(places))[::-1][:_MOST_NOTES]
        return Origin(own, tuple((span, "compiled from this line") for span in outer))

    def _in_source(self, places: tuple[Loc | None, ...]) -> Origin | None:
        """The kernel's own line, and those that lead on from it: in its file, or else a library's last."""
        spans = list(self._spans(places))
        if not spans:
            return None
        *inner, outermost = spans
        beside = [span for span in reversed(inner) if span.file == outermost.file]
        in_library = [span for span in inner if not is_nvidia_header(span.file)]
        shown = beside[:_MOST_NOTES] or in_library[:_MOST_NOTES][::-1] or inner[:1]
        return Origin(outermost, tuple((span, "through this line") for span in shown))

    def _spans(self, places: tuple[Loc | None, ...]) -> Iterator[Span]:
        for loc in places:
            while loc:
                if loc.line and loc.file in self._files:
                    yield Span(self._files[loc.file], loc.line, max(loc.column, 1))
                loc = loc.inlined_at
