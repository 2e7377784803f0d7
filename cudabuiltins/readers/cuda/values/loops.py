"""Follows a loop's body once for all its iterations.

A variable that steps evenly becomes a function of the loop's counter. Any other that the loop changes is
known in the first iteration only.
"""

from collections import Counter
from typing import NamedTuple

from cudabuiltins.model.expr import ONE, ZERO, Expr, binary, counter, select, truth, unknown
from cudabuiltins.model.site import Category, Enclosure
from cudabuiltins.model.witness import is_thread
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang import tree
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node, Write
from cudabuiltins.readers.cuda.values.expressions import COMPOUND_OPERATORS, Expressions

LOOPS = frozenset({K.FOR, K.WHILE, K.DO, K.RANGE_FOR})
LEAVING = frozenset({K.RETURN, K.GOTO})


class _Parts(NamedTuple):
    start: list[Node]  # what runs once
    test: Node | None
    steps: list[Node]  # what runs after each iteration
    body: Node


def is_condition(analysis: Expressions, node: Node) -> bool:
    """Whether a statement's part looks like its condition. libclang leaves out the parts that it lacks."""
    if not node.is_expression or node.kind == K.COMPOUND_ASSIGN:
        return False
    if node.kind == K.BINARY:
        return lc.binary_operator(node.cursor) not in (tree.ASSIGN, tree.COMMA)
    if node.kind == K.UNARY:
        return lc.unary_operator(node.cursor) > tree.DECREMENT
    return analysis.type(node).written.category is not Category.VOID


def _picks_threads(stop: Expr) -> bool:
    """Whether a condition may end some threads and spare others. A wait's time limit does not."""
    return any(is_thread(atom) or atom.op in ("param", "capture", "opaque") for atom in stop.atoms)


class Loop:
    def __init__(self, analysis: Expressions, node: Node, stopping_nodes: list[Node]) -> None:
        """`stopping_nodes` holds the function's calls and asm statements that may end the thread."""
        self._analysis, self._flow, self._node = analysis, analysis.flow, node
        self._parts = parts = self._split()
        #: The parts that are not understood, such as a range or a condition that declares a variable.
        self._others = [
            kid for kid in node.kids if kid not in (*parts.start, parts.test, *parts.steps, parts.body)
        ]
        self._writes = analysis.tree.writes(node.kids[len(parts.start)], node)
        self._jumps = analysis.tree.jumps(parts.body)
        self._stops = [each for each in stopping_nodes if node.first < each.first <= node.last]
        self._iteration = counter()

    def follow(self) -> None:
        analysis, flow, parts = self._analysis, self._flow, self._parts
        first_read, first_stop = len(analysis.reads), len(flow.stops)
        for part in parts.start:
            analysis.execute(part)
        guards, live, reached = flow.guards, flow.live, flow.reached
        around, header = flow.enclosures, self._header()
        flow.enclosures += (Enclosure(self._node.first, True, header),) if header else ()
        goes_on = self._enter_any_iteration()
        if self._tests_first():
            flow.enclosures = (
                *around,
                Enclosure(self._node.first, True, header, goes_on, is_after_test=True),
            )
        in_loop = flow.enclosures
        inside = flow.guards, flow.reached
        analysis.execute(parts.body)
        comes_round = flow.live or K.CONTINUE in self._jumps
        flow.live = live and (comes_round or self._node.kind != K.DO)
        flow.guards, flow.reached = inside
        flow.enclosures = in_loop
        for part in parts.steps:
            analysis.execute(part)
        flow.forget((write.variable for write in self._writes), analysis.reads[first_read:])
        ends = self._ends(comes_round)
        flow.guards, flow.live, flow.reached = guards, live and ends, reached and ends
        if self._jumps & LEAVING or any(map(_picks_threads, flow.stops[first_stop:])):
            flow.assume(unknown())
        flow.enclosures = around
        if self._jumps & LEAVING:
            flow.may_have_left(self._node.first, header or "do")

    def _header(self) -> str:
        """The loop as it is written, without its body. The `do ... while (0)` of a macro is no loop."""
        if self._node.kind != K.DO:
            return self._analysis.quoted(self._node, until=self._parts.body)
        test = self._node.kids[-1]
        return "" if lc.evaluate(test.cursor) == 0 else f"do ... while ({self._analysis.quoted(test)})"

    def _split(self) -> _Parts:
        node = self._node
        if node.kind == K.DO:
            return _Parts([], None, node.kids[1:], node.kids[0])
        *head, body = node.kids
        if node.kind != K.FOR:
            return _Parts([], head[0] if node.kind == K.WHILE and len(head) == 1 else None, [], body)
        at = 1 if len(head) == 3 else self._condition_among(head)
        if at is not None:
            return _Parts(head[:at], head[at], head[at + 1 :], body)
        if len(head) == 2 or (head and not head[0].is_expression):
            return _Parts(head[:1], None, head[1:], body)
        return _Parts([], None, [], body)  # A lone expression may be the start or the step.

    def _condition_among(self, parts: list[Node]) -> int | None:
        return next((at for at, part in enumerate(parts) if is_condition(self._analysis, part)), None)

    def _tests_first(self) -> bool:
        """Whether a test stands before the body, and may keep a thread out of it."""
        test = self._parts.test
        return bool(self._others) or not (test is None or lc.evaluate(test.cursor))

    def _enter_any_iteration(self) -> Expr:
        """Give the guard of the body: the loop's counter, with the condition on which it goes on."""
        self._generalise()
        for part in self._others:
            self._analysis.execute(part)
        goes_on = self._condition()
        self._flow.assume(goes_on)
        may_end_early = self._stops or self._jumps & {K.BREAK, *LEAVING}
        if may_end_early or self._iteration not in goes_on.atoms:
            # Nothing shows that there is a second iteration.
            is_first = binary("eq", self._iteration, ZERO)
            goes_on = binary("both", goes_on, binary("either", is_first, truth(unknown())))
        guard = binary("loop", self._iteration, goes_on)
        self._flow.assume(guard)
        return guard

    def _condition(self) -> Expr:
        test = self._parts.test
        if test and test.is_expression:
            return truth(self._analysis.value(test))
        return truth(unknown()) if self._others else ONE

    def _ends(self, comes_round: bool) -> bool:
        """Whether the code after the loop can be reached."""
        if K.BREAK in self._jumps:
            return True
        if self._node.kind == K.DO:
            return comes_round
        return self._tests_first()

    def _generalise(self) -> None:
        """Give each variable that the loop changes its value at the start of any iteration."""
        values = self._flow.values
        counts = Counter(write.variable for write in self._writes)
        first = {key: values[key] for key in counts if key in values}
        for key, value in first.items():
            values[key] = select(binary("eq", self._iteration, ZERO), value, unknown(), merged=True)
        once = (write for write in self._writes if write.variable in first and counts[write.variable] == 1)
        stepped = {write.variable: self._stepped(write, first[write.variable]) for write in once}
        values.update({key: value for key, value in stepped.items() if value})

    def _stepped(self, write: Write, start: Expr) -> Expr | None:
        """The variable's value in any iteration, if this write adds the same amount in each."""
        nodes = self._analysis.tree.nodes
        step = self._step(nodes[write.assignment]) if self._runs_every_time(nodes[write.assignment]) else None
        if step is None:
            return None
        op, amount, size = step
        if any(atom == self._iteration or atom.op in ("load", "unknown") for atom in size.atoms):
            return None
        return self._analysis.updated(
            op, nodes[write.name], amount, start, binary("mul", self._iteration, size)
        )

    def _runs_every_time(self, statement: Node) -> bool:
        while (outer := statement.parent) and outer.kind == K.BINARY:
            if lc.binary_operator(outer.cursor) != tree.COMMA:
                return False
            statement = outer
        if statement in self._parts.steps:
            return True
        body = self._parts.body
        return K.CONTINUE not in self._jumps and body.kind == K.COMPOUND and statement in body.kids

    def _step(self, write: Node) -> tuple[str, Node | None, Expr] | None:
        """The operator of a write that adds or subtracts, the amount as written, and its value."""
        if write.kind == K.UNARY:
            rises = lc.unary_operator(write.cursor) in (tree.INCREMENT, tree.POST_INCREMENT)
            return "add" if rises else "sub", None, ONE
        if write.kind != K.COMPOUND_ASSIGN:
            return None
        op = COMPOUND_OPERATORS.get(lc.binary_operator(write.cursor))
        if op not in ("add", "sub"):
            return None
        amount = write.kids[1]
        size = self._analysis.fold(amount) if amount.active else self._analysis.value(amount)
        return (op, amount, size) if size else None
