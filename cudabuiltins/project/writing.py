"""The one place where results reach a user's files: whole or not at all, and never over an input."""

import os
import secrets
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from cudabuiltins.model.errors import Error, cause_of


def is_among(path: str, others: Iterable[str]) -> bool:
    """Whether a path is one of some files, under any name."""
    return os.path.exists(path) and any(
        os.path.exists(each) and os.path.samefile(path, each) for each in others
    )


def is_writable(path: str) -> bool:
    """Whether a file is not marked read-only. The superuser could write it all the same."""
    return bool(os.stat(path).st_mode & 0o222) and os.access(path, os.W_OK)


def write_files(contents: Mapping[str, bytes]) -> None:
    """Write these files, keeping the mode, owner and links of each. None changes until all are ready."""
    with ExitStack() as stack:
        commits = [stack.enter_context(_prepared(path, data)) for path, data in contents.items()]
        for commit in commits:
            commit()


@contextmanager
def _prepared(path: str, data: bytes) -> Iterator[Callable[[], None]]:
    """Gives the last step of writing a file, which needs no more room on the disk if that can be helped."""
    real = os.path.realpath(path)
    temporary = os.path.join(os.path.dirname(real), f".cudabuiltins-{secrets.token_hex(8)}")
    try:
        yield _last_step(path, real, temporary, data)
    except OSError as error:
        raise Error(f"{path}: {cause_of(error)}") from None
    finally:
        with suppress(OSError):
            os.unlink(temporary)


def _last_step(path: str, real: str, temporary: str, data: bytes) -> Callable[[], None]:
    old = os.stat(path) if os.path.exists(path) else None
    if old and (not stat.S_ISREG(old.st_mode) or os.path.abspath(path).startswith(("/dev/std", "/dev/fd/"))):
        return partial(_write, path, "ab", data)
    if old and not is_writable(path):
        raise Error(f"{path}: it is read-only")
    if old and old.st_nlink > 1:
        return partial(_overwrite, real, data)
    try:
        _write(temporary, "xb", data)
        if old:
            _take_over_owner_and_mode(temporary, old)
    except PermissionError:
        if old is None:
            raise
        return partial(_overwrite, real, data)
    return partial(os.replace, temporary, real)


def _write(path: str, mode: str, data: bytes) -> None:
    with open(path, mode) as file:
        file.write(data)


def _take_over_owner_and_mode(path: str, old: os.stat_result) -> None:
    new = os.stat(path)
    if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
        os.chown(path, old.st_uid, old.st_gid)
    os.chmod(path, stat.S_IMODE(old.st_mode))


def _overwrite(path: str, data: bytes) -> None:
    """Write a file in place, as a new one would lose its other names or its owner. A failure is undone."""
    with open(path, "rb") as file:
        before = file.read()
    try:
        _write(path, "r+b", data)
        os.truncate(path, len(data))
    except BaseException:
        with suppress(OSError):
            _write(path, "r+b", before)
        os.truncate(path, len(before))
        raise
