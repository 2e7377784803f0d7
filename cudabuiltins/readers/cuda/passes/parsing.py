"""One pass over a file: a parse for one compiler, repeated while repairs recover code, and its analysis."""

from contextlib import closing
from typing import NamedTuple

from cudabuiltins.isa.targets import NEWEST_PTX, Arch, PtxVersion, Requirement
from cudabuiltins.model.site import Reading, Side, Site, Spelling, Unshown
from cudabuiltins.readers.cuda.clang.files import Files
from cudabuiltins.readers.cuda.clang.setup import Setup
from cudabuiltins.readers.cuda.passes.arch_tests import later_arches
from cudabuiltins.readers.cuda.passes.branches import Branches, Inactive
from cudabuiltins.readers.cuda.passes.compile_errors import CompileErrors, refuse_deep_nesting
from cudabuiltins.readers.cuda.passes.compilers import USUAL_ARCHES, Compiler, Skipped
from cudabuiltins.readers.cuda.passes.coverage import Coverage
from cudabuiltins.readers.cuda.passes.kernel_templates import KernelTemplates
from cudabuiltins.readers.cuda.passes.lean_library import includes_cpp20
from cudabuiltins.readers.cuda.passes.repairs import Repairs
from cudabuiltins.readers.cuda.passes.unshown import Destructors, definitions, tensor_cores
from cudabuiltins.readers.cuda.scan.includes import Includes
from cudabuiltins.readers.cuda.sites.kernels import describe_kernels
from cudabuiltins.readers.cuda.sites.program import Program
from cudabuiltins.toolchain.toolkit import installed_headers
from cudabuiltins.workers.limits import start_step


class Pass(NamedTuple):
    reading: Reading
    #: The operations that it skipped, and the calls that may lead to one.
    inactive_operations: list[Inactive]
    inactive_calls: list[Inactive]
    #: Those of the headers to be checked within this file that it did check.
    covered_headers: frozenset[str] = frozenset()
    #: The targets that would reach operations which this one does not.
    later_arches: frozenset[Arch] = frozenset()


class Parser:
    """Parses one file as often as it is asked to, and keeps the repairs that it has learnt."""

    def __init__(
        self, includes: Includes, checked_files: frozenset[str], headers_to_cover: frozenset[str]
    ) -> None:
        self._includes = includes
        self._checked_files = checked_files
        self._headers_to_cover = headers_to_cover
        self._setup = Setup(
            includes.source,
            includes.dialect,
            USUAL_ARCHES[0],
            NEWEST_PTX,
            whole_library=includes_cpp20(includes),
            strings=includes.uses_strings,
            replacements=includes.replacements,
        )
        #: The real paths of the user's files that were read.
        self.files_read: set[str] = set()

    def read(self, compiler: Compiler, ptx: PtxVersion) -> Pass:
        """The device pass, and the host pass too where that might see a builtin."""
        self._setup = self._setup._replace(arch=compiler.arch, nvcc=compiler.nvcc, ptx=ptx)
        device = self._pass(host=False)
        on_host = any(map(_is_builtin_on_host, device.reading.sites))
        hidden = any(each.may_depend_on_arch and each.may_be_builtin for each in device.inactive_operations)
        if self._setup.plain_c or not (on_host or hidden):
            return device
        host = self._pass(host=True).reading
        device.reading.sites.extend(host.sites)
        device.reading.covered.update(host.covered)
        unread = [each for each in device.inactive_operations if (each.path, each.offset) not in host.covered]
        return device._replace(inactive_operations=unread)

    def skipped_under(self, compiler: Compiler) -> Skipped:
        start_step(self._includes.size)
        with closing(self._setup._replace(arch=compiler.arch, nvcc=compiler.nvcc).preprocess()) as unit:
            return {path: unit.skipped(file) for file, path in Files(unit, self._setup).real.items()}

    def _pass(self, host: bool) -> Pass:
        """Parse and analyse, again with more declarations for as long as that may help."""
        without_toolkit = None
        setup = self._setup._replace(host=host)
        start_step(self._includes.size)
        with closing(setup.parse()) as unit:
            files = Files(unit, setup, self._headers_to_cover)
            refuse_deep_nesting(files)
            self.files_read.update(files.real.values())
            program = Program(files, setup)
            repairs = Repairs(program.graph, self._setup, self._includes, self._checked_files)
            mended = repairs.before_analysis()
            if mended == self._setup:
                start_step(self._includes.size)
                without_toolkit = self._analyse(program)
                if not repairs.toolkit_may_help(has_gaps=bool(without_toolkit.reading.gaps)):
                    return without_toolkit
                mended = self._setup._replace(toolkit=installed_headers())
        self._setup = mended
        again = self._pass(host)
        if without_toolkit and len(without_toolkit.reading.views) > len(again.reading.views):
            return without_toolkit  # The toolkit's headers broke more than they mended.
        return again

    def _analyse(self, program: Program) -> Pass:
        program.analyse()
        errors = CompileErrors(program, self._includes)
        coverage = Coverage(program, errors, self._includes, self._checked_files)
        if program.setup.host:
            sites = list(filter(_is_builtin_on_host, program.sites))
            covered = coverage.keys(set().union(*map(program.positions, sites)))
            host_sites = [site._replace(host_pass=True) for site in sites]
            return Pass(Reading(host_sites, [], [], covered), [], [])
        describe_kernels(program, coverage.missed())
        branches = Branches(program.graph, self._includes)
        templates = KernelTemplates(program.graph)
        gaps = list(coverage.gaps)
        listed = {gap.span[:2] for gap in gaps}
        gaps += (gap for gap in errors.gaps() if gap.span[:2] not in listed)
        gaps += program.budget.gaps
        gaps += templates.gaps(gaps)
        covered = coverage.covered | branches.active_keys() | errors.whole_headers() | templates.instantiated
        needs = tensor_cores(program)
        unshown = [Unshown(program.files.source(file).span(start, end)) for file, start, end in needs]
        unshown += Destructors(program).unshown()
        reading = Reading(
            program.sites,
            program.views,
            gaps,
            covered,
            requirements=frozenset[Requirement]().union(*needs.values()),
            definitions=definitions(program),
            unshown=unshown.copy,
        )
        headers = self._headers_to_cover & branches.wholly_read() if self._headers_to_cover else frozenset()
        calls = list(branches.leading_to_operations())
        return Pass(reading, coverage.inactive, calls, headers, later_arches(program, self._includes))


def _is_builtin_on_host(site: Site) -> bool:
    return site.spelling is Spelling.BUILTIN and site.function.side in (Side.HOST, Side.BOTH)
