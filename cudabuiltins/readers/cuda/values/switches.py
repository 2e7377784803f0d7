"""Follows a `switch`: each run of statements under the condition that its labels give."""

from functools import partial, reduce

from cudabuiltins.model.expr import ZERO, Expr, binary, conjunction, negate, truth, unknown
from cudabuiltins.model.site import Enclosure
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node
from cudabuiltins.readers.cuda.values.expressions import Expressions
from cudabuiltins.readers.cuda.values.loops import LEAVING


class Switch:
    def __init__(self, analysis: Expressions, node: Node, stopping_nodes: list[Node]) -> None:
        self._may_stop = any(node.first < each.first <= node.last for each in stopping_nodes)
        self._analysis, self._flow = analysis, analysis.flow
        *self._head, self._test, self._body = node.kids
        statements = self._body.kids if self._body.kind == K.COMPOUND else [self._body]
        self._parts = [_unlabelled(statement) for statement in statements]
        self._labels = [label for labels, _ in self._parts for label in labels]
        self._changed = {write.variable for write in analysis.tree.writes(self._body, self._body)}

    def follow(self) -> None:
        flow = self._flow
        first_read = len(self._analysis.reads)
        for part in self._head:
            self._analysis.execute(part)
        chosen = self._analysis.value(self._test)
        guards, live, reached = flow.guards, flow.live, flow.reached
        around = flow.enclosures
        self._follow_cases(chosen)
        flow.enclosures = around
        flow.forget(self._changed, self._analysis.reads[first_read:])
        jumps = self._analysis.tree.jumps(self._body)
        has_default = any(label.kind == K.DEFAULT for label in self._labels)
        ends = flow.live or K.BREAK in jumps or not has_default
        may_have_left = jumps & {K.CONTINUE, *LEAVING} or self._may_stop
        flow.guards, flow.live, flow.reached = guards, live and ends, reached and ends
        if may_have_left:
            flow.assume(unknown())
        if jumps & {K.CONTINUE, *LEAVING}:
            flow.may_have_left(self._body.first, self._header)

    @property
    def _header(self) -> str:
        return f"switch ({self._analysis.quoted(self._test)})"

    def _enclosure(self, labels: list[Node], condition: Expr, falls_in: bool) -> Enclosure:
        cases = " ".join(self._analysis.quoted(label, until=label.kids[-1]) for label in labels)
        text = f"{self._header} {cases}{' or from the case above' * falls_in}"
        return Enclosure(labels[0].first, text=text, condition=condition)

    def _follow_cases(self, chosen: Expr) -> None:
        flow = self._flow
        folded = chosen.op == "const" and lc.evaluate(self._test.cursor) is not None
        matches = self._matches(chosen)
        before = {key: flow.values[key] for key in self._changed if key in flow.values}
        guards, live, reached = flow.guards, flow.live, flow.reached
        around = flow.enclosures
        flow.stop()
        for labels, statement in self._parts:
            if labels:
                entered = reduce(partial(binary, "either"), [matches[label] for label in labels], ZERO)
                falls_in = flow.reached
                flow.live |= live and not (folded and entered == ZERO)
                flow.guards, flow.reached = guards, reached
                flow.values.update(before)
                if falls_in:
                    flow.forget(self._changed)
                condition = unknown() if falls_in else entered
                flow.assume(condition)
                flow.enclosures = (*around, self._enclosure(labels, truth(condition), falls_in))
            self._analysis.execute(statement)

    def _matches(self, chosen: Expr) -> dict[Node, Expr]:
        """The condition under which each label is jumped to."""
        matches = {}
        for label in (label for label in self._labels if label.kind == K.CASE):
            low, *high = map(self._analysis.value, label.kids[:-1])
            within = conjunction([binary("le", low, chosen), binary("le", chosen, high[0])]) if high else None
            matches[label] = within or binary("eq", chosen, low)
        default = conjunction(map(negate, matches.values()))
        return {label: matches.get(label, default) for label in self._labels}


def _unlabelled(statement: Node) -> tuple[list[Node], Node]:
    labels = []
    while statement.kind in (K.CASE, K.DEFAULT) and statement.kids:
        labels.append(statement)
        statement = statement.kids[-1]
    return labels, statement
