"""Standard input and bitcode give what their files and their text do. The summary counts what is proved."""

import json
import subprocess
import sys

import margins
import oracles
import pytest

import cudabuiltins
from cudabuiltins.readers.languages import suffix_for

FILES = ["fail/oversized_src_size.cu", "fail/invalid_op.mlir", "fail/unified_form.ll", "demo/lax_wait.ptx"]
IR = """
    define void @stage(ptr addrspace(3) %to, ptr addrspace(1) %from) {
      call void @llvm.nvvm.cp.async.ca.shared.global.8.s(ptr addrspace(3) %to, ptr addrspace(1) %from, i32 12)
      ret void
    }
    """


def piped(data, folder, *options):
    command = [sys.executable, "-m", "cudabuiltins", "check", "-", *options]
    return subprocess.run(command, input=data, cwd=folder, capture_output=True, timeout=120)


def essence(report):
    return [
        [(each.get("rule"), each["line"], each["column"]) for each in report[part]]
        for part in ("findings", "sites")
    ]


@pytest.mark.parametrize("name", FILES)
def test_standard_input_is_read_in_its_own_language(name, command, tmp_path):
    path = margins.FIXTURES / name
    saved = json.loads(command("check", path, "--format=json").stdout)
    data = b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")
    report = json.loads(piped(data, tmp_path, "--format=json").stdout)
    assert essence(report) == essence(saved)
    assert {site["file"] for site in report["sites"]} == {f"<stdin>{path.suffix}"}


def test_standard_input_has_frames_headers_and_other_targets(write, tmp_path):
    write("#define COUNT -1\n", "count.h")
    text = (
        b'#include "count.h"\n__device__ void f() {\n'
        b"#if __CUDA_ARCH__ >= 900\n__nvvm_cp_async_wait_group(COUNT);\n#endif\n}"
    )
    result = piped(text, tmp_path, "--fix")
    assert result.returncode == 1, result.stderr
    assert b"4 | __nvvm_cp_async_wait_group(COUNT);" in result.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["count.h"]


def test_bitcode(write, command, tmp_path):
    path = tmp_path / "stage.bc"
    oracles.succeed("llvm-as-22", write(IR, "stage.ll", head=""), "-o", path)
    lines = oracles.succeed("llvm-dis-22", path, "-o", "-").splitlines()
    [finding] = cudabuiltins.check(path).findings
    assert finding.rule == "oversized-src-size"
    assert "i32 12" in lines[finding.line - 1]
    assert "i32 12" in command("check", path).stdout
    assert b"i32 12" in piped(path.read_bytes(), tmp_path).stdout
    assert len(cudabuiltins.emit(path).left_out) == 1
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(cudabuiltins.Error, match="not bitcode"):
        cudabuiltins.check(path)


@pytest.mark.parametrize(
    ("arguments", "alignment", "size"),
    [
        ("tile + 4 * threadIdx.x, in + 4 * n, 16", (1, 0), (1, 0)),
        ("tile + n, in, max(0, min(n, 16))", (0, 1), (1, 0)),
        ("loose, in, n", (0, 1), (0, 1)),
        ("tile, *table, 0", (0, 1), (1, 0)),
        ("tile + 1, in, 16", (0, 0), (0, 0)),
    ],
)
def test_proved_and_undecided(arguments, alignment, size, write):
    report = cudabuiltins.check(
        write(f"""
            __device__ void copy(float *to, const float *from, int bytes) {{
              __nvvm_cp_async_cg_shared_global_16((SHARED void *)to, (const GLOBAL void *)from, bytes);
            }}
            __global__ void kernel(const float *in, const float **table, int n) {{
              __shared__ __align__(16) float tile[4096];
              __shared__ float loose[4];
              copy(tile, in, 16);
              copy({arguments});
              __nvvm_cp_async_wait_all();
            }}
            """)
    )
    assert (report.alignment, report.size) == (cudabuiltins.Proofs(*alignment), cudabuiltins.Proofs(*size))


@pytest.mark.parametrize(
    ("text", "suffix"),
    [
        ("cp.async.cg.shared.global [%r1], [%rd1], 8;", ".ptx"),
        ("L1: @!%p1 mbarrier.init.shared::cta.b64 [bar], 0; // start", ".ptx"),
        ("  cp.async.wait_all;\r\n", ".ptx"),
        ("// Generated\r.version 8.0\r", ".ptx"),
        ("; ModuleID\rdefine void @f() {\r", ".ll"),
        (".visible .entry k() {\n}", ".ptx"),
        ("Fatbin ptx code:\n====\narch = sm_80\n.version 8.0\n.target sm_80", ".ptx"),
        ("  call void @llvm.nvvm.cp.async.wait.all()", ".ll"),
        ('  tail call void asm sideeffect "cp.async.wait_all;", ""()', ".ll"),
        ("nvvm.cp.async.wait.group 0", ".mlir"),
        ("%t = nvgpu.device_async_create_group %a", ".mlir"),
        ('"nvvm.cp.async.commit.group"() : () -> ()', ".mlir"),
        ('void f() { asm("{\\n"\n"cp.async.wait_all;}"); }', ".cu"),
        ('void f() { asm(R"(\ncp.async.wait_all;\n)"); }', ".cu"),
        ("/*\ncp.async.wait_all;\n@llvm.nvvm.x */ void f() { mbarrier.init(1); cp.size = 4; }", ".cu"),
        ("#define ASM(x) asm(#x)\nvoid f() { ASM(\ncp.async.wait_all;\n); }", ".cu"),
    ],
)
def test_a_fragment_is_known_by_its_language(text, suffix):
    assert suffix_for(text.encode()) == suffix


def test_a_fragment_does_not_pass(tmp_path):
    result = piped(b"cp.async.cg.shared.global [%r1], [%rd1], 8;\n", tmp_path)
    assert result.returncode == 2
    assert b"not valid PTX" in result.stderr
