"""`run` against `sentryward`, on Triton's PTX for Hopper and Blackwell, and on its mutants."""

import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from measure import CUDABUILTINS, ROOT, Command, side_by_side
from race_checkers import PEER_VERDICTS, installed_peer, verdict_of

FOLDER = ROOT / "fixtures/hopper"
Entry = dict[str, Any]


def _argument(parameter: Entry, at: int, buffers: dict[str, Entry]) -> str:
    fields = parameter.get("tensor_map", parameter)
    if "buffer" not in fields:
        return f"p{at}:{parameter['dtype']}={parameter['scalar']}" if "scalar" in parameter else f"p{at}=null"
    buffer = buffers[fields["buffer"]]
    kind = "u8" if "e4m3" in buffer["dtype"] else buffer["dtype"]
    text = f"{fields['buffer']}:{kind}[{','.join(map(str, buffer['shape']))}]=0"
    if "box" not in fields:
        return text
    swizzle = fields["swizzle"][:-1] if fields["swizzle"].endswith("B") else 0
    return f"{text}|box={','.join(map(str, fields['box'][::-1]))}|swizzle={swizzle}"


def _peer_map(at: int, fields: Entry) -> Entry:
    size = {"f16": 2, "f32": 4}.get(fields["dtype"], 1)
    return {
        "parameter": at,
        "offset": 0,
        "object": fields["buffer"],
        "element_type": fields["dtype"] if size > 1 else "u8",
        "rank": len(fields["dims"]),
        "global_shape": fields["dims"],
        "coordinate_strides_bytes": [size, *fields["strides_bytes"]],
        "box_shape": fields["box"],
        "element_strides": [1] * len(fields["dims"]),
        "swizzle": fields["swizzle"].replace("NONE", "none"),
        "interleave": "none",
        "oob_fill": "zero",
    }


def _peer_input(kernel: Entry) -> Entry:
    parameters = list(enumerate(kernel["params"]))
    pointers = [
        (at, each.get("buffer", f"p{at}")) for at, each in parameters if {"buffer", "null"} & each.keys()
    ]
    return {
        "schema": "spverify.kernel-input/v1",
        "launch": {
            "grid_dim": kernel["grid"],
            "block_dim": [kernel["block"], 1, 1],
            "cluster_dim": kernel["cluster"],
            "dynamic_shared_bytes": kernel["dynamic_shared_bytes"],
        },
        "declarations": [
            {"parameter": at, "object": name, "type": "pointer", "space": "global"} for at, name in pointers
        ],
        "arguments": [
            {"parameter": at, "type": each["dtype"].replace("i", "u"), "value": each["scalar"]}
            for at, each in parameters
            if "scalar" in each
        ],
        "tma_descriptors": [
            _peer_map(at, each["tensor_map"]) for at, each in parameters if "tensor_map" in each
        ],
    }


def _commands(kernel: Entry, mutant: Entry | None, folder: Path) -> list[Command]:
    lines = (FOLDER / kernel["file"]).read_text().split("\n")
    if mutant:
        lines[mutant["line"] - 1] = mutant["becomes"]
    ptx, settings = folder / "kernel.ptx", folder / "input.json"
    ptx.write_text("\n".join(lines))
    settings.write_text(json.dumps(_peer_input(kernel)))
    buffers = {each["buffer"]: each for each in kernel["buffers"]}
    options = [f"--{key}={','.join(map(str, kernel[key]))}" for key in ("grid", "cluster")]
    options += [f"--block={kernel['block']}", f"--smem={kernel['dynamic_shared_bytes']}"]
    options += (f"--arg={_argument(each, at, buffers)}" for at, each in enumerate(kernel["params"]))
    return [
        [CUDABUILTINS, "run", ptx, *options, "--format=json"],
        [installed_peer(), ptx, "--input", settings, "--timeout", "10"],
    ]


def _verdicts(ours: Command, theirs: Command) -> tuple[str, str]:
    theirs_says = verdict_of(theirs, "result")
    return verdict_of(ours, "verdict"), PEER_VERDICTS.get(theirs_says, theirs_says)


def compare(folder: Path) -> bool:
    are_clean, of_mutants = [], Counter[tuple[str, str]]()
    print(f"{'':26}{'cudabuiltins':20}sentryward")
    for kernel in json.loads((FOLDER / "manifest.json").read_text()):
        commands = _commands(kernel, None, folder)
        verdicts, costs = _verdicts(*commands), side_by_side(*commands, rounds=1, statuses=range(256))
        cells = (f"{verdict}, {cost.seconds:.2f} s" for verdict, cost in zip(verdicts, costs, strict=True))
        print(f"{kernel['name']:26}{next(cells):20}{next(cells)}", flush=True)
        are_clean.append(verdicts[0] == "clean")
        for mutant in (each for each in kernel["mutants"] if each["effect"] != "wrong-result"):
            verdicts = _verdicts(*_commands(kernel, mutant, folder))
            of_mutants.update(zip(("cudabuiltins", "sentryward"), verdicts, strict=True))
    for (tool, verdict), count in sorted(of_mutants.items()):
        print(f"mutants that {tool} calls {verdict}: {count}")
    return all(are_clean) and all(
        verdict == "faulty" for tool, verdict in of_mutants if tool == "cudabuiltins"
    )


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        raise SystemExit(not compare(Path(scratch)))
