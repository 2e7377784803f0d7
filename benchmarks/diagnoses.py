"""Plants faults in pipelines of CUTLASS and FlashInfer, and judges what `run` says of each.

Name some pipelines to try only those, with no timing. The programs are kept under build/, as building them
takes most of the time.
"""

import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from building import FOLDERS, SOURCE, alarms_in, built, report_of, run_command
from measure import ROOT, judged, side_by_side
from planting import Fault, Pipeline, faults_in

PROGRAMS = ROOT / "benchmarks/pipelines"


class Subject(NamedTuple):
    name: str
    #: The file that gets the faults. If it is a header, the program is `name` in `PROGRAMS`.
    file: Path
    pipeline: Pipeline
    arguments: str = ""


def multistage(
    name: str, header: str, commits: tuple[int, int], waits: tuple[int, int], drain: int
) -> Subject:
    """CUTLASS has several that are written alike."""
    file = SOURCE / "include/cutlass" / header
    lines = file.read_text().split("\n")
    wrap = next(at for at, line in enumerate(lines, 1) if "smem_read_stage_idx == " in line)
    end = next(at for at, line in enumerate(lines, 1) if at > wrap and "smem_read_stage_idx = 0" in line)
    stage = (wrap, end - 1, *_SHORT_RING)
    return Subject(name, file, Pipeline(commits, waits, ((commits[1], waits[1]),), (stage,), drains=(drain,)))


def attention(name: str, header: str, pipeline: Pipeline) -> Subject:
    return Subject(name, FOLDERS[2] / "flashinfer/attention" / header, pipeline)


_SHORT_RING = ("Base::kStages", "(Base::kStages - 1)")
_NEXT_STAGE = ("stage_idx * bdz", "(stage_idx ^ 1) * bdz")
_NEXT_ITER = ("(iter % num_smem_stages)", "((iter + 1) % num_smem_stages)")
SUBJECTS = [
    Subject(
        "gemm",
        SOURCE / "include/cutlass/gemm/threadblock/mma_multistage.h",
        Pipeline((434, 580), (489,), ((580, 583),), ((254, 257, *_SHORT_RING),), drains=(665,)),
    ),
    multistage("planar", "gemm/threadblock/mma_planar_complex_multistage.h", (475, 572), (482, 575), 634),
    multistage("reduction", "gemm/threadblock/mma_with_reduction_multistage.h", (378, 479), (385, 482), 533),
    multistage("convolution", "conv/threadblock/implicit_gemm_multistage.h", (352, 479), (359, 482), 527),
    Subject(
        "cute",
        SOURCE / "examples/cute/tutorial/sgemm_sm80.cu",
        Pipeline(
            (147, 287),
            (240, 274),
            (),
            (
                (285, 285, "smem_pipe_write", "smem_pipe_read"),
                (146, 146, "k_pipe)", "0)"),
                (286, 286, "smem_pipe_write", "0"),
            ),
        ),
        "128 128 768 T N",
    ),
    attention(
        "decode",
        "decode.cuh",
        Pipeline(
            (299, 308, 337, 356),
            (320, 340),
            ((337, 340),),
            (
                (324, 324, *_NEXT_STAGE),
                (331, 331, *_NEXT_STAGE),
                (343, 343, *_NEXT_STAGE),
                (350, 350, *_NEXT_STAGE),
            ),
            (327, 345),
            (362,),
        ),
    ),
    attention(
        "merge",
        "cascade.cuh",
        Pipeline((309, 337), (320,), (), ((323, 323, *_NEXT_ITER), (330, 330, *_NEXT_ITER)), (328,), (339,)),
    ),
    attention(
        "prefill",
        "prefill.cuh",
        Pipeline((2773, 2864, 2875, 2971, 3027), (2886, 2972), ((2971, 2972),), (), (2946, 3005), (3030,)),
    ),
]

#: What a finding says, as its rule and its help, when it names each kind.
_SYNC = r"`[^`]*sync[^`]*`"
SAYINGS = {
    "lax count": r"make the wait at",
    "missing wait": r": put `[^`]*wait",
    "missing commit": r": put `[^`]*(commit|fence)[^`]*` (after|before the wait at [^;]*every)",
    "commit after wait": r"move the commit at",
    "missing barrier after wait": rf"put {_SYNC} after the wait",
    "barrier before wait": r"move the barrier at",
    "missing barrier before refill": rf"refill-while-read: put {_SYNC} between",
    "wrong stage": r"^wrong-stage",
}
_TIMED = ("missing commit", "wrong stage")
#: Why a fault goes unreported, by its pipeline, its kind and its line.
MISSES = {
    "no copy is in flight after the loop, as the last ones are predicated off": [
        *(("gemm", "missing wait", 665), ("planar", "missing wait", 634), ("reduction", "missing wait", 533)),
    ],
    "the last copies only fill zeros into bytes that nothing uses again": [
        *(("decode", "missing wait", 362), ("merge", "missing wait", 339), ("prefill", "missing wait", 3030)),
    ],
    "each thread reads only what it has copied itself": [
        *(("merge", "missing barrier after wait", 321), ("merge", "barrier before wait", 320)),
    ],
    "the copies join the next group, which is waited for in time": [("prefill", "missing commit", 2773)],
}


def program_of(subject: Subject, text: str) -> Path:
    source = subject.file if subject.file.suffix == ".cu" else PROGRAMS / f"{subject.name}.cu"
    return built(subject.name, source, "80", changed={subject.file: text})


def alarms_of(subject: Subject, text: str) -> list[dict[str, Any]]:
    return alarms_in(report_of(program_of(subject, text), subject.arguments))


def signature(finding: dict[str, Any]) -> tuple[str, str, int]:
    return finding["severity"], finding["rule"], finding["related"][0]["line"] if finding["related"] else 0


@cache
def own_findings(subject: Subject) -> list[tuple[str, str, int]]:
    """Those with no fault planted.

    FlashInfer's prefill kernel lacks a `__syncwarp()` where it writes its output.
    """
    return list(map(signature, alarms_of(subject, subject.file.read_text())))


def grade(subject: Subject, fault: Fault) -> list[str]:
    """What holds of its findings. Anything short of all is printed."""
    report = report_of(program_of(subject, fault.text), subject.arguments)
    alarms = [each for each in alarms_in(report) if signature(each) not in own_findings(subject)]
    case = (subject.name, fault.kind, fault.line)
    if not alarms:
        why = next((why for why, cases in MISSES.items() if case in cases), "UNEXPLAINED")
        notes = {each["rule"] for each in report["findings"] if each["severity"] == "note"}
        print(f"{case}: not found, as {why}; notes: {sorted(notes)}", flush=True)
        return [why]
    first = alarms[0]
    places = (first, *(at for at in first["related"] if at["message"] != "it also affects"))
    shown = {at["line"] for at in places if Path(at["file"]).name == subject.file.name}
    lines = fault.text.split("\n")
    # A statement is shown at its first line.
    shown |= {line + 1 for line in shown if lines[line - 1].endswith(("(", ","))}
    shown |= {line + 1 for line in shown if lines[line - 1].endswith(",")}
    holds = {
        "found": True,
        "one finding": len(alarms) == 1,
        "named": bool(re.search(SAYINGS[fault.kind], f"{first['rule']}: {first['help']}")),
        "shown": not shown.isdisjoint(fault.places),
    }
    if not all(holds.values()):
        lacks = ", ".join(f"not {name}" for name, is_so in holds.items() if not is_so)
        print(f"{case}: {lacks}: {[(each['rule'], each['help']) for each in alarms[:3]]}", flush=True)
    return [name for name in holds if holds[name]] + ["named and shown"] * (holds["named"] and holds["shown"])


def slowdown(subject: Subject, fault: Fault) -> float:
    programs = [program_of(subject, text) for text in (subject.file.read_text(), fault.text)]
    clean, faulty = side_by_side(
        *(run_command(each, subject.arguments) for each in programs), rounds=1, statuses=(0, 1)
    )
    return faulty.seconds / clean.seconds


def main(names: list[str]) -> bool:
    subjects = [each for each in SUBJECTS if each.name in (names or [each.name])]
    cases = [(each, fault) for each in subjects for fault in faults_in(each.file.read_text(), each.pipeline)]
    with ThreadPoolExecutor(2) as pool:
        known = {
            each.name: found for each, found in zip(subjects, pool.map(own_findings, subjects), strict=True)
        }
        print(f"With no fault: {known}", flush=True)
        counts = Counter(name for grades in pool.map(lambda case: grade(*case), cases) for name in grades)
    print(f"Of {len(cases)} faults of {len({fault.kind for _, fault in cases})} kinds: {dict(counts)}")
    met = [not any(known[name] for name in known if name != "prefill"), "UNEXPLAINED" not in counts]
    for name in ("one finding", "named and shown"):
        met.append(judged(f"{name}, of those found", counts[name] / counts["found"], 0.9, at_least=True))
    if names:
        return all(met)
    timed = {(subject.name, fault.kind): (subject, fault) for subject, fault in cases}
    slowest = max((slowdown(*case) for key, case in timed.items() if key[1] in _TIMED), default=1)
    return all([*met, judged("the slowest faulty run, against the clean one", slowest, 5)])


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1:]))
