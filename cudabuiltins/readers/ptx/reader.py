"""Reads a `.ptx` file."""

from collections.abc import Iterator

from cudabuiltins.isa.operations import Kind
from cudabuiltins.isa.targets import NEWEST_PTX, Requirement, Target
from cudabuiltins.isa.tensor_cores import requirement_of
from cudabuiltins.model.expr import ZERO, truth, unknown
from cudabuiltins.model.site import (
    Definition,
    Frame,
    Function,
    Gap,
    Operand,
    Reading,
    Side,
    Site,
    Spelling,
    Unshown,
)
from cudabuiltins.model.source import Source, Span, decode_path
from cudabuiltins.ptx import syntax
from cudabuiltins.ptx.files import parse_source
from cudabuiltins.readers.common.debug_info import origin_notes
from cudabuiltins.readers.common.unknowns import Unknowns
from cudabuiltins.readers.ptx.module import WholeModule, launch_bounds
from cudabuiltins.readers.ptx.operands import Operands
from cudabuiltins.readers.ptx.walk import is_operation


class PtxReader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._text, self._module = parse_source(source)
        self._unknowns = Unknowns()
        self._whole = WholeModule(source, self._module, self._unknowns)
        self._owners: dict[syntax.Function, Function] = {}
        assert self._module.version
        self.target = Target(self._module.arch, self._module.version)

    def read(self) -> Reading:
        found = {function: list(self._sites(function)) for function in self._module.functions.values()}
        for function, own in found.items():
            if function.entry and own:
                own[0].function.operations = self._operations(function, found)
        sites = [site for own in found.values() for site in own]
        gaps = [Gap(site.span, self._newer(site), None) for site in sites if self._may_be_newer(site)]
        sites = [site for site in sites if not self._may_be_newer(site)]
        return Reading(
            sites, sites, gaps, set(), self._requirements(), self._calls, self._definitions, self._unshown
        )

    def _definitions(self) -> Iterator[Definition]:
        callees = self._whole.graph.callees()
        for name, function in self._module.functions.items():
            end = function.body[-1].start if function.body else function.start
            yield Definition.between(name, self._source, function.start, end, callees.get(name, ()))

    def _unshown(self) -> Iterator[Unshown]:
        for function in self._module.functions.values():
            first = next((each for each in function.body if _requirement(each.opcode)), None)
            if first:
                yield Unshown(self._source.span(first.start, first.start + 1))

    def _calls(self) -> Iterator[Frame]:
        functions = self._module.functions
        for call, callee in self._whole.graph.calls_leading_to([each.name for each in self._owners]):
            caller = functions[call.caller]
            enclosures = self._whole.walk(caller).call_enclosures[call.place]
            span = self._source.span(call.place, call.place + 1)
            yield Frame(span, self._owner(caller), self._owner(functions[callee]), False, enclosures)

    def _owner(self, function: syntax.Function) -> Function:
        if function not in self._owners:
            span = self._source.span(function.start, function.start + len(function.name))
            side = Side.KERNEL if function.entry else Side.DEVICE
            block = launch_bounds(function).block
            self._owners[function] = Function(function.name, span, side, emitted=True, block=block)
        return self._owners[function]

    def _may_be_newer(self, site: Site) -> bool:
        """Whether an instruction is written in a way that only a later version of PTX may have."""
        return bool(site.flaws) and self.target.ptx > NEWEST_PTX

    def _newer(self, site: Site) -> str:
        return f"the file is PTX {self.target.ptx}, and as of PTX {NEWEST_PTX}, {site.flaws[0].message}"

    def _requirements(self) -> frozenset[Requirement]:
        opcodes = set[str]().union(*self._whole.opcodes.values())
        return frozenset(filter(None, map(_requirement, opcodes)))

    def _operations(
        self, kernel: syntax.Function, found: dict[syntax.Function, list[Site]]
    ) -> frozenset[Kind] | None:
        """The kinds of all the operations that a kernel reaches, if all are known."""
        reached = self._whole.reached_from(kernel)
        if reached is None:
            return None
        kinds = {site.kind for function in reached for site in found[function]}
        return None if None in kinds else frozenset(filter(None, kinds))

    def _sites(self, function: syntax.Function) -> Iterator[Site]:
        if not any(map(is_operation, self._whole.opcodes[function])):
            return
        owner = self._owner(function)
        entry_guards = self._whole.entry_guards(function)
        for step in self._whole.walk(function).steps:
            site = Operands(step, self._source.span, lambda *_: None).site(self._text, Spelling.PTX, owner)
            site = self._unknowns.finished(site, entry_guards)
            if ZERO in site.guards:
                site = _as_assembled(site)
            if step.instruction.loc:
                site = site._replace(notes=origin_notes(self._origins(step.instruction.loc)))
            yield site

    def _origins(self, loc: syntax.Loc | None) -> Iterator[Span | None]:
        while loc:
            name = self._module.files.get(loc.file)
            yield Span(decode_path(name), loc.line, max(loc.column, 1)) if name and loc.line else None
            loc = loc.inlined_at


def _as_assembled(site: Site) -> Site:
    """A site that no thread reaches. Only its literals count, which ptxas judges wherever they stand."""
    return site._replace(operands=tuple(map(_if_literal, site.operands)), guards=(truth(unknown()),))


def _if_literal(operand: Operand) -> Operand:
    if operand.bits == 0 and operand.space is None:
        return operand
    return operand._replace(value=operand.value._replace(expr=unknown()))


def _requirement(opcode: str) -> Requirement | None:
    return requirement_of("".join(opcode.split()))
