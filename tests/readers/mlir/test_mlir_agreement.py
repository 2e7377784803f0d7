"""Our verdicts on generated MLIR ops, and our lowering of them, against mlir-opt 22."""

import random
import re

import margins
import oracles
import pytest
from generated_instructions import module, sound, written

import cudabuiltins

CASES = 400
SHARED = ["3", "#gpu.address_space<workgroup>"]
BITS = {"f32": 32, "f16": 16, "bf16": 16, "i8": 8, "i4": 4, "f64": 64, "i32": 32}


def mostly(rng, usual, *others):
    return usual if rng.random() < 0.92 else rng.choice(others)


def memref(rng, rank, element, space):
    strides = [*(["4096", "64"][3 - rank :]), mostly(rng, "1", "2", "?")]
    layout = rng.choice(["", "", f", strided<[{', '.join(strides)}]>"])
    return f"memref<{'64x' * rank}{element}{layout}{', ' * bool(space)}{space}>"


def nvgpu_copy(rng):
    element, ranks = rng.choice(list(BITS)), (rng.randint(1, 3), rng.randint(1, 3))
    src = memref(rng, ranks[0], element, rng.choice(["", "1"]))
    dst = memref(rng, ranks[1], mostly(rng, element, "i16"), mostly(rng, rng.choice(SHARED), "", "1", "5"))
    count = mostly(rng, max(rng.choice([32, 64, 128, 128]) // BITS[element], 1), 3, 64, 0)
    indices = [", ".join(["%i"] * mostly(rng, rank, rank + 1)) for rank in ranks]
    rest = rng.choice(["", ", %i"]) + rng.choice(["", "", " {bypassL1}"])
    op = f"%t = nvgpu.device_async_copy %a[{indices[0]}], %b[{indices[1]}], {count}{rest} : {src} to {dst}"
    return f"%a: {src}, %b: {dst}, %i: index", op


def nvvm_copy(rng):
    spaces = mostly(rng, "<3>", "<1>", ""), mostly(rng, "<1>", "<3>", "")
    size, cache = (
        mostly(rng, rng.choice([4, 8, 16, 16]), 2, 12, 32),
        mostly(rng, rng.choice(["ca", "cg"]), "cs", "lu"),
    )
    more = rng.choice([("", ""), (", %n", ", i32")])
    types = f"!llvm.ptr{spaces[0]}, !llvm.ptr{spaces[1]}{more[1]}"
    op = f"nvvm.cp.async.shared.global %a, %b, {size}, cache = {cache}{more[0]} : {types}"
    return f"%a: !llvm.ptr{spaces[0]}, %b: !llvm.ptr{spaces[1]}, %n: i32", op


def tma_load(rng):
    row = mostly(rng, rng.choice([8, 16, 32]), 3, 512, "?")
    shape = [*[mostly(rng, 4, 300)] * mostly(rng, rng.randint(0, 4), 5), row]
    box = f"memref<{'x'.join(map(str, shape))}xf32{mostly(rng, ', 3', '')}>"
    buffer = mostly(rng, box, box.replace("f32", "i32"), box.replace("<", "<2x"), box.replace(", 3", ""))
    swizzle = mostly(
        rng, rng.choice(["none", f"swizzle_{4 * row}b" if row in (8, 16, 32) else "none"]), "swizzle_32b"
    )
    rest = f"l2promo = none, oob = zero, interleave = {mostly(rng, 'none', 'interleave_16b')}"
    descriptor = f"!nvgpu.tensormap.descriptor<tensor = {box}, swizzle = {swizzle}, {rest}>"
    barriers = "!nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>"
    place = ", ".join(["%i"] * mostly(rng, len(shape), len(shape) + 1))
    op = f"nvgpu.tma.async.load %m[{place}], %bar[%i] to %b : {descriptor}, {barriers} -> {buffer}"
    return f"%m: {descriptor}, %bar: {barriers}, %b: {buffer}, %i: index", op


def split_file(cases):
    """The op of case n is on line 4n + 2."""
    return "// -----\n".join(f"func.func @f({params}) {{\n  {op}\n  return }}\n" for params, op in cases)


def copies(text):
    return re.findall(r"nvvm.cp.async.shared.global \S+, \S+, (\d+), cache = +(\w+)(, %)?", text)


@pytest.mark.parametrize("generate", [nvgpu_copy, nvvm_copy, tma_load])
def test_verdicts_and_lowering(generate, tmp_path):
    rng = random.Random(generate.__name__)
    cases = [generate(rng) for _ in range(CASES)]
    path = tmp_path / "ops.mlir"
    path.write_text(split_file(cases))
    errors = oracles.run("mlir-opt-22", "--split-input-file", path).stderr
    theirs = {int(line): message for line, message in re.findall(r"ops.mlir:(\d+):\d+: error: (.*)", errors)}
    assert 40 < len(theirs) < CASES - 40
    ours = {each.line: each.message for each in cudabuiltins.check(path).findings if each.severity == "error"}
    wrong = [
        f"{cases[line // 4][1]} {theirs.get(line)} {ours.get(line)}" for line in ours.keys() ^ theirs.keys()
    ]
    assert not wrong, "\n".join(wrong[:10])

    path.write_text(split_file(case for at, case in enumerate(cases) if 4 * at + 2 not in theirs))
    lowered = oracles.succeed("mlir-opt-22", "--split-input-file", "--convert-nvgpu-to-nvvm", path)
    emitted = cudabuiltins.emit(path, to="nvvm")
    oracles.succeed("mlir-opt-22", text=emitted.text)
    assert copies(emitted.text) == copies(lowered)
    boxes = [
        [box.count("%") for box in re.findall(r"box ?\[(.*?)\]", text)] for text in (emitted.text, lowered)
    ]
    assert boxes[0] == boxes[1]
    assert copies(lowered) or boxes[0]

    path.write_text(oracles.succeed("mlir-opt-22", "--split-input-file", "--mlir-print-op-generic", path))
    assert [site.ptx.split()[0] for site in cudabuiltins.emit(path).sites] == [
        site.instruction for site in emitted.sites
    ]


@pytest.mark.parametrize(("element", "elements", "count"), [("f32", 4, 3), ("i4", 32, 7), ("f16", 4, 0)])
def test_source_elements_become_bytes(element, elements, count, write):
    types = f"memref<64x{element}>", f"memref<64x{element}, 3>"
    op = f"%t = nvgpu.device_async_copy %a[%i], %b[%i], {elements}, %n : {types[0]} to {types[1]}"
    text = split_file(
        [(f"%a: {types[0]}, %b: {types[1]}, %i: index", f"%n = arith.constant {count} : index\n{op}")]
    )
    path = write(text, "copy.mlir", head="")
    theirs = re.search(
        r"cp\.async\.ca\S+ \S+, \S+, (.*);", cudabuiltins.emit(path, to="ptx", whole=True).text
    )
    assert cudabuiltins.emit(path).sites[0].ptx.endswith(f"], {theirs[1]};")


def callee(site, level):
    """The intrinsic or the opcode that a site becomes. MLIR casts a generic barrier to a shared one."""
    name = re.search(r'@\S+\(|"\S+', site.llvm)[0]
    return name.replace(".shared(", "(") if level == "nvvm" and "mbarrier" in name else name


def test_every_instruction_survives_the_round_trip(tmp_path):
    """Down from PTX to each level, through the real tool, and back in through our reader."""
    rng = random.Random(1)
    path = tmp_path / "start.ptx"
    path.write_text(module((written(*sound(rng)) for _ in range(400)), "sm_100a", "8.8"))
    for level, name, tool in (
        ("nvvm", "custom.mlir", ["mlir-opt-22"]),
        ("nvvm", "generic.mlir", ["mlir-opt-22", "--mlir-print-op-generic"]),
        ("llvm", "module.ll", ["opt-22", "-S"]),
    ):
        emitted = cudabuiltins.emit(path, to=level)
        (tmp_path / name).write_text(oracles.succeed(*tool, text=emitted.text))
        again = cudabuiltins.emit(tmp_path / name)
        assert again.findings == ()
        assert [callee(site, level) for site in again.sites] == [
            callee(site, level) for site in emitted.sites if site.llvm
        ]


@pytest.mark.parametrize(
    ("name", "arch", "wanted"),
    [
        ("pipeline", "sm_80", ["cp.async.cg", "ldmatrix", "mma.sync"]),
        ("tma", "sm_90", ["bulk.tensor", "try_wait"]),
    ],
)
def test_whole_file_assembles(name, arch, wanted, tmp_path):
    emitted = cudabuiltins.emit(margins.FIXTURES / f"demo/{name}.mlir", to="ptx", whole=True)
    assert emitted.findings == ()
    assert all(word in emitted.text for word in (*wanted, f"{name}.mlir", ".entry"))
    result = oracles.ptxas(emitted.text, tmp_path, arch)
    assert result.returncode == 0, result.stderr


SCRIPT = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %functions = transform.structured.match ops{["gpu.func"]} in %root
      : (!transform.any_op) -> !transform.any_op
    transform.apply_conversion_patterns to %functions {
      transform.apply_conversion_patterns.nvgpu.nvgpu_to_nvvm
    } with type_converter {
      transform.apply_conversion_patterns.memref.memref_to_llvm_type_converter {use_opaque_pointers = true}
    } {legal_dialects = ["arith", "gpu", "llvm", "memref", "nvvm", "scf", "vector"], partial_conversion}
      : !transform.any_op
    transform.yield
  }
}
"""


@pytest.mark.parametrize("name", ["pipeline", "tma"])
def test_transform_script_gives_the_same_ops_as_the_pass(name, write):
    path = margins.FIXTURES / f"demo/{name}.mlir"
    scripted = write(path.read_text() + SCRIPT, "scripted.mlir", head="")
    by_pass, by_script = (cudabuiltins.emit(each, to="nvvm", whole=True).text for each in (path, scripted))
    assert re.findall(r"nvvm\.[\w.]+", by_script) == re.findall(r"nvvm\.[\w.]+", by_pass) != []
    assert "transform." not in by_script
    assert ".entry" in cudabuiltins.emit(scripted, to="ptx", whole=True).text
