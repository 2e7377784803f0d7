"""Finds the inactive `#if` branches that hold no operation, but may lead to one."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from cudabuiltins.model.source import Source, decode, once_per_source
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.files import Files
from cudabuiltins.readers.cuda.markers import markers_between, without_inert_text
from cudabuiltins.readers.cuda.values.routines import Routines

_ARCH_WORDS = re.compile(r"__CUDA_ARCH|__has_builtin|__CUDA__|__NVCC__")
_CALLED = re.compile(rb"\b(\w++)\s*[(<]")
_CONDITION = re.compile(rb"\#[ \t]*(?:el)?if(?:[^\r\n\\]++|\\\r?\n)*+")
#: A function of so many bytes that is nearly all inactive is taken for a kernel of another architecture.
_KERNEL_BYTES = 2000


class Branch(NamedTuple):
    path: str
    offset: int
    condition: str


def may_depend_on_arch(condition: str, files: Files) -> bool:
    if _ARCH_WORDS.search(condition):
        return True
    names = set(re.findall(r"[A-Za-z_]\w*", condition)) - {"defined"}
    return any(names & _defined_names(source) for source in files.own.values())


@once_per_source
def _defined_names(source: Source) -> frozenset[str]:
    return frozenset(map(decode, re.findall(rb"define[ \t]+(\w+)", source.data)))


class Branches:
    def __init__(self, routines: Routines) -> None:
        self._routines, self._files = routines, routines.files

    @cached_property
    def _wrappers(self) -> set[bytes]:
        return {
            lc.spelling(each.cursor).partition("<")[0].encode()
            for each in self._routines.all.values()
            if each.reaches_operation or markers_between(self._files.source(each.range[0]), *each.range[1:])
        }

    def wholly_read(self) -> frozenset[str]:
        """The subjects that have no call of a wrapper switched off."""
        files = self._files
        return frozenset(
            files.real[file]
            for file in files.subjects
            if all(self._call(file, *each) is None for each in files.skipped(file))
        )

    def for_other_targets(self) -> Iterator[Branch]:
        """Those in functions that the file uses."""
        files, routines = self._files, self._routines
        used = set(routines.used)
        ranges = {
            each.range
            for each in routines.all.values()
            if files.skipped_between(*each.range) and (each in used or each.instantiation)
        }
        for file, first, last in sorted(ranges):
            data = files.source(file).data
            for start, end in files.skipped_between(file, first, last):
                body = data.find(b"\n", start) + 1
                whole = end - start >= max(_KERNEL_BYTES, (last - first) * 3 // 4)
                if offset := body if whole else self._call(file, start, end):
                    condition = decode(b" ".join(_CONDITION.findall(data, first, max(offset, body))))
                    if may_depend_on_arch(condition, files):
                        yield Branch(files.real[file], offset, condition)

    def _call(self, file: int, start: int, end: int) -> int | None:
        code, _ = without_inert_text(self._files.source(file).data[start:end])
        return next(
            (start + each.start() for each in _CALLED.finditer(code) if each[1] in self._wrappers), None
        )
