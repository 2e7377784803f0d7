"""Reads `compile_commands.json` for each file's options. Its commands are only read, and never run."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from cudabuiltins.isa.targets import Arch, Target, parse_arch
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import STANDARD, Dialect, Options
from cudabuiltins.model.source import Source, decode
from cudabuiltins.project.settings import upward

NAME = "compile_commands.json"
_USUAL_PLACES = ("", "build", "out", "cmake-build-debug", "cmake-build-release")
_MOST_NESTING = 8
#: What each option gives. The value follows it, directly, after `=` or as the next word.
_OPTIONS = {
    **dict.fromkeys(
        ("-isystem", "--system-include", "-iquote", "-idirafter", "--include-path", "-I"), "include"
    ),
    **dict.fromkeys(("--define-macro", "-D"), "define"),
    **dict.fromkeys(("--undefine-macro", "-U"), "undefine"),
    **dict.fromkeys(("-include-pch", "-Xptxas", "-Xlinker", "-Xcudafe", "-Xcompiler"), "other"),
    **dict.fromkeys(("--pre-include", "-include"), "forced"),
    **dict.fromkeys(("--std", "-std"), "std"),
    **dict.fromkeys(("--options-file", "-optf", "@"), "file"),
    **dict.fromkeys(("--generate-code", "-gencode", "--gpu-architecture", "-arch"), "arch"),
    **dict.fromkeys(("--cuda-gpu-arch", "--offload-arch"), "arch"),
}
_OPTION = re.compile(f"({'|'.join(_OPTIONS)})=?(.*)", re.DOTALL)


class Database:
    def __init__(self, path: str) -> None:
        try:
            with open(path, "rb") as file:
                entries = json.loads(decode(file.read()))
            self._entries: dict[str, list[Any]] = {}
            for entry in entries:
                entry["directory"] = os.path.join(os.path.dirname(path), entry.get("directory", ""))
                self._entries.setdefault(
                    os.path.realpath(os.path.join(entry["directory"], entry["file"])), []
                ).append(entry)
        except OSError as error:
            raise Error(f"{path}: {str(error.strerror).lower()}") from None
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise Error(f"{path}: not a compile database ({_cause(error)}); generate it again") from None
        self._path = path
        self._parsed: dict[str, Options] = {}
        #: For each folder, a file in or below it, and a CUDA one if there is one.
        self._examples: dict[str, str] = {}
        for name in sorted(
            self._entries, key=lambda name: (not name.endswith(".cu"), name.count(os.sep), name)
        ):
            folder = os.path.dirname(name)
            while folder not in self._examples:
                self._examples[folder], folder = name, os.path.dirname(folder)

    def options_for(self, path: str) -> Options:
        """A file that has no entry, such as a header, takes that of its nearest neighbour."""
        name = os.path.realpath(path)
        while name not in self._entries and self._examples:
            name = self._examples.get(os.path.dirname(name)) or os.path.dirname(name)
        if name not in self._parsed:
            try:
                self._parsed[name] = _options(self._entries.get(name, []))
            except (ValueError, TypeError, KeyError, AttributeError, Error) as error:
                raise Error(f"{self._path}: cannot read the command for {name}: {_cause(error)}") from None
        return self._parsed[name]


def _cause(error: Exception) -> str:
    return f"an entry has no {error}" if isinstance(error, KeyError) else str(error)


def find_database(paths: Sequence[str], given: str | None) -> Database | None:
    if given is not None:
        return Database(os.path.join(given, NAME) if os.path.isdir(given) else given)
    places = (os.path.join(folder, place, NAME) for folder in upward(paths) for place in _USUAL_PLACES)
    return next(map(Database, filter(os.path.isfile, places)), None)


def _flags(words: list[str], folder: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    rest = iter(words)
    for word in rest:
        if match := _OPTION.fullmatch(word):
            kind, value = _OPTIONS[match[1]], match[2] or next(rest, "")
            if kind != "file":
                yield kind, value
            elif depth >= _MOST_NESTING:
                raise Error(f"option files nest deeper than the limit of {_MOST_NESTING}")
            for name in value.split(",") if kind == "file" else ():
                try:
                    text = decode(Source.read(os.path.join(folder, name)).data)
                except Error as error:
                    raise Error(f"{name}: {error}") from None
                yield from _flags(shlex.split(text), folder, depth + 1)


def _options(entries: list[Any]) -> Options:
    """A file that is built several times has the architectures of all, and the rest of the first."""
    arches: set[Arch] = set()
    dialects = []
    for entry in entries:
        folder = entry["directory"]
        given: dict[str, list[str]] = {kind: [] for kind in _OPTIONS.values()}
        for kind, value in _flags(entry.get("arguments") or shlex.split(entry["command"]), folder):
            if kind == "undefine":
                given["define"] = [each for each in given["define"] if each.partition("=")[0] != value]
            given[kind].append(value)
        # In `arch=compute_80,code=sm_86` the first decides what the source may use.
        for name in re.findall(r"(?:sm|compute)_\d+[af]?", re.sub(r"code=\S*", "", " ".join(given["arch"]))):
            with suppress(ValueError):
                arches.add(parse_arch(name))
        folders = (
            os.path.join(folder, each) for value in given["include"] for each in _listed(folder, value)
        )
        forced = (
            path if os.path.exists(path := os.path.join(folder, each)) else each for each in given["forced"]
        )
        std = next(filter(STANDARD.fullmatch, reversed(given["std"])), None)
        dialects.append(
            Dialect(tuple(map(os.path.normpath, folders)), tuple(given["define"]), std, tuple(forced))
        )
    return Options(tuple(map(Target, sorted(arches))) or (Target(),), dialects[0] if dialects else Dialect())


def _listed(folder: str, value: str) -> list[str]:
    """nvcc takes several folders with commas between them."""
    return [value] if os.path.exists(os.path.join(folder, value)) else value.split(",")
