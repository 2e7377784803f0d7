"""A preview shows each kernel's operations in order, with wrappers inlined, under their guards and loops."""

import json
import re

import margins
import oracles
import pytest
from ptx_trace import functions, trace

import cudabuiltins

WRAPPERS = """
    __device__ inline void wait(int which) {
      if (which == 0) __nvvm_cp_async_wait_group(0);
      else __nvvm_cp_async_wait_group(1);
    }
    __device__ inline void copy(SHARED void *d, const GLOBAL void *s, int n) {
      __nvvm_cp_async_ca_shared_global_8(d, s, n);
    }
    """


def outline(kernel):
    """Each step, with an operation as its opcode and its literals."""

    def text(step):
        return " ".join(re.findall(r"^[@\w.:!%]+|(?<= )\d+", step.ptx)) if step.ptx else step.text

    return [". " * step.depth + text(step) for step in kernel.steps]


@pytest.fixture
def steps(write):
    def of(body):
        text = f"{WRAPPERS}__global__ void kernel(SHARED void *d, const GLOBAL void *s, int n) {{ {body} }}"
        emitted = cudabuiltins.emit(write(text), kernel="kernel")
        oracles.succeed("mlir-opt-22", text=cudabuiltins.emit(write(text), to="nvvm").text)
        return outline(emitted.kernels[0])

    return of


WAIT, COMMIT = "cp.async.wait_group", "cp.async.commit_group"
C = "__nvvm_cp_async_commit_group();"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"wait(1); {C} wait(0);", [f"{WAIT} 1", COMMIT, f"{WAIT} 0"]),
        ("wait(n);", ["if (which == 0)", f". {WAIT} 0", "if (!(which == 0))", f". {WAIT} 1"]),
        (
            "copy(d, s, 4); copy(d, s, 0); wait(0);",
            ["cp.async.ca.shared.global 8 4", "cp.async.ca.shared.global 8 0", f"{WAIT} 0"],
        ),
        (
            f"for (int k = 0; k < n; ++k) {{ if (k) wait(0); {C} }} {C}",
            ["for (int k = 0; k < n; ++k)", ". if (k)", f". . {WAIT} 0", f". {COMMIT}", COMMIT],
        ),
        (f"while (n--) {C} while (n++) {C}", ["while (n--)", f". {COMMIT}", "while (n++)", f". {COMMIT}"]),
        (f"do {{ {C} }} while (0); do {C} while (--n);", [COMMIT, "do ... while (--n)", f". {COMMIT}"]),
        (f"for (int k = 0; k < 0; ++k) wait(0); while (false) wait(1); {C}", [COMMIT]),
        (f"auto f = [](int m) {{ for (int k = 0; k < m; ++k) wait(0); }}; f(0); {C}", [COMMIT]),
        (
            f"for (int i = 0; i < 2; ++i) for (int k = 0; k < i; ++k) {C}",
            ["for (int i = 0; i < 2; ++i)", ". for (int k = 0; k < i; ++k)", f". . {COMMIT}"],
        ),
        (f"if (n < 0) return; {C}", ["if (!(n < 0))", f". {COMMIT}"]),
        (f"if (n) {{ if (n > 4) return; }} {C}", ["unless it left early in `if (n)`", f". {COMMIT}"]),
        (
            f"for (;n; --n) {{ if (n == 3) continue; {C} }} {C}",
            ["for (;n; --n)", ". if (!(n == 3))", f". . {COMMIT}", COMMIT],
        ),
        (
            f"switch (n) {{ case 1: case 2: {C} break; default: wait(0); }}",
            ["switch (n) case 1: case 2:", f". {COMMIT}", "switch (n) default:", f". {WAIT} 0"],
        ),
        (
            f"n > 1 || (wait(0), 0); auto later = [] {{ {C} }}; wait(1); later();",
            ["if (!(n > 1))", f". {WAIT} 0", f"{WAIT} 1", COMMIT],
        ),
        (
            'asm volatile("{.reg .pred p; setp.ne.b32 p, %0, 0; @p cp.async.wait_all;}" :: "r"(n));',
            ["if (n != 0)", ". cp.async.wait_all"],
        ),
        (
            'asm volatile("{.reg .pred p; L: mbarrier.test_wait.parity.shared.b64 p, [%0], 0;'
            ' @!p bra L;}" :: "r"(n));',
            ["loop", ". mbarrier.test_wait.parity.shared.b64 0"],
        ),
    ],
)
def test_order_guards_and_loops(steps, body, expected):
    assert steps(body) == expected


def test_the_module_branches_as_the_kernel_does(write):
    path = write(f"{WRAPPERS}__device__ void f(int n) {{ wait(n); {C} }}")
    code = functions(cudabuiltins.emit(path, to="ptx").text)["f"]
    commit = ([COMMIT], [])
    assert [trace(code, [taken]) for taken in (1, 0)] == [[([WAIT], [count]), commit] for count in (0, 1)]


def test_only_the_faulty_call_of_a_wrapper_is_left_out(write):
    body = "copy(d, s, 4);\ncopy(d, s, 9);\nwait(0);"
    emitted = cudabuiltins.emit(
        write(f"{WRAPPERS}__global__ void k(SHARED void *d, GLOBAL void *s) {{ {body} }}")
    )
    assert outline(emitted.kernels[0]) == ["cp.async.ca.shared.global 8 4", f"{WAIT} 0"]
    assert [(each.line, each.reason) for each in emitted.left_out] == [
        (11, "it has an error (oversized-src-size)"),
        (12, "the operation at line 5 in `wait`, as no thread reaches it"),
    ]
    assert "kernel.cu:11: it has an error (oversized-src-size).\n" in emitted.text


def test_one_kernel(write, command):
    text = f"""{WRAPPERS}
        namespace ops {{ template <int N> __global__ void first() {{ wait(N); }} }}
        __global__ void second() {{ {C} }}
        void launch() {{ ops::first<0><<<1, 1>>>(); ops::first<1><<<1, 1>>>(); }}
        """
    path = write(text)
    assert [each.name for each in cudabuiltins.emit(path, kernel="first").kernels] == [
        "ops::first<0>",
        "ops::first<1>",
    ]
    assert len(cudabuiltins.emit(path, kernel="ops::first<1>").kernels) == 1
    shown = json.loads(command("emit", path, "--kernel", "second", "--format", "json").stdout)
    assert [site["instruction"] for site in shown["sites"]] == [COMMIT]
    assert WAIT not in shown["text"].replace("wait.group", WAIT)
    with pytest.raises(cudabuiltins.Error, match="did you mean `second`"):
        cudabuiltins.emit(path, kernel="secnd")


@pytest.mark.parametrize(("to", "name"), [("llvm", "a.ll"), ("ptx", "a.ptx")])
def test_compiled_code_keeps_its_loop_and_guard(write, to, name):
    path = write("""
        __attribute__((global)) void kernel(int n) {
        #pragma nounroll
          for (int k = 0; k < n; ++k) __nvvm_cp_async_commit_group();
          if (__nvvm_read_ptx_sreg_tid_x() == 3) __nvvm_cp_async_wait_group(0);
        }
        """)
    compiled = oracles.clang(path, "-emit-llvm" if to == "llvm" else "-S", "-O1", "-o", "-").stdout
    [kernel] = cudabuiltins.emit(write(compiled, name, head=""), kernel="kernel").kernels
    lines = outline(kernel)
    assert lines[lines.index(f". . {COMMIT}") - 1] == ". loop"
    assert lines[lines.index(f". {WAIT} 0") - 1] == "if (%tid.x == 3)"


def test_mlir_regions(write):
    text = """
        func.func @f(%n: index, %first: i1) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          scf.for %k = %c0 to %n step %c1 {
            scf.if %first {
              nvvm.cp.async.commit.group {stage = 1}
            } else {
              nvvm.cp.async.wait.group 2
            }
          }
          return
        }
        """
    emitted = cudabuiltins.emit(write(text, "a.mlir", head=""))
    loop, test = "scf.for %k = %c0 to %n step %c1", "scf.if %first"
    assert outline(emitted.kernels[0]) == [
        loop,
        f". {test}",
        f". . {COMMIT}",
        f". else of {test}",
        f". . {WAIT} 2",
    ]
    assert "`stage`" in emitted.left_out[0].reason


@pytest.mark.parametrize("name", ["library_calls.cu", "tma.mlir", "pipeline.cu"])
def test_no_token_is_broken_at_80_columns(name, command):
    path = margins.FIXTURES / "demo" / name
    view = command("emit", path, "--format", "rich").stdout
    tokens = set(re.findall(r"[\w.:@%]+", view))
    for step in (step for kernel in cudabuiltins.emit(path).kernels for step in kernel.steps if step.ptx):
        assert set(re.findall(r"[\w.:@%]+", f"{step.llvm} {step.ptx}")) <= tokens
    too_long = [line for line in view.splitlines() if len(line) > 80]
    assert all(len(line.replace("\u2502", "").removeprefix("PTX").split()) <= 2 for line in too_long)


@pytest.mark.parametrize("path", sorted((margins.FIXTURES / "whole").iterdir()), ids=lambda path: path.stem)
def test_whole_mlir_kernels_run(path):
    oracles.program("mlir-opt-22")
    result = cudabuiltins.run(path)
    assert result.verdict == "clean", result.findings
    assert (result.buffers["out"] == result.buffers["in"].reshape(16, 2, 4).sum(axis=1)).all()


@pytest.mark.parametrize("debug", [[], ["-debug-info-kind=limited"]], ids=["plain", "with debug information"])
def test_run_reports_at_the_lines_of_ir(write, debug):
    path = write("""
        extern "C" __attribute__((global)) void early(const int *in, int *out) {
          __attribute__((shared)) int tile[4];
          int t = __nvvm_read_ptx_sreg_tid_x();
          __nvvm_cp_async_ca_shared_global_4((SHARED void *)(tile + t), (const GLOBAL void *)(in + t));
          out[t] = tile[t];
          __nvvm_cp_async_wait_all();
        }
        """)
    head = "; launch: block=4\r\n; args: in:i32[4]=iota out:i32[4]=zeros\r\n"
    module = write(
        oracles.clang(path, "-emit-llvm", "-O1", *debug, "-o", "-").stdout, "données.ll", head=head
    )
    result = cudabuiltins.run(module)
    [finding] = result.findings
    lines = module.read_text().splitlines()
    assert "block=4," in result.launch
    assert (finding.file, finding.rule) == (str(module), "read-before-wait")
    assert " load " in lines[finding.line - 1]
    assert any("cp.async.ca" in lines[note.line - 1] for note in finding.related)


CALLING = {
    "calls.ptx": """.version 7.0
        .target sm_80
        .address_size 64
        .func inner() { cp.async.commit_group; ret; }
        .func outer() { call inner; ret; }
        .func other() { cp.async.wait_group 3; ret; }
        .entry kernel() {
          .reg .pred %p; .reg .b32 %r;
          mov.u32 %r, %tid.x; setp.eq.u32 %p, %r, 0;
          cp.async.wait_group 1;
          @%p call outer;
          cp.async.wait_group 0;
        }""",
    "calls.ll": """define void @inner() {
          call void @llvm.nvvm.cp.async.commit.group()
          ret void\n}
        define void @outer() {
          call void @inner()
          ret void\n}
        define void @other() {
          call void @llvm.nvvm.cp.async.wait.group(i32 3)
          ret void\n}
        define ptx_kernel void @kernel(i1 %p) {
          call void @llvm.nvvm.cp.async.wait.group(i32 1)
          br i1 %p, label %then, label %end\nthen:
          call void @outer()
          br label %end\nend:
          call void @llvm.nvvm.cp.async.wait.group(i32 0)
          ret void\n}""",
    "calls.mlir": """gpu.module @m {
        func.func @inner() {
          nvvm.cp.async.commit.group
          return
        }
        func.func @outer() {
          func.call @inner() : () -> ()
          return
        }
        func.func @other() {
          nvvm.cp.async.wait.group 3
          return
        }
        gpu.func @kernel(%p: i1) kernel {
          nvvm.cp.async.wait.group 1
          scf.if %p {
            func.call @outer() : () -> ()
          }
          nvvm.cp.async.wait.group 0
          gpu.return
        }}""",
}


@pytest.mark.parametrize("name", CALLING)
def test_a_kernel_of_a_module_comes_with_what_it_calls(name, tmp_path):
    path = tmp_path / name
    path.write_text(CALLING[name])
    emitted = cudabuiltins.emit(path, kernel="kernel")
    assert [each.name for each in emitted.kernels] == ["inner", "outer", "kernel"]
    first, guard, call, last = outline(emitted.kernels[-1])
    assert (first, last) == (f"{WAIT} 1", f"{WAIT} 0")
    assert "if" in guard
    assert re.fullmatch(r"\. Line \d+ calls `outer`, which is shown by itself\.", call)
    assert len(emitted.sites) == 3
    assert [each.name for each in cudabuiltins.emit(path, kernel="outer").kernels] == ["inner", "outer"]
    oracles.succeed("opt-22", "-passes=verify", "-disable-output", text=emitted.text)
    oracles.succeed("mlir-opt-22", text=cudabuiltins.emit(path, to="nvvm").text)


@pytest.mark.parametrize("name", ["gemm<3, 4>", "gemm<3,4>", "b::gemm<3, 4>", "a::b::gemm<3,4>"])
def test_an_instantiation_is_named_without_its_namespaces(write, name):
    text = f"""namespace a::b {{
        template <int M, int N> __global__ void gemm() {{ {C} }}
        template __global__ void gemm<3, 4>();
        template __global__ void gemm<3, 5>();
        }}"""
    assert [each.name for each in cudabuiltins.emit(write(text), kernel=name).kernels] == ["a::b::gemm<3, 4>"]


GUARDS = """
    struct One { __device__ One() {} __device__ ~One() { __nvvm_cp_async_wait_group(1); } };
    struct Two { int n = 0; __device__ ~Two() { __nvvm_cp_async_wait_group(2); } };
    """


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"One a; Two b; {C}", [COMMIT, f"{WAIT} 2", f"{WAIT} 1"]),
        (f"{{ auto a = One(); {C} }} {C}", [COMMIT, f"{WAIT} 1", COMMIT]),
        (f"One(); {C}", [f"{WAIT} 1", COMMIT]),
        (f"if (n) {{ Two b; {C} }} {C}", ["if (n)", f". {COMMIT}", f". {WAIT} 2", COMMIT]),
        (f"Two b; if (n) return; {C}", ["if (!(n))", f". {COMMIT}", f"{WAIT} 2"]),
    ],
)
def test_a_destructor_runs_at_the_end_of_the_scope(write, body, expected):
    text = f"{GUARDS}__global__ void kernel(int n) {{ {body} }}"
    [kernel] = cudabuiltins.emit(write(text), kernel="kernel").kernels
    assert outline(kernel) == expected


@pytest.mark.parametrize(
    ("full", "empty"), [("full", "empty"), ("bars[0]", "bars[1]"), ("bars[n]", "bars[n + 1]")]
)
def test_a_wrappers_barrier_is_its_callers(write, full, empty):
    path = write(f"""
        #include <cuda/barrier>
        using Barrier = cuda::barrier<cuda::thread_scope_block>;
        __device__ void load(int *to, int *from, Barrier &bar) {{ cuda::memcpy_async(to, from, 4, bar); }}
        __global__ void kernel(int *g, int n) {{
          __shared__ int t[64];
          __shared__ Barrier full, empty, bars[8];
          init(&{full}, 1);
          load(t, g, {full});
          load(t + 32, g, {empty});
          {full}.arrive_and_wait();
        }}
        """)
    [kernel] = cudabuiltins.emit(path, arch="sm_80").kernels
    on_barriers = [step.ptx for step in kernel.steps if "mbarrier" in (step.ptx or "")]
    init, first, second, arrive, wait = (re.search(r"\[(.*)\]", each)[1] for each in on_barriers)
    assert init == first == arrive == wait != second
    assert full.startswith(first[1:])


@pytest.mark.parametrize(
    ("loop", "runs"),
    [
        (f"for (int k = 0; k < n; ++k) {C}", []),
        (f"while (n--) {C}", []),
        (f"do {C} while (n--);", [COMMIT]),
        (f"for (;;) {{ {C} if (!n--) break; }}", [COMMIT]),
        (f"while (wait(1), n--) {C}", [WAIT]),
    ],
)
def test_a_loop_whose_test_fails_at_once(write, loop, runs):
    path = write(f"{WRAPPERS}__device__ void f(int n) {{ {loop} wait(0); }}")
    code = functions(cudabuiltins.emit(path, to="ptx").text)["f"]
    assert [opcode for [opcode], _ in trace(code, [0])] == [*runs, WAIT]


def test_an_mlir_loop_tests_first_and_may_never_be_entered(write):
    text = """
        func.func @f(%n: index) {
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          scf.for %k = %c0 to %c0 step %c1 {
            nvvm.cp.async.wait.group 1
          }
          scf.for %k = %c0 to %n step %c1 {
            nvvm.cp.async.commit.group
          }
          nvvm.cp.async.wait.group 0
          return
        }
        """
    emitted = cudabuiltins.emit(write(text, "a.mlir", head=""), to="ptx")
    assert trace(functions(emitted.text)["f"], [0]) == [([WAIT], [0])]
    assert [(each.line, each.reason) for each in emitted.left_out] == [(5, "no thread reaches it")]


def test_operations_past_the_cap_are_listed(write):
    lines = [f"__device__ inline void w0() {{ {C} }}"]
    lines += [f"__device__ inline void w{n}() {{ w{n - 1}(); w{n - 1}(); }}" for n in range(1, 12)]
    lines += ["__global__ void deep() { w11(); }", "__global__ void flat() { w1(); }"]
    path = write("\n".join(lines), head="")
    for kernel, names in ((None, ["deep", "flat"]), ("deep", ["deep"])):
        emitted = cudabuiltins.emit(path, kernel=kernel)
        assert [each.name for each in emitted.kernels] == names
        assert [(each.line, "too many" in each.reason) for each in emitted.left_out] == [(12, True)]
    assert not cudabuiltins.emit(path, kernel="flat").left_out


#: In each, the lines that are marked hold what is left out of `mine`, which stands beside `other`.
LEAVING_OUT = {
    "two.cu": f"""__device__ inline void fence() {{ asm("wgmma.fence.sync.aligned;"); }} // here
        __global__ void other() {{
          {C}
        #ifdef EXTRA
          {C}
        #endif
        }}
        __global__ void mine() {{
          {C} fence();
        #ifdef MORE
          {C} // here
        #endif
        }}""",
    "two.ptx": """.version 8.0
        .target sm_90a
        .address_size 64
        .func fence() { wgmma.fence.sync.aligned; ret; } // here
        .entry other() { cp.async.commit_group; }
        .entry mine() { cp.async.commit_group; call fence; }""",
    "two.ll": """define void @fence() {
          call void @llvm.nvvm.wgmma.fence.sync.aligned() ; here
          ret void\n}
        define ptx_kernel void @other() {
          call void @llvm.nvvm.cp.async.commit.group()
          ret void\n}
        define ptx_kernel void @mine() {
          call void @llvm.nvvm.cp.async.commit.group()
          call void @fence()
          ret void\n}""",
    "two.mlir": """func.func @fence() {
          nvvm.wgmma.fence.aligned // here
          return
        }
        func.func @other() {
          nvvm.cp.async.commit.group
          return
        }
        func.func @mine() {
          nvvm.cp.async.commit.group
          func.call @fence() : () -> ()
          return
        }""",
}


@pytest.mark.parametrize("name", LEAVING_OUT)
def test_one_kernel_lists_only_what_is_left_out_of_it(name, tmp_path):
    path = tmp_path / name
    path.write_text(LEAVING_OUT[name])
    marked = [at for at, line in enumerate(LEAVING_OUT[name].splitlines(), 1) if line.endswith("here")]
    assert [each.line for each in cudabuiltins.emit(path, kernel="mine").left_out] == marked
    others = cudabuiltins.emit(path, kernel="other").left_out
    assert [each.line for each in others] == ([5] if name == "two.cu" else [])


@pytest.mark.parametrize(
    ("body", "names"),
    [
        ("Two b{1};", ["~Two"]),
        ("struct Has { One a; int n; }; Has h;", ["~One"]),
        ("struct From : Two { One a[2]; }; From f;", ["~One", "~Two"]),
        ("One a[2];", ["~One"]),
        ("One a; One b{}; Two c; struct Points { One *a; }; Points p{&a};", []),
    ],
)
def test_a_destructor_that_is_not_shown_is_listed(write, body, names):
    text = f"{GUARDS}__global__ void kernel() {{ {body} {C} }}\n__global__ void other() {{ {C} }}"
    path = write(text)
    left_out = cudabuiltins.emit(path, kernel="kernel").left_out
    assert [re.search(r"`(.*)`", each.reason)[1] for each in left_out] == names
    assert not cudabuiltins.emit(path, kernel="other").left_out
