"""Reads a `.ptx` file."""

from collections.abc import Iterator

from cudabuiltins.isa.forms import OPCODE, SPACES
from cudabuiltins.isa.operations import Kind
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.expr import Expr, Storage, Symbol, convert, special
from cudabuiltins.model.site import Function, Reading, Side, Site, Spelling
from cudabuiltins.model.source import Source, Span, decode
from cudabuiltins.ptx import syntax
from cudabuiltins.ptx.parser import parse_module, without_comments
from cudabuiltins.readers.ptx.operands import Operands
from cudabuiltins.readers.ptx.registers import SPECIAL, Registers


def parse_source(source: Source) -> tuple[str, syntax.Module]:
    """The text with one character to a byte and no comments, and its tree."""
    text = without_comments(source.text)
    try:
        module = parse_module(text)
    except syntax.SyntaxFault as fault:
        raise source.fault(fault.offset, f"not valid PTX: {fault}") from None
    for function in module.functions.values():
        for instruction in function.body:
            if instruction.fault and not OPCODE.match(instruction.opcode):
                raise source.fault(instruction.start, f"not valid PTX: {instruction.fault}")
    return text, module


class PtxReader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._text, self._module = parse_source(source)
        assert self._module.version
        self.target = Target(self._module.arch, self._module.version)

    def read(self) -> Reading:
        found = {function: list(self._sites(function)) for function in self._module.functions.values()}
        for function, sites in found.items():
            if function.entry and sites:
                sites[0].function.operations = self._company(function, found)
        everything = [site for sites in found.values() for site in sites]
        return Reading(everything, everything, [], set())

    def _company(
        self, kernel: syntax.Function, found: dict[syntax.Function, list[Site]]
    ) -> frozenset[Kind] | None:
        reached = [kernel]
        for function in reached:
            for call in (each for each in function.body if each.opcode.startswith("call")):
                name = next((term.text for term in call.operands if isinstance(term, syntax.Name)), "")
                callee = self._module.functions.get(name)
                if callee is None and name not in ("vprintf", "__assertfail"):
                    return None
                reached += [callee] if callee and callee not in reached else []
        kinds = [site.kind for function in reached for site in found[function]]
        return None if None in kinds else frozenset(filter(None, kinds))

    def _sites(self, function: syntax.Function) -> Iterator[Site]:
        if not any(OPCODE.match(instruction.opcode) for instruction in function.body):
            return
        span = self._source.span(function.start, function.start + len(function.name))
        owner = Function(function.name, span, Side.KERNEL if function.entry else Side.DEVICE, emitted=True)
        if size := function.directives.get("reqntid"):
            x, y, z = (*size, 1, 1)[:3]
            owner.block = (x, y, z) if 0 < x * y * z <= 1024 else None
        registers = Registers(function, self._outside)
        registers.load = lambda instruction: _parameter(function, instruction)
        for step in registers.run():
            operands = Operands(registers, step.instruction, self._source.span, lambda *_: None)
            site = operands.site(step, self._text, Spelling.PTX, owner)
            yield site._replace(notes=tuple(self._origins(step.instruction.loc)))

    def _outside(self, name: str, scope: syntax.Scope) -> Expr | None:
        variable = scope.find(name)
        if variable is None:
            return special(name[1:]) if SPECIAL.fullmatch(name) else None
        if variable.space not in SPACES:
            return None
        span = self._source.span(variable.start, variable.start + len(name))
        storage = Storage(name, SPACES[variable.space], variable.size, variable.align, span)
        return convert(Expr("object", data=storage), storage.space)

    def _origins(self, loc: syntax.Loc | None) -> Iterator[tuple[Span, str]]:
        what = "compiled from this line"
        while loc:
            if loc.line and loc.file in self._module.files:
                name = decode(self._module.files[loc.file].encode("latin-1"))
                yield Span(name, loc.line, max(loc.column, 1)), what
            loc, what = loc.inlined_at, "inlined here"


def _parameter(function: syntax.Function, load: syntax.Instruction) -> Expr | None:
    address = load.operands[-1]
    if not (function.entry and isinstance(address, syntax.Address) and isinstance(address.base, syntax.Name)):
        return None
    variable = load.scope.find(address.base.text)
    if variable is None or variable not in function.params or ".f" in load.opcode:
        return None
    return Expr(
        "input", data=Symbol(variable.start << 32 | address.base.offset, variable.name, variable.pointer)
    )
