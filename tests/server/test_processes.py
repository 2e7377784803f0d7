"""Runs on saving, stale work, crashes and the server's own end."""

import json
import os
import signal
import subprocess
import sys

import margins
import psutil
import pytest
from editor import PATIENCE, editor_for, until

in_session = pytest.mark.asyncio(loop_scope="session")

LAX = (margins.FIXTURES / "demo/lax_wait.ptx").read_text()
ENDLESS = LAX.replace("block=64", "grid=1000000000 block=64").replace("wait_group 2", "wait_group 0")
FAULTY = "__device__ void f() { __nvvm_cp_async_wait_group(-1); }\n"
RULE = "negative-wait-count"
PROGRAM = """
    #include <cstdio>
    #include <cuda_pipeline.h>
    __global__ void kernel(const int *in, int *out) {{
      __shared__ int tile[64];
      __pipeline_memcpy_async(&tile[threadIdx.x], &in[threadIdx.x], 4);
      __pipeline_commit();
      __pipeline_wait_prior(0);
      out[threadIdx.x] = tile[63 - threadIdx.x];
    }}
    int main() {{ fclose(fopen("{}", "w")); }}
"""


def children(editor, word):
    found = []
    for child in editor.server.children():
        try:
            found += [child] if word in " ".join(child.cmdline()) else []
        except psutil.Error:
            continue
    return found


async def blocked_worker(editor, write, tmp_path):
    """Open a file whose header is a pipe, and wait until libclang reads from it. It never gets to the end."""
    os.mkfifo(tmp_path / "pipe.h")
    path = write(FAULTY, "blocked.cu")
    await editor.open(path)
    editor.type(path, f'#include "pipe.h"\n{FAULTY}')

    def writing_end():
        try:
            return os.fdopen(os.open(tmp_path / "pipe.h", os.O_WRONLY | os.O_NONBLOCK), "wb")
        except OSError:
            return None

    pipe = await until(writing_end)
    [worker] = children(editor, "workers.worker")
    return path, worker, pipe


@in_session
async def test_saving_runs_the_kernel(editor, write):
    path = write(LAX, "lax.ptx", head="")
    assert await editor.open(path) == []
    editor.save(path)
    [fault] = await editor.shows(path, "wait-too-lax")
    assert fault.related_information
    assert await editor.edit(path, LAX.replace("wait_group 2", "wait_group 1")) == []
    editor.save(path)
    await until(lambda: any("Verdict: clean" in each.message for each in editor.client.log_messages))
    await editor.edit(path, LAX.replace("block=64", "blocks=64"))
    editor.save(path)
    [failure] = await editor.shows(path, None)
    assert failure.message.startswith("not run: unknown launch setting 'blocks=64'")


@in_session
async def test_host_code_never_runs(editor, write, tmp_path):
    program = PROGRAM.format(tmp_path / "trace")
    plain = write(program, "plain.cu", head="")
    described = write(program, head="// launch: block=64\n// args: in:i32[64]=iota out:i32[64]=zeros\n")
    for path in (plain, described):
        await editor.open(path)
        editor.save(path)
    await editor.shows(described, "read-without-barrier")
    assert editor.shown(plain) == [] and not children(editor, "run_process")
    assert not (tmp_path / "trace").exists()


@in_session
async def test_edit_stops_a_run(editor, write):
    path = write(ENDLESS, "endless.ptx", head="")
    await editor.open(path)
    editor.save(path)
    [run] = await until(lambda: children(editor, "run_process"))
    run.suspend()
    await editor.edit(path, LAX)
    await until(lambda: not run.is_running())
    assert editor.shown(path) == []


@in_session
async def test_edit_stops_a_stale_check(editor, write, tmp_path):
    path, worker, pipe = await blocked_worker(editor, write, tmp_path)
    with pipe:
        worker.suspend()  # A stopped worker is never taken to be blocked, so only the edit can end it.
        assert await editor.edit(path, FAULTY.replace("-1", "0")) == []
    assert not worker.is_running()


@in_session
async def test_crash_costs_one_result(editor, write, tmp_path):
    other = write(FAULTY, "other.cu")
    await editor.open(other)
    path, worker, pipe = await blocked_worker(editor, write, tmp_path)
    with pipe:
        worker.send_signal(signal.SIGALRM)  # libclang does not catch this one, so the process dies at once.
        [failure] = await editor.shows(path, None)
    assert failure.message.startswith("not checked: the process that read it crashed")
    await editor.shows(other, RULE)
    assert [each.code for each in await editor.edit(path, FAULTY)] == [RULE]


@in_session
async def test_ending_leaves_no_process(write, tmp_path, capfd):
    path = write(ENDLESS, "endless.ptx", head="")
    async with editor_for(sys.executable, "-m", "cudabuiltins", "server", cwd=tmp_path) as editor:
        await editor.open(path)
        editor.save(path)
        started = await until(lambda: children(editor, "run_process")) + children(editor, "workers.worker")
    assert [each.is_running() for each in started] == [False, False]
    assert "Traceback" not in capfd.readouterr().err


def framed(body):
    return b"Content-Length: %d\r\n\r\n%s" % (len(body), body)


@pytest.mark.parametrize("end", ["input", "signal"])
def test_bad_message_is_survived_and_the_end_is_quiet(tmp_path, end):
    pipe = subprocess.PIPE
    command = [sys.executable, "-m", "cudabuiltins", "server"]
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=tmp_path) as server:
        request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"capabilities": {}}}
        server.stdin.write(framed(b"{not json") + framed(json.dumps(request).encode()))
        server.stdin.flush()
        length = int(server.stdout.readline().removeprefix(b"Content-Length:"))
        while server.stdout.readline().strip():
            pass
        offered = json.loads(server.stdout.read(length))["result"]["capabilities"]
        server.stdin.close() if end == "input" else server.terminate()
        assert server.wait(PATIENCE) == (0 if end == "input" else 143)
        assert server.stdout.read() == b""
        assert b"Traceback" not in server.stderr.read()
    providers = {name for name in offered if name.endswith("Provider")} - {"executeCommandProvider"}
    assert providers == {"hoverProvider", "inlayHintProvider", "codeActionProvider"}


def test_unknown_rule_is_bad_usage(command):
    result = command("server", "--ignore=no-such-rule")
    assert (result.returncode, result.stdout) == (2, "")
    assert "unknown rule 'no-such-rule'" in result.stderr
