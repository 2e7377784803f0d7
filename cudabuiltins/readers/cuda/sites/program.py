"""Analyses one parsed translation unit, function by function."""

import re
from collections import defaultdict
from typing import NamedTuple

from cudabuiltins.isa.operations import Kind
from cudabuiltins.model.site import Function, Side, Site
from cudabuiltins.model.source import decode
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.files import Files, Range
from cudabuiltins.readers.cuda.clang.setup import Setup
from cudabuiltins.readers.cuda.clang.tree import Tree
from cudabuiltins.readers.cuda.scan.suspects import may_hold_operations
from cudabuiltins.readers.cuda.sites.calls import FunctionAnalysis, Summary
from cudabuiltins.readers.cuda.sites.launches import LaunchBounds
from cudabuiltins.readers.cuda.sites.views import ViewBudget
from cudabuiltins.readers.cuda.text.lexing import code_of, statement_around, uses_cuda_attributes
from cudabuiltins.readers.cuda.text.markers import markers_between, names_ptx_namespace
from cudabuiltins.readers.cuda.values.call_graph import CallGraph
from cudabuiltins.readers.cuda.values.objects import Objects
from cudabuiltins.readers.cuda.values.routine import Routine
from cudabuiltins.readers.languages import has_cuda_suffix

#: A function that only computes a value is followed if it is this small and this near.
_HELPER_NODES, _HELPER_DEPTH = 600, 12
#: A variable that is assigned to, has its address taken or is a whole argument.
_MAY_CHANGE = re.compile(
    rb"(\w+)\s*(?:(?:[-+*/%&|^]|<<|>>)?=(?!=)|\+\+|--)|(?:\+\+|--|[(,=]\s*&)\s*(\w+)\b(?!\s*\[)|[(,]\s*(\w+)(?=\s*[,)])"
)
#: Errors about an operation itself, which the rules report, and about the asm and pragmas that nvcc accepts.
HARMLESS = re.compile(
    r"'__nvvm_|argument type 'void'|'void' to variadic|follow '#pragma|inline as|\basm\b|constraint"
)

Position = tuple[int, int]


class Refusal(NamedTuple):
    """Why an operation is no site."""

    reason: str  # empty for a compile error
    blocking: bool


class Program:
    def __init__(self, files: Files, setup: Setup) -> None:
        self.files = files
        self.setup = setup
        self.plain_c = setup.plain_c
        self.objects = Objects(files)
        self.ptx_functions = any(map(names_ptx_namespace, files.own.values()))
        holders = {
            file for file, source in files.own.items() if may_hold_operations(source, self.ptx_functions)
        }
        self.graph = CallGraph(files, holders | files.checked)
        self.launch_bounds = LaunchBounds(self.graph.prelude_functions)
        #: A file with no CUDA attributes is plain C or C++ for the GPU, unless its name says otherwise.
        self.all_on_device = self.plain_c or not (
            has_cuda_suffix(files.main.path)
            or any(uses_cuda_attributes(source, in_macros=True) for source in files.own.values())
        )
        self.sites: list[Site] = []
        self.views: list[Site] = []
        self.budget = ViewBudget()
        self.summaries: dict[Routine, Summary | None] = {}
        #: The positions of the text that became sites, and of what could not, with the reason if it is known.
        self.seen: set[Position] = set()
        self.failed: dict[Position, Refusal] = {}
        self._positions: dict[int, set[Position]] = {}
        self._called: set[Function] = set()
        self._live_calls: dict[Function, list[Function]] = defaultdict(list)
        self._kinds: dict[Function, set[Kind | None]] = defaultdict(set)
        self._helper_depth = 0

    def analyse(self) -> None:
        summaries = {routine: self.summary(routine) for routine in self.graph.reaching()}
        roots = []
        for routine, summary in summaries.items():
            if not (summary and summary.function):
                continue
            uncalled = summary.function not in self._called
            if uncalled:
                self.views += summary.views
            # An instantiation that no code here calls is an explicit one, or has its address taken.
            is_explicit = uncalled and routine.instantiation and not lc.is_inline(routine.cursor)
            if routine.always_emitted or is_explicit:
                roots.append(summary.function)
        self.views += self.budget.dropped
        self._mark_emitted(roots)
        self._drop_instantiated_calls()
        self._drop_instantiated_patterns()

    def summary(self, routine: Routine) -> Summary | None:
        if routine not in self.summaries:
            is_helper = not routine.reaches_operation
            if is_helper and self._helper_depth >= _HELPER_DEPTH:
                return None
            self.summaries[routine] = None  # A recursive call sees this.
            syntax = Tree(routine.cursor, routine.builtins)
            if not is_helper or len(syntax.kinds) <= _HELPER_NODES:
                function = None if is_helper else routine.describe(self.all_on_device)
                self._helper_depth += is_helper
                analysis = FunctionAnalysis(self, routine, syntax, function, self._poisoned_names(routine))
                self.summaries[routine] = analysis.run()
                self._helper_depth -= is_helper
            syntax.discard()
        return self.summaries[routine]

    def _poisoned_names(self, routine: Routine) -> dict[str, Range]:
        """The variables that a statement with an error may change. Clang may have dropped that statement."""
        names: dict[str, Range] = {}
        for error in self.files.errors_in(routine.cursor):
            if not HARMLESS.search(error.text):
                code = code_of(self.files.source(error.file))
                for change in _MAY_CHANGE.findall(code, *statement_around(code, error.offset)):
                    names.setdefault(decode(b"".join(change)), Range(error.file, error.offset, error.offset))
        return names

    def views_for_call(self, caller: Function, callee: Summary, live: bool) -> list[Site]:
        assert callee.function
        self._called.add(callee.function)
        if live:
            self._live_calls[caller].append(callee.function)
        return self.budget.carry(callee.function, callee.views)

    def record(self, site: Site, text: lc.Cursor) -> None:
        """Note a site. `text` is the name that is called, or the asm statement."""
        self.sites.append(site)
        positions = self._positions[id(site)] = self._positions_of(text)
        self.seen |= positions
        self._kinds[site.function].add(site.kind)

    def refuse(self, function: Function, text: lc.Cursor, reason: str, blocking: bool = True) -> None:
        """Note an operation that cannot be judged. With no reason given, the cause is a compile error."""
        self._kinds[function].add(None)
        for position in self._positions_of(text):
            self.failed.setdefault(position, Refusal(reason, blocking))

    def _positions_of(self, text: lc.Cursor) -> set[Position]:
        where = lc.location(text)
        written = {lc.file_position(where), lc.spelling_position(where)}
        positions = {*written, lc.expansion_position(where)}
        if text.kind == lc.K.ASM:
            for file, start in written:
                markers = markers_between(self.files.source(file), *self.files.statement(file, start))
                offsets = (marker.offset for marker in markers)
                positions.update((file, at) for at in offsets if not self.files.is_skipped(file, at))
        return positions

    def kinds_in(self, routine: Routine) -> set[Kind | None]:
        """The kinds of a function's own operations. None stands for one that could not be judged."""
        summary = self.summaries.get(routine)
        return self._kinds[summary.function] if summary and summary.function else set()

    def positions(self, site: Site) -> set[Position]:
        return self._positions[id(site)]

    def _mark_emitted(self, pending: list[Function]) -> None:
        elsewhere = (Side.KERNEL, Side.DEVICE) if self.setup.host else (Side.HOST,)
        while pending:
            function = pending.pop()
            if not function.emitted and function.side not in elsewhere:
                function.emitted = True
                pending += self._live_calls[function]

    def _drop_instantiated_patterns(self) -> None:
        """A template's own text counts as a site only where no instantiation does."""
        instantiated = {(site.span, site.macro) for site in self.sites if not site.function.pattern}
        self.sites = [
            site
            for site in self.sites
            if not (site.function.pattern and (site.span, site.macro) in instantiated)
        ]
        kept = set(map(id, self.sites))
        self.views = [view for view in self.views if id(view.origin) in kept]

    def _drop_instantiated_calls(self) -> None:
        """A call in a template yields to its instantiations, which also know the dependent guards."""
        called = {frame.span for view in self.views for frame in view.frames if frame.caller.instantiation}
        self.views = [
            view
            for view in self.views
            if not (view.frames and view.outermost.pattern and view.frames[-1].span in called)
        ]
