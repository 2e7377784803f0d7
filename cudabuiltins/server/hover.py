"""A hover's job in a worker: what an operation does, what is known of its operands, and what it becomes."""

from collections.abc import Iterator

from cudabuiltins.codegen.body import Body
from cudabuiltins.codegen.lowering import Abi, obstacle
from cudabuiltins.codegen.outline import entries_of
from cudabuiltins.codegen.steps import steps_of
from cudabuiltins.commands.contents import Contents
from cudabuiltins.commands.scheduling import Task
from cudabuiltins.isa.operations import ROLE_MEANINGS, Role
from cudabuiltins.model.address import place_of
from cudabuiltins.model.ranges import facts_of
from cudabuiltins.model.results import Step, StepKind
from cudabuiltins.model.site import Operand, Site, Spelling
from cudabuiltins.model.source import Span
from cudabuiltins.ptx.opcodes import match_opcode
from cudabuiltins.report.explain.library_pages import summary_of
from cudabuiltins.rules.alignment import ADDRESSES, needed_alignment
from cudabuiltins.rules.assurance import is_aligned
from cudabuiltins.server.inspecting import judgement_of, operations_in
from cudabuiltins.server.markdown import block, code, prose

_MOST_SHOWN = 4
#: A bound this far out comes from the value's type, and says nothing.
_TYPE_BOUND = 2**31 - 1


def describe(task: Task, span: Span) -> str:
    """The Markdown for the operations at a place. A wrapper or a template may have several."""
    readings = judgement_of(task).readings
    for judged in readings:
        sites = [site for place, site in operations_in(judged.reading) if place == span]
        if not sites:
            continue
        compiled = [site for site in sites if not (site.host_pass or site.outermost.pattern)] or sites
        contents = Contents(judged, None, [each.reading for each in readings])
        pages = list(dict.fromkeys("\n\n".join(_parts(site, contents)) for site in compiled[:_MOST_SHOWN]))
        if len(compiled) > _MOST_SHOWN:
            pages.append(f"And {len(compiled) - _MOST_SHOWN} more, which `cudabuiltins emit` shows.")
        return "\n\n---\n\n".join(pages)
    return ""


def _parts(site: Site, contents: Contents) -> Iterator[str]:
    is_inside = site.frames or site.function.instantiation
    yield f"### {code(site.name)}" + (f" in {code(site.function.name)}" if is_inside else "")
    if summary := _summary(site):
        yield prose(summary)
    if site.requires:
        yield prose(f"It needs {site.requires}.")
    if site.operands:
        yield "\n".join(_operand_line(site, operand) for operand in site.operands)
    yield from _lowering(site, contents)


def _summary(site: Site) -> str | None:
    if site.call and site.call.builtin:
        return site.call.builtin.summary
    if site.spelling is Spelling.LIBRARY and (summary := summary_of(site.name)):
        return summary
    form = match_opcode(site.instruction).form
    return form.summary if form else None


def _operand_line(site: Site, operand: Operand) -> str:
    written = "is implicit" if operand.implicit else f"= {code(operand.value.text)}"
    facts = _of_address(site, operand) if operand.role in ADDRESSES else _of_number(site, operand)
    return " ".join([f"- {code(operand.role)} {written}: {prose(ROLE_MEANINGS[operand.role])}.", *facts])


def _of_address(site: Site, operand: Operand) -> Iterator[str]:
    place = place_of(operand.value.expr)
    if place and place.space:
        size = f", which has {place.storage.size} bytes" if place.storage and place.storage.size else ""
        yield f"It points into {code(place.base.data.name)} in {place.space} memory{size}."
    need = needed_alignment(site, operand)
    if need > 1:
        yield f"Its alignment to {need} bytes is {'proved' if is_aligned(site, operand) else 'not proved'}."


def _of_number(site: Site, operand: Operand) -> Iterator[str]:
    value = operand.value.int32 if operand.role is Role.SRC_SIZE else operand.value.expr
    # Memory may have changed since a guard read it.
    reads_memory = any(atom.op == "load" for atom in value.atoms)
    low, high = facts_of(() if reads_memory else site.guards).range(value)
    if low == high:
        yield f"It is {low}."
    elif low > -_TYPE_BOUND and high < _TYPE_BOUND:
        yield f"It is within {low} to {high}."
    elif high < _TYPE_BOUND:
        yield f"It is at most {high}."


def _lowering(site: Site, contents: Contents) -> Iterator[str]:
    target = contents.target
    reason = contents.why_omitted(site)
    entries = [] if reason else entries_of(site, (), target)
    obstacles = (obstacle(entry.site) for entry in entries if entry.site)
    if reason := reason or next(filter(None, obstacles), None):
        yield prose(f"It has no preview: {reason}.")
        return
    steps = steps_of(entries, Body(entries, Abi.FILLED, target).written)
    if steps:
        yield f"LLVM IR and PTX, for {target.arch}:"
        yield block("llvm", [line for step in steps for line in _lines(step, step.llvm, ";")])
        yield block("ptx", [line for step in steps for line in _lines(step, step.ptx, "//")])


def _lines(step: Step, instructions: str | None, comment: str) -> list[str]:
    """An operation's instructions. A condition or a remark stands as a comment."""
    text = (instructions or "") if step.kind is StepKind.OPERATION else f"{comment} {step.text}"
    return ["  " * step.depth + line for line in text.splitlines()]
