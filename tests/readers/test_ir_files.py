"""`.ll` and `.mlir` files: old and new spellings, values, damage, and the same rules as everywhere."""

import random
import re

import margins
import oracles
import pytest

import cudabuiltins
from cudabuiltins.isa.intrinsics import all_intrinsics
from cudabuiltins.isa.mlir_ops import MLIR_OPS
from cudabuiltins.toolchain import tools

LLVM = """\
%Pair = type { i32, [64 x float] }
@tile = addrspace(3) global [32 x [17 x float]] undef, align 16
@pair = addrspace(3) global %Pair undef, align 16
define void @f(ptr addrspace(3) %d, ptr addrspace(1) %s, ptr addrspace(7) %c, i32 %n) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  BODY
  ret void
}
"""
COPY = "call void @llvm.nvvm.cp.async.cg.shared.global.16"
ROW = "%p = getelementptr inbounds [32 x [17 x float]], ptr addrspace(3) @tile, i32 0, i32 %t\n"
TO_CTA = "call void @llvm.nvvm.cp.async.bulk.global.to.shared.cta(ptr addrspace(3) %d, ptr addrspace(3) %d, "
TO_CTA += "ptr addrspace(1) %s, i32 16, "
MLIR = """\
!In = memref<128x128xf32>
!Tile = memref<32x16xf32, #gpu.address_space<workgroup>>
func.func @f(%in: !In, %tile: !Tile, %odd: memref<128x127xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c40 = arith.constant 40 : index
  %t = gpu.thread_id x
  BODY
  return
}
"""
FETCH = "%x = nvgpu.device_async_copy %in[%c0, %c0], %tile"


@pytest.fixture
def check(write):
    def verify(template, body):
        return margins.verify(
            write(template.replace("BODY", body), "a.ll" if template is LLVM else "a.mlir", head="")
        )

    return verify


@pytest.mark.parametrize(
    "body",
    [
        f"{COPY}(i8 addrspace(3)* noundef %d, i8 addrspace(1)* align 16 %s)",
        f"{ROW}{COPY}(ptr addrspace(3) %p, ptr addrspace(1) %s) ; expect-error: misaligned-address",
        f"{ROW}%z = icmp eq i32 %t, 4\nbr i1 %z, label %go, label %end\n"
        f"go:\n{COPY}(ptr addrspace(3) %p, ptr addrspace(1) %s)\nbr label %end\nend:",
        f"{COPY}(ptr addrspace(3) getelementptr (%Pair, ptr addrspace(3) @pair, i32 0, i32 1), "
        "ptr addrspace(1) %s) ; expect-error: misaligned-address",
        "%p = getelementptr i8, ptr addrspace(3) getelementptr (%Pair, ptr addrspace(3) @pair, "
        f"i32 0, i32 1), i32 16, !x !{{}}\n{COPY}(ptr addrspace(3) %p, ptr addrspace(1) %s) "
        "; expect-error: misaligned-address",
        f'%"a;b" = add i32 16, 1 ; "\n{COPY}.s(ptr addrspace(3) %d, ptr addrspace(1) %s, i32 %"a;b") '
        "; expect-error: oversized-src-size",
        f"ret void\ndead:\n%a = add i32 %b, 1\n%b = add i32 %a, 1\n{COPY}.s(ptr addrspace(3) %d, "
        "ptr addrspace(1) %s, i32 %a)",
        f"{COPY}(ptr addrspace(1) %s, ptr addrspace(1) %s) ; expect-error: wrong-address-space",
        f"{COPY}.s(ptr addrspace(3) %d, ptr addrspace(1) %s, i64 4) ; expect-error: invalid-src-size-type",
        "call void @llvm.nvvm.cp.async.wait.group(i32 %n) ; expect-error: non-constant-operand",
        "call void @llvm.nvvm.cp.async.wait.grp(i32 0) ; expect-error: unknown-instruction",
        'call void asm sideeffect "cp.async.cg.shared.global [$0], [$1], $2;", "r,l,n"(i32 %n, '
        "ptr addrspace(1) %s, i32 8) ; expect-error: invalid-copy-size",
        f"{TO_CTA}i64 0, i1 false)",
        f"{TO_CTA}i32 0, i32 16, i64 0, i1 false, i1 false, i32 0) ; expect-note: unreleased-intrinsic",
        f"{TO_CTA}i32 0, i32 16, i64 0, i1 false, i1 true, i32 0) ; expect-note: unreleased-intrinsic "
        "expect-error: ignored-bytes-out-of-range",
        f"{TO_CTA}i32 0, i32 0, i64 0, i1 false, i1 true, i32 1) ; expect-note: unreleased-intrinsic "
        "expect-error: invalid-qualifier",
        f"{TO_CTA}i32 0, i32 0, i64 0, i1 false, i1 false, i32 6) ; expect-error: invalid-operand",
    ],
)
def test_llvm(check, body):
    assert len(check(LLVM, body).sites) == 1


@pytest.mark.parametrize(
    "body",
    [
        f"{FETCH}[%t, %c4], 4, %n bypassL1 : !In to !Tile\nnvgpu.device_async_wait %x numGroups = 1",
        f"{FETCH}[%c0, %c0], 4, %c40 : !In to !Tile // expect-error: oversized-src-size",
        f"{FETCH}[%c40, %c0], 4 : !In to !Tile // expect-error: buffer-overrun",
        f"{FETCH}[%c0, %t], 4 : !In to !Tile "
        "// expect-error: misaligned-address expect-error: buffer-overrun",
        f"%z = arith.cmpi eq, %t, %c4 : index\nscf.if %z {{ {FETCH}[%c0, %t], 4 : !In to !Tile }}",
        f"%z = arith.cmpi ne, %t, %c4 : index\nscf.if %z {{\n}} else {{\n"
        f"{FETCH}[%c0, %t], 4 : !In to !Tile\n}}",
        f"scf.for %i = %c0 to %c40 step %c4 {{\n"
        f"{FETCH}[%i, %c0], 4 : !In to !Tile // expect-error: buffer-overrun\n}}",
        "%i = builtin.unrealized_conversion_cast %c40 : index to i64\n%b = llvm.trunc %i : i64 to i32\n"
        "nvvm.cp.async.shared.global %n, %n, 16, cache = cg, %b : !llvm.ptr<3>, !llvm.ptr<1>, i32 "
        "// expect-error: oversized-src-size",
        "%b = arith.muli %c4, %c40 {a = [[[{b}]]], c.d} : index\n"
        f"{FETCH}[%b, %c0], 4 : !In to !Tile // expect-error: buffer-overrun",
        "%r = llvm.inline_asm has_side_effects asm_dialect = att operand_attrs = [] "
        '"@$2 cp.async.cg.shared.global [ $0 + 0 ], [ $1 + 0 ], 0x10, $3;\\0A", "r,l,b,r" %n, %n, %n, %c40 '
        ": (i32, i64, i1, i32) -> !llvm.void // expect-error: oversized-src-size",
        '"llvm.inline_asm"(%n) <{asm_string = "cp.async.wait_group $0;", constraints = "r"}> : (i32) -> () '
        "// expect-error: non-constant-operand",
        'llvm.call_intrinsic "llvm.nvvm.cp.async.ca.shared.global.4.s"(%n, %n, %c40) '
        ": (!llvm.ptr<3>, !llvm.ptr<1>, i32) -> () // expect-error: oversized-src-size",
        'llvm.call_intrinsic "llvm.nvvm.cp.async.wait.group"(%c4) : (i32) -> ()\n'
        'nvvm.inline_ptx "cp.async.wait_all;" // expect-unanalysed',
        '%r = llvm.call_intrinsic "llvm.nvvm.mbarrier.arrive.shared"(%n) '
        ": (!llvm.ptr<3> {llvm.nonnull, llvm.align = 8 : i64}) -> (i64 {llvm.noundef})",
        f"mine.repeat [weird] <syntax> {{\n{FETCH}[%t, %c0], 4 : !In to !Tile\n}}",
        "%x = nvgpu.device_async_copy %odd[%t, %c0], %tile[%c0, %c0], 4 "
        "// expect-error: misaligned-address\n"
        "  : memref<128x127xf32> to !Tile",
        "%x = nvgpu.device_async_copy %tile[%c0, %c0], %tile[%c4, %c0], 4 : !Tile to !Tile "
        "// expect-error: wrong-memory-space",
        "nvgpu.device_async_wait %n {num_groups = 1 : i32} // expect-warning: misspelt-attribute",
        "nvgpu.device_async_wait %n {numGroups = -1 : i32} // expect-warning: negative-wait-count",
        "nvgpu.device_async_wiat %n // expect-error: unknown-instruction",
        "nvgpu.mbarrier.init %n, %c4 : !nvgpu.mbarrier.barrier<memorySpace = 3>",
        "nvgpu.mbarrier.init %n[%c4], %c4 : !nvgpu.mbarrier.group<memorySpace = 3, num_barriers = 4> "
        "// expect-error: buffer-overrun",
        "nvvm.mbarrier.init.shared %n, %c0 : !llvm.ptr<i64, 3>, i32 "
        "// expect-error: barrier-count-out-of-range",
    ],
)
def test_mlir(check, body):
    assert check(MLIR, body).sites


@pytest.mark.parametrize("start", ["\ufeff", "\t"])
def test_llvm_types_and_globals_need_not_start_their_line(write, start):
    field = "getelementptr (%Pair, ptr addrspace(3) @pair, i32 0, i32 1)"
    body = f"{COPY}(ptr addrspace(3) {field}, ptr addrspace(1) %s) ; expect-error: misaligned-address"
    text = start + LLVM.replace("\n@", "\n  @").replace("BODY", body)
    assert margins.verify(write(text, "a.ll", head="")).findings


def test_operations_that_differ_only_in_names_keep_their_own_values(check):
    asm = (
        'call void asm "cp.async.cg.shared.global [$0], [$1], $2, $3;", "r,l,n,r"(i32 %n, ptr addrspace(1) %s'
    )
    lines = [
        "%over = add i32 %t, 17",
        "%fits = add i32 0, 16",
        f"{asm}, i32 16, i32 %fits)",
        f"{asm}, i32 16, i32 %over) ; expect-error: oversized-src-size",
        f"{asm}, i32 8, i32 0) ; expect-error: invalid-copy-size",
    ]
    assert len(check(LLVM, "\n".join(lines)).sites) == 3
    copy = f"{FETCH}[%ROW, %c0], 4 : !In to !Tile"
    check(MLIR, f"{copy.replace('ROW', 'c4')}\n{copy.replace('ROW', 'c40')} // expect-error: buffer-overrun")


def test_an_alias_means_what_its_own_part_of_a_split_file_says(write):
    part = MLIR.replace("BODY", f"{FETCH}[%c4, %c0], 4 : !In to !Tile")
    small = part.replace("32x16", "4x16").replace("to !Tile", "to !Tile // expect-error: buffer-overrun")
    assert len(margins.verify(write(f"{part}// -----\n{small}", "a.mlir", head="")).sites) == 2


def test_one_fault_in_five_spellings(write):
    cuda = "__device__ void f(SHARED void *d, GLOBAL void *s, unsigned to) { %s; }"
    texts = {
        "builtin.cu": margins.SPACES + cuda % "__nvvm_cp_async_cg_shared_global_16(d, s, 160)",
        "asm.cu": margins.SPACES
        + cuda % 'asm("cp.async.cg.shared.global [%0], [%1], 16, 160;" ::"r"(to), "l"(s))',
        "a.ptx": ".version 7.0\n.target sm_80\n.func f(.reg .b64 d, .reg .b64 s) {\n"
        "cp.async.cg.shared.global [d], [s], 16, 160; }",
        "a.ll": LLVM.replace("BODY", f"{COPY}.s(ptr addrspace(3) %d, ptr addrspace(1) %s, i32 160)"),
        "a.mlir": MLIR.replace("BODY", f"{FETCH}[%c0, %c0], 4, %c40 : !In to !Tile"),
    }
    report = cudabuiltins.check([write(text, name, head="") for name, text in texts.items()])
    assert {site.spelling for site in report.sites} == {"builtin", "asm", "ptx", "llvm", "mlir"}
    assert [(each.rule, each.message) for each in report.findings] == 5 * [
        ("oversized-src-size", "`src_size` is 160, but the copy moves only 16 bytes")
    ]


@pytest.mark.parametrize(
    ("abi", "call"),
    [("filled", r"16\.s\(.*i32 16\)"), ("clang", r"16\(.*%s\)"), ("unified", r"16\(.*i32 16\)")],
)
def test_unified_form_converts(write, abi, call):
    path = write(
        LLVM.replace("BODY", f"{COPY}(ptr addrspace(3) %d, ptr addrspace(1) %s, i32 16)"), "a.ll", head=""
    )
    emitted = cudabuiltins.emit(path, abi=abi)
    assert [finding.rule for finding in emitted.findings] == ["unified-form"]
    assert re.search(f"{call}$", emitted.sites[0].llvm)


def calls_of(intrinsics, rng, damage=0.0):
    """One function a line, each with a call."""
    for index, intrinsic in enumerate(intrinsics):
        slots = list(intrinsic.slots)
        if slots and rng.random() < damage:
            at = rng.randrange(len(slots))
            slots[at] = slots[at]._replace(
                type=rng.choice(["i8", "ptr addrspace(5)", slots[at].type]), attributes="", selects=()
            )
        values = [
            rng.randrange(len(slot.selects))
            if slot.selects
            else 128
            if slot.attributes == "immarg"
            else f"%a{at}"
            for at, slot in enumerate(slots)
        ]
        params = ", ".join(f"{slot.type} %a{at}" for at, slot in enumerate(slots))
        passed = ", ".join(f"{slot.type} {value}" for slot, value in zip(slots, values, strict=True))
        call = f"call {intrinsic.returns} @{intrinsic.name}({passed})"
        yield f"define void @f{index}({params}) {{ {call} ret void }}\n"


@pytest.mark.parametrize(
    ("arch", "ptx", "damage"), [("sm_100a", "8.8", 0.6), ("sm_90", "8.0", 0), ("sm_80", "7.1", 0)]
)
def test_verdicts_agree_with_llc(arch, ptx, damage, write):
    released = [each for each in all_intrinsics() if each.released and "pending" not in each.name]
    lines = list(calls_of(released, random.Random(arch), damage))
    report = cudabuiltins.check(write("".join(lines), "a.ll", head=""), arch=arch, ptx=ptx)
    ours = {each.line: each.message for each in report.findings if each.severity == "error"}
    assert len(report.sites) == len(lines)

    def compiles(text):
        flags = "-march=nvptx64", f"-mcpu={arch}", f"-mattr=+ptx{ptx.replace('.', '')}"
        return oracles.run("llc-22", *flags, text=text).returncode == 0

    def gated(line):
        """llc forgets to test the target of a tensor reduction."""
        return "tensor.reduce" not in line or arch != "sm_80"

    accepted = [line for at, line in enumerate(lines, 1) if at not in ours]
    wrong = (
        []
        if compiles("".join(accepted))
        else [f"only llc refuses {line}" for line in accepted if not compiles(line)]
    )
    wrong += (
        f"{ours[at]}: {lines[at - 1]}" for at in ours if gated(lines[at - 1]) and compiles(lines[at - 1])
    )
    assert not wrong, "".join(re.sub(r"define.*?call|\(.*", "", each) for each in wrong)


def test_ptx_of_unreleased_intrinsics_assembles(write, tmp_path):
    unreleased = [each for each in all_intrinsics() if not each.released]
    unreleased += [each for each in unreleased if "tensor" not in each.name] * 30
    path = write("".join(calls_of(unreleased, random.Random(0))), "a.ll", head="")
    text = cudabuiltins.emit(path, to="ptx", arch="sm_107a", ptx="9.4").text
    assert all(word in text for word in ("::32b", ".ignore_oob", ".relaxed.gpu", "report::validity"))
    assert "call" not in re.sub("//.*", "", text)
    result = oracles.ptxas(text, tmp_path, "sm_107a")
    assert result.returncode == 0, result.stderr
    assert {each.rule for each in cudabuiltins.check(path, arch="sm_90").findings} >= {"unsupported-target"}


def test_compiled_ir_names_its_source_line(tmp_path):
    source, path = margins.FIXTURES / "pass/oversized_src_size.cu", tmp_path / "a.ll"
    path.write_text(cudabuiltins.emit(source, whole=True).text.replace("i32 16, i32 0", "i32 32, i32 0"))
    [finding] = cudabuiltins.check(path).findings
    assert "cp.async.cg" in path.read_text().splitlines()[finding.line - 1]
    assert (finding.related[0].file.endswith(source.name), finding.related[0].line) == (True, 11)
    path.write_text(cudabuiltins.emit(source, whole=True).text)
    assert oracles.ptxas(cudabuiltins.emit(path, to="ptx", whole=True).text, tmp_path).returncode == 0


@pytest.mark.parametrize("name", ["a.ll", "a.mlir"])
def test_damaged_files_are_never_clean(name, write):
    whole = LLVM.replace("BODY", f"{COPY}(ptr addrspace(3) %d, ptr addrspace(1) %s)")
    if name == "a.mlir":
        whole = MLIR.replace("BODY", f"{FETCH}[%c0, %c0], 4 : !In to !Tile")
    start = whole.index(" @f")
    texts = [whole[:end] for end in range(start, len(whole) - 1, 7)]
    texts += [
        whole.replace(*pair)
        for pair in (("%t = ", "%t = ; "), ("(%", "(("), ("@f", "@f `"), ("%s)", "%q)"), ("%in[", "%q["))
    ]
    texts += ["lorem ipsum\n", whole + "dolor sit amet\n"]
    paths = [write(text, f"{at}{name}", head="") for at, text in enumerate(texts) if text != whole]
    with pytest.raises(cudabuiltins.Error) as raised:
        cudabuiltins.check(paths)
    problems = raised.value.report.unreadable
    assert {each.file for each in problems} == set(map(str, paths))
    assert all(re.match(r"line \d+, .*not valid", each.message) for each in problems)


def test_explain_knows_every_op_and_intrinsic():
    for name in (*MLIR_OPS, *(each.name for each in all_intrinsics())):
        assert name[:70] in str(cudabuiltins.explain(name)).replace("\n                   ", "")
    assert "nvvm.cp.async.shared.global" in str(cudabuiltins.explain("nvgpu.device_async_copy"))


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "apt install mlir-22-tools"),
        ("kill -SEGV $$", r"crashed \(signal 11\)"),
        ("exec /bin/sleep 60", "took longer"),
    ],
)
def test_a_tool_that_is_missing_or_broken(script, message, tmp_path, monkeypatch):
    if script:
        (tmp_path / "mlir-opt-21").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "mlir-opt-21").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(tools, "SECONDS", 1.0)
    with pytest.raises(cudabuiltins.Error, match=message):
        cudabuiltins.emit(margins.FIXTURES / "demo/tma.mlir", whole=True)
