"""Runs a kernel: gets its PTX, and launches it for each value of a sweep."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from math import prod
from typing import Any, NamedTuple

from cudabuiltins.commands.one_file import single_build, source_of
from cudabuiltins.commands.origins import Origins
from cudabuiltins.commands.run_results import Results
from cudabuiltins.emulator.arguments import parameters_of, parse_arguments, sweep
from cudabuiltins.emulator.decode.program import Program
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.device.memory import Device
from cudabuiltins.emulator.device.shared_layout import static_size
from cudabuiltins.emulator.device.variables import Variables
from cudabuiltins.emulator.execution import Execution, refusal_of
from cudabuiltins.emulator.launch import (
    MAX_INSTRUCTIONS,
    Effort,
    Size,
    complete_launch,
    find_kernel,
    header_of,
    most_shared,
)
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.emulator.timeline import Recorder
from cudabuiltins.isa.targets import Arch, parse_arch
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Finding, Run
from cudabuiltins.model.source import Source, decode
from cudabuiltins.project.choice import Choice
from cudabuiltins.project.configuration import Configuration
from cudabuiltins.project.suppressions import unsuppressed
from cudabuiltins.readers.languages import MLIR, PTX, language_of
from cudabuiltins.readers.ptx.reader import parse_source
from cudabuiltins.workers.cores import job_count

Progress = Callable[[int, int], None]


class Request(NamedTuple):
    """How to launch a kernel. What is None comes from the file's header, or else from the kernel."""

    kernel: str | None = None
    grid: Size = None
    block: Size = None
    smem: int | str | None = None
    args: Mapping[str, Any] | Iterable[Any] | str | None = None
    timeline: bool = False
    build_dir: str | None = None
    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    jobs: int | None = None
    max_instructions: int | None = None
    seed: int = 0

    def completed(self, header: Mapping[str, Any]) -> "Request":
        absent = (name for name in ("kernel", "grid", "block", "smem", "args") if getattr(self, name) is None)
        return self._replace(**{name: header[name] for name in absent if name in header})

    @property
    def effort(self) -> Effort:
        limit = MAX_INSTRUCTIONS if self.max_instructions is None else self.max_instructions
        if not (isinstance(limit, int) and isinstance(self.seed, int) and limit > 0 and self.seed >= 0):
            raise Error("`max_instructions` must be a whole number of 1 or more, and `seed` one of 0 or more")
        return Effort(job_count(self.jobs), limit, self.seed)


def run_path(path: str, options: Options, request: Request, progress: Progress = lambda *_: None) -> Run:
    try:
        return _Running(path, options, request).run(progress)
    except (Error, Unsupported) as error:
        raise Error(f"{path}: {error}") from None
    except MemoryError:
        raise Error(f"{path}: its buffers do not fit in this machine's memory") from None


class _Running:
    def __init__(self, path: str, options: Options, request: Request) -> None:
        source = source_of(path)
        text = decode(source.data)
        header = header_of(text)
        self._path = path
        self._request = request.completed(header)
        self._effort = request.effort
        self._choice = Choice(request.select, request.ignore)
        self._arguments = parse_arguments(() if self._request.args is None else self._request.args)
        options = _with_arch(options, header.get("arch"))
        self._configuration = Configuration(options, request.build_dir)
        is_compiled = language_of(path) is not PTX
        if is_compiled:
            source = self._compiled(source)
        _, module = parse_source(source)
        kernel = find_kernel(module, self._request.kernel)
        if language_of(path) is MLIR and len(self._arguments) != len(kernel.params):
            from cudabuiltins.commands.memref_arguments import with_descriptors

            self._arguments = with_descriptors(text, kernel.name, self._arguments)
        self._arch = (options.arches or (module.arch or Arch(80),))[0]
        self._program = Program(module, kernel)
        origin_of = Origins(source, module, is_compiled)
        self._origins = [origin_of(each.chain()) for each in self._program.code]

    def _compiled(self, source: Source) -> Source:
        from cudabuiltins.commands.whole import ptx_to_run

        return Source(self._path, ptx_to_run(source, single_build(self._path, self._configuration)).encode())

    def run(self, progress: Progress) -> Run:
        request, program, device = self._request, self._program, Device()
        used = program.variables()
        is_dynamic = any(each.space == "shared" and not each.size for each in used)
        room = max(most_shared(self._arch) - static_size(used), 0) if is_dynamic else None
        launch = complete_launch(program.kernel, request.grid, request.block, request.smem, room)
        sweeps, blocks = list(sweep(self._arguments)), prod(launch.grid)
        results = Results(program, self._origins, launch, self._is_reported, is_sweep=len(sweeps) > 1)
        buffers = {each.name: each.buffer for each in self._arguments if each.buffer is not None}
        addresses = {name: device.allocate(name, buffer).base for name, buffer in buffers.items()}
        variables = Variables(device, program.module)
        refusal = refusal_of(program, launch, self._arch, self._origins)
        for at, scalars in enumerate(sweeps):
            parameters = parameters_of(program.kernel, self._arguments, scalars | addresses)
            if refusal:
                results.add(refusal, scalars)
                continue
            device.restore()
            linked = Linked(device, variables, program, launch, parameters)
            execution, was_faulty = Execution(linked, self._origins), results.is_faulty
            outcome = execution.run(
                self._effort, partial(_report, progress, at * blocks, len(sweeps) * blocks)
            )
            fault = results.add(outcome, scalars)
            if request.timeline and not was_faulty and (fault or not results.timeline):
                recorder = Recorder(linked, fault.block, fault.thread) if fault else Recorder(linked, 0, 0)
                execution.run(self._effort, recorder=recorder)
                results.draw(recorder, fault)
        return results.as_run(buffers)

    def _is_reported(self, finding: Finding) -> bool:
        """A header that lies outside every project goes by the settings of the file that is run."""
        settings = self._configuration.settings_of(finding.file)
        settings = settings if settings.path else self._configuration.settings_of(self._path)
        is_wanted = self._choice.wants(finding.rule, finding.file, settings)
        return is_wanted and any(unsuppressed([finding], (), lambda *_: True))


def _with_arch(options: Options, stated: str | None) -> Options:
    if len(options.arches) > 1:
        raise Error("a run has one target; give a single architecture")
    if options.arches or not stated:
        return options
    try:
        return options._replace(arches=(parse_arch(stated.split()[0]),))
    except ValueError as error:
        raise Error(str(error)) from None


def _report(progress: Progress, earlier: int, total: int, done: int) -> None:
    progress(earlier + done, total)
