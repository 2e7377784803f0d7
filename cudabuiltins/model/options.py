"""How files are to be read, checked once at the door."""

import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from cudabuiltins.isa.targets import NEWEST_PTX, Target, parse_arch, parse_ptx_version
from cudabuiltins.model.errors import Error

StrPath = str | os.PathLike[str]

STANDARD = re.compile(r"(c|gnu)(\+\+(11|14|17|20|23|26|1z|2a|2b|2c)|89|90|99|11|17|18|2x|23)")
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
    """The preprocessor and language options."""

    include: tuple[str, ...] = ()
    define: tuple[str, ...] = ()
    std: str | None = None
    forced: tuple[str, ...] = ()  # headers that come before the file
    #: The `include` folders of the checked trees, to be searched for headers that are missing.
    roots: tuple[str, ...] = ()
    #: Those of the project's folders that turned out to hold such headers. They come after all others.
    found: tuple[str, ...] = ()


class Options(NamedTuple):
    targets: tuple[Target, ...] = (Target(),)
    dialect: Dialect = Dialect()

    @classmethod
    def parse(
        cls,
        arch: str | Iterable[str] | None,
        ptx: str | None,
        include: StrPath | Iterable[StrPath],
        define: str | Iterable[str],
        std: str | None,
    ) -> "Options":
        try:
            version = NEWEST_PTX if ptx is None else parse_ptx_version(str(ptx))
            arches = sorted({parse_arch(str(name)) for name in one_or_many(() if arch is None else arch)})
        except ValueError as error:
            raise Error(str(error)) from None
        if std is not None and not STANDARD.fullmatch(str(std)):
            raise Error(f"unknown language standard '{std}'; write one such as c++17, c++20 or c11")
        definitions = tuple(one_or_many(define))
        for definition in definitions:
            if not (isinstance(definition, str) and _DEFINITION.fullmatch(definition)):
                raise Error(f"bad macro definition '{definition}'; write NAME or NAME=VALUE")
        dialect = Dialect(tuple(folder or "." for folder in path_list(include)), definitions, std)
        return cls(tuple(Target(each, version) for each in arches) or (Target(None, version),), dialect)
