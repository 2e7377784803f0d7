"""`run`, with all checks on: its speed beside a plain C loop, its growth, and its verdicts beside a peer's.

Name some of `speed`, `growth` and `peer` to run only those.
"""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from measure import CUDABUILTINS, ROOT, judged, medians, side_by_side, toolkit
from race_checkers import compare

import cudabuiltins
from cudabuiltins.emulator.arguments import parse_arguments

SPEED = ROOT / "fixtures/speed"
MATMUL = ROOT / "fixtures/kernels/matmul_128x128x32_s3.ptx"
HOPPER = ROOT / "fixtures/hopper/host_map_matmul_sm90.ptx"


def compiled(name: str, folder: Path, arch: str = "sm_80") -> Path:
    ptx = folder / f"{name}.ptx"
    subprocess.run(
        [toolkit() / "bin/nvcc", "-ptx", f"-arch={arch}", "-o", ptx, SPEED / f"{name}.cu"], check=True
    )
    return ptx


class Launch:
    """A timed `cudabuiltins.run`, from reading the PTX to the verdict. Its arrays are made beforehand."""

    def __init__(self, path: Path, args: str, **launch: Any) -> None:
        arguments = parse_arguments(args)
        values = {each.name: each.values[0] if each.values else each.buffer for each in arguments}
        for name, box in launch.pop("boxes", {}).items():
            values[name] = cudabuiltins.TensorMap(values[name], box, swizzle=128)
        self._run = partial(cudabuiltins.run, path, args=values, **launch)
        self.instructions = 0

    def __call__(self, jobs: int = 1) -> float:
        started = time.perf_counter()
        result = self._run(jobs=jobs)
        if result.verdict != "clean":
            sys.exit(f"{result.launch} is {result.verdict}")
        self.instructions = result.instructions
        return time.perf_counter() - started


def squares(kind: str, n: int) -> str:
    return f"a:{kind}[{n * n}]=random b:{kind}[{n * n}]=random c:f32[{n * n}]=zeros"


def hopper_matmul(n: int) -> Launch:
    """Triton hands each tensor's shape and strides over beside its map."""
    tensors = (
        f"{name}:f16[{n},{n}]=random {name}0:i32={n} {name}1:i32={n} {name}2:i64={n} {name}3:i64=1"
        for name in "abc"
    )
    boxes = {"a": (128, 64), "b": (64, 64), "c": (128, 64)}
    args = f"{' '.join(tensors)} k:i32={n} p=null q=null"
    return Launch(HOPPER, args, boxes=boxes, grid=(n // 128, n // 64), smem=73752)


def speed(folder: Path) -> bool:
    # Where its inner loop happens to lie can otherwise halve its speed.
    subprocess.run(
        ["cc", "-O2", "-falign-loops=64", "-o", folder / "product", SPEED / "product.c"], check=True
    )

    def loop(n: int) -> float:
        return float(subprocess.check_output([folder / "product", str(n)]).split()[0])

    sizes = "m:i32=1024 n:i32=1024 k:i32=1024 p=null q=null"
    launches = {
        "sgemm": Launch(
            compiled("sgemm", folder), f"{squares('f32', 512)} n:i32=512", grid=(32, 32), block=(16, 16)
        ),
        "matmul": Launch(MATMUL, f"{squares('f16', 1024)} {sizes}", grid=(8, 8), smem=32768),
        "hopper": hopper_matmul(1024),
        "scale": Launch(
            compiled("scale", folder), f"a:f32[{2**24}]=iota c:f32[{2**24}]=0", grid=2**16, block=256
        ),
        "roles": Launch(
            compiled("roles", folder, "sm_90"),
            "in:f32[8192]=random out:f32[8192]=0 n:i32=1000",
            grid=64,
            block=128,
        ),
    }
    met, sgemm = [], launches["sgemm"]
    for name, launch in launches.items():
        size, target = {"sgemm": (512, 30), "matmul": (1024, 2), "hopper": (1024, 2)}.get(name, (0, 0.5))
        one, two, peer = medians(launch, partial(launch, 2), partial(loop, size) if size else sgemm)
        rate = launch.instructions / one
        print(f"{name}: {one:.2f} s on one core, {rate / 1e6:.0f} million thread-instructions a second")
        if size:
            met.append(judged(f"times the C loop's {peer:.3f} s", one / peer, target))
        else:
            met.append(
                judged("times the rate of sgemm", rate / (sgemm.instructions / peer), target, at_least=True)
            )
        met.append(judged("times the speed on two cores", one / two, 1.7, at_least=True))
    return all(met)


def growth(folder: Path) -> bool:
    smooth, scale, met = compiled("smooth", folder), compiled("scale", folder), []

    def looping(steps: int) -> list[Any]:
        return [
            smooth,
            "--block=256",
            "--arg=in:f32[8192]=iota",
            "--arg=out:f32[256]=0",
            f"--arg=n:i32={steps}",
        ]

    def spread(n: int) -> list[Any]:
        return [scale, "--block=256", f"--grid={n // 256}", f"--arg=a:f32[{n}]=iota", f"--arg=c:f32[{n}]=0"]

    for what, arguments, count, bytes_each in (
        ("trip count", looping, 30_000, 0),
        ("grid", spread, 2**22, 8),
    ):
        commands = ([CUDABUILTINS, "run", "--jobs=1", *arguments(each)] for each in (count, 10 * count))
        small, large = side_by_side(*commands, rounds=3)
        added, buffers = large.megabytes - small.megabytes, 9 * count * bytes_each / 1e6
        print(f"ten times the {what}: {small.seconds:.2f} s to {large.seconds:.2f} s")
        met.append(judged("times the time", large.seconds / small.seconds, 10))
        met.append(
            judged(f"MB more than the {buffers:.0f} MB that the buffers add", round(added - buffers), 0)
        )
    args = "in:f32[8192]=iota out:f32[4096]=0 n:i32=2000"
    narrow, wide = medians(*(Launch(smooth, args, grid=4096 // each, block=each) for each in (128, 1024)))
    print(f"4,096 threads: {narrow:.2f} s in blocks of 128, {wide:.2f} s in blocks of 1,024")
    return judged("times the cost of a thread", wide / narrow, 1.5) and all(met)


if __name__ == "__main__":
    # A process inherits its parent's peak of memory, so growth is measured while that is small.
    parts = {"growth": growth, "speed": speed, "peer": compare}
    with TemporaryDirectory() as scratch:
        results = [part(Path(scratch)) for name, part in parts.items() if name in (sys.argv[1:] or parts)]
    sys.exit(not all(results))
