"""Draws findings as source frames, with carets, notes and help."""

import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from types import MappingProxyType

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from cudabuiltins.commands.one_file import source_of
from cudabuiltins.model.errors import Error
from cudabuiltins.model.results import Finding, Related, Severity
from cudabuiltins.report.words import printable

COLOURS = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow", Severity.NOTE: "bold cyan"}
_GUTTER = "bold blue"
_TAB = "    "
#: Stands for a space at which no line may break. `printable` leaves none in any text.
_GLUE = "\0"

#: Gives a line of a file, by its path and number.
Lines = Callable[[str, int], str]


def lines_on_disk(unsaved: Mapping[str, bytes] = MappingProxyType({})) -> Lines:
    read = lru_cache(maxsize=64)(lambda path: source_of(path, unsaved.get(path)))

    def line(path: str, number: int) -> str:
        with suppress(Error):
            return read(path).line(number)
        return ""

    return line


def labelled(
    label: Text, body: str, width: int, style: str = "", indent: int | None = None
) -> Iterator[Text]:
    """A label and a text that wraps under itself, or under `indent`. Code in backticks is coloured."""
    hang = " " * (label.cell_len if indent is None else indent)
    body = printable(body)
    # A compiler's message stays on one line if it can, so that a search finds it.
    below = indent is not None and label.cell_len + len(body) > width >= len(hang) + len(body)
    first = "\n" + hang if below else ""
    lines = [body] if below else _wrapped(body, width, label.cell_len, len(hang))
    text = Text(first + f"\n{hang}".join(lines), style)
    text.highlight_regex(re.compile(r"(?<=`)[^`\s][^`]*(?=`(?!\w))"), "cyan")
    for line in Text.assemble(label, text).split():
        line.rstrip()
        yield line


def _wrapped(text: str, width: int, first: int, hang: int) -> list[str]:
    """Wrap a text. No line starts with `::`, which GitHub Actions would read as a command."""
    lines = textwrap.wrap(
        re.sub(r" +(?=::)", lambda spaces: _GLUE * len(spaces[0]), text),
        max(width, hang + 20),
        initial_indent=" " * first,
        subsequent_indent=" " * hang,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.lstrip().replace(_GLUE, " ") for line in lines]


class Frame:
    """One finding."""

    def __init__(self, finding: Finding, lines: Lines) -> None:
        self._finding = finding
        self._lines = lines
        self._margin = len(str(max([finding.line, *(note.line for note in finding.related)])))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return self.rows(options.max_width)

    def rows(self, width: int) -> Iterator[Text]:
        finding, colour = self._finding, COLOURS[self._finding.severity]
        label = Text.assemble((f"{finding.severity}[{finding.rule}]", colour), (": ", "bold"))
        yield from labelled(label, finding.message, width, "bold", indent=2)
        yield from self._excerpt(finding, "^", colour, width)
        for note in finding.related:
            if note.is_brief:
                yield self._step(note, width)
                continue
            yield from labelled(Text.assemble(("note", "bold green"), ": "), note.message, width)
            yield from self._excerpt(note, "-", _GUTTER, width)
        for name, text in (("targets", ", ".join(finding.targets or ())), ("help", finding.help)):
            if text:
                yield from labelled(Text.assemble(self._gutter("", "="), (name, "bold"), ": "), text, width)
        yield Text()

    def _step(self, note: Related, width: int) -> Text:
        """One line, with as much of the code as there is room for."""
        is_beside = note.file == self._finding.file
        where = printable(f"line {note.line}" if is_beside else f"{note.file}:{note.line}")
        row = Text.assemble(self._gutter("", "="), f"{note.message} ", where)
        code = printable(
            self._lines(note.file, note.line)[note.column - 1 :][: note.length].replace("\t", " ")
        )
        room = width - row.cell_len - 2
        if code and room >= 16:
            row.append(f": {code if cell_len(code) <= room else _head(code, room - 3) + '...'}", "dim")
        return row

    def _gutter(self, number: object = "", bar: str = "|") -> Text:
        return Text.assemble((f"{number:>{self._margin}} {bar}", _GUTTER), " ")

    def _excerpt(self, place: Finding | Related, mark: str, colour: str, width: int) -> Iterator[Text]:
        where = printable(f"{place.file}:{place.line}:{place.column}")
        yield Text.assemble((f"{'':{self._margin}}--> ", _GUTTER), where)
        line = self._lines(place.file, place.line)
        if not line.strip():
            return
        start, end = place.column - 1, place.column - 1 + place.length
        before, marked, after = (
            printable(part.replace("\t", _TAB))
            for part in (line[:start], line[start:end], line[end:].rstrip())
        )
        before, marked, after = _fitted(before, marked, after, room=max(width - self._margin - 3, 20))
        yield Text.assemble((f"{'':{self._margin}} |", _GUTTER))
        yield Text.assemble(self._gutter(place.line), before, (marked, "bold"), after)
        yield Text.assemble(self._gutter(), " " * cell_len(before), (mark * max(cell_len(marked), 1), colour))


def _fitted(before: str, marked: str, after: str, room: int) -> tuple[str, str, str]:
    """Cut a line down to the room that there is, keeping the marked part in sight."""
    if cell_len(before + marked + after) <= room:
        return before, marked, after
    before = before.lstrip()
    spare = max(room - cell_len(marked) - min(cell_len(after), 8), 12)
    if cell_len(before) > spare:
        before = "..." + _head(before[::-1], spare - 3)[::-1]
    room -= cell_len(before)
    if cell_len(marked + after) > room:
        kept = _head(marked + after, room - 3)
        marked, after = kept[: len(marked)], kept[len(marked) :] + "..."
    return before, marked, after


def _head(text: str, cells: int) -> str:
    text = text[:cells]
    while cell_len(text) > cells:
        text = text[:-1]
    return text
