"""`run` against the race checker `sentryward`, on the same PTX."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import Any

from measure import CUDABUILTINS, ROOT, Command, side_by_side, toolkit

from cudabuiltins.commands.request import header_of
from cudabuiltins.emulator.arguments import parse_arguments

KERNELS = ROOT / "fixtures/kernels"
#: How many of the kernels have a bug that a run can show, and how many have none.
BUGS, CLEAN = 22, 23
PEER_VERDICTS = {"race_free": "clean", "verified": "clean"}
PEER_VERDICTS |= dict.fromkeys(("not_wellsynced", "potential_race", "invalid_lifecycle"), "faulty")
_OUTCOMES = {(True, "faulty"): "bugs found", (True, "clean"): "bugs missed"}
_OUTCOMES |= {(False, "faulty"): "false alarms", (False, "clean"): "clean"}
_EMPTY = ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry kernel()\n{\nret;\n}\n"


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
            {"parameter": at, "type": each.kind.replace("i", "u"), "value": each.values[0]}
            for at, each in arguments
            if each.values
        ],
    }


def verdict_of(command: Command, key: str) -> str:
    report = json.loads(subprocess.run(command, capture_output=True, text=True).stdout)
    if report[key] == "invalid_input":
        sys.exit(f"the peer was described a launch that it cannot read: {report['diagnostics']}")
    return report[key]


def _commands(peer: Path, ptx: Path, header: dict[str, str]) -> list[Command]:
    settings = ptx.with_suffix(".json")
    settings.write_text(json.dumps(_peer_input(header)))
    options = [f"--{key}={header[key]}" for key in ("grid", "block", "smem")]
    options += (f"--arg={each}" for each in header["args"].split())
    return [
        [CUDABUILTINS, "run", ptx, *options, "--format=json"],
        [peer, ptx, "--input", settings, "--timeout", "10"],
    ]


def installed_peer() -> Path:
    peer = Path(sys.executable).with_name("sentryward")
    if not peer.exists():
        subprocess.run([sys.executable, "-m", "pip", "install", "-q", "sentryward==0.1.1"], check=True)
    return peer


def compare(folder: Path) -> bool:
    peer = installed_peer()
    tallies: dict[str, Counter[str]] = {"cudabuiltins": Counter(), "sentryward": Counter()}
    empty = folder / "empty.ptx"
    empty.write_text(_EMPTY)
    starts = _commands(peer, empty, {"grid": "1", "block": "32", "smem": "0", "args": ""})
    # For each tool in turn: its whole time on the kernels that both support, and that of as many starts.
    seconds = [0.0] * 4
    for name, label in json.loads((KERNELS / "labels.json").read_text()).items():
        if label["kind"] and not label["run"]:
            continue
        header, ptx = header_of((KERNELS / name).read_text()), folder / "kernel.ptx"
        subprocess.run(
            [toolkit() / "bin/nvcc", "-ptx", f"-arch={header['arch']}", "-o", ptx, KERNELS / name], check=True
        )
        ours, theirs = _commands(peer, ptx, header)
        verdicts = [verdict_of(ours, "verdict"), PEER_VERDICTS.get(verdict_of(theirs, "result"))]
        for tally, verdict in zip(tallies.values(), verdicts, strict=True):
            tally[_OUTCOMES.get((bool(label["kind"]), verdict), "unsupported")] += 1
        if verdicts[1]:
            costs = side_by_side(ours, theirs, *starts, rounds=1, statuses=range(256))
            seconds = [total + cost.seconds for total, cost in zip(seconds, costs, strict=True)]
    for (tool, tally), whole, start in zip(tallies.items(), seconds, seconds[2:], strict=False):
        print(f"{tool:13}{dict(sorted(tally.items()))}")
        print(f"  on the kernels that both support: {start:.2f} s to start, and {whole - start:.2f} s more")
    own = tallies["cudabuiltins"]
    print(
        f"{own['bugs found']} bugs found (target: {BUGS}), and {own['clean']} kernels clean (target: {CLEAN})"
    )
    is_quicker = seconds[0] - seconds[2] < seconds[1] - seconds[3]
    return is_quicker and own["bugs found"] >= BUGS and own["clean"] >= CLEAN
