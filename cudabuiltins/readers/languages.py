"""The languages that can be read, and the suffixes of their files."""

import os
from importlib import import_module
from typing import NamedTuple, Protocol

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.site import Reading
from cudabuiltins.model.source import Source


class Language(NamedTuple):
    suffixes: tuple[str, ...]
    #: The pattern of a comment, in which a suppression may stand.
    comment: bytes
    #: Its `ModuleReader`, as `module:Class`. C and C++ have none: each target needs a reading of its own.
    reader: str | None = None


class ModuleReader(Protocol):
    """A reader of a language that has no preprocessor, so that one reading serves every target."""

    #: What the file itself says that it is for.
    target: Target

    def read(self) -> Reading: ...


_C_COMMENT = rb"//[^\r\n]*|/\*.*?\*/"
_HEADER_SUFFIXES = (".cuh", ".h", ".hh", ".hpp", ".hxx", ".inl")

CUDA = Language((".cu", ".c", ".cc", ".cpp", ".cxx", *_HEADER_SUFFIXES), _C_COMMENT)
PTX = Language((".ptx",), _C_COMMENT, "ptx.reader:PtxReader")
LLVM = Language((".ll",), rb";[^\r\n]*", "llvm.reader:LlvmReader")
MLIR = Language((".mlir",), _C_COMMENT, "mlir.reader:MlirReader")
LANGUAGES = [CUDA, PTX, LLVM, MLIR]

SUFFIXES = {suffix: language for language in LANGUAGES for suffix in language.suffixes}


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def language_of(path: str) -> Language:
    """The language of a file. One with an unknown suffix is read as CUDA."""
    return SUFFIXES.get(suffix_of(path), CUDA)


def is_header(path: str) -> bool:
    return suffix_of(path) in _HEADER_SUFFIXES


def is_c(path: str) -> bool:
    """Whether a file is named as C. Compilers take a capital `.C` for C++."""
    return path.endswith(".c")


def has_cuda_suffix(path: str) -> bool:
    return suffix_of(path) in (".cu", ".cuh")


def is_cuda_source(path: str) -> bool:
    return has_cuda_suffix(path) and not is_header(path)


def module_reader(source: Source) -> ModuleReader | None:
    """The reader of a file, unless that is C or C++. Each is loaded on first use."""
    name = language_of(source.path).reader
    if name is None:
        return None
    module, _, reader_class = name.partition(":")
    reader: ModuleReader = getattr(import_module(f"{__package__}.{module}"), reader_class)(source)
    return reader
