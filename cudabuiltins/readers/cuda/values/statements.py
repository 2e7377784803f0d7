"""Follows a function's statements once, in order.

A loop's body is visited once for all its iterations: a variable that steps evenly becomes a function of
the loop's counter, and any other that it changes is known in the first iteration only.
"""

from abc import abstractmethod
from collections import Counter

from cudabuiltins.model.expr import ONE, ZERO, Expr, binary, counter, select, truth, unknown
from cudabuiltins.model.ranges import Guards
from cudabuiltins.model.site import Category
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang import tree
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node, Tree
from cudabuiltins.readers.cuda.values.expressions import COMPOUND_OPERATORS, Expressions
from cudabuiltins.readers.cuda.values.objects import Objects

_LEAVING = {K.RETURN, K.GOTO}


class Statements(Expressions):
    def __init__(self, syntax: Tree, objects: Objects, instantiation: bool, doubtful: set[str]) -> None:
        super().__init__(syntax, objects, instantiation)
        #: Names on lines that did not compile. Clang may have dropped an assignment to them.
        self.doubtful = doubtful
        self.returns: list[tuple[Guards, Expr]] = []
        self.returns_reference = False

    @abstractmethod
    def assembly(self, node: Node) -> None: ...

    def execute(self, node: Node) -> None:
        kind = node.kind
        if not (self.tree.needed[node.first] and node.active):
            return
        if node.is_expression:
            self.effects(node)
        elif kind == K.VAR:
            self._variable(node)
        elif kind == K.IF:
            self._if(node)
        elif kind in (K.FOR, K.WHILE, K.DO, K.RANGE_FOR):
            self._loop(node)
        elif kind == K.SWITCH:
            self._switch(node)
        elif kind == K.ASM:
            self.assembly(node)
        elif kind in tree.JUMPS:
            if kind == K.RETURN and node.operands:
                address, value = self.reference(node.operands[0])
                if self.flow.reached:
                    self.returns.append((self.flow.guards, address if self.returns_reference else value))
            self.flow.stop()
        elif 200 <= kind < 300:
            if kind in (K.LABEL, K.CASE, K.DEFAULT):  # Control may come from anywhere.
                self.flow.forget(self.tree.reassigned)
                self.flow.live = self.flow.reached = True
                self.flow.guards = (truth(unknown()),)
            for kid in filter(self.tree.needed.__getitem__, self.tree.below(node.first)):
                self.execute(self.tree.nodes[kid])

    def declare(
        self, variable: lc.Cursor, address: Expr, value: Expr, follow_reference: bool = False
    ) -> None:
        info, key = self.types.of(variable), variable.decl
        self.declared.add(key)
        if info.reference:
            self.bindings[key] = address
            if not (follow_reference and info.const):
                return
        changes_unseen = key in self.tree.escaped or (
            self.doubtful and lc.spelling(variable) in self.doubtful
        )
        if info.tracked and (info.const or not changes_unseen):
            self.flow.values[key] = value

    def _variable(self, node: Node) -> None:
        identity = lc.initializer(node.cursor).stmt
        start = next((kid for kid in reversed(node.operands) if kid.cursor.stmt == identity), None)
        info = self.type(node)
        address = value = unknown()
        if start and info.reference:
            address, value = self.reference(start)
        elif start and info.tracked and self.type(start).written.category is not Category.UNKNOWN:
            value = self.value(start)
        elif start:
            self.effects(start)
        shared = any(kid.kind == K.ANNOTATE_ATTR for kid in node.kids)
        if info.const or not (shared or lc.has_static_storage(node.cursor) == 1):
            self.declare(node.cursor, address, value)

    def _is_condition(self, node: Node) -> bool:
        """libclang leaves out the parts that a statement lacks, so they are told apart by their look."""
        if not node.is_expression or node.kind == K.COMPOUND_ASSIGN:
            return False
        if node.kind == K.BINARY:
            return lc.binary_operator(node.cursor) not in (tree.ASSIGN, tree.COMMA)
        if node.kind == K.UNARY:
            return lc.unary_operator(node.cursor) > tree.DECREMENT
        return self.type(node).written.category is not Category.VOID

    def _if(self, node: Node) -> None:
        parts = list(node.kids)
        while len(parts) > 3 or (len(parts) == 3 and not self._is_condition(parts[0])):
            self.execute(parts.pop(0))
        test, *arms = parts
        condition = self.value(test) if test.is_expression else unknown()
        self.branch(node, test, condition, lambda: self._each(arms[:1]), lambda: self._each(arms[1:]))

    def _each(self, statements: list[Node]) -> None:
        for statement in statements:
            self.execute(statement)

    def _loop_parts(self, node: Node) -> tuple[list[Node], Node | None, list[Node], Node]:
        """What runs once, the condition, what runs after each iteration, and the body."""
        if node.kind == K.DO:
            return [], None, node.kids[1:], node.kids[0]
        *head, body = node.kids
        if node.kind == K.WHILE and len(head) == 1:
            return [], head[0], [], body
        if node.kind != K.FOR:
            return [], None, [], body
        if len(head) == 3:
            return head[:1], head[1], head[2:], body
        at = next((i for i, part in enumerate(head) if self._is_condition(part)), None)
        if at is None:
            return [p for p in head if not p.is_expression], None, [p for p in head if p.is_expression], body
        return head[:at], head[at], head[at + 1 :], body

    def _loop(self, node: Node) -> None:
        flow = self.flow
        start, test, steps, body = self._loop_parts(node)
        for part in start:
            self.execute(part)
        writes = self.tree.writes(node.kids[len(start)], node)
        jumps = self.tree.jumps(body)
        guards, live, reached = flow.guards, flow.live, flow.reached
        iteration = counter()
        every_time = (
            steps if K.CONTINUE in jumps else [*steps, *(body.kids if body.kind == K.COMPOUND else ())]
        )
        self._generalise(writes, every_time, iteration)
        others = [kid for kid in node.kids if kid not in (*start, test, *steps, body)]
        for part in others:
            self.execute(part)
        goes_on = (
            truth(self.value(test)) if test and test.is_expression else truth(unknown()) if others else ONE
        )
        flow.assume(goes_on)
        proven = goes_on
        if iteration not in goes_on.atoms or jumps & {K.BREAK, *_LEAVING}:
            # Nothing shows that there is a second iteration.
            proven = binary(
                "both", goes_on, binary("either", binary("eq", iteration, ZERO), truth(unknown()))
            )
        flow.assume(binary("loop", iteration, proven))
        inside = flow.guards, flow.reached
        self.execute(body)
        comes_round = flow.live or K.CONTINUE in jumps
        flow.live, (flow.guards, flow.reached) = live and (comes_round or node.kind != K.DO), inside
        for part in steps:
            self.execute(part)
        flow.forget(write.variable for write in writes)
        endless = not others and node.kind != K.DO and (test is None or bool(lc.evaluate(test.cursor)))
        ends = K.BREAK in jumps or not (endless or (node.kind == K.DO and not comes_round))
        flow.guards, flow.live, flow.reached = guards, live and ends, reached and ends
        if jumps & _LEAVING:
            flow.assume(unknown())

    def _generalise(self, writes: list[tree.Write], every_time: list[Node], iteration: Expr) -> None:
        """Give each variable that the loop changes its value at the start of any iteration."""
        values = self.flow.values
        counts = Counter(write.variable for write in writes)
        first = {key: values[key] for key in counts if key in values}
        for key, value in first.items():
            values[key] = select(binary("eq", iteration, ZERO), value, unknown(), merged=True)
        stepped = {}
        for key, *indices in (each for each in writes if each.variable in first):
            name, write = (self.tree.nodes[index] for index in indices)
            statement = write
            while statement.parent and statement.parent.kind == K.BINARY and statement not in every_time:
                if lc.binary_operator(statement.parent.cursor) != tree.COMMA:
                    break
                statement = statement.parent
            if counts[key] == 1 and statement in every_time and (step := self._step(write)):
                op, amount, size = step
                if not any(atom == iteration or atom.op in ("load", "unknown") for atom in size.atoms):
                    stepped[key] = self.updated(op, name, amount, first[key], binary("mul", iteration, size))
        values.update(stepped)

    def _step(self, write: Node) -> tuple[str, Node | None, Expr] | None:
        if write.kind == K.UNARY:
            rises = lc.unary_operator(write.cursor) in (tree.INCREMENT, tree.POST_INCREMENT)
            return "add" if rises else "sub", None, ONE
        op = (
            COMPOUND_OPERATORS.get(lc.binary_operator(write.cursor))
            if write.kind == K.COMPOUND_ASSIGN
            else None
        )
        if op not in ("add", "sub"):
            return None
        amount = write.kids[1]
        size = self.fold(amount) if amount.active else self.value(amount)
        return (op, amount, size) if size else None

    def _switch(self, node: Node) -> None:
        flow = self.flow
        *head, test, body = node.kids
        for part in head:
            self.execute(part)
        chosen = self.value(test)
        folded = chosen.op == "const" and lc.evaluate(test.cursor) is not None
        parts = [_unlabelled(part) for part in (body.kids if body.kind == K.COMPOUND else [body])]
        matches = {
            label: binary("eq", chosen, self.value(label.kids[0]))
            for labels, _ in parts
            for label in labels
            if label.kind == K.CASE
        }
        default = ONE
        for match in matches.values():
            default = binary("both", default, binary("eq", match, ZERO))
        changed = {write.variable for write in self.tree.writes(body, body)}
        before = {key: flow.values[key] for key in changed if key in flow.values}
        guards, live, reached = flow.guards, flow.live, flow.reached
        flow.stop()
        for labels, statement in parts:
            if labels:
                entered = ZERO
                for label in labels:
                    entered = binary("either", entered, matches.get(label, default))
                flow.live |= live and not (folded and entered == ZERO)
                falls_in = flow.reached
                flow.guards, flow.reached = guards, reached
                flow.values.update(before)
                if falls_in:
                    flow.forget(changed)
                flow.assume(unknown() if falls_in else entered)
            self.execute(statement)
        flow.forget(changed)
        jumps = self.tree.jumps(body)
        has_default = any(label.kind == K.DEFAULT for labels, _ in parts for label in labels)
        ends = flow.live or K.BREAK in jumps or not has_default
        flow.guards, flow.live, flow.reached = guards, live and ends, reached and ends
        if jumps & {K.CONTINUE, *_LEAVING}:
            flow.assume(unknown())


def _unlabelled(statement: Node) -> tuple[list[Node], Node]:
    labels = []
    while statement.kind in (K.CASE, K.DEFAULT) and statement.kids:
        labels.append(statement)
        statement = statement.kids[-1]
    return labels, statement
