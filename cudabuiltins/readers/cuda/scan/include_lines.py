"""Reads the `#include` lines of one file, however they are spelt and whatever `#if` they are under."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.model.source import Source, decode
from cudabuiltins.readers.cuda.text.lexing import code_of

_GAP = rb"(?:[ \t]++|\\\r?\n|/\*(?s:.*?)\*/)*+"
_OPERAND = (
    rb'(?:"(?P<quoted>[^"\r\n\0]*)"|<(?P<angled>[^>\r\n\0]*)>|(?P<macro>\w+)(?:\((?P<argument>[^()]*)\))?)'
)
_DIRECTIVE = rb"%s(?:include(?P<next>_next)?|import)\b%s%s" % (_GAP, _GAP, _OPERAND)
_DIRECTIVES = (re.compile(b"#" + _DIRECTIVE), re.compile(b"%:" + _DIRECTIVE))
#: Libraries wrap `__has_include` in macros that are named like it.
_TESTS = [
    re.compile(rb"%s(?P<next>_next|_NEXT)?\w*%s\(%s%s" % (word, _GAP, _GAP, _OPERAND))
    for word in (b"has_include", b"HAS_INCLUDE")
]
_WRAPS_TEST = re.compile(rb"define[ \t]+\w*has_include", re.IGNORECASE)
_DEFINITION = rb"define[ \t]+%s\b(?:\((?P<parameter>[^()]*)\))?(?P<body>[^\r\n]*)"
_LITERAL_BODY = re.compile(rb'\s*(?:"(?P<quoted>[^"\0]*)"|<(?P<angled>[^>\0]*)>)\s*(?://.*|/\*.*)?')


class Include(NamedTuple):
    name: str
    quoted: bool
    #: Whether it is an `#include_next`, which may take any header of that name.
    next: bool = False


class MacroInclude(NamedTuple):
    """An `#include MACRO` or an `#include MACRO(argument)`."""

    macro: str
    argument: str


class IncludeLines(NamedTuple):
    names: tuple[Include, ...] = ()
    macros: tuple[MacroInclude, ...] = ()
    #: False if the file has a test of a header whose name the text does not show.
    complete: bool = True


def include_lines(source: Source) -> IncludeLines:
    names, macros, complete = [], [], True
    for match in (match for pattern in (*_DIRECTIVES, *_TESTS) for match in pattern.finditer(source.data)):
        if not match["macro"]:
            names.append(_literal(match)._replace(next=bool(match["next"])))
        elif code_of(source)[match.start()] == ord(" "):
            continue  # It is prose in a comment.
        elif match.re in _DIRECTIVES:
            macros.append(MacroInclude(decode(match["macro"]), os.fsdecode(match["argument"] or b"").strip()))
        elif not _WRAPS_TEST.search(source.data, source.data.rfind(b"\n", 0, match.start()) + 1, match.end()):
            complete = False
    return IncludeLines(tuple(names), tuple(macros), complete)


def expansions(use: MacroInclude, data: bytes) -> Iterator[Include | None]:
    """The header that each definition of the macro in some text names. None where it is no plain name."""
    if use.macro.encode() not in data:
        return
    for definition in re.finditer(_DEFINITION % use.macro.encode(), data):
        body = _LITERAL_BODY.fullmatch(definition["body"])
        parameter = decode(definition["parameter"] or b"").strip()
        if body is None or not re.fullmatch(r"\w*", parameter):
            yield None
            continue
        name, quoted, _ = _literal(body)
        if parameter and not quoted:
            name = re.sub(rf"\b{parameter}\b", lambda _: use.argument, name)
        yield Include(name, quoted)


def _literal(match: re.Match[bytes]) -> Include:
    quoted = match["quoted"] is not None
    return Include(os.fsdecode(match["quoted"] if quoted else match["angled"]), quoted)
