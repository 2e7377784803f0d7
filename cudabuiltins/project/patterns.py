"""Patterns as in `.gitignore`."""

import os
from collections.abc import Iterable

from cudabuiltins.model.errors import Error


class Patterns:
    def __init__(self, root: str, lines: Iterable[str]) -> None:
        """The patterns start at `root`. One that is not valid raises `Error`."""
        from pathspec import GitIgnoreSpec  # Most checks have no pattern, and it is slow to import.

        self._root = os.path.join(os.path.abspath(root), "")
        try:
            self._spec = GitIgnoreSpec.from_lines(lines)
        except ValueError as error:
            raise Error(str(error)) from None

    def match(self, path: str, is_folder: bool = False) -> bool | None:
        """Whether the last pattern that speaks of a path takes it in. None if none speaks of it."""
        path = os.path.abspath(path)
        if not path.startswith(self._root):
            return None
        relative = path.removeprefix(self._root)
        return self._spec.check_file(os.path.join(relative, "") if is_folder else relative).include
