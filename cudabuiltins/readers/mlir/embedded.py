"""Makes Sites of the inline asm and the LLVM intrinsics that an MLIR file holds as strings."""

import re
from collections.abc import Callable

from cudabuiltins.model.site import Function, Gap, Site, Value
from cudabuiltins.readers.common.lists import split_list
from cudabuiltins.readers.common.scanning import offsets
from cudabuiltins.readers.llvm.calls import FAMILY, Argument, site_of_intrinsic
from cudabuiltins.readers.llvm.inline import read_asm, template_of
from cudabuiltins.readers.mlir.document import Document
from cudabuiltins.readers.mlir.values import Values

_STARTS = r"llvm\.inline_asm\b", r"llvm\.call_intrinsic\b", r"nvvm\.inline_ptx\b"
_OP = re.compile(
    r'(?P<name>[\w.]+)"?(?P<head>(?:[^:{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+)'
    r"(?::\s*\((?P<types>[^()]*)\)\s*->\s*(?P<result>[^\s}]+))?"
)
_STRING = re.compile(r'(?:(\w+)\s*=\s*)?"([^"]*)"')


def read_embedded(
    document: Document, values: Values, function_at: Callable[[int], Function]
) -> tuple[list[Site], list[Gap]]:
    sites: list[Site] = []
    gaps: list[Gap] = []
    source, text = document.source, document.text
    for start in offsets(text, *_STARTS):
        op = _OP.match(text, start)
        assert op
        found = list(_STRING.finditer(text, *op.span("head")))
        named = {each[1]: document.raw[slice(*each.span(2))] for each in found}
        plain = [document.raw[slice(*each.span(2))] for each in found if not each[1]]
        first, second, *_ = *plain, "", ""
        intrinsic, template = (
            named.get("intrin", first),
            named.get("asm_string") or named.get("ptxCode", first),
        )
        if not (re.fullmatch(FAMILY, intrinsic) or template_of(template)):
            continue
        span = source.token(start, len(op["name"]))
        if op["name"].startswith("nvvm") or op["types"] is None:
            reason = f"this form of `{op['name']}` is not read; check the output of `emit --whole`"
            gaps.append(Gap(span, reason, (span.file, start)))
            continue
        uses = values.uses(*op.span("head"))
        if op["name"].endswith("asm"):
            own, missed = read_asm(template, named.get("constraints", second), uses, span, function_at(start))
            gaps += missed
        else:
            types = map(_llvm_type, split_list(document.expanded(op["types"], start)))
            arguments = list(map(Argument, types, map(_literal, uses)))
            own = [
                site_of_intrinsic(intrinsic, _llvm_type(op["result"]), arguments, span, function_at(start))
            ]
        sites += (each._replace(guards=(*values.guards(start), *each.guards)) for each in own)
    return sites, gaps


def _literal(value: Value) -> Value:
    """A constant is a value like any other here, and a literal in LLVM IR."""
    return value if value.expr.constant is None else value._replace(text=str(value.expr.constant))


def _llvm_type(text: str) -> str:
    if pointer := re.fullmatch(r"!llvm\.ptr(?:<(\d+)>)?", text):
        return f"ptr addrspace({pointer[1]})" if pointer[1] not in (None, "0") else "ptr"
    return "void" if text in ("()", "!llvm.void") else text
