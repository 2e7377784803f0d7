"""`run` against the race checker `sentryward` on the same PTX, and its speed and growth on a matmul."""

import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from measure import CUDABUILTINS, ROOT, once, toolkit

import cudabuiltins
from cudabuiltins.emulator.arguments import parse_arguments
from cudabuiltins.emulator.launch import header_of

KERNELS = ROOT / "fixtures/kernels"
MATMUL = KERNELS / "matmul_128x128x32_s3.ptx"
#: How many of the kernels have a bug that a run can show, and how many have none.
BUGS, CLEAN = 22, 23
_VERDICTS = {"race_free": "clean", "verified": "clean"}
_VERDICTS |= dict.fromkeys(("not_wellsynced", "potential_race", "invalid_lifecycle"), "faulty")


def _peer_input(header: dict[str, str]) -> dict[str, Any]:
    arguments = list(enumerate(parse_arguments(header["args"])))
    sizes = {f"{name}_dim": [*map(int, header[name].split(",")), 1, 1][:3] for name in ("grid", "block")}
    pointer = {"type": "pointer", "space": "global"}
    return {
        "schema": "spverify.kernel-input/v1",
        "launch": sizes | {"dynamic_shared_bytes": int(header["smem"])},
        "declarations": [
            {"parameter": at, "object": each.name} | pointer for at, each in arguments if not each.values
        ],
        "arguments": [
            {"parameter": at, "type": each.kind.replace("i", "s"), "value": each.values[0]}
            for at, each in arguments
            if each.values
        ],
    }


def _timed(command: list[Any], key: str) -> tuple[str, float]:
    started = time.perf_counter()
    output = subprocess.run(command, capture_output=True, text=True).stdout
    return json.loads(output)[key], time.perf_counter() - started


def compare(folder: Path) -> bool:
    peer = Path(sys.executable).with_name("sentryward")
    if not peer.exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "sentryward==0.1.1"], check=True)
    tallies: dict[str, Counter[str]] = {"cudabuiltins": Counter(), "sentryward": Counter()}
    seconds = dict.fromkeys(tallies, 0.0)
    for name, label in json.loads((KERNELS / "labels.json").read_text()).items():
        if label["kind"] and not label["run"]:
            continue
        header, ptx, settings = (
            header_of((KERNELS / name).read_text()),
            folder / "kernel.ptx",
            folder / "input.json",
        )
        subprocess.run(
            [toolkit() / "bin/nvcc", "-ptx", f"-arch={header['arch']}", "-o", ptx, KERNELS / name], check=True
        )
        settings.write_text(json.dumps(_peer_input(header)))
        options = [f"--{key}={header[key]}" for key in ("grid", "block", "smem")]
        options += (f"--arg={each}" for each in header["args"].split())
        ours = _timed([CUDABUILTINS, "run", ptx, *options, "--format=json"], "verdict")
        verdict, took = _timed([peer, ptx, "--input", settings, "--timeout", "60"], "result")
        for tool, (found, spent) in zip(tallies, (ours, (_VERDICTS.get(verdict), took)), strict=True):
            outcomes = (
                {"faulty": "bugs found", "clean": "bugs missed"}
                if label["kind"]
                else {"faulty": "false alarms", "clean": "clean"}
            )
            tallies[tool][outcomes.get(str(found), "unsupported")] += 1
            seconds[tool] += spent * (verdict in _VERDICTS)
    for tool, tally in tallies.items():
        print(
            f"{tool:13}{dict(sorted(tally.items()))}; {seconds[tool]:.1f} s on the kernels that both support"
        )
    ratio = seconds["cudabuiltins"] / seconds["sentryward"]
    print(f"time ratio {ratio:.2f} (target: at most 3)")
    own = tallies["cudabuiltins"]
    print(
        f"{own['bugs found']} bugs found (target: {BUGS}), and {own['clean']} kernels clean (target: {CLEAN})"
    )
    return ratio <= 3 and own["bugs found"] >= BUGS and own["clean"] >= CLEAN


def _matmul(k: int, side: int = 128) -> list[str]:
    buffers = f"a:f16[{side * k}]=1 b:f16[{side * k}]=1 c:f32[{side * side}]=zeros"
    return f"{buffers} m:i32={side} n:i32={side} k:i32={k} p=null q=null".split()


def speed() -> bool:
    started = time.perf_counter()
    result = cudabuiltins.run(MATMUL, grid=(2, 2), smem=32768, args=_matmul(8192, 256))
    rate = result.instructions / (time.perf_counter() - started) / 1e6
    print(f"matmul 256 x 256 x 8192, {result.verdict}: {rate:.1f} million thread-instr./s (target: 10)")
    small, large = (
        once([CUDABUILTINS, "run", MATMUL, *(f"--arg={each}" for each in _matmul(k))]) for k in (2048, 20480)
    )
    for k, cost in ((2048, small), (20480, large)):
        print(f"whole process, K = {k}: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB")
    return rate >= 10 and large.seconds <= 11 * small.seconds


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        results = [compare(Path(scratch)), speed()]
    sys.exit(not all(results))
