"""Describes the arguments of a call into one of NVIDIA's libraries."""

from cudabuiltins.isa.library import COUNTING
from cudabuiltins.model.site import INT, Function, Site, Value
from cudabuiltins.readers.common.library_site import Argument, LibraryCall
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node
from cudabuiltins.readers.cuda.sites.arguments import argument, as_written
from cudabuiltins.readers.cuda.values.expressions import Expressions

_BUILDING = (K.UNEXPOSED, K.PAREN, K.FUNCTIONAL_CAST, K.CALL, K.INIT_LIST)


def library_site(
    analysis: Expressions, function: Function, call: Node, name: str, nodes: list[Node]
) -> Site | None:
    """The call's site, unless its arguments fit no overload that is known."""
    # A default argument has no text of its own.
    written = [each for each in nodes if each.kids or each.kind != K.UNEXPOSED]
    arguments = [_argument(analysis, each) for each in written]
    count = lc.first_template_argument(call.target) if name in COUNTING else None
    files = analysis.objects.files
    site = LibraryCall(name, arguments, files.span(call.cursor), function, count).site()
    text = files.quoted(files.range(call.cursor))
    return site._replace(text=text) if site and name.rpartition("::")[2] in text else site


def _argument(analysis: Expressions, node: Node) -> Argument:
    info = analysis.type(as_written(node))
    spelling = lc.type_spelling(info.raw)
    if "aligned_size_t<" in spelling:
        node = _inside_constructors(analysis, node)
    if "barrier<" in spelling and not spelling.endswith("*"):
        files = analysis.objects.files
        address, _ = analysis.reference(node)
        text = files.quoted(files.range(node.cursor))
        return Argument(Value(text, files.span(node.cursor), INT, address, None), spelling)
    return Argument(argument(analysis, node), spelling, info.element_alignment)


def _inside_constructors(analysis: Expressions, node: Node) -> Node:
    """The number from which an object such as `aligned_size_t` is built."""
    while analysis.type(node).record and node.kind in _BUILDING and node.operands:
        if node.kind == K.CALL and node.target.kind != K.CONSTRUCTOR:
            break
        node = node.operands[-1]
    return node
