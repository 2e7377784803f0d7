"""Writes the course into a folder."""

import os
from importlib.resources import files

from cudabuiltins.model.errors import Error, cause_of
from cudabuiltins.model.source import read_bytes
from cudabuiltins.project.writing import write_files

TUTORIAL = "README.md"


def write_course(folder: str) -> list[str]:
    """Write the files that the folder lacks, and return those that it has in another form."""
    lessons = (files("cudabuiltins") / "lessons").iterdir()
    wanted = {os.path.join(folder, each.name): each.read_bytes() for each in lessons if each.is_file()}
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise Error(f"{folder}: {cause_of(error)}") from None
    present = {path for path in wanted if os.path.lexists(path)}
    write_files({path: data for path, data in wanted.items() if path not in present})
    return sorted(path for path in present if not os.path.isfile(path) or read_bytes(path) != wanted[path])
