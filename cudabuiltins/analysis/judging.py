"""Reads one file under each of its builds and targets, and applies the rules."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from cudabuiltins.analysis.outcome import FoundSite, Outcome
from cudabuiltins.isa.targets import Target
from cudabuiltins.model import results
from cudabuiltins.model.options import Options
from cudabuiltins.model.site import Reading, Site
from cudabuiltins.model.source import Source
from cudabuiltins.readers.languages import module_reader
from cudabuiltins.rules.engine import Verdict
from cudabuiltins.workers.limits import start_step

if TYPE_CHECKING:
    from cudabuiltins.readers.cuda.reader import CudaReader


class Judged(NamedTuple):
    reading: Reading
    target: Target
    verdict: Verdict


class Judge:
    def __init__(
        self,
        source: Source,
        checked_files: frozenset[str] = frozenset(),
        headers_to_cover: frozenset[str] = frozenset(),
    ) -> None:
        """The sets hold the real paths of the run's files, and of the headers to check within this one."""
        self._source, self._checked_files, self._headers_to_cover = source, checked_files, headers_to_cover
        #: For C or C++, the reader of each build so far.
        self.cuda_readers: list[CudaReader] = []

    def judge(self, builds: Sequence[Options]) -> Iterator[Judged]:
        size = len(self._source.data)
        start_step(size)
        module = module_reader(self._source)
        if module is None:
            for build in builds:
                yield from self._judge_cuda(build)
            return
        reading = module.read()
        for target in dict.fromkeys(target for build in builds for target in build.targets(module.target)):
            start_step(size)
            yield Judged(reading, target, Verdict(reading, target))

    def _judge_cuda(self, build: Options) -> Iterator[Judged]:
        from cudabuiltins.readers.cuda.reader import CudaReader  # This loads libclang.
        from cudabuiltins.readers.cuda.scan.includes import includes_of

        includes = includes_of(self._source, build.dialect)
        reader = CudaReader(includes, self._checked_files, self._headers_to_cover)
        self.cuda_readers.append(reader)
        start_step(includes.size)
        for reading, target in reader.read(build.targets()):
            start_step(includes.size)
            yield Judged(reading, target, Verdict(reading, target))


def plain_site(site: Site) -> results.Site:
    return results.Site(*site.span[:3], site.spelling.value, site.instruction, site.function.name)


def record(outcome: Outcome, judged: Judged, describe: Callable[[Site], results.Site] = plain_site) -> None:
    """Add one reading's results to a file's outcome."""
    reading, target, verdict = judged
    outcome.findings += ((finding, target.arch) for finding in verdict.findings)
    for gap in reading.gaps:
        outcome.gaps.append((gap.key, results.Unanalysed(*gap.span[:2], gap.reason, gap.blocking)))
    outcome.covered |= reading.covered
    outcome.requires |= reading.requirements
    if target.arch:
        outcome.arches.add(target.arch)
    earlier: Counter[object] = Counter()
    for site in reading.sites:
        key = (site.span, site.function.name, site.instruction, site.host_pass)
        if site.is_judged:
            outcome.sites.append(
                FoundSite(describe(site), earlier[key], site.function.pattern, verdict.assurance(site))
            )
        earlier[key] += 1
        if site.requires and site.live and not verdict.is_removed(site):
            outcome.requires.add(site.requires)
