"""A rule, an instruction or a reader is added by editing only the files that docs/architecture.md names."""

import json
import os
import re
import shutil
import subprocess
import sys

import margins
import pytest

RULE = '''
from cudabuiltins.isa.operations import Role
from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Fault, Stage, rule


@rule(Severity.WARNING, Stage.VALUES, Role.PENDING)
def deep_wait(site, _):
    """A wait leaves many groups in flight."""
    if site.operands[0].value.expr.constant > 50:
        yield Fault("too deep", "wait for more")
'''
READER = """
from cudabuiltins.isa.operations import Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.expr import const
from cudabuiltins.model.site import INT, Function, Reading, Side, Spelling, Value
from cudabuiltins.readers.common.role_site import site_of_roles


class ToyReader:
    target = Target()

    def __init__(self, source):
        self.source = source

    def read(self):
        sites = []
        for number, line in enumerate(self.source.text.splitlines(), 1):
            span = self.source.span(0, 1)._replace(line=number)
            count = Value(line, span, INT, const(int(line.split()[0])), True)
            function = Function("toy", span, Side.DEVICE, emitted=True)
            operands = {Role.PENDING: [count]}
            sites.append(site_of_roles("cp.async.wait_group", operands, span, Spelling.TOY, function))
        return Reading(sites, sites, [], set())
"""


@pytest.fixture
def extended(tmp_path):
    """Edits a copy of the package, and gives the JSON of a check with it."""
    package = shutil.copytree(margins.ROOT / "cudabuiltins", tmp_path / "copy/cudabuiltins")
    sections = (margins.ROOT / "docs/architecture.md").read_text().split("\n## ")

    def check(heading, edits, folder):
        [section] = [each for each in sections if each.startswith(heading)]
        named = [re.sub("NAME", r"\\w+", name) for name in re.findall(r"`([\w/]+\.py)`", section)]
        for name, (pattern, replacement) in edits.items():
            assert any(re.fullmatch(each, name) for each in named), name
            path = package / name
            path.parent.mkdir(exist_ok=True)
            text, count = re.subn(pattern, replacement, path.read_text() if path.exists() else "", count=1)
            assert count == 1, name
            path.write_text(text)
        command = [sys.executable, "-m", "cudabuiltins", "check", folder, "--format=json"]
        result = subprocess.run(
            command, env=os.environ | {"PYTHONPATH": str(package.parent)}, cwd=folder, capture_output=True
        )
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    return check


def test_adding_a_rule(extended, write):
    path = write('__device__ void f() { asm("cp.async.wait_group 60;"); }', "input/a.cu")
    report = extended("Adding a rule", {"rules/static/deep_wait.py": ("", RULE)}, path.parent)
    assert [each["rule"] for each in report["findings"]] == ["deep-wait"]


@pytest.mark.parametrize("opcode", ["cp.async.flush_all", "griddepcontrol.wait"])
def test_adding_an_instruction(extended, write, opcode):
    path = write(f'__device__ void f() {{ asm("{opcode};"); }}', "input/a.cu")
    module = f".version 8.0\n.target sm_90\n.address_size 64\n.entry k() {{ {opcode}; ret; }}\n"
    write(module, "input/a.ptx", head="")
    edit = (r'( +yield Form\(")cp\.async\.wait_all(".*\n)', rf"\g<0>\g<1>{opcode}\2")
    report = extended("Adding an instruction", {"isa/forms.py": edit}, path.parent)
    assert [each["instruction"] for each in report["sites"]] == [opcode, opcode]
    assert report["findings"] == []


def test_adding_a_reader(extended, write):
    path = write("1\n-1\n-1 # cudabuiltins: ignore[negative-wait-count]\n", "input/a.toy", head="")
    edits = {
        "readers/toy/reader.py": ("", READER),
        "readers/languages.py": (
            r"LANGUAGES = \[",
            r'\g<0>Language((".toy",), rb"#[^\\n]*", "toy.reader:ToyReader"), ',
        ),
        "model/site.py": (r'    MLIR = "mlir"\n', r'\g<0>    TOY = "toy"\n'),
    }
    report = extended("Adding a reader", edits, path.parent)
    assert [(each["line"], each["rule"]) for each in report["findings"]] == [(2, "negative-wait-count")]
    assert {each["spelling"] for each in report["sites"]} == {"toy"}
