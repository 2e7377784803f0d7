"""The building blocks of an explanation, and of any view that shows code."""

import re
from collections.abc import Iterable, Iterator

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cudabuiltins.report.frames import labelled
from cudabuiltins.report.words import counted, printable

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
        yield code(self._text, options.max_width)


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


def code(text: str, width: int, flowing: bool = False) -> Text:
    """A call or an instruction. If it does not fit a line, it flows on or has one operand to a line."""
    text = printable(text)
    parts = [text] if flowing or len(text) <= width or text.endswith("()") else list(_operands(text))
    lines = [line for index, part in enumerate(parts) for line in _folded(part, width, 1 if index else 0)]
    shown = Text("\n".join(lines))
    for pattern, style in _CODE_STYLES:
        shown.highlight_regex(pattern, style)
    return shown


def _operands(text: str) -> Iterator[str]:
    head = re.match(r"(?:%\w+ = )?(?:call \w+ )?[@\w.:]+(?:<.*?>)?[( ]", text)
    start, depth = head.end() if head else 0, 0
    if head:
        yield head[0].rstrip()
    for index in range(start, len(text)):
        depth += (text[index] in "([{") - (text[index] in ")]}")
        if (text[index] == "," and depth == 0) or index == len(text) - 1:
            yield text[start : index + 1].strip()
            start = index + 1


def _folded(part: str, width: int, indent: int) -> Iterator[str]:
    """Break at a space if possible, and otherwise after a dot or an underscore."""
    line = " " * indent
    for word in re.findall(r"\S+\s*", part):
        fits = len(word.rstrip()) < width
        pieces = [word] if fits else re.findall(r"[._]*[^._]+[._]*|.+", word)
        for piece in pieces:
            if len(line + piece.rstrip()) > width and line.strip():
                yield line.rstrip()
                line = " " * (1 + indent)
            line += piece
    yield line.rstrip()
