"""Decides whether a parse lost code that another, with more declarations, would recover."""

import os
import re
from collections.abc import Iterable

from cudabuiltins.isa.builtins import BUILTINS, FAMILY
from cudabuiltins.model.site import Side
from cudabuiltins.readers.cuda.clang.libclang import Cursor
from cudabuiltins.readers.cuda.clang.prelude import Setup
from cudabuiltins.readers.cuda.markers import markers_of
from cudabuiltins.readers.cuda.passes.lean_library import fell_short
from cudabuiltins.readers.cuda.scan.includes import Reach
from cudabuiltins.readers.cuda.values.routines import Routine, Routines
from cudabuiltins.toolchain.headers import installed_headers, is_cccl

_UNDECLARED = re.compile(
    r"(?:use of undeclared identifier|no member named) '(\w+)'(?: in the global namespace)?$"
)


class Repairs:
    def __init__(self, routines: Routines, setup: Setup, reach: Reach, others: frozenset[str]) -> None:
        self._routines, self._files = routines, routines.files
        self._setup, self._reach, self._others = setup, reach, others
        self._errors = [text for _, _, text in self._files.own_errors]

    def before_analysis(self) -> Setup:
        """The same setup, if no other is worth a parse."""
        setup = self._setup
        mended = setup._replace(
            loose_shared=setup.loose_shared or any("not supported for __shared__" in e for e in self._errors),
            generous_std=setup.generous_std or fell_short(self._routines, self._others),
        )
        if mended != setup or setup.plain_c:
            return mended
        # One round mends nearly all the functions that can be mended.
        return setup._replace(
            unknown_builtins=(*setup.unknown_builtins, *sorted(self._unknown_builtins())),
            unknown_functions=setup.unknown_functions or tuple(sorted(self._unknown_functions())),
        )

    def toolkit_may_help(self, has_gaps: bool) -> bool:
        """Whether code was lost for want of something that an installed toolkit has."""
        files, setup = self._files, self._setup
        damaged = (each.cursor for each in self._routines.reaching() if files.errors_in(each.cursor))
        if (
            setup.toolkit
            or setup.plain_c
            or not (has_gaps or self._matter((*self._routines.broken, *damaged)))
        ):
            return False
        folders = installed_headers()
        if any("namespace 'cuda" in e for e in self._errors) and not any(map(is_cccl, setup.dialect.include)):
            return bool(folders)
        return any(
            os.path.exists(os.path.join(folder, name)) for folder in folders for name in files.missing_headers
        )

    def _unknown_builtins(self) -> set[str]:
        markers = (each for source in self._files.own.values() for each in markers_of(source).found)
        names = {marker.name for marker in markers if not marker.macro}
        names |= {undeclared[1] for undeclared in map(_UNDECLARED.match, self._errors) if undeclared}
        names = set(filter(FAMILY.fullmatch, names)) - {*BUILTINS, *self._setup.unknown_builtins}
        return names and names - self._routines.names()

    def _unknown_functions(self) -> set[str]:
        """All that are called, if the absence of one cost a function its body or a kernel a value."""
        files, routines = self._files, self._routines
        calls = {
            (file, offset): undeclared[1]
            for file, offset, text in files.own_errors
            if (undeclared := _UNDECLARED.match(text))
            and files.own[file].data.startswith(undeclared[1].encode() + b"(", offset)
            and not FAMILY.fullmatch(undeclared[1])
        }
        if not (calls and self._matter(routines.broken)):
            return set()
        lost = {(files.range(each)[0], at) for each in routines.broken for at, _ in files.errors_in(each)}
        plain = (each for call in calls for each in routines.around(*call) if each.is_plain)
        blamed = not lost.isdisjoint(calls) or any(each.side is not Side.HOST for each in plain)
        return set(calls.values()) if blamed else set()

    def _matter(self, functions: Iterable[Cursor]) -> bool:
        """Whether they are worth another parse. A header's host code and a library's helpers are not."""
        files = self._files
        for function in functions:
            file = files.range(function)[0]
            source = files.own.get(file)
            if source and (file in files.subjects or markers_of(source).found):
                return True
            if source and Routine(function, files).on_device and not self._reach.is_far(files.real[file]):
                return True
        return False
