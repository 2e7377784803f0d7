"""The catalog has every name of its families that the installed LLVM, MLIR and Clang define."""

import re
from pathlib import Path

import margins
import oracles
import pytest

import cudabuiltins
from cudabuiltins.isa.builtins import BUILTINS
from cudabuiltins.isa.intrinsics import all_intrinsics
from cudabuiltins.isa.mlir_ops import MLIR_OPS
from cudabuiltins.isa.other_builtins import other_builtins
from cudabuiltins.isa.targets import Target, parse_arch, parse_ptx_version

#: What moves data asynchronously or orders it. Tensor cores' own copies only count toward the lowest target.
FAMILIES = re.compile(
    r"(?!wgmma|tcgen05|clusterlaunchcontrol)"
    r"(.*(async|mbarrier|tma\.|proxy|sync_restrict|prefetch\.tensormap|barrier\.cluster)|cluster\.|prefetch$)"
)


def names_in(tool, library, pattern):
    """The names that a tool's shared library holds."""
    path = re.search(rf"/\S*{library}\S*", oracles.succeed("ldd", Path(oracles.program(tool)).resolve()))[0]
    return {name.decode() for name in re.findall(pattern, Path(path).read_bytes())}


def test_intrinsics():
    theirs = names_in("llc-22", "libLLVM", rb"\0llvm\.nvvm\.([\w.]+)(?=\0)")
    ours = {re.sub(r"^llvm\.nvvm\.|\.p\d+$", "", each.name) for each in all_intrinsics() if each.released}
    assert set(filter(FAMILIES.match, theirs)) == ours


def test_ops():
    candidates = sorted(names_in("mlir-opt-22", "libMLIR", rb"(nv(?:vm|gpu)\.[a-z0-9_.]+)\0"))
    text = "// -----\n".join(f"{name}\n" for name in candidates)
    errors = oracles.run("mlir-opt-22", "--split-input-file", text=text).stderr
    ops = set(candidates) - set(re.findall(r"custom op '(.*?)' is unknown", errors))
    assert {name for name in ops if FAMILIES.match(name.partition(".")[2])} == set(MLIR_OPS)


def test_builtins():
    assert names_in("clang-22", "libclang-cpp", rb"\0(__nvvm_\w+)(?=\0)") == {*BUILTINS, *other_builtins()}


@pytest.mark.parametrize(
    ("arch", "ptx"),
    [
        ("sm_52", "6.0"),
        ("sm_70", "6.3"),
        ("sm_75", "7.0"),
        ("sm_80", "7.0"),
        ("sm_86", "8.1"),
        ("sm_89", "8.1"),
        ("sm_90", "7.8"),
        ("sm_90a", "8.0"),
        ("sm_100", "8.6"),
        ("sm_100a", "8.7"),
        ("sm_120a", "8.7"),
    ],
)
def test_each_builtins_targets(arch, ptx, tmp_path):
    needs = other_builtins() | {name: builtin.requires for name, builtin in BUILTINS.items()}
    path = tmp_path / "probe.c"
    path.write_text("".join(f"#if __has_builtin({name})\n{name}\n#endif\n" for name in needs))
    target = Target(parse_arch(arch), parse_ptx_version(ptx))
    theirs = set(oracles.clang(path, "-E", "-P", arch=arch, ptx=ptx).stdout.split())
    assert {name for name, requires in needs.items() if requires.met_by(target)} == theirs


@pytest.mark.parametrize("name", ["kernel.cu", "kernel.c"])
def test_other_builtins_are_gated_and_spelt_right(verify, name):
    report = verify(
        """
        // arch: sm_80
        #ifdef __cplusplus
        __device__
        #endif
        int f(int n) {
          __nvvm_fence_sc_cluster();  // expect-error: unsupported-target
          if (0) __nvvm_fence_sc_cluster();
        #if __CUDA_ARCH__ >= 900
          __nvvm_fence_sc_cluster();
        #endif
          __nvvm_membar_gpu();  // expect-error: unknown-builtin
          return __nvvm_redux_sync_add(n, -1) + __nvvm_read_ptx_sreg_tid_x();
        }
        """,
        name,
    )
    assert "'__nvvm_membar_gl'" in report.findings[1].message


def test_other_builtins_count_toward_the_lowest_target(write):
    text = """
        extern "C" __device__ void __nvvm_of_my_own();
        template <int> __device__ int rank() { return __nvvm_read_ptx_sreg_cluster_ctarank(); }
        __global__ void f(int *out) { __nvvm_of_my_own(); *out = rank<0>(); }
        """
    report = cudabuiltins.check(write(text))
    assert (report.findings, report.sites, report.needs) == ((), (), cudabuiltins.Needs("sm_90", "7.8"))
    assert [each.rule for each in cudabuiltins.check(write(text), arch="sm_80").findings] == [
        "unsupported-target"
    ]


@pytest.mark.parametrize(("arch", "rules"), [("sm_75", []), ("sm_80", ["unsupported-target"]), ("sm_90", [])])
def test_reflection_removes_asm_as_in_clang(arch, rules, write, tmp_path):
    path = write("""
        __attribute__((device)) inline void drain() { asm volatile("cp.async.bulk.wait_group 0;"); }
        __attribute__((device)) void f() { if (__nvvm_reflect("__CUDA_ARCH") >= 800) drain(); }
        """)
    ptx = oracles.clang(path, "-S", "-O2", "-o", "-", arch=arch, ptx="8.0").stdout
    assert oracles.ptxas(ptx, tmp_path, arch).returncode == (255 if rules else 0)
    assert [each.rule for each in cudabuiltins.check(path, arch=arch).findings] == rules


@pytest.mark.parametrize(("least", "margin"), [(900, ""), (800, "; expect-error: unsupported-target")])
def test_reflection_in_ir(least, margin, write):
    text = f"""
        @question = private constant [12 x i8] c"__CUDA_ARCH\\00"
        declare i32 @__nvvm_reflect(ptr)
        define void @f() {{
          %arch = call i32 @__nvvm_reflect(ptr @question)
          %is_new = icmp uge i32 %arch, {least}
          br i1 %is_new, label %new, label %end
        new:
          call void @llvm.nvvm.cp.async.bulk.commit.group() {margin}
          br label %end
        end:
          ret void
        }}
        """
    assert margins.verify(write(text, "a.ll", head=""), arch="sm_80").sites
