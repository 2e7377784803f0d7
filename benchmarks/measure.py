"""Times whole processes, and finds the tools that the benchmarks compare with."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
CUDABUILTINS = str(Path(sys.executable).with_name("cudabuiltins"))
ROUNDS = 5
Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process


def once(command: Command, statuses: Sequence[int] = (0,)) -> Cost:
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in statuses:
        sys.exit(f"{command[0]} ended with status {process.returncode}")
    return Cost(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6)


def side_by_side(*commands: Command, rounds: int, statuses: Sequence[int] = (0,)) -> list[Cost]:
    """Each command's median time and peak memory. They take turns, after one round to warm up."""
    table = [[once(command, statuses) for command in commands] for _ in range(rounds + 1)][1:]
    return [
        Cost(statistics.median(cost.seconds for cost in column), max(cost.megabytes for cost in column))
        for column in zip(*table, strict=True)
    ]


def medians(*timers: Callable[[], float]) -> list[float]:
    """They take turns, so that the machine's load falls on all alike."""
    table = [[timer() for timer in timers] for _ in range(ROUNDS)]
    return [statistics.median(column) for column in zip(*table, strict=True)]


def judged(what: str, value: float, target: float, *, at_least: bool = False) -> bool:
    is_met = value >= target if at_least else value <= target
    print(
        f"  {what}: {value:.2f} (target: at {'least' if at_least else 'most'} "
        f"{target}){'' if is_met else ', MISSED'}"
    )
    return is_met


def toolkit() -> Path:
    spec = find_spec("nvidia")
    if not (spec and spec.submodule_search_locations):
        sys.exit("this needs NVIDIA's wheels: pip install '.[nvcc]'")
    return Path(spec.submodule_search_locations[0], "cu13")


def clang_flags(scratch: Path, arch: str = "sm_80") -> list[str]:
    """What makes Clang read CUDA with the toolkit's headers."""
    (scratch / "curand_mtgp32_kernel.h").touch()  # Clang's wrapper wants it, and the wheels leave it out.
    return [
        *("-xcuda", f"--cuda-gpu-arch={arch}", f"--cuda-path={toolkit()}", "-nocudalib"),
        *("-Xclang", "-target-sdk-version=12.9", "--cuda-feature=+ptx88", "-w"),
        *(f"-I{scratch}", f"-I{toolkit()}/include/cccl"),
    ]
