"""Describes the arguments of an operation: their text, their type as written and their value."""

from cudabuiltins.model.expr import Expr, const, unknown
from cudabuiltins.model.site import Category, Value
from cudabuiltins.model.source import Span
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang import tree
from cudabuiltins.readers.cuda.clang.files import Files
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node
from cudabuiltins.readers.cuda.values.expressions import Expressions


def as_written(node: Node) -> Node:
    """The argument without what Clang added to pass it: conversions, and the copy of a class object."""
    while True:
        node = node.bare()
        inner = node.operands
        if node.kind == K.BINARY and lc.binary_operator(node.cursor) == tree.COMMA and _is_trap(inner[0]):
            node = inner[1]
        else:
            return node


def _is_trap(node: Node) -> bool:
    return node.kind == K.CALL and lc.spelling(node.cursor) == "__builtin_trap"


def argument(analysis: Expressions, node: Node, plain_c: bool = False) -> Value:
    written = as_written(node)
    info = analysis.type(written)
    # A conversion around an unknown type is all that is left of an expression that did not compile.
    if analysis.type(node).written.category is Category.UNKNOWN:
        info, written = analysis.type(node), node
    expr = analysis.value(written)
    is_number = info.integer or info.written.category is Category.FLOAT
    folded = lc.evaluate(written.cursor) if is_number else None
    if isinstance(folded, float):
        expr = const(int(folded)) if abs(folded) < 2**63 else unknown()
    is_constant = _is_constant(written, folded is not None, plain_c)
    files = analysis.objects.files
    return Value(
        text=files.text(written.cursor, (node.parent or node).cursor) or _stand_in(written, expr),
        span=files.span(node.cursor),
        type=info.written,
        expr=expr,
        is_constant=is_constant,
        null_literal=_is_null_literal(written, expr, is_constant_in_c=plain_c and bool(is_constant)),
        lvalue=_is_lvalue(written),
    )


def _is_constant(node: Node, folds: bool, plain_c: bool) -> bool | None:
    """Whether the language counts an expression as a constant. None if only an instantiation can tell."""
    if folds:
        return not (plain_c and _reads_variable(node))
    return None if _may_depend(node) else False


def _is_null_literal(node: Node, value: Expr, is_constant_in_c: bool) -> bool:
    return node.kind == K.GNU_NULL or (value.constant == 0 and (node.kind == K.INTEGER or is_constant_in_c))


def _is_lvalue(node: Node) -> bool:
    if node.kind == K.UNARY:
        return lc.unary_operator(node.cursor) == tree.DEREFERENCE
    return node.kind in (K.DECL_REF, K.MEMBER_REF, K.SUBSCRIPT, K.STRING)


def _stand_in(node: Node, expr: Expr) -> str:
    """Something to call an argument that a macro put together: its value, or its first variable."""
    if expr.constant is not None:
        return str(expr.constant)
    names = (part for part in node.walk() if part.kind == K.DECL_REF and part.target.kind in (K.VAR, K.PARAM))
    return next((lc.spelling(name.cursor) for name in names), "...")


def _may_depend(node: Node) -> bool:
    """Whether a value that does not fold might fold once template arguments are known."""
    for part in node.walk():
        if part.kind == K.DECL_REF and part.target.kind in (K.VAR, K.PARAM):
            if lc.is_invalid(part.target):
                continue
            start = lc.initializer(part.target)
            if not lc.is_const(lc.canonical(lc.type_of(part.target))) or not 100 <= start.kind < 200:
                return False
            if lc.evaluate(part.cursor) is None and not _may_depend(tree.Tree(part.target).root):
                return False
    return True


def _reads_variable(node: Node) -> bool:
    """Whether an expression reads a variable. In C, not even a `const` one is a constant."""
    if node.kind == K.DECL_REF:
        return node.target.kind in (K.VAR, K.PARAM)
    return node.kind != K.SIZEOF and any(map(_reads_variable, node.kids))


def macro_span(files: Files, token: lc.Cursor) -> Span | None:
    """Where a token stands, if that is in the definition of one of the user's macros."""
    where = lc.location(token)
    file, offset = lc.spelling_position(where)
    if file not in files.own or (file, offset) == lc.file_position(where):
        return None
    return files.word_span(file, offset)
