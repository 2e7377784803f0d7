"""The process of one run: it takes a pickled job from standard input, and answers with a report.

It launches a kernel in the emulator. It has no way to start a program's host code.
"""

import os
import pickle
import signal
import sys
from dataclasses import replace

from cudabuiltins.commands.request import Request
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Report
from cudabuiltins.server.results import failure


def main() -> None:
    # Ending by an exception stops a compiler and removes its files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server decides what an interrupt means.
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)
        pickle.dump(_report(*pickle.load(sys.stdin.buffer)), answer)


def _report(path: str, options: Options, request: Request) -> Report:
    try:
        from cudabuiltins.commands.run import run_path  # Loading the emulator can fail too.

        return replace(run_path(path, options, request), buffers={})
    except Error as error:
        return failure(path, f"not run: {str(error).removeprefix(f'{path}: ')}")
    except Exception as error:
        return failure(path, f"not run: a fault in cudabuiltins: {error!r}")


if __name__ == "__main__":
    main()
