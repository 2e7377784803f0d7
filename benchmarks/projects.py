"""`check` and `emit` against Clang and clang-tidy, from one small kernel to a whole repository.

Name some of `small`, `preview`, `gemm`, `wheel` and `files` to run only those.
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

from floor import floor_of
from measure import CUDABUILTINS, ROOT, clang_flags, once, side_by_side
from wheels import CUTLASS, FLASHINFER, has_operations

#: Clang and we both get one in this many of the wheel's files with operations.
SAMPLE = 40


class Row(NamedTuple):
    work: str
    ours: str
    peer: str
    result: str
    met: bool = True


def _compared(work: str, ours: float, peer: float) -> Row:
    return Row(work, f"{ours:.2f} s", f"{peer:.2f} s", f"{peer / ours:.1f} times as fast")


def _faster(work: str, ours: float, peer: float, target: float) -> Row:
    row = _compared(work, ours, peer)
    return row._replace(result=f"{row.result} (target: {target})", met=peer >= target * ours)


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


def preview(scratch: Path) -> Iterator[Row]:
    kernel = ROOT / "fixtures/demo/tile.cu"
    ours, clang = side_by_side(
        [CUDABUILTINS, "emit", "--arch=sm_80", kernel],
        ["clang-22", *clang_flags(scratch), "--cuda-device-only", "-S", "-emit-llvm", "-o", "-", kernel],
        rounds=21,
    )
    yield _faster("emit, against clang-22 -S -emit-llvm", ours.seconds, clang.seconds, 1)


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
    """Clang's time. It gives up on a file at the first header that the wheel lacks, which flatters it."""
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
    sample = sources[::SAMPLE]
    clang = _clang_seconds(scratch, sample)
    ours = once([*check[:-1], "--no-cache", *sample], statuses=(0, 1, 3)).seconds
    yield _compared(f"{len(sample)} of flashinfer's files, against clang-22", ours, clang)
    cold = once(check, statuses=(1,))
    floor = floor_of(FLASHINFER.unpacked())
    result = f"{cold.seconds / floor.seconds:.1f} times one parse of each of {floor.files} files"
    yield Row(
        "the whole wheel, against libclang alone", f"{cold.seconds:.0f} s", f"{floor.seconds:.0f} s", result
    )
    yield Row("  its largest worker", f"{cold.megabytes:.0f} MB", f"{floor.megabytes:.0f} MB", "")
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
    print(f"{'Work':44}{'Ours':>11}{'Peer':>11}")
    for part in (small, preview, gemm, wheel, files):
        with TemporaryDirectory() as scratch:
            for row in part(Path(scratch)) if part.__name__ in (names or [part.__name__]) else ():
                print(
                    f"{row.work:44}{row.ours:>11}{row.peer:>11}  {row.result}{'' if row.met else ', MISSED'}"
                )
                met &= row.met
    return not met


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
