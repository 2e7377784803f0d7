"""Reads a CUDA, C++ or C file under one target, with as many parses as that takes."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from cudabuiltins.isa.builtins import BUILTINS, FAMILY
from cudabuiltins.isa.targets import ARCHES, NEWEST_PTX, Arch, Target, oldest_ptx
from cudabuiltins.model.options import Dialect
from cudabuiltins.model.site import Gap, Reading, Side, Site, Spelling
from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.branches import Branch, Branches
from cudabuiltins.readers.cuda.coverage import Coverage, Inactive, Key
from cudabuiltins.readers.cuda.files import Files
from cudabuiltins.readers.cuda.lean_library import fell_short, includes_cpp20
from cudabuiltins.readers.cuda.libclang import Cursor
from cudabuiltins.readers.cuda.markers import markers_of, without_inert_text
from cudabuiltins.readers.cuda.prelude import Setup
from cudabuiltins.readers.cuda.program import Program
from cudabuiltins.readers.cuda.reach import reach_of
from cudabuiltins.readers.cuda.routines import Routine
from cudabuiltins.readers.cuda.screening import may_reach_operation
from cudabuiltins.toolchain.headers import installed_headers, is_cccl

_USUAL_ARCHES = (Arch(80), Arch(90), Arch(90, "a"), Arch(100, "a"), Arch(120, "a"), Arch(75))
_UNDECLARED = re.compile(
    r"(?:use of undeclared identifier|no member named) '(\w+)'(?: in the global namespace)?$"
)


class _Compiler(NamedTuple):
    """What decides the predefined macros."""

    arch: Arch
    nvcc: bool


class _Pass(NamedTuple):
    reading: Reading
    inactive: list[Inactive]
    branches: tuple[Branch, ...] = ()


class CudaReader:
    def __init__(
        self,
        source: Source,
        dialect: Dialect,
        others: frozenset[str],
        wards: frozenset[str],
        tick: Callable[[int], None],
    ) -> None:
        """`others` holds the real paths of the run's files, and `wards` of those to read as part of this.

        `tick` is called before each parse.
        """
        self._others, self._wards = others, wards
        self._tick = tick
        self._reach = reach = reach_of(source, dialect)
        self._setup = Setup(
            source,
            reach.dialect,
            _USUAL_ARCHES[0],
            NEWEST_PTX,
            generous_std=includes_cpp20(reach),
            strings=reach.strings,
            mended=reach.mended,
        )
        self._any_arch = True
        self._unforeseen: frozenset[str] | None = frozenset()
        self._skipped: dict[_Compiler, dict[str, list[tuple[int, int]]]] = {}

    def read(self, target: Target) -> Iterator[Reading]:
        """One reading for a given architecture; with none, as many as it takes to see all the code."""
        if not may_reach_operation(self._reach):
            yield Reading([], [], [], set())
            return
        self._any_arch = target.arch is None
        # The builtins need Clang, and all other code is written for nvcc first.
        arches = [target.arch] if target.arch else _first_arches(self._reach.source)
        pending = [_Compiler(arch, nvcc=not self._reach.builtins) for arch in arches]
        covered: set[Key] = set()
        for compiler in pending:
            setup = self._setup._replace(arch=compiler.arch, nvcc=compiler.nvcc, ptx=target.ptx)
            reading, inactive, branches = self._both_sides(setup)
            covered |= reading.covered
            for each in inactive:
                wanted = each.may_depend_on_arch and each.gap.key not in covered
                other = (
                    self._enabling(Branch(*each.gap.key, each.condition), compiler, target)
                    if wanted
                    else None
                )
                elsewhere = other and other.arch != compiler.arch
                reading.gaps.append(
                    _needs_target(each.gap, other.arch, compiler.arch, target)
                    if other and elsewhere
                    else each.gap
                )
                if other and target.arch in (None, other.arch) and other not in pending:
                    pending.append(other)
            for branch in branches:
                unread = not any(self._is_active(branch, each) for each in pending if each != compiler)
                if other := self._enabling(branch, compiler, target) if unread else None:
                    pending.append(other)
            yield reading._replace(folders=self._setup.dialect.found, unforeseen=self._unforeseen)

    def start_step(self) -> None:
        self._tick(self._reach.size)

    def _both_sides(self, setup: Setup) -> _Pass:
        """The device pass, and the host pass too where it might see a builtin."""
        device = self._pass(setup)
        sites = device.reading.sites
        on_host = any(site.spelling is Spelling.BUILTIN and _runs_on_host(site) for site in sites)
        hidden = any(each.may_depend_on_arch and each.builtin for each in device.inactive)
        if setup.plain_c or not (on_host or hidden):
            return device
        host = self._pass(setup._replace(host=True)).reading
        sites += host.sites
        device.reading.covered.update(host.covered)
        return device._replace(
            inactive=[each for each in device.inactive if each.gap.key not in host.covered]
        )

    def _pass(self, setup: Setup) -> _Pass:
        """Parse and analyse, again with more declarations for as long as that may help."""
        setup = self._setup._replace(arch=setup.arch, ptx=setup.ptx, host=setup.host, nvcc=setup.nvcc)
        self.start_step()
        with closing(setup.parse()) as unit:
            program = Program(Files(unit, setup, self._wards), setup)
            self._note_unforeseen(program.files)
            if self._repair(program):
                first = None
            else:
                self.start_step()
                first = self._analyse(program)
                if not self._needs_toolkit(program, first):
                    return first
                self._setup = self._setup._replace(toolkit=installed_headers())
        second = self._pass(setup)
        return max(second, first or second, key=lambda each: len(each.reading.views))

    def _note_unforeseen(self, files: Files) -> None:
        if self._unforeseen is None or not self._reach.missing.issuperset(files.missing_headers):
            self._unforeseen = None
        else:
            self._unforeseen |= {*files.real.values()} - {*self._reach.headers}

    def _analyse(self, program: Program) -> _Pass:
        program.analyse()
        coverage = Coverage(program, self._others, self._reach.is_far)
        if not program.host:
            program.survey_kernels(coverage.missed)
            branches = Branches(program.routines)
            wards = self._wards and self._wards & branches.wholly_read()
            reading = Reading(program.sites, program.views, coverage.gaps, coverage.covered, wards=wards)
            return _Pass(
                reading, coverage.inactive, tuple(branches.for_other_targets() if self._any_arch else ())
            )
        sites = [site for site in program.sites if site.spelling is Spelling.BUILTIN and _runs_on_host(site)]
        covered = coverage.keys(set().union(*map(program.positions, sites)))
        return _Pass(Reading([site._replace(host_pass=True) for site in sites], [], [], covered), [])

    def _needs_toolkit(self, program: Program, result: _Pass) -> bool:
        """Whether code was lost for want of something that an installed toolkit has."""
        files, setup = program.files, self._setup
        damaged = (each.cursor for each in program.routines.reaching() if files.errors_in(each.cursor))
        lost = result.reading.gaps or self._matter(files, (*program.routines.broken, *damaged))
        if setup.toolkit or setup.plain_c or not lost:
            return False
        folders = installed_headers()
        texts = (text for file in files.own for _, text in files.errors.get(file, ()))
        if any("namespace 'cuda" in text for text in texts) and not any(map(is_cccl, setup.dialect.include)):
            return bool(folders)
        return any(
            os.path.exists(os.path.join(folder, name)) for folder in folders for name in files.missing_headers
        )

    def _matter(self, files: Files, functions: Iterable[Cursor]) -> bool:
        """Whether they are worth another parse. A header's host code and a library's helpers are not."""
        for function in functions:
            file = files.range(function)[0]
            source = files.own.get(file)
            if source and (file in files.subjects or markers_of(source).found):
                return True
            if source and Routine(function, files).on_device and not self._reach.is_far(files.real[file]):
                return True
        return False

    def _repair(self, program: Program) -> bool:
        """Declare the names whose absence cost calls or whole bodies. True if another parse is worthwhile."""
        files, setup = program.files, self._setup
        texts = [text for file in files.own for _, text in files.errors.get(file, ())]
        self._setup = setup._replace(
            loose_shared=setup.loose_shared or any("not supported for __shared__" in text for text in texts),
            generous_std=setup.generous_std or fell_short(files),
        )
        if self._setup != setup:
            return True
        builtins, functions = set(), set()
        broken = self._matter(files, program.routines.broken)
        for source in files.own.values():
            names = (marker.name for marker in markers_of(source).found if not marker.macro)
            builtins |= {name for name in names if FAMILY.fullmatch(name)}
        for file, source in files.own.items():
            for offset, text in files.errors.get(file, ()):
                if not (undeclared := _UNDECLARED.match(text)):
                    continue
                name = undeclared[1]
                if FAMILY.fullmatch(name):
                    builtins.add(name)
                elif broken and source.data.startswith(name.encode() + b"(", offset):
                    functions.add(name)
        builtins -= {*BUILTINS, *setup.unknown_builtins}
        if builtins:
            builtins -= program.routines.names()
        if setup.unknown_functions:
            functions = set()  # One round mends nearly all that can be mended.
        if setup.plain_c or not (builtins or functions):
            return False
        self._setup = setup._replace(
            unknown_builtins=(*setup.unknown_builtins, *sorted(builtins)),
            unknown_functions=(*setup.unknown_functions, *sorted(functions)),
        )
        return True

    def _enabling(self, branch: Branch, current: _Compiler, target: Target) -> _Compiler | None:
        numbers = {int(n) // 10 for n in re.findall(r"\b\d{3,4}\b", branch.condition)}
        numbers |= set(map(int, re.findall(r"SM_?(\d+)", branch.condition)))
        named = [arch for arch in ARCHES if arch.number in numbers and arch.suffix != "f"]
        # One architecture that enables everything spares a reading for each of several.
        usual = _USUAL_ARCHES if target.arch else [arch for arch in _USUAL_ARCHES if arch != Arch(90)]
        arches = (*named, *usual, Arch(70), Arch(50)) if target.arch else (*usual, *named, Arch(70), Arch(50))
        candidates = [current._replace(arch=arch) for arch in dict.fromkeys(arches) if arch != current.arch]
        candidates.insert(
            0 if "__CUDA__" in branch.condition else len(candidates),
            current._replace(nvcc=not current.nvcc),
        )
        return next((each for each in candidates if self._is_active(branch, each)), None)

    def _is_active(self, branch: Branch, compiler: _Compiler) -> bool:
        skipped = self._skipped_under(compiler).get(branch.path)
        return skipped is not None and not any(start <= branch.offset < end for start, end in skipped)

    def _skipped_under(self, compiler: _Compiler) -> dict[str, list[tuple[int, int]]]:
        if compiler not in self._skipped:
            self.start_step()
            with closing(self._setup._replace(arch=compiler.arch, nvcc=compiler.nvcc).preprocess()) as unit:
                files = Files(unit, self._setup)
                self._skipped[compiler] = {path: unit.skipped(file) for file, path in files.real.items()}
        return self._skipped[compiler]


def _first_arches(source: Source) -> list[Arch]:
    """A CUTLASS kernel for Hopper or later needs the target of its tag. To start there spares a parse."""
    tagged = source.path.lower().endswith(".cu") and b"arch::Sm" in source.data
    numbers = map(
        int, re.findall(rb"arch::Sm(\d{2,3})\b", without_inert_text(source.data)[0]) if tagged else ()
    )
    arches = {Arch(number, "a") if Arch(number, "a") in ARCHES else _USUAL_ARCHES[0] for number in numbers}
    return sorted(arches) or [_USUAL_ARCHES[0]]


def _runs_on_host(site: Site) -> bool:
    return site.function.side in (Side.HOST, Side.BOTH)


def _needs_target(gap: Gap, other: Arch, arch: Arch, target: Target) -> Gap:
    cure = f"--arch {other}" + (f" --ptx {oldest_ptx(other)}" if target.ptx < oldest_ptx(other) else "")
    return gap._replace(reason=f"it is compiled only for another target, not for {arch}; pass {cure}")
