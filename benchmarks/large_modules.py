"""Reading 100,000 lines of PTX, LLVM IR and MLIR, against each language's real tool.

Each module is one kernel, copied under new names. To read it is to make every Site, with its operands' values
and its guards. Each side's time for a single kernel is taken off, as the cost of starting. A whole `check`,
with the rules and the start, is printed beside it.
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
    peers = dict.fromkeys([(), module.lowering])
    commands = [[sys.executable, "-c", READ, file] for file in files]
    commands += ([*tool, *flags, file] for flags in peers for file in (one, whole))
    start, small, large, *theirs = (cost.seconds for cost in side_by_side(*commands, rounds=ROUNDS))
    ours, growth = large - start, large / small
    spent = {flags: busy - idle for flags, idle, busy in zip(peers, theirs[::2], theirs[1::2], strict=True)}
    [check] = side_by_side(
        [CUDABUILTINS, "check", "--no-cache", "--ignore=under-aligned-buffer", whole], rounds=1
    )
    print(f"{module.title}, {len(cudabuiltins.check(whole, no_cache=True).sites)} operations")
    print(f"  read in {ours:.2f} s, x{growth:.1f} the time of a tenth; checked in {check.seconds:.2f} s")
    for flags, seconds in spent.items():
        name, target = " ".join([Path(tool[0]).name, *flags]), " (target: 2)" * (flags == module.lowering)
        print(f"  {name} {seconds:.2f} s, ratio {ours / seconds:.2f}{target}")
    return ours < 2 * spent[module.lowering] and growth <= 11


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        results = [compare(module, Path(scratch)) for module in modules()]
    sys.exit(not all(results))
