"""Gets a kernel out of a file that does not give it as it stands.

A template is instantiated by taking its address. A header that is absent is taken as empty, and then each
declaration that no longer compiles is left out, the host's first.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cudabuiltins.isa.targets import Arch
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Dialect
from cudabuiltins.toolchain import cuda
from cudabuiltins.toolchain.declarations import Declaration, Declarations, blank
from cudabuiltins.toolchain.tools import Failure

#: The variable that points to the kernel which was asked for.
POINTER = "cudabuiltins_kernel"
_LAUNCHED = "cudabuiltins_launched"
ABSENT_HEADER = re.compile(r"fatal error: (?:(.+): No such file or directory|'(.+)' file not found)")
_ERROR = re.compile(r"(?m)^(.+?)(?:\((\d+)\)|:(\d+):\d+): (?:\w+ )?error\b.*")
_LAUNCH = re.compile(r"([\w:]+\s*<[^;{}]*?>)\s*<<<")
#: What such headers bring in, and kernels count on.
_USUAL_HEADERS = ("cstdint", "cstdio", "cfloat", "cassert", "limits", "type_traits", "algorithm", "vector")
_USUAL_TOOLKIT_HEADERS = ("cuda_fp16.h", "cuda_bf16.h")
_CLASS_SPECIALISATION = re.compile(r"template\s*<[^{(]*>\s*(?:struct|class)\s+[\w:]+\s*<")
#: A body that stops a run which reaches it, as the instruction is unknown.
_HOLLOW_START = "asm volatile( "
_HOLLOW = f'{{{_HOLLOW_START}"code_that_needs_an_absent_header;");}}'
_MOST_ABSENT, _MOST_PASSES = 100, 20
#: A header's name may climb this many folders.
_NESTING = ("in",) * 8


class Excerpt(NamedTuple):
    ptx: str
    #: That of the kernel which was instantiated.
    symbol: str | None
    assumed: tuple[str, ...]


class Excerpting:
    def __init__(self, path: str, arch: Arch, dialect: Dialect, uses_builtins: bool) -> None:
        self._compiler = cuda.Compiler(path, arch, dialect, uses_builtins)
        self._absent: list[str] = []
        #: The preprocessed file, without what has been left out.
        self.text = self._preprocessed()
        #: The error in each piece of the device's code that was left out.
        self._device_errors: list[str] = []

    def excerpt(self, kernel: str | None) -> Excerpt:
        if kernel and "<" in kernel:
            self.text = self.pointing_to(kernel)
        for _ in range(_MOST_PASSES):
            try:
                ptx = self._compiler.compile_preprocessed(self.text)
            except Failure as failure:
                self._leave_out(failure, kernel)
                continue
            if self._device_errors and ".entry" not in ptx:
                raise self._failure(self._device_errors[0])
            symbol = re.search(rf"{POINTER}\w* = ([\w$]+)", ptx)
            return Excerpt(ptx, symbol and symbol[1], tuple(self._assumed()))
        raise self._failure("errors remain")

    def pointing_to(self, kernel: str) -> str:
        """The text with `POINTER`. That stands in the kernel's namespace, so that names need not be whole."""
        scopes = (each.namespaces for each in Declarations(self.text).all if each.is_kernel(kernel))
        if re.search(r"[\r\n;]", kernel):
            raise Error(f"bad kernel '{kernel}'; write one such as 'gemm<128, 3>'")
        return self.text + _pointer(POINTER, kernel, next(scopes, ()), "--kernel")

    def _preprocessed(self) -> str:
        with TemporaryDirectory() as scratch:
            folder = Path(scratch, *_NESTING)
            folder.mkdir(parents=True)
            while True:
                try:
                    return self._compiler.preprocess(str(folder))
                except Failure as failure:
                    self._stand_in_for_header(failure, folder, scratch)

    def _stand_in_for_header(self, failure: Failure, folder: Path, scratch: str) -> None:
        absent = ABSENT_HEADER.search(failure.errors)
        name = (absent[1] or absent[2]) if absent else os.pardir
        path = Path(os.path.normpath(folder / name))
        if path.exists() or not path.is_relative_to(scratch) or len(self._absent) == _MOST_ABSENT:
            raise failure
        path.parent.mkdir(parents=True, exist_ok=True)
        usual = (*_USUAL_HEADERS, *_USUAL_TOOLKIT_HEADERS)
        path.write_text(
            "".join(f"#if __has_include(<{each}>)\n#include <{each}>\n#endif\n" for each in usual)
        )
        self._absent.append(name)

    def _leave_out(self, failure: Failure, kernel: str | None) -> None:
        """An error in the device's code may only follow from one in the host's, so that goes first."""
        if not self._absent:
            raise failure
        declarations = Declarations(self.text)
        broken: dict[Declaration, str] = {}
        for error in _ERROR.finditer(failure.errors):
            for declaration in declarations.at(error[1], int(error[2] or error[3])):
                broken.setdefault(declaration, error[0])
        leaving = [each for each in broken if not each.is_for_device or _LAUNCHED in each.code]
        if not leaving:
            needed = [each for each in broken if POINTER in each.code or (kernel and each.is_kernel(kernel))]
            leaving = [each for each in broken if each not in needed]
            if not leaving:
                raise self._failure(broken[needed[0]] if needed else str(failure))
            self._device_errors += (broken[each] for each in leaving)
        for declaration in sorted(leaving, reverse=True):
            if not self._hollow(declaration):
                self._blank(declaration)

    def _hollow(self, declaration: Declaration) -> bool:
        """Take out only its body, so that no other overload or template is silently chosen in its place."""
        code = declaration.code
        head, brace, body = code.partition("{")
        is_specialisation = bool(_CLASS_SPECIALISATION.match(head))
        is_function = declaration.is_for_device and not declaration.is_any_kernel and code.endswith("}")
        if not (brace and (is_specialisation or is_function)) or body.startswith(_HOLLOW_START):
            return False
        start, end = declaration.start + len(head), declaration.end
        filling = ";" if is_specialisation else _HOLLOW
        self.text = self.text[:start] + filling + _blanked(self.text[start:end]) + self.text[end:]
        return True

    def _failure(self, cause: str) -> Error:
        earlier = (f"left out before it: {each[:300]}" for each in self._device_errors[:5] if each != cause)
        message = f"the kernel does not compile, with {self._absent_in_words()} not found: {cause[:500]}"
        return Error(message, details=earlier)

    def _blank(self, declaration: Declaration) -> None:
        """The templates that it launches stay instantiated, if their arguments are known outside it."""
        start, end = declaration.start, declaration.end
        self.text = self.text[:start] + _blanked(self.text[start:end]) + self.text[end:]
        for launch in _LAUNCH.findall(declaration.code):
            name = f"{_LAUNCHED}_{len(self.text)}"
            self.text += _pointer(name, " ".join(launch.split()), declaration.namespaces, name)

    def _absent_in_words(self) -> str:
        return ", ".join(f"`{name}`" for name in self._absent)

    def _assumed(self) -> Iterator[str]:
        if self._absent:
            yield f"{self._absent_in_words()} to be empty (not found)"
        if places := sorted({each.partition(": ")[0] for each in self._device_errors}):
            yield f"no need of the device's code at {', '.join(places[:5])} (it then fails to compile)"


def _blanked(text: str) -> str:
    """Its line markers stay."""
    return "\n".join(line if line.startswith("# ") else blank(line) for line in text.split("\n"))


def _pointer(name: str, kernel: str, namespaces: tuple[str, ...], file: str) -> str:
    declaration = f"__attribute__((device)) __attribute__((used)) void *{name} = (void *){kernel};"
    opening = "".join(f"{each} {{ " for each in namespaces)
    return f'\n# 1 "{file}"\n{opening}{declaration}{"}" * len(namespaces)}\n'
