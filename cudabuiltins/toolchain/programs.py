"""Compiles and links the files of a whole program, so that it carries plain PTX and loads the runtime."""

import os
import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cudabuiltins.isa.targets import Arch
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Dialect
from cudabuiltins.toolchain import cuda, fatbins, tools
from cudabuiltins.toolchain.toolkit import installed_headers

#: Each of a rule's words in a makefile.
_PREREQUISITE = re.compile(r"(?:\\[ #]|[^\s\\]|\\(?!\n))+")
_NVIDIA_LIBRARY = re.compile(r"-l(?:cu(?!da$|dart$)|npp|nccl|nvjpeg)\w*")


class Kind(Enum):
    C = auto()
    CPP = auto()
    CUDA = auto()
    #: CUDA that only Clang compiles.
    BUILTINS = auto()


class Object(NamedTuple):
    content: bytes
    #: All files that went into it.
    inputs: tuple[str, ...]


def compile_object(path: str, kind: Kind, arch: Arch, dialect: Dialect) -> Object:
    with TemporaryDirectory() as scratch:
        source, output = os.path.join(os.curdir, path), os.path.join(scratch, "object.o")
        command = _command(source, kind, arch, dialect, scratch)
        cuda.run_compiler([*command, "-c", "-MD", "-MF", f"{output}.d", "-o", output, source])
        content = cuda.output_of(os.path.basename(command[0]), output)
        inputs = (each for rule in sorted(Path(scratch).glob("*.d")) for each in _prerequisites(rule))
        return Object(
            content,
            tuple(
                dict.fromkeys(
                    each for each in inputs if os.path.exists(each) and not each.startswith(scratch)
                )
            ),
        )


def _prerequisites(makefile: Path) -> Iterator[str]:
    _, *words = _PREREQUISITE.findall(os.fsdecode(makefile.read_bytes()).replace(" : ", ": ", 1))
    return (re.sub(r"\\([ #])", r"\1", each).replace("$$", "$") for each in words)


def _command(source: str, kind: Kind, arch: Arch, dialect: Dialect, scratch: str) -> list[str]:
    toolkit = [f"-isystem{folder}" for folder in installed_headers()]
    if kind is Kind.C:
        return [tools.require("cc"), "-g1", "-w", *cuda.preprocessor_flags(dialect), *toolkit]
    if nvcc := None if kind is Kind.BUILTINS else cuda.nvcc_if_preferred(dialect):
        language = ["-x", "cu", _only_ptx(arch), "-no-compress"] if kind is Kind.CUDA else ["-x", "c++"]
        return [nvcc, *language, "-Xcompiler", "-g1", *cuda.dialect_for_nvcc(source, dialect, scratch)]
    clang = [tools.require("clang"), "--driver-mode=g++"]
    if kind is Kind.CPP:
        return [*clang, "-g1", "-w", *cuda.dialect_for_clang(dialect), *toolkit]
    if is_relocatable(dialect):
        raise Error("a program whose device code is linked across files needs nvcc")
    fatbin = Path(scratch, "kernels.fatbin")
    listing = dialect._replace(user_flags=(*dialect.user_flags, "-MD", "-MF", f"{scratch}/device.d"))
    fatbin.write_bytes(
        fatbins.wrapped(cuda.Compiler(source, arch, listing, needs_clang=True).to_ptx().encode())
    )
    host = ["--cuda-host-only", "-gdwarf-4", "-Xclang", "-fcuda-include-gpubinary", "-Xclang", str(fatbin)]
    return [*clang, *cuda.clang_flags(arch, scratch), *host, *cuda.dialect_for_clang(dialect)]


def is_relocatable(dialect: Dialect) -> bool:
    """Whether its device code is linked across files."""
    flags = (*dialect.build_flags, *dialect.user_flags)
    return any(flag.endswith(("rdc=true", "device-code=true")) for flag in flags)


def _only_ptx(arch: Arch) -> str:
    virtual = f"compute_{arch.number}{arch.suffix}"
    return f"--generate-code=arch={virtual},code={virtual}"


def link(inputs: Sequence[str], runtime: str, arch: Arch, dialect: Dialect, output: str) -> None:
    """`runtime` is the folder of the stand-in, which also takes the place of NVIDIA's libraries."""
    flags = [flag for flag in dialect.user_flags if not _NVIDIA_LIBRARY.fullmatch(flag)]
    libraries = [f"-L{runtime}", "-lcudart", "-lcuda", "-lpthread", "-ldl"]
    if nvcc := cuda.nvcc_if_preferred(dialect):
        cuda.check_for_nvcc(output, *inputs)
        device = ["-rdc=true", "-no-compress"] if is_relocatable(dialect) else ["--no-device-link"]
        command = [nvcc, _only_ptx(arch), *device, "--cudart=shared", "--cudadevrt=none"]
    else:
        command = [tools.require("clang"), "--driver-mode=g++"]
    tools.run([*command, "-o", output, *inputs, libraries[0], *flags, *libraries[1:]])
