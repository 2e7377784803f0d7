"""The building blocks of an explanation, and of any view that shows code."""

import re
from collections.abc import Iterable, Iterator

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cudabuiltins.report.frames import labelled
from cudabuiltins.report.words import counted, printable

_HANG = "  "
_CODE_STYLES = (
    (r"(?<![\w.%])-?\d+\b(?!\) %)", "magenta"),
    (r"%\w+", "cyan"),
    (r"\b(?:call|void|ptr|i\d+|addrspace\(\d\))", "dim"),
)


class Prose:
    def __init__(self, text: str, style: str = "") -> None:
        self._text, self._style = text, style

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return labelled(Text(), self._text, options.max_width, self._style)


class Code:
    def __init__(self, text: str) -> None:
        self._text = text

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        return code_lines(self._text, options.max_width)


def title(text: str) -> Text:
    return Text(printable(text), "bold underline")


def section(heading: str, *parts: RenderableType) -> Group:
    return Group(Text(), Text(heading, "bold"), Padding(Group(*parts), (0, 0, 0, 2), expand=False))


def pairs(rows: Iterable[tuple[str, str | RenderableType]]) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="cyan", overflow="fold", max_width=32)
    table.add_column(overflow="fold")
    for name, meaning in rows:
        table.add_row(Text(printable(name)), Prose(meaning) if isinstance(meaning, str) else meaning)
    return table


def byte_picture(size: int, read: int, caption: str) -> Group:
    """Which bytes of a copy come from the source, and which are filled with zeros."""
    copied = "".join(f"{f's{index}':>4}" for index in range(read))
    return Group(
        Prose(f"{caption}: {counted(read, 'byte')} copied, {size - read} zero-filled."),
        Text.assemble("global ", (copied, "black on green"), (f"{'--':>4}" * (size - read), "dim")),
        Text.assemble("       ", (f"{'v':>4}" * read, "green")),
        Text.assemble(
            "shared ", (copied, "black on green"), (f"{'00':>4}" * (size - read), "black on yellow")
        ),
    )


def code_lines(text: str, width: int) -> Iterator[Text]:
    """A call or an instruction, broken between operands if that will do and never within a token."""
    lines = [""]
    for piece in _pieces(printable(text), width - len(_HANG)):
        if len(lines[-1] + piece.rstrip()) > width and lines[-1].strip():
            lines.append(_HANG)
        lines[-1] += piece
    for line in lines:
        shown = Text(line.rstrip())
        for pattern, style in _CODE_STYLES:
            shown.highlight_regex(pattern, style)
        yield shown


def _pieces(text: str, width: int) -> Iterator[str]:
    """The parts after which a line may end: the operands, or the words of one that is too long."""
    for operand in re.split(r"(?<=, )|(?<=; )|(?<=\w\()(?![\d)])", text):
        yield from [operand] if len(operand) <= width else re.findall(r"\S+\s*", operand)
