"""Compiles CUDA source with nvcc or Clang."""

import os
import re
from tempfile import TemporaryDirectory

from cudabuiltins.isa.targets import Arch, PtxVersion, oldest_ptx
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Dialect
from cudabuiltins.toolchain import tools
from cudabuiltins.toolchain.headers import installed_headers

#: What Clang's wrapper includes, and NVIDIA's wheels leave out.
_MISSING_HEADER = "curand_mtgp32_kernel.h"
_LOCATION = re.compile(r"\n(!\d+) = (?:distinct )?!DILocation(.*)")
_CLANG_PTX = PtxVersion(8, 8)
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


def compile_cuda(path: str, to: str, arch: Arch, dialect: Dialect, builtins: bool) -> str:
    """To `llvm` or `ptx`, with line information. nvcc is preferred where it can do the job."""
    flags = [
        *(f"-I{folder}" for folder in (*dialect.include, *dialect.found)),
        *(f"-D{name}" for name in dialect.define),
    ]
    flags.append(f"-std={dialect.std or 'c++20'}")
    source = os.path.join(os.curdir, path)
    chosen = os.environ.get(tools.setting_for("clang")) and not os.environ.get(tools.setting_for("nvcc"))
    nvcc = None if builtins or chosen or to == "llvm" else tools.find("nvcc")
    if not (nvcc or builtins or to == "llvm" or tools.find("clang")):
        tools.require("nvcc")
    with TemporaryDirectory() as scratch:
        if nvcc:
            return _nvcc(nvcc, source, arch, flags, scratch)
        clang = tools.require("clang")
        module = tools.run([clang, *_clang_flags(arch, scratch), *flags, source])
    if to == "llvm":
        return module
    target = ["--target=nvptx64-nvidia-cuda", f"-march={arch}", "-Xclang", "-target-feature", "-Xclang"]
    backend = ["-O2", "-Xclang", "-disable-llvm-passes", "-nogpulib", "-w", "-S", "-o", "-", "-xir", "-"]
    return tools.run([clang, *target, _feature(arch), *backend], _at_outermost_calls(module))


def _feature(arch: Arch) -> str:
    return max(_CLANG_PTX, oldest_ptx(arch)).feature


def _at_outermost_calls(module: str) -> str:
    """Give inlined code the place of its outermost call, since Clang's PTX does not say what was inlined."""
    places = dict(_LOCATION.findall(module))

    def outermost(location: re.Match[str]) -> str:
        place = location[2]
        while (caller := re.search(r"inlinedAt: (!\d+)", place)) and caller[1] in places:
            place = places[caller[1]]
        return f"\n{location[1]} = !DILocation{place}"

    return _LOCATION.sub(outermost, module)


def _nvcc(nvcc: str, source: str, arch: Arch, flags: list[str], scratch: str) -> str:
    # nvcc builds shell commands from its arguments, and quotes them only in part.
    if unsafe := next(
        (each for each in (os.path.abspath(source), *flags) if set(each) & set('$`"\\\n') - {os.sep}), None
    ):
        raise Error(f"nvcc cannot be given `{unsafe}` safely; rename it, or set {tools.setting_for('clang')}")
    output = os.path.join(scratch, "module.ptx")
    own = ["-x", "cu", "-ptx", "-lineinfo", "-w", f"-arch={arch}", "--expt-relaxed-constexpr"]
    tools.run([nvcc, *own, *flags, "-o", output, source])
    with open(output, encoding="utf-8", errors="replace") as file:
        return file.read()


def _clang_flags(arch: Arch, scratch: str) -> list[str]:
    headers = installed_headers()
    with open(os.path.join(scratch, _MISSING_HEADER), "w", encoding="utf-8") as file:
        file.write("" if headers else _BARE_PRELUDE)
    flags = ["-xcuda", "--cuda-device-only", f"--cuda-gpu-arch={arch}", f"--cuda-feature={_feature(arch)}"]
    flags += ["-O2", "-gline-tables-only", "-w", "-S", "-emit-llvm", "-o", "-"]
    flags += ["-Xclang", "-target-sdk-version=12.9"]
    if not headers:
        return [*flags, "-nocudainc", "-nocudalib", "-include", os.path.join(scratch, _MISSING_HEADER)]
    home = os.path.dirname(headers[-1])
    flags += [] if os.path.isdir(os.path.join(home, "nvvm/libdevice")) else ["-nocudalib"]
    return [*flags, f"--cuda-path={home}", *(f"-isystem{folder}" for folder in (*headers[:-1], scratch))]
