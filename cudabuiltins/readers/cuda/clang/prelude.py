"""Parses a file with no toolkit: our own declarations stand in for the CUDA and C headers."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from cudabuiltins.isa.builtins import BUILTINS
from cudabuiltins.isa.targets import ARCHES, Arch, PtxVersion, Target
from cudabuiltins.model.options import Dialect
from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.clang import libclang, library_stubs
from cudabuiltins.readers.cuda.markers import uses_cuda_attributes
from cudabuiltins.toolchain.headers import is_cccl, is_toolkit

INCLUDE = os.path.join(os.path.dirname(__file__), "include")
_RESOURCES = os.path.join(libclang.NATIVE, "resource")
_LIBCXX = os.path.join(libclang.NATIVE, "libcxx")

#: Each of our headers, with the real ones that it answers for.
_STAND_INS = {
    "cudabuiltins_prelude.h": """
        cuda.h cuda_runtime.h cuda_runtime_api.h device_launch_parameters.h device_functions.h driver_types.h
        vector_types.h vector_functions.h builtin_types.h cudaTypedefs.h assert.h math.h cmath cassert
        cuda_device_runtime_api.h
        """,
    "cudabuiltins_floats.h": """
        cuda_fp16.h cuda_fp16.hpp cuda_bf16.h cuda_bf16.hpp cuda_fp8.h cuda_fp4.h cuComplex.h math_constants.h
        """,
    "cudabuiltins_streams.h": "iostream ostream istream sstream fstream iomanip",
    "cudabuiltins_wmma.h": "mma.h",
    "cudabuiltins_groups.h": "cooperative_groups.h cooperative_groups/reduce.h",
    "cudabuiltins_async.h": """
        cuda_pipeline.h cuda_pipeline_primitives.h cuda_awbarrier.h cuda_awbarrier_primitives.h
        cuda/pipeline cuda/barrier cuda/ptx cuda/memory
        """,
    "cudabuiltins_group_copies.h": "cooperative_groups/memcpy_async.h",
}
#: libc++ wraps these, so ours come after it in the search path. The prelude holds their contents.
_C_HEADERS = "stdio.h stdlib.h string.h ctype.h errno.h time.h wchar.h fenv.h inttypes.h unistd.h sys/types.h"
_STANDARD_IN_CUDA = "array cassert cfloat climits cmath cstddef cstdint limits tuple type_traits utility"
_CUDA_STD = "namespace cuda { namespace std { using namespace ::std; } }"

_C_TYPES = {"bool": "_Bool", "int64_t": "long long"}
_LIBCLANG_PTX = PtxVersion(9, 0)
_LIBCLANG_ARCHES = [arch for arch in ARCHES if arch.suffix != "f" and arch.number != 107]


def _stand_ins() -> dict[str, bytes]:
    files = {name: f"#include <{ours}>" for ours, names in _STAND_INS.items() for name in names.split()}
    files |= {f"libc/{name}": "" for name in _C_HEADERS.split()}
    files |= {f"cuda/std/{name}": f"#include <{name}>\n{_CUDA_STD}" for name in _STANDARD_IN_CUDA.split()}
    files |= {f"cccl/{name}": text for name, text in files.items() if name.startswith("cuda/")}
    files["cudabuiltins_library_names.h"] = "\n".join(library_stubs.declarations())
    files["bits/types/mbstate_t.h"] = ""
    return {os.path.join(INCLUDE, name): f"{text}\n".encode() for name, text in files.items()}


_STAND_IN_FILES = _stand_ins()


@cache
def is_provided(header: str) -> bool:
    folders = (INCLUDE, os.path.join(INCLUDE, "libc"), _LIBCXX, os.path.join(_RESOURCES, "include"))
    return any(
        path in _STAND_IN_FILES or os.path.isfile(path)
        for folder in folders
        for path in [os.path.join(folder, header)]
    )


def foreign_folders(dialect: Dialect, toolkit: Iterable[str] = ()) -> list[str]:
    """Ours and NVIDIA's, whose code is not analysed."""
    folders = (*dialect.include, *dialect.found, *toolkit)
    return [INCLUDE, libclang.NATIVE, *(each for each in folders if is_toolkit(each) or is_cccl(each))]


def _builtin_shadows(unknown: Iterable[str]) -> Iterator[str]:
    """Declare the builtins as ordinary functions that accept any arguments, on either side.

    A call that Clang refuses would cost a template instantiation its whole body. The using-declarations
    keep Clang from declaring the real builtins, while `__has_builtin` still knows them.
    """
    for name in (*BUILTINS, *unknown):
        builtin = BUILTINS.get(name)
        start = f"__host__ __device__ {builtin.returns if builtin else 'int'} {name}"
        exact = ""
        if builtin and builtin.params:
            types = ", ".join("..." if param.optional else param.c_type for param in builtin.params)
            exact = f"{start}({types});"
        yield f"namespace __cb_builtins {{ {exact} {start}(...); }} using __cb_builtins::{name};"


class Setup(NamedTuple):
    """One way to parse a file."""

    source: Source
    dialect: Dialect
    arch: Arch
    ptx: PtxVersion
    host: bool = False
    #: Whether the predefined macros say that the compiler is nvcc, and not Clang.
    nvcc: bool = False
    #: Undeclared names that an earlier parse met: misspelt builtins, and functions of missing headers.
    unknown_builtins: tuple[str, ...] = ()
    unknown_functions: tuple[str, ...] = ()
    #: Whether `__shared__` is a mere annotation, which Clang does not check.
    loose_shared: bool = False
    #: Whether the C++ library is whole, and not as `lean_library` describes.
    generous_std: bool = False
    #: Whether the lean streams bring in `<string>`.
    strings: bool = False
    #: The folders of a real toolkit, for the headers that the prelude lacks.
    toolkit: tuple[str, ...] = ()
    #: Files to read in place of those on the disk, with every offset the same.
    mended: tuple[tuple[str, bytes], ...] = ()

    @property
    def plain_c(self) -> bool:
        return self.source.path.endswith(".c") and not uses_cuda_attributes(self.source)

    @property
    def target(self) -> Target:
        return Target(self.arch, self.ptx)

    def parse(self) -> libclang.Unit:
        libcxx = [] if self.plain_c else ["-isystem", _LIBCXX]
        path = os.path.join(os.curdir, self.source.path)  # A name that starts with `-` is no option.
        return libclang.Unit(path, self._arguments(libcxx), self._virtual_files())

    def preprocess(self) -> libclang.Unit:
        """Parse the file inside a skipped function body, which is quick and still follows each `#if`."""
        wrapper = os.path.join(INCLUDE, "cudabuiltins_probe.h")
        text = b'void probe() {\n#include "%s"\n}\n' % os.fsencode(os.path.abspath(self.source.path))
        files = self._virtual_files() | {wrapper: text}
        return libclang.Unit(wrapper, self._arguments([]), files, bodies=False)

    def _virtual_files(self) -> dict[str, bytes]:
        lines = ["#pragma clang system_header"]
        if self.plain_c:  # C drops a refused call too, and a static declaration hides a builtin.
            lines += (
                f"static {_C_TYPES.get(each.returns, each.returns)} {each.name}(__CB_ANY);"
                for each in BUILTINS.values()
            )
        else:
            lines += _builtin_shadows(self.unknown_builtins)
            lines += (f"__CB_VARIADIC __cb_anything {name}(__A &&...);" for name in self.unknown_functions)
        names = {os.path.join(INCLUDE, "cudabuiltins_names.h"): "\n".join(lines).encode()}
        return _STAND_IN_FILES | names | dict(self.mended)

    def _arguments(self, libcxx: list[str]) -> list[str]:
        resources = os.path.join(_RESOURCES, "include")
        folders = (*self.dialect.include, *self.dialect.found, *self.toolkit)
        # NVIDIA's folders are system folders however they were given. Its C++ library wins over the prelude.
        runtime = [folder for folder in folders if is_toolkit(folder)]
        cccl = [folder for folder in folders if is_cccl(folder)]
        return [
            *self._language(),
            *("-nostdinc", "-ffreestanding", "-ferror-limit=0", "-w", "-fno-spell-checking"),
            *(
                "-Wno-non-pod-varargs",
                "-Wno-c++11-narrowing",
                "-Wno-invalid-constexpr",
                "-fbracket-depth=1024",
            ),
            *(f"-I{folder}" for folder in self.dialect.include if folder not in runtime + cccl),
            *(f"-isystem{folder}" for folder in cccl if folder not in runtime),
            *(["-D__CB_REAL_CCCL"] if set(cccl) - set(runtime) else []),
            *(f"-D{definition}" for definition in self.dialect.define),
            *("-resource-dir", _RESOURCES, "-isystem", INCLUDE),
            *(("-isystem", os.path.join(resources, "cuda_wrappers"), *libcxx) if libcxx else ()),
            *("-isystem", resources, "-isystem", os.path.join(INCLUDE, "libc")),
            *(f"-isystem{folder}" for folder in runtime),
            *(f"-idirafter{folder}" for folder in self.dialect.found if folder not in runtime + cccl),
            *("-include", os.path.join(INCLUDE, "cudabuiltins_prelude.h")),
            *("-include", os.path.join(INCLUDE, "cudabuiltins_names.h")),
            *(word for header in self.dialect.forced for word in ("-include", header)),
        ]

    def _language(self) -> list[str]:
        known = self.arch if self.arch in _LIBCLANG_ARCHES else self._nearest_arch()
        feature = min(self.ptx, _LIBCLANG_PTX).feature
        std = self.dialect.std
        if self.plain_c:
            return [
                *("-xc", "--target=nvptx64-nvidia-cuda", f"-march={known}", "-nogpulib"),
                *("-Xclang", "-target-feature", "-Xclang", feature, *self._arch_macros()),
                f"-std={std if std and '++' not in std else 'gnu17'}",
            ]
        return [
            *("-xcuda", "--target=x86_64-unknown-linux-gnu", "-nocudainc", "-nocudalib"),
            f"--cuda-path={INCLUDE}",  # No toolkit is there, which keeps Clang from looking for one.
            *(f"--cuda-gpu-arch={known}", f"--cuda-feature={feature}"),
            *(["--cuda-host-only"] if self.host else ["--cuda-device-only", *self._arch_macros()]),
            *(("-U__CUDA__", "-D__NVCC__") if self.nvcc else ()),
            *(["-D__CB_LOOSE_SHARED"] if self.loose_shared else []),
            *([] if self.generous_std else ["-D_LIBCPP_REMOVE_TRANSITIVE_INCLUDES"]),
            *(["-D__CB_STRINGS"] if self.strings else []),
            *([] if self.generous_std or (std and "++" in std) else ["-D__CB_LIBRARY_17"]),
            f"-D__CUDA_ARCH_LIST__={self.arch.number}0",
            f"-std={std if std and '++' in std else 'gnu++20'}",
        ]

    def _nearest_arch(self) -> Arch:
        return max(arch for arch in _LIBCLANG_ARCHES if arch.number <= self.arch.number and not arch.suffix)

    def _arch_macros(self) -> Iterator[str]:
        number, suffix = self.arch
        yield from ("-U__CUDA_ARCH__", f"-D__CUDA_ARCH__={number}0")
        if suffix:
            yield f"-D__CUDA_ARCH_FAMILY_SPECIFIC__={number}0"
        if suffix == "a":
            yield from (f"-D__CUDA_ARCH_SPECIFIC__={number}0", f"-D__CUDA_ARCH_FEAT_SM{number}_ALL=1")
