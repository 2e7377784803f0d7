"""`check` of 100,000 lines of PTX, LLVM IR and MLIR, against each language's real tool reading the same."""

import re
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import CUDABUILTINS, ROOT, side_by_side, toolkit

import cudabuiltins

LINES = 100_000
MLIR = ROOT / "fixtures/demo/pipeline.mlir"


def repeated(text: str, kernel: str, name: str, lines: int) -> str:
    """The module with its kernel copied, under new names, until it is that long."""
    match = re.search(kernel, text, re.DOTALL | re.MULTILINE)
    assert match
    copies = (match[0].replace(name, f"{name}{index}") for index in range(lines // match[0].count("\n")))
    return text[: match.start()] + "".join(copies) + text[match.end() :]


def main(folder: Path) -> bool:
    ptx = re.sub(
        r"(?m)^\s*\.loc.*\n|^\$L__(?:tmp|func).*\n|\.section(?s:.*)",
        "",
        (ROOT / "fixtures/kernels/matmul_128x128x32_s3.ptx").read_text(),
    )
    ir = re.sub(r",? !dbg !\d+", "", cudabuiltins.emit(MLIR, whole=True).text)
    languages = [
        (
            ".ptx",
            ptx,
            r"^\.visible \.entry.*?^\}\n",
            "matmul",
            [toolkit() / "bin/ptxas", "-arch=sm_80", "-o", folder / "out"],
        ),
        (".ll", ir, r"^define .*?^\}\n", "@product", ["opt-22", "-S", "-o", folder / "out"]),
        (
            ".mlir",
            MLIR.read_text(),
            r"^    gpu\.func.*?^    \}\n",
            "@product",
            ["mlir-opt-22", "-o", folder / "out"],
        ),
    ]
    met = True
    for suffix, text, kernel, name, peer in languages:
        small, large = folder / f"small{suffix}", folder / f"large{suffix}"
        small.write_text(repeated(text, kernel, name, LINES // 10))
        large.write_text(repeated(text, kernel, name, LINES))
        check = [CUDABUILTINS, "check", "--no-cache", "--format=concise", "--ignore=under-aligned-buffer"]
        tenth, ours, theirs = side_by_side([*check, small], [*check, large], [*peer, large], rounds=3)
        ratio, growth = ours.seconds / theirs.seconds, ours.seconds / tenth.seconds
        sites = len(cudabuiltins.check(large).sites)
        print(
            f"{suffix:6}{sites:6} operations: {ours.seconds:5.2f} s, {Path(peer[0]).name} "
            f"{theirs.seconds:5.2f} s, ratio {ratio:.2f} (target: 2); x{growth:.1f} the time of a tenth"
        )
        met &= ratio < 2 and growth <= 11
    return met


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        sys.exit(not main(Path(scratch)))
