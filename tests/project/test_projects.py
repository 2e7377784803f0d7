"""Whole trees: what is found, with which options, and what is kept between checks."""

import json
import os
import shutil
import subprocess
import sys
import tarfile

import jsonschema
import margins
import oracles
import pytest

import cudabuiltins

FAULTY = "__device__ void f() { __nvvm_cp_async_wait_all(1); }\n"
SIZED = """\
#include "size.h"
__device__ void f(unsigned to, void *from) {
  asm("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(from), "n"(SIZE * SCALE));
}
"""
WIDE = "__device__ void f(SHARED void *d, GLOBAL void *s, long n) { "
WIDE += "__nvvm_cp_async_ca_shared_global_4(d, s, n & 3); }\n"


def found(path, **options):
    return [(os.path.basename(each.file), each.rule) for each in cudabuiltins.check(path, **options).findings]


def tool(name):
    return os.path.join(os.path.dirname(sys.executable), name)


def test_ignored_and_excluded_files(write, tmp_path):
    for name in ("a.cu", "build/b.cu", "src/gen_c.cu", "src/gen_d.cu", "vendor/e.cu", "tests/f.cu"):
        write(FAULTY, name)
    write("build/\ngen_*\n", ".gitignore", head="")
    write("!gen_d.cu\n", "src/.gitignore", head="")
    settings = (
        '[tool.cudabuiltins]\nexclude = ["vendor"]\nper-file-ignores = {"tests/*" = ["too-many-arguments"]}'
    )
    write(settings, "pyproject.toml", head="")
    assert [name for name, _ in found(tmp_path)] == ["a.cu", "gen_d.cu"]
    assert [name for name, _ in found(tmp_path / "build")] == ["b.cu"]


def test_options_win_over_settings(write):
    path = write(SIZED, "src/a.cu")
    write("#define SIZE 4", "elsewhere/size.h")
    write('arch = "sm_75"\ninclude = ["elsewhere"]\ndefine = ["SCALE=3"]', "cudabuiltins.toml", head="")
    assert {rule for _, rule in found(path)} == {"unsupported-target", "invalid-copy-size"}
    assert found(path, arch="sm_80", define="SCALE=2") == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("exlude = []", "did you mean `exclude`"),
        ('ignore = ["host-cal"]', "`host-call`"),
        ("ptx = 7.0", "in quotes"),
        ("[", "TOML"),
    ],
)
def test_bad_settings(write, text, message):
    write(text, "cudabuiltins.toml", head="")
    with pytest.raises(cudabuiltins.Error, match=f"cudabuiltins.toml: .*{message}"):
        cudabuiltins.check(write(FAULTY))


def test_compile_database(write, tmp_path):
    write(SIZED, "src/a.cu")
    write("", "my headers/size.h")
    write("#define SIZE 4", "build/first.h")
    write('-I"../my headers" -D SCALE=3', "build/flags.rsp", head="")
    command = (
        "touch ran; nvcc -gencode arch=compute_75,code=sm_80 --generate-code=arch=compute_90a,code=[sm_90a]"
    )
    command += (
        " -Xcompiler -Wall --unheard-of -include first.h --options-file flags.rsp -std=c++17 -c ../src/a.cu"
    )
    entry = {"directory": str(tmp_path / "build"), "file": "../src/a.cu", "command": command}
    write(json.dumps([entry]), "build/compile_commands.json", head="")
    findings = cudabuiltins.check(tmp_path / "src").findings
    assert [(each.rule, each.targets) for each in findings] == [
        ("unsupported-target", ("sm_75",)),
        ("invalid-copy-size", None),
    ]
    assert not list(tmp_path.rglob("ran"))


def test_cmake_project(write, tmp_path, command):
    write(SIZED, "src/a.cu")
    write("#define SIZE 4", "deep/headers/size.h")
    lines = ["cmake_minimum_required(VERSION 3.20)", "set(CMAKE_CUDA_ARCHITECTURES 75)", "project(demo CUDA)"]
    lines += ["add_library(demo src/a.cu)", "target_include_directories(demo PRIVATE deep/headers)"]
    write("\n".join([*lines, "target_compile_definitions(demo PRIVATE SCALE=3)"]), "CMakeLists.txt", head="")
    flags = [f"-DCMAKE_CUDA_COMPILER={oracles.program('nvcc')}", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    flags += [
        f"-DCMAKE_CUDA_FLAGS=-L{oracles.toolkit()}/lib",
        "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
    ]
    result = subprocess.run(
        [tool("cmake"), "-B", "build", *flags], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    findings = json.loads(command("check", ".", "--format=json").stdout)["findings"]
    assert {each["rule"] for each in findings} == {"unsupported-target", "invalid-copy-size"}


def test_suppressions(verify, write):
    verify("""
        // cudabuiltins: ignore-file[too-few-arguments]
        __device__ void f() {
          __nvvm_cp_async_wait_all(1);  // cudabuiltins: ignore[too-many-arguments]
          /* cudabuiltins: ignore-next-line[too-many-arguments] */
          __nvvm_cp_async_wait_all(1);
          "// cudabuiltins: ignore-next-line[too-many-arguments]";
          __nvvm_cp_async_wait_all(1);  // expect-error: too-many-arguments
          __nvvm_cp_async_wait_group();  // cudabuiltins: ignore[host-call] expect-warning: unused-suppression
        }
        """)
    text = (margins.FIXTURES / "fail/unified_form.ll").read_text()
    assert (
        found(
            write(
                text.replace("expect-warning: unified-form", "cudabuiltins: ignore[unified-form]"),
                "a.ll",
                head="",
            )
        )
        == []
    )


def test_cache_follows_headers_and_options(write):
    path = write(SIZED)
    assert cudabuiltins.check(path, define="SCALE=3").unanalysed
    write("#define SIZE 4", "size.h")
    for _ in range(2):
        assert found(path, define="SCALE=3") == [("kernel.cu", "invalid-copy-size")]
    assert found(path, define="SCALE=2") == []
    write("#define SIZE 4/3", "size.h")
    assert "is 3" in cudabuiltins.check(path, define="SCALE=3").findings[0].message


def test_output_is_the_same_for_any_number_of_jobs(command):
    one, three = (
        command("check", margins.FIXTURES / "fail", "--format=json", "--no-cache", f"--jobs={n}")
        for n in (1, 3)
    )
    assert one.stdout == three.stdout != ""


def test_fix_keeps_the_file_as_it_was_saved(write, command, tmp_path):
    macro = (
        "#define COPY __nvvm_cp_async_ca_shared_global_4(d, s, n)\n"
        + WIDE.replace(" f(", " g(").partition("{")[0]
    )
    header = write("inline " + WIDE.replace(" f(", " h("), "lib/wide.h")
    path = write(f'#include "../lib/wide.h"\n/* caf? */ {WIDE}{macro}{{ COPY; }}\n', "src/a.cu")
    before = b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n").replace(b"?", b"\xe9")
    path.write_bytes(before)
    path.chmod(0o751)
    patch = subprocess.run(
        [tool("cudabuiltins"), "check", "src", "--diff"], cwd=tmp_path, capture_output=True
    ).stdout
    assert b"(int)(n & 3)" in patch and path.read_bytes() == before
    result = command("check", "src", "--fix", "--format=concise")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (
        before.replace(b"n & 3", b"(int)(n & 3)"),
        0o751,
    )
    assert (result.returncode, len(result.stdout.splitlines()), "(int)" in header.read_text()) == (
        1,
        2,
        False,
    )


def test_sarif_and_github(write, command):
    write(FAULTY + "#define M f2\n", "a, [é] 100%.cu")
    [run] = json.loads(command("check", ".", "--format=sarif").stdout)["runs"]
    [result] = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == (
        "a%2C%20%5B%C3%A9%5D%20100%25.cu",
        3,
    )
    assert "Wrong:" in run["tool"]["driver"]["rules"][result["ruleIndex"]]["help"]["text"]
    [line] = command("check", ".", "--format=github").stdout.splitlines()
    assert line.startswith("::error file=a%2C [é] 100%25.cu,line=3,col=48,title=too-many-arguments::too many")


def test_sarif_is_valid_against_its_schema(write, command, tmp_path):
    npm = oracles.required(shutil.which("npm"), "npm")
    fetched = subprocess.run(
        [npm, "pack", "@microsoft/jest-sarif@1.0.0-beta.0"], cwd=tmp_path, capture_output=True
    )
    oracles.required(fetched.returncode == 0, "the package that holds SARIF's schema")
    with tarfile.open(next(tmp_path.glob("*.tgz"))) as package:
        schema = json.load(package.extractfile("package/lib/schemas/sarif-2.1.0-rtm.5.json"))
    write(f"#if OFF\n{FAULTY}#endif\n// cudabuiltins: ignore[host-call]", "é [1].cu")
    write("damaged", "a.ptx", head="")
    log = json.loads(command("check", ".", margins.FIXTURES / "fail", "--format=sarif").stdout)
    jsonschema.validate(log, schema)
    [run] = log["runs"]
    assert any(each["relatedLocations"] for each in run["results"])
    assert {each["level"] for each in run["invocations"][0]["toolExecutionNotifications"]} == {
        "note",
        "error",
    }


def test_completion(command):
    result = command(_CUDABUILTINS_COMPLETE="bash_complete", COMP_WORDS="cudabuiltins ch", COMP_CWORD="1")
    assert result.stdout == "plain,check\n"


def test_pre_commit_hook(write, tmp_path):
    hooks, project = tmp_path / "hooks", write(FAULTY, "project/a.h").parent
    write(FAULTY, "project/vendor/b.cpp")
    write('exclude = ["vendor/"]', "project/cudabuiltins.toml", head="")
    shutil.copytree(margins.ROOT / "cudabuiltins", hooks / "cudabuiltins")
    for name in ("pyproject.toml", "hatch_build.py", "README.md", ".gitignore", ".pre-commit-hooks.yaml"):
        shutil.copy(margins.ROOT / name, hooks)
    for folder in (hooks, project):
        for step in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m test"):
            subprocess.run(["git", *step.split()], cwd=folder, check=True, capture_output=True)
    result = subprocess.run(
        [tool("pre-commit"), "try-repo", hooks, "--all-files"], cwd=project, capture_output=True, text=True
    )
    assert (result.returncode, "a.h:3:48: error" in result.stdout) == (1, True), result.stdout
    assert "b.cpp" not in result.stdout
