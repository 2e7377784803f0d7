"""`check` against Clang and clang-tidy, from one small kernel to a whole repository.

Name some of `small`, `gemm`, `wheel` and `files` to run only those.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from measure import CUDABUILTINS, ROOT, clang_flags, once, side_by_side
from wheels import CUTLASS, FLASHINFER, has_operations

#: Clang reads one in this many of the wheel's files with operations, and its time is scaled up.
SAMPLE = 40
#: It holds no operation, and reaches them through CuTe. No check that sees them can cost less than its parse.
COSTLIEST = "flashinfer/data/csrc/cute_sm12x_gemm/cute_sm12x_mxfp8_runner.cu"
_BARE_PARSE = """
import sys
from cudabuiltins.isa.targets import NEWEST_PTX, Arch
from cudabuiltins.model.options import Dialect
from cudabuiltins.model.source import Source
from cudabuiltins.project.discovery import find_files, include_folders
from cudabuiltins.readers.cuda.clang.prelude import Setup
from cudabuiltins.readers.cuda.scan.includes import reach_of

roots = include_folders(find_files(sys.argv[1:2], None)[0])
reach = reach_of(Source.read("/".join(sys.argv[1:])), Dialect(roots=roots))
setup = Setup(reach.source, reach.dialect, Arch(120, "a"), NEWEST_PTX, nvcc=True)
setup._replace(strings=reach.strings, mended=reach.mended).parse()
"""


class Row(NamedTuple):
    work: str
    ours: str
    peer: str
    result: str
    met: bool


def _faster(work: str, ours: float, peer: float, target: float) -> Row:
    result = f"{peer / ours:.1f} times as fast (target: {target})"
    return Row(work, f"{ours:.2f} s", f"{peer:.2f} s", result, peer >= target * ours)


def small(scratch: Path) -> Iterator[Row]:
    kernel = ROOT / "fixtures/demo/tile.cu"
    ours, clang = side_by_side(
        [CUDABUILTINS, "check", "--no-cache", "--arch=sm_80", kernel],
        ["clang-22", *clang_flags(scratch), "--cuda-device-only", "-fsyntax-only", kernel],
        rounds=21,
    )
    yield _faster("one small kernel, against clang-22", ours.seconds, clang.seconds, 2)
    sizes = (f"{cost.megabytes:.0f} MB" for cost in (ours, clang))
    yield Row("  its memory", next(sizes), next(sizes), "(target: 200 MB)", ours.megabytes < 200)


def gemm(scratch: Path) -> Iterator[Row]:
    kernel = ROOT / "fixtures/demo/cutlass_gemm.cu"
    include = f"-I{CUTLASS.unpacked()}/cutlass_library/source/include"
    flags = [*clang_flags(scratch), "--cuda-device-only", include]
    ours, tidy = side_by_side(
        [CUDABUILTINS, "check", "--no-cache", "--arch=sm_80", include, kernel],
        ["clang-tidy-22", "--quiet", "--checks=-*,bugprone-*", kernel, "--", *flags],
        rounds=9,
    )
    yield _faster("a CUTLASS GEMM, against clang-tidy-22", ours.seconds, tidy.seconds, 3)


def _clang_seconds(scratch: Path, sample: list[Path]) -> float:
    """It gives up on a file at the first header that the wheel lacks, which flatters it."""
    data = FLASHINFER.unpacked() / "flashinfer/data"
    folders = ("include", "csrc", "csrc/nv_internal", "csrc/nv_internal/include", "cutlass/include")
    command = ["clang-22", *clang_flags(scratch, "sm_90a"), "-std=c++20", "-fsyntax-only", "-ferror-limit=0"]
    command += (f"-I{data / folder}" for folder in folders)
    started = time.perf_counter()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda path: subprocess.run([*command, path], capture_output=True), sample))
    return time.perf_counter() - started


def wheel(scratch: Path) -> Iterator[Row]:
    os.environ["CUDABUILTINS_CACHE_DIR"] = str(scratch / "cache")
    sources = list(filter(has_operations, FLASHINFER.sources()))
    check = [CUDABUILTINS, "check", "--format=concise", FLASHINFER.unpacked()]
    cold = once(check, statuses=(1,))
    sample = sources[::SAMPLE]
    clang = _clang_seconds(scratch, sample)
    yield _faster(
        "the flashinfer wheel, against clang-22", cold.seconds, clang * len(sources) / len(sample), 10
    )
    alone = once([*check[:-1], "--no-cache", *sample], statuses=(0, 1)).seconds
    yield Row(
        "  only the files that Clang got",
        f"{alone:.2f} s",
        f"{clang:.2f} s",
        f"{clang / alone:.1f} times as fast",
        True,
    )
    yield Row(
        "  its largest worker", f"{cold.megabytes:.0f} MB", "", "(target: 1000 MB)", cold.megabytes < 1000
    )
    bare = once([sys.executable, "-c", _BARE_PARSE, FLASHINFER.unpacked(), COSTLIEST])
    yield Row(
        "  libclang alone, on the costliest file",
        f"{bare.megabytes:.0f} MB",
        "",
        f"in {bare.seconds:.0f} s",
        True,
    )
    yield _faster("  unchanged, against cold", once(check, statuses=(1,)).seconds, cold.seconds, 20)
    edited = next(path for path in sources if path.suffix == ".cu")
    saved = edited.read_bytes()
    try:
        edited.write_bytes(saved + b"\nint edited;\n")
        yield _faster("  one file edited, against cold", once(check, statuses=(1,)).seconds, cold.seconds, 20)
    finally:
        edited.write_bytes(saved)


def files(scratch: Path) -> Iterator[Row]:
    kernels = sorted((ROOT / "fixtures/pass").glob("*.cu"))
    for folder, copies in (("few", 1), ("many", 10)):
        (scratch / folder).mkdir()
        for at, kernel in enumerate(kernels * copies):
            (scratch / folder / f"{at}.cu").write_text(f"{kernel.read_text()}\nint copy_{at};\n")
    commands = ([CUDABUILTINS, "check", "--no-cache", scratch / folder] for folder in ("few", "many"))
    few, many = (cost.seconds for cost in side_by_side(*commands, rounds=1, statuses=(0, 1)))
    work = f"{10 * len(kernels)} files, against {len(kernels)}"
    yield Row(
        work,
        f"{many:.2f} s",
        f"{few:.2f} s",
        f"{many / few:.1f} times the time (target: 11)",
        many <= 11 * few,
    )


def main(names: list[str]) -> int:
    met = True
    print(f"{'Work':40}{'Ours':>11}{'Peer':>11}")
    for part in (small, gemm, wheel, files):
        with TemporaryDirectory() as scratch:
            for row in part(Path(scratch)) if part.__name__ in (names or [part.__name__]) else ():
                print(
                    f"{row.work:40}{row.ours:>11}{row.peer:>11}  {row.result}{'' if row.met else ', MISSED'}"
                )
                met &= row.met
    return not met


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
