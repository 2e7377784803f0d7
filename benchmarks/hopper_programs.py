"""Programs on CUTLASS for Hopper and Blackwell, unchanged. Each checks its own result.

Name some of them to run only those.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from building import SOURCE, alarms_in, built, report_of
from measure import ROOT

RAGGED = "264 136 336"
_SIZE = "--m=256 --n=256 --k=512 --iterations=0"


class Program(NamedTuple):
    source: Path
    arch: str
    arguments: str
    flags: tuple[str, ...] = ("-DNDEBUG",)


def gemm(arch: int, tile: str, cluster: str, mainloop: str, epilogue: str, kind: str = "half_t") -> Program:
    schedules = {
        "MAINLOOP": f"KernelTmaWarpSpecialized{mainloop}",
        "EPILOGUE": f"TmaWarpSpecialized{epilogue}",
    }
    macros = {"ARCH": f"Sm{arch}", "TYPE": kind, "TILE": tile, "CLUSTER": cluster} | schedules
    flags = ("-DNDEBUG", *(f"-D{name}={value}" for name, value in macros.items()))
    return Program(ROOT / "fixtures/cutlass/gemm.cu", f"{arch}a", RAGGED, flags)


def example(pattern: str, arch: str, arguments: str) -> Program:
    [source] = (SOURCE / "examples").glob(pattern)
    return Program(source, arch, arguments)


PROGRAMS = {
    "plain": gemm(90, "Plain", "Alone", "", ""),
    "ping-pong": gemm(90, "Plain", "Alone", "Pingpong", ""),
    "cooperative": gemm(90, "Tall", "Alone", "Cooperative", "Cooperative"),
    "cluster": gemm(90, "Tall", "Pair", "Cooperative", "Cooperative"),
    "fp8": gemm(90, "Deep", "Alone", "Cooperative", "Cooperative", "float_e4m3_t"),
    "one-block": gemm(100, "Tall", "Alone", "1SmSm100", "1Sm"),
    "two-block": gemm(100, "ForPair", "Pair", "2SmSm100", "2Sm"),
    "sparse-hopper": example("62_*/*.cu", "90a", _SIZE),
    "nvfp4": example("72_*/72a*.cu", "100a", _SIZE),
    "sparse-blackwell": example("83_*/*.cu", "100a", _SIZE),
    "grouped": example("57_*/*.cu", "90a", "--m=128 --n=128 --k=256 --iterations=0 --groups=3"),
    "mixed-mxfp8": example("72_*/72c*.cu", "100a", _SIZE),
    "sparse-ampere": example("15_*/*gemm.cu", "80", ""),
}


def is_clean(name: str) -> bool:
    source, arch, arguments, flags = PROGRAMS[name]
    report = report_of(built(name, source, arch, flags), arguments)
    said = [each["message"] for each in alarms_in(report)] + [each["reason"] for each in report["unanalysed"]]
    print(f"{name}: {report['verdict']}, status {report['program']['status']}", *said, sep="\n  ", flush=True)
    return report["verdict"] == "clean" and not report["program"]["status"]


if __name__ == "__main__":
    with ThreadPoolExecutor(2) as pool:
        sys.exit(not all(list(pool.map(is_clean, sys.argv[1:] or PROGRAMS))))
