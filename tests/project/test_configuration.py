"""Which files are checked, and which settings each gets."""

import os
import re
import subprocess

import margins
import pytest

import cudabuiltins
from cudabuiltins.readers.cuda.scan.header_search import nearest_folders
from cudabuiltins.readers.languages import SUFFIXES
from cudabuiltins.toolchain import toolkit, tools

FAULTY = "__device__ void f() { __nvvm_cp_async_wait_all(1); }\n"
AMPERE = '__global__ void k() { asm("cp.async.wait_all;"); }\n'
PTX = """.version %s
.target %s
.visible .entry k() { .reg .b64 %%a; cp.async.ca.shared.global.L2::128B [%%a], [%%a], 4; }
"""


def git(folder, *arguments):
    identity = (
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "-c",
        "protocol.file.allow=always",
    )
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True).stdout


def rules(paths, **options):
    return [each.rule for each in cudabuiltins.check(paths, **options).findings if each.severity == "error"]


def faulty_files(path):
    return {os.path.relpath(each.file, path) for each in cudabuiltins.check(path).findings}


@pytest.mark.parametrize(
    "ignores",
    [
        {".gitignore": "*_gen.cu\n!\nbuild\\"},
        {".gitignore": "*\n!*/\n!*.cu"},
        {".gitignore": "gen/**\n!gen/b.cu"},
        {".gitignore": "*_gen.cu", "src/.gitignore": "!kernels/"},
        {".git/info/exclude": "gen/\na.cu"},
        {".gitignore": "src"},
    ],
)
def test_git_decides_what_is_ignored(write, tmp_path, ignores):
    for name in ("a.cu", "gen/b.cu", "gen/c.cu", "src/kernels/d_gen.cu", "src/tracked_gen.cu"):
        write(FAULTY, name)
    git(tmp_path, "init")
    git(tmp_path, "add", "src/tracked_gen.cu")
    for name, text in ignores.items():
        write(text, name, head="")
    assert faulty_files(tmp_path) == set(
        git(tmp_path, "ls-files", "-co", "--exclude-standard", "*.cu").decode().split()
    )


def test_a_nested_checkout_has_its_own_ignores_and_runs_no_command(write, tmp_path):
    for name in ("a.cu", "inner/b.cu", "inner/c.cu"):
        write(FAULTY, name)
    for folder in (tmp_path, tmp_path / "inner"):
        git(folder, "init")
        git(folder, "add", "[ab].cu")
        git(folder, "config", "core.fsmonitor", f"touch {tmp_path}/ran")
    write("c.cu", "inner/.gitignore", head="")
    assert faulty_files(tmp_path) == {"a.cu", "inner/b.cu"}
    assert not (tmp_path / "ran").exists()


def test_a_folder_that_git_ignores_is_checked_if_it_is_named(write, tmp_path):
    git(tmp_path, "init")
    write("build/", ".gitignore", head="")
    write(FAULTY, "build/deep/a.cu")
    assert faulty_files(tmp_path / "build") == {"deep/a.cu"}
    assert faulty_files(tmp_path / "build/deep") == {"a.cu"}


@pytest.mark.parametrize(
    "text",
    [
        '[tool.cudabuiltins]\narch = "sm_75"',
        '[tool]\ncudabuiltins = { arch = ["sm_75"] }',
        '[tool]\ncudabuiltins.arch = ["sm_75"]',
        "[ tool . 'cudabuiltins' ]\narch = ['sm_75']",
        'tool = { "\\u0063udabuiltins" = { arch = "sm_75" } }',
    ],
)
def test_settings_in_any_spelling(write, text):
    write(text, "pyproject.toml", head="")
    write("not [ valid", "src/pyproject.toml", head="")
    assert rules(write(AMPERE, "src/a.cu")) == ["unsupported-target"]


def test_a_files_settings_do_not_depend_on_the_others(write, tmp_path):
    write('arch = "sm_75"', "old/cudabuiltins.toml", head="")
    write('ignore = ["too-many-arguments"]', "lax/cudabuiltins.toml", head="")
    write(
        '[{"directory": ".", "file": "a.cu", "command": "nvcc -arch=sm_75 a.cu"}]',
        "built/compile_commands.json",
        head="",
    )
    files = [
        write(AMPERE, "old/a.cu"),
        write(FAULTY, "lax/a.cu"),
        write(AMPERE, "built/a.cu"),
        write(FAULTY, "a.cu"),
    ]
    alone = {finding for file in files for finding in cudabuiltins.check(file).findings}
    assert len(alone) == 3
    assert set(cudabuiltins.check(files).findings) == alone == set(cudabuiltins.check(tmp_path).findings)


def test_a_named_file_finds_the_headers_of_its_repository(write, tmp_path):
    write("#define COUNT -1", "libs/core/include/count.h")
    path = write(
        '#include <count.h>\n__device__ void f() { asm("cp.async.wait_group %0;" ::"n"(COUNT)); }', "src/a.cu"
    )
    git(tmp_path, "init")
    git(tmp_path, "add", ".")
    assert [each.rule for each in cudabuiltins.check(path).findings] == ["negative-wait-count"]


def test_a_project_under_usr_src_is_a_project(monkeypatch):
    present = {"/usr/src/app/include", "/usr/src/app/include/mine.h", "/usr/include", "/usr/include/theirs.h"}
    monkeypatch.setattr(os.path, "exists", present.__contains__)
    monkeypatch.setattr(os.path, "isdir", lambda path: path in present and path.endswith("include"))
    assert nearest_folders("mine.h", "/usr/src/app/kernels", ()) == ("/usr/src/app/include",)
    assert nearest_folders("theirs.h", "/usr/src/app/kernels", ()) == ()


def test_a_selected_rule_wins_over_every_setting(write):
    text = 'ignore = ["too-many-arguments"]\nper-file-ignores = {"*.cu" = ["too-many-arguments"]}'
    write(text, "cudabuiltins.toml", head="")
    assert rules(write(FAULTY)) == [] != rules(write(FAULTY), select="too-many-arguments")


@pytest.mark.parametrize(
    ("stated", "settings", "options", "is_refused"),
    [
        (("7.0", "sm_80"), "", {}, True),
        (("7.0", "sm_80"), "", {"ptx": "9.5"}, False),
        (("7.4", "sm_80"), 'ptx = "7.0"', {}, True),
        (("7.4", "sm_80"), 'ptx = "7.0"', {"ptx": "9.5"}, False),
        (("7.0", "sm_80"), 'ptx = "8.0"', {}, True),
        (("8.0", "sm_75"), 'arch = "sm_90"', {}, True),
        (("8.0", "sm_75"), "", {"arch": "sm_90"}, False),
    ],
)
def test_only_an_option_overrides_a_modules_own_target(write, stated, settings, options, is_refused):
    write(settings, "cudabuiltins.toml", head="")
    assert rules(write(PTX % stated, "a.ptx", head=""), **options) == ["unsupported-target"] * is_refused


def test_force_exclude_holds_for_named_files(write, command):
    write('exclude = ["vendor/"]', "cudabuiltins.toml", head="")
    write("", "vendor/lib/cudabuiltins.toml", head="")
    write(FAULTY, "vendor/lib/a.cu")
    assert command("check", "vendor/lib/a.cu").returncode == 1
    assert command("check", "vendor/lib/a.cu", "--force-exclude").returncode == 0


def test_the_hook_takes_every_suffix():
    pattern = re.search(r"files: (.*)", (margins.ROOT / ".pre-commit-hooks.yaml").read_text())[1]
    assert {f".{each}" for each in re.search(r"\\\.\((.*)\)", pattern)[1].split("|")} == SUFFIXES.keys()


def test_the_compiler_and_the_headers_come_from_one_toolkit(write, tmp_path, monkeypatch):
    for name in ("include/cuda_runtime.h", "include/driver_types.h", "bin/nvcc"):
        write("", f"home/{name}").chmod(0o755)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "home"))
    assert tools.find("nvcc") == str(tmp_path / "home/bin/nvcc")
    assert toolkit.installed_headers.__wrapped__() == (str(tmp_path / "home/include"),)
