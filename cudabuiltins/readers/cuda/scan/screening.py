"""Tells from text alone that a file cannot reach an asynchronous operation, which spares its parse."""

import os
import re
from functools import lru_cache

from cudabuiltins.isa.builtins import FAMILY
from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.clang.files import included_source
from cudabuiltins.readers.cuda.clang.prelude import foreign_folders, is_provided
from cudabuiltins.readers.cuda.markers import WRAPPER_NAME, may_hold_operations, without_inert_text
from cudabuiltins.readers.cuda.scan.includes import Reach
from cudabuiltins.readers.cuda.scan.outline import Declaration, outline, words_of
from cudabuiltins.readers.ptx.template import INSTRUCTION

_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl")
_CALLED = re.compile(rb"(?<![\w.])(\w++)\s*[(<]")
_CACHED = 1 << 14


@lru_cache(maxsize=1)
def may_reach_operation(reach: Reach) -> bool:
    """It errs toward yes. NVIDIA's headers are not analysed, so they do not count."""
    source = reach.source
    if may_hold_operations(source) or _calls_unknown_wrapper(reach):
        return True
    if any(FAMILY.search(text) or INSTRUCTION.search(text) for text in reach.dialect.define):
        return True
    foreign = tuple(os.path.join(os.path.realpath(folder), "") for folder in foreign_folders(reach.dialect))
    if any(not os.path.realpath(path).startswith(foreign) for path in reach.partial):
        return True
    own = [path for path in reach.headers if not path.startswith(foreign)]
    if not any(map(_holds_operation, own)):
        return False
    return not only_calls(source) or _names_wrapper(source, own)


def only_calls(source: Source) -> bool:
    """Whether it is a header with no operation of its own."""
    return source.path.lower().endswith(_HEADERS) and not may_hold_operations(source)


def _calls_unknown_wrapper(reach: Reach) -> bool:
    """Its header is missing, then, and the parse says so."""
    if all(map(is_provided, reach.missing)) or not WRAPPER_NAME.search(reach.source.data):
        return False
    called = _CALLED.findall(without_inert_text(reach.source.data)[0])
    unknown = {name.decode() for name in called if WRAPPER_NAME.search(name)}
    for path in reach.headers:
        unknown -= _words(path) if unknown else frozenset()
    return bool(unknown)


def _names_wrapper(header: Source, included: list[str]) -> bool:
    """Whether a header's own code names something that leads to an operation.

    A template that nothing instantiates instantiates no other, so within one only the rest count.
    """
    own = outline(header)
    if own is None:
        return True
    code = [each for each in own if each.has_code and not (each.template or each.macro)]
    for users, templates in ((own, False), (code, True)):
        used = frozenset().union(*(each.words for each in users))
        if used and _leads(used, own, included, templates):
            return True
    return False


def _leads(used: frozenset[str], own: list[Declaration], paths: list[str], templates: bool) -> bool:
    """Follows names outward from the operations, until it meets one that is used."""
    fresh: set[str] = set()
    known: set[str] = set()
    macros: set[str] = set()
    at_hand = list(filter(_holds_operation, paths))
    while at_hand or fresh:
        outlines = [own, *map(_outline, at_hand)]
        if None in outlines:
            return True
        found = [
            each
            for parts in outlines
            for each in parts or ()
            if (each.holds_operation or each.words & fresh) and (templates or not each.template)
        ]
        if any(each.head & macros for each in found):
            return True  # A macro declares things under names that the text does not show.
        macros |= {name for each in found if each.macro for name in each.names}
        fresh = {name for each in found for name in each.names} - known
        if fresh & used:
            return True
        known |= fresh
        at_hand = [path for path in paths if not _words(path).isdisjoint(fresh)]
    return False


@lru_cache(maxsize=_CACHED)
def _holds_operation(path: str) -> bool:
    return may_hold_operations(included_source(path))


@lru_cache(maxsize=_CACHED)
def _words(path: str) -> frozenset[str]:
    return words_of(included_source(path).data.decode("latin-1"))


@lru_cache(maxsize=2048)
def _outline(path: str) -> list[Declaration] | None:
    return outline(included_source(path))
