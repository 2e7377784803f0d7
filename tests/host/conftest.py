import json
import os
import shutil
import subprocess
import sys

import margins
import oracles
import pytest


@pytest.fixture(scope="session")
def builds(tmp_path_factory):
    """One cache for all these tests, so that each program is built once."""
    return tmp_path_factory.mktemp("builds")


class Ran:
    def __init__(self, done):
        self.status, self.output = done.returncode, done.stderr
        assert "a fault in cudabuiltins" not in done.stderr, done.stderr
        self.report = json.loads(done.stdout) if done.stdout else {}
        self.verdict = self.report.get("verdict")
        self.findings = self.report.get("findings", [])
        self.problems = [(each["rule"], each["line"]) for each in self.findings if each["severity"] != "note"]
        self.reasons = " ".join(each["reason"] for each in self.report.get("unanalysed", ()))

    def __repr__(self):
        return f"{self.status}\n{self.output}\n{self.report}"


@pytest.fixture
def environment(builds):
    return os.environ | {
        "CUDABUILTINS_CACHE_DIR": str(builds),
        "CUDABUILTINS_NVCC": str(oracles.program("nvcc")),
    }


@pytest.fixture
def run(tmp_path, environment):
    """Run a program in the test's folder, or with `fixtures=True` in that of the fixtures."""

    def run(*arguments, fixtures=False, stdin="", **variables):
        done = subprocess.run(
            [sys.executable, "-m", "cudabuiltins", "run", "--format=json", *map(str, arguments)],
            cwd=margins.FIXTURES / "programs" if fixtures else tmp_path,
            env=environment | variables,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=300,
        )
        return Ran(done)

    return run


@pytest.fixture
def demo(tmp_path):
    return shutil.copy(margins.FIXTURES / "demo/program.cu", tmp_path)
