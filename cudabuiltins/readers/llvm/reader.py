"""Makes Sites of the asynchronous intrinsics and the inline asm in a `.ll` file."""

import re
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from cudabuiltins.isa.operations import Kind
from cudabuiltins.isa.targets import Requirement
from cudabuiltins.model import site as model
from cudabuiltins.model.site import Frame, Function, Gap, Reading, Side, Site, Unshown, Value
from cudabuiltins.model.source import Source, decode_part
from cudabuiltins.readers.common.call_graph import HARMLESS
from cudabuiltins.readers.common.instruction_site import UNTYPED
from cudabuiltins.readers.common.integers import held
from cudabuiltins.readers.common.lists import split_list
from cudabuiltins.readers.common.scanning import matches
from cudabuiltins.readers.common.stated_target import stated_target
from cudabuiltins.readers.llvm.debug_info import DebugInfo
from cudabuiltins.readers.llvm.functions import CallText, Definition
from cudabuiltins.readers.llvm.inline import asm_of, gap_of, read_asm, unescaped
from cudabuiltins.readers.llvm.intrinsics import (
    Argument,
    is_operation_intrinsic,
    requirement_of_intrinsic,
    site_of_intrinsic,
    why_unread,
)
from cudabuiltins.readers.llvm.module import Module, is_function_call
from cudabuiltins.readers.llvm.syntax import check_syntax, without_comments
from cudabuiltins.readers.llvm.types import bits_of, split_operand
from cudabuiltins.readers.llvm.values import Values
from cudabuiltins.readers.ptx.template import Unreadable

_MODULE_ASM = r'module\s+asm\s+"([^"]*)"'
_RETURN_TYPE = re.compile(r"\b(?:void|i\d+|ptr)\b(?![^()]*\))")


class LlvmReader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._text = without_comments(source.text)
        self._debug_info = DebugInfo(self._text)
        self._gaps: list[Gap] = []
        self._owners: dict[Definition, Function] = {}
        self._requirements: set[Requirement] = set()
        #: Where each function has its first instruction for tensor cores. `module asm` is in none.
        self._tensor_cores: dict[Definition | None, int] = {}
        attributes = matches(self._text, r'"target-(?:cpu|features)"="[^"]*"')
        self.target = stated_target(" ".join(each[0] for each in attributes))

    def read(self) -> Reading:
        """Read the file while LLVM parses it. Its refusal outranks whatever the bad text led to here."""
        with ThreadPoolExecutor(1) as beside:
            syntax = beside.submit(check_syntax, self._source, self._text)
            try:
                return self._read()
            finally:
                syntax.result()

    def _read(self) -> Reading:
        self._read_module_asm()
        module = Module(self._source, self._text)
        sites = [site for function in module.functions for site in self._function(module, function)]
        return Reading(
            sites,
            sites,
            self._gaps,
            set(),
            frozenset(self._requirements),
            partial(self._calls, module),
            partial(self._definitions, module),
            self._unshown,
        )

    def _definitions(self, module: Module) -> Iterator[model.Definition]:
        callees = module.graph.callees()
        for each in module.functions:
            own = callees.get(each.name, ())
            yield model.Definition.between(each.name, self._source, each.head.start(2), each.end, own)

    def _unshown(self) -> Iterator[Unshown]:
        return (Unshown(self._source.span(at, at + 1)) for at in self._tensor_cores.values())

    def _require(self, needs: Collection[Requirement], definition: Definition | None, offset: int) -> None:
        if needs:
            self._requirements.update(needs)
            self._tensor_cores.setdefault(definition, offset)

    def _calls(self, module: Module) -> Iterator[Frame]:
        owner = partial(self._owner, module)
        for call, callee in module.graph.calls_leading_to([each.name for each in self._owners]):
            caller = module.by_name[call.caller]
            span = self._source.span(call.place, call.place + 1)
            enclosures = module.enclosures(caller, call.place)
            yield Frame(span, owner(caller), owner(module.by_name[callee]), False, enclosures)

    def _owner(self, module: Module, definition: Definition) -> Function:
        if definition not in self._owners:
            self._owners[definition] = Function(
                name=decode_part(unescaped(definition.name)),
                span=self._source.span(*definition.head.span(2)),
                side=Side.KERNEL if module.attributes.is_kernel(definition) else Side.DEVICE,
                emitted=True,
                block=module.attributes.launch_bounds(definition).block,
            )
        return self._owners[definition]

    def _read_module_asm(self) -> None:
        for line in matches(self._text, _MODULE_ASM):
            asm = asm_of(line[1])
            self._require(asm.requirements, None, line.start(1))
            if asm.has_operation:
                reason = "`module asm` is not read; check the PTX that llc makes of this file"
                self._gaps.append(
                    Gap(self._source.span(*line.span(1)), reason, (self._source.path, line.start()))
                )

    def _operations(self, definition: Definition) -> Iterator[CallText]:
        """The calls that are asynchronous operations. What the others need of the target is noted."""
        for call in definition.calls:
            if call.template is not None:
                asm = asm_of(call.template)
                self._require(asm.requirements, definition, call.start)
                if asm.has_operation:
                    yield call
            elif call.callee and is_operation_intrinsic(call.callee):
                yield call
            elif call.callee and (needs := requirement_of_intrinsic(call.callee)):
                self._require([needs], definition, call.start)

    def _function(self, module: Module, definition: Definition) -> list[Site]:
        calls = list(self._operations(definition))
        if not calls:
            return []
        function = self._owner(module, definition)
        earlier_gaps = len(self._gaps)
        sites: list[Site] = []
        for call in calls:
            guards = module.guards(definition, call.start)
            enclosures = module.enclosures(definition, call.start)
            own = self._sites(call, function, module.values(definition))
            sites += (module.unknowns.finished(site, guards, enclosures) for site in own)
        if function.side is Side.KERNEL and len(self._gaps) == earlier_gaps:
            function.operations = _kinds(definition, sites)
        return sites

    def _sites(self, call: CallText, function: Function, values: Values) -> list[Site]:
        start, end = call.arguments
        if call.callee and (reason := why_unread(call.callee)):
            span = self._source.span(*call.match.span("callee"))
            self._gaps.append(Gap(span, reason, (span.file, call.start)))
            return []
        arguments = list(self._arguments(start, end, values))
        if call.callee:
            sites = [self._intrinsic(call, arguments, end, function)]
        else:
            sites = self._asm(call, arguments, function)
        notes = self._debug_info.notes(end)
        return [site._replace(notes=notes) for site in sites] if notes else sites

    def _intrinsic(self, call: CallText, arguments: list[Argument], end: int, function: Function) -> Site:
        assert call.callee
        start, name_end = call.match.span("callee")
        returns = _RETURN_TYPE.findall(call.match["returns"]) or ["?"]
        site = site_of_intrinsic(
            call.callee, returns[-1], arguments, self._source.span(start, name_end), function
        )
        return site._replace(text=" ".join(self._text[start : end + 1].split()))

    def _asm(self, call: CallText, arguments: list[Argument], function: Function) -> list[Site]:
        span = self._source.span(*call.match.span("template"))
        values = [each.value for each in arguments]
        try:
            return read_asm(call.match["template"], call.match["constraints"], values, span, function)
        except Unreadable as problem:
            self._gaps.append(gap_of(problem, span, call.start))
            return []

    def _arguments(self, start: int, end: int, values: Values) -> Iterator[Argument]:
        for part in split_list(self._text[start:end]):
            kind, value = split_operand(" ".join(part.split()))
            start = self._text.find(part, start)
            span = self._source.token(start, len(part.partition("\n")[0].rstrip()))
            start += len(part)
            yield Argument(kind, Value(value, span, UNTYPED, held(values.of(value), bits_of(kind))))


def _kinds(kernel: Definition, sites: list[Site]) -> frozenset[Kind] | None:
    """The kinds of a kernel's operations, unless one is unknown or a callee may hold more."""
    if any(is_function_call(call) and call.callee not in HARMLESS for call in kernel.calls):
        return None
    kinds = {site.kind for site in sites}
    return None if None in kinds else frozenset(filter(None, kinds))
