"""A finding needs a thread and a path that can exist. Each harmless kernel has a twin with the fault."""

import pytest

import cudabuiltins

KERNEL = """
    #include <cassert>
    #include <cuda_pipeline.h>
    __device__ bool unseen(int);
    __device__ bool unseen_aligned(const void *);
    [[noreturn]] __device__ void fail();
    __device__ void require(bool holds) { if (!holds) __trap(); }
    __device__ void require_few(int n) { require(n < 16); }
    __device__ void leave_unless(bool stays) { if (!stays) asm volatile("exit;"); }
    __device__ void wait(int *flag) { for (int i = 0; !*flag; ++i) if (i > 1000) __trap(); }
    __device__ bool fits(int n) { int steps = 0; while (n > 0) n -= 4, ++steps; return steps <= 4; }
    __device__ void copy(void *to, const void *from, int bytes = 16) {
      unsigned at = __cvta_generic_to_shared(to);
      asm volatile("cp.async.cg.shared.global [%%0], [%%1], 16, %%2;" ::"r"(at), "l"(from), "r"(bytes));
    }
    %s
    constexpr int kFew = 16;
    template <int N> __global__ void %s kernel(const float4 *in, float4 *out, int n, unsigned u, int *flags) {
      __shared__ float4 tile[16];
      float *floats = (float *)tile;
      int t = threadIdx.x;
      %s
      asm volatile("cp.async.wait_all;");
    }
    template __global__ void kernel<8>(const float4 *, float4 *, int, unsigned, int *);
"""
BY_THREAD = "copy(tile + t, in);"


@pytest.fixture
def alarms(write):
    def check(body, helper="", attribute=""):
        report = cudabuiltins.check(write(KERNEL % (helper, attribute, body)))
        assert report.sites and not report.unanalysed
        return [each.rule for each in report.findings]

    return check


@pytest.mark.parametrize("bound", ["16", "16, 2", "kFew", "2 * N", "kFew / 2, 1, 1"])
def test_launch_bounds(alarms, bound):
    assert alarms(BY_THREAD, attribute=f"__launch_bounds__({bound})") == []
    assert alarms(f"if (t >= 64) {BY_THREAD}", attribute=f"__launch_bounds__({bound})") == []
    assert alarms(BY_THREAD, attribute=f"__launch_bounds__(3 * {bound})") == ["buffer-overrun"]


@pytest.mark.parametrize(
    "guard",
    [
        "assert(t < LIMIT);",
        "assert(blockDim.x <= LIMIT);",
        "assert(blockDim.x == LIMIT && n > 0);",
        "if (blockDim.x > LIMIT) return;",
        "__builtin_assume(t < LIMIT);",
        "if (t >= LIMIT) __trap();",
        "if (t >= LIMIT) fail();",
        'if (t >= LIMIT) asm volatile("exit;");',
        'if (t >= LIMIT) asm volatile("trap;");',
        'asm volatile("{ .reg .pred p; setp.ge.s32 p, %0, %1; @p exit; }" ::"r"(t), "n"(LIMIT));',
        "require(t < LIMIT);",
        "require_few(t + 16 - LIMIT);",
        "leave_unless(t < LIMIT);",
        "auto check = [&] { assert(t < LIMIT); }; check();",
        "wait(flags); if (t >= LIMIT) return;",
    ],
)
def test_a_thread_that_stops_is_no_witness(alarms, guard):
    assert alarms(guard.replace("LIMIT", "16") + BY_THREAD) == []
    assert alarms(guard.replace("LIMIT", "17") + BY_THREAD) == ["buffer-overrun"]


@pytest.mark.parametrize(
    ("helper", "stops"),
    [
        ("if (t < 16) return; __builtin_unreachable();", True),
        ("if constexpr (N > 0) if (t >= 16) __builtin_unreachable();", True),
        ("if constexpr (N > 0) { if (t < 16) return; } __trap();", True),
        ("if constexpr (N > 0) { require_few(t); return; } __builtin_unreachable();", True),
        ("if constexpr (N > 0) { return; } else { return; } __builtin_unreachable();", False),
    ],
)
def test_unreachable_code_in_a_helper(alarms, helper, stops):
    found = alarms("f<N>(t);" + BY_THREAD, f"template <int N> __device__ void f(int t) {{ {helper} }}")
    assert found == ([] if stops else ["buffer-overrun"])


@pytest.mark.parametrize(
    "test",
    [
        "__isShared(to) && __isGlobal(from)",
        "!__isGlobal(to)",
        "__nvvm_isspacep_shared(to)",
        "__isCtaShared(to)",
    ],
)
def test_a_test_of_the_space(alarms, test):
    helper = f"__device__ void move(void *to, const void *from) {{ if ({test}) copy(to, from); }}"
    assert alarms("move(tile, in); move(out, tile); move(n ? tile : out, in);", helper) == []
    assert alarms("move(floats + 1, in);", helper) == ["misaligned-address"]


@pytest.mark.parametrize(
    ("helper", "body"),
    [
        ("void f(float *p, const void *q) { if ((size_t)p % 16 == 0) copy(p, q); }", "f(floats + 1, in);"),
        (
            "void f(float *p, const void *q) { if (!((uintptr_t)p & 15)) copy(p, q); }",
            "f(floats + t % 8, in);",
        ),
        ("void f(float *p, const void *q) { if (unseen_aligned(p)) copy(p, q); }", "f(floats + 1, in);"),
        ("void f(void *p, int k) { if (unseen(k)) copy(p, nullptr, k); }", "f(tile, 32);"),
        ("void f(void *p, int k) { if (fits(k)) copy(p, nullptr, k); }", "f(tile, 32);"),
        ("void f(void *p, int k) { copy(p, nullptr, fits(k) ? k : 16); }", "f(tile, 32);"),
        ("void f(void *p, int k) { if (k * 0.5f <= 8.f) copy(p, nullptr, k); }", "f(tile, 32);"),
        (
            "void f(void *p, int k) { struct { int k; } s{k}; if (s.k <= 16) copy(p, nullptr, k); }",
            "f(tile, 32);",
        ),
        ("", "copy(tile, in, (min)(16, 20 + t));"),
        ("", "for (int i = 0, k = 8; i < 9; ++i, k += k) { if (k > 4) break; copy(tile, in, t); }"),
        ("", "int k = 32; if (unseen(n)) k = 16; copy(tile, in, k);"),
        ("", "int k = unseen(1) ? 32 : 16; if (unseen(2)) copy(tile, in, k);"),
        ("", "int k = n > 16 ? 32 : 16; if (unseen(n)) copy(tile, in, k);"),
        ("", "int k = t > 16 ? 32 : 16; if (fits(t)) copy(tile, in, k);"),
        ("", "int s = 0; for (int i = n; i > 0; i -= 4) ++s; if (s < 4) copy(tile, in, n > 16 ? 32 : 16);"),
        ("", "int k = t % 2 ? 32 : 16; if (t % 4 == 0) copy(tile, in, k);"),
        ("", "int k = n % 2 ? 32 : 16; if (n % 4 == 0) copy(tile, in, k);"),
        ("", "if (t % 4 == 0 && t % 2 == 1) copy(tile, in, 32);"),
        ("", "if (*flags > 16) { *flags = 4; copy(tile, in, *flags); }"),
        ("", "if (blockIdx.x >= 1 && blockIdx.x <= 5) copy(tile, in, 20 - 4 * blockIdx.x);"),
        ("", "if (n > 1) return; if (t < n) copy(floats + t, in);"),
        ("", "for (int i = 0; i < 99; ++i) { if (i == 16) __trap(); copy(tile + i, in); }"),
        ("", "for (int i = 0; i < 99; ++i) { copy(tile + i, in); leave_unless(i != 15); }"),
        ("", "for (int i = 0; i < 2; ++i) leave_unless(t < 16); copy(tile + t, in);"),
        ("", "for (int i = 0; i < 2; ++i) assert(t < 17 - i); copy(tile + t, in);"),
        ("", "switch (t) { case 0 ... 15: break; default: __trap(); } copy(tile + t, in);"),
        ("", "switch (t) { case 16 ... 1023: break; default: copy(tile + t, in); }"),
        ("", "int i = t % 8; (i *= 2) *= 2; copy(floats + i, in);"),
        ("", "int i = 0; ++i += 3; copy(floats + i, in);"),
        ("", "int i = 0; int &r = (i = 1); r = 4; copy(floats + i, in);"),
        ("", "int i = 1, j = 1; (n, i = 2) = 4; (n ? i : j) += 0; copy(floats + i, in);"),
        ("", "int i = 1; for (i += 3;;) { copy(floats + i, in); break; }"),
        ("", "for (int i : {0, 4, 8}) copy(floats + i, in);"),
        (
            "",
            "copy(tile, in, u - u / 16 * 16); copy(tile, in, u - (u & ~15u));"
            "copy(tile, in, u - (u >> 4 << 4));",
        ),
        ("", "unsigned i = 0; while (i + 16 <= u) i += 16; copy(tile, in, u - i);"),
        ("", "copy(tile, in, flags[t + 1] - flags[t]);"),
    ],
)
def test_no_alarm(alarms, helper, body):
    assert alarms(body, helper and f"__device__ {helper}") == []


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("if (unseen(t)) copy(tile, in, 32);", "oversized-src-size"),
        ("if (unseen(t)) copy(floats + 4 * (t % 8) + 1, in);", "misaligned-address"),
        ("for (int i = 0; i < 2; ++i) wait(flags); copy(tile + t, in);", "buffer-overrun"),
        ("for (int i = 0; !*flags; ++i) if (i > 99) __trap(); copy(tile + t, in);", "buffer-overrun"),
        (
            "int any = 0; for (int i = 0; i < n; ++i) any |= !floats[i]; if (any) copy(floats + 1, in);",
            "misaligned-address",
        ),
        ("copy(tile, in, unseen(t) ? 32 : 0);", "oversized-src-size"),
        ("if (t / 32 == 8 && t % 32 == 0) copy(tile, in, 32);", "oversized-src-size"),
        ("if (n % 128 == 64 && t == n) copy(tile, in, 32);", "oversized-src-size"),
        ("for (int i = 0; i < 17; ++i) { wait(flags); copy(tile + i, in); }", "buffer-overrun"),
        ("for (int i = 0; i < 3; ++i) if (i > 1) copy(tile + t, in);", "buffer-overrun"),
        ("if (n > 2) return; if (t < n) copy(floats + t, in);", "misaligned-address"),
        ("int i; i = 1; int j = (i += 1); copy(floats + j, in);", "misaligned-address"),
        ("copy(tile, in, n - 16 * t);", "unbounded-src-size"),
    ],
)
def test_a_fault_that_can_happen_is_still_found(alarms, body, rule):
    assert alarms(body) == [rule]


PTX = """.version 8.0
.target sm_80
.address_size 64
%s
.visible .entry k(.param .u64 in) {
  .reg .b64 %%from;
  ld.param.u64 %%from, [in];
  cp.async.cg.shared.global [tile], [%%from], 16;
  cp.async.cg.shared.global [tile+16], [%%from], 16;
  cp.async.wait_all;
  ret;
}
"""


@pytest.mark.parametrize(
    ("declaration", "cures"),
    [
        (".shared .align 4 .b8 tile[64];", ["declare it with `.align 16`"]),
        (".extern .shared .align 4 .b8 tile[];", []),
    ],
)
def test_advice_on_ptx_is_in_its_own_words_and_given_once(write, declaration, cures):
    report = cudabuiltins.check(write(PTX % declaration, "kernel.ptx", head=""))
    assert [each.help for each in report.findings] == cures
