"""Makes Sites of the asynchronous ops in an MLIR file."""

import re

from cudabuiltins.isa.mlir_ops import MLIR_OPS
from cudabuiltins.isa.operations import Kind
from cudabuiltins.model.errors import suggestion
from cudabuiltins.model.site import Flaw, Function, Reading, Side, Site, Spelling
from cudabuiltins.model.source import Source
from cudabuiltins.readers.common.scanning import any_between, offsets
from cudabuiltins.readers.common.stated_target import stated_target
from cudabuiltins.readers.mlir.document import Document, Op, Region
from cudabuiltins.readers.mlir.embedded import read_embedded
from cudabuiltins.readers.mlir.lowering import Lowering
from cudabuiltins.readers.mlir.parts import take_apart
from cudabuiltins.readers.mlir.tokens import USE
from cudabuiltins.readers.mlir.values import Values

_FAMILY = re.compile(
    r"nv(?:gpu\.(?:device_a|mbar|tma\.)|vm\.(?:cp\.|mbar|fence\.(?:mbar|proxy(?![\w.]))))[\w.]*"
)
_NOT_BEFORE_AN_OP = frozenset('_#!.<"@%')
_KERNEL = re.compile(r"gpu\.launch|kernel\b(?<![@\w%\"]kernel)")
_SYMBOL = re.compile(r'@([\w$.]+)|sym_name = "([\w.]+)"')


class MlirReader:
    def __init__(self, source: Source) -> None:
        self._document = document = Document(source)
        self._values = Values(document)
        self._functions: dict[Region | None, Function] = {}
        self._lowerings: dict[object, Lowering | None] = {}
        stated = re.search(r"#nvvm\.target<[^>]*>", document.text)
        self.target = stated_target(document.raw[slice(*stated.span())] if stated else "")

    def read(self) -> Reading:
        document = self._document
        sites: list[Site] = []
        for match in _FAMILY.finditer(document.text):
            before = document.text[match.start() - 1 : match.start()]
            generic = before == '"' and document.text.startswith('"(', match.end())
            if generic or not (before.isalnum() or before in _NOT_BEFORE_AN_OP):
                name = f'"{match[0]}"' if generic else match[0]
                if site := self._site(document.op_at(match.start() - generic, name)):
                    sites.append(site)
        embedded, gaps = read_embedded(document, self._values, self._function)
        sites = sorted([*sites, *embedded], key=lambda site: site.span) if embedded else sites
        self._survey_kernels(sites)
        return Reading(sites, sites, gaps, set())

    def _survey_kernels(self, sites: list[Site]) -> None:
        kinds: dict[Function, set[Kind | None]] = {}
        for site in sites:
            kinds.setdefault(site.function, set()).add(site.kind)
        unseen = offsets(self._document.text, r"call(?:(?<=\bcall)\b|_in)", "inline_")
        for region, function in self._functions.items():
            whole = region and not any_between(unseen, region.start, region.end)
            if whole and function.side is Side.KERNEL and None not in kinds.get(function, {None}):
                function.operations = frozenset(filter(None, kinds[function]))

    def _function(self, offset: int) -> Function:
        region = self._document.region_at(offset)
        while region and not self._document.header(region).function:
            region = region.outer
        if region not in self._functions:
            start, header, _ = self._document.header(region) if region else (0, "", False)
            after = self._document.text[region.end : region.end + 2000].partition("\n")[0] if region else ""
            name = _SYMBOL.search(header + after)
            kernel = _KERNEL.search(header + after)
            span = self._document.source.span(start + len(header) - len(header.lstrip()), start + len(header))
            label = name[1] or name[2] if name else "launch" if kernel else "module"
            self._functions[region] = Function(
                label, span, Side.KERNEL if kernel else Side.DEVICE, emitted=True
            )
        return self._functions[region]

    def _site(self, op: Op) -> Site | None:
        span = self._document.source.token(op.start, len(op.name) + 2 * op.generic)
        function = self._function(op.start)
        known = MLIR_OPS.get(op.name) or MLIR_OPS.get(
            op.name.removesuffix(".shared") if "mbarrier" in op.name else ""
        )
        if known is None:
            cure = suggestion(op.name, MLIR_OPS) or "`cudabuiltins explain` lists the ops"
            flaw = Flaw("unknown-instruction", f"MLIR has no op `{op.name}`", cure)
            return Site(span, Spelling.MLIR, op.name, op.name, None, (), None, function, flaws=(flaw,))
        if not known.opcode:
            return None
        shape = op.name, op.generic, USE.sub("%", op.text), self._document.aliases_before(op.start)
        if shape not in self._lowerings:
            parts = take_apart(self._document, op, known)
            is_async = "async" in parts.attributes.get("kind", "async")
            self._lowerings[shape] = Lowering(self._document, op, known, parts) if is_async else None
        lowering = self._lowerings[shape]
        if lowering is None:
            return None
        start = op.start + len(op.name) + 2 * op.generic
        uses = self._values.uses(start, start + len(op.text))
        return lowering.site(op, span, function, uses, self._values.guards(op.start))
