"""Decides whether a parse lost code that another, with more declarations, would recover."""

import os
import re
from collections.abc import Iterable

from cudabuiltins.isa.builtins import BUILTINS, FAMILY
from cudabuiltins.model.site import Side
from cudabuiltins.readers.cuda.clang.files import Diagnostic
from cudabuiltins.readers.cuda.clang.libclang import Cursor
from cudabuiltins.readers.cuda.clang.rare_functions import declaration_of
from cudabuiltins.readers.cuda.clang.setup import Setup
from cudabuiltins.readers.cuda.passes.kernel_templates import KernelTemplates
from cudabuiltins.readers.cuda.passes.lean_library import fell_short
from cudabuiltins.readers.cuda.scan.includes import Includes
from cudabuiltins.readers.cuda.text.markers import markers_of
from cudabuiltins.readers.cuda.values.call_graph import CallGraph
from cudabuiltins.readers.cuda.values.routine import Routine
from cudabuiltins.toolchain.toolkit import has_libcudacxx, installed_headers

_UNDECLARED = re.compile(
    r"(?:use of undeclared identifier|no (?:member|template) named) '(\w+)'(?: in the global namespace)?$"
)


class Repairs:
    def __init__(
        self, graph: CallGraph, setup: Setup, includes: Includes, checked_files: frozenset[str]
    ) -> None:
        self._graph, self._files = graph, graph.files
        self._setup, self._includes, self._checked_files = setup, includes, checked_files
        self._real_main = os.path.realpath(setup.source.path)
        matches = {error: _UNDECLARED.match(error.text) for error in self._files.own_errors}
        #: The name that each error finds undeclared.
        self._undeclared = {error: match[1] for error, match in matches.items() if match}

    def before_analysis(self) -> Setup:
        """The setup for another parse, or the same one if no other is worth it."""
        setup = self._setup
        mended = setup._replace(
            loose_shared=setup.loose_shared or self._has_error("not supported for __shared__"),
            whole_library=setup.whole_library or fell_short(self._graph, self._checked_files),
        )
        if mended != setup or setup.plain_c:
            return mended
        if self._may_replace_main() and (text := KernelTemplates(self._graph).without_broken_arguments()):
            setup = setup._replace(replacements=(*setup.replacements, (self._real_main, text)))
        # One round mends nearly all the functions that can be mended.
        return setup._replace(
            unknown_builtins=(*setup.unknown_builtins, *sorted(self._unknown_builtins())),
            unknown_functions=setup.unknown_functions or tuple(sorted(self._unknown_functions())),
        )

    def toolkit_may_help(self, has_gaps: bool) -> bool:
        """Whether code was lost for want of something that an installed toolkit has."""
        if self._setup.toolkit or self._setup.plain_c:
            return False
        damaged = (each.cursor for each in self._graph.reaching() if self._files.errors_in(each.cursor))
        if not (has_gaps or self._any_matters((*self._graph.broken, *damaged))):
            return False
        return self._toolkit_has_what_is_missing()

    def _may_replace_main(self) -> bool:
        return all(path != self._real_main for path, _ in self._setup.replacements)

    def _toolkit_has_what_is_missing(self) -> bool:
        folders = installed_headers()
        if self._has_error("namespace 'cuda") and not any(map(has_libcudacxx, self._setup.dialect.folders)):
            return bool(folders)
        paths = (os.path.join(folder, name) for folder in folders for name in self._files.missing_headers)
        return any(map(os.path.exists, paths))

    def _has_error(self, words: str) -> bool:
        return any(words in error.text for error in self._files.own_errors)

    def _unknown_builtins(self) -> set[str]:
        markers = (each for source in self._files.own.values() for each in markers_of(source).found)
        names = {marker.name for marker in markers if not marker.macro} | set(self._undeclared.values())
        names = {*filter(FAMILY.fullmatch, names), *self._files.undeclared_builtins} - {
            *BUILTINS,
            *self._setup.unknown_builtins,
        }
        return names - self._graph.names if names else names

    def _unknown_functions(self) -> set[str]:
        """All the undeclared functions that are called, if the absence of one did harm."""
        calls = {error: name for error, name in self._undeclared.items() if self._is_call(error, name)}
        from_toolkit = (error for error, name in calls.items() if declaration_of(name))
        if any(map(self._lies_near_operations, from_toolkit)) or (calls and self._cost_a_body(calls)):
            return set(calls.values())
        return set()

    def _is_call(self, error: Diagnostic, name: str) -> bool:
        is_written = self._files.own[error.file].data.startswith(name.encode() + b"(", error.offset)
        return bool(is_written or declaration_of(name)) and not self._files.is_builtin(name)

    def _lies_near_operations(self, error: Diagnostic) -> bool:
        return any(routine.reaches_operation for routine in self._graph.around(error.file, error.offset))

    def _cost_a_body(self, calls: Iterable[Diagnostic]) -> bool:
        """Whether an instantiation that matters has no body, and one of these calls may be the cause."""
        graph = self._graph
        if not self._any_matters(graph.broken):
            return False
        if any(error in calls for each in graph.broken for error in self._files.errors_in(each)):
            return True
        callers = (each for call in calls for each in graph.around(call.file, call.offset))
        return any(each.is_plain and each.side is not Side.HOST for each in callers)

    def _any_matters(self, functions: Iterable[Cursor]) -> bool:
        """Whether a function is worth another parse. A header's host code and a library's helpers are not."""
        files = self._files
        for function in functions:
            file = files.range(function).file
            if file not in files.own:
                continue
            if file in files.checked or markers_of(files.own[file]).found:
                return True
            if Routine(function, files).on_device and not self._includes.is_library_header(files.real[file]):
                return True
        return False
