"""The limits count a job's own work, and not what else the machine is doing."""

from contextlib import closing

import pytest

from cudabuiltins.model.source import LARGE_SOURCE
from cudabuiltins.workers import limits, memory
from cudabuiltins.workers.pool import Job, Pool

JOBS = """
import os, signal, time
from cudabuiltins.workers.limits import start_step

def work(seconds, pause=0, size=0):
    start_step(size)
    end = time.process_time() + seconds
    while time.process_time() < end:
        sum(range(100_000))
        time.sleep(pause)
    return "done"

def interval():
    start = time.monotonic()
    time.sleep(2)
    return start, time.monotonic()

def die_once(mark):
    if not os.path.exists(mark):
        open(mark, "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    return "done"
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    (tmp_path / "limited_jobs.py").write_text(JOBS)
    monkeypatch.syspath_prepend(tmp_path)

    def results(name, jobs):
        with closing(Pool(2)) as pool:
            return [
                result
                for _, result in sorted(pool.run(f"limited_jobs:{name}", jobs), key=lambda each: each[0])
            ]

    return results


def test_time_off_the_cpu_does_not_count(run, monkeypatch):
    monkeypatch.setattr(limits, "STEP_SECONDS", 2.0)
    slow, endless = run("work", [Job((0.2, 0.05)), Job((60,))])
    assert slow == "done" and "2 seconds of CPU time" in str(endless)


def test_large_source_gets_longer(run, monkeypatch):
    monkeypatch.setattr(limits, "STEP_SECONDS", 1.0)
    assert run("work", [Job((2, 0, LARGE_SOURCE))]) == ["done"]


def test_a_heavy_job_waits_while_memory_is_short(run, monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: memory.HEAVY_BYTES)
    first, second = sorted(run("interval", [Job((), is_heavy=True)] * 2))
    assert first[1] <= second[0]


def test_heavy_jobs_run_together_while_there_is_room(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 2 * memory.HEAVY_BYTES)
    gate = memory.MemoryGate()
    with gate.reserving(memory.HEAVY_BYTES), gate.reserving(memory.HEAVY_BYTES):
        assert len(gate._reserved) == 2


def test_a_heavy_job_that_is_killed_runs_again_alone(run, tmp_path):
    assert run("die_once", [Job((tmp_path / name,), is_heavy=True) for name in "ab"]) == ["done", "done"]
