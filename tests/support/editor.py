"""An editor for the language server, on pytest-lsp's client."""

import asyncio
import re
from contextlib import asynccontextmanager

import psutil
import pytest_lsp
from lsprotocol import types

#: Only a test that fails waits this long.
PATIENCE = 120
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


@asynccontextmanager
async def editor_for(*command, encoding="utf-16", **options):
    client = pytest_lsp.LanguageClient()
    client.feature(types.WINDOW_LOG_MESSAGE)(lambda params: client.log_messages.append(params))
    client.feature(types.WORKSPACE_INLAY_HINT_REFRESH)(lambda *_: None)
    capabilities = pytest_lsp.client_capabilities("neovim@v0.11.0")
    capabilities.general.position_encodings = [encoding]
    await client.start_io(*map(str, command), **options)
    try:
        await client.initialize_session(types.InitializeParams(capabilities))
        yield Editor(client, encoding)
    finally:
        await asyncio.wait_for(client.shutdown_session(), PATIENCE)
        await client.stop()


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not (result := condition()):
            await asyncio.sleep(0.02)
    return result


class Editor:
    def __init__(self, client, encoding):
        self.client = client
        self.server = psutil.Process(client._server.pid)
        self.texts = {}
        self._version = 0
        self._shown, self._published = {}, asyncio.Queue()
        client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: self._note(params))
        self._codec, self._unit = CODECS[encoding]

    async def open(self, path, text=None):
        """Like `edit`, it returns the diagnostics that answer it."""
        self.texts[path] = path.read_bytes().decode() if text is None else text
        self._version += 1
        item = types.TextDocumentItem(path.as_uri(), "cuda", self._version, self.texts[path])
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        return await self._answer(path)

    def type(self, path, text):
        self.texts[path] = text
        self._version += 1
        which = types.VersionedTextDocumentIdentifier(version=self._version, uri=path.as_uri())
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(which, [change]))

    async def edit(self, path, text):
        self.type(path, text)
        return await self._answer(path)

    def save(self, path):
        path.write_bytes(self.texts[path].encode())
        self.client.text_document_did_save(types.DidSaveTextDocumentParams(_named(path)))

    def close(self, path):
        del self.texts[path]
        self.client.text_document_did_close(types.DidCloseTextDocumentParams(_named(path)))

    def shown(self, path):
        return self._shown.get(path.as_uri(), [])

    async def shows(self, path, *rules):
        """Wait until a file's diagnostics are of just these rules."""
        await until(lambda: [each.code for each in self.shown(path)] == list(rules))
        return self.shown(path)

    async def hover(self, path, word):
        params = types.HoverParams(_named(path), self._position(path, self.texts[path].index(word)))
        hover = await self.client.text_document_hover_async(params)
        return hover and hover.contents.value

    async def with_hints(self, path):
        """The text as it looks with its inlay hints, each in guillemets."""
        text = self.texts[path]
        whole = types.Range(types.Position(0, 0), self._position(path, len(text)))
        hints = await self.client.text_document_inlay_hint_async(types.InlayHintParams(_named(path), whole))
        for hint in reversed(hints):
            at = self._offset(path, hint.position)
            text = f"{text[:at]}«{hint.label}»{text[at:]}"
        return text

    async def actions(self, path, diagnostic):
        params = types.CodeActionParams(_named(path), diagnostic.range, types.CodeActionContext([diagnostic]))
        return {each.title: each for each in await self.client.text_document_code_action_async(params)}

    async def apply(self, path, action):
        changes = action.edit.document_changes
        [edit] = changes[0].edits if changes else action.edit.changes[path.as_uri()]
        start, end = self._offset(path, edit.range.start), self._offset(path, edit.range.end)
        return await self.edit(path, self.texts[path][:start] + edit.new_text + self.texts[path][end:])

    def text_in(self, path, where):
        return self.texts[path][self._offset(path, where.start) : self._offset(path, where.end)]

    async def _answer(self, path):
        async with asyncio.timeout(PATIENCE):
            while True:
                params = await self._published.get()
                if (params.uri, params.version) == (path.as_uri(), self._version):
                    return list(params.diagnostics)

    def _note(self, params):
        self._shown[params.uri] = list(params.diagnostics)
        self._published.put_nowait(params)

    def _position(self, path, offset):
        lines = self.texts[path][:offset].split("\n")
        return types.Position(len(lines) - 1, len(lines[-1].encode(self._codec)) // self._unit)

    def _offset(self, path, position):
        lines = re.split(r"(?<=\n)", self.texts[path])
        before = lines[position.line].encode(self._codec)[: position.character * self._unit]
        return sum(map(len, lines[: position.line])) + len(before.decode(self._codec))


def _named(path):
    return types.TextDocumentIdentifier(path.as_uri())
