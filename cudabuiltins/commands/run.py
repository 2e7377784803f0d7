"""Runs one kernel: gets its PTX, and launches it for each value of a sweep."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from cudabuiltins.commands.expectations import Expectations
from cudabuiltins.commands.one_file import single_build, source_of, with_stated_arch
from cudabuiltins.commands.request import Request, header_of
from cudabuiltins.commands.run_results import Results, numbers_among
from cudabuiltins.commands.typed_places import with_types
from cudabuiltins.commands.written_parameters import has_kernel_template, matched_to_parameters
from cudabuiltins.emulator.arguments import Argument, buffers_among, parse_arguments, sweep
from cudabuiltins.emulator.decoded import Decoded
from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.device.memory import Device
from cudabuiltins.emulator.device.variables import Variables
from cudabuiltins.emulator.execution import Execution
from cudabuiltins.emulator.kernel_names import find_kernel
from cudabuiltins.emulator.launch import MAX_INSTRUCTIONS, Effort, Launch, complete_launch
from cudabuiltins.emulator.origins import Origins
from cudabuiltins.emulator.parameters import packed
from cudabuiltins.emulator.passing import Passing
from cudabuiltins.emulator.recording.scenes import scenes_of
from cudabuiltins.emulator.recording.timeline import timeline_of
from cudabuiltins.emulator.refusals import refusal_of
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.emulator.verdict import as_found, judge
from cudabuiltins.isa.chips import chip_of
from cudabuiltins.isa.targets import Arch
from cudabuiltins.model.errors import Error
from cudabuiltins.model.layouts import Layout
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Run
from cudabuiltins.model.source import Source, decode
from cudabuiltins.project.choice import Choice, RunChoice
from cudabuiltins.project.configuration import Configuration
from cudabuiltins.ptx.files import parse_source
from cudabuiltins.ptx.syntax import Function, Module
from cudabuiltins.readers.languages import CUDA, MLIR, PTX, language_of
from cudabuiltins.toolchain.symbols import kernel_names
from cudabuiltins.workers.cores import job_count

if TYPE_CHECKING:
    from cudabuiltins.commands.cuda_kernel import CudaKernel

Progress = Callable[[int, int], None]


def run_path(path: str, options: Options, request: Request, progress: Progress = lambda *_: None) -> Run:
    try:
        return _Running(path, options, request).run(progress)
    except Error as error:
        raise Error(f"{path}: {error.lines[0]}", details=error.lines[1:]) from None
    except Unsupported as error:
        raise Error(f"{path}: {error}") from None
    except MemoryError:
        raise Error(f"{path}: its buffers do not fit in this machine's memory") from None


def _effort_of(request: Request) -> Effort:
    limit = MAX_INSTRUCTIONS if request.max_instructions is None else request.max_instructions
    if not (isinstance(limit, int) and isinstance(request.seed, int) and limit > 0 and request.seed >= 0):
        raise Error("`max_instructions` must be a whole number of 1 or more, and `seed` one of 0 or more")
    return Effort(job_count(request.jobs), limit, request.seed)


class _Running:
    def __init__(self, path: str, options: Options, request: Request) -> None:
        source = source_of(path)
        self._path, self._text, self._options = path, decode(source.data), options
        header = header_of(self._text)
        self._request, self._effort = request.completed(header), _effort_of(request)
        options = with_stated_arch(options, header.get("arch"))
        configuration = Configuration(options, request.build_dir)
        self._choice = RunChoice(Choice(request.select, request.ignore), configuration, path)
        self._symbol = self._request.kernel
        self._assumed: tuple[str, ...] = ()
        self._cuda: CudaKernel | None = None
        is_compiled = language_of(path) is not PTX
        if is_compiled:
            ptx = request.ptx or self._compiled(single_build(path, configuration))
            source = Source(path, ptx.encode())
        _, module = parse_source(source)
        self._kernel = Decoded(module, self._function_in(module), Origins(source, module, is_compiled))
        self._name = kernel_names([self._kernel.function.name])[0]
        self._arch = (options.arches or (module.arch or Arch(80),))[0]
        if not self._symbol and "<" not in self._name and has_kernel_template(self._text):
            self._assumed += (f"the kernel to be `{self._name}`, as no template is instantiated",)
        self._layouts = cache(self._read_layouts)

    def _compiled(self, build: Options) -> str:
        from cudabuiltins.commands.cuda_kernel import CudaKernel
        from cudabuiltins.commands.whole import module_to_run

        if language_of(self._path) is not CUDA:
            return module_to_run(self._path, build)
        self._cuda = CudaKernel(self._path, build, self._symbol)
        ptx, symbol, self._assumed = self._cuda.compile()
        self._symbol = symbol or self._symbol
        return ptx

    def _function_in(self, module: Module) -> Function:
        try:
            return find_kernel(module, self._symbol)
        except Error as error:
            raise Error(str(error), details=self._cuda.templates() if self._cuda else ()) from None

    def _read_layouts(self) -> Sequence[Layout] | None:
        layouts = self._cuda.parameters(self._name) if self._cuda else None
        return layouts if layouts and len(layouts) == len(self._kernel.function.params) else None

    def run(self, progress: Progress) -> Run:
        request, kernel, device, launch = self._request, self._kernel, Device(), self._launch()
        with self._showing_usage(launch):
            arguments = self._arguments()
            buffers = {name: np.asarray(each.buffer) for name, each in buffers_among(arguments).items()}
            addresses = {name: device.allocate(name, buffer).base for name, buffer in buffers.items()}
            passing = Passing(kernel.function, self._layouts, addresses)
            sweeps = [(scalars, passing.parameters(arguments, scalars)) for scalars in sweep(arguments)]
        expectations = Expectations(request.expect or {}, arguments, request.rtol, request.atol)
        results = Results(kernel, launch, self._choice.reports)
        refusal, blocks = refusal_of(kernel, launch, self._arch), prod(launch.grid)
        link = cache(partial(Linked, device, Variables(device, kernel.program.module), kernel, launch))
        for at, (scalars, parameters) in enumerate(sweeps):
            numbers = numbers_among(scalars)
            if refusal:
                results.add(as_found(refusal.outcome, kernel, launch), numbers)
                continue
            device.restore()
            execution = Execution(link(), packed(kernel.function, parameters), self._effort)
            report, was_faulty = (
                partial(_report, progress, at * blocks, len(sweeps) * blocks),
                results.is_faulty,
            )
            judged = judge(execution, report, _remark(numbers) if len(sweeps) > 1 else "")
            unseen = results.unseen(judged) if request.scenes else {}
            fault = results.add(judged, numbers)
            if request.scenes and (unseen or not at):
                title = self._name + (_remark(numbers) if len(sweeps) > 1 else "")
                results.scenes += scenes_of(execution, unseen, title)
            if judged.outcome.finished:
                results.add_unmet(expectations.unmet(), numbers)
            if request.timeline and not was_faulty and (fault or not results.timeline):
                results.timeline = timeline_of(execution, fault)
        result = results.as_run(self._name, buffers)
        sources = {self._path: self._cuda.build} if self._cuda else {}
        return with_types(result, sources, buffers)

    def _launch(self) -> Launch:
        request, kernel = self._request, self._kernel
        is_dynamic = any(each.space == "shared" and not each.size for each in kernel.variables)
        room = max(chip_of(self._arch).most_shared - kernel.static_shared, 0) if is_dynamic else None
        launch = complete_launch(
            kernel.function, request.grid, request.block, request.cluster, request.smem, room
        )
        return launch._replace(assumed=launch.assumed + self._assumed)

    def _arguments(self) -> list[Argument]:
        function = self._kernel.function
        arguments = parse_arguments(() if self._request.args is None else self._request.args)
        if language_of(self._path) is MLIR and len(arguments) != len(function.params):
            from cudabuiltins.commands.memref_arguments import with_descriptors

            return with_descriptors(self._text, function.name, arguments)
        return matched_to_parameters(arguments, self._text, self._name) if self._cuda else arguments

    @contextmanager
    def _showing_usage(self, launch: Launch) -> Iterator[None]:
        try:
            yield
        except Error as error:
            if language_of(self._path) is MLIR:  # A memref is one argument, but several parameters.
                raise
            from cudabuiltins.commands.usage import command_for, parameters_in_ptx, usage

            parameters = self._layouts() or parameters_in_ptx(self._kernel.function)
            start = command_for(self._path, self._options, self._request, launch)
            raise Error(str(error), details=usage(start, self._name, parameters)) from None


def _report(progress: Progress, earlier: int, total: int, done: int) -> None:
    progress(earlier + done, total)


def _remark(numbers: dict[str, object]) -> str:
    return "; with " + ", ".join(f"{name}={value}" for name, value in numbers.items())
