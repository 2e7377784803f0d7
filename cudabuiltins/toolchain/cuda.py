"""Compiles CUDA source with nvcc or Clang."""

import os
import re
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from cudabuiltins.isa.targets import Arch, PtxVersion, oldest_ptx
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Dialect
from cudabuiltins.model.source import decode
from cudabuiltins.toolchain import tools
from cudabuiltins.toolchain.inlining import with_inlined_calls
from cudabuiltins.toolchain.toolkit import installed_headers

#: What Clang's wrapper includes, and NVIDIA's wheels leave out.
_MISSING_HEADER = "curand_mtgp32_kernel.h"
_CLANG_PTX = PtxVersion(8, 8)
_SHELL_CHARACTERS = set('$`"\\\n') - {os.sep}
#: The nearest standard that every nvcc of CUDA 12 and 13 takes.
_NVCC_STANDARDS = {"0x": "11", "1y": "14", "1z": "17"} | dict.fromkeys(("2a", "2b", "2c", "23", "26"), "20")
_AS_IN_CLANG = {"-rdc=true": "-fgpu-rdc", "-fmad=false": "-ffp-contract=off"}
_LAMBDAS = "--extended-lambda"
_ALWAYS_ON_IN_CLANG = (_LAMBDAS, "--expt-extended-lambda", "--expt-relaxed-constexpr")
_TO_DEVICE_IR = ("--cuda-device-only", "-O2", "-S", "-emit-llvm", "-o", "-")
#: Enough for a kernel that includes no toolkit header.
_BARE_PRELUDE = """\
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __align__(n) __attribute__((aligned(n)))
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#include <__clang_cuda_builtin_vars.h>
#include <stdint.h>
__device__ inline unsigned long __cvta_generic_to_shared(const void *p) {
  return (unsigned long)(__attribute__((address_space(3))) const void *)p;
}
"""


class Compiler:
    """Compiles one file's code for the device, with line information."""

    def __init__(self, path: str, arch: Arch, dialect: Dialect, needs_clang: bool) -> None:
        self._source, self._arch, self._dialect = os.path.join(os.curdir, path), arch, dialect
        self._nvcc = None if needs_clang else nvcc_if_preferred(dialect)

    def to_llvm(self) -> str:
        with TemporaryDirectory() as scratch:
            return self._clang(self._dialect, scratch, *_TO_DEVICE_IR, self._source)

    def to_ptx(self) -> str:
        if not self._nvcc:
            return self._lowered(self.to_llvm())
        with TemporaryDirectory() as scratch:
            return decode(self._run_nvcc(self._dialect, scratch, "-x", "cu", "-ptx", self._source))

    def preprocess(self, last_folder: str) -> str:
        dialect = self._dialect._replace(found=(*self._dialect.found, last_folder))
        with TemporaryDirectory() as scratch:
            if self._nvcc:
                return os.fsdecode(self._run_nvcc(dialect, scratch, "-x", "cu", "-E", self._source))
            return self._clang(dialect, scratch, "--cuda-device-only", "-E", self._source)

    def compile_preprocessed(self, text: str) -> str:
        """To PTX."""
        dialect = self._dialect._replace(macros=(), macro_headers=(), forced_headers=())
        with TemporaryDirectory() as scratch:
            path = os.path.join(scratch, "excerpt.cup")
            Path(path).write_bytes(os.fsencode(text))
            if self._nvcc:
                limit = ("-Xcudafe", "--error_limit=100000")
                return decode(self._run_nvcc(dialect, scratch, "-ptx", *limit, path))
            flags = (*clang_flags(self._arch, scratch, is_preprocessed=True), *dialect_for_clang(dialect))
            return self._lowered(
                tools.run([tools.require("clang"), *flags, *_TO_DEVICE_IR, "-ferror-limit=0", path])
            )

    def _run_nvcc(self, dialect: Dialect, scratch: str, *arguments: str) -> bytes:
        assert self._nvcc
        output, flags = os.path.join(scratch, "output"), dialect_for_nvcc(self._source, dialect, scratch)
        run_compiler([self._nvcc, f"-arch={self._arch}", *flags, "-o", output, *arguments])
        return output_of("nvcc", output)

    def _clang(self, dialect: Dialect, scratch: str, *arguments: str) -> str:
        flags = (*clang_flags(self._arch, scratch), *dialect_for_clang(dialect))
        return tools.run([tools.require("clang"), *flags, *arguments])

    def _lowered(self, module: str) -> str:
        feature = ["-Xclang", "-target-feature", "-Xclang", _feature(self._arch)]
        target = ["--target=nvptx64-nvidia-cuda", f"-march={self._arch}", *feature]
        backend = ["-O2", "-Xclang", "-disable-llvm-passes", "-nogpulib", "-w", "-S", "-o", "-", "-xir", "-"]
        return with_inlined_calls(module, partial(tools.run, [tools.require("clang"), *target, *backend]))


def nvcc_if_preferred(dialect: Dialect) -> str | None:
    """nvcc is the choice, unless the environment or else the build prefers Clang, or only Clang is there."""
    if os.environ.get(tools.setting_for("nvcc")):
        return tools.find("nvcc")
    if not tools.find("clang"):
        return tools.require("nvcc")
    if os.environ.get(tools.setting_for("clang")) or dialect.nvcc is False:
        return None
    return tools.find("nvcc")


def preprocessor_flags(dialect: Dialect) -> list[str]:
    """The flags as GCC and Clang take them, apart from the forced headers."""
    return [
        *dialect.folder_flags(),
        *dialect.macros,
        *(f"--imacros={each}" for each in dialect.macro_headers),
    ]


def _standard(dialect: Dialect) -> str:
    return dialect.std if dialect.std and "++" in dialect.std else "c++20"


def dialect_for_clang(dialect: Dialect) -> list[str]:
    return [
        *preprocessor_flags(dialect),
        *(f"--include={header}" for header in dialect.forced_headers),
        f"-std={_standard(dialect)}",
        *(_AS_IN_CLANG[flag] for flag in dialect.build_flags if flag in _AS_IN_CLANG),
        *(flag for flag in dialect.user_flags if flag not in _ALWAYS_ON_IN_CLANG),
    ]


def _feature(arch: Arch) -> str:
    return max(_CLANG_PTX, oldest_ptx(arch)).feature


def run_compiler(command: list[str]) -> None:
    """nvcc takes half as long again with extended lambdas, so it gets that flag only if it asks for it."""
    try:
        tools.run(command)
    except tools.Failure as failure:
        if "preprocess host compiler properties" in failure.errors:
            raise Error(f"nvcc finds no compiler for the host; {tools.HOW_TO_INSTALL['cc']}") from None
        if _LAMBDAS not in failure.errors or _LAMBDAS in command:
            raise
        tools.run([*command, _LAMBDAS])


def output_of(tool: str, path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except FileNotFoundError:
        raise Error(f"`{tool}` wrote no output; a compiler flag may have sent it elsewhere") from None


def check_for_nvcc(*paths: str) -> None:
    for path in paths:
        if set(path) & _SHELL_CHARACTERS:
            raise Error(
                f"nvcc cannot be given `{path}` safely; rename it, or set {tools.setting_for('clang')}"
            )


def dialect_for_nvcc(source: str, dialect: Dialect, scratch: str) -> list[str]:
    """nvcc hands its arguments to a shell, so what a project gives goes to its preprocessor in files."""
    check_for_nvcc(os.path.abspath(source), scratch)
    flags, forced = os.path.join(scratch, "flags"), os.path.join(scratch, "forced.h")
    quoted = (re.sub(r"(\W)", r"\\\1", flag, flags=re.ASCII) for flag in preprocessor_flags(dialect))
    Path(flags).write_bytes(os.fsencode("\n".join(quoted) + "\n"))
    headers = (os.path.abspath(each) if os.path.exists(each) else each for each in dialect.forced_headers)
    Path(forced).write_bytes(os.fsencode("".join(f'#include "{header}"\n' for header in headers)))
    year = _standard(dialect).partition("++")[2]
    return [
        *("-lineinfo", "-w", "--expt-relaxed-constexpr"),
        *(f"-std=c++{_NVCC_STANDARDS.get(year, year)}", "-Xcompiler", f'"@{flags}"', "-include", forced),
        *(flag for flag in dialect.build_flags if flag != "-G"),  # Code for a debugger keeps no line table.
        *dialect.user_flags,
    ]


def clang_flags(arch: Arch, scratch: str, is_preprocessed: bool = False) -> list[str]:
    headers = installed_headers()
    with open(os.path.join(scratch, _MISSING_HEADER), "w", encoding="utf-8") as file:
        file.write("" if headers or is_preprocessed else _BARE_PRELUDE)
    flags = ["-xcuda", f"--cuda-gpu-arch={arch}", f"--cuda-feature={_feature(arch)}"]
    flags += ["-gline-tables-only", "-w", "-Xclang", "-target-sdk-version=12.9"]
    if is_preprocessed:
        flags.append("-nocudainc")
    if not headers:
        return [*flags, "-nocudainc", "-nocudalib", "-include", os.path.join(scratch, _MISSING_HEADER)]
    home = os.path.dirname(headers[-1])
    if not os.path.isdir(os.path.join(home, "nvvm/libdevice")):
        flags.append("-nocudalib")
    return [*flags, f"--cuda-path={home}", *(f"-isystem{folder}" for folder in (*headers[:-1], scratch))]
