"""A project's settings, from `cudabuiltins.toml` or `[tool.cudabuiltins]` in `pyproject.toml`."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from cudabuiltins.isa.targets import NEWEST_PTX, Target
from cudabuiltins.model.errors import Error, suggestion
from cudabuiltins.model.options import Options
from cudabuiltins.model.source import Source, decode

_KEYS = ("arch", "ptx", "include", "define", "std", "exclude", "select", "ignore", "per-file-ignores")


class Settings(NamedTuple):
    #: The folder that its paths and patterns start from.
    root: str = os.curdir
    options: Options = Options()
    exclude: tuple[str, ...] = ()
    select: frozenset[str] = frozenset()
    ignore: frozenset[str] = frozenset()
    per_file_ignores: Mapping[str, frozenset[str]] = MappingProxyType({})


def rules_named(lists: Sequence[str]) -> frozenset[str]:
    if not lists:
        return frozenset()
    from cudabuiltins.rules.base import named_rules  # Otherwise only workers load the rules.

    return named_rules(lists)


def layered(first: Options, second: Options) -> Options:
    """`first` wins. Its folders are searched first, and its definitions are made last."""
    arches = [each.arch for each in (first if first.targets[0].arch else second).targets]
    ptx = second.targets[0].ptx if first.targets[0].ptx == NEWEST_PTX else first.targets[0].ptx
    mine, theirs = first.dialect, second.dialect
    dialect = mine._replace(
        include=mine.include + theirs.include,
        define=theirs.define + mine.define,
        std=mine.std or theirs.std,
        forced=theirs.forced + mine.forced,
    )
    return Options(tuple(Target(arch, ptx) for arch in arches), dialect)


def matcher(root: str, patterns: Sequence[str]) -> Callable[[str], bool | None]:
    """For patterns as in `.gitignore`. It gives None for a path that no pattern speaks of."""
    from pathspec import GitIgnoreSpec

    try:
        spec = GitIgnoreSpec.from_lines(patterns)
    except ValueError as error:
        raise Error(f"{root}: {error}") from None
    return lambda path: spec.check_file(os.path.relpath(path, root) + os.sep * path.endswith(os.sep)).include


def upward(paths: Sequence[str]) -> Iterator[str]:
    """The folder that holds all the paths, and those above it up to the top of its repository."""
    folder = os.path.commonpath([os.path.abspath(path.replace("\0", "")) for path in paths])
    folder = folder if os.path.isdir(folder) else os.path.dirname(folder)
    while True:
        yield folder
        if os.path.exists(os.path.join(folder, ".git")) or folder == os.path.dirname(folder):
            return
        folder = os.path.dirname(folder)


def find_settings(paths: Sequence[str]) -> Settings:
    for folder in upward(paths):
        for name in ("cudabuiltins.toml", "pyproject.toml"):
            path = os.path.join(folder, name)
            try:
                if os.path.isfile(path) and (table := _table(path)) is not None:
                    return _settings(folder, table)
            except Error as error:
                raise Error(f"{os.path.relpath(path)}: {error}") from None
    return Settings()


def _table(path: str) -> Any:
    text, shared = decode(Source.read(path).data), path.endswith("pyproject.toml")
    if shared and "tool.cudabuiltins" not in text:
        return None
    import tomllib

    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Error(f"not valid TOML: {error}") from None
    return table.get("tool", {}).get("cudabuiltins") if shared else table


def _texts(table: Any, key: str) -> list[str]:
    value = table.get(key, [])
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) for each in values):
        raise Error(f"`{key}` must be a string in quotes, or a list of them")
    return values


def _settings(root: str, table: Any) -> Settings:
    ignores = table.get("per-file-ignores", {}) if isinstance(table, dict) else None
    if not isinstance(ignores, dict):
        raise Error("the settings, and `per-file-ignores` in them, must be tables")
    for key in table:
        if key not in _KEYS:
            raise Error(
                f"unknown setting '{key}'; {suggestion(key, _KEYS) or 'the keys are ' + ', '.join(_KEYS)}"
            )
    ptx, std = (next(iter(_texts(table, key)), None) for key in ("ptx", "std"))
    folders = [os.path.relpath(os.path.join(root, each)) for each in _texts(table, "include")]
    return Settings(
        root,
        Options.parse(_texts(table, "arch"), ptx, folders, _texts(table, "define"), std),
        tuple(_texts(table, "exclude")),
        rules_named(_texts(table, "select")),
        rules_named(_texts(table, "ignore")),
        {pattern: rules_named(_texts(ignores, pattern)) for pattern in ignores},
    )
