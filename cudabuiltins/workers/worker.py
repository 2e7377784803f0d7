"""The main loop of a worker process: take a pickled call from standard input, and answer it."""

import gc
import os
import pickle
import signal
import sys
import threading
from importlib import import_module
from typing import Any

from cudabuiltins.model.errors import Error
from cudabuiltins.workers import limits

if sys.platform == "linux":
    import resource

#: A process that has grown to this many kilobytes is replaced, so that no job lacks what an earlier one kept.
_RESTART_KILOBYTES = 1 << 20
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
    if not requests.peek(1):
        return
    seconds, common_arguments = pickle.load(requests)
    limits.enforce(seconds)
    while requests.peek(1):
        limits.start_step()
        name, arguments = pickle.load(requests)
        reply = _answer(name, (*common_arguments, *arguments))
        # libclang frees nothing after a crash, so a failure ends the process too.
        pickle.dump((reply, isinstance(reply, Error) or _needs_restart()), replies)
        replies.flush()
        gc.collect(0)


def _needs_restart() -> bool:
    """`getrusage` would give the peak of the parent, if that is higher."""
    if sys.platform != "linux":
        return False
    with open("/proc/self/status", "rb") as status:
        return any(line.startswith(b"VmHWM") and int(line.split()[1]) > _RESTART_KILOBYTES for line in status)


def _answer(name: str, arguments: tuple[Any, ...]) -> Any:
    module, _, function = name.partition(":")
    try:
        return getattr(import_module(module), function)(*arguments)
    except Error as error:
        return Error(str(error))
    except RecursionError:
        return Error("its code nests too deeply to follow")
    except MemoryError:
        return Error(f"it needs more memory than {limits.memory_limit_in_words()}")
    except Exception as error:
        from traceback import extract_tb

        where = extract_tb(error.__traceback__)[-1]
        return Error(
            f"a fault in cudabuiltins: {error!r} at {os.path.basename(where.filename)}:{where.lineno}"
        )
