"""No option loses a user's file."""

import os
import resource
import signal
import subprocess
import sys
import time

import margins
import numpy as np
import oracles
import psutil
import pytest

import cudabuiltins
from cudabuiltins.project import fixes
from cudabuiltins.project.writing import write_files

WAIT = '#include "count.h"\n__global__ void k() { asm("cp.async.wait_group %0;" ::"n"(COUNT)); }\n'
BROKEN = "__device__ void f() { __nvvm_cp_async_wait_all(1); }\n"
WIDE = """__device__ void f(SHARED void *d, GLOBAL void *s, long n) {
  __nvvm_cp_async_ca_shared_global_4(d, s, n & 3);
}
"""
DOUBLES = """.version 8.0
.target sm_80
.address_size 64
.extern .func absent();
.visible .entry k(.param .u64 data) {
  .reg .b64 %%at;
  ld.param.u64 %%at, [data];
  st.global.u32 [%%at], 7;
  %s
  ret;
}
"""


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("output", ["kernel.cu", "count.h", "deep.h", "link.h", "cudabuiltins.toml"])
def test_emit_does_not_replace_what_it_reads(write, command, tmp_path, output):
    write(WAIT)
    write('#define NAME "deep.h"\n#include NAME', "count.h")
    os.link(write("#define COUNT 1", "deep.h"), tmp_path / "link.h")
    write('arch = "sm_80"', "cudabuiltins.toml", head="")
    before = files_in(tmp_path)
    result = command("emit", "kernel.cu", "-o", output)
    assert (result.returncode, files_in(tmp_path)) == (2, before) and "is an input" in result.stderr


@pytest.mark.parametrize("options", [[], ["--whole", "--to=ptx"]])
def test_a_failed_emit_keeps_the_earlier_output(write, command, options):
    output = write("earlier", "out.txt", head="")
    result = command("emit", write(BROKEN), "-o", output, *options)
    assert (result.returncode, output.read_text()) == (1, "earlier") and "Did not write" in result.stderr


def test_two_buffers_are_not_saved_to_one_file(write, command):
    result = command("run", write(DOUBLES % "", "k.ptx", head=""), "--save=a=x.npy", "--save=b=./x.npy")
    assert result.returncode == 2 and "name one file" in result.stderr


def test_an_emit_with_unread_code_keeps_the_earlier_output(write, command):
    output = write("earlier", "out.ll", head="")
    result = command("emit", write(WAIT), "-o", output)
    assert (result.returncode, output.read_text()) == (3, "earlier")
    assert "could not be read" in result.stderr


@pytest.mark.parametrize(("end", "status"), [("st.global.u32 [%at+4096], 1;", 1), ("call absent, ();", 3)])
def test_a_stopped_run_saves_nothing(write, command, tmp_path, end, status):
    np.save(tmp_path / "a.npy", np.ones(4, np.int32))
    kernel = write(DOUBLES % end, "k.ptx", head="")
    before = files_in(tmp_path)
    result = command("run", kernel, "--block=1", "--arg=a=@a.npy", "--save=a=a.npy", "--save=a=new.npy")
    assert (result.returncode, files_in(tmp_path)) == (status, before)


def test_buffers_are_saved_all_or_none(write, command, tmp_path):
    np.save(tmp_path / "a.npy", np.ones(2, np.int32))
    arguments = (
        "run",
        write(DOUBLES % "", "k.ptx", head=""),
        "--block=1",
        "--arg=a=@a.npy",
        "--save=a=a.npy",
    )
    before = files_in(tmp_path)
    for wrong in ("--save=b=b.npy", "--save=a=absent/a.npy"):
        assert (command(*arguments, wrong).returncode, files_in(tmp_path)) == (2, before)
    assert command(*arguments).returncode == 0
    assert np.load(tmp_path / "a.npy").tolist() == [7, 1]


@pytest.mark.parametrize("links", [1, 2])
def test_a_write_that_fails_midway_leaves_the_file_whole(write, tmp_path, links):
    path = write("earlier", "out.txt", head="")
    if links == 2:
        os.link(path, tmp_path / "other.txt")
    before, limits = files_in(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(cudabuiltins.Error, match="too large"):
            write_files({str(path): b"x" * (2 << 20)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("named", [".", "lib/wide.h"])
@pytest.mark.parametrize("why", ["exclude", "ignores", "read-only"])
def test_fix_leaves_a_file_alone(write, command, tmp_path, why, named):
    header = write(WIDE, "lib/wide.h")
    write('#include "lib/wide.h"', head="")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    write('exclude = ["lib/"]' if why == "exclude" else "", "cudabuiltins.toml", head="")
    write("lib/" if why == "ignores" else "", ".gitignore", head="")
    header.chmod(0o444 if why == "read-only" else 0o644)
    result = command("check", named, "--fix")
    assert (result.returncode, "(int)" in header.read_text()) == (1, False) and why in result.stderr


def test_fix_keeps_links_and_owners(write, command, tmp_path):
    linked, owned = write(WIDE, "a.cu"), write(WIDE, "real/b.txt")
    os.link(linked, tmp_path / "a.txt")
    os.symlink(owned, tmp_path / "b.cu")
    owner = (1234, 5678) if os.geteuid() == 0 else (os.getuid(), os.getgid())
    os.chown(owned, *owner)
    assert command("check", ".", "--fix").returncode == 0
    assert "(int)" in (tmp_path / "a.txt").read_text() and "(int)" in owned.read_text()
    assert (owned.stat().st_uid, owned.stat().st_gid) == owner and (tmp_path / "b.cu").is_symlink()


def test_fix_never_writes_over_an_edit(write):
    early, late, _ = paths = [write(WIDE, f"{name}.cu") for name in "abc"]
    report = cudabuiltins.check(paths)
    changes, _ = fixes.plan(report, lambda path: None)
    early.write_text("edited before")

    def check_while_someone_edits():
        late.write_text("edited meanwhile")
        return cudabuiltins.check(paths)

    fixes.apply(changes, report, check_while_someone_edits)
    assert [path.read_text() for path in paths] == [
        "edited before",
        "edited meanwhile",
        margins.SPACES + WIDE,
    ]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_leaves_no_compiler_and_no_file(write, tmp_path, how):
    os.mkfifo(tmp_path / "endless.h")
    kernel = write('#include "endless.h"\n__global__ void k() {}')
    (scratch := tmp_path / "scratch").mkdir()
    process = subprocess.Popen(
        [sys.executable, "-m", "cudabuiltins", "run", kernel, "--arch=sm_80"],
        env=os.environ | {"TMPDIR": str(scratch), "CUDABUILTINS_NVCC": str(oracles.program("nvcc"))},
        preexec_fn=lambda: signal.signal(how, signal.SIG_DFL),
    )
    children, deadline = [], time.monotonic() + 60
    while not any(
        str(kernel) in (each.info["cmdline"] or ()) and each.info["name"] == "cc1plus" for each in children
    ):
        assert time.monotonic() < deadline
        children = list(psutil.process_iter(["name", "cmdline"], ad_value=()))
    compilers = [
        each for each in children if str(kernel) in (each.info["cmdline"] or ()) and each.pid != process.pid
    ]
    process.send_signal(how)
    assert process.wait(timeout=60) == 128 + how
    _, alive = psutil.wait_procs(compilers, timeout=10)
    assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == [] == list(scratch.iterdir())
