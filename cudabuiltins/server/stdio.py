"""Connects the server to standard input and output, until the editor ends it or goes away."""

import asyncio
import logging
import os
import sys
import threading
from contextlib import suppress
from importlib.metadata import version

from lsprotocol import types
from pygls.io_ import StdoutWriter, run_async
from pygls.lsp.server import LanguageServer

from cudabuiltins.commands.check import Scope
from cudabuiltins.model.options import Options
from cudabuiltins.project.choice import Choice
from cudabuiltins.server.features import add_features
from cudabuiltins.server.session import Session

_CHUNK_BYTES = 1 << 16


class _OneLine(logging.Formatter):
    """Leaves out the traceback with which pygls logs a malformed message."""

    def format(self, record: logging.LogRecord) -> str:
        cause = f": {record.exc_info[1]!r}" if record.exc_info else ""
        return f"cudabuiltins: {record.getMessage()}{cause}"


def serve(options: Options, scope: Scope) -> None:
    Choice(scope.select, scope.ignore)  # An unknown rule is bad usage, and is refused before the start.
    log = logging.StreamHandler(sys.stderr)
    log.setFormatter(_OneLine())
    logging.basicConfig(handlers=[log])
    # Whole texts are asked for, as pygls would apply a partial change wrongly after a form feed.
    server = LanguageServer("cudabuiltins", version("cudabuiltins"), types.TextDocumentSyncKind.Full)
    server.protocol.set_writer(StdoutWriter(os.fdopen(os.dup(1), "wb")))
    os.dup2(2, 1)  # Whatever else is printed stays out of the protocol.
    asyncio.run(_converse(server, Session(server, options, scope)))


async def _converse(server: LanguageServer, session: Session) -> None:
    add_features(server, session)
    messages = asyncio.StreamReader()
    # pygls's own reading thread would keep a terminated server alive until the next message.
    threading.Thread(target=_feed, args=(messages, asyncio.get_running_loop()), daemon=True).start()
    following = asyncio.create_task(session.follow_files())
    try:
        with suppress(asyncio.IncompleteReadError):
            await run_async(threading.Event(), messages, server.protocol)
    finally:
        following.cancel()
        await session.end()


def _feed(messages: asyncio.StreamReader, loop: asyncio.AbstractEventLoop) -> None:
    with suppress(RuntimeError):  # The loop has ended.
        with suppress(OSError):
            while chunk := os.read(0, _CHUNK_BYTES):
                loop.call_soon_threadsafe(messages.feed_data, chunk)
        loop.call_soon_threadsafe(messages.feed_eof)
