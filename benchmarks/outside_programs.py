"""Code that we did not write, unchanged, under `run`. Name some of the parts to run only those."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from flashinfer_kernels import kernels
from measure import CUDABUILTINS, ROOT, toolkit
from wheels import CUTLASS, LIGER

_GEMM = "--m=256 --n=256 --k=512"
_CONVOLUTION = "--n=1 --h=16 --w=16 --c=32 --k=32 --ref-check"


class Example(NamedTuple):
    path: str
    arguments: str = ""
    #: The header that has its pipeline, if it has one.
    pipeline: str = ""


EXAMPLES = [
    Example("00_basic_gemm/basic_gemm.cu"),
    Example("05_batched_gemm/batched_gemm.cu"),
    Example("14_*/*.cu", _GEMM, "gemm/threadblock/mma_multistage.h"),
    Example("16_*/*.cu", _CONVOLUTION, "conv/threadblock/implicit_gemm_multistage.h"),
    Example("23_*/*.cu", f"{_GEMM} --ref-check", "gemm/threadblock/mma_with_reduction_multistage.h"),
    Example(
        "25_*/ampere_fprop*.cu", _CONVOLUTION, "conv/threadblock/implicit_gemm_fprop_fusion_multistage.h"
    ),
    Example("30_*/*.cu", f"{_CONVOLUTION} --split-k-slices=2", "conv/threadblock/implicit_gemm_multistage.h"),
    Example("36_*/*.cu", f"{_GEMM} --index_size=128", "gemm/threadblock/mma_multistage.h"),
    Example("47_*/*streamk.cu", f"{_GEMM} --iterations=3", "gemm/threadblock/mma_multistage.h"),
]


def report_of(*arguments: str | Path, **environment: str) -> tuple[dict[str, Any], float]:
    started = time.perf_counter()
    command = [CUDABUILTINS, "run", "--format=json", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout), time.perf_counter() - started


def is_clean(name: str, *arguments: str | Path, **environment: str) -> bool:
    report, seconds = report_of(*arguments, **environment)
    launches, status = sum(each["count"] for each in report["launches"]), report["program"]["status"]
    kernels = len({each["kernel"] for each in report["launches"]})
    print(
        f"{name}: {report['verdict']}, status {status}, {launches} launches of {kernels} kernels, "
        f"{seconds:.0f} s"
    )
    return report["verdict"] == "clean" and not status


def spoil(header: Path, folder: Path, drops_barrier: bool) -> int:
    """Copy a header with its loop's wait loosened, or the next barrier removed. Return the wait's line."""
    lines = header.read_text().split("\n")
    at = max(at for at, line in enumerate(lines) if "cp_async_wait<Base::kStages - 2>" in line)
    if drops_barrier:
        lines[at + 1] = ""
    else:
        lines[at] = lines[at].replace("- 2", "- 1")
    shutil.rmtree(folder, ignore_errors=True)
    copy = folder / header.as_posix().partition("/include/")[2]
    copy.parent.mkdir(parents=True)
    copy.write_text("\n".join(lines))
    return at + 1


def cutlass(scratch: Path) -> bool:
    home, met = CUTLASS.unpacked() / "cutlass_library/source", []
    folders = [f"-I{home / each}" for each in ("include", "tools/util/include", "examples/common")]
    for example in EXAMPLES:
        [path] = (home / "examples").glob(example.path)
        command = [path, *folders, "--std=c++17", "--", *example.arguments.split()]
        met.append(is_clean(path.name, *command))
        for drops_barrier in (False, True) if example.pipeline else ():
            header = home / "include/cutlass" / example.pipeline
            line = spoil(header, scratch / "spoilt", drops_barrier)
            report, _ = report_of(f"-I{scratch / 'spoilt'}", *command)
            errors = [each for each in report["findings"] if each["severity"] == "error"]
            places = {
                (Path(at["file"]).name, at["line"]) for each in errors for at in (each, *each["related"])
            }
            met.append((header.name, line) in places)
            fault = "with no barrier" if drops_barrier else "with a laxer wait"
            rules = ", ".join(sorted({each["rule"] for each in errors}))
            print(
                f"  {fault}: {report['verdict']} ({rules}), {'at' if met[-1] else 'NOT at'} that wait's line"
            )
    return all(met)


def libraries(_scratch: Path) -> bool:
    names = ("libraries.cu", "groups.cu")
    return all([is_clean(name, ROOT / "fixtures/programs" / name) for name in names])  # noqa: C419


def flashinfer(_scratch: Path) -> bool:
    met = []
    for name, result, is_right in kernels():
        print(f"{name}: {result.verdict}, {'equal to' if is_right else 'NOT equal to'} NumPy")
        met.append(result.verdict == "clean" and is_right)
    return all(met)


def liger(_scratch: Path) -> bool:
    suite = [sys.executable, "-m", "pytest", "-q", "-n", "auto", ROOT / "benchmarks/liger_suite.py"]
    return is_clean("liger-kernel", "--", *suite, PYTHONPATH=str(LIGER.unpacked()))


if __name__ == "__main__":
    parts = [
        each
        for each in (cutlass, libraries, flashinfer, liger)
        if each.__name__ in (sys.argv[1:] or [each.__name__])
    ]
    os.environ["CUDABUILTINS_NVCC"] = str(toolkit() / "bin/nvcc")
    with TemporaryDirectory() as folder:
        results = [part(Path(folder)) for part in parts]
    sys.exit(not all(results))
