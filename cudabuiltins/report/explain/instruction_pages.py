"""Explains a PTX instruction, an intrinsic that no builtin stands for, and an MLIR op."""

import re
from collections.abc import Iterator
from functools import reduce

from rich.console import Group, RenderableType
from rich.text import Text

from cudabuiltins.codegen.lowering import NO_INTRINSIC, Abi, lower, obstacle
from cudabuiltins.codegen.nvvm import op_for
from cudabuiltins.codegen.scope import Scope
from cudabuiltins.codegen.selection import canonical
from cudabuiltins.isa.forms import FORMS
from cudabuiltins.isa.grammar import Field, Form, Shape
from cudabuiltins.isa.intrinsics import Intrinsic, Slot, all_intrinsics
from cudabuiltins.isa.meanings import meaning_of
from cudabuiltins.isa.mlir_ops import MlirOp
from cudabuiltins.isa.operations import ROLE_MEANINGS, Kind
from cudabuiltins.isa.targets import Requirement, Target
from cudabuiltins.model.explanation import Explanation
from cudabuiltins.model.site import Feature, Site, Spelling
from cudabuiltins.ptx.matching import usage
from cudabuiltins.ptx.opcodes import fields_of, listed, match_opcode
from cudabuiltins.readers.ptx.snippet import site_of_ptx
from cudabuiltins.report.explain.judged import Steps, copied_bytes, judged, targets
from cudabuiltins.report.sheet import Code, Prose, pairs, section, title


def explain_instruction(text: str, target: Target) -> Explanation:
    """Explain an instruction. The mere start of an opcode shows every form that it begins."""
    forms = _forms_begun_by(text)
    if forms and match_opcode(text.rstrip(";")).flaws:
        return Explanation(text, grammars(forms, target))
    site = site_of_ptx(text)
    if forms and not site.operands:  # An opcode by itself is not asked for its operands.
        site = site._replace(flaws=())
    return explain_site(text, site, target)


def explain_site(text: str, site: Site, target: Target) -> Explanation:
    """Judge and explain one typed instruction, call of an intrinsic or op."""
    findings, frames, is_sound = judged(site, text, target)
    return Explanation(text, Group(*frames, *meaning_of_site(site, is_sound, target)), findings)


def meaning_of_site(site: Site, is_sound: bool, target: Target) -> Iterator[RenderableType]:
    opcode = match_opcode(site.instruction)
    if opcode.form is None:
        return
    if opcode.flaws:
        yield grammars([opcode.form], target)
        return
    yield title(opcode.form.name)
    yield from _as_written(site.instruction, site.features, target)
    if is_sound and (site.operands or not fields_of(site.instruction)):
        yield from _equivalent(site, target)


def explain_intrinsic(overloads: list[Intrinsic], target: Target) -> Explanation:
    parts: list[RenderableType] = [title(overloads[0].name)]
    for intrinsic in overloads:
        instruction = intrinsic.instruction([])
        when = "In LLVM 22" if intrinsic.released else "In no released LLVM; it came with pull request 222323"
        rows = pairs((f"{slot.type}", _slot_meaning(slot)) for slot in intrinsic.slots)
        parts.append(section(when, Code(intrinsic.signature), rows))
    parts += [
        section("Becomes", Code(instruction)),
        *_as_written(instruction, match_opcode(instruction).features, target),
    ]
    return Explanation(overloads[0].name, Group(*parts))


def _slot_meaning(slot: Slot) -> str:
    if slot.role:
        return f"`{slot.role}`: {ROLE_MEANINGS[slot.role]}"
    return f"a constant that selects a qualifier: {slot.choices}"


def _forms_begun_by(text: str) -> list[Form]:
    if not re.fullmatch(r"[\w.:]+;?", text):
        return []
    words = set(text.rstrip(";").split("."))
    return [form for form in FORMS if _begins(words, form)]


def _begins(words: set[str], form: Form) -> bool:
    name = set(form.name.split("."))
    return name <= words <= name | {*form.spaces, *form.options}


def grammars(forms: list[Form], target: Target) -> Group:
    """Each form, less those that read alike, as `cp.async` with `.shared` and with `.shared::cta` do."""
    first: dict[tuple[str, str], Form] = {}
    for form in forms:
        first.setdefault((form.name, form.summary), form)
    return Group(*(part for form in first.values() for part in _grammar(form, target)))


def _as_written(instruction: str, features: tuple[Feature, ...], target: Target) -> Iterator[RenderableType]:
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
        meanings = [(field.role, _operand(field)) for field in fields]
        yield section("Operands", Prose(usage(fields)), pairs(meanings))
    needs = reduce(Requirement.joined, (each.requires for each in features))
    yield targets(needs, target)


def _grammar(form: Form, target: Target) -> Iterator[RenderableType]:
    yield from (title(form.title), Prose(form.summary))
    for choice in form.choices:
        heading = f"{choice.what.capitalize()} ({'required' if choice.required else 'optional'})"
        yield section(heading, pairs((f".{word}", _qualifier(word, form)) for word in choice.options))
    if form.fields:
        yield section("Operands", pairs((field.role, _operand(field)) for field in form.fields))
    yield from (targets(form.requires, target), Text())


def _qualifier(word: str, form: Form) -> str:
    needs = form.options[word]
    return meaning_of(word) + (f". It needs {needs}" if needs else "")


def _operand(field: Field) -> str:
    shape = field.shape.value + (f", {field.bits} bits wide" if field.bits else "")
    text = f"{ROLE_MEANINGS[field.role]}. It is {shape}"
    if present := [word for word in field.when if word[0] != "!"]:
        text += f", and goes with {listed(present)}"
    if Shape.PREDICATE in field.variants:
        role, needs = field.variants[Shape.PREDICATE]
        text += f". In its place may stand `{role}`, {ROLE_MEANINGS[role]}; that needs {needs}"
    return text


def _equivalent(site: Site, target: Target) -> Iterator[RenderableType]:
    reason = obstacle(site)
    lowered = None if reason else lower(site, Abi.FILLED, Scope(), target)
    if site.spelling is not Spelling.PTX and not reason:
        yield section("Becomes", Steps(site, target))
    elif lowered and lowered.intrinsic:
        yield section("LLVM IR", Code(lowered.llvm))
    else:
        yield section("LLVM IR", Prose(f"{reason or NO_INTRINSIC}."))
    if site.kind is Kind.COPY:
        yield from copied_bytes(site)


def explain_op(op: MlirOp, target: Target) -> Explanation:
    parts: list[RenderableType] = [title(op.name)]
    if op.summary:
        parts.append(Prose(op.summary))
    if op.opcode:
        instruction = _example_instruction(op)
        form = match_opcode(instruction).form
        assert form
        parts += [
            Prose(form.summary),
            section("Syntax", Prose(f"{op.name} {op.readable}")),
            section("Becomes, for example", pairs(_lower_levels(op, instruction))),
            targets(form.requires, target),
        ]
    return Explanation(op.name, Group(*parts))


def _example_instruction(op: MlirOp) -> str:
    """The op's opcode, with the qualifiers that it cannot do without."""
    if op.opcode == "cp.async":
        return "cp.async.ca.shared.global"
    if ".tensor." in op.opcode:
        return f"{op.opcode}.1d.add" if "reduce" in op.opcode else f"{op.opcode}.1d"
    if "mbarrier." in op.opcode:
        return f"{op.opcode}.shared.b64"
    if op.name.endswith("sync_restrict"):
        return f"{op.opcode}.release.sync_restrict::shared::cta.cluster"
    return f"{op.opcode}.gpu" if "#scope" in op.syntax else op.opcode


def _lower_levels(op: MlirOp, instruction: str) -> Iterator[tuple[str, Code]]:
    """What an op becomes on each level below its own."""
    if op.name.startswith("nvgpu") and (nvvm_op := op_for(instruction)):
        yield "nvvm", Code(nvvm_op.name)
    for intrinsic in all_intrinsics():
        if canonical(intrinsic.instruction([])) >= canonical(instruction):
            yield "LLVM IR", Code(intrinsic.name)
            break
    yield "PTX", Code(instruction)
