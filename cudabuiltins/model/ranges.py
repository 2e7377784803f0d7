"""What range an expression keeps to, given the conditions that guard it."""

from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from math import inf
from typing import NamedTuple

from cudabuiltins.model.expr import CONDITIONS, ONE, Expr, binary, const, negate, special
from cudabuiltins.model.linear import Linear, linear

Guards = tuple[Expr, ...]
_CACHED = 8192
#: For each of a block's sizes, the thread's index along it.
_INDICES = {special(f"ntid.{axis}"): special(f"tid.{axis}") for axis in "xyz"}


def at_most_threads(count: int) -> Expr:
    """The guard of a kernel that cannot be launched with more threads in a block than this."""
    return binary("le", special("ntid.x"), const(count))


class Range(NamedTuple):
    low: float = -inf
    high: float = inf

    def within(self, low: float, high: float) -> bool:
        return low <= self.low and self.high <= high


@lru_cache(maxsize=1024)
def _point(value: int) -> Range:
    return Range(value, value)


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
    if guard.op not in ("lt", "le", "eq"):
        return []
    orders = []
    gap = int(guard.op == "lt")
    for a, b in [guard.args, guard.args[::-1]] if guard.op == "eq" else [guard.args]:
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
            self._index(guard)
        for size, index in _INDICES.items():
            if size in self._atoms:  # A thread's index lies below its block's size.
                self._index(binary("lt", index, const(int(self.range(size).high))))
                self._atoms |= {index}
                self._known.clear()

    def _index(self, guard: Expr) -> None:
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
        for order in self._by_side.get(expr, ()):
            if order.a == expr:
                high = min(high, self.range(order.b).high - order.gap)
            if order.b == expr:
                low = max(low, self.range(order.a).low + order.gap)
        if expr.op == "wrap" and not expr.data[1]:  # As a sum, an unsigned number would lose its wrapping.
            return Range(low, high)
        form = linear(expr)
        for order in self._by_terms.get(frozenset(form.terms), ()) if form.terms else ():
            bound = _implied_range(form, order.slack)
            low, high = max(low, bound.low), min(high, bound.high)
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


def _implied_range(form: Linear, slack: Linear) -> Range:
    """The range of a sum, given that another with the same terms is not negative."""
    term, mine = next(iter(form.terms.items()))
    theirs = slack.terms[term]
    if any(factor * theirs != slack.terms[each] * mine for each, factor in form.terms.items()):
        return Range()
    # The sum is form.offset + (slack - slack.offset) * mine / theirs.
    if (mine > 0) == (theirs > 0):
        return Range(low=form.offset - slack.offset * mine // theirs)
    return Range(high=form.offset + -slack.offset * mine // theirs)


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
        case "div" | "rem":
            return _division_range(op, a, b)
        case "shl" | "shr":
            return _shift_range(op, a, b)
        case "and" | "or" | "xor":
            return _bitwise_range(op, a, b)
    return Range()


def _division_range(op: str, a: Range, b: Range) -> Range:
    if b.low <= 0:
        return Range()
    if op == "rem":
        return Range(max(min(a.low, 0), 1 - b.high), min(max(a.high, 0), b.high - 1))
    if b.low != b.high:
        return Range()
    return Range(*(_quotient(end, int(b.low), rounds_down=False) for end in a))


def _shift_range(op: str, a: Range, b: Range) -> Range:
    if b.low != b.high or not 0 <= b.low < 64:
        return Range()
    factor = 1 << int(b.low)
    if op == "shl":
        return _binary_range("mul", a, _point(factor))
    return Range(*(_quotient(end, factor, rounds_down=True) for end in a))


def _bitwise_range(op: str, a: Range, b: Range) -> Range:
    highs = [side.high for side in (a, b) if side.low >= 0]
    if op == "and" and highs:
        return Range(0, min(highs))
    return Range(0, sum(highs)) if len(highs) == 2 else Range()
