"""What SARIF readers and GitHub Actions are given."""

import json
import subprocess
import sys

import oracles
import pytest

FAULTY = "__device__ void f() { __nvvm_cp_async_wait_all(1); }\n"


def output_in(folder, *arguments):
    command = [sys.executable, "-m", "cudabuiltins", *map(str, arguments)]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return result.stdout + result.stderr * ("--format=sarif" not in arguments)


@pytest.mark.parametrize(
    ("folder", "path"), [("repo", "."), ("repo/src", "."), ("repo/docs", "../src"), (".", None)]
)
def test_paths_start_at_the_repository(write, tmp_path, folder, path):
    source = write(FAULTY, "repo/src/a.cu").parent
    write("damaged", "repo/src/b.ptx", head="")
    write("", "repo/docs/index.md")
    subprocess.run(["git", "init", "-q", tmp_path / "repo"], check=True)
    arguments = (tmp_path / folder, "check", path or source)
    [run] = json.loads(output_in(*arguments, "--format=sarif"))["runs"]
    entries = [*run["results"], *run["invocations"][0]["toolExecutionNotifications"]]
    uris = [each["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for each in entries]
    assert uris == ["src/a.cu", "src/b.ptx"]
    [rule] = run["tool"]["driver"]["rules"]
    assert len(rule["fullDescription"]["text"]) > len(rule["shortDescription"]["text"])
    lines = output_in(*arguments, "--format=github").splitlines()
    assert [line.split(",")[0] for line in lines[:2]] == ["::error file=src/a.cu", "::error file=src/b.ptx"]


@pytest.mark.parametrize("option", ["--format=concise", "--format=rich", "--diff"])
def test_no_file_name_starts_a_command(write, tmp_path, option):
    wide = "__device__ void g(SHARED void *d, GLOBAL void *s, long n) {"
    wide += "__nvvm_cp_async_ca_shared_global_4(d, s, n); }"
    for name in ("::error::a.cu", "  ::error::b.cu", "c\n::error::c.cu"):
        write(f"{wide}\n#if OFF\n{FAULTY}#endif", name)
    write(f'#include "{"x " * 30}{"::error::y " * 30}.h"\n__global__ void k() {{ absent(); }}', "d.cu")
    lines = output_in(tmp_path, "check", ".", option).splitlines()
    assert len(lines) > 5 and not any(line.lstrip().startswith("::") for line in lines)


def test_run_in_a_folder_with_accents(write, tmp_path):
    oracles.program("nvcc")
    kernel = "// args: out:i32[1]=zeros\n__global__ void k(int *out) { out[threadIdx.x + 4096] = 1; }\n"
    write(kernel, "données/kernel.cu", head="")
    shown = output_in(tmp_path, "run", "données/kernel.cu", "--arch=sm_80")
    assert "--> données/kernel.cu:2:" in shown and "out[threadIdx.x + 4096]" in shown
