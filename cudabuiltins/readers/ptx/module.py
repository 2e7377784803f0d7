"""What a PTX module tells each of its functions: its variables, its launch bounds and its calls."""

from cudabuiltins.isa.forms import SPACES
from cudabuiltins.model.expr import ZERO, Expr, Storage, Symbol, convert, wrap
from cudabuiltins.model.ranges import Guards
from cudabuiltins.model.source import Source
from cudabuiltins.ptx.syntax import Address, Function, Instruction, Module, Name, Scope, type_bits
from cudabuiltins.readers.common.call_graph import ABORTS, HARMLESS, Call, CallGraph
from cudabuiltins.readers.common.launch_bounds import LaunchBounds
from cudabuiltins.readers.common.unknowns import Inputs, Unknowns
from cudabuiltins.readers.ptx.blocks import STOPS
from cudabuiltins.readers.ptx.registers import special_register
from cudabuiltins.readers.ptx.walk import Surroundings, Walk, callee_of


def launch_bounds(kernel: Function) -> LaunchBounds:
    return LaunchBounds(kernel.directives.get("maxntid", ()), kernel.directives.get("reqntid", ()))


class WholeModule(Surroundings):
    def __init__(self, source: Source, module: Module, unknowns: Unknowns) -> None:
        self._source = source
        self._functions = module.functions
        self._aborts = ABORTS | module.no_return
        self._unknowns = unknowns
        self._walks: dict[Function, Walk] = {}
        #: The opcodes that each function uses.
        self.opcodes = {each: {step.opcode for step in each.body} for each in module.functions.values()}
        self._calls = {name: self._calls_in(function) for name, function in module.functions.items()}
        stopping = [name for name in module.functions if self._stops_by_itself(name)]
        self.graph = CallGraph([call for own in self._calls.values() for call in own], stopping, unknowns)

    def _calls_in(self, function: Function) -> list[Call[str]]:
        if not any(opcode.startswith("call") for opcode in self.opcodes[function]):
            return []
        calls = [each for each in function.body if each.name == "call"]
        return [Call(function.name, _direct_callee(call), call.start) for call in calls]

    def _stops_by_itself(self, name: str) -> bool:
        aborts = any(call.callee in self._aborts for call in self._calls[name])
        return aborts or not STOPS.isdisjoint(self.opcodes[self._functions[name]])

    def walk(self, function: Function) -> Walk:
        if function not in self._walks:
            self._walks[function] = Walk(function, self, self._unknowns)
        return self._walks[function]

    def entry_guards(self, function: Function) -> Guards:
        if function.entry:
            return launch_bounds(function).guards
        return self.graph.entry_guards(function.name, self._guards_at)

    def _guards_at(self, call: Call[str]) -> Guards:
        caller = self._functions[call.caller]
        return (*self.entry_guards(caller), *self.walk(caller).calls[call.place])

    def reached_from(self, kernel: Function) -> list[Function] | None:
        """A kernel and all that it calls, unless a callee is out of sight."""
        reached = [kernel]
        for function in reached:
            for call in self._calls[function.name]:
                callee = self._functions.get(call.callee or "")
                if callee is None and call.callee not in HARMLESS:
                    return None
                if callee and callee not in reached:
                    reached.append(callee)
        return reached

    def _can_return(self, name: str) -> bool:
        return self.walk(self._functions[name]).can_return

    def never_returns(self, call: Instruction) -> bool:
        callee = _direct_callee(call)
        return callee in self._aborts or self.graph.never_returns(callee, self._can_return)

    def gets_past(self, call: Instruction, arguments: Inputs) -> Expr:
        if self.never_returns(call):
            return ZERO
        return self.graph.gets_past(_direct_callee(call), self._can_return, arguments)

    def value(self, name: str, scope: Scope) -> Expr | None:
        variable = scope.find(name)
        if variable is None:
            return special_register(name)
        if variable.space not in SPACES:
            return None
        span = self._source.span(variable.start, variable.start + len(name))
        storage = Storage(name, SPACES[variable.space], variable.size, variable.align, span)
        return convert(Expr("object", data=storage), storage.space)

    def loaded(self, function: Function, load: Instruction) -> Expr | None:
        """The value that a load gives, if it reads a kernel's parameter."""
        address = load.operands[-1]
        if not (function.entry and isinstance(address, Address) and isinstance(address.base, Name)):
            return None
        variable = load.scope.find(address.base.text)
        kind = load.opcode.rpartition(".")[2]
        if variable is None or variable not in function.params or kind[:1] not in ("b", "s", "u"):
            return None
        key = variable.start << 32 | address.base.offset
        value = Expr("input", data=Symbol(key, variable.name, variable.pointer))
        return _extended(value, kind, load)


def _extended(value: Expr, kind: str, load: Instruction) -> Expr:
    """A loaded value in its register, which may be wider than its type."""
    destination = load.operands[0]
    register = load.scope.find(destination.text) if isinstance(destination, Name) else None
    if register and 0 < type_bits(kind) < register.bits:
        return wrap(value, type_bits(kind), kind.startswith("s"))
    return value


def _direct_callee(call: Instruction) -> str | None:
    name = callee_of(call)
    return None if call.scope.find(name) else name
