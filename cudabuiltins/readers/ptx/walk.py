"""Goes through a PTX function or an asm template once, with symbolic values in its registers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from cudabuiltins.isa.forms import OPCODE
from cudabuiltins.model.expr import ONE, Expr, binary, const, negate, select, truth
from cudabuiltins.model.ranges import Guards
from cudabuiltins.model.site import Enclosures
from cudabuiltins.ptx.syntax import Address, Function, Group, Instruction, Name, Scope, Term
from cudabuiltins.readers.common.call_graph import ABORTS
from cudabuiltins.readers.common.integers import compared, held
from cudabuiltins.readers.common.nesting import guarded_by
from cudabuiltins.readers.common.paths import NEVER, ControlFlow, Exit, with_guard
from cudabuiltins.readers.common.unknowns import WHICH_THREAD, Inputs, Unknowns
from cudabuiltins.readers.ptx.arithmetic import Operation, operation_of, second_operation_of
from cudabuiltins.readers.ptx.blocks import JUMPS, STOPS, Block, blocks_of
from cudabuiltins.readers.ptx.registers import Register, Registers, special_register


class Step(NamedTuple):
    """An asynchronous instruction, with what its operands hold."""

    instruction: Instruction
    guards: Guards
    values: dict[Name, Expr]
    enclosures: Enclosures


class Surroundings:
    """What is known of the code around a function. By default that is nothing."""

    def value(self, name: str, scope: Scope) -> Expr | None:
        """The value of a name that nothing in the function has written."""
        return special_register(name)

    def loaded(self, function: Function, load: Instruction) -> Expr | None:
        return None

    def never_returns(self, call: Instruction) -> bool:
        return callee_of(call) in ABORTS

    def gets_past(self, call: Instruction, arguments: Inputs) -> Expr:
        """The condition under which a thread gets past a call."""
        return const(int(not self.never_returns(call)))


def callee_of(call: Instruction) -> str:
    return next((term.text for term in call.operands if isinstance(term, Name)), "")


@lru_cache(maxsize=4096)
def is_operation(opcode: str) -> bool:
    return OPCODE.match(opcode) is not None


class Walk:
    def __init__(self, function: Function, surroundings: Surroundings, unknowns: Unknowns) -> None:
        self._function = function
        self._surroundings = surroundings
        self._unknowns = unknowns
        self._blocks = blocks_of(function, surroundings.never_returns)
        self._predecessors = Counter(each for block in self._blocks for each in block.successors)
        self._flow = ControlFlow([block.successors for block in self._blocks], self._visit, unknowns)
        self._registers = Registers(function, surroundings.value, self._flow.deciders, unknowns)
        self._steps: dict[int, Step] = {}
        self._early_exits: Enclosures = ()
        self._end = len(self._blocks) - 2
        #: The guards of each call, by its offset.
        self.calls: dict[int, Guards] = {}
        self.call_enclosures: dict[int, Enclosures] = {}
        #: Whether any thread can get to a `ret`, or past the last instruction.
        self.can_return = False
        #: What an asm template leaves in each operand that it names first in an instruction.
        self._outputs: dict[str, Expr] = {}
        self._flow.visit_all()
        self._visit_unreachable()
        self._registers.forget()

    @property
    def steps(self) -> list[Step]:
        """The asynchronous instructions, in the order of the text."""
        return [self._steps[index] for index in sorted(self._steps)]

    @property
    def has_loop(self) -> bool:
        return self._flow.has_loop

    @property
    def guards_at_end(self) -> Guards:
        """The guards under which a thread gets past the last instruction."""
        if self._blocks[self._end].is_exposed and not self._flow.is_reachable(self._end):
            return (self._unknowns.condition_on(()),)
        return self._flow.guards(self._end)

    def output(self, name: str) -> Expr:
        """What an asm template leaves in an operand."""
        return self._outputs.get(name) or self._registers.value(Name(name), self._function.scope)

    def _visit_unreachable(self) -> None:
        guards = NEVER
        for number, block in enumerate(self._blocks):
            if self._flow.is_reachable(number):
                guards = NEVER
            elif block.start < block.end:
                if block.is_exposed:
                    guards = (self._unknowns.condition_on(()),)
                self._visit(number, guards)

    def _visit(self, number: int, guards: Guards) -> Exit:
        block, registers = self._blocks[number], self._registers
        follows_on = self._predecessors[number] == 1 and number in self._blocks[registers.block].successors
        if number and (block.is_exposed or not follows_on):
            registers.forget()
        registers.block, registers.guards = number, guards
        for index in range(block.start, block.end):
            self._execute(index, self._function.body[index])
        if number == self._end:
            self._reach_end()
        return Exit(registers.guards, self._conditions(block))

    def _reach_end(self) -> None:
        self.can_return |= self._registers.guards is not NEVER
        if self._function.is_template:
            written = [each for own in self._registers.destinations for each in own if each.is_incoming]
            self._outputs = {each.name: self._registers.read(each) for each in written}

    def _conditions(self, block: Block) -> list[Expr]:
        """The condition under which a thread goes on to each of a block's successors."""
        last = self._function.body[block.end - 1] if block.start < block.end else None
        if last is None or last.name not in JUMPS:
            return [ONE] * len(block.successors)
        taken = self._predicate(last)
        otherwise = [negate(taken)] if last.guard else []
        if last.name == "bra" or not last.operands:
            return [taken, *otherwise]
        index = self._registers.value(last.operands[0], last.scope)
        picks = [compared("eq", index, const(at), 32) for at in range(len(block.successors) - len(otherwise))]
        return [*(binary("both", taken, pick) for pick in picks), *otherwise]

    def _predicate(self, instruction: Instruction) -> Expr:
        if instruction.guard is None:
            return ONE
        return truth(self._registers.value(instruction.guard, instruction.scope))

    def _guards_with(self, condition: Expr) -> Guards:
        return with_guard(self._registers.guards, condition, self._unknowns)

    def _execute(self, index: int, instruction: Instruction) -> None:
        predicate = self._predicate(instruction)
        name = instruction.name
        if is_operation(instruction.opcode):
            values = dict(self._operand_values(instruction))
            enclosures = self._enclosures_of(instruction, predicate)
            self._steps[index] = Step(instruction, self._guards_with(predicate), values, enclosures)
        elif name == "call":
            self._call(instruction, predicate)
        elif name == "st":
            self._store(instruction)
        elif name == "ret" or name in STOPS:
            self.can_return |= name == "ret" and self._guards_with(predicate) is not NEVER
            self._registers.guards = self._guards_with(negate(predicate))
            if instruction.guard and name != "trap":
                self._early_exits += guarded_by([negate(predicate)])
        if destinations := self._registers.destinations[index]:
            self._assign(instruction, destinations, predicate)

    def _enclosures_of(self, instruction: Instruction, predicate: Expr) -> Enclosures:
        return self._enclosures() + guarded_by([predicate] if instruction.guard else ())

    def _enclosures(self) -> Enclosures:
        block = self._registers.block
        if not self._flow.is_reachable(block):  # Another asm statement may jump to it.
            return guarded_by(self._registers.guards)
        exits = tuple(each for each in self._early_exits if each.condition in self._registers.guards)
        return exits + self._flow.enclosures(block)

    def _operand_values(self, instruction: Instruction) -> Iterator[tuple[Name, Expr]]:
        for name in _names_in([*instruction.operands, instruction.guard or 0]):
            # An offset has 32 bits and a sign, however wide the address.
            offset = held(const(name.offset), 32).data
            yield name, self._registers.value(name._replace(offset=offset), instruction.scope)

    def _call(self, call: Instruction, predicate: Expr) -> None:
        self.calls[call.start] = self._guards_with(predicate)
        self.call_enclosures[call.start] = self._enclosures_of(call, predicate)
        goes_on = self._surroundings.gets_past(call, partial(self._inputs, call))
        self._registers.guards = self._guards_with(binary("either", negate(predicate), goes_on))

    def _store(self, store: Instruction) -> None:
        """Note what goes into an argument of a call."""
        address = store.operands[0] if store.operands else None
        if ".param" in store.opcode and isinstance(address, Address) and isinstance(address.base, Name):
            stored = self._unknowns.made_from(
                partial(self._registers.inputs, store.operands[1:], store.scope)
            )
            self._registers.write(self._registers.register(address.base.text, store.scope), stored)

    def _inputs(self, instruction: Instruction) -> Iterator[Expr]:
        if instruction.name != "call":
            return self._registers.inputs(instruction.operands[1:], instruction.scope)
        return iter([*self._registers.inputs(instruction.operands, instruction.scope), *WHICH_THREAD])

    def _assign(self, instruction: Instruction, destinations: Sequence[Register], predicate: Expr) -> None:
        inputs = partial(self._inputs, instruction)
        results = self._results(instruction)
        for at, register in enumerate(destinations):
            value = self._unknowns.result(results[at] if at < len(results) else None, inputs)
            if predicate is not ONE:
                old = self._registers.read(register)
                merged = select(predicate, value, old, merged=True)
                value = self._unknowns.result(merged, partial(tuple, (predicate, value, old)))
            self._registers.write(register, value)

    def _results(self, instruction: Instruction) -> list[Expr | None]:
        """The values of an instruction's first destinations, as far as they are followed."""
        first = instruction.operands[0]
        if isinstance(first, Group):
            if first.opener != "|" or instruction.name != "setp":
                return []
            operations = operation_of(instruction.opcode), second_operation_of(instruction.opcode)
            return [self._computed(each, instruction) for each in operations]
        if isinstance(first, Name) and "." in first.text:
            return []
        if instruction.name == "ld":
            return [self._loaded(instruction)]
        return [self._computed(operation_of(instruction.opcode), instruction)]

    def _computed(self, operation: Operation | None, instruction: Instruction) -> Expr | None:
        if operation is None:
            return None
        return operation(
            [self._registers.value(term, instruction.scope) for term in instruction.operands[1:]]
        )

    def _loaded(self, load: Instruction) -> Expr | None:
        if ".global" in load.opcode:
            return self._unknowns.arbitrary()
        return self._surroundings.loaded(self._function, load)


def _names_in(terms: Iterable[Term]) -> Iterator[Name]:
    for term in terms:
        if isinstance(term, Name):
            yield term
        elif isinstance(term, Address):
            yield from _names_in([term.base, *term.rest])
        elif isinstance(term, Group):
            yield from _names_in(term.items)
