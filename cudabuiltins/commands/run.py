"""Runs a kernel: gets its PTX, and launches it for each value of a sweep."""

from collections.abc import Callable
from functools import cache, partial
from math import prod

from cudabuiltins.commands.one_file import single_build, source_of, with_stated_arch
from cudabuiltins.commands.request import Request, header_of
from cudabuiltins.commands.run_results import Results
from cudabuiltins.emulator.arguments import parameters_of, parse_arguments, sweep
from cudabuiltins.emulator.decoded import Decoded
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.device.memory import Device
from cudabuiltins.emulator.device.variables import Variables
from cudabuiltins.emulator.execution import Execution
from cudabuiltins.emulator.kernel_names import find_kernel
from cudabuiltins.emulator.launch import (
    MAX_INSTRUCTIONS,
    Effort,
    complete_launch,
)
from cudabuiltins.emulator.origins import Origins
from cudabuiltins.emulator.parameters import packed
from cudabuiltins.emulator.refusals import refusal_of
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.isa.chips import chip_of
from cudabuiltins.isa.targets import Arch
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Run
from cudabuiltins.model.source import Source, decode
from cudabuiltins.project.choice import Choice, RunChoice
from cudabuiltins.project.configuration import Configuration
from cudabuiltins.readers.languages import MLIR, PTX, language_of
from cudabuiltins.readers.ptx.reader import parse_source
from cudabuiltins.workers.cores import job_count

Progress = Callable[[int, int], None]


def _effort_of(request: Request) -> Effort:
    limit = MAX_INSTRUCTIONS if request.max_instructions is None else request.max_instructions
    if not (isinstance(limit, int) and isinstance(request.seed, int) and limit > 0 and request.seed >= 0):
        raise Error("`max_instructions` must be a whole number of 1 or more, and `seed` one of 0 or more")
    return Effort(job_count(request.jobs), limit, request.seed)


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
        self._effort = _effort_of(request)
        choice = Choice(request.select, request.ignore)
        self._arguments = parse_arguments(() if self._request.args is None else self._request.args)
        options = with_stated_arch(options, header.get("arch"))
        self._configuration = Configuration(options, request.build_dir)
        self._choice = RunChoice(choice, self._configuration, path)
        is_compiled = language_of(path) is not PTX
        if is_compiled:
            source = self._compiled(source)
        _, module = parse_source(source)
        kernel = find_kernel(module, self._request.kernel)
        if language_of(path) is MLIR and len(self._arguments) != len(kernel.params):
            from cudabuiltins.commands.memref_arguments import with_descriptors

            self._arguments = with_descriptors(text, kernel.name, self._arguments)
        self._arch = (options.arches or (module.arch or Arch(80),))[0]
        self._kernel = Decoded(module, kernel, Origins(source, module, is_compiled))

    def _compiled(self, source: Source) -> Source:
        from cudabuiltins.commands.whole import ptx_to_run

        return Source(self._path, ptx_to_run(source, single_build(self._path, self._configuration)).encode())

    def run(self, progress: Progress) -> Run:
        request, kernel, device = self._request, self._kernel, Device()
        is_dynamic = any(each.space == "shared" and not each.size for each in kernel.variables)
        room = max(chip_of(self._arch).most_shared - kernel.static_shared, 0) if is_dynamic else None
        launch = complete_launch(kernel.function, request.grid, request.block, request.smem, room)
        sweeps, blocks = list(sweep(self._arguments)), prod(launch.grid)
        results = Results(kernel, launch, self._choice.reports, is_sweep=len(sweeps) > 1)
        buffers = {each.name: each.buffer for each in self._arguments if each.buffer is not None}
        addresses = {name: device.allocate(name, buffer).base for name, buffer in buffers.items()}
        refusal = refusal_of(kernel, launch, self._arch)
        link = cache(partial(Linked, device, Variables(device, kernel.program.module), kernel, launch))
        for at, scalars in enumerate(sweeps):
            parameters = parameters_of(kernel.function, self._arguments, scalars | addresses)
            if refusal:
                results.add(refusal.outcome, scalars)
                continue
            device.restore()
            execution, was_faulty = Execution(link(), packed(kernel.function, parameters)), results.is_faulty
            outcome = execution.run(
                self._effort, partial(_report, progress, at * blocks, len(sweeps) * blocks)
            )
            fault = results.add(outcome, scalars)
            if request.timeline and not was_faulty and (fault or not results.timeline):
                results.timeline = execution.timeline(self._effort, fault)
        return results.as_run(buffers)


def _report(progress: Progress, earlier: int, total: int, done: int) -> None:
    progress(earlier + done, total)
