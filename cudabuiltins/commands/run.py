"""Runs a kernel: gets its PTX, launches it for each value of a sweep, and words the findings."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from math import prod
from typing import Any, NamedTuple

from cudabuiltins.commands.session import project_options
from cudabuiltins.commands.whole import ptx_to_run
from cudabuiltins.emulator.arguments import parse_arguments, sweep
from cudabuiltins.emulator.execution import Execution, Result
from cudabuiltins.emulator.faults import Fault, Origin, Unsupported
from cudabuiltins.emulator.launch import Size, complete_launch, find_kernel, header_of
from cudabuiltins.emulator.program import Program
from cudabuiltins.isa.targets import Target, parse_arch
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Event, Finding, Related, Run, Severity, Site, Unanalysed
from cudabuiltins.model.source import Source, Span, decode
from cudabuiltins.ptx.matching import match_opcode
from cudabuiltins.ptx.syntax import Instruction, Loc, Module
from cudabuiltins.readers.ptx.reader import parse_source

_MOST_NOTES = 3


class Request(NamedTuple):
    """What is None comes from the file's header, or else from the kernel."""

    kernel: str | None = None
    grid: Size = None
    block: Size = None
    smem: int | str | None = None
    args: Mapping[str, Any] | Iterable[Any] | str | None = None
    timeline: bool = False


def run_path(
    path: str, options: Options, request: Request, progress: Callable[[int, int], None] = lambda *_: None
) -> Run:
    try:
        return _run(path, options, request, progress)
    except (Error, Unsupported) as error:
        raise Error(str(error) if str(error).startswith(f"{path}: ") else f"{path}: {error}") from None
    except MemoryError:
        raise Error(f"{path}: its buffers do not fit in this machine's memory") from None


def _run(path: str, options: Options, request: Request, progress: Callable[[int, int], None]) -> Run:
    source = Source.read(path)
    header = header_of(decode(source.data))
    defaults: dict[str, Any] = {
        name: header.get(name) for name in Request._fields[:5] if getattr(request, name) is None
    }
    request = request._replace(**defaults)
    arguments = parse_arguments(() if request.args is None else request.args)
    sweeps = list(sweep(arguments))
    compiled = not path.lower().endswith(".ptx")
    if compiled:
        source = Source(
            path, ptx_to_run(source, project_options(path, _with_arch(options, header.get("arch")))).encode()
        )
    _, module = parse_source(source)
    kernel = find_kernel(module, request.kernel)
    launch = complete_launch(module, kernel, request.grid, request.block, request.smem)
    program = Program(module, kernel, _Origins(source, module, compiled))
    ticks = iter(range(1, len(sweeps) * prod(launch.grid) + 1))
    findings: dict[object, Finding] = {}
    gaps: dict[Unanalysed, None] = {}
    events: tuple[Event, ...] = ()
    executed = 0
    for scalars in sweeps:
        execution = Execution(program, launch, arguments, scalars)
        result = execution.judged(lambda: progress(next(ticks), len(sweeps) * prod(launch.grid)))
        executed += result.machine.executed
        faults = [fault for fault in result.faults.values() if fault.severity is not Severity.NOTE]
        was_faulty = any(each.severity is not Severity.NOTE for each in findings.values())
        if request.timeline and not was_faulty and (faults or not events):
            events = tuple(_timeline(execution, program, faults[0] if faults else None))
        for key, fault in result.faults.items():
            if key not in findings or (findings[key].severity is Severity.NOTE and fault in faults):
                findings[key] = _finding(fault, program, scalars, len(sweeps) > 1)
        if result.gap:
            gaps[Unanalysed(*program.origins[result.machine.pc].span[:2], result.gap)] = None
    faulty = any(each.severity is not Severity.NOTE for each in findings.values())
    described = " ".join(
        f"{name}={','.join(map(str, size))}"
        for name, size in (("grid", launch.grid), ("block", launch.block))
    )
    return Run(
        findings=tuple(findings.values()),
        sites=tuple(dict.fromkeys(_sites(program))),
        unanalysed=tuple(gaps),
        files=1,
        verdict="faulty" if faulty else "incomplete" if gaps else "clean",
        launch=f"{kernel.name} {described} smem={launch.smem}",
        assumed=launch.assumed,
        instructions=executed,
        timeline=events,
        buffers=result.buffers,
    )


def _with_arch(options: Options, stated: str | None) -> Options:
    if len(options.targets) > 1:
        raise Error("a run has one target; give a single architecture")
    [target] = options.targets
    try:
        return (
            options._replace(targets=(Target(parse_arch(stated.split()[0]), target.ptx),))
            if stated and not target.arch
            else options
        )
    except ValueError as error:
        raise Error(str(error)) from None


def _as_written(name: str, main: str) -> str:
    """A compiler makes every path absolute."""
    if os.path.realpath(name) == os.path.realpath(main):
        return main
    return name if os.path.isabs(main) else name.removeprefix(os.path.join(os.getcwd(), ""))


class _Origins:
    """A compiled kernel's findings stand at its own source lines, and those of a `.ptx` file in that file."""

    def __init__(self, source: Source, module: Module, compiled: bool) -> None:
        self._source, self._compiled = source, compiled
        names = {number: decode(name.encode("latin-1")) for number, name in module.files.items()}
        self._files = {number: _as_written(name, source.path) for number, name in names.items()}
        self._last = Origin(Span(source.path, 1, 1))

    def __call__(self, chain: list[Instruction]) -> Origin:
        """`chain` is an instruction, and then the calls that lead to it."""
        spans = [span for each in chain for span in self._spans(each.loc)]
        if not self._compiled:
            own = self._source.span(chain[0].start, chain[0].end)
            return Origin(own, tuple((span, "compiled from this line") for span in spans[::-1][:_MOST_NOTES]))
        if spans:  # An instruction that the compiler gives no line keeps that of the one before.
            inner = [span for span in spans[-2::-1] if span.file == self._source.path] or spans[:1][
                : len(spans) - 1
            ]
            self._last = Origin(spans[-1], tuple((span, "through this line") for span in inner[:_MOST_NOTES]))
        return self._last

    def _spans(self, loc: Loc | None) -> Iterator[Span]:
        while loc:
            if loc.line and loc.file in self._files:
                yield Span(self._files[loc.file], loc.line, max(loc.column, 1))
            loc = loc.inlined_at


def _finding(fault: Fault, program: Program, scalars: dict[str, Any], swept: bool) -> Finding:
    origin = program.origins[fault.pc]
    notes = [*origin.notes, *((program.origins[pc].span, text) for pc, text in fault.others)]
    block = fault.block if any(fault.block[1:]) else fault.block[0]
    shown = {
        name: getattr(value, "item", lambda v=value: v)()
        for name, value in scalars.items()
        if not isinstance(value, bytes | None)
    }
    witness = f"thread {fault.thread} of block {block}" + f", and {fault.count - 1} more" * (fault.count > 1)
    witness += f"; with {', '.join(f'{name}={value}' for name, value in shown.items())}" if swept else ""
    related = tuple(Related(*span[:3], text, span.length) for span, text in dict.fromkeys(notes))
    finding = Finding(
        fault.rule, fault.severity, f"{fault.message} ({witness})", fault.help, *origin.span, related
    )
    return replace(finding, args=shown)


def _sites(program: Program) -> Iterator[Site]:
    for placed, origin in zip(program.code, program.origins, strict=True):
        opcode = placed.instruction.opcode
        if opcode.startswith(("cp.", "mbarrier.", "fence.")) and match_opcode(opcode).form:
            yield Site(*origin.span[:3], "ptx", opcode, program.kernel.name)


def _timeline(execution: Execution, program: Program, fault: Fault | None) -> Iterator[Event]:
    watched = (fault.block, fault.thread) if fault else ((0, 0, 0), 0)
    result: Result = execution.once(watched=watched)
    recorder = result.machine.recorder
    events = recorder.events if recorder else []
    at = recorder.first_fault if recorder and fault else None
    if fault and at is None:  # The fault stopped the thread before its instruction was recorded.
        at, events = len(events), [*events, (fault.pc, "stops here", events[-1][2] if events else ())]
    for index, (pc, what, stages) in enumerate(events):
        yield Event(
            watched[1],
            program.origins[pc].span.line,
            what,
            stages,
            fault.rule if fault and index == at else None,
        )
