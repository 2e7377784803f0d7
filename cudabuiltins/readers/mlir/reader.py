"""Makes Sites of the asynchronous ops in an MLIR file."""

import re
from collections.abc import Iterator

from cudabuiltins.isa.mlir_ops import MLIR_OPS, MlirOp, tensor_core_opcode
from cudabuiltins.isa.operations import Kind
from cudabuiltins.isa.targets import Requirement
from cudabuiltins.isa.tensor_cores import requirement_of
from cudabuiltins.model.errors import suggestion
from cudabuiltins.model.site import Flaw, Function, Gap, Reading, Side, Site, Spelling
from cudabuiltins.model.source import Source, Span
from cudabuiltins.readers.common.scanning import any_between, matches, offsets
from cudabuiltins.readers.common.stated_target import stated_target
from cudabuiltins.readers.common.unknowns import Unknowns
from cudabuiltins.readers.mlir.document import Document, Op, Region
from cudabuiltins.readers.mlir.embedded import Embedded, embedded_in
from cudabuiltins.readers.mlir.flow import Flow
from cudabuiltins.readers.mlir.functions import Functions
from cudabuiltins.readers.mlir.lowering import Lowering
from cudabuiltins.readers.mlir.parts import take_apart
from cudabuiltins.readers.mlir.tokens import USE

_FAMILY = r"nv(?:gpu\.(?:device_a|mbar|tma\.)|vm\.(?:cp\.|mbar|fence\.(?:mbar|proxy(?![\w.]))))[\w.]*"
_TENSOR_CORES = (
    r"nvgpu\.warpgroup\.[\w.]*",
    r"nvvm\.wgmma\.[\w.]*",
    r"nvvm\.t(?:cgen05|ensormap)\.[\w.]*",
    r"nvvm\.setmaxreg\w*",
)
_NOT_BEFORE_AN_OP = frozenset('_#!.<"@%')


class MlirReader:
    def __init__(self, source: Source) -> None:
        self._document = document = Document(source)
        self._unknowns = Unknowns()
        self._functions = Functions(document)
        self._embedded = list(embedded_in(document))
        self._flow = Flow(document, self._functions, self._embedded, self._unknowns)
        self._owners: dict[Region | None, Function] = {}
        self._lowerings: dict[object, Lowering | None] = {}
        stated = next(matches(document.text, r"#nvvm\.target<[^>]*>"), None)
        self.target = stated_target(document.raw[slice(*stated.span())] if stated else "")

    def read(self) -> Reading:
        sites = list(filter(None, map(self._site, self._ops(_FAMILY))))
        gaps: list[Gap] = []
        for op in self._embedded:
            if op.is_operation:
                sites += self._embedded_sites(op, gaps)
        if self._embedded:
            sites.sort(key=lambda site: site.span)
        self._survey_kernels(sites)
        return Reading(sites, sites, gaps, set(), requirements=frozenset(self._requirements()))

    def _ops(self, *names: str) -> Iterator[Op]:
        """The ops whose names fit some patterns, and not the types and attributes that are named alike."""
        text = self._document.text
        for match in matches(text, *names):
            before = text[match.start() - 1 : match.start()]
            if before == '"' and text.startswith('"(', match.end()):
                yield self._document.op_at(match.start() - 1, f'"{match[0]}"')
            elif not (before.isalnum() or before in _NOT_BEFORE_AN_OP):
                yield self._document.op_at(match.start(), match[0])

    def _requirements(self) -> Iterator[Requirement]:
        for embedded in self._embedded:
            yield from embedded.requirements
        for op in self._ops(*_TENSOR_CORES):
            qualifiers = re.findall(r"<(\w+)>", op.text)
            if needs := requirement_of(f"{tensor_core_opcode(op.name)}.{'.'.join(qualifiers)}"):
                yield needs

    def _survey_kernels(self, sites: list[Site]) -> None:
        """Note the kinds of the operations in each kernel that calls nothing."""
        kinds: dict[Function, set[Kind | None]] = {}
        for site in sites:
            kinds.setdefault(site.function, set()).add(site.kind)
        unseen = offsets(self._document.text, r"call(?:(?<=\bcall)\b|_in)", "inline_")
        for region, function in self._owners.items():
            whole = region and not any_between(unseen, region.start, region.end)
            if whole and function.side is Side.KERNEL and None not in kinds.get(function, {None}):
                function.operations = frozenset(filter(None, kinds[function]))

    def _owner(self, offset: int) -> Function:
        region = self._functions.around(offset)
        if region not in self._owners:
            self._owners[region] = self._function(region)
        return self._owners[region]

    def _function(self, body: Region | None) -> Function:
        source = self._document.source
        if body is None:
            return Function("module", source.span(0, 0), Side.DEVICE, emitted=True)
        start, header, _ = self._document.header(body)
        is_kernel = self._functions.is_kernel(body)
        return Function(
            name=self._functions.name(body) or ("launch" if is_kernel else "module"),
            span=source.span(start + len(header) - len(header.lstrip()), start + len(header)),
            side=Side.KERNEL if is_kernel else Side.DEVICE,
            emitted=True,
            block=self._flow.launch_bounds(body).block,
        )

    def _embedded_sites(self, op: Embedded, gaps: list[Gap]) -> list[Site]:
        found = op.read(self._flow.values, self._owner(op.start))
        if isinstance(found, Gap):
            gaps.append(found)
            return []
        guards = self._flow.guards(op.start)
        return [self._unknowns.finished(site, guards) for site in found]

    def _site(self, op: Op) -> Site | None:
        span = self._document.source.token(op.start, op.text_start - op.start)
        function = self._owner(op.start)
        known = _known(op.name)
        if known is None:
            return _unknown_op(op.name, span, function)
        lowering = self._lowering(op, known)
        if lowering is None:
            return None
        uses = self._flow.values.uses(op.text_start, op.text_start + len(op.text))
        return self._unknowns.finished(lowering.site(op, span, function, uses), self._flow.guards(op.start))

    def _lowering(self, op: Op, known: MlirOp) -> Lowering | None:
        """How an op is lowered, if it is an operation."""
        if not known.opcode:
            return None
        shape = op.name, op.generic, USE.sub("%", op.text), self._document.aliases_before(op.start)
        if shape not in self._lowerings:
            parts = take_apart(self._document, op, known)
            is_async = "async" in parts.attributes.get("kind", "async")
            self._lowerings[shape] = Lowering(self._document, op, known, parts) if is_async else None
        return self._lowerings[shape]


def _known(name: str) -> MlirOp | None:
    """An op of the catalog. Older releases had a twin of each mbarrier op for shared memory."""
    return MLIR_OPS.get(name.removesuffix(".shared") if "mbarrier" in name else name)


def _unknown_op(name: str, span: Span, function: Function) -> Site:
    cure = suggestion(name, MLIR_OPS) or "`cudabuiltins explain` lists the ops"
    flaw = Flaw("unknown-instruction", f"MLIR has no op `{name}`", cure)
    return Site(span, Spelling.MLIR, name, name, None, (), None, function, flaws=(flaw,))
