"""Branches, calls and exits, and the instructions that change nothing here."""

from cudabuiltins.emulator.decoding import Action, Decoder, Flow, Step, executes
from cudabuiltins.emulator.faults import Mask, Unsupported
from cudabuiltins.emulator.handlers.barriers import retire
from cudabuiltins.ptx.syntax import Name


def _nothing(_: Mask) -> None:
    pass


@executes("bra")
def branch(d: Decoder) -> Step:
    d.take("uni")
    [label] = d.operands
    index = d.placed.instruction.scope.label(label.text) if isinstance(label, Name) else None
    if index is None:
        raise Unsupported("its label is not defined")
    return Step(_nothing, Flow.BRANCH, d.placed.frame.starts[index])


@executes("ret exit")
def leave(d: Decoder) -> Step:
    d.take("uni")
    if d.name == "ret" and d.placed.frame.caller:
        return Step(_nothing, Flow.BRANCH, d.placed.frame.starts[-1])
    return Step(lambda mask: retire(d.block, d.block.active(mask)), Flow.CONTROL)


@executes("call")
def call(d: Decoder) -> Step | Action:
    """An inlined callee follows its call, so threads that skip the call jump over it."""
    d.take("uni")
    name = next((term.text for term in d.operands if isinstance(term, Name)), "")
    if name == "__assertfail":
        return trap(d)
    if d.placed.callee is None and name != "vprintf":
        raise Unsupported(f"`{name}` is external, indirect or recursive, and such calls are not modelled")
    return _nothing


@executes("trap")
def trap(d: Decoder) -> Action:
    def step(mask: Mask) -> None:
        cure = "check the arguments and the launch against what the kernel requires"
        raise d.block.halt(
            "trap", "the kernel traps, or fails an assertion", cure, d.pc, d.block.active(mask)
        )

    return step


@executes("membar nanosleep griddepcontrol setmaxnreg")
def no_effect(d: Decoder) -> Action:
    d.take("cta gl sys launch_dependents wait inc dec")
    for word in ("sync", "aligned", "u32"):
        d.take(word)
    return _nothing


@executes("fence")
def fence(d: Decoder) -> Action:
    block = d.block
    if not d.take("proxy"):
        for choices in ("mbarrier_init", "sc acq_rel acquire release", "cta cluster gpu sys"):
            d.take(choices)
        return _nothing
    if not d.take("async"):
        raise Unsupported("only the async proxy is modelled")
    d.space()

    def step(mask: Mask) -> None:
        block.clocks.fence(block.active(mask))
        if block.recorder:
            block.recorder.note("proxy fence", d.pc, block.active(mask))

    return step
