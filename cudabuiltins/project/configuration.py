"""What applies to each file: the options, over its nearest settings, over its nearest compile database.

It depends on the file's own place alone, and not on which other files are checked with it.
"""

import os
from functools import cache

from cudabuiltins.model.options import Dialect, Options
from cudabuiltins.project.database import Database, database_in, database_places, given_database, merged
from cudabuiltins.project.repository import parent_of, upward
from cudabuiltins.project.settings import Settings, settings_in, settings_places
from cudabuiltins.readers.languages import CUDA, is_c, language_of


class Configuration:
    def __init__(self, options: Options, build_dir: str | None = None) -> None:
        self._options = options
        self._given_database = None if build_dir is None else given_database(build_dir)
        self._settings_above = cache(self._find_settings)
        self._database_above = cache(self._find_database)
        self._layered = cache(self._layer)

    def settings_of(self, path: str) -> Settings:
        return next(iter(self._settings_above(_folder(path))), Settings())

    def excludes(self, path: str, is_folder: bool = False) -> bool:
        """Whether any settings above a path exclude it. A vendored project's own do not undo that."""
        patterns = (settings.exclude for settings in self._settings_above(_folder(path)))
        return any(each and each.match(path, is_folder) for each in patterns)

    def given_for(self, path: str) -> Options:
        """What the options and the settings say, without a compile database."""
        return self._options.over(self.settings_of(path).options)

    def builds_of(self, path: str) -> tuple[Options, ...]:
        """Each way in which a file is to be read."""
        given = self.given_for(path)
        if language_of(path) is not CUDA:
            # A module must hold under the target that it states itself, which only an option overrides.
            return tuple(dict.fromkeys(each._replace(dialect=Dialect()) for each in (given, self._options)))
        database = self._database_of(path)
        builds = database.builds_of(path) if database else (Options(),)
        return self._layered(given, builds, is_c(path))

    def one_build_of(self, path: str) -> Options:
        """For a command that takes one target: the first build, for the newest of its architectures."""
        build = self.builds_of(path)[0]
        return build._replace(arches=build.arches[-1:])

    def files_behind(self, path: str) -> list[str]:
        """The files that say how to read this one."""
        database = self._database_of(path)
        return list(filter(None, (self.settings_of(path).path, database.path if database else None)))

    def _layer(self, given: Options, builds: tuple[Options, ...], for_c: bool) -> tuple[Options, ...]:
        system = _folders_in("C_INCLUDE_PATH" if for_c else "CPLUS_INCLUDE_PATH")
        environment = Options(dialect=Dialect(include=_folders_in("CPATH"), system_include=system))
        return merged(given.over(build).over(environment) for build in builds)

    def _database_of(self, path: str) -> Database | None:
        return self._given_database or self._database_above(_folder(path))

    def _find_settings(self, folder: str) -> tuple[Settings, ...]:
        """The settings in a folder and above it, nearest first."""
        own, parent = settings_in(folder), parent_of(folder)
        above = self._settings_above(parent) if parent else ()
        return (own, *above) if own else above

    def _find_database(self, folder: str) -> Database | None:
        if path := database_in(folder):
            return Database(path)
        parent = parent_of(folder)
        return self._database_above(parent) if parent else None


def configuration_places(path: str, build_dir: str | None) -> list[str]:
    """Each path at which a file could say how to read this one, whether or not there is one now."""
    folders = list(upward(_folder(path)))
    settings = [place for folder in folders for place in settings_places(folder)]
    if build_dir is not None:
        return [*settings, database_places(build_dir)[0] if os.path.isdir(build_dir) else build_dir]
    return [*settings, *(place for folder in folders for place in database_places(folder))]


def _folder(path: str) -> str:
    return os.path.dirname(os.path.abspath(path.replace("\0", "")))


def _folders_in(variable: str) -> tuple[str, ...]:
    """The folders of a search path that compilers take from the environment."""
    value = os.environ.get(variable)
    return tuple(folder or os.curdir for folder in value.split(os.pathsep)) if value else ()
