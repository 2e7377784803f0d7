"""Tells whether `##` could paste the name of an operation together.

Every piece of a pasted name is a word in the arguments of a macro that pastes, or in the body of a macro that
those lead to. If no name can be spelt with those words, none is pasted.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from cudabuiltins.isa.builtins import BUILTINS
from cudabuiltins.isa.library import function_names
from cudabuiltins.model.source import Source, once_per_source
from cudabuiltins.readers.cuda.text.lexing import REST_OF_LINE, code_of, statement_end, without_directives

_MACRO = re.compile(rb"define[ \t]+(?P<name>\w+)(?:\((?P<parameters>[^)]*)\))?(?P<body>%s)" % REST_OF_LINE)
_PASTE = re.compile(rb"\w[\s\\]*(?:##|%:%:)")
_WORD = re.compile(rb"\w+")
_OPENS = re.compile(rb"\s*\(")


class _Macro(NamedTuple):
    name: bytes
    words: frozenset[bytes]  # of its body, without its parameters
    pastes: bool


def may_paste_operation(users: Sequence[Source], unit: Sequence[Source]) -> bool:
    """Whether the code of some files might, with the macros of their whole translation unit."""
    if not any(macro.pastes for source in unit for macro in _macros(source)):
        return False
    macros = [macro for source in unit for macro in _macros(source)]
    pasting = _leading_to_paste(macros)
    words = {word for source in users for word in _words_of_uses(source, pasting)}
    while more := set().union(*(macro.words for macro in macros if macro.name in words)) - words:
        words |= more
    return any(_can_spell(name, words) for name in _operation_names())


@once_per_source
def _macros(source: Source) -> list[_Macro]:
    found = []
    for macro in _MACRO.finditer(code_of(source)) if b"define" in source.data else ():
        words = frozenset(_WORD.findall(macro["body"])).difference(_WORD.findall(macro["parameters"] or b""))
        found.append(_Macro(macro["name"], words, _PASTE.search(macro["body"]) is not None))
    return found


def _leading_to_paste(macros: list[_Macro]) -> frozenset[bytes]:
    names = {macro.name for macro in macros if macro.pastes}
    while more := {macro.name for macro in macros if not names.isdisjoint(macro.words)} - names:
        names |= more
    return frozenset(names)


def _words_of_uses(source: Source, macros: frozenset[bytes]) -> Iterator[bytes]:
    """Each of these macros that a file's code uses, and the words of its arguments."""
    used = macros.intersection(_words(source))
    if not used:
        return
    code = without_directives(code_of(source))
    for use in re.finditer(rb"\b(?:%s)\b" % b"|".join(used), code):
        end = use.end()
        while _OPENS.match(code, end):
            end = statement_end(code, end)
        yield from _WORD.findall(code, use.start(), end)


@once_per_source
def _words(source: Source) -> frozenset[bytes]:
    return frozenset(_WORD.findall(source.data))


@cache
def _operation_names() -> list[bytes]:
    """The names that make an operation, or bring those of `cuda::ptx` into reach."""
    others = ("asm", "__asm", "__asm__", "ptx", "experimental")
    return [name.encode() for name in (*BUILTINS, *function_names(), *others)]


def _can_spell(name: bytes, words: set[bytes]) -> bool:
    """Whether two or more of the words make up the name."""
    ends = {end for end in range(1, len(name)) if name[:end] in words}
    for start in range(1, len(name)):
        if start in ends:
            ends.update(end for end in range(start + 1, len(name) + 1) if name[start:end] in words)
    return len(name) in ends
