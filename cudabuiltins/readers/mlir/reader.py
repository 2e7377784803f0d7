"""Makes Sites of the asynchronous ops in an MLIR file."""

import re
from collections.abc import Iterator

from cudabuiltins.isa.mlir_ops import MLIR_OPS, MlirOp, tensor_core_opcode
from cudabuiltins.isa.operations import Kind
from cudabuiltins.isa.targets import Requirement
from cudabuiltins.isa.tensor_cores import requirement_of
from cudabuiltins.model.errors import suggestion
from cudabuiltins.model.site import (
    Definition,
    Flaw,
    Frame,
    Function,
    Gap,
    Reading,
    Side,
    Site,
    Spelling,
    Unshown,
)
from cudabuiltins.model.source import Source, Span
from cudabuiltins.readers.common.newer import is_misspelt, newer
from cudabuiltins.readers.common.scanning import any_between, matches, offsets
from cudabuiltins.readers.common.stated_target import stated_target
from cudabuiltins.readers.common.unknowns import Unknowns
from cudabuiltins.readers.mlir.barrier_groups import Placed, group_flaws
from cudabuiltins.readers.mlir.document import Document, Op, Region
from cudabuiltins.readers.mlir.embedded import Embedded, embedded_in
from cudabuiltins.readers.mlir.flow import Flow
from cudabuiltins.readers.mlir.functions import Functions
from cudabuiltins.readers.mlir.lowering import Lowering
from cudabuiltins.readers.mlir.memrefs import encoding_flaws
from cudabuiltins.readers.mlir.parts import UnknownSyntax, take_apart
from cudabuiltins.readers.mlir.tokens import USE, VALUE

_FAMILY = (
    r"nv(?:gpu\.(?:device_a|mbar|tma\.)|vm\.(?:cp\.|mbar|fence\.(?:mbar|proxy|sync_)|cluster\.|prefetch\b"
    r"|(?:st|red)\.async|multimem\.cp))[\w.]*"
)
_TENSOR_CORES = (
    r"nvgpu\.warpgroup\.[\w.]*",
    r"nvvm\.wgmma\.[\w.]*",
    r"nvvm\.t(?:cgen05|ensormap)\.[\w.]*",
    r"nvvm\.setmaxreg\w*",
)
_RESULT = re.compile(rf"({VALUE})\s*=\s*\Z")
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
        self._gaps: list[Gap] = []
        stated = next(matches(document.text, r"#nvvm\.target<[^>]*>"), None)
        self.target = stated_target(document.raw[slice(*stated.span())] if stated else "")

    def read(self) -> Reading:
        placed = [Placed(site, op.start) for op in self._ops(_FAMILY) if (site := self._site(op))]
        on_groups = [each for each in placed if each.site.name.startswith(("nvgpu.mbarrier", "nvgpu.tma"))]
        flaws = {id(site): flaw for site, flaw in group_flaws(self._document, on_groups)}
        sites = [_with_flaw(site, flaws.get(id(site))) for site, _ in placed]
        for op in self._embedded:
            if op.is_operation:
                sites += self._embedded_sites(op)
        if self._embedded:
            sites.sort(key=lambda site: site.span)
        self._survey_kernels(sites)
        requirements = frozenset(needs for _, needs in self._tensor_cores())
        return Reading(
            sites, sites, self._gaps, set(), requirements, self._calls, self._definitions, self._unshown
        )

    def _definitions(self) -> Iterator[Definition]:
        """The functions that a preview may have something to say about."""
        callees = self._flow.graph.callees()
        offsets = [*(at for at, _ in self._tensor_cores()), *(gap.key[1] for gap in self._gaps if gap.key)]
        for body in filter(None, {*self._owners, *callees, *map(self._functions.around, offsets)}):
            start, header, _ = self._document.header(body)
            start += len(header) - len(header.lstrip())
            yield Definition.between(body, self._document.source, start, body.end, callees.get(body, ()))

    def _unshown(self) -> Iterator[Unshown]:
        offsets = sorted((at for at, _ in self._tensor_cores()), reverse=True)
        first = {self._functions.around(at): at for at in offsets}
        return (Unshown(self._document.source.span(at, at + 1)) for at in first.values())

    def _calls(self) -> Iterator[Frame]:
        for call, callee in self._flow.graph.calls_leading_to(filter(None, self._owners)):
            span = self._document.source.span(call.place, call.place + 1)
            enclosures = self._flow.enclosures(call.place)
            yield Frame(span, self._owner(call.place), self._owner_of(callee), False, enclosures)

    def _ops(self, *names: str) -> Iterator[Op]:
        """The ops whose names fit some patterns, and not the types and attributes that are named alike."""
        text = self._document.text
        for match in matches(text, *names):
            before = text[match.start() - 1 : match.start()]
            if before == '"' and text.startswith('"(', match.end()):
                yield self._document.op_at(match.start() - 1, f'"{match[0]}"')
            elif not (before.isalnum() or before in _NOT_BEFORE_AN_OP):
                yield self._document.op_at(match.start(), match[0])

    def _tensor_cores(self) -> Iterator[tuple[int, Requirement]]:
        """Where each op for tensor cores stands, and what it needs."""
        for embedded in self._embedded:
            yield from ((embedded.start, needs) for needs in embedded.requirements)
        for op in self._ops(*_TENSOR_CORES):
            qualifiers = re.findall(r"<(\w+)>", op.text)
            if needs := requirement_of(f"{tensor_core_opcode(op.name)}.{'.'.join(qualifiers)}"):
                yield op.start, needs

    def _survey_kernels(self, sites: list[Site]) -> None:
        """Note the kinds of the operations in each kernel that calls nothing."""
        kinds: dict[Function, set[Kind | None]] = {}
        for site in sites:
            kinds.setdefault(site.function, set()).add(site.kind)
        unseen = offsets(self._document.text, r"call(?:(?<=\bcall)\b|_in)", "inline_")
        unseen = sorted([*unseen, *(gap.key[1] for gap in self._gaps if gap.key)])
        for region, function in self._owners.items():
            whole = region and not any_between(unseen, region.start, region.end)
            if whole and function.side is Side.KERNEL and None not in kinds.get(function, {None}):
                function.operations = frozenset(filter(None, kinds[function]))

    def _owner(self, offset: int) -> Function:
        return self._owner_of(self._functions.around(offset))

    def _owner_of(self, region: Region | None) -> Function:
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

    def _embedded_sites(self, op: Embedded) -> list[Site]:
        found = op.read(self._flow.values, self._owner(op.start))
        if isinstance(found, Gap):
            self._gaps.append(found)
            return []
        return [self._finished(site, op.start) for site in found]

    def _finished(self, site: Site, offset: int) -> Site:
        return self._unknowns.finished(site, self._flow.guards(offset), self._flow.enclosures(offset))

    def _site(self, op: Op) -> Site | None:
        span = self._document.source.token(op.start, op.text_start - op.start)
        function = self._owner(op.start)
        known = _known(op.name)
        if known is None and is_misspelt(op.name, MLIR_OPS):
            return _flawed(op, span, function, [_misspelt(op.name)])
        try:
            if known is None:
                raise UnknownSyntax(newer("op", op.name), may_be_newer=True)
            if op.name == "nvgpu.tma.create.descriptor":
                return _flawed(op, span, function, list(self._encoding_flaws(op, known)))
            lowering = self._lowering(op, known)
        except UnknownSyntax as problem:
            self._gaps.append(Gap(span, str(problem), (span.file, op.start), not problem.may_be_newer))
            return None
        if lowering is None:
            return None
        return self._finished(
            lowering.site(op, span, function, self._flow.values, self._document.source), op.start
        )

    def _encoding_flaws(self, op: Op, known: MlirOp) -> Iterator[Flaw]:
        parts = take_apart(self._document, op, known)
        uses = self._flow.values.uses(op.text_start, op.text_start + len(op.text))
        lengths = [uses[at].expr.constant for at in parts.values.get("box", ())]
        result = _RESULT.search(self._document.text, max(op.start - 200, 0), op.start)
        is_used = bool(result and self._document.count_uses(result[1], op.start))
        return encoding_flaws(parts.result, lengths, is_used)

    def _lowering(self, op: Op, known: MlirOp) -> Lowering | None:
        """How an op is lowered, if it is an operation."""
        if not known.opcode:
            return None
        shape = op.name, op.generic, USE.sub("%", op.text), self._document.aliases_before(op.start)
        if shape not in self._lowerings:
            is_operation = op.name != "nvvm.prefetch" or re.search(r"(?<![\w%])tensormap\b", op.text)
            parts = take_apart(self._document, op, known) if is_operation else None
            self._lowerings[shape] = Lowering(op, known, parts) if parts else None
        return self._lowerings[shape]


def _known(name: str) -> MlirOp | None:
    """An op of the catalog. Older releases had a twin of each mbarrier op for shared memory."""
    return MLIR_OPS.get(name.removesuffix(".shared") if "mbarrier" in name else name)


def _misspelt(name: str) -> Flaw:
    cure = suggestion(name, MLIR_OPS) or "`cudabuiltins explain` lists the ops"
    return Flaw("unknown-instruction", f"MLIR has no op `{name}`", cure)


def _flawed(op: Op, span: Span, function: Function, flaws: list[Flaw]) -> Site | None:
    """The site of an op that becomes no instruction, and so is one only if it has a flaw."""
    site = Site(span, Spelling.MLIR, op.name, op.name, None, (), None, function, flaws=tuple(flaws))
    return site if flaws else None


def _with_flaw(site: Site, flaw: Flaw | None) -> Site:
    return site._replace(flaws=(*site.flaws, flaw)) if flaw else site
