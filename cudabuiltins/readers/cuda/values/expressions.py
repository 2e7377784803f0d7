"""Evaluates C++ expressions to symbolic values, visiting each node once and in order.

Integers and pointers in local variables are followed. Memory is not: a read of it is a `load`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

from cudabuiltins.isa.operations import Space
from cudabuiltins.model.expr import (
    ONE,
    ZERO,
    Expr,
    Symbol,
    binary,
    const,
    convert,
    load,
    negate,
    select,
    special,
    truth,
    unknown,
    wrap,
)
from cudabuiltins.model.site import Category
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang import tree
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node, Tree
from cudabuiltins.readers.cuda.clang.typeinfo import TypeInfo
from cudabuiltins.readers.cuda.values.flow import Flow
from cudabuiltins.readers.cuda.values.objects import Objects

_OPERATORS = {
    **dict(enumerate(("mul", "div", "rem", "add", "sub", "shl", "shr"), start=3)),
    **dict(enumerate(("lt", "gt", "le", "ge", "eq", "ne", "and", "xor", "or", "both", "either"), start=11)),
}
COMPOUND_OPERATORS = dict(
    enumerate(("mul", "div", "rem", "add", "sub", "shl", "shr", "and", "xor", "or"), start=23)
)
_CASTS = frozenset({K.C_CAST, K.STATIC_CAST, K.REINTERPRET_CAST, K.CONST_CAST, K.FUNCTIONAL_CAST})
_OPERATIONS = (K.BINARY, K.COMPOUND_ASSIGN, K.UNARY, K.CONDITIONAL)
_LITERALS = frozenset({K.INTEGER, K.CHARACTER, K.BOOL})
_SPECIALS = {"threadIdx": "tid", "blockIdx": "ctaid", "blockDim": "ntid", "gridDim": "nctaid"}
THIS = Expr("param", data=Symbol(0, "this", True))


def fitted(value: Expr, info: TypeInfo) -> Expr:
    """The value once it is stored in this type."""
    if info.written.category is Category.BOOL:
        return truth(value)
    return wrap(value, info.written.bits, info.written.signed) if info.integer else value


def _is_local(address: Expr) -> bool:
    return address.op == "object" and address.data.space is Space.LOCAL


class Expressions(ABC):
    def __init__(self, syntax: Tree, objects: Objects, instantiation: bool) -> None:
        self.tree = syntax
        self.objects = objects
        self.types = objects.types
        self.instantiation = instantiation
        self.flow = Flow()
        #: For each reference, the address that it is bound to.
        self.bindings: dict[int, Expr] = {}
        self.declared: set[int] = set()

    @abstractmethod
    def call(self, node: Node, wanted: bool) -> Expr:
        """Make a call. The result is a value, or an address if the callee returns a reference."""

    @abstractmethod
    def unresolved(self, node: Node) -> Expr | None:
        """The value of a call that Clang refused, or of a name that is not called, if it is an operation."""

    @abstractmethod
    def execute(self, node: Node) -> None: ...

    def type(self, node: Node) -> TypeInfo:
        if node.type is None:
            node.type = self.types.of(node.cursor)
        return node.type

    def effects(self, node: Node) -> None:
        """Visit an expression whose value nobody needs."""
        if not node.active or node.kind in (K.LAMBDA, K.SIZEOF):
            return
        if node.kind == K.CALL:
            self.call(node, wanted=False)
        elif node.kind in _OPERATIONS:
            self.value(node)
        elif not node.is_expression:
            self.execute(node)
        elif self.unresolved(node) is None:
            for kid in node.kids:
                self.effects(kid)

    def value(self, node: Node) -> Expr:
        kind = node.kind
        if kind == K.PAREN and node.kids:
            return self.value(node.kids[0])
        if kind == K.DECL_REF:
            return self.unresolved(node) or self._name(node)
        if kind == K.UNEXPOSED or kind in _CASTS or kind == K.INIT_LIST:
            return self.unresolved(node) or self._conversion(node)
        if kind in (K.BINARY, K.COMPOUND_ASSIGN) and len(node.kids) == 2:
            return self._binary(node)
        if kind == K.UNARY and node.kids:
            return self._unary(node)
        if kind == K.CONDITIONAL and len(node.kids) == 3:
            return self._choice(node, self.value)
        if kind in (K.MEMBER_REF, K.SUBSCRIPT, K.CALL):
            return self.reference(node)[1]
        if kind == K.THIS:
            return THIS
        if kind in (K.NULLPTR, K.GNU_NULL):
            return ZERO
        for part in node.kids if kind in _OPERATIONS else [node]:  # An operator here lacks an operand.
            self.effects(part)
        return self.fold(node) or unknown()

    def fold(self, node: Node) -> Expr | None:
        """The value, if Clang can fold it."""
        value = lc.evaluate(node.cursor) if self.type(node).integer else None
        if not isinstance(value, int) or (node.kind == K.SIZEOF and self._measures_unknown(node)):
            return None
        return const(value, self.instantiation and node.kind not in _LITERALS)

    def _measures_unknown(self, node: Node) -> bool:
        return any(
            self.type(kid).written.category is Category.UNKNOWN for kid in node.kids if kid.kind == K.TYPE_REF
        )

    def reference(self, node: Node) -> tuple[Expr, Expr]:
        """The address and the value of an expression that may name a place in memory."""
        kind, operands = node.kind, node.operands
        if kind == K.DECL_REF:
            declaration = node.target
            return self.bindings.get(declaration.decl) or self.objects.address(declaration), self.value(node)
        if kind == K.CALL:
            result = self.call(node, wanted=True)
            callee = lc.referenced(node.cursor)
            if not self.objects.returns_reference(callee):
                return unknown(), result
            address = result
        elif kind == K.MEMBER_REF:
            if known := self._known_member(node):
                return unknown(), known
            address = self._member(node)
        elif kind == K.SUBSCRIPT and len(operands) == 2:
            left, right = operands
            address = self.arithmetic("add", left, right, self.value(left), self.value(right))
        elif kind == K.UNARY and lc.unary_operator(node.cursor) == tree.DEREFERENCE:
            address = self.value(node.kids[0])
        elif kind == K.CONDITIONAL and len(operands) == 3 and not self.type(node).tracked:
            address = self._choice(node, lambda arm: self.reference(arm)[0])
        elif (
            (kind in _CASTS or kind in (K.UNEXPOSED, K.PAREN))
            and len(operands) == 1
            and self._same_place(node)
        ):
            address, value = self.reference(operands[0])
            return self._rebased(address, node), self._converted(value, node)
        else:
            return unknown(), self.value(node)
        return address, address if self.type(node).array else load(address)

    def _same_place(self, node: Node) -> bool:
        """Whether a cast leaves an lvalue where it is, as one to a reference type does."""
        outer, inner = self.type(node), self.type(node.operands[0])
        same = lc.unqualified(outer.raw).key == lc.unqualified(inner.raw).key
        return same or not outer.tracked or node.kind == K.PAREN

    def _rebased(self, address: Expr, cast: Node) -> Expr:
        """A base class lies at an offset that libclang does not tell."""
        outer, inner = self.type(cast).record, self.type(cast.operands[-1]).record
        if outer and inner and outer.key != inner.key and cast.kind in (K.UNEXPOSED, K.STATIC_CAST):
            return binary("add", address, unknown())
        return address

    def _known_member(self, node: Node) -> Expr | None:
        base = node.kids[0].bare() if node.kids else node
        if base.kind == K.DECL_REF and (name := _SPECIALS.get(self.objects.system_name(base.target))):
            return special(f"{name}.{lc.spelling(node.cursor)}")
        return self.fold(node) if self.type(node).const else None

    def _member(self, node: Node) -> Expr:
        field = lc.referenced(node.cursor)
        base = THIS
        if node.operands:
            owner = node.operands[0]
            base = self.value(owner) if self.type(owner).pointer else self.reference(owner)[0]
        if field.kind != K.FIELD:
            return unknown()
        record = self.type(node.operands[0]).record if node.operands else None
        address = binary("add", base, self.objects.field_offset(field, record))
        return load(address) if self.types.of(field).reference else address

    def _name(self, node: Node) -> Expr:
        declaration = node.target
        if declaration.kind not in (K.VAR, K.PARAM):
            return self.fold(node) or unknown()
        key = declaration.decl
        info = self.type(node)
        if (value := self.flow.values.get(key)) is not None:
            # Clang may know a `constexpr` variable although it cannot fold the same initialiser again.
            return (info.const and value.op != "const" and self.fold(node)) or value
        address = self.bindings.get(key) or self.objects.address(declaration)
        if info.array:
            return address
        if info.const and (folded := self.fold(node)):
            return folded
        if key in self.declared or not _is_local(address) or key in self.tree.reassigned:
            return load(address)
        return Expr("capture", data=Symbol(key, lc.spelling(declaration), info.pointer))

    def _conversion(self, node: Node) -> Expr:
        operands = node.operands
        if len(operands) != 1:
            for kid in node.kids:
                self.effects(kid)
            return self._builtin_variable(node) or self.fold(node) or unknown()
        return self._converted(self.value(operands[0]), node)

    def _builtin_variable(self, node: Node) -> Expr | None:
        """Clang's own headers make `threadIdx.x` a property, which is a tree of several parts."""
        for part in node.walk() if node.last - node.first < 16 else ():
            if part.kind == K.DECL_REF and (name := _SPECIALS.get(self.objects.system_name(part.target))):
                called = [lc.spelling(kid.cursor) for kid in node.kids if kid.kind == K.CALL]
                if called and called[0].startswith("__fetch_builtin_"):
                    return special(f"{name}.{called[0][-1]}")
        return None

    def _converted(self, value: Expr, cast: Node) -> Expr:
        old, new = self.type(cast.operands[-1]), self.type(cast)
        if new.array:
            return value if old.array else unknown()
        if not new.tracked or not (old.tracked or old.array or old.written.category is Category.NULLPTR):
            return self.fold(cast) or unknown()
        if new.pointer:
            space = new.written.space
            if old.pointer and space and old.written.space != space:
                return convert(value, space)
            return self._rebased(value, cast)
        same = (old.written.category, old.written.bits, old.written.signed) == (
            new.written.category,
            new.written.bits,
            new.written.signed,
        )
        return value if same else fitted(value, new)

    def arithmetic(self, op: str, left: Node, right: Node, a: Expr, b: Expr) -> Expr:
        """Apply an operator, scaling by the element size where a pointer takes part."""
        first, second = self.type(left), self.type(right)
        if Category.UNKNOWN in (first.written.category, second.written.category):
            return unknown()
        if op in ("add", "sub") and (first.pointer or second.pointer):
            stride = (first if first.pointer else second).stride
            scale = const(stride) if stride else unknown()
            if first.pointer and second.pointer:
                return binary("div", binary("sub", a, b), scale)
            pointer, index = (a, b) if first.pointer else (b, a)
            return binary(op, pointer, binary("mul", index, scale))
        numbers = all(side.integer or side.pointer for side in (first, second))
        return binary(op, a, b) if numbers else unknown()

    def _binary(self, node: Node) -> Expr:
        left, right = node.kids
        code = lc.binary_operator(node.cursor)
        if code == tree.COMMA:
            self.effects(left)
            return self.value(right)
        if code == tree.ASSIGN or code in COMPOUND_OPERATORS:
            return self._assignment(left, right, COMPOUND_OPERATORS.get(code))
        op, info = _OPERATORS.get(code), self.type(node)
        if op in ("both", "either"):
            return self._short_circuit(node, op)
        if op is None or not info.tracked:
            self.effects(left)
            self.effects(right)
            return unknown()
        result = self.arithmetic(op, left, right, self.value(left), self.value(right))
        if result.op == "unknown":
            return self.fold(node) or result
        # Signed overflow is undefined, so only unsigned results wrap.
        return result if info.written.signed and result.op != "const" else fitted(result, info)

    def _assignment(self, left: Node, right: Node, op: str | None) -> Expr:
        name = left.bare()
        if name.kind != K.DECL_REF or name.target.decl not in self.flow.values:
            self.effects(right)
            self.effects(left)
            return unknown()
        value = self.value(right)
        if op:
            value = self.updated(op, left, right, self.flow.values[name.target.decl], value)
        self.flow.values[name.target.decl] = (
            value if self.type(right).written.category is not Category.UNKNOWN else unknown()
        )
        return value

    def updated(self, op: str, variable: Node, amount: Node | None, old: Expr, change: Expr) -> Expr:
        """The result of `variable op= amount`, or with no `amount` of `++` or `--`."""
        info = self.type(variable)
        if amount:
            new = self.arithmetic(op, variable, amount, old, change)
        else:
            stride = const(info.stride) if info.stride else unknown()
            new = binary(op, old, binary("mul", change, stride if info.pointer else ONE))
        return new if info.written.signed and info.written.bits >= 32 else fitted(new, info)

    def _unary(self, node: Node) -> Expr:
        operand, code = node.kids[0], lc.unary_operator(node.cursor)
        if code == tree.DEREFERENCE:
            return self.reference(node)[1]
        if code == tree.ADDRESS_OF:
            return self.reference(operand)[0]
        old = self.value(operand)
        if code <= tree.DECREMENT:
            name = operand.bare()
            if name.kind != K.DECL_REF or name.target.decl not in self.flow.values:
                return unknown()
            op = "add" if code in (tree.INCREMENT, tree.POST_INCREMENT) else "sub"
            new = self.flow.values[name.target.decl] = self.updated(op, operand, None, old, ONE)
            return old if code <= tree.POST_DECREMENT else new
        if not self.type(operand).tracked:
            return unknown()
        if code == tree.NOT:
            return negate(old)
        if code in (tree.MINUS, tree.INVERT):
            old = binary("sub", ZERO if code == tree.MINUS else const(-1), old)
        return fitted(old, self.type(node))

    def branch(
        self,
        node: Node,
        test: Node,
        condition: Expr,
        then: Callable[[], object],
        otherwise: Callable[[], object],
    ) -> None:
        folded = condition.op == "const" and lc.evaluate(test.cursor) is not None
        changed = {write.variable for write in self.tree.writes(node, node)}
        self.flow.branch(condition, folded, changed, then, otherwise)

    def _choice(self, node: Node, evaluate: Callable[[Node], Expr]) -> Expr:
        test, then, otherwise = node.kids
        condition = self.value(test)
        if not node.active:
            return select(condition, evaluate(then), evaluate(otherwise))
        arms: list[Expr] = []
        self.branch(
            node,
            test,
            condition,
            lambda: arms.append(evaluate(then)),
            lambda: arms.append(evaluate(otherwise)),
        )
        return select(condition, arms[0], arms[1])

    def _short_circuit(self, node: Node, op: str) -> Expr:
        left, right = node.kids
        first = self.value(left)
        if not right.active:
            return binary(op, truth(first), truth(self.value(right)))
        second: list[Expr] = []
        goes_on = first if op == "both" else negate(first)
        self.branch(node, left, goes_on, lambda: second.append(self.value(right)), lambda: None)
        return binary(op, truth(first), truth(second[0]))
