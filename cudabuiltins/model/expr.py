"""Small symbolic expressions over unbounded integers.

An address is an integer too: an `object` or pointer atom plus an offset, perhaps inside a `convert`.
C's overflow appears only as explicit `wrap` nodes. Constructors fold constants, and an expression that
grows past `MAX_SIZE` becomes unknown, so that every later walk is cheap.

| Atom | Stands for |
|---|---|
| `const` | an integer |
| `object` | the generic address of a declared variable (`Storage`) |
| `input` | a kernel parameter, the same in every thread |
| `param`, `param_address`, `capture` | what a caller or an enclosing function will supply |
| `special` | `threadIdx.x` and its kin, under their PTX names |
| `counter` | how many times a loop has gone round |
| `unknown` | anything else |

Four operations have a result that does not follow from their arguments, and count as atoms too: `load`,
`shuffled`, `in_space` and `opaque`.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, lru_cache, partial, reduce
from itertools import count
from typing import Any, NamedTuple

from cudabuiltins.isa.operations import Space
from cudabuiltins.model.source import Span

MAX_SIZE = 400
#: Operations whose result does not follow from their arguments.
OPAQUE = frozenset({"load", "shuffled", "in_space", "opaque"})


class Storage(NamedTuple):
    name: str
    space: Space
    size: int | None  # None for `extern __shared__`
    align: int | None  # None where the declared alignment could not be evaluated
    span: Span
    element: int = 0  # the size of its elements, if it is an array
    #: A kernel's parameter lies in constant memory, unless the compiler makes a local copy of it.
    is_kernel_parameter: bool = False
    #: Where a plain declaration has its `__shared__` and any `__align__`, with that text.
    specifiers: tuple[Span, str] | None = None


class Symbol(NamedTuple):
    """The identity of an `input`, `param` or `capture`."""

    key: int
    name: str
    pointer: bool
    element: int = 0  # the size of what it points to, if that is known


class Expr:
    __slots__ = ("_atoms", "_hash", "args", "chooses", "data", "op", "size", "templated")

    def __init__(self, op: str, args: tuple["Expr", ...] = (), data: Any = None, templated: bool = False):
        self.op = op
        self.args = args
        self.data = data
        if len(args) == 2:  # Nearly all are, and this is the analysis's most frequent step.
            a, b = args
            size, chooses, code = a.size + b.size + 1, a.chooses or b.chooses, hash((op, a._hash, b._hash))
            templated = a.templated or b.templated
        else:
            size, chooses, code = 1, op == "select", hash((op, data))
            for arg in args:
                size += arg.size
                chooses = chooses or arg.chooses
                templated = templated or arg.templated
                code = hash((code, arg._hash))
        self.size: int = size
        #: Whether a template argument went into it. This places findings; it is no part of equality.
        self.templated: bool = templated
        self.chooses: bool = chooses  # Whether a `select` is anywhere in it.
        self._hash: int = code
        self._atoms: frozenset[Expr] | None = None

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Expr)
            and self._hash == other._hash
            and (self.op, self.data, self.args) == (other.op, other.data, other.args)
        )

    def __repr__(self) -> str:
        parts = [*map(repr, self.args), *([] if self.data is None else [repr(self.data)])]
        return f"{self.op}({', '.join(parts)})"

    @property
    def constant(self) -> int | None:
        return int(self.data) if self.op == "const" else None

    @property
    def atoms(self) -> frozenset["Expr"]:
        """The leaves other than constants, and the opaque parts."""
        if self._atoms is None:
            is_atom = self.op in OPAQUE or (not self.args and self.op != "const")
            atoms = frozenset([self]) if is_atom else _NO_ATOMS
            for arg in self.args:
                if not (inner := arg.atoms) <= atoms:
                    atoms = atoms | inner if atoms else inner
            self._atoms = atoms
        return self._atoms

    @property
    def is_base(self) -> bool:
        """Whether an address can start here: at a declared object, or at a kernel's pointer."""
        return self.op == "object" or (self.op == "input" and self.data.pointer)

    @property
    def is_understood(self) -> bool:
        """Whether analysis followed all that went into it.

        A kernel's parameters and the memory behind them may hold anything. What the program itself stored in
        a variable of its own is not followed, so a read of that is not understood.
        """
        for atom in self.atoms:
            if atom.op == "unknown":
                return False
            if atom.op == "load" and any(inner.op == "object" for inner in atom.atoms):
                return False
        return True

    def walk(self) -> Iterator["Expr"]:
        yield self
        for arg in self.args:
            yield from arg.walk()


_serial = count()
_NO_ATOMS = frozenset[Expr]()


@lru_cache(maxsize=4096, typed=True)
def const(value: int, templated: bool = False) -> Expr:
    return Expr("const", (), value, templated)


def unknown() -> Expr:
    return Expr("unknown", (), next(_serial))


def opaque(*inputs: Expr) -> Expr:
    """An unknown result that remembers its inputs, as a guard on it may restrict them."""
    known = [each for each in inputs if each.op != "unknown"]
    return _node("opaque", (unknown(), *known)) if known else unknown()


def counter() -> Expr:
    return Expr("counter", data=next(_serial))


@cache
def special(name: str) -> Expr:
    return Expr("special", data=name)


ZERO, ONE = const(0), const(1)
#: `__nvvm_reflect("__CUDA_ARCH")`, which the back end folds before it selects any instruction.
REFLECTED_ARCH = special("reflected_arch")


def _divide(a: int, b: int) -> int | None:
    return None if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


FOLDS: dict[str, Callable[[int, int], int | None]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": _divide,
    "rem": lambda a, b: None if b == 0 else abs(a) % abs(b) * (1 if a >= 0 else -1),
    "shl": lambda a, b: a << b if 0 <= b < 64 else None,
    "shr": lambda a, b: a >> b if 0 <= b < 64 else None,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": min,
    "max": max,
    "lt": lambda a, b: int(a < b),
    "le": lambda a, b: int(a <= b),
    "eq": lambda a, b: int(a == b),
    "ne": lambda a, b: int(a != b),
    "both": lambda a, b: int(bool(a and b)),
    "either": lambda a, b: int(bool(a or b)),
    # A guard on (counter, condition): the loop ends for good when the condition first fails.
    "loop": lambda _, goes_on: int(bool(goes_on)),
}
CONDITIONS = frozenset({"lt", "le", "eq", "ne", "both", "either", "loop"})
_COMMUTATIVE = frozenset({"add", "mul", "and", "or", "xor", "min", "max", "eq", "ne", "both", "either"})
#: For each operation, the right operand that leaves the left one as it is.
_IDENTITIES = dict.fromkeys(("add", "sub", "shl", "shr", "or", "xor"), 0) | {"mul": 1, "div": 1}


def _node(op: str, args: tuple[Expr, ...], data: Any = None) -> Expr:
    made = Expr(op, args, data)
    return made if made.size <= MAX_SIZE else unknown()


def binary(op: str, a: Expr, b: Expr) -> Expr:
    if op == "gt":
        op, a, b = "lt", b, a
    elif op == "ge":
        op, a, b = "le", b, a
    if a.op == "const":
        if b.op == "const":
            return _folded(op, a, b)
        if op in _COMMUTATIVE:
            a, b = b, a
    if b.op == "const" and (simpler := _simplified(op, a, b)):
        return simpler
    return Expr(op, (a, b)) if a.size + b.size < MAX_SIZE else unknown()


def _folded(op: str, a: Expr, b: Expr) -> Expr:
    value = FOLDS[op](a.data, b.data)
    if value is None or value.bit_length() > 128:
        return unknown()
    return const(value, a.templated or b.templated)


def _simplified(op: str, a: Expr, constant: Expr) -> Expr | None:
    """A simpler form of `a op constant`, if it has one."""
    if constant.data == _IDENTITIES.get(op):
        return a
    if constant.data == 0:
        return _simplified_with_zero(op, a, constant)
    if op == "both":
        return truth(a)
    if op == "either":
        return ONE
    if op == "add" and a.op == "add" and a.args[1].op == "const":
        return binary("add", a.args[0], binary("add", a.args[1], constant))
    return None


def _simplified_with_zero(op: str, a: Expr, zero: Expr) -> Expr | None:
    if op in ("mul", "and", "both"):
        return zero
    if op == "either":
        return truth(a)
    if op == "ne" and a.op in CONDITIONS:
        return a
    if op == "eq" and a.op in CONDITIONS:
        return negate(a)
    return None


def truth(value: Expr) -> Expr:
    """The value as 0 or 1."""
    return value if value.op in CONDITIONS else binary("ne", value, ZERO)


def conjunction(conditions: Iterable[Expr]) -> Expr:
    return reduce(partial(binary, "both"), conditions, ONE)


def negate(value: Expr) -> Expr:
    match value.op, value.args:
        case "lt" | "le", (a, b):
            return binary("le" if value.op == "lt" else "lt", b, a)
        case "eq" | "ne", (a, b):
            return binary("ne" if value.op == "eq" else "eq", a, b)
        case "both" | "either", (a, b):
            return binary("either" if value.op == "both" else "both", negate(a), negate(b))
        case "loop", _:
            return _node("eq", (value, ZERO))
    return binary("eq", value, ZERO)


def select(condition: Expr, then: Expr, otherwise: Expr, merged: bool = False) -> Expr:
    """`?:`, or with `merged` a variable after an `if`, where one arm may be a mere placeholder."""
    if condition.op == "const":
        return then if condition.data else otherwise
    return then if then == otherwise else _node("select", (truth(condition), then, otherwise), merged)


def wrapped(value: int, bits: int, signed: bool) -> int:
    value &= (1 << bits) - 1
    return value - (1 << bits) if signed and value >> (bits - 1) else value


def wrap(value: Expr, bits: int, signed: bool) -> Expr:
    """The value as an integer of this width holds it."""
    if value.op == "const":
        return const(wrapped(value.data, bits, signed), value.templated)
    if value.op in CONDITIONS or (value.op == "special" and bits >= 32):
        return value
    value = _unwrapped(value, bits)
    if value.op in ("add", "sub", "mul"):
        a, b = value.args
        inner = _unwrapped(a, bits), _unwrapped(b, bits)
        value = value if inner[0] is a and inner[1] is b else binary(value.op, *inner)
    return _node("wrap", (value,), (bits, signed))


def _unwrapped(value: Expr, bits: int) -> Expr:
    """Drop what makes no difference modulo 2**bits."""
    if value.op == "wrap" and value.data[0] >= bits:
        return value.args[0]
    return const(wrapped(value.data, bits, True), value.templated) if value.op == "const" else value


def convert(address: Expr, space: Space) -> Expr:
    """The same place, addressed within `space`: a `cvta`, or a cast between address spaces."""
    return address if address.op == "const" else _node("convert", (address,), space)


def load(address: Expr) -> Expr:
    """What memory holds there. Two reads compare equal, so a proof may not rest on a guard about one."""
    return _node("load", (address,))


def shuffled(value: Expr) -> Expr:
    """The value that another lane of the warp has. That is known only if every lane has the same."""
    kinds = {atom.data.partition(".")[0] if atom.op == "special" else atom.op for atom in value.atoms}
    if kinds <= {"object", "input", "ctaid", "ntid", "nctaid"}:
        return value
    return _node("shuffled", (value,)) if "param" in kinds else unknown()


def in_space(address: Expr, space: Space) -> Expr:
    """Whether an address points into a space, as `isspacep` and `__isShared` tell."""
    match address.op:
        case "object":
            return const(int(address.data.space is space))
        case "input" if address.data.pointer:
            return const(int(space is Space.GLOBAL))
        case "add" if any(atom.is_base for atom in address.args[1].atoms - address.args[0].atoms):
            return _node("in_space", (address,), space)
        case "add" | "sub" | "wrap" | "convert":
            return in_space(address.args[0], space)
        case "select":
            condition, then, otherwise = address.args
            return select(condition, in_space(then, space), in_space(otherwise, space), address.data)
    return _node("in_space", (address,), space)


def rebuild(like: Expr, args: tuple[Expr, ...]) -> Expr:
    match like.op:
        case "select":
            return select(args[0], args[1], args[2], like.data)
        case "wrap":
            return wrap(args[0], *like.data)
        case "convert":
            return convert(args[0], like.data)
        case "load":
            return load(args[0])
        case "shuffled":
            return shuffled(args[0])
        case "in_space":
            return in_space(args[0], like.data)
        case "opaque":
            return _node("opaque", args)
    return binary(like.op, *args)


class Rewriter:
    """Replaces the subexpressions in `known`. `atom` may give a replacement for any other leaf, once."""

    def __init__(self, known: Mapping[Expr, Expr], atom: Callable[[Expr], Expr] | None = None) -> None:
        self._done = dict(known)
        self._atom = atom

    def __call__(self, expr: Expr) -> Expr:
        if expr.op == "const":
            return expr
        done = self._done.get(expr)
        if done is None:
            if expr.args:
                args = tuple(map(self, expr.args))
                done = expr if args == expr.args else rebuild(expr, args)
            else:
                done = self._atom(expr) if self._atom else expr
            self._done[expr] = done
        return done
