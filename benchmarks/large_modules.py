"""`check` of 100,000 lines of PTX, LLVM IR and MLIR, against each language's real tool.

Each module is one kernel, copied under new names. The time depends on the share of lines that are
asynchronous operations, so that is printed too.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from measure import CUDABUILTINS, ROOT, side_by_side, toolkit
from wheels import CUTLASS

import cudabuiltins

LINES = 100_000
PIPELINE = ROOT / "fixtures/demo/pipeline.mlir"
#: For each language, a kernel's text and the tool that reads it.
LANGUAGES = {
    ".ptx": (r"^\.visible \.entry (\w+).*?^\}\n", [toolkit() / "bin/ptxas", "-arch=sm_80"]),
    ".ll": (r"^define [^@]*(@\w+).*?^\}\n", ["opt-22", "-S"]),
    ".mlir": (r"^    gpu\.func (@\w+).*?^    \}\n", ["mlir-opt-22"]),
}


class Module(NamedTuple):
    title: str
    suffix: str
    text: str

    def repeated(self, lines: int) -> str:
        kernel = re.search(LANGUAGES[self.suffix][0], self.text, re.DOTALL | re.MULTILINE)
        assert kernel
        copies = (
            kernel[0].replace(kernel[1], f"{kernel[1]}{at}") for at in range(lines // kernel[0].count("\n"))
        )
        return self.text[: kernel.start()] + "".join(copies) + self.text[kernel.end() :]


def modules() -> Iterator[Module]:
    """Line information is dropped, since copies of a kernel cannot share it."""
    ptx = (ROOT / "fixtures/kernels/matmul_128x128x32_s3.ptx").read_text()
    yield Module(
        "Triton's matmul",
        ".ptx",
        re.sub(r"(?m)^\s*\.loc.*\n|^\$L__(?:tmp|func).*\n|\.section(?s:.*)", "", ptx),
    )
    headers = CUTLASS.unpacked() / "cutlass_library/source/include"
    ir = cudabuiltins.emit(
        ROOT / "fixtures/demo/cutlass_gemm.cu", include=[headers], arch="sm_80", whole=True
    ).text
    ir = re.sub(r",? !(?:dbg|llvm\.loop) !\d+|\n!llvm\.dbg.*", "", ir)
    yield Module("Clang's IR of the CUTLASS GEMM", ".ll", ir)
    yield Module(
        "pipeline.mlir, lowered to NVVM", ".mlir", cudabuiltins.emit(PIPELINE, to="nvvm", whole=True).text
    )
    yield Module("pipeline.mlir", ".mlir", PIPELINE.read_text())


def compare(module: Module, folder: Path) -> bool:
    small, large = folder / f"small{module.suffix}", folder / f"large{module.suffix}"
    small.write_text(module.repeated(LINES // 10))
    large.write_text(module.repeated(LINES))
    check = [CUDABUILTINS, "check", "--no-cache", "--format=concise", "--ignore=under-aligned-buffer"]
    peer = [*LANGUAGES[module.suffix][1], "-o", folder / "out", large]
    tenth, ours, theirs = side_by_side([*check, small], [*check, large], peer, rounds=3)
    ratio, growth = ours.seconds / theirs.seconds, ours.seconds / tenth.seconds
    print(
        f"{module.title}, {len(cudabuiltins.check(large, no_cache=True).sites)} operations: "
        f"{ours.seconds:.2f} s, {Path(peer[0]).name} {theirs.seconds:.2f} s, ratio {ratio:.2f} (target: 2); "
        f"x{growth:.1f} the time of a tenth"
    )
    return ratio < 2 and growth <= 11


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        results = [compare(module, Path(scratch)) for module in modules()]
    sys.exit(not all(results))
