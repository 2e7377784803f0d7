"""Tells when a file needs all of the C++ library.

A parse starts with a lean one, at under half the cost: no header brings in another that it does not need, and
what C++20 added is left out unless an option names the standard.
"""

import re

from cudabuiltins.model.site import Side
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.scan.includes import Reach
from cudabuiltins.readers.cuda.values.routines import Routines

_HEADERS_OF_CPP20 = frozenset(
    {"bit", "compare", "concepts", "coroutine", "format", "numbers", "ranges", "source_location", "span"}
)
_ABSENT = re.compile(r"named '\w+' in (?:namespace )?'std\b|undefined template 'std::|include <compare>")
#: The whole library lacks these too, or they cannot bear on device code.
_HOPELESS = re.compile(
    r"mutex|lock|thread|future|promise|'async'|condition_variable|once|filesystem|regex|locale|stream|ios|getline"
    r"|random_device|'to(?:upper|lower)'"
)


def includes_cpp20(reach: Reach) -> bool:
    return not _HEADERS_OF_CPP20.isdisjoint(reach.missing)


def fell_short(routines: Routines, others: frozenset[str]) -> bool:
    """Whether the whole library might mend an error that matters. C++20 made much of it `constexpr`."""
    files = routines.files
    absent = [
        (file, offset)
        for file, offset, text in files.own_errors
        if _ABSENT.search(text) and not _HOPELESS.search(text)
    ]
    if not all(_is_harmless(routines, others, file, offset) for file, offset in absent):
        return True
    return any(
        lc.file_position(where)[0] in files.subjects
        and any(lc.file_name(lc.file_position(note)[0]).startswith(lc.NATIVE) for note in notes)
        for where, notes in files.unit.notes_on("constant expression")
    )


def _is_harmless(routines: Routines, others: frozenset[str], file: int, offset: int) -> bool:
    """What a header's plain host function launches is seen when that header is checked in its own right."""
    files = routines.files
    elsewhere = file not in files.subjects and files.real[file] in others
    around = routines.around(file, offset) if elsewhere else []
    return bool(around) and all(each.is_plain and each.side is Side.HOST for each in around)
