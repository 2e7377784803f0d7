"""Where a project's repository starts, and what git says of its files."""

import os
import shutil
import subprocess
from collections.abc import Iterator

#: A checkout's own configuration could name a program to watch its files or to fetch objects with.
_SAFE_GIT = ("-c", "core.fsmonitor=false", "-c", "safe.directory=*", "-c", "protocol.allow=never")
#: Within a commit hook these point at one repository, and would mislead git in any other.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_SECONDS = 60


def folder_of(path: str) -> str:
    """A folder itself, or the one that holds a file, as an absolute path."""
    path = os.path.abspath(path)
    return path if os.path.isdir(path) else os.path.dirname(path)


def is_top(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


def parent_of(folder: str) -> str | None:
    """The folder above an absolute one, unless that is the top of a repository."""
    parent = os.path.dirname(folder)
    return None if is_top(folder) or parent == folder else parent


def upward(folder: str) -> Iterator[str]:
    """An absolute folder and those above it, up to the top of its repository."""
    yield folder
    while parent := parent_of(folder):
        folder = parent
        yield folder


def top_of(path: str) -> str | None:
    """The top of the repository that a path lies in."""
    *_, last = upward(folder_of(path))
    return last if is_top(last) else None


def ignored_paths(folder: str) -> set[str] | None:
    """The files and folders below this one that git ignores. None if git cannot say, or ignores it all."""
    names = _git(folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    if names is None or "./" in names:
        return None
    return {os.path.abspath(os.path.join(folder, name)) for name in names}


def is_ignored(path: str) -> bool:
    folder, name = os.path.split(os.path.abspath(path))
    return bool(_git(folder, "check-ignore", "--", os.path.join(os.curdir, name)))


def tracked_headers(top: str) -> list[str]:
    """The tracked files that lie in a folder named `include`, those of submodules too."""
    names = _git(top, "ls-files", "-z", "--recurse-submodules", "--", "include/*", "*/include/*")
    return [os.path.join(top, name) for name in names or ()]


def _git(folder: str, *arguments: str) -> list[str] | None:
    program = shutil.which("git")
    if program is None or top_of(folder) is None:
        return None
    env = {name: value for name, value in os.environ.items() if name not in _HOOK_VARIABLES}
    command = [program, "-C", folder, *_SAFE_GIT, *arguments]
    try:
        done = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else [os.fsdecode(name) for name in done.stdout.split(b"\0") if name]
