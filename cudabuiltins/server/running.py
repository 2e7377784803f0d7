"""Runs a saved kernel in a process of its own, which an edit can stop."""

import asyncio
import pickle
import sys
from contextlib import suppress

from cudabuiltins.commands.check import Scope
from cudabuiltins.commands.request import Request, has_launch_comments
from cudabuiltins.model.errors import Error, cause_of
from cudabuiltins.model.options import Options
from cudabuiltins.model.results import Report
from cudabuiltins.model.source import Source
from cudabuiltins.server.results import failure

#: `-P` keeps the current folder off the path: it is the project's, and may hold Python files.
_COMMAND = (sys.executable, "-P", "-m", f"{__package__}.run_process")
#: How long a stopped run may take to end its compiler and remove its temporary files.
_TIDYING_SECONDS = 3


def describes_launch(source: Source) -> bool:
    try:
        return has_launch_comments(source)
    except Error:
        return True  # The run says what is wrong with the comment.


async def run_kernel(path: str, options: Options, scope: Scope) -> Report:
    """What `run` finds, or why it could not run. Of several targets it takes the newest."""
    request = Request(build_dir=scope.build_dir, select=scope.select, ignore=scope.ignore, jobs=1)
    job = pickle.dumps((path, options._replace(arches=options.arches[-1:]), request))
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(*_COMMAND, stdin=pipe, stdout=pipe)
    except OSError as error:
        return failure(path, f"not run: cannot start a process: {cause_of(error)}")
    try:
        answer, _ = await process.communicate(job)
    except asyncio.CancelledError:
        await _stop(process)
        raise
    if process.returncode:
        return failure(path, f"not run: the process that ran it crashed (status {process.returncode})")
    report: Report = pickle.loads(answer)
    return report


async def _stop(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError):
        process.terminate()
        try:
            await asyncio.wait_for(process.wait(), _TIDYING_SECONDS)
        except TimeoutError:
            process.kill()
