"""Interrupts, killed workers and checks that run at once."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import margins
import pytest

from cudabuiltins.workers.pool import Job, Pool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it finds the workers through /proc")
CHECK = [
    sys.executable,
    "-m",
    "cudabuiltins",
    "check",
    margins.FIXTURES / "fail",
    "--format=json",
    "--jobs=2",
]


def heed_interrupts():
    """A shell's background job, and all that it starts, ignores them."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def start(*options):
    return subprocess.Popen(
        [*CHECK, *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=heed_interrupts,
    )


def family(leader):
    """The live processes that it started."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, group = stat.read_text().rpartition(")")[2].split()[:3]
            if int(group) == leader.pid != int(stat.parent.name) and state != "Z":
                found.append(int(stat.parent.name))
    return found


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def busy():
    process = start()
    wait_until(lambda: os.listdir(os.environ["CUDABUILTINS_CACHE_DIR"]))
    return process


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_leaves_no_process(how):
    process = busy()
    process.send_signal(how)
    output, errors = process.communicate(timeout=60)
    assert process.returncode not in (0, 1) and not output and b"Traceback" not in errors
    wait_until(lambda: not family(process))


@pytest.mark.parametrize("option", ["--help", "--arch=ampere"])
def test_a_check_that_ends_before_its_first_job_leaves_no_process(option):
    process = start(option)
    process.communicate(timeout=60)
    assert not family(process)


def test_a_killed_worker_costs_one_file_and_spoils_nothing():
    process = busy()
    os.kill(family(process)[0], signal.SIGKILL)
    [lost] = json.loads(process.communicate(timeout=120)[0])["unreadable"]
    assert process.returncode == 2 and "signal 9" in lost["message"]
    again = subprocess.run(CHECK, capture_output=True)
    assert again.stdout == subprocess.run([*CHECK, "--no-cache"], capture_output=True).stdout


def test_two_checks_at_once_agree():
    first, second = (each.communicate(timeout=120)[0] for each in [start(), start()])
    assert first == second == subprocess.run(CHECK, capture_output=True).stdout != b""


def test_a_worker_is_replaced_after_a_failure_or_a_large_job(tmp_path, monkeypatch):
    (tmp_path / "jobs.py").write_text("import os\ndef job(size):\n    b'x' * size\n    return os.getpid()\n")
    monkeypatch.syspath_prepend(tmp_path)
    sizes = [0, 0, 1100 << 20, 0, 5 << 30, 0]
    with closing(Pool(1)) as pool:
        a, b, large, c, failed, d = (result for _, result in pool.run("jobs:job", [Job((n,)) for n in sizes]))
    assert a == b == large and len({large, c, d}) == 3
    assert "limit of 4 GiB" in str(failed)
