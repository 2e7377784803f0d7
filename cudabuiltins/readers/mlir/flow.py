"""The conditions under which a thread gets to each place in an MLIR file."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from cudabuiltins.model.expr import ONE, ZERO, Expr, binary, conjunction, const, negate, special, truth
from cudabuiltins.model.ranges import Guards
from cudabuiltins.model.site import Enclosure, Enclosures
from cudabuiltins.readers.common.call_graph import ABORTS, Call, CallGraph
from cudabuiltins.readers.common.launch_bounds import LaunchBounds
from cudabuiltins.readers.common.paths import NEVER, ControlFlow, Exit, with_guard
from cudabuiltins.readers.common.scanning import matches
from cudabuiltins.readers.common.stops import Stop, Stops, dead_end
from cudabuiltins.readers.common.unknowns import WHICH_THREAD, Unknowns
from cudabuiltins.readers.mlir.blocks import BlockIndex, Blocks
from cudabuiltins.readers.mlir.document import Document, Region
from cudabuiltins.readers.mlir.embedded import Embedded
from cudabuiltins.readers.mlir.functions import Functions
from cudabuiltins.readers.mlir.tokens import RESULTS, VALUE
from cudabuiltins.readers.mlir.values import Values

_ENDS_THREAD = (
    r"llvm\.intr\.trap\b",
    r"llvm\.intr\.ubsantrap\b",
    r"nvvm\.exit\b",
    r"\.unreachable\b(?:(?<=llvm\.unreachable)|(?<=ub\.unreachable))",
)
_PROMISES = (rf'cf\.assert"?[\s(]*({VALUE})', rf'llvm\.intr\.assume"?[\s(]*({VALUE})')
_IF = re.compile(rf'scf\.if"?[\s(]*({VALUE})')
_ELSE = re.compile(r"\}\s*(?:else|,)\s*\Z")
_LOOP = re.compile(r"\.(?:for|forall|while|parallel)\b|\}\s*do\s*\Z")
#: The first region of an `scf.while` is its test, and always runs.
_TESTS_FIRST = re.compile(r"\.(?:for|forall|parallel)\b|\}\s*do\s*\Z")
#: What a preview leaves out of the text before a region: results, what is carried round, types and brackets.
_WORDING = re.compile(rf"\A\s*(?:{RESULTS}|\}})|(?:iter_args|->|:).*|\(\s*\Z", re.DOTALL)
_LONGEST_HEADER = 200
_TRANSPARENT = re.compile(r"\b(?:module|scf\.execute_region)\b")


class Flow:
    def __init__(
        self, document: Document, functions: Functions, embedded: list[Embedded], unknowns: Unknowns
    ) -> None:
        self._document = document
        self._functions = functions
        self._unknowns = unknowns
        self._blocks = BlockIndex(document)
        self.values = Values(
            document, self._blocks, functions, lambda function: self.graph.is_called(function), unknowns
        )
        calls = list(functions.calls())
        stops = [*self._traps(), *self._embedded_stops(embedded)]
        stops += (dead_end(call.place) for call, name in calls if name in ABORTS)
        # A function that is only declared is neither a callee here nor a pointer.
        followed = [call for call, name in calls if call.callee or name is None]
        stopping = filter(None, (functions.around(stop.offset) for stop in stops))
        self.graph: CallGraph[Region] = CallGraph(followed, stopping, unknowns)
        stops += map(self._call_stop, (call for call in followed if self.graph.may_stop(call.callee)))
        self._stops = self._by_region(stops)
        self._entering: dict[Region, Guards] = {}
        self._enclosing: dict[Region, Enclosures] = {}
        self._bounds: dict[Region, LaunchBounds] = {}
        self._controls: dict[Region, ControlFlow] = {}

    def _traps(self) -> Iterator[Stop]:
        for op in matches(self._document.text, *_ENDS_THREAD):
            yield dead_end(op.start())
        for op in matches(self._document.text, *_PROMISES):
            yield Stop(op.start(), partial(self._condition, op[1], op.start(1)))

    def _embedded_stops(self, embedded: list[Embedded]) -> Iterator[Stop]:
        for op in embedded:
            if op.may_stop:
                yield Stop(op.start, partial(op.goes_on, self.values, self._unknowns))

    def _call_stop(self, call: Call[Region]) -> Stop:
        def can_return(callee: Region) -> bool:
            return self._gets_through(callee) != ZERO

        arguments = partial(self.values.named_in_op, call.place)
        return Stop(call.place, partial(self.graph.gets_past, call.callee, can_return, arguments))

    def _by_region(self, stops: list[Stop]) -> dict[Region, Stops]:
        """Each region's stops. A region that has any is a stop of the one around it."""
        grouped: dict[Region, list[Stop]] = {}
        pending = [(self._document.region_at(stop.offset), stop) for stop in stops]
        for region, stop in pending:
            if region is None:
                continue
            if region not in grouped and not self._document.header(region).function:
                pending.append((region.outer, Stop(region.end, partial(self._gets_past, region))))
            grouped.setdefault(region, []).append(stop)
        return {region: Stops(own, self._unknowns) for region, own in grouped.items()}

    def _condition(self, name: str, use: int) -> Expr:
        return truth(self.values.of(name, use))

    def _with(self, guards: Guards, more: Iterable[Expr]) -> Guards:
        for guard in more:
            guards = with_guard(guards, guard, self._unknowns)
        return guards

    def guards(self, offset: int) -> Guards:
        region = self._document.region_at(offset)
        if region is None:
            return ()
        if region not in self._entering:
            self._entering[region] = self._guards_on_entry(region)
        return (*self._entering[region], *self._within(region, offset))

    def enclosures(self, offset: int) -> Enclosures:
        region = self._document.region_at(offset)
        if region is None:
            return ()
        if region not in self._enclosing:
            is_outermost = self._document.header(region).function
            self._enclosing[region] = (
                () if is_outermost else self.enclosures(region.start - 1) + self._own(region)
            )
        blocks = self._blocks.of(region)
        within = self._control(region, blocks).enclosures(blocks.at(offset)) if blocks else ()
        return self._enclosing[region] + within

    def _own(self, region: Region) -> Enclosures:
        """The guard or the loop that a region is the body of."""
        guards = self._own_guards(region)
        if not guards:
            return ()
        start, header, _ = self._document.header(region)
        text = " ".join(_WORDING.sub("", header).split())[:_LONGEST_HEADER]
        if _ELSE.search(header) and (then := self._document.region_at(start + header.rindex("}") - 1)):
            text = f"else of {''.join(each.text for each in self._own(then))}"
        is_loop = self.values.loop(region) is not None or _LOOP.search(header) is not None
        if not is_loop:
            return (Enclosure(region, False, text, guards[0]),)
        return (Enclosure(region, True, text, guards[-1], _TESTS_FIRST.search(header) is not None),)

    def launch_bounds(self, function: Region) -> LaunchBounds:
        """What a kernel's attributes say, and otherwise the largest of its launches if all are constant."""
        if function not in self._bounds:
            self._bounds[function] = self._launch_bounds(function)
        return self._bounds[function]

    def _launch_bounds(self, function: Region) -> LaunchBounds:
        stated = self._functions.stated_bounds(function)
        if stated.exact:
            return stated
        blocks = []
        for offset, names in self._functions.launches(function):
            sizes = [self.values.of(name, offset).constant for name in names]
            blocks.append(tuple(size or 0 for size in sizes))
        if not all(LaunchBounds(exact=block).block for block in blocks):
            return stated
        return stated._replace(exact=max(blocks, default=()))

    def _guards_on_entry(self, region: Region) -> Guards:
        if self._document.header(region).function:
            return self._function_guards(region)
        outer = self.guards(region.start - 1)
        return self._with(outer, [*self._own_guards(region), *self._earlier_iterations(region)])

    def _function_guards(self, function: Region) -> Guards:
        bounds = self._functions.index_bounds(function)
        guards = tuple(binary("lt", special(f"tid.{axis}"), const(limit)) for axis, limit in bounds)
        if self._functions.is_launch(function):
            # What the host decides bears on the kernel only through values that both see.
            guards += tuple(each for each in self.guards(function.start - 1) if each.is_understood)
        from_callers = self.graph.entry_guards(function, lambda call: self.guards(call.place))
        return (*self.launch_bounds(function).guards, *from_callers, *guards)

    def _own_guards(self, region: Region) -> list[Expr]:
        """The conditions under which an op enters one of its regions."""
        start, header, _ = self._document.header(region)
        if loop := self.values.loop(region):
            return [loop.goes_on, binary("loop", loop.iteration, loop.goes_on)]
        if _ELSE.search(header) and (then := self._document.region_at(start + header.rindex("}") - 1)):
            first = self._own_guards(then)
            is_if = len(first) == 1 and _IF.search(self._document.header(then).text)
            return [negate(first[0]) if is_if else self._unknowns.condition_on(first)]
        if test := _IF.search(header):
            return [self._condition(test[1], start + test.start(1))]
        if _TRANSPARENT.search(header):
            return []
        return [truth(self._unknowns.made_from(lambda: (*self.values.named_in_op(start), *WHICH_THREAD)))]

    def _earlier_iterations(self, region: Region) -> list[Expr]:
        """The condition that no earlier iteration of a loop has ended the thread."""
        loop = self.values.loop(region)
        if loop is None or region not in self._stops:
            return []
        continues_if = self._gets_through(region)
        if loop.iteration in continues_if.atoms:
            continues_if = self._unknowns.condition_on([continues_if])
        return [binary("either", binary("eq", loop.iteration, ZERO), continues_if)]

    def _gets_past(self, region: Region) -> Expr:
        """The condition under which a thread gets past a region, whether it enters or not."""
        continues_if = self._gets_through(region)
        entering = self._own_guards(region)
        if continues_if != ONE and self.values.loop(region):
            return self._unknowns.condition_on([continues_if, *entering])
        return binary("either", negate(conjunction(entering)), continues_if)

    def _gets_through(self, region: Region) -> Expr:
        """The condition under which a thread that enters a region comes out."""
        blocks = self._blocks.of(region)
        if blocks is None or len(blocks.ends) == 1:
            return conjunction(self._within(region, region.end))
        last_blocks = [number for number, own in enumerate(blocks.successors) if not own]
        ways = [self._within(region, blocks.ends[number] - 1) for number in last_blocks]
        if all(way is NEVER for way in ways):
            return ZERO
        return self._unknowns.condition_on(guard for way in ways for guard in way)

    def _within(self, region: Region, offset: int) -> Guards:
        """The conditions under which a thread that enters a region gets to a place in it."""
        blocks = self._blocks.of(region)
        if blocks is None:
            return self._past_stops((), region, region.start, offset)
        block = blocks.at(offset)
        return self._past_stops(
            self._control(region, blocks).guards(block), region, blocks.start(block), offset
        )

    def _control(self, region: Region, blocks: Blocks) -> ControlFlow:
        if region not in self._controls:
            visit = partial(self._visit, region, blocks)
            self._controls[region] = ControlFlow(blocks.successors, visit, self._unknowns)
        return self._controls[region]

    def _past_stops(self, guards: Guards, region: Region, start: int, end: int) -> Guards:
        stops = self._stops.get(region)
        return stops.guards(guards, start, end) if stops else guards

    def _visit(self, region: Region, blocks: Blocks, block: int, guards: Guards) -> Exit:
        guards = self._past_stops(guards, region, blocks.start(block), blocks.ends[block])
        count = len(blocks.successors[block])
        if count < 2:
            return Exit(guards, [ONE] * count)
        if condition := blocks.condition(block):
            taken = self._condition(*condition)
            return Exit(guards, [taken, negate(taken)])
        operands = [self.values.of(*use) for use in blocks.branch_operands(block)]
        return Exit(guards, [self._unknowns.condition_on(operands) for _ in range(count)])
