import json
import os
import subprocess
import sys
import textwrap

import llvmlite.binding as llvm
import margins
import pytest

import cudabuiltins
from cudabuiltins.codegen.module import PREVIEW, UNIFIED


@pytest.fixture(autouse=True)
def _own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("CUDABUILTINS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(autouse=True)
def _verified_modules(monkeypatch):
    """Whatever a test previews must pass LLVM's verifier too."""
    emit = cudabuiltins.emit

    def verified(path, **options):
        emitted = emit(path, **options)
        if (
            options.get("to", "llvm") == "llvm"
            and options.get("abi") != "unified"
            and not options.get("whole")
        ):
            llvm.parse_assembly(emitted.text).verify()
        return emitted

    monkeypatch.setattr(cudabuiltins, "emit", verified)


def _verify_printed(output):
    """Verify the LLVM module that `emit` printed, by itself or in JSON, if it printed one."""
    text = json.loads(output).get("text", "") if output.startswith("{") else output
    if text.startswith(f"; {PREVIEW}") and UNIFIED not in text:
        llvm.parse_assembly(text).verify()


@pytest.fixture
def write(tmp_path):
    """Save a kernel. `SHARED` and `GLOBAL` are defined on its first two lines."""

    def save(text, name="kernel.cu", head=margins.SPACES):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(head + textwrap.dedent(text).lstrip("\n"))
        return path

    return save


@pytest.fixture
def verify(write):
    """Check a kernel against the verdicts in its margin, and return the report."""
    return lambda text, name="kernel.cu", **options: margins.verify(write(text, name), **options)


@pytest.fixture
def command(tmp_path):
    """Run the command in the test's folder."""

    def run(*arguments, **environment):
        result = subprocess.run(
            [sys.executable, "-m", "cudabuiltins", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | {"COLUMNS": "80", "FORCE_COLOR": ""} | environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        if arguments and arguments[0] == "emit":
            _verify_printed(result.stdout)
        return result

    return run
