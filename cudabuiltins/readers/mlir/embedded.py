"""The inline asm and the LLVM intrinsics that an MLIR file holds as strings."""

import re
from collections.abc import Iterator

from cudabuiltins.isa.targets import Requirement
from cudabuiltins.model.expr import ONE, ZERO, Expr, truth
from cudabuiltins.model.site import Function, Gap, Site, Value
from cudabuiltins.readers.common.lists import split_list
from cudabuiltins.readers.common.scanning import offsets
from cudabuiltins.readers.common.unknowns import Unknowns
from cudabuiltins.readers.llvm.inline import asm_goes_on, asm_of, gap_of, read_asm
from cudabuiltins.readers.llvm.intrinsics import (
    STOPS,
    Argument,
    is_operation_intrinsic,
    requirement_of_intrinsic,
    site_of_intrinsic,
    why_unread,
)
from cudabuiltins.readers.mlir.document import Document
from cudabuiltins.readers.mlir.types import llvm_type
from cudabuiltins.readers.mlir.values import Values
from cudabuiltins.readers.ptx.template import Unreadable

_STARTS = r"llvm\.inline_asm\b", r"llvm\.call_intrinsic\b", r"nvvm\.inline_ptx\b"
_OP = re.compile(
    r'(?P<name>[\w.]+)"?(?P<head>(?:[^:{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+)'
    r"(?::\s*\((?P<types>[^()]*)\)\s*->\s*(?:\((?!\)))?(?P<result>[^\s}]+))?"
)
_STRING = re.compile(r'(?:(\w+)\s*=\s*)?"([^"]*)"')


def embedded_in(document: Document) -> Iterator["Embedded"]:
    for start in offsets(document.text, *_STARTS):
        op = _OP.match(document.text, start)
        assert op
        yield Embedded(document, op)


class Embedded:
    """One such op, in its own syntax or in the generic one."""

    def __init__(self, document: Document, op: re.Match[str]) -> None:
        self._document = document
        self._op = op
        self.start = op.start()
        named: dict[str, str] = {}
        plain: list[str] = []
        for string in _STRING.finditer(document.text, *op.span("head")):
            contents = document.raw[slice(*string.span(2))]
            if string[1]:
                named[string[1]] = contents
            else:
                plain.append(contents)
        first, second, *_ = *plain, "", ""
        is_intrinsic = op["name"].endswith("intrinsic")
        self._intrinsic = named.get("intrin", first) if is_intrinsic else ""
        self._template = "" if is_intrinsic else named.get("asm_string") or named.get("ptxCode", first)
        self._constraints = named.get("constraints", second)

    @property
    def is_operation(self) -> bool:
        return asm_of(self._template).has_operation or is_operation_intrinsic(self._intrinsic)

    @property
    def may_stop(self) -> bool:
        return asm_of(self._template).may_stop or self._intrinsic in (*STOPS, "llvm.assume")

    @property
    def requirements(self) -> frozenset[Requirement]:
        needs = requirement_of_intrinsic(self._intrinsic)
        return frozenset([needs]) if needs else asm_of(self._template).requirements

    @property
    def _is_readable(self) -> bool:
        return self._op["name"].startswith("llvm") and self._op["types"] is not None

    def goes_on(self, values: Values, unknowns: Unknowns) -> Expr:
        """The condition under which a thread gets past the op."""
        if self._intrinsic in STOPS:
            return ZERO
        if not self._is_readable:
            return unknowns.condition_on(values.named_in_op(self.start))
        arguments = [each.expr for each in values.uses(*self._op.span("head"))]
        if self._intrinsic:
            return truth(arguments[0]) if arguments else ONE
        return asm_goes_on(self._template, self._constraints, arguments, unknowns)

    def read(self, values: Values, function: Function) -> list[Site] | Gap:
        name = self._op["name"]
        span = self._document.source.token(self.start, len(name))
        if not self._is_readable:
            reason = f"this form of `{name}` is not read; check the output of `emit --whole`"
            return Gap(span, reason, (span.file, self.start))
        if self._intrinsic and (newer := why_unread(self._intrinsic)):
            return Gap(span, newer, (span.file, self.start))
        uses = values.uses(*self._op.span("head"))
        if self._intrinsic:
            types = split_list(self._document.expanded(self._op["types"], self.start))
            arguments = list(map(Argument, map(llvm_type, types), map(_literal, uses)))
            return [
                site_of_intrinsic(self._intrinsic, llvm_type(self._op["result"]), arguments, span, function)
            ]
        try:
            return read_asm(self._template, self._constraints, uses, span, function)
        except Unreadable as problem:
            return gap_of(problem, span, self.start)


def _literal(value: Value) -> Value:
    """A value as LLVM IR would write it, in which a constant is a literal and has no name."""
    return value if value.expr.constant is None else value._replace(text=str(value.expr.constant))
