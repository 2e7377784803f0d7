"""Plants faults in the pipelines of CUTLASS's GEMMs for Hopper and Blackwell, and shows each finding.

A build takes a minute, so one has all its faults, each behind a switch.
"""

import os
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from building import SOURCE, alarms_in, built, report_of
from hopper_programs import PROGRAMS
from measure import ROOT

SWITCHES = ROOT / "benchmarks/switches/planted.cuh"
#: With several tiles for each block, and more steps than stages.
SIZE = "520 136 400"


class Fault(NamedTuple):
    header: str
    line: int
    #: A part of the statement that is left out or replaced.
    statement: str
    #: The rules that name its cause.
    rules: str
    replacement: str = ""
    #: Why no run of this size can show it.
    excuse: str = ""


_LOOP = "gemm/collective/sm90_mma_tma_gmma_ss_warpspecialized.hpp"
_KERNEL = "gemm/kernel/sm90_gemm_tma_warpspecialized_cooperative.hpp"
_EPILOGUE = "epilogue/collective/sm90_epilogue_tma_warpspecialized.hpp"
_BYTES = "mainloop_pipeline_params.transaction_bytes"
HOPPER = [
    Fault(
        _LOOP,
        374,
        "producer_acquire",
        "refill-while-read refill-under-mma",
        "pipeline.producer_acquire(smem_pipe_write, {cutlass::BarrierStatus::WaitDone});",
    ),
    Fault(_LOOP, 407, "producer_tail", "absent-peer"),
    Fault(_LOOP, 490, "warpgroup_arrive", "missing-wgmma-fence"),
    Fault(
        _LOOP,
        533,
        "consumer_wait",
        "read-before-wait",
        excuse="the `try_wait` before it always succeeds here",
    ),
    Fault(_LOOP, 544, "warpgroup_commit_batch", "refill-under-mma"),
    Fault(_LOOP, 547, "warpgroup_wait", "refill-under-mma"),
    Fault(_LOOP, 547, "warpgroup_wait", "refill-under-mma", "warpgroup_wait<K_PIPE_MMAS + 2>();"),
    Fault(_LOOP, 551, "consumer_release", "deadlock"),
    Fault(_LOOP, 571, "warpgroup_wait", "refill-under-mma accumulator-in-flight"),
    Fault(_KERNEL, 457, _BYTES, "wrong-byte-count", f"{_BYTES} = params.mainloop.tma_transaction_bytes / 2;"),
    Fault(_KERNEL, 541, "cluster_wait_fn", "absent-peer uninitialised-barrier"),
    Fault(_EPILOGUE, 736, "fence_view_async_shared", "missing-proxy-fence"),
    Fault(_EPILOGUE, 737, "synchronize", "source-changed"),
    Fault(_EPILOGUE, 756, "producer_acquire", "source-changed"),
    Fault(_EPILOGUE, 799, "consumer_wait", "read-before-wait"),
]
_LOOP = "gemm/collective/sm100_mma_warpspecialized.hpp"
_KERNEL = "gemm/kernel/sm100_gemm_tma_warpspecialized.hpp"
_EPILOGUE = "epilogue/collective/sm100_epilogue_tma_warpspecialized.hpp"
BLACKWELL = [
    Fault(
        _LOOP,
        607,
        "producer_acquire",
        "refill-under-mma overlapping-copies",
        "mainloop_pipeline.producer_acquire(mainloop_pipe_producer_state, {BarrierStatus::WaitDone});",
    ),
    Fault(_LOOP, 675, "producer_acquire", "refill-while-read tensor-memory-race"),
    Fault(_LOOP, 681, "consumer_wait", "read-before-wait"),
    Fault(_LOOP, 705, "consumer_release", "deadlock"),
    Fault(_KERNEL, 770, "producer_commit", "deadlock"),
    Fault(_KERNEL, 803, "tmem_allocator.free", "tensor-memory-misuse"),
    Fault(_KERNEL, 870, "arrive_and_wait", "unwritten-read shared-race"),
    Fault(_EPILOGUE, 768, "fence_view_async_shared", "missing-proxy-fence"),
    Fault(_EPILOGUE, 866, "consumer_wait", "read-before-wait tensor-memory-race"),
    Fault(_EPILOGUE, 887, "fence_view_async_tmem_load", "tensor-memory-race"),
]


def with_switches(faults: list[Fault]) -> dict[Path, str]:
    files: dict[Path, list[str]] = {}
    for number, fault in enumerate(faults, 1):
        path = SOURCE / "include/cutlass" / fault.header
        for neighbour in set(path.parent.glob("*.hpp")) - files.keys():  # They include it by its bare name.
            files[neighbour] = neighbour.read_text().split("\n")
        lines = files[path]
        statement = lines[fault.line - 1].partition("//")[0].strip()
        assert fault.statement in statement, fault
        lines[fault.line - 1] = f"if (planted == {number}) {{ {fault.replacement} }} else {{ {statement} }}"
    return {path: "\n".join(files[path]) for path in sorted(files)}


def grades(name: str, faults: list[Fault]) -> Iterator[str]:
    source, arch, _, flags = PROGRAMS[name]
    switched = (*flags, "-include", str(SWITCHES))
    program = built(f"{name}-faults", source, arch, switched, with_switches(faults))
    os.environ["PLANTED"] = "0"
    if report_of(program, SIZE)["verdict"] != "clean":
        sys.exit(f"{name} is not clean with no fault")
    for number, fault in enumerate(faults, 1):
        os.environ["PLANTED"] = str(number)
        alarms = alarms_in(report_of(program, SIZE))
        if alarms:
            grade = "named" if alarms[0]["rule"] in fault.rules.split() else "found by a symptom"
        else:
            grade = "missed for a known reason" if fault.excuse else "missed"
        said = [(each["rule"], each["help"]) for each in alarms] or fault.excuse
        print(f"{Path(fault.header).name}:{fault.line}: {grade}: {said}", flush=True)
        yield grade


if __name__ == "__main__":
    tally = Counter([*grades("cluster", HOPPER), *grades("two-block", BLACKWELL)])
    print(dict(tally))
    sys.exit("missed" in tally)
