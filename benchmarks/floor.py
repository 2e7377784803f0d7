"""The least that a check of a tree can cost: libclang's own parse, once, of each file that needs one."""

import os
import resource
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from cudabuiltins.analysis.outcome import Outcome
from cudabuiltins.commands.check import Check, Scope
from cudabuiltins.commands.scheduling import check_files
from cudabuiltins.isa.targets import NEWEST_PTX, Target
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Dialect, Options
from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.clang.setup import Setup
from cudabuiltins.readers.cuda.passes.compilers import first_compiler
from cudabuiltins.readers.cuda.scan.includes import includes_of
from cudabuiltins.readers.cuda.scan.screening import may_reach_operation
from cudabuiltins.workers.limits import start_step
from cudabuiltins.workers.pool import Job, Pool


class Floor(NamedTuple):
    files: int
    seconds: float  # of parsing, shared among the cores
    megabytes: float


def floor_of(folder: Path) -> Floor:
    """A header that another file's parse covers needs none. The cache of a finished check says which."""
    cores = len(os.sched_getaffinity(0))
    tasks = Check([str(folder)], Options(), Scope()).tasks()
    outcomes = check_files(tasks, True, cores, lambda done, total: None)
    alone = [
        task
        for task, each in zip(tasks, outcomes, strict=True)
        if isinstance(each, Outcome) and not each.survey
    ]
    with closing(Pool(cores)) as pool:
        jobs = [Job((task.path, task.builds[0].dialect)) for task in alone]
        parses = [result for _, result in pool.run("floor:bare_parse", jobs) if result]
    for each in parses:
        if isinstance(each, Error):
            raise each
    return Floor(len(parses), sum(seconds for seconds, _ in parses) / cores, max(size for _, size in parses))


def bare_parse(path: str, dialect: Dialect) -> tuple[float, float] | None:
    """The seconds of one parse, and the process's megabytes after it. A file that needs none gives None."""
    includes = includes_of(Source.read(path), dialect)
    start_step(includes.size)
    if not may_reach_operation(includes):
        return None
    arch, nvcc = first_compiler(includes, Target())
    setup = Setup(includes.source, includes.dialect, arch, NEWEST_PTX, nvcc=nvcc)
    started = time.perf_counter()
    unit = setup._replace(strings=includes.uses_strings, replacements=includes.replacements).parse()
    seconds = time.perf_counter() - started
    unit.close()
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
