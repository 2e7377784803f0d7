"""Writes the course into a folder."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import chdir
from pathlib import Path

from cudabuiltins.commands.request import Request
from cudabuiltins.model.errors import Error, cause_of
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Run
from cudabuiltins.model.source import read_bytes
from cudabuiltins.project.writing import write_files

TUTORIAL, PAGES = "README.md", "pages"
_LESSONS = Path(__file__).parent.with_name("lessons")
#: The entry of a header in a line table. Without those, each step stands at a line of its lesson.
_HEADER = re.compile(r'\.file\s+\d+ "\w+\.h(?:pp)?"')


def write_course(folder: str) -> list[str]:
    """Write the files that the folder lacks, and return those that it has in another form."""
    return _write_missing(
        folder, {each.name: each.read_bytes() for each in _LESSONS.iterdir() if each.is_file()}
    )


def write_pages(folder: str, page_of: Callable[[Run], str]) -> list[str]:
    """The same for the page of each kernel that can be run. They show the lessons as they are shipped."""
    with chdir(_LESSONS):
        pages = {f"{name}.html": page_of(run).encode() for name, run in _runs()}
    return _write_missing(os.path.join(folder, PAGES), pages)


def _runs() -> Iterator[tuple[str, Run]]:
    from cudabuiltins.commands.run import run_path

    for path in _LESSONS.glob("*.ptx"):
        ptx = _HEADER.sub("", path.read_text())
        for kernel in re.findall(r"\.entry (\w+)", ptx):
            request = Request(kernel, scenes=True, ptx=ptx)
            yield f"{path.stem}-{kernel}", run_path(f"{path.stem}.cu", Options(), request)


def _write_missing(folder: str, contents: Mapping[str, bytes]) -> list[str]:
    wanted = {os.path.join(folder, name): data for name, data in contents.items()}
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise Error(f"{folder}: {cause_of(error)}") from None
    present = {path for path in wanted if os.path.lexists(path)}
    write_files({path: data for path, data in wanted.items() if path not in present})
    return sorted(path for path in present if not os.path.isfile(path) or read_bytes(path) != wanted[path])
