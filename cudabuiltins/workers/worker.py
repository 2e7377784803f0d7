"""The main loop of a worker process: take a pickled call from standard input, and answer it."""

import faulthandler
import gc
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any, BinaryIO

from cudabuiltins.model.errors import Error
from cudabuiltins.model.source import LARGE_SOURCE
from cudabuiltins.workers.pool import LARGE_FACTOR, Shared

if sys.platform == "linux":
    import resource

    _GIVEN_MEMORY = resource.getrlimit(resource.RLIMIT_DATA)

MEMORY_BYTES, LARGE_MEMORY_BYTES = 4 << 30, 16 << 30
#: A process that has grown to this many kilobytes is replaced, so that no job lacks what an earlier one kept.
_WORN_OUT = 1 << 20
_STACK_BYTES, _RECURSION = 256 << 20, 100_000


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what an interrupt means.
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    gc.disable()  # Analysis makes many small objects and few cycles, so they are collected between jobs.
    sys.setrecursionlimit(_RECURSION)
    threading.stack_size(_STACK_BYTES)
    thread = threading.Thread(target=_serve)
    thread.start()
    thread.join()


def _serve() -> None:
    requests, replies = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Nothing that a native library prints may get into a reply.
    shared = None
    while requests.peek(1):
        name, arguments, seconds = pickle.load(requests)
        tick = _watchdog(seconds, replies)
        tick(0)
        shared = next(
            (each.value for each in arguments if isinstance(each, Shared) and each.value is not None), shared
        )
        reply = _answer(name, (*(shared if isinstance(each, Shared) else each for each in arguments), tick))
        faulthandler.cancel_dump_traceback_later()
        # libclang frees nothing after a crash, so a failure ends the process too.
        pickle.dump((reply, isinstance(reply, Error) or _is_worn_out()), replies)
        replies.flush()
        gc.collect(0)


def _watchdog(seconds: float, replies: BinaryIO) -> Callable[[int], None]:
    """Each call starts a step on so many bytes. One that overruns ends the process, even in native code."""

    def tick(size: int) -> None:
        large = size >= LARGE_SOURCE
        if sys.platform == "linux":
            (soft, hard), limit = _GIVEN_MEMORY, LARGE_MEMORY_BYTES if large else MEMORY_BYTES
            resource.setrlimit(resource.RLIMIT_DATA, (soft if 0 <= soft <= limit else limit, hard))
        faulthandler.dump_traceback_later(seconds * (LARGE_FACTOR if large else 1), file=replies, exit=True)

    return tick


def _is_worn_out() -> bool:
    return sys.platform == "linux" and resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > _WORN_OUT


def _answer(name: str, arguments: tuple[Any, ...]) -> Any:
    module, _, function = name.partition(":")
    try:
        return getattr(import_module(module), function)(*arguments)
    except Error as error:
        return Error(str(error))
    except RecursionError:
        return Error("its code nests too deeply to follow")
    except MemoryError:
        limits = f"{MEMORY_BYTES >> 30} GiB, or {LARGE_MEMORY_BYTES >> 30} for large source"
        return Error(f"it needs more memory than the limit of {limits}")
    except Exception as error:
        from traceback import extract_tb

        where = extract_tb(error.__traceback__)[-1]
        return Error(
            f"a fault in cudabuiltins: {error!r} at {os.path.basename(where.filename)}:{where.lineno}"
        )
