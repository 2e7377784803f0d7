"""Calls, and the stack that routines use.

A caller puts the arguments at the stack's top, after room for the results. There the routine's frame starts.
The frame ends with the routine's registers as it found them, since its caller may be itself.
"""

from cudabuiltins.emulator.decode.decoder import Decoder, decodes
from cudabuiltins.emulator.decode.layout import Call, Frame, call_of
from cudabuiltins.emulator.decode.memory import access
from cudabuiltins.emulator.decode.unit import FIRST_FUNCTION, StackFrame
from cudabuiltins.emulator.operations import Code, Space
from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.ptx.syntax import Name, Term, Variable

Place = tuple[int, int]


@decodes("call")
def call(d: Decoder) -> None:
    d.take("uni")
    found = call_of(d.placed.instruction)
    d.operands.clear()
    if found is None:
        raise Unsupported("it names no function")
    if d.placed.callee:
        return  # Its instructions follow.
    routines = [root.function.name for root in d.unit.layout.roots[1:]]
    if found.callee in routines or d.variable_of(Name(found.callee)):
        _call_routine(d, found)
    elif found.callee == "vprintf" and len(found.arguments) == 2:
        printed = d.compute(Code.PRINT, _loaded(d, found.arguments[0]), _loaded(d, found.arguments[1]))
        for result in found.results:
            _move_word(d, Code.STORE, printed, _parameter(d, result)[1], 32)
    elif found.callee == "__assertfail" and found.arguments:
        d.emit(Code.TRAP, a=_loaded(d, found.arguments[0]))
    elif found.callee in d.unit.module.functions:
        raise Unsupported("arguments that are passed in registers are not modelled")
    elif found.callee.startswith(("malloc", "free", "cuda", "__cuda")):
        raise Unsupported(f"`{found.callee}` is not modelled on the device")
    else:
        raise Unsupported(f"`{found.callee}` is external, and not modelled, unless `-rdc=true` links it")


def _parameter(d: Decoder, term: Term) -> tuple[Variable, Place]:
    variable = d.variable_of(term)
    if not (isinstance(term, Name) and variable and variable.space == "param"):
        raise Unsupported("arguments that are passed in registers are not modelled")
    return variable, d.base_of(term)


def _move_word(d: Decoder, code: int, register: int, place: Place, width: int = 64) -> None:
    access(d, code, [register], width, a=place[0], offset=place[1], space=Space.LOCAL)


def _loaded(d: Decoder, term: Term) -> int:
    value = d.temporary()
    _move_word(d, Code.LOAD, value, _parameter(d, term)[1])
    return value


def _copy(d: Decoder, to: Place, source: Place, variable: Variable) -> None:
    """Each local variable has room for a whole number of words."""
    word = d.temporary()
    for at in range(0, variable.size or 0, 8):
        _move_word(d, Code.LOAD, word, (source[0], source[1] + at))
        _move_word(d, Code.STORE, word, (to[0], to[1] + at))


def _call_routine(d: Decoder, found: Call) -> None:
    unit, frame = d.unit, StackFrame(d.unit.stack)
    unit.has_stack = True
    results, arguments = ([_parameter(d, each) for each in side] for side in (found.results, found.arguments))
    places = [(unit.stack, frame.place(at, each)) for at, (each, _) in enumerate(results + arguments)]
    for (variable, own), passed in zip(arguments, places[len(results) :], strict=True):
        _copy(d, passed, own, variable)
    d.move(unit.link, d.constant(len(unit.calling)))
    jump = d.emit(Code.JUMP, a=d.value_of(Name(found.callee)), offset=FIRST_FUNCTION)
    unit.calling.append(jump)
    for (variable, own), passed in zip(results, places, strict=False):
        _copy(d, own, passed, variable)


def _kept(d: Decoder, root: Frame) -> list[tuple[int, int]]:
    """Each register that a routine keeps, and its offset in the frame."""
    frame = d.unit.frames[root]
    return [
        (each, frame.size + 8 * at) for at, each in enumerate((*frame.registers, frame.pointer, d.unit.link))
    ]


def enter_routine(d: Decoder, root: Frame) -> None:
    stack, kept = d.unit.stack, _kept(d, root)
    for register, offset in kept:
        _move_word(d, Code.STORE, register, (stack, offset))
    d.move(d.unit.frames[root].pointer, stack)
    d.emit(Code.ADD, d=stack, a=stack, b=d.constant((kept[-1][1] + 16) // 16 * 16))
    d.emit(Code.BRANCH, offset=root.starts[0])


def leave_routine(d: Decoder, root: Frame) -> None:
    d.move(d.unit.stack, d.unit.frames[root].pointer)
    for register, offset in _kept(d, root):
        _move_word(d, Code.LOAD, register, (d.unit.stack, offset))
    d.unit.returning.append(d.emit(Code.JUMP, a=d.unit.link))


@decodes("alloca stacksave stackrestore")
def allocate(d: Decoder) -> None:
    d.kind("u32 u64")
    stack, d.unit.has_stack = d.unit.stack, True
    if d.name == "stackrestore":
        d.move(stack, d.source())
        return
    target = d.target()
    if d.name == "stacksave":
        d.move(target, stack)
        return
    size = d.source()
    start = _rounded_up(d, stack, max(d.literal(), 16) if d.operands else 16)
    d.move(stack, _rounded_up(d, d.compute(Code.ADD, start, d.compute(Code.EXTEND, size, kind="u32")), 16))
    d.move(target, start)


def _rounded_up(d: Decoder, value: int, alignment: int) -> int:
    return d.compute(Code.AND, d.compute(Code.ADD, value, d.constant(alignment - 1)), d.constant(-alignment))
