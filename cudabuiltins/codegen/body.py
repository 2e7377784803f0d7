"""Writes the body of one function, in LLVM IR and in the `nvvm` dialect alike."""

from typing import NamedTuple

from cudabuiltins.codegen.lowering import Abi, Lowered, lower, src_size_of
from cudabuiltins.codegen.nvvm import nvvm_copy, nvvm_steps
from cudabuiltins.codegen.outline import Entry, Level, shared_depth
from cudabuiltins.codegen.scope import Scope
from cudabuiltins.isa.operations import Kind, Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import StepKind
from cudabuiltins.model.site import Site


class Written(NamedTuple):
    """One operation on each level."""

    llvm: tuple[str, ...]  # the call comes last, after the arithmetic that it needs
    ptx: str
    nvvm: str


class _Open(NamedTuple):
    """A level that is still to be closed."""

    level: Level
    start: str = ""
    end: str = ""
    is_tested: bool = False  # whether a loop's test has been written


class _Lines(NamedTuple):
    """The same code in LLVM IR and in the `nvvm` dialect."""

    llvm: list[str]
    nvvm: list[str]


class _Condition(NamedTuple):
    name: str
    is_opposite: bool


def comment(prefix: str, text: str) -> str:
    """One line of plain ASCII, whatever the text holds: ptxas refuses anything else, even in comments."""
    escaped = "".join(each if " " <= each <= "~" else ascii(each)[1:-1] for each in text)
    return f"{prefix} {escaped}"


class Body:
    def __init__(self, entries: list[Entry], abi: Abi, target: Target) -> None:
        self._abi, self._target = abi, target
        self.scope = Scope()
        self.llvm: list[str] = []
        self.nvvm: list[str] = []
        self.declarations: set[str] = set()
        self._open: list[_Open] = []
        #: What each entry became. A remark has None.
        self.written = [self._add(entry) for entry in entries]
        self._move_to(())

    def _add(self, entry: Entry) -> Written | None:
        # An op's own predicate is the last of its levels, and an `nvvm` op may take that as an operand.
        last = entry.levels[-1] if entry.levels else None
        predicate = last if last and last.key == id(entry.view) and last.kind is StepKind.IF else None
        self._move_to(entry.levels[:-1] if predicate else entry.levels)
        if entry.site is None:
            self._comment(entry.remark)
            return None
        if entry.site.kind is Kind.MEMCPY:
            return self._plain_copy(entry.site)
        self._comment(_remark(entry.site))
        return self._operation(entry.site, predicate)

    def _move_to(self, levels: tuple[Level, ...]) -> None:
        kept = shared_depth(tuple(each.level for each in self._open), levels)
        while len(self._open) > kept:
            self._close(self._open.pop())
        for depth, level in enumerate(levels):
            if depth >= kept:
                self._open.append(self._enter(level))
            if level.is_after_test and not self._open[depth].is_tested:
                self._open[depth] = self._test(self._open[depth])

    def _test(self, loop: _Open) -> _Open:
        """Write the test before a loop's body. Any operations of the test itself come before this."""
        [body] = self._labels("body")
        self._both(*_branch(self.scope.parameter("again", "i1"), body, loop.end, body))
        return loop._replace(is_tested=True)

    def _enter(self, level: Level) -> _Open:
        self._comment(level.text)
        if level.kind is StepKind.CALL:
            return _Open(level)
        start, end = self._labels("loop" if level.kind is StepKind.LOOP else "then", "end")
        if level.kind is StepKind.LOOP:
            self._both(*_jump(start, start))
        else:
            self._both(*_enter_if(self._condition(level), start, end))
        return _Open(level, start, end)

    def _close(self, opened: _Open) -> None:
        level, start, end, is_tested = opened
        if is_tested:
            self._both(*_jump(start, end))
            self.scope.forget_results()
        elif level.kind is StepKind.LOOP:
            self._both(*_branch(self.scope.parameter("again", "i1"), start, end, end))
        elif level.kind is StepKind.IF:
            self._both(*_jump(end, end))
            self.scope.forget_results()

    def _condition(self, guard: Level) -> _Condition:
        return _Condition(*self.scope.condition(guard.condition, guard.name))

    def _operation(self, site: Site, predicate: Level | None) -> Written:
        guard = self._condition(predicate) if predicate else None
        lowered = lower(site, self._abi, self.scope, self._target)
        operand = guard.name if guard and not guard.is_opposite else None
        printed = nvvm_steps(site, lowered, self.scope, operand)
        code = _Lines([*lowered.llvm_steps, *self._keeping(lowered)], printed.lines)
        ptx = lowered.ptx
        if site.retries and lowered.result:
            start, end = self._labels("wait", "end")
            retry = _branch(lowered.result, end, start, end)
            code = _between(_jump(start, start), code, retry, only_llvm=printed.loops)
        if guard:
            start, end = self._labels("then", "end")
            code = _between(
                _enter_if(guard, start, end), code, _jump(end, end), only_llvm=printed.is_predicated
            )
            self.scope.forget_results()
            ptx = f"@!{guard.name} {ptx}" if guard.is_opposite else f"@{guard.name} {ptx}"
        self._both(*code)
        if lowered.intrinsic:
            self.declarations.add(lowered.intrinsic.declaration)
        return Written(tuple(lowered.llvm_steps), ptx, printed.lines[-1])

    def _keeping(self, lowered: Lowered) -> list[str]:
        """The back end would drop a call that only computes a result which nothing uses."""
        if not (lowered.intrinsic and "memory(none)" in lowered.intrinsic.attributes):
            return []
        out = self.scope.parameter("out", "ptr")
        return [f"store volatile {lowered.intrinsic.returns} {lowered.result}, ptr {out}"]

    def _plain_copy(self, site: Site) -> Written:
        dst, src = (
            self.scope.value(each.value, "ptr", each.role)
            for each in site.operands
            if each.role is not Role.SIZE
        )
        size, data = site.size or 1, self.scope.fresh("data")
        kind = f"i{8 * size}"
        llvm = [
            f"{data} = load {kind}, ptr {src}, align {size}",
            f"store {kind} {data}, ptr {dst}, align {size}",
        ]
        self._both(llvm, nvvm_copy(data, kind, dst, src, self.scope))
        width = "v2.b64" if size == 16 else f"b{8 * size}"
        return Written(tuple(llvm), f"ld.{width} {data}, [{src}]; st.{width} [{dst}], {data};", self.nvvm[-1])

    def _labels(self, *wishes: str) -> list[str]:
        return [self.scope.fresh(wish)[1:] for wish in wishes]

    def _comment(self, text: str) -> None:
        self._both([comment(";", text)], [comment("//", text)])

    def _both(self, llvm: list[str], nvvm: list[str]) -> None:
        self.llvm += llvm
        self.nvvm += nvvm


def _jump(to: str, next_block: str) -> _Lines:
    return _Lines([f"br label %{to}", f"{next_block}:"], [f"llvm.br ^{to}", f"^{next_block}:"])


def _branch(condition: str, then: str, otherwise: str, next_block: str) -> _Lines:
    llvm = [f"br i1 {condition}, label %{then}, label %{otherwise}", f"{next_block}:"]
    return _Lines(llvm, [f"llvm.cond_br {condition}, ^{then}, ^{otherwise}", f"^{next_block}:"])


def _enter_if(condition: _Condition, start: str, end: str) -> _Lines:
    if condition.is_opposite:
        return _branch(condition.name, end, start, start)
    return _branch(condition.name, start, end, start)


def _between(before: _Lines, code: _Lines, after: _Lines, only_llvm: bool) -> _Lines:
    """Put branches around some code. An `nvvm` op may do the work of those itself."""
    nvvm = code.nvvm if only_llvm else [*before.nvvm, *code.nvvm, *after.nvvm]
    return _Lines([*before.llvm, *code.llvm, *after.llvm], nvvm)


def _remark(site: Site) -> str:
    remark = (
        f"line {site.frames[-1].span.line}, through {site.function.name}"
        if site.frames
        else f"line {site.span.line}"
    )
    size = src_size_of(site)
    return (
        f"{remark}, src_size {size.text} ({'implicit' if size.implicit else 'explicit'})" if size else remark
    )
