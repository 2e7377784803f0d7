"""How files are to be read, checked once at the door."""

import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from cudabuiltins.isa.targets import Arch, PtxVersion, Target, parse_arch, parse_ptx_version
from cudabuiltins.model.errors import Error

StrPath = str | os.PathLike[str]

STANDARD = re.compile(r"(c|gnu)(\+\+(11|14|17|20|23|26|0x|1y|1z|2a|2b|2c)|89|90|99|11|17|18|2x|23)")
_DEFINITION = re.compile(r"[A-Za-z_]\w*(\([\w\s,.]*\))?(=[^\0\r\n]*)?")


def one_or_many(values: object) -> list[Any]:
    """Let API callers pass a lone string or path where a list is wanted."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        return list(values)
    return [values]


def path_text(path: StrPath) -> str:
    if not isinstance(path, str | os.PathLike):
        raise Error(f"{path!r} is not a path")
    return os.fsdecode(path)


def path_list(paths: StrPath | Iterable[StrPath]) -> list[str]:
    return [path_text(path) for path in one_or_many(paths)]


class Dialect(NamedTuple):
    """The options of the preprocessor and the language."""

    #: The folders of `-I`, `-iquote`, `-isystem` and `-idirafter`.
    include: tuple[str, ...] = ()
    quote_include: tuple[str, ...] = ()
    system_include: tuple[str, ...] = ()
    late_include: tuple[str, ...] = ()
    #: The `-D` and `-U` flags, in the order in which they take effect.
    macros: tuple[str, ...] = ()
    std: str | None = None
    #: The headers that come before the file: those of `-imacros`, and then those of `-include`.
    macro_headers: tuple[str, ...] = ()
    forced_headers: tuple[str, ...] = ()
    #: Whether the build uses nvcc and not Clang, if that is known.
    nvcc: bool | None = None
    #: Further flags, for the commands that compile the file: the build's harmless ones, and the user's own.
    build_flags: tuple[str, ...] = ()
    user_flags: tuple[str, ...] = ()
    #: The project's `include` folders, to be searched for headers that are missing.
    roots: tuple[str, ...] = ()
    #: Those of the project's folders that turned out to hold such headers. They come after all others.
    found: tuple[str, ...] = ()

    @property
    def folders(self) -> tuple[str, ...]:
        """Where `#include <...>` looks, in order. A system folder stays one if `-I` names it too."""
        system = (*self.system_include, *self.late_include)
        normal = set(map(os.path.abspath, system))
        return (*(each for each in self.include if os.path.abspath(each) not in normal), *system)

    def folder_flags(self) -> list[str]:
        """The folders as flags for GCC or Clang. Each is one word, so that none is read as an `@file`."""
        return [
            *(f"-iquote{folder}" for folder in self.quote_include),
            *(f"-I{folder}" for folder in self.include),
            *(f"-isystem{folder}" for folder in self.system_include),
            *(f"-idirafter{folder}" for folder in (*self.late_include, *self.found)),
        ]

    def over(self, other: "Dialect") -> "Dialect":
        """Both together. This one's folders are searched first, and its macros are defined last."""
        return Dialect(
            include=self.include + other.include,
            quote_include=self.quote_include + other.quote_include,
            system_include=self.system_include + other.system_include,
            late_include=self.late_include + other.late_include,
            macros=other.macros + self.macros,
            std=self.std or other.std,
            macro_headers=other.macro_headers + self.macro_headers,
            forced_headers=other.forced_headers + self.forced_headers,
            nvcc=other.nvcc if self.nvcc is None else self.nvcc,
            build_flags=other.build_flags + self.build_flags,
            user_flags=other.user_flags + self.user_flags,
        )


class Options(NamedTuple):
    """One way to build a file. What is empty or None was not given."""

    arches: tuple[Arch, ...] = ()
    ptx: PtxVersion | None = None
    dialect: Dialect = Dialect()

    @classmethod
    def parse(
        cls,
        arch: str | Iterable[str] | None,
        ptx: str | None,
        include: StrPath | Iterable[StrPath],
        define: str | Iterable[str],
        std: str | None,
        compiler_flags: str | Iterable[str] = (),
    ) -> "Options":
        try:
            version = None if ptx is None else parse_ptx_version(str(ptx))
            arches = {parse_arch(str(name)) for name in one_or_many(() if arch is None else arch)}
        except ValueError as error:
            raise Error(str(error)) from None
        if std is not None and not STANDARD.fullmatch(str(std)):
            raise Error(f"unknown language standard '{std}'; write one such as c++17, c++20 or c11")
        folders = tuple(folder or os.curdir for folder in path_list(include))
        macros = tuple(map(_definition_flag, one_or_many(define)))
        flags = tuple(one_or_many(compiler_flags))
        if not all(isinstance(flag, str) and "\0" not in flag for flag in flags):
            raise Error("each compiler flag must be a string")
        dialect = Dialect(include=folders, macros=macros, std=std, user_flags=flags)
        return cls(tuple(sorted(arches)), version, dialect)

    def targets(self, stated: Target | None = None) -> list[Target]:
        """The targets to judge under. What was not given is taken from the one that the file states."""
        stated = stated or Target()
        return [Target(arch, self.ptx or stated.ptx) for arch in self.arches or [stated.arch]]

    def over(self, other: "Options") -> "Options":
        """Both together, with these winning."""
        return Options(self.arches or other.arches, self.ptx or other.ptx, self.dialect.over(other.dialect))


def _definition_flag(definition: object) -> str:
    if not (isinstance(definition, str) and _DEFINITION.fullmatch(definition)):
        raise Error(f"bad macro definition '{definition}'; write NAME or NAME=VALUE")
    return f"-D{definition}"
