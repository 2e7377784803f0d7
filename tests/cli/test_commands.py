"""The command line: exit statuses, formats and the terminal view."""

import contextlib
import dataclasses
import json
import os
import pty
import subprocess
import sys

import margins
import pytest

import cudabuiltins

CLEAN = "__device__ void f() { __nvvm_cp_async_wait_all(); }\n"
FAULTY = "__device__ void f() { __nvvm_cp_async_wait_all(1); }\n"
HIDDEN = f"#ifdef FAST\n{CLEAN}#endif\n"
DEMO = margins.FIXTURES / "demo"


@pytest.mark.parametrize(
    ("text", "options", "status"),
    [
        (CLEAN, [], 0),
        (FAULTY, [], 1),
        (FAULTY, ["--ignore", "too-many-arguments"], 0),
        (FAULTY, ["--select", "host-call,too-few-arguments"], 0),
        (FAULTY, ["--select", "too-many-arguments"], 1),
        (CLEAN, ["--arch", "sm_80", "--arch", "sm_75"], 1),
        (HIDDEN, [], 0),
        (HIDDEN, ["--require-complete"], 3),
        (HIDDEN, ["--require-complete", "-DFAST", "--std", "c++17", "--jobs", "1", "--no-cache"], 0),
    ],
)
def test_exit_status(write, command, text, options, status):
    assert command("check", write(text), *options).returncode == status


@pytest.mark.parametrize(
    "options",
    ["--arch=sm_81", "--ptx=7.9", "--std=c++18", "-D1x", "--select=host-cal", "--jobs=0", "--format=xml"],
)
def test_bad_option(write, command, options):
    result = command("check", write(CLEAN), options)
    assert (result.returncode, result.stdout) == (2, "")
    assert options.replace("-D", "=").partition("=")[2] in result.stderr
    assert "Traceback" not in result.stderr


def test_json_and_concise(write, command):
    write(FAULTY)
    data = json.loads(command("check", "kernel.cu", "--format", "json").stdout)
    place = {"file": "kernel.cu", "line": 3}
    assert (data["version"], data["unanalysed"]) == (1, [])
    assert data["findings"][0].items() >= (place | {"column": 48, "severity": "error", "related": []}).items()
    assert (
        data["sites"][0].items()
        >= (place | {"spelling": "builtin", "instruction": "cp.async.wait_all"}).items()
    )
    assert command("check", "kernel.cu", "--format", "concise").stdout == (
        "kernel.cu:3:48: error: too many arguments to function call, expected 0, have 1 "
        "[too-many-arguments]\n"
    )


def test_source_frame(write, command):
    write("__device__ void f() {\n\t/* é [bold] */ __nvvm_cp_async_wait_all(1 + 1);\n}\n", "[red] a.cu")
    assert command("check", "[red] a.cu").stdout.splitlines()[:7] == [
        "error[too-many-arguments]:",
        "  too many arguments to function call, expected 0, have 1",
        " --> [red] a.cu:4:42",
        "  |",
        "4 |     /* é [bold] */ __nvvm_cp_async_wait_all(1 + 1);",
        "  |                                             ^^^^^",
        "  = help: call it as `__nvvm_cp_async_wait_all()`",
    ]


@pytest.mark.parametrize(
    "arguments", [("check", margins.FIXTURES), ("emit", DEMO / "pipeline.cu", "--format=rich")]
)
def test_views_fit_80_columns_in_a_pipe(command, arguments):
    lines = command(*arguments).stdout.splitlines()
    assert len(lines) > 50
    assert [line for line in lines if len(line) > 80 and str(margins.ROOT) not in line] == []
    assert not any("\x1b" in line for line in lines)


def on_terminal(*arguments, **environment):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "cudabuiltins", *arguments]
    process = subprocess.Popen(
        command, stdout=terminal, env={"TERM": "xterm", "LANG": "C.UTF-8"} | environment
    )
    os.close(terminal)
    shown = b""
    with process, contextlib.suppress(OSError):  # Linux ends a terminal's output with an error.
        while chunk := os.read(screen, 4096):
            shown += chunk
    os.close(screen)
    return shown.decode()


def test_emit_is_rich_on_a_terminal_and_plain_in_a_pipe(command):
    coloured = on_terminal("emit", DEMO / "tile.cu")
    assert all(part in coloured for part in ("PTX", "implicit", "explicit", "\x1b[1;33m"))
    assert "33m" not in on_terminal("emit", DEMO / "tile.cu", NO_COLOR="1")
    assert command("emit", DEMO / "tile.cu").stdout == cudabuiltins.emit(DEMO / "tile.cu").text


def test_emit_to_a_file_spares_its_input(write, command, tmp_path):
    before = write(CLEAN).read_text()
    assert command("emit", "kernel.cu", "-o", "out.ll").returncode == 0
    assert "wait.all" in (tmp_path / "out.ll").read_text()
    assert command("emit", "kernel.cu", "-o", "./kernel.cu").returncode == 2
    assert (tmp_path / "kernel.cu").read_text() == before


def test_results_are_frozen(write):
    [finding] = cudabuiltins.check(write(FAULTY)).findings
    with pytest.raises(dataclasses.FrozenInstanceError):
        finding.line = 0


def test_python_files_of_the_checked_project_are_never_imported(write, tmp_path):
    write(CLEAN)
    (tmp_path / "ctypes.py").write_text("open('imported', 'w')")
    script = os.path.join(os.path.dirname(sys.executable), "cudabuiltins")
    assert subprocess.run([script, "check", "."], cwd=tmp_path, capture_output=True).returncode == 0
    assert not (tmp_path / "imported").exists()
