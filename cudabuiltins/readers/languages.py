"""The languages that can be read, and the suffixes of their files."""

import os
import re
from codecs import BOM_UTF8
from importlib import import_module
from typing import NamedTuple, Protocol

from cudabuiltins.isa.forms import OPCODE
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.site import Reading
from cudabuiltins.model.source import Source, read_bytes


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

#: What only a file of each kind has.
_SIGNS = {
    ".bc": rb"\A(?:BC\xc0\xde|\xde\xc0\x17\x0b)",
    ".ptx": rb"\A(?:\s|//[^\n]*+|/\*(?s:.*?)\*/)*+\.version\s",
    ".ll": rb"(?m)^(?:target (?:triple|datalayout) =|de(?:fine|clare) [^\n]*@[^\n]*\()",
    ".mlir": rb'(?m)^[ \t]*+(?:"?[a-z]+\.(?:func|module)(?:"\(| [^\n;]*@)|module (?:attributes )?[{@])',
}
#: What a part of a module has, outside any comment or string. As C++ it would pass, with no operation in it.
_SIGNS_OF_A_PART = {
    ".ll": rb"@llvm\.\w|\bcall\b[^\n;]*\basm\b",
    ".mlir": rb"(?m)(?:^|%[\w:]+ *=)[ \t]*nv(?:vm|gpu)\.[\w.]+(?![\w.]| *[(=])"
    rb"|\) *: *\([^\n]*\) *->|!llvm\.ptr",
    ".ptx": rb"(?m)^[ \t]*\.(?:version|target|visible|entry|func|reg) +[.\w]"
    rb"|(?:^|[;{:])[ \t]*(?:@!?%?\w+\s+)?(?="
    + OPCODE.pattern.encode()
    + rb")\w+\.[\w.:]+(?:\s+[\w%\[]|\s*(?:;|$))",
}
_COMMENT_OR_STRING = _C_COMMENT + rb'|R"(\w*)\(.*?\)\1"|"(?:[^"\\\n]|\\.)*"'
_SIGN_OF_CUDA = rb"(?m)^[ \t]*#[ \t]*(?:include|define|pragma)\b|\b__(?:global|device)__\b"

SUFFIXES = {suffix: language for language in LANGUAGES for suffix in language.suffixes}


def suffix_of(path: str) -> str:
    return os.path.splitext(path)[1].lower()


def language_of(path: str) -> Language:
    """The language of a file. One with an unknown suffix is read as CUDA."""
    return LLVM if is_bitcode(path) else SUFFIXES.get(suffix_of(path), CUDA)


def is_bitcode(path: str) -> bool:
    """Bitcode is a build's output, so it is read where it is named and never looked for."""
    return suffix_of(path) == ".bc"


def suffix_for(data: bytes) -> str:
    """The suffix of the language that some text with no name is in."""
    data = data.removeprefix(BOM_UTF8).replace(b"\r", b"\n")
    if suffix := _first_shown(_SIGNS, data):
        return suffix
    code = re.sub(_COMMENT_OR_STRING, b" ", data, flags=re.DOTALL)
    return ".cu" if re.search(_SIGN_OF_CUDA, code) else _first_shown(_SIGNS_OF_A_PART, code) or ".cu"


def _first_shown(signs: dict[str, bytes], data: bytes) -> str | None:
    return next((suffix for suffix, sign in signs.items() if re.search(sign, data)), None)


def read_source(path: str, data: bytes | None = None) -> Source:
    """The text of a file, or of the data that is given in its place. Bitcode is taken apart."""
    is_saved = data is None
    data = read_bytes(path) if data is None else data
    if is_bitcode(path):
        from cudabuiltins.readers.llvm.syntax import disassembled  # This loads LLVM.

        data = disassembled(data)
    return Source.checked(path, data, is_saved)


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


def has_source_suffix(path: str) -> bool:
    """That of a language which is read, or Python's, in which Triton's kernels are written."""
    return suffix_of(path) in (*SUFFIXES, ".py")
