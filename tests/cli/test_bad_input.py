"""Bad input costs one file and gives one message. Files as people save them read like clean ones."""

import json
import os
import random

import margins
import pytest

import cudabuiltins
from cudabuiltins.workers import limits

FAULTY = "__device__ void f() { __nvvm_cp_async_wait_all(1); }\n"
WAIT = "__device__ void f(int n) { __nvvm_cp_async_wait_group(%s); }\n"

BAD = {
    "missing": (None, "no such file"),
    "noise": (random.Random(1).randbytes(5000), "binary"),
    "utf16": (FAULTY.encode("utf-16"), "UTF-16"),
    "long": ((WAIT % "+".join(["n"] * 200_000)).encode(), "too long|limit"),
    "deep": ((WAIT % ("-" * 200_000 + "n").replace("-", "- ")).encode(), "too long|limit"),
    "crash": (b"#pragma clang __debug parser_crash\n" + FAULTY.encode(), "crash"),
}


@pytest.mark.parametrize("kind", BAD)
def test_other_files_are_still_checked(kind, write, command, tmp_path):
    data, cause = BAD[kind]
    if data:
        (tmp_path / "bad.cu").write_bytes(data)
    result = command("check", "bad.cu", write(FAULTY), "--format", "json", "--jobs", "1")
    [message] = result.stderr.splitlines()
    assert result.returncode == 2
    assert message.startswith("error: bad.cu: ")
    assert any(words in message for words in cause.split("|"))
    assert len(json.loads(result.stdout)["findings"]) == 1


def test_hang_is_cut_short(write, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "IDLE_SECONDS", 4.0)
    os.mkfifo(tmp_path / "endless.h")
    paths = [write(f'#include "endless.h"\n{FAULTY}', "hangs.cu"), write(FAULTY)]
    with pytest.raises(cudabuiltins.Error, match=r"hangs\.cu: .* limit of 4 seconds") as raised:
        cudabuiltins.check(paths, jobs=1)
    assert len(raised.value.report.findings) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda path: cudabuiltins.check([]),
        lambda path: cudabuiltins.check(None),
        lambda path: cudabuiltins.check(path, arch="ampere"),
        lambda path: cudabuiltins.check(path, jobs=0),
        lambda path: cudabuiltins.emit(path, abi="gcc"),
        lambda path: cudabuiltins.emit(path, arch=["sm_80", "sm_90"]),
        lambda path: cudabuiltins.emit(path.parent),
        lambda path: cudabuiltins.emit(path.with_name("missing.cu")),
    ],
)
def test_the_api_raises_one_exception(write, call):
    with pytest.raises(cudabuiltins.Error):
        call(write(FAULTY))


SAVED = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "latin1": lambda data: data.replace(b"//", b"// caf\xe9"),
    "utf8": lambda data: data.replace(b"//", "// größe".encode()),
    "tabs": lambda data: data.replace(b"\n  ", b"\n\t\t"),
}


@pytest.mark.parametrize("how", SAVED)
def test_files_as_people_save_them(how, tmp_path):
    def places(folder):
        report = cudabuiltins.check(folder)
        return sorted(
            (each.rule, each.line, each.column, each.length, each.message) for each in report.findings
        )

    folder = tmp_path / "noyaux é [1]"
    folder.mkdir()
    for path in (margins.FIXTURES / "fail").iterdir():
        (folder / (path.stem + path.suffix.upper())).write_bytes(SAVED[how](path.read_bytes()))
    assert places(folder) == places(margins.FIXTURES / "fail") != []
