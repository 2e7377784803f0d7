"""Decides what a preview shows: which kernels, which of their operations, and for which target."""

import re
from collections.abc import Iterable
from functools import reduce

from cudabuiltins.analysis.judging import Judged
from cudabuiltins.codegen.calls import entry_of_call, with_callees
from cudabuiltins.codegen.library import outcomes_of
from cudabuiltins.codegen.lowering import obstacle
from cudabuiltins.codegen.outline import Entry, entries_of, levels_of
from cudabuiltins.commands.reach import Reach
from cudabuiltins.isa.operations import Kind
from cudabuiltins.isa.targets import AMPERE, HOPPER, NEWEST_PTX, PtxVersion, Requirement, Target, oldest_ptx
from cudabuiltins.model import results
from cudabuiltins.model.errors import Error, suggestion
from cudabuiltins.model.results import LeftOut
from cudabuiltins.model.site import Frame, Function, Reading, Site
from cudabuiltins.model.source import Span

OTHER_TARGET = "it is compiled only for another target; choose one with --arch"
_UNREACHED = "no thread reaches it"
_DROPPED = "the compiler drops the branch that it is in"
_CUT_OFF = "the kernels that get here lack some of its operations, as they have too many to follow"
_HOPPER = Target(HOPPER.lowest[0])
_MOST_NAMED = 8


class Contents:
    def __init__(self, judged: Judged, kernel: str | None, readings: list[Reading]) -> None:
        """`readings` holds all those of the file, of which one is shown."""
        self._judged = judged
        self._sites = set(map(id, judged.reading.sites))
        self.left_out: set[LeftOut] = set()
        self._calls = list(judged.reading.calls())
        self._reach: Reach | None = None
        views = _all_views(judged)
        if kernel:
            views = self._narrow(views, kernel, readings)
        self._places = {(*view.span[:3], view.function.name) for view in views}
        sound = [view for view in views if self._is_sound(view)]
        arch = judged.target.arch or _lowest(sound, judged.reading.requirements).lowest[0]
        self.outlines = self._outlines(sound, Target(arch, max(judged.target.ptx, oldest_ptx(arch))))
        self.target = Target(arch, max(oldest_ptx(arch), self._ptx_version(sound)))
        for span, reason in judged.reading.unshown():
            if self.may_include(span.file, span.line):
                self.left_out.add(LeftOut(span.file, span.line, reason))

    def _narrow(self, views: list[Site], kernel: str, readings: list[Reading]) -> list[Site]:
        """Keep to the kernels of one name, and give their views."""
        holders = [view.outermost for view in views if not view.is_cut_off]
        kernels = _named([*holders, *(call.caller for call in self._calls)], kernel)
        wanted = with_callees(kernels, self._calls)
        self._calls = [call for call in self._calls if call.caller in wanted]
        self._reach = Reach(kernels, readings)
        # A view that was cut off no longer knows its kernels.
        cut_off = [view for view in views if view.is_cut_off and self.may_include(*_place(view)[:2])]
        return [view for view in views if view.outermost in wanted] + cut_off

    def _ptx_version(self, sound: list[Site]) -> PtxVersion:
        """What was asked for, and otherwise the lowest that will do, which the most toolkits accept."""
        if self._judged.target.ptx != NEWEST_PTX:
            return self._judged.target.ptx
        lowered = (entry.site for entries in self.outlines.values() for entry in entries if entry.site)
        gated = (view for view in sound if view.kind is Kind.GATED)
        return _lowest([*gated, *lowered], self._judged.reading.requirements).ptx

    def may_include(self, file: str, line: int) -> bool:
        """Whether a line may belong to a kernel that is shown."""
        return self._reach is None or self._reach.may_include(file, line)

    def reaches(self, site: results.Site) -> bool:
        if site.omitted == OTHER_TARGET and self.may_include(site.file, site.line):
            return True
        return (site.file, site.line, site.column, site.function) in self._places

    def why_not_one_call(self, site: Site) -> str | None:
        """Why a site by itself, without its callers' values, is not written as one call."""
        if id(site) not in self._sites:
            return OTHER_TARGET
        if reason := self.why_omitted(site):
            return reason
        is_available = all(needs.met_by(self.target) for needs in _requirements(site))
        if site.kind in (Kind.MEMCPY, Kind.COMPANION) or not is_available:
            return "the library picks its instructions; the steps of its kernel show them"
        return obstacle(site)

    def _is_sound(self, view: Site) -> bool:
        reason = _CUT_OFF if view.is_cut_off else self.why_omitted(view)
        if reason:
            self._leave_out(view, reason)
        return not reason

    def why_omitted(self, view: Site) -> str | None:
        verdict, target = self._judged.verdict, self._judged.target
        if rule := verdict.error_in(view.origin) or verdict.error_in(view):
            return f"it has an error ({rule})"
        if view.host_pass:
            return "only the host compiler sees it"
        if view.function.pattern or view.outermost.pattern:
            return "its template is never instantiated"
        if not view.live or verdict.is_removed(view.origin):
            return _DROPPED
        lacking = next((needs for needs in _requirements(view) if not needs.met_by(target)), None)
        if lacking and outcomes_of(view, target) is None:
            why = "nothing uses its function" if view.requires else "the library emulates it here"
            return f"{why}, and it needs {lacking}"
        return None

    def _leave_out(self, view: Site, reason: str) -> None:
        if view.kind is Kind.GATED:
            return
        if view.frames and reason in (_UNREACHED, _DROPPED):  # The rest of the call may be shown.
            reason = f"the operation at line {view.span.line} in `{view.function.name}`, as {reason}"
        self.left_out.add(LeftOut(*_place(view)[:2], reason))

    def _outlines(self, views: list[Site], target: Target) -> dict[Function, list[Entry]]:
        outlines: dict[Function, list[Entry]] = {}
        unreached, shown = [], set()
        for view in (each for each in views if each.kind is not Kind.GATED):
            levels = levels_of(view)
            if levels is None:
                unreached.append(view)
            elif entries := self._entries(entries_of(view, levels, target), target):
                outlines.setdefault(view.outermost, []).extend(entries)
                shown.add(id(view.origin))
        # That one call of a wrapper takes one branch and another the other is no loss.
        for view in unreached:
            if id(view.origin) not in shown:
                self._leave_out(view, _UNREACHED)
        _add_calls(outlines, self._calls)
        return dict(sorted(outlines.items(), key=lambda pair: (pair[0].span, pair[0].name)))

    def _entries(self, entries: list[Entry], target: Target) -> list[Entry]:
        """One operation's entries, unless one cannot be lowered. What they do not show is noted."""
        view = entries[0].view
        sites = (entry.site for entry in entries if entry.site)
        if reason := next(filter(None, map(obstacle, sites)), None):
            self._leave_out(view, reason)
            return []
        for name in view.ignored:
            self._leave_out(view, f"its attribute `{name}`, which MLIR 22 ignores here")
        is_guess = self._judged.target.arch is None and not HOPPER.met_by(target)
        if is_guess and outcomes_of(view, target) != outcomes_of(view, _HOPPER):
            self._leave_out(view, "what it becomes from sm_90 on; pass --arch sm_90 to see that")
        return entries


def _place(view: Site) -> Span:
    """Where an operation stands in the outermost function: at the call that leads to it, if any."""
    return view.frames[-1].span if view.frames else view.span


def _all_views(judged: Judged) -> list[Site]:
    """Each site from its outermost callers, and by itself if it has none, as in a recursion."""
    seen = {id(view.origin) for view in judged.reading.views}
    return [*judged.reading.views, *(site for site in judged.reading.sites if id(site) not in seen)]


def _add_calls(outlines: dict[Function, list[Entry]], calls: list[Frame]) -> None:
    """Put each call among its caller's operations, which stand in the order of the text."""
    for call in calls:
        if entry := entry_of_call(call):
            outlines.setdefault(call.caller, []).append(entry)
            outlines.setdefault(call.callee, [])
    for caller in outlines.keys() & {call.caller for call in calls}:
        outlines[caller].sort(key=lambda entry: entry.view.span[:3])


def _named(functions: list[Function], kernel: str) -> list[Function]:
    names = list(dict.fromkeys(function.name for function in functions))
    short = kernel.replace(" ", "")
    wanted = {kernel} if kernel in names else {name for name in names if short in _short_names(name)}
    if not wanted:
        known = ", ".join(f"`{name}`" for name in names[:_MOST_NAMED]) or "none"
        hint = suggestion(kernel, names) or f"those that have any are: {known}"
        raise Error(f"no kernel named `{kernel}` has an asynchronous operation; {hint}")
    return [function for function in functions if function.name in wanted]


def _short_names(name: str) -> set[str]:
    """A function's name less any of its namespaces and its template arguments, or less its mangling."""
    if name.startswith("_Z"):
        return {name[part.end() : part.end() + int(part[0])] for part in re.finditer(r"\d{1,4}", name)}
    plain, bracket, arguments = name.replace(" ", "").partition("<")
    scopes = plain.split("::")
    tails = ["::".join(scopes[at:]) for at in range(len(scopes))]
    return {*tails, *(tail + bracket + arguments for tail in tails)}


def _requirements(site: Site) -> list[Requirement]:
    return [site.requires] if site.requires else [feature.requires for feature in site.features]


def _lowest(sites: Iterable[Site], others: Iterable[Requirement]) -> Requirement:
    return reduce(
        Requirement.joined, {each for site in sites for each in _requirements(site)}.union(others), AMPERE
    )
