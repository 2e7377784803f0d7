"""One way to parse a file: its options as libclang's arguments, with the prelude in the toolkit's place."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.isa.targets import ARCHES, Arch, PtxVersion
from cudabuiltins.model.options import Dialect
from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.clang import libclang, prelude
from cudabuiltins.readers.cuda.text.lexing import uses_cuda_attributes
from cudabuiltins.readers.languages import is_c
from cudabuiltins.toolchain.toolkit import has_libcudacxx, is_toolkit

MAX_BRACKETS = 1024
_LIBCLANG_PTX = PtxVersion(9, 0)
_LIBCLANG_ARCHES = [arch for arch in ARCHES if arch.suffix != "f" and arch.number != 107]
#: Every error is kept and no warning, and what nvcc lets pass is no error.
_DIAGNOSTICS = (
    *("-ferror-limit=0", "-w", "-fno-spell-checking", f"-fbracket-depth={MAX_BRACKETS}"),
    *("-Wno-non-pod-varargs", "-Wno-c++11-narrowing", "-Wno-invalid-constexpr"),
)
#: The macros that nvcc defines for some of its flags.
_FLAG_MACROS = {
    "--extended-lambda": "__CUDACC_EXTENDED_LAMBDA__",
    "--expt-relaxed-constexpr": "__CUDACC_RELAXED_CONSTEXPR__",
    "-rdc=true": "__CUDACC_RDC__",
    "-G": "__CUDACC_DEBUG__",
}


class Setup(NamedTuple):
    source: Source
    dialect: Dialect
    arch: Arch
    ptx: PtxVersion
    host: bool = False
    #: Whether the predefined macros say that the compiler is nvcc, and not Clang.
    nvcc: bool = False
    #: Undeclared names that an earlier parse met: misspelt builtins, and functions that the prelude lacks.
    unknown_builtins: tuple[str, ...] = ()
    unknown_functions: tuple[str, ...] = ()
    #: Whether `__shared__` is a mere annotation, which Clang does not check.
    loose_shared: bool = False
    #: Whether the C++ library is whole, and not as `lean_library` describes.
    whole_library: bool = False
    #: Whether the lean streams bring in `<string>`.
    strings: bool = False
    #: The folders of a real toolkit, for the headers that the prelude lacks.
    toolkit: tuple[str, ...] = ()
    #: Files to read in place of those on the disk, with every offset the same.
    replacements: tuple[tuple[str, bytes], ...] = ()

    @property
    def plain_c(self) -> bool:
        return is_c(self.source.path) and not uses_cuda_attributes(self.source)

    @property
    def folders(self) -> tuple[str, ...]:
        """Every include folder but the prelude's."""
        return (*self.dialect.quote_include, *self.dialect.folders, *self.dialect.found, *self.toolkit)

    def parse(self) -> libclang.Unit:
        path = os.path.join(os.curdir, self.source.path)  # A name that starts with `-` is no option.
        return libclang.Unit(path, self._arguments(with_libcxx=not self.plain_c), self._virtual_files())

    def preprocess(self) -> libclang.Unit:
        """Parse the file inside a skipped function body, which is quick and still follows each `#if`."""
        wrapper = os.path.join(prelude.INCLUDE, "cudabuiltins_probe.h")
        text = b'void probe() {\n#include "%s"\n}\n' % os.fsencode(os.path.abspath(self.source.path))
        files = self._virtual_files() | {wrapper: text}
        return libclang.Unit(wrapper, self._arguments(with_libcxx=False), files, bodies=False)

    def _virtual_files(self) -> dict[str, bytes]:
        names = prelude.declared_names(self.plain_c, self.unknown_builtins, self.unknown_functions)
        files = prelude.STAND_IN_FILES | {prelude.NAMES_HEADER: names} | dict(self.replacements)
        if (
            not self.source.is_saved
        ):  # libclang knows a file that is not there only by the very name that it is given.
            path = self.source.path
            data = files.get(os.path.realpath(path), self.source.data)
            files |= dict.fromkeys((os.path.join(os.curdir, path), os.path.abspath(path)), data)
        return files

    def _arguments(self, with_libcxx: bool) -> list[str]:
        dialect = self.dialect
        forced = (prelude.PRELUDE_HEADER, prelude.NAMES_HEADER)
        return [
            *(self._c_language() if self.plain_c else self._cuda_language()),
            *_DIAGNOSTICS,
            *("-nostdinc", "-ffreestanding", "-resource-dir", prelude.RESOURCES),
            *self._search_path(with_libcxx),
            *dialect.macros,
            *(f"--imacros={header}" for header in dialect.macro_headers),
            *(f"--include={header}" for header in (*forced, *dialect.forced_headers)),
        ]

    def _search_path(self, with_libcxx: bool) -> Iterator[str]:
        """The user's folders, a real libcu++, the prelude, and then a toolkit."""
        dialect = self.dialect
        toolkits = [folder for folder in self.folders if is_toolkit(folder)]
        libraries = [folder for folder in self.folders if has_libcudacxx(folder) and folder not in toolkits]
        resources = os.path.join(prelude.RESOURCES, "include")
        ours = [prelude.INCLUDE, resources, os.path.join(prelude.INCLUDE, "libc")]
        if with_libcxx:
            ours[1:1] = [os.path.join(resources, "cuda_wrappers"), prelude.LIBCXX]
        system = [folder for folder in dialect.system_include if folder not in toolkits]
        system += (folder for folder in libraries if folder not in dialect.folders)
        arranged = dialect._replace(
            include=tuple(folder for folder in dialect.include if folder not in toolkits),
            system_include=(*system, *ours, *toolkits),
        )
        yield from arranged.folder_flags()
        if libraries:
            yield "-D__CB_REAL_CCCL"
            yield from (f"--system-header-prefix={name}/" for name in ("cuda", "cub", "thrust"))

    def _c_language(self) -> Iterator[str]:
        std = self.dialect.std
        yield from ("-xc", "--target=nvptx64-nvidia-cuda", f"-march={self._known_arch()}", "-nogpulib")
        yield from ("-Xclang", "-target-feature", "-Xclang", min(self.ptx, _LIBCLANG_PTX).feature)
        yield from self._arch_macros()
        yield f"-std={std if std and '++' not in std else 'gnu17'}"

    def _cuda_language(self) -> Iterator[str]:
        std = self.dialect.std if "++" in (self.dialect.std or "") else None
        yield from ("-xcuda", "--target=x86_64-unknown-linux-gnu", "-nocudainc", "-nocudalib")
        yield f"--cuda-path={prelude.INCLUDE}"  # No toolkit is there, which keeps Clang from looking for one.
        yield f"--cuda-gpu-arch={self._known_arch()}"
        yield f"--cuda-feature={min(self.ptx, _LIBCLANG_PTX).feature}"
        yield from ["--cuda-host-only"] if self.host else ["--cuda-device-only", *self._arch_macros()]
        yield f"-D__CUDA_ARCH_LIST__={self.arch.number}0"
        yield f"-std={std or 'gnu++20'}"
        if self.nvcc:
            yield from ("-U__CUDA__", "-D__NVCC__")
            yield from (
                f"-D{macro}" for flag, macro in _FLAG_MACROS.items() if flag in self.dialect.build_flags
            )
        switches = {
            "__CB_LOOSE_SHARED": self.loose_shared,
            "__CB_STRINGS": self.strings,
            "_LIBCPP_REMOVE_TRANSITIVE_INCLUDES": not self.whole_library,
            "__CB_LIBRARY_17": not (self.whole_library or std),
        }
        yield from (f"-D{macro}" for macro, is_on in switches.items() if is_on)

    def _known_arch(self) -> Arch:
        """The nearest architecture that libclang knows."""
        if self.arch in _LIBCLANG_ARCHES:
            return self.arch
        return max(arch for arch in _LIBCLANG_ARCHES if arch.number <= self.arch.number and not arch.suffix)

    def _arch_macros(self) -> Iterator[str]:
        number, suffix = self.arch
        yield from ("-U__CUDA_ARCH__", f"-D__CUDA_ARCH__={number}0")
        if suffix:
            yield f"-D__CUDA_ARCH_FAMILY_SPECIFIC__={number}0"
        if suffix == "a":
            yield from (f"-D__CUDA_ARCH_SPECIFIC__={number}0", f"-D__CUDA_ARCH_FEAT_SM{number}_ALL=1")
