"""A file that is open in the editor."""

import asyncio
import os
from contextlib import suppress

from cudabuiltins.model.errors import Error
from cudabuiltins.model.results import Report
from cudabuiltins.model.source import Source, Span, decode, read_bytes
from cudabuiltins.server.results import Checked
from cudabuiltins.server.stamps import Stamps


class Document:
    def __init__(self, uri: str, path: str) -> None:
        self.uri, self.path = uri, path
        self.real_path = os.path.realpath(path)
        self.version: int | None = None
        self.source = Source(path, b"", is_saved=False)
        #: The newest check, which is of an earlier text for as long as `checking` is set.
        self.checked = Checked(Report(), Stamps())
        self.checking: asyncio.Task[None] | None = None
        #: The run that saving this text started, and what it has found.
        self.last_run: asyncio.Task[None] | None = None
        self.ran = Report()
        #: The real paths of the files in which its results were last shown.
        self.shown_in: set[str] = set()

    def operation_at(self, line: int, column: int) -> Span | None:
        """The innermost operation, or call that leads to one, at a place."""
        on_line = (span for span in self.checked.operations if span.line == line)
        around = (span for span in on_line if span.column <= column < span.column + span.length)
        return min(around, key=lambda span: span.length, default=None)

    def is_saved(self) -> bool:
        """Whether the disk has the same lines. An editor may change their ends, and drop a BOM."""
        with suppress(Error):
            return decode(read_bytes(self.path)).splitlines() == decode(self.source.data).splitlines()
        return False

    def stop_checking(self) -> None:
        if self.checking:
            self.checking.cancel()
        self.checking = None

    def forget_run(self) -> None:
        if self.last_run:
            self.last_run.cancel()
        self.last_run, self.ran = None, Report()
