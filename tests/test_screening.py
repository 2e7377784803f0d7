"""Which files are spared a parse. None that reaches an operation may be."""

import pytest

import cudabuiltins
from cudabuiltins.isa.targets import NEWEST_PTX, Arch
from cudabuiltins.model.options import Dialect
from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.prelude import Setup
from cudabuiltins.readers.cuda.reach import reach_of
from cudabuiltins.readers.cuda.screening import may_reach_operation

LIBRARY = """
    namespace lib {
    __device__ inline void load(unsigned to, int n) {
      asm("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to), "l"(0L), "r"(n));
    }
    template <int N> __device__ void fixed() { load(0, N); }
    template <int N> struct Tile { __device__ Tile() : a{1}, b(2) { fixed<N>(); } int a, b; };
    struct Stage { __device__ void operator<<=(int n) { load(0, n); } };
    struct Late { __device__ static void fill(int n); };
    __device__ inline void Late::fill(int n) { load(0, n); }
    template <int N> using Alias = Tile<N>;
    struct Heir : Stage {};
    __device__ inline int twice(int n) { return 2 * n; }
    }
    #define LOAD(n) lib::load(0, n)
    #define DEFINE(name) __device__ inline void name(int n) { lib::load(0, n); }
"""


def is_parsed(path):
    source = Source.read(str(path))
    return may_reach_operation(reach_of(source, Dialect()), Setup(source, Dialect(), Arch(80), NEWEST_PTX))


@pytest.mark.parametrize(
    "code",
    [
        "__device__ void f() { lib::load(0, 5); }",
        "__device__ void f() { lib::fixed<5>(); }",
        "__device__ void f() { lib::Tile<5> tile; }",
        "__device__ void f() { lib::Alias<5> tile; }",
        "__device__ void f(lib::Stage stage) { stage <<= 5; }",
        "__device__ void f(lib::Heir stage) { stage <<= 5; }",
        "__device__ void f() { lib::Late::fill(5); }",
        "__device__ void f() { LOAD(5); }",
        "DEFINE(g)\n__device__ void f() { g(5); }",
        "template <int N> __device__ void g() { lib::fixed<N>(); }\n__device__ void f() { g<5>(); }",
        "template <int N> __device__ void g() { lib::fixed<N>(); }\ntemplate __device__ void g<5>();",
        "#define USE __device__ void f() { lib::fixed<5>(); }\nUSE\ntemplate <class T> struct Other {};",
        "#if A\nnamespace a {\n#else\nnamespace b {\n#endif\n__device__ void f() { lib::fixed<5>(); } }",
    ],
)
def test_a_header_that_reaches_an_operation_is_checked(write, code):
    write(LIBRARY, "lib.h")
    write('#include "lib.h"', "between.h")
    report = cudabuiltins.check(write(f'#include "between.h"\n{code}\n', "user.cuh"))
    assert [each.rule for each in report.findings] == ["oversized-src-size"]


@pytest.mark.parametrize(
    "code",
    [
        "__device__ int f() { return lib::twice(5); }",
        "template <int N> __device__ void g() { lib::fixed<N>(); }",
        "// lib::load(0, 5)",
    ],
)
def test_a_header_that_reaches_none_is_spared(write, code):
    write(LIBRARY, "lib.h")
    assert not is_parsed(write(f'#include "lib.h"\n{code}\n', "user.cuh"))


def test_a_source_file_is_spared_only_if_its_headers_hold_no_operation(write):
    write(LIBRARY, "lib.h")
    write("int one();", "plain.h")
    assert is_parsed(write('#include "lib.h"', "a.cu"))
    assert not is_parsed(write('#include "plain.h"', "b.cu"))


def test_a_header_that_a_macro_names_is_read_and_watched_by_the_cache(write):
    path = write('#define NAME "lib.h"\n#include NAME\n__device__ void f() { lib::fixed<5>(); }')
    write(LIBRARY, "lib.h")
    assert [len(cudabuiltins.check(path).findings) for _ in range(2)] == [1, 1]
    write(LIBRARY.replace("load(0, N)", "load(0, N - 1)"), "lib.h")
    assert not cudabuiltins.check(path).findings
