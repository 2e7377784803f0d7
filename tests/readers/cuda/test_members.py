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
    struct Tag { int kind; };
    struct Heir : Tag, Plain {
      int own;
      __device__ int at(int row) const { return row * pitch; }
      __device__ void pad() { pitch += 3; }
    };
    struct Grandchild : Heir {};
    struct Padded : Tag, Layout {
      int own = 1;
      __device__ Padded(int n) : Tag{1}, Layout(n) {}
      __device__ int row(int r) const { return at(r); }
      __device__ int later(int r) const { return [&] { return r * pitch; }() * 0 + r * pitch; }
    };
    struct Mended : Layout { __device__ Mended(int n) : Layout(n) { pad(); } };
    struct Holder { Heir heir; };
    struct Wraps : Layout {};
    struct Hook { int pitch; __device__ Hook() : pitch(33) {}
                  __device__ virtual void fix() {} __device__ void go() { fix(); } };
    struct Hooked : Hook { __device__ Hooked() : Hook() {} __device__ void fix() override { pitch = 36; } };
    struct Data { float data[64]; __device__ float *first() { return data; } };
    struct alignas(16) Staged : Tag, Data {
      __device__ float *at(int i) { return data + i; }
      __device__ float *from(int i) { return first() + i; }
    };
    struct Moving { int pitch; __device__ int step() { pitch += 3; return pitch; } };
    __device__ Plain listed(int pitch) { return {4, pitch}; }
    __device__ Plain filled(int pitch) { Plain p; p.rows = 4; p.pitch = pitch; return p; }
    __device__ Plain relayed(int pitch) { return filled(pitch); }
    __device__ Plain either(bool first, int a, int b) { if (first) return {4, a}; return Plain{4, b}; }
    __device__ Plain mended(int pitch) { Plain p{4, pitch}; mend(p); return p; }
    __device__ Plain widened(Plain p) { p.pitch += 3; return p; }
    __device__ Layout built(int n) { return Layout(n); }
    __device__ Moving moving(int n) { return {n}; }
    __device__ int consumed(Plain &&p) { p.pitch += 3; return p.pitch; }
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
        ("int p = 33; Plain l{4, p};", "t * l.pitch"),
        ("Preset l;", "t * l.pitch"),
        ("Preset l{8};", "t * l.pitch"),
        ("Nested l{{4, 33}, {}};", "t * l.inner.pitch"),
        ("Layout l(32);", "l.at(t)"),
        ("auto l = Layout{32}; l.next();", "l.peek(t)"),
        ("InBody l(33);", "t * l.pitch"),
        ("Tile<33> l(tile);", "(l.base - tile) * 0 + t * l.pitch"),
        ("Heir l{{1}, {4, 33}, 1};", "t * l.pitch"),
        ("Heir l{Tag{1}, listed(33), 1};", "l.at(t)"),
        ("Heir l{{1}, {4, 4}, 33};", "t * l.own"),
        ("Heir l; l.kind = 1; l.pitch = 33;", "by_reference(l, t)"),
        ("Grandchild l; l.kind = 1; l.pitch = 33;", "l.at(t)"),
        ("Heir h{{1}, {4, 33}, 1}; Plain l = h;", "t * l.pitch"),
        ("Padded l(32); l.next();", "l.row(t)"),
        ("Padded l(32);", "l.later(t)"),
        ("Wraps l{Layout(32)};", "l.at(t)"),
        ("Plain l = listed(33);", "t * l.pitch"),
        ("const auto l = filled(33);", "t * l.pitch"),
        ("Plain l = relayed(33);", "by_value(l, t)"),
        ("Plain l = either(true, 33, 1);", "t * l.pitch"),
        ("Plain l = either(false, 1, 33);", "t * l.pitch"),
        ("auto l = built(32);", "l.at(t)"),
        ("", "t * listed(33).pitch"),
        ("", "by_value(listed(33), t)"),
        ("", "by_reference(Plain{4, 33}, t)"),
    ],
)
def test_a_wrong_pitch_is_found_and_a_right_one_is_not(rules, setup, index):
    assert rules(setup, f"tile + {index}") == ["misaligned-address"]
    if "Preset" not in setup:
        setup, index = (each.replace("33", "36").replace("32", "35") for each in (setup, index))
        assert rules(setup, f"tile + {index}") == []


@pytest.mark.parametrize(
    "address", ["s.data + N", "s.at(N)", "s.from(N)", "((Staged *)(Data *)&s)->data + N", "s.first() + N"]
)
def test_a_base_lies_at_its_offset(rules, address):
    assert rules("__shared__ Staged s;", address.replace("N", "0")) == ["misaligned-address"]
    assert rules("__shared__ Staged s;", address.replace("N", "3")) == []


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
        ("Heir l{{1}, {4, 33}, 1}; mend(l);", "t * l.pitch"),
        ("Heir l{{1}, {4, 33}, 1}; mend(&l.pitch);", "t * l.pitch"),
        ("Heir l{{1}, {4, 33}, 1}; l.pitch = 36;", "t * l.pitch"),
        ("Heir l{{1}, {4, 33}, 1}; (l).pitch = 36;", "t * l.pitch"),
        ("Heir l{{1}, {4, 33}, 1}; l.pitch += 3;", "t * l.pitch"),
        ("Heir l{{1}, {4, 33}, 1}; l.pad();", "t * l.pitch"),
        ("Heir l{{1}, {4, 33}, 1}; Plain &p = l; p.pitch = 36;", "t * l.pitch"),
        ("Heir l{{1}, {4, 33}, 1}; static_cast<Plain &>(l) = Plain{4, 36};", "t * l.pitch"),
        ("Heir l{33, 33, 36, 36};", "t * l.pitch + t * l.own"),
        ("Holder l{{{1}, {4, 33}, 1}}; mend(l.heir);", "t * l.heir.pitch"),
        ("Holder l{{{1}, {4, 33}, 1}}; l.heir.pitch = 36;", "t * l.heir.pitch"),
        ("Padded l(32); l.pad();", "l.row(t)"),
        ("Padded l(32); ++l;", "l.row(t)"),
        ("int p = 33; struct R { int &to; } r{p}; r.to = 36;", "t * p"),
        ("int p = 33; struct R { int &to; }; struct S : R {} s{p}; s.to = 36;", "t * p"),
        ("int p = 33; struct R { int &to; }; struct S { R r; } s{p}; s.r.to = 36;", "t * p"),
        ("int p = 33; int &r{p}; r = 36;", "t * p"),
        ("Mended l(32);", "l.at(t)"),
        ("Hooked l; l.go();", "t * l.pitch"),
        ("struct B : Padded {}; B l{{35}};", "l.at(t)"),
        ("Plain l = mended(33);", "t * l.pitch"),
        ("Plain l = widened(listed(33));", "t * l.pitch"),
        ("Plain l = listed(33); l.pitch += 3;", "t * l.pitch"),
        ("", "t * moving(33).step()"),
        ("", "t * consumed(listed(33))"),
        ("", "mended_copy(listed(33), t)"),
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
