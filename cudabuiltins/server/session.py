"""Keeps the results of the open files current, and shows them in the editor."""

import asyncio
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from lsprotocol import types
from pygls.capabilities import get_capability
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from cudabuiltins.commands.check import Scope
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Report, Run
from cudabuiltins.model.source import Source, Span
from cudabuiltins.report.words import verdict_lines
from cudabuiltins.server.checker import Checker
from cudabuiltins.server.diagnostics import diagnostics_of
from cudabuiltins.server.document import Document
from cudabuiltins.server.positions import Text
from cudabuiltins.server.reports import files_in, part_for, without_repeats
from cudabuiltins.server.results import Checked, failure
from cudabuiltins.server.running import describes_launch, run_kernel
from cudabuiltins.server.stamps import Stamps

_POLL_SECONDS = 0.5


class Session:
    def __init__(self, server: LanguageServer, options: Options, scope: Scope) -> None:
        self._server, self._options, self._scope = server, options, scope
        self._checker = Checker(options, scope)
        self._documents: dict[str, Document] = {}

    def edit(self, uri: str) -> None:
        """Take up a document's new text. One that is no file has no project, and is passed over."""
        path = to_fs_path(uri)
        if not path or "\0" in path:
            return
        document = self._documents.setdefault(uri, Document(uri, os.path.abspath(path)))
        sent = self._server.workspace.get_text_document(uri)
        document.version = sent.version
        document.source = Source(document.path, sent.source.encode(errors="replace"), is_saved=False)
        document.forget_run()
        self._start_check(document)

    def save(self, uri: str) -> None:
        if document := self._documents.get(uri):
            self._checker.forget()
            self._start_check(document)
            self._start_run(document)

    def close(self, uri: str) -> None:
        if document := self._documents.get(uri):
            document.stop_checking()
            document.forget_run()
            del self._documents[uri]
            self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
            for path in document.shown_in | {document.real_path}:
                self._publish(path)

    async def end(self) -> None:
        """Stop all work, and leave no process behind."""
        runs = [each.last_run for each in self._documents.values() if each.last_run]
        for document in self._documents.values():
            document.stop_checking()
            document.forget_run()
        self._checker.end()
        await asyncio.gather(*runs, return_exceptions=True)

    async def follow_files(self) -> None:
        """Check a document again whenever a header, the settings or the compile database changes."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            for document in self._documents.values():
                if document.checking is None and document.checked.inputs.have_changed():
                    self._start_check(document)
                    if document.last_run:
                        self._start_run(document)

    async def checked(self, uri: str) -> Document | None:
        """A document once its present text is checked. None if it is edited or closed meanwhile."""
        document = self._documents.get(uri)
        if document is None:
            return None
        source = document.source
        while document.checking and document.source is source:
            await asyncio.wait([document.checking])
        return document if document.source is source and uri in self._documents else None

    async def describe(self, document: Document, span: Span) -> str | None:
        try:
            return await self._checker.describe(document.source, span)
        except Error as error:
            self._log(f"{document.path}: {error}")
            return None

    def text_of(self, path: str) -> Text:
        codec = self._server.workspace.position_codec
        if document := self._document_at(path):
            return Text(document.uri, document.source, codec)
        source = Source(path, b"")
        with suppress(Error):
            source = Source.read(path)
        return Text(Path(os.path.abspath(path)).as_uri(), source, codec)

    def report_on(self, path: str) -> Report:
        """What the checks and runs of all documents have found in one file."""
        documents = list(self._documents.values())
        own = self._document_at(path)
        if own:
            # Those that include it have read it from the disk, so after an edit their places may be wrong.
            includers = [each for each in documents if each.real_path != own.real_path]
            documents = [own, *includers] if own.is_saved() else [own]
        reports = [without_repeats(each.checked.report, each.ran) for each in documents]
        return part_for(path, reports)

    def _document_at(self, path: str) -> Document | None:
        """Of a file that is open under several names, the one of this very name."""
        real_path = os.path.realpath(path)
        found = [each for each in self._documents.values() if each.real_path == real_path]
        return max(found, key=lambda each: each.path == path, default=None)

    def _start_check(self, document: Document) -> None:
        document.stop_checking()
        document.checking = asyncio.create_task(self._check(document))

    async def _check(self, document: Document) -> None:
        earlier_hints = document.checked.hints
        try:
            document.checked = await self._checker.check(document.source)
        except Exception as error:
            message = f"not checked: a fault in cudabuiltins: {error!r}"
            document.checked = Checked(failure(document.path, message), Stamps())
        document.checking = None
        self._show(document)
        can_refresh = get_capability(self._server.client_capabilities, "workspace.inlay_hint.refresh_support")
        if can_refresh and document.checked.hints != earlier_hints:
            self._server.workspace_inlay_hint_refresh(None)

    def _start_run(self, document: Document) -> None:
        document.forget_run()
        if describes_launch(document.source):
            document.last_run = asyncio.create_task(self._run(document))

    async def _run(self, document: Document) -> None:
        await self.checked(document.uri)  # The quick answer comes first.
        if document.checked.is_excluded:
            return
        document.ran = await run_kernel(document.path, self._options, self._scope)
        self._show(document)
        if isinstance(document.ran, Run):
            self._log(" ".join([f"{document.path}:", *verdict_lines(document.ran)]))

    def _show(self, document: Document) -> None:
        """Publish each file in which a document has results, or had some."""
        earlier = document.shown_in
        document.shown_in = files_in(document.checked.report) | files_in(document.ran)
        for path in (earlier | document.shown_in) - {document.real_path}:
            self._publish(path)
        self._publish(document.path)

    def _publish(self, path: str) -> None:
        document = self._document_at(path)
        if document and document.checking:  # It is published when that check ends.
            return
        texts = cache(self.text_of)
        diagnostics = diagnostics_of(self.report_on(path), texts)
        version = document.version if document else None
        self._server.text_document_publish_diagnostics(
            types.PublishDiagnosticsParams(texts(path).uri, diagnostics, version)
        )

    def _log(self, message: str) -> None:
        self._server.window_log_message(types.LogMessageParams(types.MessageType.Info, message))
