"""Compares the operations in the text with the sites in the tree, and says why any is missing."""

import re
from functools import cached_property

from cudabuiltins.model.site import Gap, GapKey
from cudabuiltins.model.source import decode
from cudabuiltins.readers.cuda.clang.files import Diagnostic, Range
from cudabuiltins.readers.cuda.passes.branches import Inactive, inactive_at
from cudabuiltins.readers.cuda.passes.compile_errors import CompileErrors
from cudabuiltins.readers.cuda.scan.includes import Includes
from cudabuiltins.readers.cuda.sites.program import Position, Program, Refusal
from cudabuiltins.readers.cuda.text.lexing import code_of
from cudabuiltins.readers.cuda.text.markers import UNKNOWN_ASM, Marker, Scope, markers_of
from cudabuiltins.readers.ptx.template import UNINSTANTIATED

#: A parenthesis that is still open.
_IN_ARGUMENTS = re.compile(rb"\((?:[^()]|\([^()]*\))*\Z")
_TARGET_MACRO = re.compile(rb"NV_(?:IF|IF_ELSE|DISPATCH)_TARGET")


class Coverage:
    def __init__(
        self, program: Program, errors: CompileErrors, includes: Includes, checked_files: frozenset[str]
    ) -> None:
        """`checked_files` holds the real paths of the files that are checked in their own right."""
        self._program, self._files, self._errors = program, program.files, errors
        self._includes, self._checked_files = includes, checked_files
        own = self._files.own
        self._macros = frozenset().union(*(markers_of(source).macros for source in own.values()))
        scope = Scope(self._macros, program.ptx_functions)
        self._markers = {file: markers_of(source, scope).found for file, source in own.items()}
        self.covered = self.keys(program.seen)
        self.gaps: list[Gap] = []
        self.inactive: list[Inactive] = []
        for file, markers in self._markers.items():
            for marker in self._of_interest(file, markers) if markers else ():
                self._account_for(file, marker)

    def keys(self, positions: set[Position]) -> set[GapKey]:
        real = self._files.real
        return {(real[file], offset) for file, offset in positions if file in real}

    def missed(self) -> list[Position]:
        """The positions of the operations that are no sites, in all files and in order."""
        return sorted(
            (file, marker.offset)
            for file, markers in self._markers.items()
            for marker in markers
            if (file, marker.offset) not in self._program.seen
            and (marker.certain or self._files.is_skipped(file, marker.offset))
        )

    def _of_interest(self, file: int, markers: list[Marker]) -> list[Marker]:
        """The markers of a file that this reading answers for."""
        files = self._files
        if file in files.checked:
            return markers
        in_library = self._includes.is_library_header(files.real[file])
        if files.real[file] in self._checked_files:
            # Its own check lists its gaps, but cannot see the values that this file passes.
            return self._called_but_inactive(file, markers, in_library)
        if not in_library:
            return markers
        active = [each for each in markers if not (each.macro or files.is_skipped(file, each.offset))]
        return active + self._called_but_inactive(file, markers, in_library)

    def _called_but_inactive(self, file: int, markers: list[Marker], in_library: bool) -> list[Marker]:
        """The inactive markers in functions that are used. In a library, a variant of a site is none."""
        inactive = [marker for marker in markers if self._files.is_skipped(file, marker.offset)]
        if not inactive:
            return []
        seen = [marker for marker in markers if in_library and (file, marker.offset) in self._program.seen]
        found: set[Marker] = set()
        for place in self._used_ranges.get(file, ()):
            known = set(map(_family, _within(seen, place)))
            found.update(each for each in _within(inactive, place) if _family(each) not in known)
        return sorted(found)

    @cached_property
    def _used_ranges(self) -> dict[int, set[Range]]:
        ranges: dict[int, set[Range]] = {}
        for routine in self._program.graph.used:
            ranges.setdefault(routine.range.file, set()).add(routine.range)
        return ranges

    @cached_property
    def _used_macros(self) -> set[str]:
        return {marker.name for markers in self._markers.values() for marker in markers} & self._macros

    def _account_for(self, file: int, marker: Marker) -> None:
        files = self._files
        if (file, marker.offset) in self._program.seen:
            return
        if files.is_skipped(file, marker.offset):
            self.inactive.append(inactive_at(files, file, marker.offset, len(marker.name)))
            return
        refusal = self._in_macro(marker) if marker.macro else self._in_active_code(file, marker)
        if refusal:
            span = files.source(file).span(marker.offset, marker.offset + len(marker.name))
            self.gaps.append(Gap(span, refusal.reason, (files.real[file], marker.offset), refusal.blocking))
        else:  # It is no operation, so a reading that skipped it lost nothing.
            self.covered.add((files.real[file], marker.offset))

    def _in_macro(self, marker: Marker) -> Refusal | None:
        if marker.macro in self._used_macros or marker.name == UNKNOWN_ASM:
            return None
        reason = f"it is in the macro `{marker.macro}`, which nothing here uses; check a file that does"
        return Refusal(reason, blocking=False)

    def _in_active_code(self, file: int, marker: Marker) -> Refusal | None:
        refusal = self._program.failed.get((file, marker.offset))
        if refusal and refusal.reason:
            is_discarded = refusal.reason == UNINSTANTIATED and self._is_instantiated(file, marker.offset)
            return None if is_discarded else refusal
        is_operation = refusal is not None or self._is_certain(marker)
        if not refusal and (macro := self._target_macro_around(file, marker.offset)):
            reason = f"`{macro}` leaves it out for this target; pass the --arch that selects it"
            return Refusal(reason, blocking=False) if is_operation else None
        if error := self._error_near(file, marker, is_operation):
            return Refusal(self._errors.reason("the code around it did not compile", error), blocking=True)
        if not is_operation:
            return None  # It is the user's own function, or a macro that here holds no operation.
        reason = "it is not called from a function's body, or a macro drops it; call it directly"
        return Refusal(reason, blocking=False)

    def _is_instantiated(self, file: int, offset: int) -> bool:
        """Whether the innermost template around a place has an instantiation that compiled.

        An operation that is in none of those stands in a branch that `if constexpr` discards.
        """
        around = self._program.graph.around(file, offset)
        innermost = max((routine.range.start for routine in around), default=0)
        own = [routine for routine in around if routine.range.start == innermost and routine.instantiation]
        return bool(own) and not self._files.errors_in(own[0].cursor)

    def _is_certain(self, marker: Marker) -> bool:
        name = marker.name
        is_reserved = name.startswith("__") and name not in self._program.graph.names
        return marker.certain or (is_reserved and name not in self._macros)

    def _target_macro_around(self, file: int, offset: int) -> str | None:
        uses = _TARGET_MACRO.finditer(self._files.source(file).data, 0, offset)
        around = (use for use in uses if self._files.statement(file, use.start())[1] > offset)
        return next((decode(use[0]) for use in around), None)

    def _error_near(self, file: int, marker: Marker, is_operation: bool) -> Diagnostic | None:
        """The error that cost a marker its site. For what may be no operation, only one in its statement."""
        files = self._files
        if not files.own_errors:
            return None
        place = Range(file, *files.statement(file, marker.offset))
        line_start = files.source(file).data.rfind(b"\n", 0, marker.offset) + 1
        own = files.errors_between(file, line_start, place.end)
        if own or not is_operation:
            return next(iter(own), None)
        # Clang drops a statement that uses an invalid declaration, with no error of its own.
        in_macro_argument = _IN_ARGUMENTS.search(
            code_of(files.source(file)), max(marker.offset - 2000, 0), marker.offset
        )
        if (
            in_macro_argument
            and (file, marker.offset) not in self._program.failed
            and self._compiled(file, marker)
        ):
            return None
        return self._errors.nearest_error(place)

    def _compiled(self, file: int, marker: Marker) -> bool:
        functions = self._program.graph.around(file, marker.offset)
        return bool(functions) and not any(self._files.errors_in(each.cursor) for each in functions)


def _within(markers: list[Marker], place: Range) -> list[Marker]:
    return [marker for marker in markers if place.start <= marker.offset < place.end]


def _family(marker: Marker) -> str:
    """An instruction without the qualifiers that libraries choose by the target."""
    return re.split(r"\.(?:shared|global|cta_group)", marker.name)[0]
