"""A project's settings, from `cudabuiltins.toml` or `[tool.cudabuiltins]` in `pyproject.toml`."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from cudabuiltins.model.errors import Error, suggestion
from cudabuiltins.model.options import Options
from cudabuiltins.model.source import Source, decode
from cudabuiltins.project.patterns import Patterns

_OWN_FILE, _SHARED_FILE = "cudabuiltins.toml", "pyproject.toml"
_KEYS = ("arch", "ptx", "include", "define", "std", "exclude", "select", "ignore", "per-file-ignores")


class Settings(NamedTuple):
    path: str | None = None
    options: Options = Options()
    exclude: Patterns | None = None
    select: frozenset[str] = frozenset()
    ignore: frozenset[str] = frozenset()
    per_file_ignores: tuple[tuple[Patterns, frozenset[str]], ...] = ()


def rules_named(lists: Sequence[str]) -> frozenset[str]:
    if not lists:
        return frozenset()
    from cudabuiltins.rules.base import named_rules  # Otherwise only workers load the rules.

    return named_rules(lists)


def settings_places(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in (_OWN_FILE, _SHARED_FILE)]


def settings_in(folder: str) -> Settings | None:
    """The settings that a file in this very folder holds."""
    for path in settings_places(folder):
        try:
            if os.path.isfile(path) and (table := _table(path)) is not None:
                return _settings(path, table)
        except Error as error:
            raise Error(f"{os.path.relpath(path)}: {error}") from None
    return None


def _table(path: str) -> Any:
    import tomllib

    is_shared, text = path.endswith(_SHARED_FILE), ""
    try:
        text = decode(Source.read(path).data)
        table = tomllib.loads(text)
    except (Error, tomllib.TOMLDecodeError, RecursionError) as error:
        if is_shared and "cudabuiltins" not in text:
            return None  # It is another tool's trouble.
        raise Error(str(error) if isinstance(error, Error) else f"not valid TOML: {error}") from None
    if not is_shared:
        return table
    tools = table.get("tool")
    return tools.get("cudabuiltins") if isinstance(tools, dict) else None


def _texts(table: Any, key: str) -> list[str]:
    value = table.get(key, [])
    values = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) and "\0" not in each for each in values):
        raise Error(f"`{key}` must be a string in quotes, or a list of them")
    return values


def _settings(path: str, table: Any) -> Settings:
    _check_keys(table)
    root = os.path.dirname(path)
    ignores = table.get("per-file-ignores", {})
    exclude = _texts(table, "exclude")
    ptx, std = (next(iter(_texts(table, key)), None) for key in ("ptx", "std"))
    folders = [os.path.relpath(os.path.join(root, each)) for each in _texts(table, "include")]
    return Settings(
        path,
        Options.parse(_texts(table, "arch"), ptx, folders, _texts(table, "define"), std),
        exclude=Patterns(root, exclude) if exclude else None,
        select=rules_named(_texts(table, "select")),
        ignore=rules_named(_texts(table, "ignore")),
        per_file_ignores=tuple(
            (Patterns(root, [each]), rules_named(_texts(ignores, each))) for each in ignores
        ),
    )


def _check_keys(table: Any) -> None:
    if not (isinstance(table, dict) and isinstance(table.get("per-file-ignores", {}), dict)):
        raise Error("the settings, and `per-file-ignores` in them, must be tables")
    for key in table:
        if key not in _KEYS:
            hint = suggestion(key, _KEYS) or f"the keys are {', '.join(_KEYS)}"
            raise Error(f"unknown setting '{key}'; {hint}")
