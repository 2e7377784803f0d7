"""The results that the Python API returns. They mirror the JSON output."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from cudabuiltins.model.launch_text import launch_text
from cudabuiltins.model.scenes import Mark, Scene


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


@dataclass(frozen=True, slots=True)
class Related:
    file: str
    line: int
    column: int
    message: str
    length: int = 1
    #: Whether it is only a step on the way to the place before it, or follows from the fault.
    is_brief: bool = False


@dataclass(frozen=True, slots=True, order=True)
class Fix:
    """An edit in the finding's file."""

    line: int
    column: int
    old: str
    new: str


@dataclass(frozen=True, slots=True)
class FoundIn:
    """The first launch of a program that showed a finding."""

    kernel: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    #: Its place, from 1, among the launches of its process or its test.
    number: int
    #: How many launches showed the finding.
    count: int = 1
    #: The test or the process that made it, where a command has several.
    owner: str | None = None

    def described(self) -> str:
        text = f"launch {self.number}{f' of {self.owner}' if self.owner else ''}"
        text += f", `{launch_text(self.kernel, self.grid, self.block)}`"
        return text if self.count == 1 else f"{text}, and {self.count - 1} more"


@dataclass(frozen=True, slots=True)
class Finding:
    rule: str
    severity: Severity
    message: str
    help: str
    file: str
    line: int
    column: int
    length: int = 1
    related: tuple[Related, ...] = ()
    targets: tuple[str, ...] | None = None
    #: For `run`, the scalar arguments that showed it.
    args: dict[str, int | float] | None = field(default=None, hash=False)
    fix: Fix | None = None
    launch: FoundIn | None = None

    @property
    def identity(self) -> object:
        """What it has in common with the same fault in another launch: its rule, and the line to change."""
        shown = [each for each in self.related if not each.is_brief]
        last = shown[-1] if shown else self
        return self.rule, self.file, self.line, last.file, last.line, last.column

    @property
    def mark(self) -> Mark:
        return self.rule, (self.line, *(each.line for each in self.related))


@dataclass(frozen=True, slots=True)
class SrcSize:
    text: str
    implicit: bool


@dataclass(frozen=True, slots=True)
class Site:
    file: str
    line: int
    column: int
    spelling: str
    instruction: str
    function: str
    llvm: str | None = None
    ptx: str | None = None
    src_size: SrcSize | None = None
    nvvm: str | None = None
    #: The call as written, on one line.
    source: str | None = None
    #: Why `emit` left the call out of the module.
    omitted: str | None = None


@dataclass(frozen=True, slots=True)
class Unanalysed:
    file: str
    line: int
    reason: str
    #: Whether a missing header, a compile error or a limit is the cause. `check` then exits with 3.
    blocking: bool = False


@dataclass(frozen=True, slots=True)
class Unreadable:
    file: str
    message: str


@dataclass(frozen=True, slots=True)
class Needs:
    """The lowest target that has every operation found."""

    arch: str
    ptx: str


@dataclass(frozen=True, slots=True)
class Proofs:
    """How many operations are shown to be right in one respect, and how many could not be decided."""

    proved: int
    undecided: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    findings: tuple[Finding, ...] = ()
    sites: tuple[Site, ...] = ()
    unanalysed: tuple[Unanalysed, ...] = ()
    unreadable: tuple[Unreadable, ...] = ()
    files: int = 0
    needs: Needs | None = None
    alignment: Proofs | None = None
    size: Proofs | None = None


class StepKind(StrEnum):
    OPERATION = "operation"
    IF = "if"
    LOOP = "loop"
    CALL = "call"  # of a library, with what it becomes under it
    REMARK = "remark"


@dataclass(frozen=True, slots=True)
class Step:
    """One line of a kernel's preview."""

    kind: StepKind
    #: How many guards, loops and library calls it stands under.
    depth: int
    text: str
    #: For an operation or a call, its place in the kernel, and the wrappers that lead from there to it.
    file: str | None = None
    line: int | None = None
    through: tuple[str, ...] | None = None
    llvm: str | None = None
    ptx: str | None = None
    nvvm: str | None = None
    src_size: SrcSize | None = None


@dataclass(frozen=True, slots=True)
class Kernel:
    """The preview of a kernel, or of another function that nothing calls."""

    name: str
    file: str
    line: int
    steps: tuple[Step, ...]


@dataclass(frozen=True, slots=True, order=True)
class LeftOut:
    file: str
    line: int
    reason: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Emitted(Report):
    text: str = field(default="", repr=False)
    kernels: tuple[Kernel, ...] = field(default=(), repr=False)
    left_out: tuple[LeftOut, ...] = ()


@dataclass(frozen=True, slots=True)
class Event:
    """One step of a timeline. A warp's steps have the thread that took them."""

    thread: int
    line: int
    what: str
    #: Each stage that the thread has copied, with its state afterwards.
    stages: tuple[tuple[str, str], ...]
    fault: str | None = None
    #: The place among `stages` of the one that it accesses.
    stage: int | None = None
    #: That of its line, unless it is the kernel's.
    file: str | None = None


@dataclass(frozen=True, slots=True, order=True)
class Unreached:
    """An asynchronous operation that no thread executed, at its kernel's line."""

    file: str
    line: int
    column: int
    kind: str


@dataclass(frozen=True, slots=True)
class Coverage:
    """How many of each all threads together executed."""

    copies: int = 0
    waits: int = 0
    barriers: int = 0
    unreached: tuple[Unreached, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Run(Report):
    verdict: str
    launch: str
    #: Its name in the source.
    kernel: str = ""
    assumed: tuple[str, ...] = ()
    #: How many instructions all threads together executed.
    instructions: int = 0
    coverage: Coverage = Coverage()
    timeline: tuple[Event, ...] = ()
    #: For `--format html`. JSON leaves them out.
    scenes: tuple[Scene, ...] = field(default=(), repr=False)
    #: What the kernel printed.
    output: str | None = None
    #: False if a fault or a limit stopped the last run, so that its buffers are half computed.
    finished: bool = True
    #: Each buffer as a NumPy array, after the last run of a sweep. JSON leaves them out.
    buffers: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Exit:
    """How a program ended. As in a shell, a signal gives 128 plus its number."""

    status: int
    signal: str | None = None


@dataclass(frozen=True, slots=True)
class Launches:
    """The launches of one kernel in one shape."""

    kernel: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    smem: int
    count: int
    verdict: str


@dataclass(frozen=True, slots=True, kw_only=True)
class ProgramRun(Report):
    verdict: str
    program: Exit
    launches: tuple[Launches, ...]
    #: How many instructions were executed. A launch that is replayed adds none.
    instructions: int = 0
    coverage: Coverage = Coverage()
    timeline: tuple[Event, ...] = ()
    #: For `--format html`. JSON leaves them out.
    scenes: tuple[Scene, ...] = field(default=(), repr=False)
