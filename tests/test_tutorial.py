"""Every command of the tutorial shows what its comment says, in a fresh copy of the course."""

import re
import shlex

import margins
import oracles
import pytest

import cudabuiltins
from cudabuiltins.commands.course import write_course

TEXT = (margins.ROOT / "docs/tutorial.md").read_text()
LINES = [line for block in re.findall(r"```sh\n(.*?)```", TEXT, re.DOTALL) for line in block.splitlines()]
COMMANDS = [line.split("  # ") for line in LINES]
NO_COMPILERS = dict.fromkeys(("CUDABUILTINS_NVCC", "CUDABUILTINS_CLANG"), "/nonexistent")


@pytest.mark.parametrize(("line", "shown"), COMMANDS, ids=[line for line, _ in COMMANDS])
def test_command(line, shown, command, tmp_path):
    write_course(tmp_path)
    program, *arguments = shlex.split(line)
    if arguments[0] == "emit" and "--format" not in arguments:
        command(*arguments, **NO_COMPILERS)  # This prints the module, which the fixture verifies.
        arguments += ["--format", "rich"]  # As on a terminal.
    result = command(*arguments, **NO_COMPILERS)
    assert program == "cudabuiltins"
    assert shown in " ".join(result.stdout.replace("\u2502", "").split()), result.stdout + result.stderr
    assert result.returncode == bool(re.search(r"(error|warning)\[", result.stdout))


@pytest.mark.parametrize("name", ["one_copy", "pipeline", "mbarrier", "bulk", "tensor", "ring"])
def test_shipped_ptx_behaves_as_its_source(name, tmp_path):
    oracles.toolkit()
    write_course(tmp_path)
    fresh = tmp_path / "fresh.ptx"
    head, _, _ = (tmp_path / f"{name}.cu").read_text().partition("#include")
    arch = margins.options_in(head)["arch"]
    fresh.write_text(head + cudabuiltins.emit(tmp_path / f"{name}.cu", to="ptx", whole=True, arch=arch).text)
    kernels = re.findall(r"\.entry (\w+)", fresh.read_text())
    assert len(kernels) >= 4
    for kernel in kernels:
        runs = [cudabuiltins.run(path, kernel=kernel) for path in (fresh, tmp_path / f"{name}.ptx")]
        rules = [
            [(each.rule, [note.line for note in each.related if ".cu" in note.file]) for each in run.findings]
            for run in runs
        ]
        assert rules[0] == rules[1]


def test_the_command_keeps_a_students_changes(command, tmp_path):
    assert command("course", "leçons").returncode == 0
    (tmp_path / "leçons/copy.cu").write_text("// mine")
    (tmp_path / "leçons/edge.cu").unlink()
    again = command("course", "leçons")
    assert (again.returncode, again.stderr.count("Kept")) == (0, 1)
    assert (tmp_path / "leçons/copy.cu").read_text() == "// mine"
    assert (tmp_path / "leçons/edge.cu").exists()
    assert "refill-while-read" in (tmp_path / "leçons/pages/ring-no_acquire.html").read_text()
    assert command("course", "leçons/copy.cu").returncode == 2
