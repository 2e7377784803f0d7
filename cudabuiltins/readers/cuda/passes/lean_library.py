"""Tells when a file needs all of the C++ library.

A parse starts with a lean one, at under half the cost: no header brings in another that it does not need, and
what C++20 added is left out unless an option names the standard. An error about a name in `std` brings
in the whole library. What it can get wrong is code that compiles either way and means something else, such as
a test of `__cpp_lib_span`.
"""

import re

from cudabuiltins.model.site import Side
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.files import Diagnostic
from cudabuiltins.readers.cuda.scan.includes import Includes
from cudabuiltins.readers.cuda.values.call_graph import CallGraph

_HEADERS_OF_CPP20 = frozenset(
    {"bit", "compare", "concepts", "coroutine", "format", "numbers", "ranges", "source_location", "span"}
)
_ABSENT = re.compile(r"named '\w+' in (?:namespace )?'std\b|undefined template 'std::|include <compare>")
#: The whole library lacks these too, or they cannot bear on device code.
_HOST_ONLY = re.compile(
    r"mutex|lock|thread|future|promise|'async'|condition_variable|once|filesystem|regex|locale|stream|ios|getline"
    r"|random_device|'to(?:upper|lower)'"
)


def includes_cpp20(includes: Includes) -> bool:
    return not _HEADERS_OF_CPP20.isdisjoint(includes.missing)


def fell_short(graph: CallGraph, checked_files: frozenset[str]) -> bool:
    """Whether the whole library might mend an error that matters."""
    for error in graph.files.own_errors:
        is_absent = _ABSENT.search(error.text) and not _HOST_ONLY.search(error.text)
        if is_absent and not _is_harmless(graph, checked_files, error):
            return True
    return _needs_constexpr(graph)


def _needs_constexpr(graph: CallGraph) -> bool:
    """Whether a constant expression failed inside the library, much of which C++20 made `constexpr`."""
    for where, notes in graph.files.unit.notes_on("constant expression"):
        paths = (lc.file_name(lc.file_position(note)[0]) for note in notes)
        if lc.file_position(where)[0] in graph.files.checked and any(
            path.startswith(lc.NATIVE) for path in paths
        ):
            return True
    return False


def _is_harmless(graph: CallGraph, checked_files: frozenset[str], error: Diagnostic) -> bool:
    """Whether an error lies in a plain host function of a header that is checked in its own right."""
    files = graph.files
    if error.file in files.checked or files.real[error.file] not in checked_files:
        return False
    around = graph.around(error.file, error.offset)
    return bool(around) and all(each.is_plain and each.side is Side.HOST for each in around)
