"""What is proved of an operand's value, and what is left alone because it cannot be."""

import pytest

KERNEL = """
    #include <algorithm>
    #define COPY(bytes) __nvvm_cp_async_cg_shared_global_16(d, s, bytes)
    __device__ int opaque(int);
    __device__ void change(int &);
    __device__ int twice(int x) { return 2 * x; }
    __device__ void fetch(SHARED void *d, GLOBAL void *s, int k) { COPY(k); }
    __device__ void careful(SHARED void *d, GLOBAL void *s, int k) { if (k <= 16) COPY(k); }
    __global__ void kernel(SHARED void *d, GLOBAL void *s, int n) {
      int t = threadIdx.x;
      %s
      __nvvm_cp_async_wait_all();
    }
    """


@pytest.mark.parametrize(
    "body",
    [
        "int k = 10; k += 7; COPY(k);",
        "COPY(twice(9));",
        "COPY(n ? 32 : 0);",
        "COPY(t);",
        "COPY(max(n, 17));",
        "if (n > 16) COPY(n);",
        "for (int i = 0; i < 6; ++i) COPY(4 * i);",
        "fetch(d, s, 20);",
        "auto go = [&](int k) { COPY(k); };\ngo(20);",
        "int k = 20; auto go = [=] { COPY(k); }; go();",
        "switch (n) { case 20: COPY(n); }",
    ],
)
def test_proved_too_large(verify, body):
    verify(KERNEL % f"{body} // expect-error: oversized-src-size")


@pytest.mark.parametrize(
    "body",
    [
        "COPY(n);",
        "COPY(opaque(t));",
        "int k = 20; change(k); COPY(k);",
        "int k = 20; int *p = &k; *p = 4; COPY(k);",
        "int k = 20; auto fix = [&] { k = 4; }; fix(); COPY(k);",
        "int k = 20; k = undeclared(k); COPY(k);  // expect-unanalysed",
        'int k = 20; asm("mov.b32 %0, 4;" : "=r"(k)); COPY(k);',
        "int k = 20; while (k > 16) k -= 4; COPY(k);",
        "int k = 20; if (k > 16) k = 16; COPY(k);",
        "int k = -1; if (n > 0) k = 4; if (opaque(n)) COPY(k);",
        "if (t <= 16) COPY(t);",
        "if (t > 16) return; COPY(t);",
        "if (t < n) COPY(t);",
        "COPY(t / 2);",
        "COPY(t % 17);",
        "COPY(std::min(16, std::max(0, n - t)));",
        "COPY(std::clamp(20 - t, 0, 16));",
        "for (int i = 0; i < 5; ++i) COPY(4 * i);",
        "for (int i = 0; i < n; ++i) COPY(4 * i);",
        "for (int i = 0; i < 9; ++i) { if (i > 4) break; COPY(4 * i); }",
        "for (int i = 0; i < 9; ++i) { if (i > 4) continue; COPY(4 * i); }",
        "careful(d, s, 20);",
        "if (sizeof(int) == 8) COPY(20);",
        "int k = 20; again: if (k > 16) { k -= 4; goto again; } COPY(k);",
    ],
)
def test_no_false_alarm(verify, body):
    verify(KERNEL % body)


def test_finding_stands_at_the_call_that_supplies_the_value(verify):
    [finding] = verify("""
        __device__ void inner(SHARED void *d, GLOBAL void *s, int k) {
          __nvvm_cp_async_ca_shared_global_4(d, s, k);
        }
        __device__ void middle(SHARED void *d, GLOBAL void *s, int k) { inner(d, s, 2 * k); }
        __device__ void outer(SHARED void *d, GLOBAL void *s) {
          middle(d, s, 2);
          middle(d, s, 3);  // expect-error: oversized-src-size
        }
        __global__ void kernel(SHARED void *d, GLOBAL void *s) { outer(d, s), __nvvm_cp_async_wait_all(); }
        """).findings
    assert [note.line for note in finding.related] == [6, 4]


def test_memory_space_is_followed_through_members_and_wrappers(verify):
    verify("""
        struct Storage { float a[4], b[4]; };
        __constant__ float table[4];
        __device__ void copy(void *d, const void *s) {
          __nvvm_cp_async_ca_shared_global_4((SHARED void *)d, (GLOBAL void *)s);
        }
        __global__ void kernel(float *in) {
          __shared__ Storage storage;
          extern __shared__ char dynamic[];
          Storage local;
          copy(storage.b + 1, in);
          copy(reinterpret_cast<Storage *>(dynamic)->b, &in[4]);
          copy(local.b, in);  // expect-error: wrong-memory-space
          copy(storage.a, table);  // expect-error: wrong-memory-space
          copy(in, storage.a);  // expect-error: swapped-operands
          __nvvm_cp_async_wait_all();
        }
        """)


def test_a_wait_counts_for_each_kernel_that_reaches_it_through_recursion(verify):
    verify("""
        #include <cuda_pipeline.h>
        __device__ void even(int n);
        __device__ void odd(int n) { if (n) even(n - 1); else __pipeline_commit(); }
        __device__ void even(int n) { if (n) odd(n - 1); else __pipeline_wait_prior(0); }
        __shared__ int4 tile[2];
        __global__ void first(int4 *in, int n) { __pipeline_memcpy_async(tile, in, 16); odd(n); }
        __global__ void second(int4 *in, int n) { __pipeline_memcpy_async(tile, in, 16); even(n); }
        __global__ void third(int4 *in) {
          __pipeline_memcpy_async(tile, in, 16);  // expect-warning: unawaited-copy
        }
    """)
