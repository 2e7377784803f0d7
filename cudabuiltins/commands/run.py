"""Runs a kernel: gets its PTX, launches it for each value of a sweep, and words the findings."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count
from math import prod
from typing import Any, NamedTuple

from cudabuiltins.commands.memref_arguments import with_descriptors
from cudabuiltins.commands.one_file import single_build, source_of
from cudabuiltins.commands.origins import Origins
from cudabuiltins.commands.whole import ptx_to_run
from cudabuiltins.emulator.arguments import parse_arguments, sweep
from cudabuiltins.emulator.execution import Execution, Result
from cudabuiltins.emulator.faults import Fault, Unsupported
from cudabuiltins.emulator.launch import Launch, Size, complete_launch, find_kernel, header_of
from cudabuiltins.emulator.program import Program
from cudabuiltins.isa.forms import OPCODE
from cudabuiltins.isa.targets import parse_arch
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Event, Finding, Related, Run, Severity, Site, Unanalysed
from cudabuiltins.model.source import Source, decode
from cudabuiltins.project.configuration import Configuration
from cudabuiltins.ptx.opcodes import match_opcode
from cudabuiltins.readers.languages import MLIR, PTX, language_of
from cudabuiltins.readers.ptx.reader import parse_source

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

    def completed(self, header: Mapping[str, Any]) -> "Request":
        absent = (name for name in ("kernel", "grid", "block", "smem", "args") if getattr(self, name) is None)
        return self._replace(**{name: header[name] for name in absent if name in header})


def run_path(path: str, options: Options, request: Request, progress: Progress = lambda *_: None) -> Run:
    try:
        return _run(path, options, request, progress)
    except (Error, Unsupported) as error:
        raise Error(f"{path}: {error}") from None
    except MemoryError:
        raise Error(f"{path}: its buffers do not fit in this machine's memory") from None


def _run(path: str, options: Options, request: Request, progress: Progress) -> Run:
    source = source_of(path)
    text = decode(source.data)
    header = header_of(text)
    request = request.completed(header)
    arguments = parse_arguments(() if request.args is None else request.args)
    is_compiled = language_of(path) is not PTX
    if is_compiled:
        configuration = Configuration(_with_arch(options, header.get("arch")), request.build_dir)
        source = Source(path, ptx_to_run(source, single_build(path, configuration)).encode())
    _, module = parse_source(source)
    kernel = find_kernel(module, request.kernel)
    if language_of(path) is MLIR and len(arguments) != len(kernel.params):
        arguments = with_descriptors(text, kernel.name, arguments)
    sweeps = list(sweep(arguments))
    launch = complete_launch(module, kernel, request.grid, request.block, request.smem)
    program = Program(module, kernel, Origins(source, module, is_compiled))
    results = _Results(program, is_sweep=len(sweeps) > 1, wants_timeline=request.timeline)
    blocks_done, blocks = count(1), len(sweeps) * prod(launch.grid)
    for scalars in sweeps:
        execution = Execution(program, launch, arguments, scalars)
        results.add(execution, execution.judged(lambda: progress(next(blocks_done), blocks)), scalars)
    return results.as_run(launch)


def _with_arch(options: Options, stated: str | None) -> Options:
    if len(options.arches) > 1:
        raise Error("a run has one target; give a single architecture")
    if options.arches or not stated:
        return options
    try:
        return options._replace(arches=(parse_arch(stated.split()[0]),))
    except ValueError as error:
        raise Error(str(error)) from None


class _Results:
    """Gathers the results of each run of a sweep."""

    def __init__(self, program: Program, is_sweep: bool, wants_timeline: bool) -> None:
        self._program, self._is_sweep, self._wants_timeline = program, is_sweep, wants_timeline
        self._findings: dict[object, Finding] = {}
        self._gaps: dict[Unanalysed, None] = {}
        self._events: tuple[Event, ...] = ()
        self._instructions = 0
        self._buffers: dict[str, Any] = {}
        self._finished = False

    def add(self, execution: Execution, result: Result, scalars: dict[str, Any]) -> None:
        self._instructions += result.machine.executed
        self._buffers, self._finished = result.buffers, result.finished
        first_fault = next(filter(_is_problem, result.faults.values()), None)
        if self._wants_timeline and not self._is_faulty and (first_fault or not self._events):
            self._events = tuple(_timeline(execution, self._program, first_fault))
        for key, fault in result.faults.items():
            earlier = self._findings.get(key)
            if earlier is None or (_is_problem(fault) and not _is_problem(earlier)):
                self._findings[key] = _finding(fault, self._program, scalars, self._is_sweep)
        if result.gap:
            span = self._program.origins[result.machine.pc].span
            self._gaps[Unanalysed(span.file, span.line, result.gap, blocking=True)] = None

    @property
    def _is_faulty(self) -> bool:
        return any(map(_is_problem, self._findings.values()))

    def as_run(self, launch: Launch) -> Run:
        grid, block = (",".join(map(str, size)) for size in (launch.grid, launch.block))
        return Run(
            findings=tuple(self._findings.values()),
            sites=tuple(dict.fromkeys(_sites(self._program))),
            unanalysed=tuple(self._gaps),
            files=1,
            verdict="faulty" if self._is_faulty else "incomplete" if self._gaps else "clean",
            launch=f"{self._program.kernel.name} grid={grid} block={block} smem={launch.smem}",
            assumed=launch.assumed,
            instructions=self._instructions,
            timeline=self._events,
            buffers=self._buffers,
            finished=self._finished,
        )


def _is_problem(each: Fault | Finding) -> bool:
    return each.severity is not Severity.NOTE


def _finding(fault: Fault, program: Program, scalars: dict[str, Any], is_sweep: bool) -> Finding:
    origin = program.origins[fault.pc]
    notes = [*origin.notes, *((program.origins[pc].span, text) for pc, text in fault.others)]
    related = tuple(Related(*span[:3], text, span.length) for span, text in dict.fromkeys(notes))
    numbers = {name: _plain(value) for name, value in scalars.items() if not isinstance(value, bytes | None)}
    message = f"{fault.message} ({_witness(fault, numbers if is_sweep else {})})"
    return Finding(fault.rule, fault.severity, message, fault.help, *origin.span, related, args=numbers)


def _plain(number: Any) -> Any:
    """A Python number for one of NumPy's."""
    return number.item() if hasattr(number, "item") else number


def _witness(fault: Fault, swept: dict[str, Any]) -> str:
    block = fault.block if any(fault.block[1:]) else fault.block[0]
    text = f"thread {fault.thread} of block {block}"
    if fault.count > 1:
        text += f", and {fault.count - 1} more"
    if swept:
        text += "; with " + ", ".join(f"{name}={value}" for name, value in swept.items())
    return text


def _sites(program: Program) -> Iterator[Site]:
    for placed, origin in zip(program.code, program.origins, strict=True):
        opcode = placed.instruction.opcode
        if OPCODE.match(opcode) and match_opcode(opcode).form:
            yield Site(*origin.span[:3], "ptx", opcode, program.kernel.name)


def _timeline(execution: Execution, program: Program, fault: Fault | None) -> Iterator[Event]:
    """The events of the thread that showed a fault, or else of the first."""
    block, thread = (fault.block, fault.thread) if fault else ((0, 0, 0), 0)
    recorder = execution.once(watched=(block, thread)).machine.recorder
    events = list(recorder.events) if recorder else []
    at_fault = recorder.first_fault if recorder else None
    if fault and at_fault is None:  # The fault stopped the thread before its instruction was recorded.
        at_fault = len(events)
        events.append((fault.pc, "stops here", events[-1][2] if events else ()))
    for index, (pc, what, stages) in enumerate(events):
        rule = fault.rule if fault and index == at_fault else None
        yield Event(thread, program.origins[pc].span.line, what, stages, rule)
