"""What whole programs cost: their builds beside nvcc's own, a trivial launch, and a repeated one."""

import os
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import CUDABUILTINS, ROOT, judged, medians, once, toolkit

SMALL, LAUNCHES = ROOT / "fixtures/demo/program.cu", ROOT / "fixtures/speed/launches.cu"


def builds(folder: Path) -> bool:
    """A cold run also builds the stand-in runtime."""
    nvcc = os.environ["CUDABUILTINS_NVCC"]
    run = [CUDABUILTINS, "run", SMALL]

    def cold() -> float:
        with TemporaryDirectory() as cache:
            return once(["env", f"CUDABUILTINS_CACHE_DIR={cache}", *run]).seconds

    once(run)
    plain = [nvcc, "-arch=sm_80", f"-L{toolkit()}/lib", "-o", folder / "small", SMALL]
    peer, first, cached = medians(lambda: once(plain).seconds, cold, lambda: once(run).seconds)
    print(f"a small program: {peer:.2f} s for nvcc, {first:.2f} s cold, {cached:.2f} s cached")
    return judged("cold, times nvcc's build", first / peer, 1.5) & judged("cached", cached / peer, 0.33)


def seconds_printed(argument: str) -> list[float]:
    command = [CUDABUILTINS, "run", LAUNCHES, "--jobs=1", "-o", os.devnull, "--", argument]
    return list(map(float, subprocess.run(command, capture_output=True, check=True).stdout.split()))


def launches(_folder: Path) -> bool:
    times = seconds_printed("trivial")
    trip, same, new = (statistics.median(times[at::3]) / 2000 for at in range(3))
    print(f"a round trip: {1e6 * trip:.0f} us; a trivial launch: {1e6 * same:.0f} us, or {1e6 * new:.0f} us")
    met = judged("repeated, times a round trip", same / trip, 5) & judged("with new arguments", new / trip, 5)
    one, many = medians(lambda: seconds_printed("1")[0], lambda: seconds_printed("1000")[0])
    print(f"a long kernel: {one:.2f} s once, {many:.2f} s a thousand times")
    return judged("times one launch", many / one, 5) & met


if __name__ == "__main__":
    parts = {"builds": builds, "launches": launches}
    with TemporaryDirectory() as scratch:
        os.environ["CUDABUILTINS_NVCC"] = str(toolkit() / "bin/nvcc")
        os.environ["CUDABUILTINS_CACHE_DIR"] = scratch
        results = [part(Path(scratch)) for name, part in parts.items() if name in (sys.argv[1:] or parts)]
    sys.exit(not all(results))
