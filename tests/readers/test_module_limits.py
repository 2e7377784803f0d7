"""What a module needs of its target, the names of its source files, and what cannot be read in it."""

import modules
import oracles
import pytest

import cudabuiltins
from cudabuiltins.ptx.parser import parse_module
from cudabuiltins.readers.common.unknowns import Unknowns

PTX = ".version 9.0\n.target sm_100a\n.address_size 64\n%s\n.entry k() {\n.reg .b32 r;\n%s\n}\n"
LLVM = "%s\ndefine void @f(i32 %%n) {\n%s\nret void\n}\n"
MLIR = "func.func @f(%%n: i32) {\n%s\nreturn\n}\n"
FENCE = "wgmma.fence.sync.aligned;"


@pytest.mark.parametrize(
    ("name", "text", "needs"),
    [
        ("a.ptx", PTX % ("", FENCE), "sm_90a 8.0"),
        ("a.ptx", PTX % ("", f"{FENCE} tcgen05.wait::ld.sync.aligned; cp.async.wait_all;"), "sm_100a 8.6"),
        ("a.ptx", PTX % ('.file 1 "wgmma.cu"', f"cp.async.wait_all; // {FENCE}"), "sm_80 7.0"),
        ("a.ll", LLVM % ("", "call void @llvm.nvvm.wgmma.fence.sync.aligned()"), "sm_90a 8.0"),
        ("a.ll", LLVM % ("", "call void @llvm.nvvm.tcgen05.wait.ld()"), "sm_100a 8.6"),
        (
            "a.ll",
            LLVM % ("", "call void @llvm.nvvm.tensormap.replace.rank.p1(ptr null, i32 1)"),
            "sm_90a 8.3",
        ),
        ("a.ll", LLVM % ("", f'call void asm sideeffect "{{\\0A{FENCE}}}", ""()'), "sm_90a 8.0"),
        ("a.ll", LLVM % ("", f'call void asm sideeffect "// {FENCE}", ""()'), None),
        ("a.ll", LLVM % ("declare void @llvm.nvvm.tcgen05.wait.ld()", ""), None),
        ("a.mlir", MLIR % "nvvm.wgmma.fence.aligned", "sm_90a 8.0"),
        (
            "a.mlir",
            MLIR % '"nvvm.tcgen05.wait"() <{kind = #nvvm.tcgen05_wait<load>}> : () -> ()',
            "sm_100a 8.6",
        ),
        ("a.mlir", MLIR % "nvvm.setmaxregister increase 256", "sm_90a 8.0"),
        (
            "a.mlir",
            MLIR % "%r = nvgpu.warpgroup.mma %n, %n, %n : !nvgpu.warpgroup.descriptor<>",
            "sm_90a 8.0",
        ),
        (
            "a.mlir",
            MLIR % "%r = nvgpu.warpgroup.mma.init.accumulator -> !nvgpu.warpgroup.accumulator<>",
            None,
        ),
        ("a.mlir", MLIR % "%r = nvvm.tcgen05.mma_smem_desc (%n) : (i32) -> i64", None),
        ("a.mlir", MLIR % f'llvm.inline_asm has_side_effects "{FENCE}", "" : () -> ()', "sm_90a 8.0"),
        ("a.mlir", MLIR % f'nvvm.inline_ptx "{FENCE}"', "sm_90a 8.0"),
        ("a.mlir", MLIR % 'llvm.call_intrinsic "llvm.nvvm.tcgen05.wait.ld"() : () -> ()', "sm_100a 8.6"),
    ],
)
def test_tensor_cores_count_toward_the_lowest_target(write, name, text, needs):
    found = cudabuiltins.check(write(text, name, head="")).needs
    assert (found and f"{found.arch} {found.ptx}") == needs


@pytest.mark.parametrize(
    ("written", "name"),
    [
        (r"donn\303\251es/k.cu", "donn\xc3\xa9es/k.cu"),
        (r"C:\\src\\k.cu", r"C:\src\k.cu"),
        (r"a\"b//c\t.cu", 'a"b//c\t.cu'),
        (r"D:\src", r"D:\src"),
    ],
)
def test_the_escapes_in_a_file_name(written, name):
    assert parse_module(PTX % (f'.file 1 "{written}", 0, 0 // "', "")).files == {1: name}


def test_a_finding_names_the_real_source_file(tmp_path):
    source = tmp_path / "données/k.cu"
    source.parent.mkdir()
    source.write_text('__global__ void k() { asm volatile("cp.async.wait_group -1;"); }')
    oracles.succeed("nvcc", "-ptx", "-lineinfo", "-arch=sm_80", "-o", tmp_path / "k.ptx", source)
    [finding] = cudabuiltins.check(tmp_path / "k.ptx").findings
    assert [note.file for note in finding.related] == [str(source)]


DEEP = f"cp.async.wait_group {'(' * 200}0{')' * 200};"


@pytest.mark.parametrize(
    ("suffix", "text", "blocking"),
    [
        (".ll", LLVM % ("", 'call void asm ".reg; cp.async.wait_all;", ""()'), True),
        (".ll", LLVM % ("", 'call void asm "mov.b32 a, b cp.async.wait_all;", ""()'), True),
        (".ll", LLVM % ("", 'call void asm "cp.async.wait_group 1+$0;", "n"(i32 %n)'), True),
        (".ll", LLVM % ("", f'call void asm "{DEEP}", ""()'), True),
        (".ll", LLVM % ('module asm ".func g() { cp.async.wait_all; }"', ""), False),
        (".mlir", MLIR % 'llvm.inline_asm ".reg; cp.async.wait_all;", "" : () -> ()', True),
        (".mlir", MLIR % 'nvvm.inline_ptx "cp.async.wait_all;"', False),
    ],
)
def test_only_a_limit_or_bad_text_blocks(suffix, text, blocking):
    assert [gap.blocking for gap in modules.read(text, suffix).gaps] == [blocking]


def aliases(count):
    chain = "".join(f"!T{at + 1} = !T{at}\n" for at in range(count))
    copy = f"nvvm.cp.async.shared.global %n, %n, 16, cache = cg : !T{count}, !llvm.ptr<1>"
    return f"!T0 = !llvm.ptr<3>\n{chain}{MLIR % copy}"


def test_a_long_chain_of_aliases_is_followed():
    assert modules.verdicts(aliases(20), ".mlir") == []


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        (".ptx", PTX % ("", DEEP), "limit of 100"),
        (".ptx", PTX % ("", '.pragma "nounroll"\ncp.async.wait_all;'), "expected the rest of the directive"),
        (".mlir", aliases(300), "limit of 200 levels"),
    ],
)
def test_what_would_hide_an_operation_is_refused(suffix, text, message):
    with pytest.raises(cudabuiltins.Error, match=message):
        modules.read(text, suffix)


def test_a_long_chain_of_blocks_is_searched_once(monkeypatch):
    searched = []
    atoms_behind = Unknowns._atoms_behind
    monkeypatch.setattr(Unknowns, "_atoms_behind", lambda *both: searched.append(1) or atoms_behind(*both))
    step = "%p{0} = arith.cmpi eq, %v{0}, %n : i32\ncf.cond_br %p{0}, ^x{0}, ^b{0}(%n : i32)\n^x{0}:\n"
    step += "nvvm.mbarrier.init %n, %n : !llvm.ptr<3>, i32\ncf.br ^b{0}(%v{0} : i32)\n^b{0}(%v{1}: i32):\n"
    body = "%v0 = gpu.thread_id x\n" + "".join(step.format(at, at + 1) for at in range(300))
    assert len(modules.read(MLIR % body, ".mlir").sites) == 300
    assert len(searched) < 1000
