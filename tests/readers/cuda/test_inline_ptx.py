"""Inline PTX in the shapes that real kernels give it."""

import pytest

import cudabuiltins

WRAPPERS = r"""
    #include <cstdint>
    __device__ uint32_t smem(const void *p) {
      uint32_t address;
      asm("{ .reg .u64 t; cvta.to.shared.u64 t, %1; cvt.u32.u64 %0, t; }" : "=r"(address) : "l"(p));
      return address;
    }
    template <int N> __device__ void copy(void *to, const void *from, int bytes = N, bool on = true) {
      asm volatile("{\n\t.reg .pred p;\n\tsetp.ne.b32 p, %4, 0;  // cp.async.bogus\n\t"
                   "@p cp.async.ca.shared.global [%0], [%1], %2, %3;\n\t}"
                   ::"r"(smem(to)), "l"(from), "n"(N), "r"(bytes), "r"((int)on));
    }
    struct Storage { int flag; float odd[64]; alignas(16) float even[64]; };
    __global__ void kernel(const float *in, int n, int pitch) {
      __shared__ __align__(16) float tile[32][16], padded[32][17];
      __shared__ Storage storage;
      extern __shared__ char dynamic[];
      const int t = threadIdx.x;
      BODY
      asm volatile("cp.async.wait_all;");
    }
    """


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("copy<16>(padded[t], in);", "error: misaligned-address"),
        ("copy<16>(storage.odd, in);", "error: misaligned-address"),
        ("copy<8>(dynamic + 4 + n * 64, in);", "error: misaligned-address"),
        ("if (t < n) copy<16>(tile[t], in + 17 * t);", "error: misaligned-address"),
        ("for (int k = 0; k < n; ++k) copy<16>(&tile[0][2 * k], in);", "error: misaligned-address"),
        ("copy<16>(tile[t + 1], in);", "error: buffer-overrun"),
        ("copy<16>(tile[t] - 4, in);", "error: buffer-overrun"),
        ("copy<12>(tile, in);", "error: invalid-copy-size"),
        ("copy<4>(tile, in, 8);", "error: oversized-src-size"),
        ("copy<16>((void *)in, tile);", "error: swapped-operands"),
        ("copy<16>(tile, in, max(0, 4 * (n - 4 * t)));", "warning: unbounded-src-size"),
        ("if (4 * t < n) copy<16>(tile, in, 4 * (n - 4 * t));", "warning: unbounded-src-size"),
        ("copy<16>(tile, in, t < n ? 4 : 0);", "warning: src-size-in-elements"),
        ("copy<16>(tile, in, t < n);", "warning: boolean-src-size"),
    ],
)
def test_fault_stands_at_the_users_call(verify, body, verdict):
    verify(WRAPPERS.replace("BODY", f"{body} // expect-{verdict}"))


@pytest.mark.parametrize(
    "body",
    [
        "copy<4>(padded[t], in + t);",
        "copy<16>(storage.even + 4 * (t % 16), in + 1);",
        "if (t % 4 == 0) copy<16>(padded[t], in);",
        "copy<16>(padded[t], in, 16, t % 4 == 0);",
        "copy<16>(&tile[t][(t ^ n) % 4 * 4], in + t * pitch);",
        "copy<16>(tile[t], in + t, 0);",
        "copy<16>(tile[t], t < n ? in : (float *)tile, t < n ? 16 : 0);",
        "if (t < 31) copy<16>(tile[t + 1], in);",
        "copy<16>(tile[t + 1], in, 16, t < 31);",
        "copy<4>(tile, in, 8, false);",
        "copy<16>(dynamic + 16 * t, in);",
        "if (4 * t < n) copy<16>(tile, in, min(16, 4 * (n - 4 * t)));",
        "int left = n - 4 * t; copy<16>(tile, in, left >= 4 ? 16 : left > 0 ? 4 * left : 0);",
        "int left = n - 4 * t; if (left <= 0) return; if (left > 4) left = 4; copy<16>(tile, in, 4 * left);",
        "for (int i = 4 * t; i < n; i += 512) copy<16>(tile, in + i, 4 * min(n - i, 4));",
        "copy<16>(tile, in, 4 * max(0, min(n, 1)));",
    ],
)
def test_no_false_alarm(verify, body):
    verify(WRAPPERS.replace("BODY", body))


def test_pieces_macros_and_escapes(verify):
    report = verify(r"""
        #define HINT ".L2::128B"
        #define COPY(to, from, n) asm volatile("cp.async.cg.shared.global" HINT " [%0], [%1], %2;" \
                                               ::"r"(to), "l"(from), "n"(n))
        template <int Offset> __device__ void f(unsigned to, const char *from) {
          COPY(to, from, 16);
          COPY(to, from, 8);  // expect-error: invalid-copy-size
          asm volatile(
        #if __CUDA_ARCH__ >= 800
              "cp.async.ca.shared.global [%[to] + %[offset]], [%[from]], 4 * 4;"
        #endif
              ::[to] "r"(to), [from] "l"(from), [offset] "n"(Offset));
          asm volatile("{ .reg .pred p; L%=: mbarrier.test_wait.parity.shared.b64 p, [%0], 0;"
                       "@!p bra L%=; }" ::"r"(to));
          asm volatile("{ .reg .b32 a; mad.lo.s32 a, %tid.x, 16, %0;"
                       "cp.async.cg.shared.global [a], [%1], 16, 17; }"  // expect-error: oversized-src-size
                       ::"r"(to), "l"(from));
          asm volatile("cp.async.wait_group %1;" ::"n"(0));  // expect-error: invalid-operand
          asm volatile("cp.async.wait_group %0;" ::"r"(0));  // expect-error: non-constant-operand
          asm volatile("cp.async.wait_group %0;" ::"n"(to));  // expect-error: non-constant-operand
          printf("cp.async.wait_group failed");
        }
        template __device__ void f<32>(unsigned, const char *);
        """)
    assert [site.spelling for site in report.sites] == ["asm"] * 8
    assert report.sites[0].instruction == "cp.async.cg.shared.global.L2::128B"


def test_one_finding_for_all_instantiations(verify):
    report = verify("""
        template <int N> __global__ void kernel(const float *in) {
          __shared__ __align__(16) float tile[N][17];
          unsigned to = __cvta_generic_to_shared(tile[1]);
          asm("cp.async.cg.shared.global [%0], [%1], 16;"  // expect-error: misaligned-address
              ::"r"(to), "l"(in));
          asm("cp.async.wait_all;");
        }
        void launch() { kernel<2><<<1, 1>>>(0), kernel<3><<<1, 1>>>(0); }
        """)
    assert len(report.sites) == 4


@pytest.mark.parametrize(
    ("launch", "found"),
    [
        ("", False),
        ("kernel<<<1, 64>>>(0);", False),
        ("kernel<<<1, 65>>>(0);", True),
        ("dim3 block(128, 1); kernel<<<4 / block.x, block>>>(0);", True),
        ("dim3 block(128); block.x = 64; kernel<<<1, block>>>(0);", False),
    ],
)
def test_a_launch_in_sight_widens_the_witnesses(verify, launch, found):
    verify(f"""
        #include <cuda_pipeline.h>
        __global__ void kernel(const int *in) {{
          __shared__ int tile[64];
          __pipeline_memcpy_async(tile + threadIdx.x, in, 4); {"// expect-error: buffer-overrun" * found}
          __pipeline_commit(), __pipeline_wait_prior(0);
        }}
        void host() {{ {launch} }}
        """)


@pytest.mark.parametrize(
    "rest",
    [
        "elsewhere();",
        "undeclared_helper();  // expect-unanalysed",
        "through_pointer();",
        "\n#ifdef WAIT\n__pipeline_wait_prior(0); // expect-unanalysed\n#endif\n",
        'asm("cp.async.wait_all;");',
        "cooperative_groups::wait(cooperative_groups::this_thread_block());",
    ],
)
def test_unseen_calls_may_wait(verify, rest):
    verify(f"""
        #include <cooperative_groups/memcpy_async.h>
        __device__ void elsewhere();
        __global__ void kernel(const int *in, void (*through_pointer)()) {{
          __shared__ int tile[64];
          __pipeline_memcpy_async(tile, in, 4);
          __pipeline_commit();
          {rest}
        }}
        """)


@pytest.mark.parametrize(
    ("instruction", "good", "bad", "needs"),
    [
        ("cp.async.bulk.commit_group", "sm_120", "sm_89", "sm_90 or later"),
        ("cp.async.bulk.prefetch.L2.global.L2::evict_last [%0], 16", "sm_107f", "sm_110f", "one of sm_107a"),
    ],
)
def test_gating_names_the_feature(write, instruction, good, bad, needs):
    path = write(f'__device__ void f(void *p) {{ asm("{instruction};" ::"l"(p)); }}')
    [finding] = cudabuiltins.check(path, arch=[good, bad]).findings
    assert (finding.rule, finding.targets) == ("unsupported-target", (bad,))
    assert needs in finding.message


def test_code_for_either_compiler_is_read(verify):
    report = verify("""
        __device__ void f() {
        #if defined(__clang__) && defined(__CUDA__)
          __nvvm_cp_async_wait_all();
        #else
          asm("cp.async.wait_all;");
        #endif
        }
        """)
    assert [site.spelling for site in report.sites] == ["builtin", "asm"]


def test_what_cannot_be_read_is_listed(verify):
    report = verify("""
        #include <somewhere/copy.h>
        __device__ void f(unsigned to) {
          somewhere::cp_async<16>(to);  // expect-unanalysed
          asm("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(undeclared));  // expect-unanalysed
        }
        """)
    assert all("-I" in gap.reason for gap in report.unanalysed)


def test_wrapper_for_a_later_target_sees_its_callers_in_a_folder(write, tmp_path):
    write(
        """
        inline __device__ void prefetch(const void *p, int n) {
        #if __CUDA_ARCH__ >= 900
          asm("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(p), "r"(n));
        #endif
        }
        """,
        "include/lib/prefetch.h",
    )
    write("#include <lib/prefetch.h>\n__global__ void k(char *p) { prefetch(p, 24); }", "src/k.cu")
    for checked in (tmp_path, tmp_path / "src/k.cu"):
        assert [finding.rule for finding in cudabuiltins.check(checked).findings] == ["invalid-bulk-size"]


def test_emit_gives_the_intrinsic_or_says_that_there_is_none(write):
    plain, hinted = cudabuiltins.emit(
        write("""
            __device__ void f(unsigned to, const void *from) {
              asm("cp.async.shared::cta.global.ca [%0], [%1], 8;" ::"r"(to), "l"(from));
              asm("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(to), "l"(from));
            }
            """)
    ).sites
    assert plain.llvm.endswith("global.8.s(ptr addrspace(3) %to, ptr addrspace(1) %from, i32 8)")
    assert plain.src_size == cudabuiltins.SrcSize("8", implicit=True)
    assert "no intrinsic exists" in hinted.llvm
    assert hinted.ptx == "cp.async.cg.shared.global.L2::128B [%to], [%from], 16;"


def test_a_pragma_as_the_body_of_a_macro(verify):
    verify("""
        #define UNROLL #pragma unroll
        __device__ void f(unsigned to, void *from) {
          UNROLL
          for (int i = 0; i < 2; ++i)
            asm("cp.async.ca.shared.global [%0], [%1], 3;"  // expect-error: invalid-copy-size
                ::"r"(to), "l"(from));
        }
    """)


def test_an_operator_whose_operand_did_not_compile(verify):
    verify("""
        __device__ void f(unsigned to, void *from, int n) {
          n = n ?: -missing;
          to += sizeof(Missing) ? missing : 0;  // expect-unanalysed
          asm("cp.async.ca.shared.global [%0], [%1], 3, %2;"  // expect-error: invalid-copy-size
              ::"r"(to), "l"(from), "r"(n));
        }
    """)


def test_an_operation_that_nv_if_target_leaves_out(write):
    path = write("""
        #include <nv/target>
        __device__ void f() {
          NV_IF_TARGET(NV_PROVIDES_SM_90, (asm("cp.async.bulk.commit_group;");))
        }
    """)
    assert len(cudabuiltins.check(path, arch="sm_90").sites) == 1
    [left_out] = cudabuiltins.check(path, arch="sm_80").unanalysed
    assert "--arch" in left_out.reason


def test_a_kernel_that_has_a_body_only_under_its_tag(write):
    write(
        """
        namespace arch { struct Sm90; }
        __device__ inline void prefetch(void *from, int n) {
          asm("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(n));
        }
        template <class Tag, int N> __global__ void gemm(void *from) {
        #ifdef __CUDA_ARCH_FEAT_SM90_ALL
          prefetch(from, N);
        #endif
        }
        """,
        "gemm.h",
    )
    path = write('#include "gemm.h"\ntemplate __global__ void gemm<arch::Sm90, 24>(void *);')
    assert [each.rule for each in cudabuiltins.check(path).findings] == ["invalid-bulk-size"]


def test_a_kernels_parameter_is_not_local_memory(verify):
    verify("""
        struct alignas(64) Map { char bytes[128]; };
        __device__ inline void hint(const Map *map) { asm("prefetch.const.tensormap [%0];" :: "l"(map)); }
        __global__ void kernel(const __grid_constant__ Map fixed, Map plain) {
          Map own;
          hint(&fixed);
          hint(&plain);
          hint(&own);  // expect-error: wrong-memory-space
          __nvvm_cp_async_mbarrier_arrive((long *)&plain);  // expect-error: barrier-not-shared
        }
        """)


def test_rare_functions_give_results_of_the_toolkits_widths(verify):
    verify("""
        __device__ void f(const void *map, unsigned bar, unsigned to) {
          asm("prefetch.param.tensormap [%0];" :: "l"(__cvta_generic_to_grid_constant(map)));
          asm("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;"
              :: "r"(to), "l"(map), "l"(__nv_bswap64(1)));
          asm("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
              " [%0], [%1], 16, [%2], %3;" :: "r"(to), "l"(map), "r"(bar), "h"(__nv_bswap16(1)));
        }
        """)
