"""Decodes a kernel into one list of operations."""

from array import array
from dataclasses import fields
from itertools import chain
from operator import attrgetter

from cudabuiltins.emulator.decode import (
    barriers,
    bitwise,
    calls,
    clusters,
    comparing,
    control,
    converting,
    copies,
    matrices,
    tensor_memory,
    warpgroups,
    warps,
    wmma,
)
from cudabuiltins.emulator.decode.decoder import HANDLERS, Decoder
from cudabuiltins.emulator.decode.layout import Frame, Layout
from cudabuiltins.emulator.decode.peeks import relax_peeks
from cudabuiltins.emulator.decode.registers import Symbol
from cudabuiltins.emulator.decode.unit import MAX_LOCAL, StackFrame, Unit
from cudabuiltins.emulator.decode.unused_loads import mark_unused_loads
from cudabuiltins.emulator.operations import ZERO, Code, Op
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import Function, Module, Variable

#: Importing a module registers its handlers.
_FAMILIES = (
    *(barriers, bitwise, calls, clusters, comparing, control, converting, copies),
    *(matrices, tensor_memory, warpgroups, warps, wmma),
)
#: A thread's stack, for routines and `alloca`.
STACK_SIZE = 64 << 10
_FIELDS = attrgetter(*(each.name for each in fields(Op)))
_COPIES = (Code.COPY, Code.BULK_LOAD, Code.BULK_STORE)


class Program:
    def __init__(self, module: Module, kernel: Function) -> None:
        self.module, self.kernel, layout = module, kernel, Layout(module, kernel)
        self._unit = unit = Unit(module, layout)
        self.code, self.ops, self.lists = layout.code, unit.ops, unit.lists
        self.registers, self.reasons = unit.registers, unit.reasons
        #: The first operation of each instruction.
        self._starts: dict[int, int] = {}
        main, *routines = layout.roots
        # Lanes at lower operations run first, so those that skip a call wait for those that make it.
        entries = {root.function.name: self._decode_routine(root) for root in routines}
        unit.frames[main] = StackFrame(ZERO)
        self.entry = len(self.ops)
        self.ops.append(Op(Code.MOVE, d=unit.stack))
        self._decode_body(main)
        frame_size = unit.frames[main].size
        self.local_size = min(frame_size + STACK_SIZE, MAX_LOCAL) if unit.has_stack else frame_size
        self.has_stack = unit.has_stack
        self.ops[self.entry].a = self.registers.preset(frame_size)
        self._link(entries)
        relax_peeks(unit)
        mark_unused_loads(self.ops, self.lists)
        codes = {op.code for op in self.ops}
        self.has_copies, self.can_cancel = not codes.isdisjoint(_COPIES), Code.CANCEL in codes
        self.has_products = any(Code.GROUP_MULTIPLY <= code <= Code.TENSOR_MULTIPLY for code in codes)

    @property
    def packed_ops(self) -> bytes:
        return array("q", chain.from_iterable(map(_FIELDS, self.ops))).tobytes()

    def variables(self) -> list[Variable]:
        """Those whose addresses it takes, in the order of their declarations."""
        symbols = (each for each in self.registers.presets.values() if isinstance(each, Symbol))
        return sorted({each.variable for each in symbols}, key=attrgetter("start"))

    def _decode_body(self, root: Frame) -> None:
        for index in range(root.starts[0], root.starts[-1] + 1):
            self._starts[index] = len(self.ops)
            self._add(_decoded(self._unit, index))

    def _add(self, decoder: Decoder) -> None:
        for op in decoder.ops:
            op.instruction = decoder.index
        self.ops += decoder.ops

    def _decode_routine(self, root: Frame) -> int:
        """It returns the operation that a call jumps to, which only the body's registers can tell."""
        frame = self._unit.frames[root] = StackFrame(self.registers.fresh())
        for variable in (*root.function.results, *root.function.params):
            frame.place(root, variable)
        self._decode_body(root)
        leaving = Decoder(self._unit, root.starts[-1])
        entering = Decoder(self._unit, root.starts[0])
        calls.leave_routine(leaving, root)
        calls.enter_routine(entering, root)
        self._add(leaving)
        self._add(entering)
        return len(self.ops) - len(entering.ops)

    def _link(self, entries: dict[str, int]) -> None:
        """Have every branch and jump name operations."""
        unit, places = self._unit, {id(op): at for at, op in enumerate(self.ops)}
        for op in self.ops:
            if op.code == Code.BRANCH:
                op.offset = self._starts[op.offset]
        for op in unit.switches:
            self._give_list(op, [self._starts[each] for each in self.lists[op.first : op.first + op.count]])
        for op in unit.calling:
            self._give_list(op, [entries.get(name, -1) for name in self.module.functions])
        for op in unit.returning:
            self._give_list(op, [places.get(id(call), -2) + 1 for call in unit.calling])

    def _give_list(self, jump: Op, targets: list[int]) -> None:
        jump.first, jump.count = self._unit.listed(targets), len(targets)


def _decoded(unit: Unit, index: int) -> Decoder:
    """What is not modelled is refused only if a thread gets there."""
    d, guard = Decoder(unit, index), None
    instruction = d.placed.instruction
    try:
        guard = d.register_of(instruction.guard) if instruction.guard else None
        _handle(d)
    except Unsupported as error:
        d.ops = [Op(Code.REFUSE, mode=len(unit.reasons))]
        unit.reasons.append(f"`{instruction.opcode}`: {error}")
    if not d.ops:
        d.emit(Code.MOVE)
    if instruction.guard and guard is not None:
        _put_under(d, guard, instruction.guard.negated)
    d.ops[0].is_first = True
    return d


def _handle(d: Decoder) -> None:
    if d.placed.instruction.fault:
        raise Unsupported(d.placed.instruction.fault)
    if d.name not in HANDLERS:
        raise Unsupported("this instruction is not modelled")
    HANDLERS[d.name](d)
    if d.words:
        raise Unsupported(f"the modifier `.{d.words[0]}` is not modelled")
    if d.operands:
        raise Unsupported("it has more operands than are modelled")


def _put_under(d: Decoder, guard: int, is_negated: bool) -> None:
    """Lanes branch around a call, and around operations that have their own guards or change this one."""
    callee = d.placed.callee
    if d.name == "call" or any(op.guard >= 0 for op in d.ops) or any(op.d == guard for op in d.ops[:-1]):
        after = callee.starts[-1] if callee else d.index + 1
        d.ops.insert(0, Op(Code.BRANCH, offset=after, guard=guard, negated=not is_negated))
        return
    for op in d.ops:
        op.guard, op.negated = guard, is_negated
