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
            note = f"this is `{text}`; build with `-lineinfo` to see the source's lines"
            return Origin(own, ((own, note),), is_ptx=True)
        sources = tuple(self._spans(places))[::-1]
        notes = tuple((span, "compiled from this line") for span in sources[:_MOST_NOTES])
        return Origin(own, notes, compiled_from=sources, is_ptx=True)

    def _in_source(self, places: tuple[Loc | None, ...]) -> Origin | None:
        spans = list(self._spans(places))
        if not spans:
            return None
        outermost, *inner = reversed(spans)
        own = (
            inner
            if is_nvidia_header(outermost.file)
            else (each for each in inner if not is_nvidia_header(each.file))
        )
        return Origin(outermost, calls=tuple(own))

    def _spans(self, places: tuple[Loc | None, ...]) -> Iterator[Span]:
        for loc in places:
            while loc:
                if loc.line and loc.file in self._files:
                    yield Span(self._files[loc.file], loc.line, max(loc.column, 1))
                loc = loc.inlined_at
