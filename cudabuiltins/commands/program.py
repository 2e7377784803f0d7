"""Runs a whole program, from its sources or from a command, and judges each of its launches."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple

from cudabuiltins.commands.one_file import single_build, with_stated_arch
from cudabuiltins.commands.request import Request, header_of
from cudabuiltins.commands.typed_places import with_types
from cudabuiltins.host import executables
from cudabuiltins.host.building import Build
from cudabuiltins.host.journal import all_entries
from cudabuiltins.host.process import execute
from cudabuiltins.host.python import environment_for_python
from cudabuiltins.host.runtime.libraries import StandIn
from cudabuiltins.host.session import FOLDER_VARIABLE, USUAL_ARCH, Session
from cudabuiltins.host.tally import Tally
from cudabuiltins.isa.targets import Arch
from cudabuiltins.model.errors import Error
from cudabuiltins.model.launch_text import shortened
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Exit, ProgramRun, Unanalysed
from cudabuiltins.model.source import Source, decode
from cudabuiltins.project.choice import Choice
from cudabuiltins.project.configuration import Configuration
from cudabuiltins.readers.languages import has_cuda_suffix
from cudabuiltins.workers.cores import job_count

ProgressBar = Callable[[], AbstractContextManager[Callable[[int, int], None]]]


class Program(NamedTuple):
    sources: Sequence[str]
    #: The program's own, or with no sources the whole command.
    arguments: Sequence[str]
    only: Sequence[str] = ()
    all_configs: bool = False
    #: Whether its standard output goes to standard error, to make room for a report.
    output_to_errors: bool = False


class ProgramRunning:
    def __init__(self, program: Program, options: Options, request: Request) -> None:
        Choice(request.select, request.ignore)  # An unknown rule is refused before the program runs.
        self._program, self._request = program, request
        self._name = (program.sources or program.arguments)[0]
        # A command goes by the settings that a source in the current folder would have.
        self._main = program.sources[0] if program.sources else os.path.join(os.curdir, "program.cu")
        stated = _stated_arch(program.sources)
        self._configuration = Configuration(with_stated_arch(options, stated), request.build_dir)
        #: The files that must not be written over.
        self.inputs = set(program.sources)

    def run(self, folder: str, progress_bar: ProgressBar, meanwhile: Callable[[], object]) -> ProgramRun:
        """`folder` is that of `listening`. `meanwhile` is called once the program has started."""
        session = self._session(folder)
        session.save()
        result = self._result(session, *self._execute(session, progress_bar, meanwhile))
        sources = filter(has_cuda_suffix, self._program.sources)
        builds = {
            path: single_build(path, self._configuration)._replace(arches=(session.arch or USUAL_ARCH,))
            for path in sources
        }
        return with_types(result, builds, {})

    def _session(self, folder: str) -> Session:
        program, request = self._program, self._request
        return Session(
            folder=folder,
            main=os.path.abspath(self._main),
            arch=self._arch(),
            only=tuple(program.only),
            select=tuple(request.select),
            ignore=tuple(request.ignore),
            jobs=request.jobs,
            max_instructions=request.max_instructions,
            seed=request.seed,
            timeline=request.timeline,
            scenes=request.scenes,
            all_configs=program.all_configs,
        )

    def _arch(self) -> Arch | None:
        """A built program has a target of its own, which only an option or a setting beats."""
        if not self._program.sources:
            return max(self._configuration.given_for(self._main).arches, default=None)
        builds = (self._configuration.one_build_of(path) for path in self._program.sources)
        return next((build.arches[0] for build in builds if build.arches), USUAL_ARCH)

    def _execute(
        self, session: Session, progress_bar: ProgressBar, meanwhile: Callable[[], object]
    ) -> tuple[Exit, str | None]:
        program, stand_in, unserved = self._program, StandIn(session.folder), None
        if program.sources:
            assert session.arch
            build = Build(
                session.arch, lambda path: single_build(path, self._configuration).dialect, stand_in
            )
            with progress_bar() as progress:
                built = build.program(program.sources, session.folder, job_count(session.jobs), progress)
            self.inputs |= build.files
            command = [built, *program.arguments]
        else:
            command = executables.resolved(program.arguments)
            unserved = executables.serve(command[0], stand_in)
        environment = {FOLDER_VARIABLE: session.folder, **stand_in.environment(), **environment_for_python()}
        return execute(command, environment, program.output_to_errors, meanwhile), unserved

    def _result(self, session: Session, ending: Exit, unserved: str | None) -> ProgramRun:
        tally = Tally(session, all_entries(session.folder), self._program.sources)
        launches, gaps = tally.launches(), tally.gaps()
        reasons = [_crash(ending)] if ending.signal else []
        if not launches and not gaps:
            reasons.append("it launched no kernel" + (f"; for CUDA C++, {unserved}" if unserved else ""))
        elif launches and all(each.verdict == "unchecked" for each in launches):
            names = ", ".join(list(dict.fromkeys(shortened(each.kernel) for each in launches))[:20])
            reasons.append(f"`--only` names none of the kernels that it launched: {names}")
        gaps += tuple(Unanalysed(self._name, 1, reason, blocking=True) for reason in reasons)
        return ProgramRun(
            findings=tally.findings(),
            sites=tally.sites(),
            unanalysed=gaps,
            files=len(self._program.sources),
            verdict="faulty" if tally.is_faulty else "incomplete" if gaps else "clean",
            program=ending,
            launches=launches,
            instructions=tally.instructions,
            coverage=tally.coverage(),
            timeline=tally.timeline,
            scenes=tuple(tally.scenes),
        )


def _stated_arch(sources: Sequence[str]) -> str | None:
    for path in sources:
        if not os.path.isfile(path):
            raise Error(f"{path}: no such file; a program's arguments go after `--`")
    with suppress(Error):  # The build says why a file cannot be read.
        return header_of(decode(Source.read(sources[0]).data)).get("arch") if sources else None
    return None


def _crash(ending: Exit) -> str:
    reason = f"the program was ended by {ending.signal}, so any later launches were not judged"
    if ending.signal == "SIGSEGV":
        return f"{reason}; its host code made a bad access, such as one through a pointer to device memory"
    return reason
