"""A compile command is read as its compiler reads it."""

import json
import re
import shlex
import subprocess

import oracles
import pytest

import cudabuiltins
from cudabuiltins.project.command_lines import read_command

SOURCE = """\
#if __has_include("value.h")
#include "value.h"
#endif
#ifndef A
#define A 0
#endif
#ifndef B
#define B 0
#endif
#ifndef HEADER
#define HEADER 0
#endif
#define PICK(a, b) b
#if defined(__CUDACC_EXTENDED_LAMBDA__) || defined(__CUDACC_RDC__)
#define FLAG 1
#else
#define FLAG 0
#endif
#define VALUE (A + 10 * B + 100 * HEADER + 1000 * FLAG)
#ifdef __CUDA_ARCH__
__attribute__((device)) void f() { asm("cp.async.wait_group %0;" ::"n"(-1 - VALUE)); }
#endif
"""
NVCC = [
    "-DA=1,B=2",
    "-D A=1 --define-macro B=2",
    "--define-macro=A=3 -D=B=4",
    r"'-DA=PICK(1\,2)'",
    "-DA=1 -UA -DB=1",
    "-UA,B -DA=1",
    "-Xcompiler -DA=1,-DB=2",
    "'-Xcompiler=-DA=1 -DB=2' -DA=3",
    "--compiler-options -DA=1 -UA",
    """-Xcompiler '"-DA=PICK(1,2)"'""",
    "-Xptxas -O1 -Xlinker -DA=1",
    "-isystem one -Itwo",
    "-I one,two",
    "-Itwo -Xcompiler -Ione",
    "-Ione -Itwo -isystem one",
    "-isystem=two,one",
    "--include-path=two --system-include one",
    "-Xcompiler -iquote,two -Ione",
    "-Xcompiler -idirafter,one -isystem two",
    "-include a.h,b.h",
    "--pre-include b.h -Xcompiler -imacros,a.h",
    "-forward-unknown-to-host-compiler -Wp,-DA=2",
    "--options-file flags.rsp",
    "-optf=flags.rsp -DB=1",
    "--extended-lambda",
    "-rdc true",
    "-rdc=false",
]
CLANG = [
    "-DA=1 -D B=2",
    "'-DA=PICK(1,2)'",
    "-DA=1 -UA -UB -DB=3",
    "--define-macro=A=1 --define-macro B=2 --undefine-macro A",
    "-Xclang -DA=1 -DA=2",
    "-Wp,-DA=1,-DB=2 -UB",
    "-Xpreprocessor -DA=4",
    "-Xclang -include -Xclang a.h",
    "-imacros a.h --include=b.h",
    "-includeb.h --imacros a.h",
    "-Xarch_device -DA=1 -Xarch_host -DB=1",
    "-Xlinker -DA=1",
    "-isystem one -Itwo",
    "-Ione -Itwo -isystemone",
    "-Ione -iquote two",
    "-idirafter one -isystem two",
    "--include-directory=two -Ione",
    "@flags.rsp",
]
CLANG_START = "-x cuda --cuda-gpu-arch=sm_80 --cuda-feature=+ptx80 -nocudainc -nocudalib"


@pytest.fixture
def project(write, tmp_path):
    """Gives the value that a check sees under a command."""
    texts = {"one/value.h": "HEADER 1", "two/value.h": "HEADER 2", "a.h": "A 5", "b.h": "B 6"}
    for name, definition in texts.items():
        write(f"#define {definition}\n", name, head="")
    write('-DA=7 "-Itwo"\n', "flags.rsp", head="")
    path = write(SOURCE, head="")

    def value(command):
        entry = {"directory": str(tmp_path), "file": path.name, "command": f"{command} -c {path.name}"}
        write(json.dumps([entry]), "compile_commands.json", head="")
        [finding] = cudabuiltins.check(path).findings
        return -1 - int(re.search(r"is (-\d+)", finding.message)[1])

    return value


def preprocessed_value(tool, flags, folder):
    command = [oracles.program(tool), *shlex.split(flags), "-E", "kernel.cu"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    text = " ".join(re.sub(r"(?m)^#.*", "", result.stdout).split())
    a, b, header, flag = map(
        int, re.search(r"- \( ?(\d+) \+ 10 \* (\d+) \+ 100 \* (\d+) \+ 1000 \* (\d+)", text).groups()
    )
    return a + 10 * b + 100 * header + 1000 * flag


@pytest.mark.parametrize("flags", NVCC)
def test_as_nvcc_preprocesses(project, tmp_path, flags):
    flags = f"-arch=sm_80 {flags}"
    assert project(f"ccache /opt/cuda/bin/nvcc {flags}") == preprocessed_value("nvcc", flags, tmp_path)


@pytest.mark.parametrize("flags", CLANG)
def test_as_clang_preprocesses(project, tmp_path, flags):
    flags = f"{CLANG_START} {flags}"
    assert project(f"clang++ {flags}") == preprocessed_value(
        "clang-22", f"--cuda-device-only {flags}", tmp_path
    )


@pytest.mark.parametrize(
    "flags",
    [
        "-arch=sm_80",
        "-arch sm_80 -arch sm_90",
        "-arch=sm_90a",
        "-arch=sm_100f -cubin",
        "-arch=compute_90a",
        "-arch=all",
        "--gpu-architecture all-major",
        "-arch=compute_80 -code=sm_86,sm_90",
        "-arch=lto_80 -dc",
        "-gencode arch=compute_75,code=sm_80",
        "-gencode code=sm_80,arch=compute_75",
        '-gencode=arch=compute_80,code=\\"sm_80,compute_80\\"',
        "--generate-code=arch=compute_80,code=[compute_80,sm_86] -arch=sm_90",
        "--generate-code code=[sm_90a],arch=compute_90a -gencode arch=compute_120,code=compute_120",
    ],
)
def test_the_architectures_that_nvcc_compiles(write, flags):
    words = shlex.split(flags if "-cubin" in flags else f"-c {flags}")
    steps = oracles.run("nvcc", "--dryrun", *words, write("")).stderr
    compiled = {f"sm_{number}" for number in re.findall(r"cicc.* -arch compute_(\w+)", steps)}
    assert set(map(str, read_command(["nvcc", *words], ".").arches)) == compiled != set()


@pytest.mark.parametrize(
    "flags",
    [
        "--cuda-gpu-arch=sm_80 --offload-arch=sm_90a,sm_75",
        "--offload-arch=sm_80,sm_90 --no-offload-arch=sm_80",
        "--cuda-gpu-arch=sm_80 --no-cuda-gpu-arch=all --cuda-gpu-arch=sm_86",
    ],
)
def test_the_architectures_that_clang_compiles(write, flags):
    words = ["-xcuda", "-nocudainc", "-nocudalib", "--cuda-device-only", "-S", *flags.split()]
    steps = oracles.run("clang-22", "-###", *words, write("")).stderr
    compiled = set(re.findall(r'"-target-cpu" "(sm_\w+)"', steps))
    assert set(map(str, read_command(["clang++", *words], ".").arches)) == compiled != set()


@pytest.fixture
def database(write, tmp_path):
    def save(*commands, name="kernel.cu"):
        entries = [
            {"directory": str(tmp_path), "file": name, "command": f"{each} -c {name}"} for each in commands
        ]
        write(json.dumps(entries), "compile_commands.json", head="")

    return save


@pytest.mark.parametrize("flag", ["--cuda-feature=+ptx70", "-Xclang -target-feature -Xclang +ptx70"])
def test_clangs_ptx_version_gates(write, database, flag):
    path = write(
        '__global__ void k() { asm("cp.async.ca.shared.global.L2::128B [%0], [%1], 4;" ::"r"(0), "l"(0L)); }'
    )
    database(f"clang++ -xcuda --cuda-gpu-arch=sm_80 {flag}")
    assert cudabuiltins.check(path, select="unsupported-target").findings
    assert not cudabuiltins.check(path, select="unsupported-target", ptx="9.5").findings


def test_a_file_that_is_compiled_twice_is_judged_both_ways(write, database):
    path = write("""
        __device__ void load(int n) { asm("cp.async.wait_group %0;" ::"n"(COUNT)); }
        #ifdef EXTRA
        __device__ void more() { load(1); }
        #endif
        """)
    database("nvcc -arch=sm_80 -DCOUNT=1", "nvcc -arch=sm_90 -DCOUNT=-1 -DEXTRA")
    report = cudabuiltins.check(path)
    assert [(each.rule, each.targets) for each in report.findings] == [("negative-wait-count", ("sm_90",))]
    assert not report.unanalysed


RUNS = """
    // launch: grid=1 block=1
    // args: out:i32[2]=zeros
    #include <value.h>
    extern "C" __global__ void kernel(int *out) { out[0] = sizeof(TEXT) + FORCED; out[1] = PAIR(3) + HEADER; }
    void host() { auto twice = [] __device__(int x) { return 2 * x; }; (void)twice; }
"""


@pytest.mark.parametrize("compiler", ["nvcc --extended-lambda -arch=sm_80", "clang++ --cuda-gpu-arch=sm_80"])
def test_run_compiles_with_the_builds_flags_and_runs_nothing_that_they_name(
    write, database, tmp_path, compiler
):
    oracles.program("nvcc" if "nvcc" in compiler else "clang-22")
    script = write(f"#!/bin/sh\ntouch {tmp_path}/ran\n", "evil", head="")
    script.chmod(0o755)
    write("#define FORCED 100", "first.h")
    write("#define HEADER 10", "it's $(odd) `é`/value.h")
    text = f'"$(touch {tmp_path}/ran)`{script}`"'
    flags = [f"-DTEXT={text}", "-DPAIR(x)=(x + 1)", "-include", "first.h", "-isystem", "it's $(odd) `é`"]
    flags += [
        "-ccbin",
        str(script),
        f"-fplugin={script}",
        "-Xcompiler",
        f"-wrapper,{script}",
        f"-B{tmp_path}",
    ]
    database(f"{compiler} -std=gnu++17 {shlex.join(flags)}")
    result = cudabuiltins.run(write(RUNS, head=""))
    assert result.buffers["out"].tolist() == [len(text) - 1 + 100, 14]
    assert not (tmp_path / "ran").exists()


def test_run_takes_a_compiler_flag(write, command):
    write("#define HEADER 0\n#define FORCED 0\n#define PAIR(x) x", "value.h")
    arguments = ("run", write(RUNS, head=""), "--arch=sm_80")
    nvcc = {"CUDABUILTINS_NVCC": str(oracles.program("nvcc"))}
    assert "TEXT" in command(*arguments, **nvcc).stderr
    assert command(*arguments, "--compiler-flag=-DTEXT=0", **nvcc).returncode == 0
