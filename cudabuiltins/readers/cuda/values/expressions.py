"""Evaluates C++ expressions to symbolic values, visiting each node once and in order.

Integers and pointers in local variables are followed, and in the members of local objects. Other memory is
not: a read of it is a `load`.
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
    opaque,
    select,
    special,
    truth,
    unknown,
    wrap,
)
from cudabuiltins.model.site import Category, Enclosure
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang import tree
from cudabuiltins.readers.cuda.clang.files import Range
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node, Tree
from cudabuiltins.readers.cuda.clang.typeinfo import TypeInfo
from cudabuiltins.readers.cuda.values.flow import Flow
from cudabuiltins.readers.cuda.values.members import Members
from cudabuiltins.readers.cuda.values.objects import Objects
from cudabuiltins.readers.cuda.values.routine import class_of_this

_OPERATORS = {
    **dict(enumerate(("mul", "div", "rem", "add", "sub", "shl", "shr"), start=3)),
    **dict(enumerate(("lt", "gt", "le", "ge", "eq", "ne", "and", "xor", "or", "both", "either"), start=11)),
}
COMPOUND_OPERATORS = dict(
    enumerate(("mul", "div", "rem", "add", "sub", "shl", "shr", "and", "xor", "or"), start=23)
)
_CASTS = frozenset({K.C_CAST, K.STATIC_CAST, K.REINTERPRET_CAST, K.CONST_CAST, K.FUNCTIONAL_CAST})
_OPERATIONS = (K.BINARY, K.COMPOUND_ASSIGN, K.UNARY, K.CONDITIONAL)
_CONVERSIONS = _CASTS | {K.UNEXPOSED, K.INIT_LIST}
_OPERAND_COUNTS = {K.PAREN: 1, K.UNARY: 1, K.BINARY: 2, K.COMPOUND_ASSIGN: 2, K.CONDITIONAL: 3}
_LITERALS = frozenset({K.INTEGER, K.CHARACTER, K.BOOL})
_SPECIALS = {"threadIdx": "tid", "blockIdx": "ctaid", "blockDim": "ntid", "gridDim": "nctaid"}
THIS = Expr("param", data=Symbol(0, "this", True))
_CONSTANTS = {K.THIS: THIS, K.NULLPTR: ZERO, K.GNU_NULL: ZERO}


def fitted(value: Expr, info: TypeInfo) -> Expr:
    """The value once it is stored in this type."""
    if info.written.category is Category.BOOL:
        return truth(value)
    return wrap(value, info.written.bits, info.written.signed) if info.integer else value


def _representation(info: TypeInfo) -> tuple[Category, int, bool]:
    return info.written.category, info.written.bits, info.written.signed


def _is_local(address: Expr) -> bool:
    return address.op == "object" and address.data.space is Space.LOCAL


def _moved(op: str, address: Expr, offset: int | None) -> Expr:
    return binary(op, address, unknown() if offset is None else const(offset))


def _pointer_arithmetic(op: str, first: TypeInfo, second: TypeInfo, a: Expr, b: Expr) -> Expr:
    stride = (first if first.pointer else second).stride
    scale = const(stride) if stride else unknown()
    if first.pointer and second.pointer:
        return binary("div", binary("sub", a, b), scale)
    pointer, index = (a, b) if first.pointer else (b, a)
    return binary(op, pointer, binary("mul", index, scale))


class Expressions(ABC):
    def __init__(self, syntax: Tree, objects: Objects, instantiation: bool) -> None:
        self.tree = syntax
        self.objects = objects
        self.types = objects.types
        self.instantiation = instantiation
        self.flow = Flow()
        self.members = Members()
        #: For each reference, the address that it is bound to.
        self.bindings: dict[int, Expr] = {}
        self.declared: set[int] = set()
        #: The value of each read of a local variable so far.
        self.reads: list[Expr] = []
        #: The local variables whose declaration did not compile, or that such code may have changed.
        self.poisoned: dict[int, Range] = {}
        #: The first node whose value was wanted and did not compile.
        self.broken: Range | None = None
        #: Whether a type that depends on something can only come from an error, as outside a template.
        self.expects_types = False

    @abstractmethod
    def call(self, node: Node, wanted: bool) -> Expr:
        """Make a call. The result is a value, or an address if the callee returns a reference."""

    @abstractmethod
    def unresolved(self, node: Node) -> Expr | None:
        """The value of a call that Clang refused, or of a name that is not called, if it is an operation."""

    @abstractmethod
    def execute(self, node: Node) -> None: ...

    @abstractmethod
    def unchanged_object(self, node: Node) -> Expr:
        """The address of an object that will only be read. The members of a temporary one are noted."""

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
            self._value(node)
        elif not node.is_expression:
            self.execute(node)
        elif self.unresolved(node) is None:
            for kid in node.kids:
                self.effects(kid)

    def value(self, node: Node) -> Expr:
        if self.expects_types and self.broken is None and self.type(node).dependent:
            return self._dependent(node)
        return self._value(node)

    def place(self, node: Node) -> Range:
        return self.objects.files.range(node.cursor)

    def _dependent(self, node: Node) -> Expr:
        """A call that Clang refused has such a type too, and is no loss if it is an operation."""
        if operation := self.unresolved(node):
            return operation
        self.broken = self.place(node)
        return self._value(node)

    def _value(self, node: Node) -> Expr:
        kind = node.kind
        if kind == K.DECL_REF:
            return self.unresolved(node) or self._name(node)
        if kind in _CONVERSIONS:
            return self.unresolved(node) or self._conversion(node)
        if kind in (K.MEMBER_REF, K.SUBSCRIPT, K.CALL):
            return self.reference(node)[1]
        if len(node.kids) == _OPERAND_COUNTS.get(kind):
            return self._operator(node)
        if kind in _CONSTANTS:
            return _CONSTANTS[kind]
        for part in node.kids if kind in _OPERATIONS else [node]:  # An operator here lacks an operand.
            self.effects(part)
        return self.fold(node) or unknown()

    def _operator(self, node: Node) -> Expr:
        if node.kind == K.PAREN:
            return self.value(node.kids[0])
        if node.kind == K.UNARY:
            return self._unary(node)
        if node.kind == K.CONDITIONAL:
            return self._choice(node, self.value)
        return self._binary(node)

    def fold(self, node: Node) -> Expr | None:
        """The value of an expression, if Clang can fold it."""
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
        if node.kind == K.DECL_REF:
            declaration = node.target
            return self.bindings.get(declaration.decl) or self.objects.address(declaration), self.value(node)
        if node.kind == K.CALL and not self.objects.returns_reference(node.target):
            return unknown(), self.call(node, wanted=True)
        if node.kind == K.MEMBER_REF and (known := self._known_member(node)):
            return unknown(), known
        if self._is_same_place(node):
            address, value = self.reference(node.operands[0])
            return self._rebased(address, node), self._converted(value, node)
        place = self._address_in_memory(node)
        if place is None:
            return unknown(), self.value(node)
        info = self.type(node)
        if info.array:
            return place, place
        return place, self.members.read(place) if info.tracked and node.kind == K.MEMBER_REF else load(place)

    def _address_in_memory(self, node: Node) -> Expr | None:
        """The address of a member, an element, a pointer's target or a reference that a call returns."""
        kind, operands = node.kind, node.operands
        if kind == K.CALL:
            return self.call(node, wanted=True)
        if kind == K.MEMBER_REF:
            return self._member(node)
        if kind == K.SUBSCRIPT:
            if len(operands) != 2:
                return unknown()
            left, right = operands
            return self.arithmetic("add", left, right, self.value(left), self.value(right))
        if kind == K.UNARY and lc.unary_operator(node.cursor) == tree.DEREFERENCE:
            return self.value(node.kids[0])
        if kind == K.CONDITIONAL and len(operands) == 3 and not self.type(node).tracked:
            return self._choice(node, lambda arm: self.reference(arm)[0])
        return None

    def _is_same_place(self, node: Node) -> bool:
        """Whether a node is a cast that leaves an lvalue where it is, as one to a reference type does."""
        if not (node.kind in _CASTS or node.kind in (K.UNEXPOSED, K.PAREN)) or len(node.operands) != 1:
            return False
        outer, inner = self.type(node), self.type(node.operands[0])
        if outer.dependent and self.expects_types:
            return False
        same = lc.unqualified(outer.raw).key == lc.unqualified(inner.raw).key
        return same or not outer.tracked or node.kind == K.PAREN

    def _rebased(self, address: Expr, cast: Node) -> Expr:
        """An address after a cast, which may go to a base class or come from one."""
        outer, inner = self.type(cast).record, self.type(cast.operands[-1]).record
        if not (outer and inner) or outer.key == inner.key or cast.kind == K.REINTERPRET_CAST:
            return address
        inheritance = self.objects.inheritance
        for op, derived, base in (("add", inner, outer), ("sub", outer, inner)):
            if inheritance.places(derived, base):
                return _moved(op, address, inheritance.offset(derived, base))
        return _moved("add", address, None) if cast.kind in (K.UNEXPOSED, K.STATIC_CAST) else address

    def this_for(self, member: lc.Cursor) -> Expr:
        """The implicit `this` of a member, which may be inherited. libclang hides its cast."""
        own, holder = class_of_this(self.tree.root.cursor), class_of_this(member)
        if own is None or holder is None or own.decl == holder.decl:
            return THIS
        derived, base = self.types.of(own).record, self.types.of(holder).record
        return _moved(
            "add", THIS, self.objects.inheritance.offset(derived, base) if derived and base else None
        )

    def _known_member(self, node: Node) -> Expr | None:
        base = node.kids[0].bare() if node.kids else node
        if base.kind == K.DECL_REF and (name := _SPECIALS.get(self.objects.system_name(base.target))):
            return special(f"{name}.{lc.spelling(node.cursor)}")
        return self.fold(node) if self.type(node).const else None

    def _member(self, node: Node) -> Expr:
        field = lc.referenced(node.cursor)
        base = self._owner(node) if node.operands else self.this_for(field)
        if field.kind != K.FIELD:
            return unknown()
        record = self.type(node.operands[0]).record if node.operands else None
        address = binary("add", base, self.objects.field_offset(field, record))
        return load(address) if self.types.of(field).reference else address

    def _owner(self, member: Node) -> Expr:
        owner = member.operands[0]
        if self.type(owner).pointer:
            return self.value(owner)
        return self.unchanged_object(owner) if self.type(member).tracked else self.reference(owner)[0]

    def _name(self, node: Node) -> Expr:
        declaration = node.target
        if declaration.decl not in self.declared and self.objects.did_not_compile(declaration):
            self.broken = self.broken or self.place(node)
            return unknown()
        if declaration.kind not in (K.VAR, K.PARAM):
            return self.fold(node) or unknown()
        if self.poisoned and self.broken is None:
            self.broken = self.poisoned.get(declaration.decl)
        info = self.type(node)
        value = self.flow.values.get(declaration.decl)
        if value:
            self.reads.append(value)
        # Clang may know a `constexpr` variable although it cannot fold the same initialiser again.
        may_fold = info.const and not info.array and (value is None or value.op != "const")
        if may_fold and (folded := self.fold(node)):
            return folded
        return value or self._variable_in_memory(node, declaration, info)

    def _variable_in_memory(self, node: Node, declaration: lc.Cursor, info: TypeInfo) -> Expr:
        """The value of a variable that is not followed: a global, an array, or one that may change unseen."""
        key = declaration.decl
        address = self.bindings.get(key) or self.objects.address(declaration)
        if info.array:
            return address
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
        if node.last - node.first >= 16:
            return None
        names = (self.objects.system_name(part.target) for part in node.walk() if part.kind == K.DECL_REF)
        name = next(filter(None, map(_SPECIALS.get, names)), None)
        getter = next((lc.spelling(kid.cursor) for kid in node.kids if kid.kind == K.CALL), "")
        return special(f"{name}.{getter[-1]}") if name and getter.startswith("__fetch_builtin_") else None

    def _converted(self, value: Expr, cast: Node) -> Expr:
        old, new = self.type(cast.operands[-1]), self.type(cast)
        if new.array:
            return value if old.array else unknown()
        if not new.tracked or not (old.tracked or old.array or old.written.category is Category.NULLPTR):
            return self.fold(cast) or opaque(value)
        if new.pointer:
            return self._converted_pointer(value, cast, old, new)
        return value if _representation(old) == _representation(new) else fitted(value, new)

    def _converted_pointer(self, value: Expr, cast: Node, old: TypeInfo, new: TypeInfo) -> Expr:
        space = new.written.space
        if old.pointer and space and old.written.space != space:
            return convert(value, space)
        return self._rebased(value, cast)

    def arithmetic(self, op: str, left: Node, right: Node, a: Expr, b: Expr) -> Expr:
        """Apply an operator, scaling by the element size where a pointer takes part."""
        first, second = self.type(left), self.type(right)
        if Category.UNKNOWN in (first.written.category, second.written.category):
            return unknown()
        if op in ("add", "sub") and (first.pointer or second.pointer):
            return _pointer_arithmetic(op, first, second, a, b)
        numbers = all(side.integer or side.pointer for side in (first, second))
        return binary(op, a, b) if numbers else opaque(a, b)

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
        a, b = self.value(left), self.value(right)
        if op is None or not info.tracked:
            return opaque(a, b)
        result = self.arithmetic(op, left, right, a, b)
        if result.op in ("unknown", "opaque"):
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
        if self.type(right).written.category is Category.UNKNOWN:
            value = unknown()
        self.flow.values[name.target.decl] = value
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
            return self._increment(operand, code, old)
        if not self.type(operand).tracked:
            return unknown()
        if code == tree.NOT:
            return negate(old)
        if code in (tree.MINUS, tree.INVERT):
            old = binary("sub", ZERO if code == tree.MINUS else const(-1), old)
        return fitted(old, self.type(node))

    def _increment(self, operand: Node, code: int, old: Expr) -> Expr:
        """The result of `++` or `--`, before or after its operand."""
        name = operand.bare()
        if name.kind != K.DECL_REF or name.target.decl not in self.flow.values:
            return unknown()
        op = "add" if code in (tree.INCREMENT, tree.POST_INCREMENT) else "sub"
        new = self.flow.values[name.target.decl] = self.updated(op, operand, None, old, ONE)
        return old if code <= tree.POST_DECREMENT else new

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
        guard = Enclosure(node.first, text=self.quoted(test), condition=condition)
        self.flow.branch(guard, folded, changed, then, otherwise)

    def quoted(self, first: Node, until: Node | None = None) -> str:
        """A node as it is written, on one line, or its start up to another node."""
        files = self.objects.files
        file, start, end = files.range(first.cursor)
        if until and start < (next_start := files.range(until.cursor).start) <= end:
            end = next_start
        return files.quoted(Range(file, start, end))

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
        arms = (lambda: second.append(self.value(right))), (lambda: None)
        self.branch(node, left, first, *(arms if op == "both" else arms[::-1]))
        return binary(op, truth(first), truth(second[0]))
