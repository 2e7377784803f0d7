"""Compares the operations in the text with the sites in the tree, and says why any is missing."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from cudabuiltins.model.site import Gap
from cudabuiltins.model.source import Source, decode
from cudabuiltins.readers.cuda.markers import WRAPPER_NAME, Condition, Marker, markers_of
from cudabuiltins.readers.cuda.passes.branches import may_depend_on_arch
from cudabuiltins.readers.cuda.sites.program import Program

Key = tuple[str, int]
_CALLED = re.compile(rb"([\w:]+)\s*[(<]")
_TARGET_MACRO = re.compile(rb"NV_(?:IF|IF_ELSE|DISPATCH)_TARGET")


class Inactive(NamedTuple):
    """An operation in an `#if` branch that this reading skipped."""

    gap: Gap
    condition: str
    may_depend_on_arch: bool
    builtin: bool  # whether it may be one


class Coverage:
    def __init__(self, program: Program, others: frozenset[str], is_far: Callable[[str], bool]) -> None:
        """`others` holds the real paths of the files that are checked in their own right."""
        self._program = program
        self._files = files = program.files
        self._real = files.real
        self.covered = self.keys(program.seen)
        self.gaps: list[Gap] = []
        self.inactive: list[Inactive] = []
        self._macros = macros = frozenset().union(
            *(markers_of(source).macros for source in files.own.values())
        )
        markers = {file: markers_of(source, macros).found for file, source in files.own.items()}
        self._used = {marker.name for found in markers.values() for marker in found}
        #: The positions of the operations that are no sites, in all files.
        self.missed = sorted(
            (file, marker.offset)
            for file, found in markers.items()
            for marker in found
            if (self._real[file], marker.offset) not in self.covered
            and (marker.certain or files.is_skipped(file, marker.offset))
        )
        for file, source in files.own.items():
            path, found = self._real[file], markers[file]
            if file not in files.subjects and path in others:
                # Its own check lists its gaps, but cannot see the values that this file passes.
                if found:
                    self._compare(file, source, self._called_but_inactive(file, found, is_far(path)))
                continue
            if found and source is not files.main and is_far(path):
                active = [each for each in found if not (each.macro or files.is_skipped(file, each.offset))]
                found = active + self._called_but_inactive(file, found, far=True)
            self._compare(file, source, found)
            self.gaps += self._missing_wrappers(file, source)
        self.gaps += self._lost_instantiations()

    def keys(self, positions: set[tuple[int, int]]) -> set[Key]:
        return {(self._real[file], offset) for file, offset in positions if file in self._real}

    def _compare(self, file: int, source: Source, markers: list[Marker]) -> None:
        skipped = self._files.skipped(file) if markers else []
        for marker in markers:
            key = (self._real[file], marker.offset)
            if key in self.covered:
                continue
            span = source.span(marker.offset, marker.offset + len(marker.name))
            start = next((start for start, end in skipped if start <= marker.offset < end), None)
            if start is not None:
                unmet = [each for each in marker.conditions if each.offset >= start] or [Condition(start, "")]
                gap = Gap(span, _inactive_reason(source.line_of(unmet[0].offset), unmet[0].text), key)
                condition = " ".join(each.text for each in unmet)
                self.inactive.append(
                    Inactive(
                        gap, condition, may_depend_on_arch(condition, self._files), b"__nvvm_" in source.data
                    )
                )
            elif marker.macro is None:
                if reason := self._active_reason(file, source, marker):
                    self.gaps.append(Gap(span, reason, key))
            elif marker.macro not in self._used:
                reason = f"it is in the macro `{marker.macro}`, which nothing here uses"
                self.gaps.append(Gap(span, f"{reason}; check a file that does", key))

    def _called_but_inactive(self, file: int, markers: list[Marker], far: bool) -> list[Marker]:
        """In a far header, one does not count if its function has a site that is a variant of it."""
        inactive = [marker for marker in markers if self._files.is_skipped(file, marker.offset)]
        seen = [marker for marker in markers if far and (file, marker.offset) in self._program.seen]
        found: list[Marker] = []
        for start, end in self._called_ranges.get(file, ()) if inactive else ():
            known = {_family(each) for each in seen if start <= each.offset < end}
            found += (each for each in inactive if start <= each.offset < end and _family(each) not in known)
        return sorted(set(found), key=lambda marker: marker.offset)

    @cached_property
    def _function_names(self) -> set[str]:
        return self._program.routines.names()

    @cached_property
    def _called_ranges(self) -> dict[int, set[tuple[int, int]]]:
        """The functions that this file's own code reaches."""
        routines = self._program.routines
        ranges: dict[int, set[tuple[int, int]]] = {}
        for routine in routines.used:
            file, start, end = routine.range
            ranges.setdefault(file, set()).add((start, end))
        return ranges

    def _active_reason(self, file: int, source: Source, marker: Marker) -> str | None:
        refused, reason = self._program.failed.get((file, marker.offset), (None, ""))
        if reason:
            return reason
        line = source.line_of(marker.offset)
        reserved = marker.name.startswith("__") and marker.name not in self._function_names
        certain = marker.certain or (reserved and marker.name not in self._macros)
        errors = [(source.line_of(offset), text) for offset, text in self._files.errors.get(file, ())]
        last = source.line_of(self._files.statement(file, marker.offset)[1]) + 8 * bool(refused)
        near = [error for error in errors if (1 if certain else line) <= error[0] <= last]
        if near:
            return self._compile_error("the code around it did not compile", *near[-1])
        if not (certain or refused):
            return None  # It is the user's own function, or a macro that here holds no operation.
        for use in _TARGET_MACRO.finditer(source.data, 0, marker.offset):
            if self._files.statement(file, use.start())[1] > marker.offset:
                return f"`{decode(use[0])}` leaves it out for this target; pass the --arch that selects it"
        return "it is not called from a function's body, or a macro drops it; call it directly"

    def _missing_wrappers(self, file: int, source: Source) -> Iterator[Gap]:
        """The file's first call of what looks like a wrapper from a missing header."""
        for offset, text in self._files.errors.get(file, ()) if self._files.missing_headers else ():
            call = _CALLED.match(source.data, offset)
            if (
                call
                and WRAPPER_NAME.search(call[1])
                and re.search(r"undeclared identifier|no (member|template) named", text)
            ):
                what = f"`{decode(call[1])}` is not declared, so what it does is not checked"
                span = source.span(offset, call.end(1))
                yield Gap(span, self._compile_error(what, span.line, text), (self._real[file], offset))
                return

    def _compile_error(self, what: str, line: int, text: str) -> str:
        missing = self._files.missing_headers
        cure = (
            f"pass -I with the folder that holds `{missing[0]}`"
            if missing
            else "mend that, or pass the -I or -D that it needs"
        )
        return f"{what} (line {line}: {text}); {cure}"

    def _lost_instantiations(self) -> Iterator[Gap]:
        """The operations of a template that has an instantiation with no body."""
        files = self._files
        for cursor in self._program.routines.broken:
            span = files.name_span(cursor)
            for (file, offset), (function, _) in self._program.failed.items():
                if function.span == span and file in self._real:
                    source = files.source(file)
                    errors = [e for e in files.errors.get(file, ()) if source.line_of(e[0]) >= span.line]
                    line, text = (
                        (source.line_of(errors[0][0]), errors[0][1]) if errors else (span.line, "see there")
                    )
                    reason = self._compile_error(
                        "an instantiation of its template did not compile", line, text
                    )
                    yield Gap(files.word_span(file, offset), reason, (self._real[file], offset))


def _family(marker: Marker) -> str:
    """An instruction without the qualifiers that libraries choose by the target."""
    return re.split(r"\.(?:shared|global|cta_group)", marker.name)[0]


def _inactive_reason(line: int, condition: str) -> str:
    tests = re.findall(r"(!?)[( ]*(!?)(defined)?[( ]*(\w+)[) ]*(?:(==|>=) *(\d+))?", condition)
    cures = []
    for outer, inner, defined, name, _, value in tests:
        if name[0].isalpha():
            unwanted = f"leave {name} undefined" if defined else f"pass -D {name}=0"
            cures.append(unwanted if outer != inner else f"pass -D {name}{f'={value}' if value else ''}")
    cure = cures[-1] if cures else "pass the -D that selects it"
    return f"it is in the inactive `#if` branch at line {line} (`{condition}`); {cure}"
