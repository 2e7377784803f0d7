"""Turns a call of a builtin, right or wrong, into a Site."""

import re

from cudabuiltins.isa.operations import Kind
from cudabuiltins.isa.other_builtins import gate_of
from cudabuiltins.model.site import Category, Function, Site, Spelling, Value
from cudabuiltins.readers.common.builtin_site import site_of_call
from cudabuiltins.readers.cuda.clang.files import Files
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.tree import Node
from cudabuiltins.readers.cuda.sites.arguments import argument, macro_span
from cudabuiltins.readers.cuda.values.expressions import Expressions
from cudabuiltins.readers.ptx.template import UNINSTANTIATED

_ABOUT_THE_CALL = re.compile(r"'__nvvm_|type 'void'|overloaded function")


def builtin_site(
    analysis: Expressions,
    function: Function,
    node: Node,
    name: Node,
    spelling: str,
    arguments: list[Node] | None,
    plain_c: bool,
) -> tuple[Site, str | None]:
    """The site of a call, and the reason if it cannot be judged."""
    files = analysis.objects.files
    if requires := gate_of(spelling):
        for each in arguments or ():
            analysis.effects(each)
        return Site(
            files.span(node.cursor), Spelling.BUILTIN, spelling, spelling, Kind.GATED, (), requires, function
        ), None
    values = [argument(analysis, each, plain_c) for each in arguments or ()]
    if not function.pattern:
        values = [value._replace(is_constant=bool(value.is_constant)) for value in values]
    site = site_of_call(
        spelling, None if arguments is None else values, files.span(node.cursor), function, plain_c
    )
    site = site._replace(macro=macro_span(files, name.cursor))
    return site, _obstacle(site, values, node, files)


def _obstacle(site: Site, values: list[Value], node: Node, files: Files) -> str | None:
    """Why a call cannot be judged, if it cannot. For a compile error, the reason is empty."""
    typed = all(value.type.category is not Category.UNKNOWN for value in values)
    if site.kind is None or (typed and node.kind == K.CALL):
        return None
    # Clang leaves an argument that did not compile out of the call altogether.
    if any(not _ABOUT_THE_CALL.search(error.text) for error in files.errors_in(node.cursor)):
        return ""
    if typed:
        return None
    return UNINSTANTIATED if site.function.pattern else ""
