"""The emitted module, held against LLVM's verifier, llc and ptxas."""

import re

import margins
import oracles
import pytest

import cudabuiltins
from cudabuiltins.isa.builtins import BUILTINS
from cudabuiltins.isa.operations import Role, Space
from cudabuiltins.isa.targets import ARCHES

ARGUMENTS = {Role.DST: "dst", Role.SRC: "src", Role.PENDING: "2", Role.STATE: "state"}
COPY = "__device__ void f(SHARED void *d, GLOBAL void *s) { __nvvm_cp_async_ca_shared_global_4(d, s%s); }"


@pytest.fixture
def every_builtin(write):
    def argument(param):
        if param.role is Role.BARRIER:
            return "bar" if param.space is Space.SHARED else "generic"
        return ARGUMENTS.get(param.role, "n")

    calls = [
        f"{builtin.name}({', '.join(map(argument, builtin.params[:count]))});\n"
        for builtin in BUILTINS.values()
        if "cluster" not in builtin.name
        for count in range(builtin.required, len(builtin.params) + 1)
    ]
    return write(f"__device__ void f({margins.PARAMETERS}, long *generic, long state) {{\n{''.join(calls)}}}")


def instructions(ptx):
    found = re.findall(r"^\s*((?:cp\.async|mbarrier)\..*;)", ptx, re.MULTILINE)
    return [" ".join(re.sub(r"%\w+(\+\d+)?", "%", each).split()) for each in found]


def test_catalog_has_all_of_clangs_builtins():
    families = [name.split("_")[3] for name in BUILTINS]
    assert (families.count("cp"), families.count("mbarrier")) == (11, 15)


@pytest.mark.parametrize("abi", ["filled", "clang"])
def test_module_verifies_and_llc_gives_our_instructions(every_builtin, abi):
    emitted = cudabuiltins.emit(every_builtin, abi=abi)
    assert (emitted.findings, len(emitted.sites)) == ((), 30)
    oracles.succeed("opt-22", "-passes=verify", "-disable-output", text=emitted.text)
    ptx = oracles.succeed("llc-22", "-mcpu=sm_80", "-O0", text=emitted.text)
    assert sorted(instructions(ptx)) == sorted(instructions("\n".join(site.ptx for site in emitted.sites)))


@pytest.mark.parametrize("arch", [None, "sm_86", "sm_90a", "sm_100f", "sm_120"])
def test_ptxas_accepts_the_ptx(every_builtin, arch, tmp_path):
    text = cudabuiltins.emit(every_builtin, to="ptx", arch=arch or ()).text
    assert len(instructions(text)) == 30
    assert "not the whole kernel" in text
    result = oracles.ptxas(text, tmp_path, arch or "sm_80")
    assert result.returncode == 0, result.stderr


def test_oldest_ptx_of_each_architecture_is_llcs():
    known = oracles.run("llc-22", "-march=nvptx64", "-mcpu=help", text="").stderr
    compared = [arch for arch in ARCHES if f" {arch} " in known]
    assert len(compared) > 25
    for arch in compared:
        ptx = oracles.succeed("llc-22", "-march=nvptx64", f"-mcpu={arch}", text="")
        assert f".version {ARCHES[arch]}\n" in ptx, arch


@pytest.mark.parametrize(
    ("abi", "third", "call"),
    [
        ("filled", "", "4.s(ptr addrspace(3) %d, ptr addrspace(1) %s, i32 4)"),
        ("clang", "", "4(ptr addrspace(3) %d, ptr addrspace(1) %s)"),
        ("unified", "", "4(ptr addrspace(3) %d, ptr addrspace(1) %s, i32 4)"),
        ("clang", ", 1 + 2", "4.s(ptr addrspace(3) %d, ptr addrspace(1) %s, i32 3)"),
    ],
)
def test_src_size_in_each_abi(write, abi, third, call):
    emitted = cudabuiltins.emit(write(COPY % third), abi=abi)
    [site] = emitted.sites
    assert site.llvm == f"call void @llvm.nvvm.cp.async.ca.shared.global.{call}"
    assert site.llvm in emitted.text
    assert site.src_size == cudabuiltins.SrcSize(third[2:] or "4", implicit=not third)
    assert ("no released LLVM" in emitted.text) == (abi == "unified")


def test_llvm_refuses_the_unified_form(write):
    text = cudabuiltins.emit(write(COPY % ""), abi="unified").text
    assert oracles.run("opt-22", "-passes=verify", "-disable-output", text=text).returncode != 0


def test_faulty_call_is_reported_and_left_out(write):
    emitted = cudabuiltins.emit(write(COPY % ", 5); __nvvm_cp_async_wait_all("))
    assert [finding.rule for finding in emitted.findings] == ["oversized-src-size"]
    assert re.findall(r"call void @(\S+)\(", emitted.text) == ["llvm.nvvm.cp.async.wait.all"]


def test_awkward_names_still_assemble(write, tmp_path):
    path = write(
        """
        template <int N> struct Größe {
          __device__ void operator()(int) { __nvvm_cp_async_wait_group(N * N); }
        };
        __device__ void f(int) { __nvvm_cp_async_wait_all(); }
        __device__ void f(SHARED void *é, GLOBAL void *state) {
          __nvvm_cp_async_ca_shared_global_4(é, state);
          Größe<-1>()(0), Größe<1>()(0);
        }
        """,
        "noyau é.cu",
    )
    text = cudabuiltins.emit(path, to="ptx").text
    assert len(instructions(text)) == 4
    assert oracles.ptxas(text, tmp_path).returncode == 0


def test_realistic_pipeline_has_clangs_instructions(tmp_path):
    path = margins.FIXTURES / "demo/pipeline.cu"
    ours = cudabuiltins.emit(path, to="ptx", abi="clang").text
    assert set(instructions(ours)) == set(instructions(oracles.clang_to_ptx(path, tmp_path)))


def test_clangs_own_header():
    folder = oracles.succeed("clang-22", "-print-resource-dir").strip()
    emitted = cudabuiltins.emit(f"{folder}/include/__clang_cuda_intrinsics.h")
    assert (emitted.findings, emitted.unanalysed) == ((), ())
    assert [site.function for site in emitted.sites if "cp.async" in (site.ptx or "")] == [
        f"__nv_memcpy_async_shared_global_{size}" for size in (4, 8, 16)
    ]
