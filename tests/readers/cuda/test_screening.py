"""Which files are spared a parse. None that reaches an operation may be."""

from pathlib import Path

import pytest

import cudabuiltins
from cudabuiltins.model.options import Dialect
from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.scan.includes import includes_of
from cudabuiltins.readers.cuda.scan.screening import may_reach_operation
from cudabuiltins.workers.pool import Pool

LIBRARY = """
    namespace lib {
    __device__ inline void load(unsigned to, int n) {
      asm("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(to), "l"(0L), "r"(n));
    }
    // A long comment stands between two functions, as it does in most headers. They remain two
    // declarations, however many blanks it leaves between them.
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
    return may_reach_operation(includes_of(source, Dialect()))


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


CALLS = """
    #pragma once
    #include "lib.h"
    template <class T> __device__ void unused() {
    #ifndef OFF
      lib::load(0, 5);
    #endif
    }
"""


@pytest.fixture
def parses(monkeypatch):
    """The names of the files that get a job after the survey, with those of the headers that they cover."""
    seen, run = {}, Pool.run

    def watched(pool, name, jobs):
        for path, _, _, headers in (job.arguments for job in jobs):
            if headers is not None:
                seen[Path(path).name] = {Path(each).name for each in headers}
        return run(pool, name, jobs)

    monkeypatch.setattr(Pool, "run", watched)
    return seen


@pytest.mark.parametrize(
    ("user", "alone"),
    [
        ('#include "calls.h"', False),
        ('#include "lib.h"\n#if 0\n#include "calls.h"\n#endif', True),
        ('#define OFF\n#include "calls.h"', True),
        ('#include "calls.h"\nint n = ' + "(" * 200 + ";", None),
    ],
    ids=["included", "not included after all", "its call switched off", "a broken includer"],
)
def test_a_header_is_checked_within_an_includer_if_that_sees_its_calls(write, parses, user, alone):
    write(LIBRARY, "lib.h")
    write(CALLS, "calls.h")
    folder = write(user, "user.cu").parent
    for _ in range(2):  # The second comes from the cache.
        report = cudabuiltins.check(folder)
        assert [(Path(each.file).name, each.rule) for each in report.findings] == [
            ("calls.h", "oversized-src-size")
        ]
        assert report.files == 3
    assert parses["user.cu"] == {"calls.h"}
    assert alone in (None, "calls.h" in parses)


def test_headers_that_include_each_other_are_both_checked(write, parses):
    write(f"#pragma once\n{LIBRARY}", "lib.h")
    write(CALLS.replace("unused", "one") + '#include "b.h"', "a.h")
    folder = write(CALLS + '#include "a.h"', "b.h").parent
    assert [Path(each.file).name for each in cudabuiltins.check(folder).findings] == ["a.h", "b.h"]
    assert parses == {"a.h": {"b.h"}}


@pytest.mark.parametrize(
    "body",
    [
        "#if __CUDA_ARCH__ >= 900\nlib::load(0, 5);\n#endif",
        "#if __CUDA_ARCH__ < 900\nlib::load(0, 4);\n#else\nlib::fixed<5>();\n#endif",
        "#ifdef __CUDA_ARCH_FEAT_SM100_ALL\n" + "lib::twice(1);\n" * 200 + "T().go();\n#endif",
    ],
    ids=["if", "else", "a whole body"],
)
def test_a_call_that_only_another_target_compiles_is_followed(write, body):
    write(f"{LIBRARY}\ntemplate <class T> __global__ void kernel() {{\n{body}\n}}", "lib.h")
    user = '#include "lib.h"\ntemplate <int N> struct Go { __device__ void go() { lib::load(0, N); } };\n'
    path = write(user + "template __global__ void kernel<Go<5>>();")
    assert cudabuiltins.check(path, select="oversized-src-size").findings
    assert not cudabuiltins.check(path, select="oversized-src-size", arch="sm_80").findings


@pytest.mark.parametrize(
    "code",
    [
        "#include <bit>\nconstexpr int n = std::bit_ceil(5u);",
        "#include <type_traits>\nconstexpr int n = sizeof(std::remove_cvref_t<double &>);",
        "#include <iostream>\nconstexpr int n = std::max(sizeof(std::string_view) / 2, sizeof(char));",
        "#include <functional>\nconstexpr int n = sizeof(std::shared_ptr<int>);",
        "#include <concepts>\ntemplate <std::integral T> constexpr T v = 8;\nconstexpr int n = v<int>;",
        "#include <algorithm>\nconstexpr int n = [] { int a[2]; std::fill(a, a + 2, 8); return a[1]; }();",
    ],
)
def test_the_whole_cpp_library_is_there_for_code_that_uses_it(write, code):
    path = write(f"{LIBRARY}\n{code}\n__device__ void f() {{ lib::fixed<n>(); }}")
    assert [each.rule for each in cudabuiltins.check(path).findings] == ["oversized-src-size"]
