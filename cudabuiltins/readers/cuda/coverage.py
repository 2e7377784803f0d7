"""Compares the operations in the text with the sites in the tree, and says why any is missing."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.model.site import Gap
from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.markers import Marker, markers_of
from cudabuiltins.readers.cuda.program import Program

Key = tuple[str, int]
_ARCH_WORDS = re.compile(r"__CUDA_ARCH|__has_builtin")


class Inactive(NamedTuple):
    """An operation in an `#if` branch that this reading skipped."""

    gap: Gap
    conditions: tuple[str, ...]
    may_depend_on_arch: bool


class Coverage:
    def __init__(self, program: Program, others: frozenset[str]) -> None:
        """`others` holds the real paths of the files that are checked in their own right."""
        self._program = program
        self._files = files = program.files
        self._real = {file: os.path.realpath(source.path) for file, source in files.own.items()}
        self.covered = self.keys(program.seen)
        self.gaps: list[Gap] = []
        self.inactive: list[Inactive] = []
        macros = frozenset().union(*(markers_of(source).macros for source in files.own.values()))
        markers = {file: markers_of(source, macros).found for file, source in files.own.items()}
        self._used = {marker.name for found in markers.values() for marker in found}
        for file, source in files.own.items():
            if source is files.main or self._real[file] not in others:
                self._compare(file, source, markers[file])
        self.gaps += self._lost_instantiations()

    def keys(self, positions: set[tuple[int, int]]) -> set[Key]:
        return {(self._real[file], offset) for file, offset in positions if file in self._real}

    def _compare(self, file: int, source: Source, markers: list[Marker]) -> None:
        skipped = self._files.unit.skipped(file) if markers else []
        for marker in markers:
            key = (self._real[file], marker.offset)
            if key in self.covered:
                continue
            span = source.span(marker.offset, marker.offset + len(marker.name))
            start = next((start for start, end in skipped if start <= marker.offset < end), None)
            if start is not None:
                gap = Gap(span, _inactive_reason(source, start, marker), key)
                self.inactive.append(Inactive(gap, marker.conditions, self._may_depend_on_arch(marker)))
            elif marker.macro is None:
                if reason := self._active_reason(file, source, marker):
                    self.gaps.append(Gap(span, reason, key))
            elif marker.macro not in self._used:
                reason = f"it is in the macro `{marker.macro}`, which nothing here uses"
                self.gaps.append(Gap(span, f"{reason}; check a file that does", key))

    def _may_depend_on_arch(self, marker: Marker) -> bool:
        text = " ".join(marker.conditions)
        if _ARCH_WORDS.search(text):
            return True
        names = set(re.findall(r"[A-Za-z_]\w*", text)) - {"defined"}
        defines = re.compile(rb"define[ \t]+(?:%s)\b" % "|".join(names).encode())
        return any(defines.search(source.data) for source in self._files.own.values())

    def _active_reason(self, file: int, source: Source, marker: Marker) -> str | None:
        site, reason = self._program.failed.get((file, marker.offset), (None, ""))
        if reason:
            return reason
        line = source.line_of(marker.offset)
        errors = [(source.line_of(offset), text) for offset, text in self._files.errors.get(file, ())]
        near = [error for error in errors if error[0] <= line + (3 if site else 0)]
        if near:
            return self._compile_error("the code around it did not compile", *near[-1])
        if not marker.name.startswith("__nvvm_"):
            return None  # A macro that has several definitions, and here one with no operation.
        return "it is not called from a function's body, or a macro drops it; call it directly"

    def _compile_error(self, what: str, line: int, text: str) -> str:
        missing = self._files.missing_headers
        cure = (
            f"pass -I with the folder that holds `{missing[0]}`"
            if missing
            else "mend that, or pass the -I or -D that it needs"
        )
        return f"{what} (line {line}: {text}); {cure}"

    def _lost_instantiations(self) -> Iterator[Gap]:
        """Builtin calls of a template that has an instantiation with no body."""
        files = self._files
        for cursor in self._program.routines.broken:
            span = files.name_span(cursor)
            for (file, offset), (site, _) in self._program.failed.items():
                if site.function.span == span and file in self._real:
                    source = files.source(file)
                    errors = [e for e in files.errors.get(file, ()) if source.line_of(e[0]) >= span.line]
                    line, text = (
                        (source.line_of(errors[0][0]), errors[0][1]) if errors else (span.line, "see there")
                    )
                    reason = self._compile_error(
                        "an instantiation of its template did not compile", line, text
                    )
                    yield Gap(site.span, reason, (self._real[file], offset))


def _inactive_reason(source: Source, start: int, marker: Marker) -> str:
    condition = " && ".join(marker.conditions[-2:])
    wanted = re.findall(
        r"(?<![!\w(])\(?(?:defined ?\(? ?)?([A-Za-z]\w*)", condition.replace("!(defined", "!defined")
    )
    names = [name for name in wanted if name != "defined"]
    cure = f"pass -D {names[-1]}" if names else "pass the -D that selects it"
    return f"it is in the inactive `#if` branch at line {source.line_of(start)} (`{condition}`); {cure}"
