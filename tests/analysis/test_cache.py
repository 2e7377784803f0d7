"""A cached answer never outlives what decided it, and the cache itself is never the cause of a failure."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

import cudabuiltins
from cudabuiltins.analysis import cache, checking, judging
from cudabuiltins.analysis.outcome import Outcome
from cudabuiltins.model.options import Options

WAIT = '__device__ void f() { asm("cp.async.wait_group %0;" ::"n"(COUNT)); }\n'


def is_faulty(path, **options):
    report = cudabuiltins.check(path, **options)
    assert not report.unanalysed
    return bool(report.findings)


def cache_files():
    return [path for path in Path(os.environ["CUDABUILTINS_CACHE_DIR"]).rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    "line",
    [
        '#include "count.h"',
        "#include <count.h>",
        '  # /* a */ include /* b */ "count.h"',
        "#\\\ninclude \\\n<count.h>",
        "%:include <count.h>",
        '#define NAME "count.h"\n#include NAME',
        "#define name <count.h>\n#include name",
        "#define HEADER(x) <x.h>\n#include HEADER(count)",
        "#define TEXT(x) #x\n#include TEXT(count.h)",
        "#define A <count.h>\n#define B A\n#include B",
        "#include FROM_OPTION",
        "#include <next.h>",
        "#if __has_include(<count.h>)\n#include <count.h>\n#endif",
        "#inc\\\nlude <count.h>",
    ],
)
def test_a_header_that_newly_shadows_another(write, tmp_path, line):
    write("#include_next <count.h>", "zeroth/next.h")
    write("#define COUNT 1", "second/count.h")
    write("", "first/other.h")
    path = write(f"{line}\n{WAIT}", "src/kernel.cu")
    options = {
        "include": [tmp_path / each for each in ("zeroth", "first", "second")],
        "define": "FROM_OPTION=<count.h>",
    }
    assert not is_faulty(path, **options)
    write("#define COUNT -1", "first/count.h")
    assert is_faulty(path, **options)


@pytest.mark.parametrize("test", ["__has_include(<flag.h>)", "__has_include(NAME)", "HAS(<flag.h>)"])
def test_a_header_that_is_only_asked_about(write, tmp_path, test):
    head = "#define NAME <flag.h>\n" + ("#define HAS(x) __has_include(x)\n" if "HAS" in test else "")
    path = write(f"{head}#if {test}\n#define COUNT -1\n#else\n#define COUNT 1\n#endif\n{WAIT}")
    assert not is_faulty(path, include=tmp_path)
    write("", "flag.h")
    assert is_faulty(path, include=tmp_path)


@pytest.mark.parametrize("variable", ["CPATH", "CPLUS_INCLUDE_PATH"])
def test_a_changed_search_path(write, tmp_path, monkeypatch, variable):
    path = write(f"#include <count.h>\n{WAIT}", "src/kernel.cu")
    for count in (1, -1):
        monkeypatch.setenv(variable, str(write(f"#define COUNT {count}", f"{count}/count.h").parent))
        assert is_faulty(path) == (count < 0)
    monkeypatch.delenv(variable)
    assert cudabuiltins.check(path).unanalysed


def test_an_unchanged_file_comes_from_the_cache(write, monkeypatch):
    cache._database.cache_clear()
    write("#define COUNT -1", "count.h")
    job = (
        frozenset(),
        True,
        str(write(f'#define NAME "count.h"\n#include NAME\n{WAIT}')),
        None,
        (Options(),),
        frozenset(),
    )
    first = checking.check_file(*job)
    monkeypatch.delattr(judging.Judge, "judge")
    assert checking.check_file(*job) == first and first.findings


@pytest.mark.parametrize("damage", [b"", b"noise" * 5000])
def test_a_damaged_cache_is_replaced(write, damage):
    path = write(f"#define COUNT -1\n{WAIT}")
    assert is_faulty(path) and cache_files()
    for file in cache_files():
        file.write_bytes(damage)
    assert is_faulty(path) and is_faulty(path)
    assert any(file.read_bytes().startswith(b"SQLite") for file in cache_files())


def test_a_failed_write_leaves_no_file(write):
    path = write("#define COUNT -1\n" + "".join(WAIT.replace("f()", f"f{n}()") for n in range(2000)))
    result = subprocess.run(
        [sys.executable, "-m", "cudabuiltins", "check", path, "--format=json"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000)),
        capture_output=True,
    )
    assert len(json.loads(result.stdout)["findings"]) == 2000
    assert all(file.name.startswith("cache.db") for file in cache_files())


def test_the_oldest_entries_go_when_the_cache_is_full(write, monkeypatch):
    cache._database.cache_clear()
    monkeypatch.setattr(cache, "MAX_BYTES", 500_000)
    path = str(write(""))
    entries = [cache.Entry(path, number, (), None) for number in range(100)]
    for entry in entries:
        entry.store(Outcome(covered={(os.urandom(20_000).hex(), 0)}))
    assert entries[0].load() is None and entries[-1].load() is not None
