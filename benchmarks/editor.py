"""The language server: how soon it answers an edit to a small kernel, and its memory over many edits.

An edit is timed from its sending to the arrival of its findings. Its peer is a `check` with no cache.
"""

import asyncio
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil
from lsprotocol import types
from measure import CUDABUILTINS, ROOT, judged, once
from pygls.lsp.client import LanguageClient

KERNEL = ROOT / "fixtures/demo/tile.cu"
EDITS, EDITS_PER_CHECK, WARM_UP = 500, 50, 50


class Typist:
    def __init__(self, path: Path) -> None:
        self.client = LanguageClient("benchmark", "1")
        self._uri, self._text = path.as_uri(), path.read_text()
        self._published: asyncio.Queue[types.PublishDiagnosticsParams] = asyncio.Queue()
        self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(
            lambda params: self._published.put_nowait(params)
        )

    async def open(self) -> None:
        await self.client.start_io(CUDABUILTINS, "server")
        await self.client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
        item = types.TextDocumentItem(self._uri, "cuda", 0, self._text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        await self._published.get()

    async def edit(self, version: int) -> float:
        """The seconds until the answer. No two texts are the same, and every other one has a fault."""
        is_faulty = version % 2 == 1
        text = self._text.replace("n - 4 * t", f"n + {version} - 4 * t")
        text = text.replace("wait_group(0)", "wait_group(-1)") if is_faulty else text
        which = types.VersionedTextDocumentIdentifier(version=version, uri=self._uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        started = time.perf_counter()
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(which, [change]))
        while (answer := await self._published.get()).version != version:
            pass
        seconds = time.perf_counter() - started
        if [each.code for each in answer.diagnostics] != ["negative-wait-count"] * is_faulty:
            sys.exit(f"edit {version} got the wrong answer: {answer.diagnostics}")
        return seconds

    async def close(self) -> None:
        await self.client.shutdown_async(None)
        self.client.exit(None)
        await self.client.stop()


def megabytes() -> float:
    """The memory of the server and of all its processes."""
    return sum(each.memory_info().rss for each in psutil.Process().children(recursive=True)) / 1e6


async def measure(path: Path) -> bool:
    typist = Typist(path)
    await typist.open()
    edits, checks, memory = [], [], []
    for version in range(1, WARM_UP + EDITS + 1):
        edits.append(await typist.edit(version))
        memory.append(megabytes())
        if version % EDITS_PER_CHECK == 0:
            checks.append(once([CUDABUILTINS, "check", "--no-cache", path]).seconds)
    await typist.close()
    edit, check = statistics.median(edits[WARM_UP:]), statistics.median(checks)
    slow = statistics.quantiles(edits[WARM_UP:], n=20)[-1]
    warm, peak = memory[WARM_UP - 1], max(memory[WARM_UP:])
    print(f"An edit: {edit * 1000:.0f} ms, and {slow * 1000:.0f} ms at the 95th percentile.")
    print(f"The slowest, which starts a new worker: {max(edits[WARM_UP:]) * 1000:.0f} ms.")
    print(f"A cold check: {check * 1000:.0f} ms.")
    is_quick = judged("edit over check", edit / check, 0.33)
    print(f"Memory: {warm:.0f} MB after {WARM_UP} edits, and at most {peak:.0f} MB over {EDITS} more.")
    return judged("peak over start", peak / warm, 1.05) and is_quick


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        return 0 if asyncio.run(measure(Path(shutil.copy(KERNEL, scratch)))) else 1


if __name__ == "__main__":
    sys.exit(main())
