"""Tells when a file needs all of the C++ library.

A parse starts with a lean one, at under half the cost: no header brings in another that it does not need, and
what C++20 added is left out unless an option names the standard.
"""

import re

from cudabuiltins.readers.cuda.files import Files
from cudabuiltins.readers.cuda.reach import Reach

_HEADERS_OF_CPP20 = frozenset(
    {"bit", "compare", "concepts", "coroutine", "format", "numbers", "ranges", "source_location", "span"}
)
_ABSENT = re.compile(r"named '\w+' in (?:namespace )?'std\b|undefined template 'std::|include <compare>")
#: The whole library lacks these too, or they cannot bear on device code.
_HOPELESS = re.compile(
    r"mutex|lock|thread|future|promise|'async'|condition_variable|once|filesystem|regex|locale|stream|ios|getline"
    r"|'to(?:upper|lower)'"
)


def includes_cpp20(reach: Reach) -> bool:
    return not _HEADERS_OF_CPP20.isdisjoint(reach.missing)


def fell_short(files: Files) -> bool:
    """Whether the whole library might mend an error. C++20 made much of it `constexpr`."""
    return any(
        (_ABSENT.search(text) and not _HOPELESS.search(text))
        or (file in files.subjects and "constant expression" in text and b"std::" in source.data)
        for file, source in files.own.items()
        for _, text in files.errors.get(file, ())
    )
