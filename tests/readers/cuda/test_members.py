"""Values are followed through the members of local objects, for as long as nothing changes them unseen."""

import pytest

import cudabuiltins

TYPES = """
    struct Plain { int rows, pitch; };
    struct Preset { int rows = 4, pitch = 33; };
    struct Nested { Plain inner; int extra[2]; };
    struct Layout {
      int pitch, count;
      __device__ explicit Layout(int columns) : pitch(columns + 1), count(0) {}
      __device__ int at(int row) const { return row * pitch; }
      __device__ int peek(int row) { return row * pitch; }
      __device__ void next() { ++count; }
      __device__ void pad() { pitch += 3; }
      __device__ void tidy() { next(); pad(); }
      __device__ Layout &operator++() { pitch += 3; return *this; }
    };
    struct InBody { int pitch; __device__ InBody(int n) { pitch = n; } };
    struct Maybe { int pitch = 33; __device__ Maybe(bool pad) { if (pad) pitch = 36; } };
    struct Delegates { int pitch = 33; __device__ Delegates(int n) : pitch(n) {}
                       __device__ Delegates() : Delegates(36) {} };
    struct Lazy { mutable int pitch; __device__ void mend() const { pitch = 36; } };
    struct Bits { int low : 4, pitch : 8; };
    template <int N> struct Tile { float *base; int pitch; __device__ Tile(float *p) : base(p), pitch(N) {} };
    __device__ int by_value(Plain p, int row) { return row * p.pitch; }
    __device__ int mended_copy(Plain p, int row) { p.pitch += 3; return row * p.pitch; }
    __device__ int by_reference(const Plain &p, int row) { return row * p.pitch; }
    __device__ void mend(Plain &p), mend(int *pitch);
    """


@pytest.fixture
def rules(write):
    def of(setup, index):
        text = f"""{TYPES}
            __global__ void kernel(const float4 *in, int n) {{
              __shared__ __align__(16) float tile[8192];
              int t = threadIdx.x;
              {setup}
              __nvvm_cp_async_cg_shared_global_16((SHARED void *)({index}), (const GLOBAL void *)in);
              __nvvm_cp_async_wait_all();
            }}"""
        report = cudabuiltins.check(write(text))
        assert report.unanalysed == ()
        return [finding.rule for finding in report.findings]

    return of


@pytest.mark.parametrize(
    ("setup", "index"),
    [
        ("Plain l = {4, 33};", "t * l.pitch"),
        ("Plain l{.rows = 4, .pitch = 33};", "t * l.pitch"),
        ("Plain l; l.pitch = 33; l.rows = n;", "t * l.pitch"),
        ("Plain a{4, 33}; Plain l = a;", "t * l.pitch"),
        ("Plain l{4, 33}; mend(&l.rows);", "t * l.pitch"),
        ("Plain l{4, 33};", "by_value(l, t)"),
        ("Plain l{4, 33};", "by_reference(l, t)"),
        ("Preset l;", "t * l.pitch"),
        ("Preset l{8};", "t * l.pitch"),
        ("Nested l{{4, 33}, {}};", "t * l.inner.pitch"),
        ("Layout l(32);", "l.at(t)"),
        ("auto l = Layout{32}; l.next();", "l.peek(t)"),
        ("InBody l(33);", "t * l.pitch"),
        ("Tile<33> l(tile);", "(l.base - tile) * 0 + t * l.pitch"),
    ],
)
def test_a_wrong_pitch_is_found_and_a_right_one_is_not(rules, setup, index):
    assert rules(setup, f"tile + {index}") == ["misaligned-address"]
    if "Preset" not in setup:
        assert rules(setup.replace("33", "36").replace("32", "35"), f"tile + {index}") == []


def test_a_pointer_in_a_member(rules):
    assert rules("Tile<36> l(tile + 1);", "l.base + t * l.pitch") == ["misaligned-address"]


@pytest.mark.parametrize(
    ("setup", "index"),
    [
        ("Plain l{4, 33}; l.pitch = 36;", "t * l.pitch"),
        ("Plain l{4, 33}; l.pitch += 3;", "t * l.pitch"),
        ("Plain l{4, 33}; if (n) l.pitch = 36; else l.pitch = 40;", "t * l.pitch"),
        ("Plain l{4, 33}; for (int k = 0; k < 3; ++k) ++l.pitch;", "t * l.pitch"),
        ("Plain l{4, 33}; mend(l);", "t * l.pitch"),
        ("Plain l{4, 33}; mend(&l.pitch);", "t * l.pitch"),
        ("Plain l{4, 33}; int &p = l.pitch; p = 36;", "t * l.pitch"),
        ("Plain l{4, 33}; l = Plain{4, 36};", "t * l.pitch"),
        ("Plain l{4, 33}; [&] { l.pitch = 36; }();", "t * l.pitch"),
        ('Plain l{4, 33}; asm("mov.b32 %0, 36;" : "=r"(l.pitch));', "t * l.pitch"),
        ("Plain l{4, 33};", "mended_copy(l, t)"),
        ("Nested l{{4, 33}, {}}; l.inner = Plain{4, 36};", "t * l.inner.pitch"),
        ("Nested l{{4, 33}, {}}; mend(l.inner);", "t * l.inner.pitch"),
        ("Nested l{33, 36, 33, 33};", "t * l.inner.pitch"),
        ("Layout l(32); l.pad();", "l.at(t)"),
        ("Layout l(32); l.tidy();", "l.at(t)"),
        ("Layout l(32); ++l;", "l.at(t)"),
        ("Maybe l(true);", "t * l.pitch"),
        ("Delegates l;", "t * l.pitch"),
        ("Lazy l{33}; l.mend();", "t * l.pitch"),
        ("Bits l{1, 36};", "t * l.pitch"),
        ("__shared__ Plain l; if (n) l.pitch = 33;", "t * l.pitch"),
    ],
)
def test_a_member_that_may_have_changed_draws_no_alarm(rules, setup, index):
    assert rules(setup, f"tile + {index}") == []


@pytest.mark.parametrize(
    ("index", "expected"),
    [("tid_x", ["misaligned-address"]), ("laneid", ["misaligned-address"]), ("smid", [])],
)
def test_special_registers(rules, index, expected):
    assert rules(f"int i = __nvvm_read_ptx_sreg_{index}();", "tile + 2 * i") == expected


def test_a_discarded_branch_is_not_listed(verify):
    text = """
        template <class T> __device__ void fetch(SHARED T *to, const GLOBAL T *from) {
          if constexpr (sizeof(T) == 8) __nvvm_cp_async_ca_shared_global_8(to, from);  MARGIN
          else __nvvm_cp_async_ca_shared_global_4(to, from);  MARGIN
        }
        """
    verify(text.replace("MARGIN", "// expect-unanalysed"))
    use = "__device__ void f(SHARED int *to, GLOBAL int *from) { fetch(to, from); }"
    assert len(verify(text.replace("MARGIN", "") + use).sites) == 1
