"""Markdown in which no text of a user's can become a link, an image or HTML."""

import re

from cudabuiltins.report.words import printable

_MARKUP = re.compile(r"[\\`*_\[\]<>&!#|~$]")


def code(text: str) -> str:
    text = printable(" ".join(text.split()))
    if "`" not in text:
        return f"`{text}`" if text else ""
    fence = _fence(text, 1)
    return f"{fence} {text} {fence}"


def block(language: str, lines: list[str]) -> str:
    text = "\n".join(printable(line.expandtabs(1)) for line in lines)
    fence = _fence(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def prose(text: str) -> str:
    """A sentence of this package's, in which what stands between backticks is code."""
    parts = re.split(r"`([^`]+)`(?!`)", text)
    return "".join(code(part) if at % 2 else _escaped(part) for at, part in enumerate(parts))


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))


def _fence(text: str, shortest: int) -> str:
    """More backticks than stand together anywhere in a text."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])
