"""Reads a CUDA, C++ or C file under its targets, with as many passes as it takes to see all the code."""

from collections.abc import Iterator, Sequence

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.site import Gap, GapKey, Reading
from cudabuiltins.readers.cuda.passes.branches import Inactive
from cudabuiltins.readers.cuda.passes.compilers import Compiler, Probes, first_compiler
from cudabuiltins.readers.cuda.passes.inactive_gaps import needs_macro, needs_target
from cudabuiltins.readers.cuda.passes.parsing import Parser, Pass
from cudabuiltins.readers.cuda.scan.includes import Includes
from cudabuiltins.readers.cuda.scan.screening import may_reach_operation


class CudaReader:
    def __init__(
        self,
        includes: Includes,
        checked_files: frozenset[str] = frozenset(),
        headers_to_cover: frozenset[str] = frozenset(),
    ) -> None:
        """The sets hold the real paths of the run's files, and of the headers to check within this one."""
        self.includes = includes
        self._parser = Parser(includes, checked_files, headers_to_cover)
        self._probes = Probes(self._parser.skipped_under, either_vendor=includes.dialect.nvcc is None)
        self._compilers_read: list[Compiler] = []
        self._covered: set[GapKey] = set()
        #: The compilers that would read the skipped operations, the skipped calls and the unreached code.
        self._wanted_operations: dict[GapKey, Compiler] = {}
        self._wanted_calls: dict[Inactive, Compiler] = {}
        self._wanted_later: set[Compiler] = set()
        self._call_gaps: dict[Inactive, tuple[Compiler, Gap]] = {}
        self.covered_headers: frozenset[str] = frozenset()

    @property
    def headers(self) -> tuple[str, ...]:
        """Every header that the file may include, or that a parse did read."""
        return (*self.includes.headers, *self._parser.files_read)

    @property
    def read_only_what_was_foreseen(self) -> bool:
        """Whether the scan of the `#include`s found every file that the parses did."""
        includes = self.includes
        return includes.complete and len(self._parser.files_read.difference(includes.headers)) <= 1

    def read(self, targets: Sequence[Target]) -> Iterator[tuple[Reading, Target]]:
        """One reading for each architecture that is given. With none, as many as the code asks for."""
        if may_reach_operation(self.includes):
            for target in targets:
                yield from ((reading, target) for reading in self._read(target))
        yield Reading([], [], list(self._unread_calls()), set()), targets[-1]

    def _read(self, target: Target) -> Iterator[Reading]:
        compiler: Compiler | None = first_compiler(self.includes, target)
        while compiler:
            result = self._parser.read(compiler, target.ptx)
            self._compilers_read.append(compiler)
            self._covered |= result.reading.covered
            self.covered_headers |= result.covered_headers
            self._note_operations(result, compiler, target)
            self._note_calls(result, compiler, target)
            if target.arch is None:
                self._wanted_later.update(compiler._replace(arch=arch) for arch in result.later_arches)
            yield result.reading
            compiler = self._next_compiler()

    def _next_compiler(self) -> Compiler | None:
        """The newest compiler that is wanted, if any. It often takes the others' branches too."""
        wanted = {each for key, each in self._wanted_operations.items() if key not in self._covered}
        wanted.update(each for call, each in self._wanted_calls.items() if not self._was_read(call))
        wanted |= self._wanted_later
        return max(wanted.difference(self._compilers_read), default=None)

    def _note_operations(self, result: Pass, compiler: Compiler, target: Target) -> None:
        for operation in result.inactive_operations:
            key = (operation.path, operation.offset)
            if key in self._covered:
                continue
            other = self._probes.enabling(operation, compiler, target)
            result.reading.gaps.append(_gap(operation, key, other, compiler, target))
            if other and target.arch in (None, other.arch):
                self._wanted_operations[key] = other

    def _note_calls(self, result: Pass, compiler: Compiler, target: Target) -> None:
        lines = {operation.span[:2] for operation in result.inactive_operations}
        for call in result.inactive_calls:
            if call.span[:2] in lines or call in self._call_gaps or self._was_read(call, apart_from=compiler):
                continue
            other = self._probes.enabling(call, compiler, target)
            if other and target.arch in (None, other.arch):
                self._wanted_calls[call] = other
            if _is_worth_listing(call, other, compiler):
                key = (call.path, call.unmet[-1].offset)
                self._call_gaps[call] = compiler, _gap(call, key, other, compiler, target)

    def _was_read(self, call: Inactive, apart_from: Compiler | None = None) -> bool:
        compilers = (each for each in self._compilers_read if each != apart_from)
        return call.may_depend_on_arch and any(self._probes.is_active(call, each) for each in compilers)

    def _unread_calls(self) -> Iterator[Gap]:
        for call, (compiler, gap) in self._call_gaps.items():
            if not self._was_read(call, apart_from=compiler):
                yield gap


def _is_worth_listing(call: Inactive, enabling: Compiler | None, current: Compiler) -> bool:
    """A call that merely might lead to an operation is listed only if a later chip would compile it."""
    if call.certain:
        return enabling is not None or call.in_checked_file
    return enabling is not None and enabling.arch > current.arch


def _gap(code: Inactive, key: GapKey, enabling: Compiler | None, current: Compiler, target: Target) -> Gap:
    if enabling and enabling.arch != current.arch:
        return needs_target(code, key, enabling.arch, current.arch, target)
    return needs_macro(code, key)
