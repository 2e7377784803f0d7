"""Our verdicts on PTX instructions against a live ptxas, and our intrinsics against llc."""

import random
import re

import oracles
import pytest
from generated_instructions import FIRST_LINE, generate, module, sound, written

import cudabuiltins
from cudabuiltins.codegen.selection import canonical
from cudabuiltins.isa.forms import FORMS
from cudabuiltins.isa.intrinsics import all_intrinsics
from cudabuiltins.isa.meanings import meaning_of

TARGETS = [("sm_80", "7.0"), ("sm_86", "7.5"), ("sm_89", "8.0"), ("sm_90", "7.8"), ("sm_90", "8.0")]
TARGETS += [("sm_90a", "8.6"), ("sm_90", "9.4"), ("sm_100", "9.2"), ("sm_100f", "9.3"), ("sm_120a", "9.5")]
TARGETS += [("sm_107", "9.4"), ("sm_107a", "9.5")]
CASES = 250
#: ptxas names no line for the first. It lets the others through, against its own manual.
LET_THROUGH = re.compile(
    r"generic address, but its register|`(src|dst)` must be an address|tensor.* no qualifier `\.(sys|gpu)"
    r"|check_layout` has no qualifier `\.cluster|async::generic` has no qualifier `\.shared"
)


def refusals(instructions, arch, ptx, folder):
    """Each refused line's message. ptxas stops at a syntax error, so it runs until it has no complaint."""
    refused = {}
    while True:
        kept = ("" if FIRST_LINE + at in refused else each for at, each in enumerate(instructions))
        result = oracles.ptxas(module(kept, arch, ptx), folder, arch)
        found = re.findall(r"line (\d+); (?:error|fatal) *: (.*)", result.stderr)
        if not found:
            return refused
        refused |= {int(line): message for line, message in found}


@pytest.mark.parametrize(("arch", "ptx"), TARGETS)
def test_verdicts(arch, ptx, tmp_path):
    rng = random.Random(f"{arch} {ptx}")
    instructions = [generate(rng) for _ in range(CASES)]
    theirs = refusals(instructions, arch, ptx, tmp_path)
    assert 0 < len(theirs) < CASES
    path = tmp_path / "ours.ptx"
    path.write_text(module(instructions, arch, ptx))
    ours = {each.line: each.message for each in cudabuiltins.check(path).findings if each.severity == "error"}
    disagreements = [
        f"{instructions[line - FIRST_LINE]} ptxas: {theirs.get(line)}; we: {ours.get(line)}"
        for line in ours.keys() ^ theirs.keys()
        if not LET_THROUGH.search(ours.get(line, ""))
    ]
    assert not disagreements, "\n".join(disagreements)


@pytest.mark.parametrize(("arch", "ptx"), [("sm_80", "8.0"), ("sm_90", "8.6"), ("sm_107a", "9.5")])
def test_emitted_module_assembles(arch, ptx, tmp_path):
    rng = random.Random(arch)
    path = tmp_path / "ours.ptx"
    path.write_text(module((written(*sound(rng)) for _ in range(300)), arch, ptx))
    oracles.succeed("opt-22", "-passes=verify", "-disable-output", text=cudabuiltins.emit(path).text)
    emitted = cudabuiltins.emit(path, to="ptx")
    found = re.findall(
        r"^\s*((?:cp|mbarrier|fence|multimem|barrier|prefetch)\.[\w.:]+)", emitted.text, re.MULTILINE
    )
    wanted = [site.instruction for site in emitted.sites if site.llvm]
    assert len(wanted) > 20
    assert set(map(canonical, found)) == set(map(canonical, wanted))
    result = oracles.ptxas(emitted.text, tmp_path, arch)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("flag", [0, 1])
def test_intrinsics_print_as_in_llc(flag):
    released = [each for each in all_intrinsics() if each.released and "pending" not in each.name]
    functions = []
    for index, intrinsic in enumerate(released):
        params = ", ".join(f"{slot.type} %a{at}" for at, slot in enumerate(intrinsic.slots))
        values = [
            f"{slot.type} {flag if slot.selects else 128 if slot.attributes == 'immarg' else f'%a{at}'}"
            for at, slot in enumerate(intrinsic.slots)
        ]
        call = f"call {intrinsic.returns} @{intrinsic.name}({', '.join(values)})"
        functions.append(
            f"{intrinsic.declaration}\ndefine void @f{index}({params}) {{\n{call}\nret void\n}}\n"
        )
    ptx = oracles.succeed(
        "llc-22", "-march=nvptx64", "-mcpu=sm_100a", "-mattr=+ptx88", text="".join(functions)
    )
    theirs = re.findall(r"^\s*((?:cp|mbarrier|fence|barrier|prefetch)\.[\w.:]+)", ptx, re.MULTILINE)
    ours = [
        each.instruction([slot.selects[flag] for slot in each.slots if slot.selects]) for each in released
    ]
    assert not "\n".join(f"{a} {b}" for a, b in zip(ours, theirs, strict=True) if a != b)


def test_explain_knows_every_form():
    rng = random.Random(0)
    assert all(meaning_of(word) for form in FORMS for word in (*form.spaces, *form.options))
    for form in FORMS:
        assert form.summary[:30] in str(cudabuiltins.explain(form.title))
    for _ in range(200):
        form, words, operands = sound(rng)
        explanation = cudabuiltins.explain(written(form, words, operands))
        assert explanation.findings == ()
        assert all(f".{word}"[:30] in str(explanation) for word in words)
        assert "Targets" in str(explanation)
