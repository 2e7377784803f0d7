"""Reads a CUDA, C++ or C file under one target, with as many parses as that takes."""

from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple

from cudabuiltins.isa.targets import NEWEST_PTX, Arch, Target, oldest_ptx
from cudabuiltins.model.options import Dialect
from cudabuiltins.model.site import Gap, Reading, Side, Site, Spelling
from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.clang.files import Files
from cudabuiltins.readers.cuda.clang.prelude import Setup
from cudabuiltins.readers.cuda.passes.branches import Branch, Branches
from cudabuiltins.readers.cuda.passes.compilers import (
    USUAL_ARCHES,
    Compiler,
    Probes,
    Skipped,
    first_compilers,
)
from cudabuiltins.readers.cuda.passes.coverage import Coverage, Inactive, Key
from cudabuiltins.readers.cuda.passes.lean_library import includes_cpp20
from cudabuiltins.readers.cuda.passes.repairs import Repairs
from cudabuiltins.readers.cuda.scan.includes import reach_of
from cudabuiltins.readers.cuda.scan.screening import may_reach_operation
from cudabuiltins.readers.cuda.sites.program import Program
from cudabuiltins.toolchain.headers import installed_headers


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
            USUAL_ARCHES[0],
            NEWEST_PTX,
            generous_std=includes_cpp20(reach),
            strings=reach.strings,
            mended=reach.mended,
        )
        self._unforeseen: frozenset[str] | None = frozenset()
        self._probes = Probes(self._skipped_under)

    def read(self, target: Target) -> Iterator[Reading]:
        """One reading for a given architecture; with none, as many as it takes to see all the code."""
        if not may_reach_operation(self._reach):
            yield Reading([], [], [], set())
            return
        compilers, probes = first_compilers(self._reach, target), self._probes
        covered: set[Key] = set()
        #: What is still unread, each with a compiler that would read it.
        operations: dict[Key, Compiler] = {}
        calls: dict[Branch, Compiler] = {}
        for compiler in compilers:
            setup = self._setup._replace(arch=compiler.arch, nvcc=compiler.nvcc, ptx=target.ptx)
            reading, inactive, branches = self._both_sides(setup, any_arch=target.arch is None)
            covered |= reading.covered
            for gap, condition, may_depend_on_arch, _ in inactive:
                wanted = may_depend_on_arch and gap.key not in covered
                other = probes.enabling(Branch(*gap.key, condition), compiler, target) if wanted else None
                if other and other.arch != compiler.arch:
                    gap = _needs_target(gap, other.arch, compiler.arch, target)
                reading.gaps.append(gap)
                if other and target.arch in (None, other.arch):
                    operations[gap.key] = other
            calls = {each: calls[each] for each in calls if not probes.is_active(each, compiler)}
            for branch in branches:
                unread = not any(probes.is_active(branch, each) for each in compilers if each != compiler)
                if other := probes.enabling(branch, compiler, target) if unread else None:
                    calls[branch] = other
            yield reading._replace(folders=self._setup.dialect.found, unforeseen=self._unforeseen)
            if compiler == compilers[-1]:
                useful = {*calls.values(), *(operations[key] for key in operations.keys() - covered)}
                # The newest goes first, as it often takes the branches that the others were wanted for.
                compilers += sorted(useful.difference(compilers))[-1:]

    def start_step(self) -> None:
        self._tick(self._reach.size)

    def _both_sides(self, setup: Setup, any_arch: bool) -> _Pass:
        """The device pass, and the host pass too where it might see a builtin."""
        device = self._pass(setup, any_arch)
        sites = device.reading.sites
        on_host = any(site.spelling is Spelling.BUILTIN and _runs_on_host(site) for site in sites)
        hidden = any(each.may_depend_on_arch and each.builtin for each in device.inactive)
        if setup.plain_c or not (on_host or hidden):
            return device
        host = self._pass(setup._replace(host=True), any_arch).reading
        sites += host.sites
        device.reading.covered.update(host.covered)
        return device._replace(
            inactive=[each for each in device.inactive if each.gap.key not in host.covered]
        )

    def _pass(self, setup: Setup, any_arch: bool) -> _Pass:
        """Parse and analyse, again with more declarations for as long as that may help."""
        setup = self._setup._replace(arch=setup.arch, ptx=setup.ptx, host=setup.host, nvcc=setup.nvcc)
        self.start_step()
        with closing(setup.parse()) as unit:
            program = Program(Files(unit, setup, self._wards), setup)
            self._note_unforeseen(program.files)
            repairs = Repairs(program.routines, self._setup, self._reach, self._others)
            if (mended := repairs.before_analysis()) != self._setup:
                self._setup, first = mended, None
            else:
                self.start_step()
                first = self._analyse(program, any_arch)
                if not repairs.toolkit_may_help(has_gaps=bool(first.reading.gaps)):
                    return first
                self._setup = self._setup._replace(toolkit=installed_headers())
        second = self._pass(setup, any_arch)
        return max(second, first or second, key=lambda each: len(each.reading.views))

    def _note_unforeseen(self, files: Files) -> None:
        if self._unforeseen is None or not self._reach.missing.issuperset(files.missing_headers):
            self._unforeseen = None
        else:
            self._unforeseen |= {*files.real.values()} - {*self._reach.headers}

    def _analyse(self, program: Program, any_arch: bool) -> _Pass:
        program.analyse()
        coverage = Coverage(program, self._others, self._reach.is_far)
        if not program.host:
            program.survey_kernels(coverage.missed)
            branches = Branches(program.routines)
            wards = self._wards and self._wards & branches.wholly_read()
            reading = Reading(program.sites, program.views, coverage.gaps, coverage.covered, wards=wards)
            return _Pass(reading, coverage.inactive, tuple(branches.for_other_targets() if any_arch else ()))
        sites = [site for site in program.sites if site.spelling is Spelling.BUILTIN and _runs_on_host(site)]
        covered = coverage.keys(set().union(*map(program.positions, sites)))
        return _Pass(Reading([site._replace(host_pass=True) for site in sites], [], [], covered), [])

    def _skipped_under(self, compiler: Compiler) -> Skipped:
        self.start_step()
        with closing(self._setup._replace(arch=compiler.arch, nvcc=compiler.nvcc).preprocess()) as unit:
            return {path: unit.skipped(file) for file, path in Files(unit, self._setup).real.items()}


def _runs_on_host(site: Site) -> bool:
    return site.function.side in (Side.HOST, Side.BOTH)


def _needs_target(gap: Gap, other: Arch, arch: Arch, target: Target) -> Gap:
    cure = f"--arch {other}" + (f" --ptx {oldest_ptx(other)}" if target.ptx < oldest_ptx(other) else "")
    return gap._replace(reason=f"it is compiled only for another target, not for {arch}; pass {cure}")
