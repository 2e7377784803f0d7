"""How often a file is parsed: as seldom as will still show its fault."""

import pytest

from cudabuiltins.analysis.judging import Judge
from cudabuiltins.model.options import Options
from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.clang.setup import Setup


def copy(size="n", hint=""):
    return f'asm("cp.async.ca.shared.global{hint} [%0], [%1], 4, %2;" ::"r"(0), "l"(0L), "r"({size}));'


LOAD = f"__device__ inline void load(int n) {{ {copy()} }}\n"
FAULT = "__global__ void kernel() { load(5); }\n"


@pytest.fixture
def parses(write, monkeypatch):
    """The target of each parse of a file, which must show its fault. Its folder is `src`."""
    seen, parse = [], Setup.parse
    monkeypatch.setattr(Setup, "parse", lambda setup: seen.append(str(setup.arch)) or parse(setup))

    def count(text, others=()):
        source = Source.read(str(write(text, "src/kernel.cu")))
        readings = Judge(source, frozenset(map(str, others))).judge([Options()])
        assert "oversized-src-size" in [each.rule for judged in readings for each in judged.verdict.findings]
        return seen

    return count


def only_for(condition, code):
    return f"\n#if {condition}\n{code}\n#endif\n"


def test_the_newest_target_that_is_wanted_reads_the_branches_of_older_ones(parses):
    body = only_for("__CUDA_ARCH__ >= 900", copy(5)) + only_for("__CUDA_ARCH__ >= 1000", copy(4))
    assert parses(f"__global__ void kernel() {{ {body} }}") == ["sm_80", "sm_100a"]


def test_an_older_target_is_read_if_the_newest_leaves_its_branch_out(parses):
    body = only_for("__CUDA_ARCH__ == 900", copy(5)) + only_for("__CUDA_ARCH__ >= 1000", copy(4))
    assert parses(f"__global__ void kernel() {{ {body} }}") == ["sm_80", "sm_100a", "sm_90a"]


def test_an_older_target_is_read_if_only_it_makes_the_call(parses):
    wrapper = f"__device__ inline void load(int n) {{ {only_for('__CUDA_ARCH__ >= 900', copy())} }}\n"
    body = only_for("__CUDA_ARCH__ == 900", "load(5);") + only_for("__CUDA_ARCH__ >= 1000", "load(4);")
    assert parses(f"{wrapper}__global__ void kernel() {{ {body} }}") == ["sm_80", "sm_100a", "sm_90a"]


@pytest.mark.parametrize("in_the_run", [False, True])
@pytest.mark.parametrize(
    ("older", "targets"),
    [(copy(), ["sm_80"]), ('asm("cp.async.commit_group;");', ["sm_80", "sm_90a"])],
    ids=["a variant", "another operation"],
)
def test_a_library_is_read_again_only_for_another_operation(parses, write, older, targets, in_the_run):
    newer = copy(hint=".L2::128B")
    body = only_for("__CUDA_ARCH__ >= 900", f"{newer}\n#else\n{older}")
    library = write(f"__device__ inline void load(int n) {{ {body} }}", "lib/load.h")
    write('#include "load.h"', "lib/all.h")
    assert parses(f'#include "../lib/all.h"\n{FAULT}', [library] * in_the_run) == targets


@pytest.mark.parametrize(
    ("header", "user", "count"),
    [
        ("inline void host() { std::shared_ptr<int> p; }", "", 1),
        ("template <class T> void host() { std::shared_ptr<T> p; }", "", 2),
        ("using Pointer = std::shared_ptr<int>;", "", 2),
        ("", "void host() { std::shared_ptr<int> p; }", 2),
        ("", "int size(); constexpr int n = size() + sizeof(std::size_t);", 1),
    ],
)
def test_the_whole_library_is_tried_only_for_an_error_that_it_might_mend(parses, write, header, user, count):
    other = write(f"#include <functional>\n{header}", "src/host.h")
    assert len(parses(f'#include "host.h"\n{user}\n{LOAD}{FAULT}', [other])) == count


def test_the_whole_library_is_tried_for_the_launch_in_a_header_that_is_not_in_the_run(parses, write):
    kernel = "template <int N> __global__ void kernel(int *) { load(N); }\n"
    launch = "inline void host() { std::shared_ptr<int> p; kernel<5><<<1, 1>>>(p.get()); }"
    write(f"#include <functional>\n{LOAD}{kernel}{launch}", "src/host.h")
    assert len(parses('#include "host.h"')) == 2


def test_an_undeclared_function_is_declared_if_it_cost_a_kernel_its_body(parses):
    kernel = "template <class T, int N> __global__ void kernel() { absent(T()); load(N); }\n"
    assert len(parses(LOAD + kernel + "template __global__ void kernel<int, 5>();")) == 2


def test_an_undeclared_function_is_left_if_something_else_broke_a_template(parses):
    broken = "template <class T> void odd() { T::nothing(); }\nvoid go() { absent(1); odd<int>(); }"
    assert len(parses(LOAD + FAULT + broken)) == 1
