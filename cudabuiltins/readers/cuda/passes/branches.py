"""Finds the inactive `#if` branches that hold no operation, but may lead to one."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from cudabuiltins.model.site import GapKey
from cudabuiltins.model.source import Source, Span, decode, once_per_source
from cudabuiltins.readers.cuda.clang.files import Files, Range
from cudabuiltins.readers.cuda.clang.prelude import is_toolkit_name
from cudabuiltins.readers.cuda.scan.includes import Includes
from cudabuiltins.readers.cuda.scan.missing_headers import declared_names
from cudabuiltins.readers.cuda.scan.pasting import may_paste_operation
from cudabuiltins.readers.cuda.text.directives import Condition, directives_of
from cudabuiltins.readers.cuda.text.lexing import KEYWORDS, calls_in, code_of
from cudabuiltins.readers.cuda.text.markers import markers_between, markers_of
from cudabuiltins.readers.cuda.values.call_graph import CallGraph

_ARCH_WORDS = re.compile(r"__CUDA_ARCH|__has_builtin|__CUDA__|__NVCC__")
#: A library's function of so many bytes that is nearly all inactive is taken for another chip's kernel.
_KERNEL_BYTES = 2000


class Inactive(NamedTuple):
    """Code in an `#if` branch that one reading skipped."""

    path: str
    offset: int
    span: Span
    #: The conditions that it stands under and that are not met, outermost first.
    unmet: tuple[Condition, ...]
    branch_line: int  # of the first of those
    may_depend_on_arch: bool
    may_be_builtin: bool
    in_checked_file: bool
    #: What a message calls it.
    subject: str = "it"
    #: Whether it is an operation or the call of a wrapper, and not just a call that might lead to one.
    certain: bool = True

    @property
    def condition(self) -> str:
        return " ".join(each.text for each in self.unmet)


def inactive_at(files: Files, file: int, offset: int, length: int) -> Inactive:
    """Describe some text that lies in a skipped range."""
    source = files.source(file)
    start = max(start for start, _ in files.skipped(file) if start <= offset)
    conditions = directives_of(source).at(offset).conditions
    unmet = tuple(each for each in conditions if each.offset >= start) or (Condition(start, ""),)
    return Inactive(
        files.real[file],
        offset,
        source.span(offset, offset + length),
        unmet,
        branch_line=source.line_of(unmet[0].offset),
        may_depend_on_arch=_may_depend_on_arch(" ".join(each.text for each in unmet), files),
        may_be_builtin=b"__nvvm_" in source.data,
        in_checked_file=file in files.checked,
    )


def _may_depend_on_arch(condition: str, files: Files) -> bool:
    """A macro of the user's may be defined for some targets only."""
    if _ARCH_WORDS.search(condition):
        return True
    names = set(re.findall(r"[A-Za-z_]\w*", condition)) - {"defined"}
    return any(names & _defined_names(source) for source in files.own.values())


@once_per_source
def _defined_names(source: Source) -> frozenset[str]:
    return frozenset(map(decode, re.findall(rb"define[ \t]+(\w+)", source.data)))


class Branches:
    def __init__(self, graph: CallGraph, includes: Includes) -> None:
        self._graph, self._files = graph, graph.files
        self._near = {file for file, path in self._files.real.items() if not includes.is_library_header(path)}
        self._near |= self._files.checked

    def wholly_read(self) -> frozenset[str]:
        """The checked files that have no call of a wrapper switched off."""
        files = self._files
        return frozenset(
            files.real[file]
            for file in files.checked
            if not any(self._wrapper_call(Range(file, *each)) for each in files.skipped(file))
        )

    def active_keys(self) -> set[GapKey]:
        """The keys of the branches that this reading took, in the checked files and those near them."""
        files = self._files
        return {
            (files.real[file], directive)
            for file in self._near
            for directive, first_line in directives_of(files.source(file)).branches
            if not files.is_skipped(file, first_line)
        }

    def leading_to_operations(self) -> Iterator[Inactive]:
        """The first call in each skipped range that may lead to an operation."""
        for place, any_call_counts in sorted(self._skipped_ranges().items()):
            if (inactive := self._leading(place, any_call_counts)) and self._unit_may_hold_operations:
                yield inactive

    @cached_property
    def _unit_may_hold_operations(self) -> bool:
        sources = list(self._files.own.values())
        if self._graph.reaching() or any(markers_of(source).found for source in sources):
            return True
        return may_paste_operation(sources, sources)

    def _skipped_ranges(self) -> dict[Range, bool]:
        """The ranges that matter, each with whether any call in it counts, as in a kernel's body."""
        files, graph = self._files, self._graph
        ranges = {Range(file, *each): True for file in files.checked for each in files.skipped(file)}
        used = set(graph.used)
        for routine in graph.all.values():
            file, first, last = routine.range
            skipped = files.skipped_between(file, first, last)
            if not (skipped and (routine in used or routine.instantiation)):
                continue
            for start, end in skipped:
                is_most = end - start >= max(_KERNEL_BYTES, (last - first) * 3 // 4)
                ranges.setdefault(Range(file, start, end), is_most or file in self._near or routine.is_kernel)
        return ranges

    def _leading(self, place: Range, any_call_counts: bool) -> Inactive | None:
        wrapper = self._wrapper_call(place)
        call = wrapper or (self._possible_wrapper_call(place) if any_call_counts else None)
        if call is None:
            return None
        offset, name = call
        inactive = inactive_at(self._files, place.file, offset, len(name))
        if not (inactive.may_depend_on_arch or (wrapper and inactive.in_checked_file)):
            return None
        return inactive._replace(subject=f"the code that calls `{decode(name)}`", certain=wrapper is not None)

    def _calls(self, place: Range) -> Iterator[tuple[int, bytes]]:
        """The calls in a range, apart from operations, which are listed in their own right."""
        source = self._files.source(place.file)
        operations = {marker.offset for marker in markers_between(source, place.start, place.end)}
        for offset, name in calls_in(code_of(source), place.start, place.end):
            context = directives_of(source).at(offset)
            if context.is_code and not context.macro and offset not in operations:
                yield offset, name

    def _wrapper_call(self, place: Range) -> tuple[int, bytes] | None:
        return next((call for call in self._calls(place) if call[1] in self._graph.wrappers), None)

    def _possible_wrapper_call(self, place: Range) -> tuple[int, bytes] | None:
        """A call of a template, a macro or an object of the user's, whose meaning only a parse shows."""
        for offset, name in self._calls(place):
            if name in KEYWORDS or name in self._plain_functions or is_toolkit_name(decode(name)):
                continue
            if any(name in declared_names(source) for source in self._files.own.values()):
                return offset, name
        return None

    @cached_property
    def _plain_functions(self) -> set[bytes]:
        """The names that no template has. Those that lead to an operation are known as wrappers."""
        routines = self._graph.all.values()
        plain = {each.name.encode() for each in routines if each.range.file in self._near and each.is_plain}
        return plain - {
            each.name.encode() for each in routines if each.name.encode() in plain and not each.is_plain
        }
