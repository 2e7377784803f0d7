"""A progress bar on standard error, which appears only when the work turns out to be long."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.7


@contextmanager
def progress_bar(label: str, unit: str = "files") -> Iterator[Callable[[int, int], None]]:
    """Gives a function to call with the files done and the files in all."""
    counts = [0, 1]
    finished = threading.Event()

    def draw() -> None:
        if finished.wait(_QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TimeElapsedColumn

        columns = (SpinnerColumn(), label, BarColumn(), MofNCompleteColumn(), unit, TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(label, total=counts[1], completed=counts[0])
            while not finished.wait(0.1):
                bar.update(task, completed=counts[0], total=counts[1])

    def update(done: int, total: int) -> None:
        counts[:] = done, total

    thread = threading.Thread(target=draw if sys.stderr.isatty() else None)
    thread.start()
    try:
        yield update
    finally:
        finished.set()
        thread.join()
