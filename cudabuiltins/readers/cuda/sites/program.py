"""Analyses one parsed translation unit, function by function."""

import re
from bisect import bisect_left
from collections import defaultdict
from math import prod

from cudabuiltins.isa.operations import Kind
from cudabuiltins.model.expr import truth, unknown
from cudabuiltins.model.site import Function, Side, Site
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.files import Files
from cudabuiltins.readers.cuda.clang.prelude import Setup
from cudabuiltins.readers.cuda.clang.tree import Tree
from cudabuiltins.readers.cuda.markers import markers_between, may_hold_operations, uses_cuda_attributes
from cudabuiltins.readers.cuda.sites.calls import FunctionAnalysis, Summary
from cudabuiltins.readers.cuda.sites.launches import block_of
from cudabuiltins.readers.cuda.values.objects import Objects
from cudabuiltins.readers.cuda.values.routines import Routine, Routines

#: Past these many views, a function's remaining ones are judged where they are, without their callers.
_VIEWS_PER_CALL, _VIEWS_PER_UNIT = 256, 100_000
#: A function that only computes a value is followed if it is this small and this near.
_HELPER_NODES, _HELPER_DEPTH = 600, 12

Position = tuple[int, int]


class Program:
    def __init__(self, files: Files, setup: Setup) -> None:
        self.files = files
        self.host = setup.host
        self.plain_c = setup.plain_c
        self.objects = Objects(files)
        marked = {
            file
            for file, source in files.own.items()
            if file in files.subjects or may_hold_operations(source)
        }
        self.routines = Routines(files, marked)
        # A file with no CUDA attributes is plain C or C++ for the GPU, unless its name says otherwise.
        self._all_on_device = self.plain_c or not (
            files.main.path.lower().endswith((".cu", ".cuh"))
            or any(uses_cuda_attributes(source, in_macros=True) for source in files.own.values())
        )
        self.sites: list[Site] = []
        self.views: list[Site] = []
        #: The positions of the text that became sites, and of what could not, with the reason if it is known.
        self.seen: set[Position] = set()
        self.failed: dict[Position, tuple[Function, str]] = {}
        self._positions: dict[int, set[Position]] = {}
        self._summaries: dict[Routine, Summary | None] = {}
        self._called: set[Function] = set()
        self._closed: set[Function] = set()
        self._live_calls: dict[Function, list[Function]] = defaultdict(list)
        self._kinds: dict[Function, set[Kind | None]] = defaultdict(set)
        self._budget = _VIEWS_PER_UNIT
        self._helper_depth = 0

    def analyse(self) -> None:
        summaries = [(routine, self.summary(routine)) for routine in self.routines.reaching()]
        roots = []
        for routine, summary in summaries:
            if summary and summary.function:
                uncalled = summary.function not in self._called
                self.views += summary.views if uncalled else _doubted(summary.views[_VIEWS_PER_CALL:])
                # An instantiation that no code here calls is an explicit one, or has its address taken.
                if routine.always_emitted or (
                    uncalled and routine.instantiation and not lc.is_inline(routine.cursor)
                ):
                    roots.append(summary.function)
        self._mark_emitted(roots)
        self._drop_instantiated_patterns()

    def summary(self, routine: Routine) -> Summary | None:
        if routine not in self._summaries:
            helper = not routine.reaches_operation
            if helper and self._helper_depth >= _HELPER_DEPTH:
                return None
            self._summaries[routine] = None  # A recursive call sees this.
            syntax = Tree(routine.cursor, routine.builtins)
            if not helper or len(syntax.kinds) <= _HELPER_NODES:
                function = None if helper else routine.describe(self._all_on_device)
                self._helper_depth += helper
                analysis = FunctionAnalysis(self, routine, syntax, function, self._doubtful_names(routine))
                self._summaries[routine] = analysis.run()
                self._helper_depth -= helper
            syntax.discard()
        return self._summaries[routine]

    def _doubtful_names(self, routine: Routine) -> set[str]:
        source = self.files.source(routine.range[0])
        lines = {source.line_of(offset) for offset, _ in self.files.errors_in(routine.cursor)}
        return {name for line in lines for name in re.findall(r"\w+", source.line(line))}

    def views_for_call(self, caller: Function, callee: Summary, live: bool) -> list[Site]:
        assert callee.function
        self._called.add(callee.function)
        if live:
            self._live_calls[caller].append(callee.function)
        views = callee.views[:_VIEWS_PER_CALL]
        # A call that adds a single view costs no more than the text that spells it.
        self._budget -= max(len(views) - 1, 0)
        if self._budget >= 0 or len(views) <= 1:
            return views
        if callee.function not in self._closed:
            self._closed.add(callee.function)
            self.views += _doubted(views)
        return []

    def record(self, site: Site, text: lc.Cursor) -> None:
        """`text` is the name that is called, or the asm statement."""
        self.sites.append(site)
        positions = self._positions[id(site)] = self._positions_of(text)
        self.seen |= positions
        self._kinds[site.function].add(site.kind)

    def refuse(self, function: Function, text: lc.Cursor, reason: str) -> None:
        """With no reason given, it is a compile error."""
        self._kinds[function].add(None)
        for position in self._positions_of(text):
            self.failed.setdefault(position, (function, reason))

    def _positions_of(self, text: lc.Cursor) -> set[Position]:
        where = lc.location(text)
        positions = {lc.file_position(where), lc.expansion_position(where), lc.spelling_position(where)}
        written = {lc.file_position(where), lc.spelling_position(where)}
        for file, start in written if text.kind == lc.K.ASM else ():
            markers = markers_between(self.files.source(file), *self.files.statement(file, start))
            positions |= {
                (file, each.offset) for each in markers if not self.files.is_skipped(file, each.offset)
            }
        return positions

    def survey_kernels(self, gaps: list[Position]) -> None:
        """Tell each kernel what it reaches, if all of that is visible. `gaps` is in order."""

        def kinds(routine: Routine) -> set[Kind | None]:
            file, start, end = routine.range
            lost = bisect_left(gaps, (file, start)) != bisect_left(gaps, (file, end))
            if routine.calls_unseen or lost or self.files.errors_in(routine.cursor):
                return {None}
            summary = self._summaries.get(routine)
            return self._kinds[summary.function] if summary and summary.function else set()

        kernels = {
            routine: summary.function
            for routine, summary in self._summaries.items()
            if summary and summary.function and routine.is_kernel
        }
        company = self.routines.gathered(kernels, kinds)
        for routine, function in kernels.items():
            blocks = filter(None, (block_of(launch, self.files) for launch in routine.launches))
            function.block = max(blocks, key=prod, default=None)
            function.operations = (
                None if None in company[routine] else frozenset(filter(None, company[routine]))
            )

    def positions(self, site: Site) -> set[Position]:
        return self._positions[id(site)]

    def _mark_emitted(self, pending: list[Function]) -> None:
        elsewhere = (Side.KERNEL, Side.DEVICE) if self.host else (Side.HOST,)
        while pending:
            function = pending.pop()
            if not function.emitted and function.side not in elsewhere:
                function.emitted = True
                pending += self._live_calls[function]

    def _drop_instantiated_patterns(self) -> None:
        """A template's own text counts as a site only where no instantiation does."""
        instantiated = {(site.span, site.macro) for site in self.sites if not site.function.pattern}
        kept = [s for s in self.sites if not (s.function.pattern and (s.span, s.macro) in instantiated)]
        identities = set(map(id, kept))
        self.sites = kept
        self.views = [view for view in self.views if id(view.origin) in identities]


def _doubted(views: list[Site]) -> list[Site]:
    """Views whose callers were not followed, and might have ruled any particular case out."""
    doubt = truth(unknown())
    return [view._replace(guards=(doubt, *view.guards), inner=view.inner or view) for view in views]
