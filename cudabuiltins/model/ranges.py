"""What range an expression keeps to, given the conditions that guard it."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from math import inf
from typing import NamedTuple

from cudabuiltins.model.expr import CONDITIONS, ONE, ZERO, Expr, Rewriter, binary, negate

Guards = tuple[Expr, ...]
_MAX_CASES, _CACHED = 16, 8192


class Range(NamedTuple):
    low: float = -inf
    high: float = inf

    def within(self, low: float, high: float) -> bool:
        return low <= self.low and self.high <= high


@lru_cache(maxsize=1024)
def _point(value: int) -> Range:
    return Range(value, value)


class Linear(NamedTuple):
    """A sum of terms with integer factors. It looks through `wrap` and `convert`."""

    terms: dict[Expr, int]
    offset: int


_NO_TERMS = Linear({}, 0)


@lru_cache(maxsize=_CACHED)
def linear(expr: Expr) -> Linear:
    terms: dict[Expr, int] = {}
    offset = 0
    pending = [(expr, 1)]
    while pending:
        part, factor = pending.pop()
        if part.op == "const":
            offset += factor * part.data
        elif part.op in ("add", "sub"):
            pending += [(part.args[0], factor), (part.args[1], factor if part.op == "add" else -factor)]
        elif part.op == "convert" or (part.op == "wrap" and part.data[0] >= 32):
            pending.append((part.args[0], factor))
        elif part.op == "mul" and part.args[1].op == "const":
            pending.append((part.args[0], factor * part.args[1].data))
        elif part.op == "shl" and part.args[1].op == "const" and 0 <= part.args[1].data < 64:
            pending.append((part.args[0], factor << part.args[1].data))
        else:
            terms[part] = terms.get(part, 0) + factor
    return Linear({term: factor for term, factor in terms.items() if factor}, offset)


def conjuncts(guards: Iterable[Expr]) -> Iterator[Expr]:
    for guard in guards:
        if guard.op == "both":
            yield from conjuncts(guard.args)
        elif guard.op != "const" or not guard.data:
            yield guard


def _product(a: float, b: float) -> float:
    return 0 if a == 0 or b == 0 else a * b


def _quotient(a: float, divisor: int, rounds_down: bool) -> float:
    if abs(a) == inf:
        return a
    return a // divisor if rounds_down or a >= 0 else -(-a // divisor)


class _Order(NamedTuple):
    """`a + gap <= b`."""

    a: Expr
    b: Expr
    gap: int
    slack: Linear  # b - a - gap
    terms: frozenset[Expr]  # the slack's


@lru_cache(maxsize=_CACHED)
def _orders(guard: Expr) -> list[_Order]:
    orders = []
    gap = int(guard.op == "lt")
    for a, b in {"lt": [guard.args], "le": [guard.args], "eq": [guard.args, guard.args[::-1]]}.get(
        guard.op, ()
    ):
        terms, offset = linear(binary("sub", b, a))
        orders.append(_Order(a, b, gap, Linear(terms, offset - gap), frozenset(terms)))
    return orders


class Facts:
    """Interval arithmetic, narrowed by guards that are linear in the same terms."""

    def __init__(self, guards: Guards = ()) -> None:
        self.guards = tuple(conjuncts(guards))
        self._known: dict[Expr, Range] = {}
        self._atoms = frozenset[Expr]().union(*[guard.atoms for guard in self.guards])
        #: The orders by each of their sides, and by their terms.
        self._by_side: dict[Expr, list[_Order]] = {}
        self._by_terms: dict[frozenset[Expr], list[_Order]] = {}
        for guard in self.guards:
            for order in _orders(guard):
                self._by_side.setdefault(order.a, []).append(order)
                self._by_side.setdefault(order.b, []).append(order)
                self._by_terms.setdefault(order.terms, []).append(order)

    @cached_property
    def possible(self) -> bool:
        """False only if the guards provably never hold together."""
        if not {ONE, *self.guards}.isdisjoint(map(_opposite, self.guards)):
            return False
        sides = (self.range(side) for side in self._by_side if not side.chooses)
        return all(side.low <= side.high for side in sides)

    def range(self, expr: Expr) -> Range:
        if expr.op == "const":
            return _point(expr.data)
        known = self._known.get(expr)
        if known is None and self._atoms and self._atoms.isdisjoint(expr.atoms):
            known = facts_of(()).range(expr)
        elif known is None:
            known = self._known[expr] = self._own_range(expr)  # A guard may lead back to this expression.
            if self._by_side:
                known = self._known[expr] = self._narrowed(expr, *known)
        return known

    def _narrowed(self, expr: Expr, low: float, high: float) -> Range:
        for a, b, gap, _, _ in self._by_side.get(expr, ()):
            if a == expr:
                high = min(high, self.range(b).high - gap)
            if b == expr:
                low = max(low, self.range(a).low + gap)
        form = _NO_TERMS if expr.op == "wrap" and not expr.data[1] else linear(expr)
        for _, _, _, slack, _ in self._by_terms.get(frozenset(form.terms), ()) if form.terms else ():
            term, mine = next(iter(form.terms.items()))
            theirs = slack.terms[term]
            if all(factor * theirs == slack.terms[t] * mine for t, factor in form.terms.items()):
                # expr = form.offset + (slack - slack.offset) * mine / theirs, and slack >= 0.
                if (mine > 0) == (theirs > 0):
                    low = max(low, form.offset - slack.offset * mine // theirs)
                else:
                    high = min(high, form.offset + -slack.offset * mine // theirs)
        return Range(low, high)

    def _arm_ranges(self, condition: Expr, then: Expr, otherwise: Expr) -> Iterator[Range]:
        if condition.chooses:
            yield from map(self.range, (then, otherwise))
            return
        # A guard with a `select` of its own would lead back here.
        simple = [guard for guard in self.guards if not guard.chooses]
        for arm, taken in ((then, condition), (otherwise, negate(condition))):
            if (facts := facts_of((*simple, taken))).possible:
                yield facts.range(arm)

    def _own_range(self, expr: Expr) -> Range:
        if expr.op == "special":
            return _SPECIAL_RANGES.get(expr.data.partition(".")[0], Range(0, inf))
        if expr.op == "counter":
            return Range(0, inf)
        if expr.op == "select":
            arms = list(self._arm_ranges(*expr.args))
            return Range(min(arm.low for arm in arms), max(arm.high for arm in arms)) if arms else Range()
        if expr.op == "wrap":
            return _wrapped_range(self.range(expr.args[0]), *expr.data)
        if len(expr.args) != 2:
            return Range()
        a, b = self.range(expr.args[0]), self.range(expr.args[1])
        return _condition_range(expr.op, a, b) if expr.op in CONDITIONS else _binary_range(expr.op, a, b)


facts_of = lru_cache(maxsize=_CACHED)(Facts)


@lru_cache(maxsize=_CACHED)
def _opposite(guard: Expr) -> Expr:
    return ONE if facts_of(()).range(guard).high == 0 else negate(guard)


_SPECIAL_RANGES = {
    "tid": Range(0, 1023),
    "ntid": Range(1, 1024),
    "laneid": Range(0, 31),
    "nctaid": Range(1, inf),
}


def _wrapped_range(inner: Range, bits: int, signed: bool) -> Range:
    least, most = (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
    if inner.within(least, most):
        return inner
    # An unbounded end means "not known" and not "overflows", so it survives the cast to a full word.
    if bits >= 32 and (signed or inner.low >= 0):
        ends = [end for end in inner if abs(end) != inf]
        return inner if all(least <= end <= most for end in ends) else Range()
    return Range(least, most)


def _condition_range(op: str, a: Range, b: Range) -> Range:
    apart = a.high < b.low or b.high < a.low
    same = a.low == a.high == b.low == b.high
    true = [side.low > 0 or side.high < 0 for side in (a, b)]
    false = [side == (0, 0) for side in (a, b)]
    always, never = {
        "lt": (a.high < b.low, a.low >= b.high),
        "le": (a.high <= b.low, a.low > b.high),
        "eq": (same, apart),
        "ne": (apart, same),
        "both": (all(true), any(false)),
        "either": (any(true), all(false)),
        "loop": (true[1], false[1]),
    }[op]
    return Range(1, 1) if always else Range(0, 0) if never else Range(0, 1)


def _binary_range(op: str, a: Range, b: Range) -> Range:
    fixed = int(b.low) if b.low == b.high else None
    if op in ("shl", "shr") and fixed is not None and 0 <= fixed < 64:
        if op == "shr":
            return Range(*(_quotient(end, 1 << fixed, rounds_down=True) for end in a))
        op, b = "mul", Range(1 << fixed, 1 << fixed)
    match op:
        case "add":
            return Range(a.low + b.low, a.high + b.high)
        case "sub":
            return Range(a.low - b.high, a.high - b.low)
        case "mul":
            products = [_product(x, y) for x in a for y in b]
            return Range(min(products), max(products))
        case "min":
            return Range(min(a.low, b.low), min(a.high, b.high))
        case "max":
            return Range(max(a.low, b.low), max(a.high, b.high))
        case "div" if fixed is not None and fixed > 0:
            return Range(*(_quotient(end, fixed, rounds_down=False) for end in a))
        case "rem" if b.low > 0:
            return Range(max(min(a.low, 0), 1 - b.high), min(max(a.high, 0), b.high - 1))
        case "and" if a.low >= 0 or b.low >= 0:
            return Range(0, min(side.high for side in (a, b) if side.low >= 0))
        case "or" | "xor" if a.low >= 0 and b.low >= 0:
            return Range(0, a.high + b.high)
    return Range()


class Case(NamedTuple):
    """One way through the `select`s of an expression."""

    expr: Expr
    guards: Guards  # the site's own, simplified for this case
    choices: Guards  # the conditions that pick it
    merged: bool


@lru_cache(maxsize=_CACHED)
def cases(expr: Expr, guards: Guards) -> tuple[Case, ...]:
    """Split an expression on its `select`s, dropping the cases that the guards rule out."""
    return tuple(_split(expr, guards))


def _split(expr: Expr, guards: Guards) -> Iterator[Case]:
    pending = [Case(expr, guards, (), False)]
    splits = 0
    while pending:
        case = pending.pop()
        if not facts_of(case.guards + case.choices).possible:
            continue
        choice = next(part for part in case.expr.walk() if part.op == "select") if case.expr.chooses else None
        if choice is None or splits >= _MAX_CASES:
            yield case
            continue
        splits += 1
        for taken in (negate(choice.args[0]), choice.args[0]):
            known = {taken: ONE, negate(taken): ZERO}
            for part in conjuncts([taken]):
                known |= {part: ONE, negate(part): ZERO}
                if part.op == "eq" and part.args[0].op == "counter" and part.args[1].op == "const":
                    known[part.args[0]] = part.args[1]
            assume = Rewriter(known)
            pending.append(
                Case(
                    assume(case.expr),
                    tuple(map(assume, case.guards)),
                    (*case.choices, taken),
                    case.merged or choice.data,
                )
            )
