"""Tells from text alone that a file cannot reach an asynchronous operation, which spares its parse."""

from collections.abc import Iterable
from functools import lru_cache

from cudabuiltins.model.source import Source, once_per_source
from cudabuiltins.readers.cuda.clang.files import included_source
from cudabuiltins.readers.cuda.scan.includes import Includes, macros_as_source
from cudabuiltins.readers.cuda.scan.missing_headers import device_code_may_need_missing_header
from cudabuiltins.readers.cuda.scan.outline import Declaration, outline, words_of
from cudabuiltins.readers.cuda.scan.pasting import may_paste_operation
from cudabuiltins.readers.cuda.scan.suspects import may_hold_operations, may_use_tensor_cores
from cudabuiltins.readers.cuda.text.markers import names_ptx_namespace
from cudabuiltins.readers.languages import is_header


@lru_cache(maxsize=8)
def may_reach_operation(includes: Includes) -> bool:
    """Whether a file needs a parse. NVIDIA's headers are not analysed, so they do not count."""
    source, flags = includes.source, macros_as_source(includes.dialect)
    if not includes.complete or may_hold_operations(source):
        return True
    unit = [source, flags, *map(included_source, includes.own_headers)]
    ptx_functions = any(map(names_ptx_namespace, unit))
    # A source answers for all that it includes, and a header for its own text and the wrappers that it calls.
    answered_for = unit[:2] if is_header(source.path) else unit
    if any(may_hold_operations(each, ptx_functions) or may_use_tensor_cores(each) for each in answered_for):
        return True
    if is_header(source.path) and _names_wrapper(source, unit[2:], ptx_functions):
        return True
    return may_paste_operation(answered_for, unit) or device_code_may_need_missing_header(includes)


def only_calls(source: Source) -> bool:
    """Whether a file is a header with no operation of its own."""
    return is_header(source.path) and not may_hold_operations(source)


def _names_wrapper(header: Source, included: list[Source], ptx_functions: bool) -> bool:
    """Whether a header's own code names something that leads to an operation.

    A template that nothing instantiates instantiates no other, so within one only the rest count.
    """
    if not any(may_hold_operations(each, ptx_functions) for each in included):
        return False
    own = outline(header, ptx_functions)
    if own is None:
        return True
    plain_code = [each for each in own if each.has_code and not (each.template or each.macro)]
    search = _WrapperSearch(header, included, ptx_functions)
    return search.meets(_words_in(own), templates=False) or search.meets(
        _words_in(plain_code), templates=True
    )


def _words_in(declarations: Iterable[Declaration]) -> frozenset[str]:
    return frozenset().union(*(each.words for each in declarations))


class _WrapperSearch:
    """Follows names outward from the operations, to the declarations that use them."""

    def __init__(self, header: Source, included: list[Source], ptx_functions: bool) -> None:
        self._header, self._included, self._ptx_functions = header, included, ptx_functions

    def meets(self, used: frozenset[str], templates: bool) -> bool:
        """Whether a name that leads to an operation is among those used, or might be."""
        known: set[str] = set()
        fresh: set[str] = set()
        macros: set[str] = set()
        files = [each for each in self._included if may_hold_operations(each, self._ptx_functions)]
        while used and (files or fresh):
            found = self._leading(files, fresh, templates)
            # A macro in a declaration's head may declare things under names that the text does not show.
            if found is None or any(each.head & macros for each in found):
                return True
            macros.update(*(each.names for each in found if each.macro))
            fresh = set().union(*(each.names for each in found)) - known
            if fresh & used:
                return True
            known |= fresh
            files = self._mentioning(fresh)
        return False

    def _leading(self, files: list[Source], names: set[str], templates: bool) -> list[Declaration] | None:
        """The declarations that hold an operation or use one of these names, if every file has an outline."""
        found = []
        for source in (self._header, *files):
            declarations = outline(source, self._ptx_functions)
            if declarations is None:
                return None
            found += [each for each in declarations if each.holds_operation or each.words & names]
        return found if templates else [each for each in found if not each.template]

    def _mentioning(self, names: set[str]) -> list[Source]:
        return [source for source in self._included if not _words(source).isdisjoint(names)]


@once_per_source
def _words(source: Source) -> frozenset[str]:
    return words_of(source.text)
