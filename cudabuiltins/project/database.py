"""Reads `compile_commands.json` for each file's builds. Its commands are only read, and never run."""

import json
import os
import shlex
from collections.abc import Iterable
from typing import Any

from cudabuiltins.model.errors import Error, cause_of
from cudabuiltins.model.options import Options
from cudabuiltins.model.source import decode
from cudabuiltins.readers.languages import is_cuda_source

_NAME = "compile_commands.json"
_USUAL_PLACES = ("", "build", "out", "cmake-build-debug", "cmake-build-release")
_MALFORMED = (ValueError, TypeError, KeyError, AttributeError, RecursionError)


class Database:
    def __init__(self, path: str) -> None:
        self.path = path
        self._entries: dict[str, list[Any]] = {}
        try:
            with open(path, "rb") as file:
                for entry in json.loads(decode(file.read())):
                    self._add(entry)
        except OSError as error:
            raise Error(f"{path}: {cause_of(error)}") from None
        except _MALFORMED as error:
            raise Error(f"{path}: not a compile database ({_cause(error)}); generate it again") from None
        self._builds: dict[str, tuple[Options, ...]] = {}
        #: For each folder, a file in or below it, and a CUDA one if there is one.
        self._examples: dict[str, str] = {}
        for name in sorted(self._entries, key=_cuda_and_shallow_first):
            folder = os.path.dirname(name)
            while folder not in self._examples:
                self._examples[folder] = name
                folder = os.path.dirname(folder)

    def _add(self, entry: Any) -> None:
        entry["directory"] = os.path.join(os.path.dirname(self.path), entry.get("directory", ""))
        name = os.path.realpath(os.path.join(entry["directory"], entry["file"]))
        self._entries.setdefault(name, []).append(entry)

    def builds_of(self, path: str) -> tuple[Options, ...]:
        """Each way in which a file is compiled. One with no entry takes its nearest neighbour's."""
        name = os.path.realpath(path)
        while name not in self._entries and self._examples:
            name = self._examples.get(os.path.dirname(name)) or os.path.dirname(name)
        if name not in self._builds:
            try:
                self._builds[name] = merged(map(_options, self._entries.get(name, ()))) or (Options(),)
            except (*_MALFORMED, Error) as error:
                raise Error(f"{self.path}: cannot read the command for {name}: {_cause(error)}") from None
        return self._builds[name]


def given_database(path: str) -> Database:
    return Database(os.path.join(path, _NAME) if os.path.isdir(path) else path)


def database_in(folder: str) -> str | None:
    """The path of the database in this folder, or in its usual build folders."""
    return next(filter(os.path.isfile, database_places(folder)), None)


def database_places(folder: str) -> list[str]:
    return [os.path.join(folder, place, _NAME) for place in _USUAL_PLACES]


def merged(builds: Iterable[Options]) -> tuple[Options, ...]:
    """The builds, with those that differ only in their architectures made one."""
    arches: dict[Options, Options] = {}
    for build in builds:
        rest = build._replace(arches=())
        arches[rest] = build._replace(arches=tuple(sorted({*build.arches, *arches.get(rest, rest).arches})))
    return tuple(arches.values())


def _options(entry: Any) -> Options:
    from cudabuiltins.project.command_lines import read_command

    return read_command(entry.get("arguments") or shlex.split(entry["command"]), entry["directory"])


def _cuda_and_shallow_first(name: str) -> tuple[bool, int, str]:
    return not is_cuda_source(name), name.count(os.sep), name


def _cause(error: Exception) -> str:
    return f"an entry has no {error}" if isinstance(error, KeyError) else str(error)
