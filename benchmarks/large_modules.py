"""A whole `check` of 100,000 lines of PTX, LLVM IR and MLIR, against each language's real tool.

Each module is one kernel, copied under new names. Below the headline stands the reading alone, which makes
every Site with its operands' values and its guards. For that, each side's time for a single kernel is taken
off, as the cost of starting.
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

LINES, ROUNDS = 100_000, 7
PIPELINE = ROOT / "fixtures/demo/pipeline.mlir"
#: For each language, a kernel's text and the tool that reads it.
LANGUAGES = {
    ".ptx": (r"^\.visible \.entry (\w+).*?^\}\n", [toolkit() / "bin/ptxas", "-arch=sm_80"]),
    ".ll": (r"^define [^@]*(@\w+).*?^\}\n", ["opt-22", "-S"]),
    ".mlir": (r"^    gpu\.func (@\w+).*?^    \}\n", ["mlir-opt-22"]),
}
READ = """
import gc, os, sys
from cudabuiltins.model.source import Source
from cudabuiltins.readers.languages import module_reader
gc.disable()  # As in a worker.
sys.setrecursionlimit(10_000)
reading = module_reader(Source.read(sys.argv[1])).read()
os._exit(not reading.sites)
"""


class Module(NamedTuple):
    title: str
    suffix: str
    text: str
    #: What has the tool lower the operations, as our reader does.
    lowering: tuple[str, ...] = ()

    def repeated(self, lines: int) -> str:
        kernel = re.search(LANGUAGES[self.suffix][0], self.text, re.DOTALL | re.MULTILINE)
        assert kernel
        count = lines // kernel[0].count("\n") or 1
        copies = (kernel[0].replace(kernel[1], f"{kernel[1]}{at}") for at in range(count))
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
    yield Module("pipeline.mlir", ".mlir", PIPELINE.read_text(), ("--convert-nvgpu-to-nvvm",))


def compare(module: Module, folder: Path) -> bool:
    one, _, whole = files = [folder / f"{lines}{module.suffix}" for lines in (0, LINES // 10, LINES)]
    for file in files:
        file.write_text(module.repeated(int(file.stem)))
    tool = [*LANGUAGES[module.suffix][1], "-o", folder / "out"]
    lowering = [*tool, *module.lowering]
    check = [CUDABUILTINS, "check", "--no-cache", "--format=concise", whole]
    reads = [[sys.executable, "-c", READ, file] for file in files]
    commands = [check, [*tool, whole], *reads, [*lowering, one], [*lowering, whole]]
    ours, peer, start, small, large, idle, busy = (
        each.seconds for each in side_by_side(*commands, rounds=ROUNDS)
    )
    name, operations = Path(tool[0]).name, len(cudabuiltins.check(whole, no_cache=True).sites)
    print(f"{module.title}, {operations} operations")
    print(f"  checked in {ours:.2f} s against {peer:.2f} s for {name}: {ours / peer:.1f} times its time")
    ratio, growth = (large - start) / (busy - idle), large / small
    print(f"  reading alone: {ratio:.2f} times {' '.join([name, *module.lowering])} (target: 2)")
    print(f"  and {growth:.1f} times the time for a tenth of the lines (target: 11)")
    return ratio < 2 and growth <= 11


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        results = [compare(module, Path(scratch)) for module in modules()]
    sys.exit(not all(results))
