"""Programs from their sources, and programs that are built already."""

import json

import margins
import oracles
import pytest

LAX = ("wait-too-lax", 19)


def test_the_demo(run, demo):
    assert run(demo).status == 0
    ran = run("program.cu", "-DPENDING=2", "--timeline")
    assert (ran.status, ran.output, set(ran.problems)) == (1, "PASS\n", {LAX})
    assert ran.findings[0]["file"] == "program.cu" and any("fault" in each for each in ran.report["timeline"])
    assert run(demo, "--kernel=sum_tiles", "--arg=a:i32[1024]=0", "--arg=b:i32[128]=0").report["finished"]


def test_clang_builds_a_program_that_uses_the_builtins(run, write):
    oracles.program("clang-22")
    source = """
        __global__ void early(int *data) {
          __shared__ int tile[1];
          __nvvm_cp_async_ca_shared_global_4((SHARED void *)tile, (GLOBAL void *)data);
          data[1 + AT] = tile[0];
        }
        int main() { int *data; cudaMalloc(&data, 8); early<<<1, 1>>>(data); }
    """
    write("#define AT 0", "device.h", head="")
    head = '#ifdef __CUDA_ARCH__\n#include "device.h"\n#else\n#define AT 0\n#endif\n' + margins.SPACES
    assert run(write(source, head=head)).problems == [("read-before-wait", 11)]
    write("#define AT 1", "device.h", head="")
    assert ("buffer-overrun", 11) in run("kernel.cu").problems


SEVERAL = {
    "a.c": "int answer(void) { return 40; }",
    "b.cu": """
        #include <cstdio>
        __device__ int more = MORE;
        __device__ int next(int x) { printf("%d", x + more); return x; }
    """,
    "é/c d.cu": """
        #include <cstdio>
        __device__ int next(int);
        static __global__ void k(int x) { printf("!", next(x)); }
        void go(int x) { k<<<1, 1>>>(x); }
    """,
    "main.cpp": """
        #include <cuda_runtime.h>
        extern "C" int answer();
        void go(int);
        int main() { go(answer()); return cudaDeviceSynchronize(); }
    """,
}


def test_several_files_with_a_database_and_linked_device_code(run, write, tmp_path):
    for name, text in SEVERAL.items():
        write(text, name, head="")
    entry = {"directory": str(tmp_path), "file": "b.cu", "command": "nvcc -dc -DMORE=2 -arch=sm_86 b.cu"}
    (tmp_path / "compile_commands.json").write_text(json.dumps([entry]))
    ran = run("main.cpp", "a.c", "b.cu", "é/c d.cu")
    assert (ran.status, ran.output) == (0, "42!") and ran.report["launches"][0]["kernel"] == "k"


def test_a_build_is_cached_until_what_decided_it_changes(run, write, tmp_path):
    nvcc = write(
        f'#!/bin/sh\necho >> {tmp_path}/calls\nexec {oracles.program("nvcc")} "$@"\n', "nvcc", head=""
    )
    nvcc.chmod(0o755)
    write("#include <lib/status.h>\nint main() { return STATUS; }", "main.cpp", head="")
    write("#define STATUS 4", "late/lib/status.h", head="")
    (tmp_path / "early").mkdir()

    def status_and_calls():
        (tmp_path / "calls").write_text("")
        ran = run("main.cpp", "-Iearly", "-Ilate", CUDABUILTINS_NVCC=str(nvcc))
        return ran.status, len((tmp_path / "calls").read_text())

    assert [status_and_calls(), status_and_calls()] == [(4, 2), (4, 0)]
    write("#define STATUS 5", "late/lib/status.h", head="")
    assert status_and_calls() == (5, 2)
    write("#define STATUS 6", "early/lib/status.h", head="")
    assert status_and_calls() == (6, 2)


def test_a_librarys_call_is_named_and_fails(run, write):
    path = write(
        'extern "C" int cublasCreate_v2(void *);\nint main() { return cublasCreate_v2(0) == 0; }', head=""
    )
    for _ in ("cold", "cached"):
        ran = run(path, "--compiler-flag=-O1")
        assert (
            ran.status == 3
            and "`cublasCreate_v2`" in ran.reasons
            and ran.report["unanalysed"][0]["line"] == 2
        )


@pytest.mark.parametrize(
    ("source", "arguments", "words"),
    [
        ("void f();\nint main() { f(); }", [], "cannot link the program: "),
        ("int main() { oops; }", [], "oops"),
        ("int main() {}", ["absent.cu"], "absent.cu: no such file"),
        ("int main() {}", ["--grid=2", "--", "x"], "a launch is described for one file"),
        ("int main() {}", ["-o", "kernel.cu"], "it is an input"),
        ("int main() {}", ["--ignore=nothing"], "unknown rule"),
    ],
)
def test_what_cannot_run_gets_a_message(run, write, source, arguments, words):
    ran = run(write(source, head="").name, *arguments)
    assert ran.status == 2 and words in ran.output


def test_missing_tools(run, demo):
    ran = run(demo, PATH="")
    assert ran.status == 2 and "apt install g++" in ran.output
    assert "`absent` was not found" in run("--", "absent").output
    ran = run("--", "true")
    assert (ran.status, ran.reasons) == (3, "it launched no kernel")


@pytest.fixture
def build(tmp_path, demo):
    libraries = tmp_path / "lib"
    libraries.mkdir()
    (libraries / "libcudart.so").symlink_to(oracles.toolkit() / "lib/libcudart.so.13")

    def build(*flags):
        folders = (f"-L{libraries}", f"-L{oracles.toolkit()}/lib")
        oracles.succeed("nvcc", *folders, "-DPENDING=2", *flags, "-o", tmp_path / "app", demo)
        return "./app"

    return build


def test_a_built_program(run, build, tmp_path):
    rpath = f"-Xlinker=--disable-new-dtags,-rpath,{oracles.toolkit()}/lib"
    app = build("-cudart=shared", "-arch=sm_80", "-lineinfo", rpath)
    assert set(run("--", app).problems) == {LAX}
    ran = run("-o", "report.json", "--", "sh", "-c", "echo > /dev/null; ./app >&2 && ./app >&2")
    report = json.loads((tmp_path / "report.json").read_text())
    assert ran.status == 1 and report["findings"][0]["launch"]["count"] == 2
    assert "compute_75" in run("--arch=sm_75", "--", app).reasons


def test_a_built_program_with_no_line_table(run, build):
    finding = run("--", build("-cudart=shared", "-arch=sm_80")).findings[0]
    assert finding["file"] == "app.ptx" and "`-lineinfo`" in finding["related"][0]["message"]


def test_a_built_program_with_no_ptx(run, build):
    ran = run("--", build("-cudart=shared", "-gencode=arch=compute_80,code=sm_80"))
    assert ran.verdict == "incomplete" and "code=compute_80" in ran.reasons


def test_a_static_runtime(run, build):
    ran = run("--", build("-arch=sm_80"))
    assert ran.status == 2 and "`-cudart shared`" in ran.output
    ran = run("--", "sh", "-c", "./app")
    assert ran.verdict == "incomplete" and "`-cudart shared`" in ran.reasons
