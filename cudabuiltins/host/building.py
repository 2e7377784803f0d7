"""Builds a program from its sources. Objects and programs are cached."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cudabuiltins.analysis.cache import Entry, stamp_of
from cudabuiltins.host.runtime.libraries import LIBRARY_CALL, StandIn
from cudabuiltins.isa.targets import Arch
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Dialect
from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.text.lexing import code_of, uses_cuda_attributes
from cudabuiltins.readers.languages import has_cuda_suffix, is_c, is_header, suffix_of
from cudabuiltins.toolchain import programs, tools
from cudabuiltins.toolchain.programs import Kind
from cudabuiltins.toolchain.symbols import imports_of
from cudabuiltins.toolchain.toolkit import installed_headers
from cudabuiltins.workers.pool import run_job

#: What goes to the linker as it is.
LINKED_SUFFIXES = (".o", ".a", ".so")
_COMPILER_VARIABLES = (
    *("NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS", "NVCC_CCBIN"),
    *("CUDABUILTINS_NVCC", "CUDABUILTINS_CLANG", "CUDABUILTINS_CC"),
)


class _Inputs(NamedTuple):
    """What a file's last build read."""

    files: tuple[str, ...]
    folders: tuple[str, ...]


class _Program(NamedTuple):
    content: bytes
    library_calls: dict[str, str]


class Build:
    def __init__(self, arch: Arch, dialect_of: Callable[[str], Dialect], stand_in: StandIn) -> None:
        self._arch, self._dialect_of, self._stand_in = arch, dialect_of, stand_in
        found = (tools.find(name) for name in ("nvcc", "clang", "cc"))
        self._compilers = (
            [(path, stamp_of(path)) for path in filter(None, found)],
            [os.environ.get(name) for name in _COMPILER_VARIABLES],
            installed_headers(),
        )
        #: All that the program was made of.
        self.files: set[str] = set()

    def program(
        self, paths: Sequence[str], folder: str, jobs: int, progress: Callable[[int, int], None]
    ) -> str:
        """Build it in a folder, and return its path."""
        sources = [path for path in paths if suffix_of(path) not in LINKED_SUFFIXES]
        if not sources:
            raise Error(
                "name a source file too; or link these with `-cudart shared`, and run that after `--`"
            )
        objects = []
        with tools.thread_pool(jobs + 1) as pool:
            installing = pool.submit(self._stand_in.install)
            for content in pool.map(self._object, sources):
                objects.append(content)
                progress(len(objects), len(sources))
            installing.result()
        output = Path(folder, "bin", Path(sources[0]).stem)
        output.parent.mkdir()
        main = next((each for each in sources if programs.is_relocatable(self._dialect_of(each))), sources[0])
        self._link(main, objects, [os.path.abspath(each) for each in paths if each not in sources], output)
        return str(output)

    def _object(self, path: str) -> bytes:
        dialect = self._dialect_of(path)
        options = (self._arch, dialect, self._compilers)
        last: Entry[_Inputs] = Entry(path, ("inputs", options), (), None)
        inputs = last.load()
        content = inputs and _object_entry(path, options, inputs).load()
        if not (inputs and content):
            started = time.time_ns()
            content, inputs = self._compile(path, dialect)
            if all((stamp_of(each) or (0,))[0] < started for each in inputs.files):
                last.store(inputs)
                _object_entry(path, options, inputs).store(content)
        self.files.update(inputs.files)
        return content

    def _compile(self, path: str, dialect: Dialect) -> tuple[bytes, _Inputs]:
        """If it fails as it is, a scan may find the folders of its headers, or that it needs Clang."""
        try:
            kind = _kind_of(Source.read(path))
            try:
                built = programs.compile_object(path, kind, self._arch, dialect)
            except tools.Failure as failure:
                found, uses_builtins = run_job("cudabuiltins.readers.cuda.scan.includes:scan", path, dialect)
                needs_clang = uses_builtins and kind is Kind.CUDA
                if found == dialect and not needs_clang:
                    found = _as_nvcc_has_it(dialect, failure)
                dialect = found
                built = programs.compile_object(
                    path, Kind.BUILTINS if needs_clang else kind, self._arch, dialect
                )
        except Error as error:
            raise Error(f"{path}: {error}") from None
        folders = (os.path.dirname(path), *dialect.quote_include, *dialect.folders, *dialect.found)
        return built.content, _Inputs(built.inputs, folders)

    def _link(self, main: str, objects: list[bytes], others: list[str], output: Path) -> None:
        dialect = self._dialect_of(main)
        digests = [hashlib.sha256(each).digest() for each in objects]
        entry: Entry[_Program] = Entry(
            main, ("program", self._arch, dialect, self._compilers), others, digests
        )
        if program := entry.load():
            self._stand_in.refuse(program.library_calls)
            output.write_bytes(program.content)
            output.chmod(0o700)
            return
        paths = [f"{output.parent}/{number}.o" for number in range(len(objects))]
        for path, content in zip(paths, objects, strict=True):
            Path(path).write_bytes(content)
        calls = {name: "" for name in imports_of(paths) if LIBRARY_CALL.match(name)}
        inputs = [*paths, *others, *self._stand_in.refuse(calls)]
        try:
            programs.link(inputs, self._stand_in.folder, self._arch, dialect, str(output))
        except Error as error:
            cause = str(error).replace(f"{output.parent}/", "")
            raise Error(f"cannot link the program: {cause}; name all of its sources") from None
        if not any(flag.startswith(("-l", "-L", "--l", "-Xlinker")) for flag in dialect.user_flags):
            entry.store(_Program(output.read_bytes(), calls))  # A library that the linker finds may change.


def _as_nvcc_has_it(dialect: Dialect, failure: tools.Failure) -> Dialect:
    """Our default is C++20 and nvcc's C++17, and a few programs are valid only in that."""
    if dialect.std or not re.search(r'char8_t|"(?:concept|requires)"', failure.errors):
        raise failure
    return dialect._replace(std="c++17")


def _kind_of(source: Source) -> Kind:
    if has_cuda_suffix(source.path) or uses_cuda_attributes(source) or b"<<<" in code_of(source):
        return Kind.CUDA
    return Kind.C if is_c(source.path) else Kind.CPP


def _object_entry(path: str, options: object, inputs: _Inputs) -> Entry[bytes]:
    """A header that appears where it would shadow one of the inputs makes it another entry."""
    names = {part for file in inputs.files for part in file.split(os.sep)}
    own = (os.path.dirname(file) for file in inputs.files if not os.path.isabs(file))
    rivals = [rival for folder in sorted({*inputs.folders, *own}) for rival in _rivals(folder, names)]
    return Entry(path, ("object", options), inputs.files, rivals)


def _rivals(folder: str, names: set[str], depth: int = 8) -> Iterator[str]:
    """The files under a folder that a header's name could lead to."""
    entries: Iterable[os.DirEntry[str]] = ()
    with suppress(OSError):
        entries = sorted(os.scandir(folder or os.curdir), key=lambda each: each.name)
    for each in entries:
        if each.name in names and each.is_dir() and depth:
            yield from _rivals(each.path, names, depth - 1)
        elif each.name in names or is_header(each.name):
            yield each.path
