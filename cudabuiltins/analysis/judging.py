"""The job of `check` in a worker: read one file under each target, and apply the rules."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cudabuiltins.analysis.cache import Entry
from cudabuiltins.analysis.outcome import Outcome, Survey
from cudabuiltins.isa.targets import NEWEST_PTX, Target
from cudabuiltins.model import results
from cudabuiltins.model.options import Options
from cudabuiltins.model.site import Reading, Site
from cudabuiltins.model.source import Source
from cudabuiltins.project.suppressions import suppressions_in
from cudabuiltins.readers.languages import CUDA, language_of, module_reader
from cudabuiltins.rules.engine import Verdict
from cudabuiltins.toolchain.headers import installed_headers

#: Starts a step that has a time limit, given the size of its source.
Tick = Callable[[int], None]


class Judged(NamedTuple):
    reading: Reading
    target: Target
    verdict: Verdict


def judge(
    source: Source,
    options: Options,
    tick: Tick,
    others: frozenset[str] = frozenset(),
    wards: frozenset[str] = frozenset(),
) -> Iterator[Judged]:
    tick(len(source.data))
    if module := module_reader(source):
        reading = module.read()
        for asked in options.targets:
            tick(len(source.data))
            version = module.target.ptx if asked.ptx == NEWEST_PTX else asked.ptx
            target = Target(asked.arch or module.target.arch, version)
            yield Judged(reading, target, Verdict(reading, target))
        return
    from cudabuiltins.readers.cuda.reader import CudaReader  # This loads libclang.

    reader = CudaReader(source, options.dialect, others, wards, tick)
    for target in options.targets:
        for reading in reader.read(target):
            reader.start_step()
            yield Judged(reading, target, Verdict(reading, target))


def plain_site(site: Site) -> results.Site:
    return results.Site(*site.span[:3], site.spelling.value, site.instruction, site.function.name)


def record(outcome: Outcome, judged: Judged, describe: Callable[[Site], results.Site] = plain_site) -> None:
    reading, target, verdict = judged
    outcome.findings += ((finding, target.arch and str(target.arch)) for finding in verdict.findings)
    outcome.gaps += (
        (gap.key, results.Unanalysed(*gap.span[:2], gap.reason, gap.blocking)) for gap in reading.gaps
    )
    outcome.requires |= reading.requirements
    outcome.covered |= reading.covered
    outcome.wards |= reading.wards
    outcome.arches |= {target.arch} if target.arch else set()
    earlier: Counter[object] = Counter()
    for site in reading.sites:
        key = (site.span, site.function.name, site.instruction, site.host_pass)
        outcome.sites.append((describe(site), earlier[key], site.function.pattern))
        earlier[key] += 1
        if site.requires and site.live:
            outcome.requires.add(site.requires)


def check_file(
    path: str,
    options: Options,
    others: frozenset[str],
    wards: frozenset[str] | None,
    cached: bool,
    tick: Tick,
) -> Outcome:
    """`others` are all the run's files. For `wards`, see `scheduling`."""
    source = Source.read(path)
    entry = _cache_entry(source, options, others, wards) if cached else None
    if entry and (outcome := entry.load()):
        return outcome
    outcome = Outcome(suppressions=suppressions_in(source))
    outcome.survey = _survey(source, options, others) if wards is None else None
    unforeseen: frozenset[str] | None = frozenset()
    for judged in () if outcome.survey else judge(source, options, tick, others, wards or frozenset()):
        record(outcome, judged)
        unforeseen = judged.reading.unforeseen
    if entry and unforeseen is not None and Source.read(path).data == source.data:
        entry.store(outcome, unforeseen)
    return outcome


def _is_module(source: Source) -> bool:
    return language_of(source.path) is not CUDA


def _survey(source: Source, options: Options, others: frozenset[str]) -> Survey | None:
    """None for a file that might as well be checked now."""
    if _is_module(source):
        return None
    from cudabuiltins.readers.cuda.scan.includes import reach_of
    from cudabuiltins.readers.cuda.scan.screening import may_reach_operation, only_calls

    reach = reach_of(source, options.dialect)
    survey = Survey(others.intersection(reach.headers), only_calls(source), reach.size)
    return survey if (survey.headers or survey.may_be_ward) and may_reach_operation(reach) else None


def _cache_entry(
    source: Source, options: Options, others: frozenset[str], wards: frozenset[str] | None
) -> Entry:
    if _is_module(source):
        return Entry(source.path, options, (), None)
    from cudabuiltins.readers.cuda.scan.includes import reach_of

    reach = reach_of(source, options.dialect)
    context = (
        sorted(others.intersection(reach.headers)),
        sorted(wards or ()),
        reach.dialect.found,
        installed_headers(),
    )
    asked = options._replace(dialect=options.dialect._replace(roots=())), wards is None
    return Entry(source.path, asked, reach.headers, context)
