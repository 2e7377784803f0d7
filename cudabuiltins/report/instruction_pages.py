"""Explains a PTX instruction, and an intrinsic that no builtin stands for."""

import re
from collections.abc import Iterator
from functools import reduce

from rich.console import Group, RenderableType

from cudabuiltins.codegen.lowering import NO_INTRINSIC, Abi, Scope, lower, obstacle
from cudabuiltins.codegen.nvvm import op_for
from cudabuiltins.codegen.selection import canonical
from cudabuiltins.isa.forms import FORMS
from cudabuiltins.isa.grammar import Field, Form, Shape
from cudabuiltins.isa.intrinsics import Intrinsic, Slot, all_intrinsics
from cudabuiltins.isa.meanings import meaning_of
from cudabuiltins.isa.mlir_ops import MlirOp
from cudabuiltins.isa.operations import ROLE_MEANINGS, Kind
from cudabuiltins.isa.targets import Requirement, Target
from cudabuiltins.model.explanation import Explanation
from cudabuiltins.model.site import Feature, Reading, Site
from cudabuiltins.ptx.matching import usage
from cudabuiltins.ptx.opcodes import fields_of, listed, match_opcode
from cudabuiltins.readers.ptx.snippet import site_of_ptx
from cudabuiltins.report.builtin_pages import copied_bytes
from cudabuiltins.report.frames import Frame
from cudabuiltins.report.sheet import Code, Prose, pairs, section, title
from cudabuiltins.rules.engine import Verdict


def explain_instruction(text: str) -> Explanation:
    """The mere start of an opcode shows every form that it begins."""
    words = set(text.rstrip(";").split("."))
    forms = [form for form in FORMS if _begins(words, form)] if re.fullmatch(r"[\w.:]+;?", text) else []
    if forms and match_opcode(text.rstrip(";")).flaws:
        return Explanation(text, Group(*(part for form in _distinct(forms) for part in _grammar(form))))
    site = site_of_ptx(text)
    if forms and not site.operands:
        site = site._replace(flaws=())
    verdict = Verdict(Reading([site], [site], [], set()), Target())
    parts: list[RenderableType] = [Frame(finding, lambda *_: text) for finding in verdict.findings]
    opcode = match_opcode(site.instruction)
    if opcode.form and opcode.flaws:
        parts += _grammar(opcode.form)
    elif opcode.form:
        parts += [title(opcode.form.name), *_as_written(site.instruction, site.features)]
        if not verdict.error_in(site) and (site.operands or not opcode.form.fields):
            parts += _equivalent(site)
    return Explanation(text, Group(*parts), tuple(verdict.findings))


def explain_intrinsic(overloads: list[Intrinsic]) -> Explanation:
    parts: list[RenderableType] = [title(overloads[0].name)]
    for intrinsic in overloads:
        instruction = intrinsic.instruction([])
        when = "In LLVM 22" if intrinsic.released else "In no released LLVM; it came with pull request 222323"
        rows = pairs((f"{slot.type}", _slot_meaning(slot)) for slot in intrinsic.slots)
        parts.append(section(when, Code(intrinsic.signature), rows))
    parts += [
        section("Becomes", Code(instruction)),
        *_as_written(instruction, match_opcode(instruction).features),
    ]
    return Explanation(overloads[0].name, Group(*parts))


def _slot_meaning(slot: Slot) -> str:
    if slot.role:
        return f"`{slot.role}`: {ROLE_MEANINGS[slot.role]}"
    choices = (
        f"{value} for `.{word}`" if word else f"{value} for none" for value, word in enumerate(slot.selects)
    )
    return f"a constant that selects a qualifier: {', '.join(choices)}"


def _begins(words: set[str], form: Form) -> bool:
    name = set(form.name.split("."))
    return name <= words <= name | {*form.spaces, *form.options}


def _distinct(forms: list[Form]) -> list[Form]:
    """`.shared` and `.shared::cta` make two forms of `cp.async` that read alike."""
    return list({(form.name, form.summary): form for form in reversed(forms)}.values())[::-1]


def _as_written(instruction: str, features: tuple[Feature, ...]) -> Iterator[RenderableType]:
    opcode = match_opcode(instruction)
    assert opcode.form
    form = opcode.form
    yield Prose(form.summary)
    sides = ("destination", "source") if len(form.spaces) == 2 else ("source",)
    rows = [
        (f".{space}", f"the {side} is in {meaning_of(space)}")
        for space, side in zip(form.spaces, sides, strict=False)
    ]
    rows += ((f".{word}", _qualifier(word, form)) for word in opcode.qualifiers)
    if rows:
        yield section("Qualifiers", pairs(rows))
    if fields := fields_of(instruction):
        yield section(
            "Operands", Prose(usage(fields)), pairs((field.role, _operand(field)) for field in fields)
        )
    yield section("Targets", Prose(f"{reduce(Requirement.joined, (each.requires for each in features))}."))


def _grammar(form: Form) -> Iterator[RenderableType]:
    yield from (title(form.title), Prose(form.summary), Prose(f"It needs {form.requires}."))
    for choice in form.choices:
        heading = f"{choice.what.capitalize()} ({'required' if choice.required else 'optional'})"
        yield section(heading, pairs((f".{word}", _qualifier(word, form)) for word in choice.options))
    if form.fields:
        yield section("Operands", pairs((field.role, _operand(field)) for field in form.fields))
    yield Prose("")


def _qualifier(word: str, form: Form) -> str:
    needs = form.options[word]
    return meaning_of(word) + (f". It needs {needs}" if needs else "")


def _operand(field: Field) -> str:
    shape = field.shape.value + (f", {field.bits} bits wide" if field.bits else "")
    text = f"{ROLE_MEANINGS[field.role]}. It is {shape}"
    if present := [word for word in field.when if word[0] != "!"]:
        text += f", and goes with {listed(present)}"
    for role, needs in (field.variants[Shape.PREDICATE],) if Shape.PREDICATE in field.variants else ():
        text += f". In its place may stand `{role}`, {ROLE_MEANINGS[role]}; that needs {needs}"
    return text


def _equivalent(site: Site) -> Iterator[RenderableType]:
    lowered = None if obstacle(site) else lower(site, Abi.FILLED, Scope())
    yield section(
        "LLVM IR",
        Code(lowered.llvm) if lowered and lowered.intrinsic else Prose(f"{obstacle(site) or NO_INTRINSIC}."),
    )
    if site.kind is Kind.COPY:
        yield from copied_bytes(site)


def explain_op(op: MlirOp) -> Explanation:
    parts: list[RenderableType] = [title(op.name), *([Prose(op.summary)] if op.summary else [])]
    if op.opcode:
        opcode = "cp.async.ca.shared.global" if op.opcode == "cp.async" else op.opcode
        instruction = opcode + ".1d" * (".tensor." in opcode) + ".shared.b64" * ("mbarrier." in opcode)
        form = match_opcode(instruction).form
        assert form
        names = (
            each.name
            for each in all_intrinsics()
            if canonical(each.instruction([])) >= canonical(instruction)
        )
        lower_op = op_for(instruction) if op.name.startswith("nvgpu") else None
        rungs = {"nvvm": lower_op and lower_op.name, "LLVM IR": next(names, None), "PTX": instruction}
        parts += [Prose(form.summary), section("Syntax", Prose(f"{op.name} {op.readable}"))]
        parts.append(
            section(
                "Becomes, for example", pairs((level, Code(text)) for level, text in rungs.items() if text)
            )
        )
        parts.append(section("Targets", Prose(f"{form.requires}.")))
    return Explanation(op.name, Group(*parts))
