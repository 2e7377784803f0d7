"""Makes Sites of the asynchronous ops in an MLIR file."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from cudabuiltins.isa.forms import CLUSTER, CTA
from cudabuiltins.isa.mlir_ops import MLIR_OPS, OPERAND_QUALIFIERS, MlirOp
from cudabuiltins.isa.operations import Kind, Role, Space
from cudabuiltins.model.errors import suggestion
from cudabuiltins.model.expr import Expr, Storage, binary, const, convert, truth, unknown
from cudabuiltins.model.site import Bound, Flaw, Function, Gap, Reading, Side, Site, Spelling, Value
from cudabuiltins.model.source import Source, Span
from cudabuiltins.readers.instruction_site import UNTYPED, site_of_roles, stated_target
from cudabuiltins.readers.mlir.document import Document, Op, Region
from cudabuiltins.readers.mlir.memrefs import copy_flaws, tensor_flaws
from cudabuiltins.readers.mlir.parts import Parts, take_apart
from cudabuiltins.readers.mlir.types import MemRef, memref, parameters, pointer_space
from cudabuiltins.readers.mlir.values import FUNCTION, Values
from cudabuiltins.readers.template import INSTRUCTION

_FAMILY = re.compile(
    r"nv(?:gpu\.(?:device_a|mbar|tma\.)|vm\.(?:cp\.|mbar|fence\.(?:mbar|proxy(?![\w.]))))[\w.]*"
)
_ASM = re.compile(r"(?:llvm\.inline_asm|nvvm\.inline_ptx)\b.*")
_ROLES = frozenset(Role)
_MODES = {"im2col_w": "im2col::w", "im2col_w_128": "im2col::w::128"}
#: The alignment of a buffer that states none. Only its indices and its pitch are then held against it.
_ASSUMED_ALIGNMENT = 1024


class MlirReader:
    def __init__(self, source: Source) -> None:
        self._document = document = Document(source)
        self._values = Values(document)
        self._functions: dict[Region | None, Function] = {}
        stated = re.search(r"#nvvm\.target<[^>]*>", document.text)
        self.target = stated_target(document.raw[slice(*stated.span())] if stated else "")

    def read(self) -> Reading:
        document = self._document
        sites: list[Site] = []
        for match in _FAMILY.finditer(document.text):
            before = document.text[match.start() - 1 : match.start()]
            generic = before == '"' and document.text.startswith('"(', match.end())
            if generic or not re.match(r'[\w#!.<"@%]', before):
                name = f'"{match[0]}"' if generic else match[0]
                sites += self._sites(document.op_at(match.start() - generic, name))
        gaps = [
            Gap(
                span,
                "inline PTX in MLIR is not read; check the output of `emit --whole`",
                (span.file, asm.start()),
            )
            for asm in _ASM.finditer(document.text)
            if INSTRUCTION.search(document.raw[slice(*asm.span())].replace("\\0A", " ").replace("\\09", " "))
            for span in [document.source.span(*asm.span())]
        ]
        self._survey_kernels(sites)
        return Reading(sites, sites, gaps, set())

    def _survey_kernels(self, sites: list[Site]) -> None:
        kinds: dict[Function, set[Kind | None]] = {}
        for site in sites:
            kinds.setdefault(site.function, set()).add(site.kind)
        unseen = [re.compile(each) for each in (r"call(?:(?<=\bcall)\b|_in)", "inline_")]
        for region, function in self._functions.items():
            whole = region and not any(
                each.search(self._document.text, region.start, region.end) for each in unseen
            )
            if whole and function.side is Side.KERNEL and None not in kinds.get(function, {None}):
                function.company = frozenset(filter(None, kinds[function]))

    def _function(self, offset: int) -> Function:
        regions = filter(None, self._document.enclosing(offset))
        region = next((each for each in regions if FUNCTION.search(self._values.header(each)[1])), None)
        if region not in self._functions:
            start, header = self._values.header(region) if region else (0, "")
            after = self._document.text[region.end : region.end + 2000].partition("\n")[0] if region else ""
            name = re.search(r'@([\w$.]+)|sym_name = "([\w.]+)"', header + after)
            kernel = re.search(r"gpu\.launch|(?<![@\w%\"])kernel\b", header + after)
            span = self._document.source.span(start + len(header) - len(header.lstrip()), start + len(header))
            label = name[1] or name[2] if name else "launch" if kernel else "module"
            self._functions[region] = Function(
                label, span, Side.KERNEL if kernel else Side.DEVICE, emitted=True
            )
        return self._functions[region]

    def _sites(self, op: Op) -> Iterator[Site]:
        span = self._document.source.span(op.start, op.start + len(op.name) + 2 * op.generic)
        function = self._function(op.start)
        known = MLIR_OPS.get(op.name) or MLIR_OPS.get(
            op.name.removesuffix(".shared") if "mbarrier" in op.name else ""
        )
        if known is None:
            cure = suggestion(op.name, MLIR_OPS) or "`cudabuiltins explain` lists the ops"
            flaw = Flaw("unknown-instruction", f"MLIR has no op `{op.name}`", cure)
            yield Site(span, Spelling.MLIR, op.name, op.name, None, (), None, function, flaws=(flaw,))
        elif known.opcode:
            parts = take_apart(self._document, op, known)
            if "async" in parts.attributes.get("kind", "async"):
                site = _Lowering(self._document, self._values, op, known, parts, span).site(function)
                written = " ".join(f"{op.name}{op.text.partition(' : ')[0]}".split())
                yield site._replace(name=op.name, text=written)


class _Lowering:
    """One op's operands and attributes, as those of its instruction."""

    def __init__(
        self, document: Document, values: Values, op: Op, known: MlirOp, parts: Parts, span: Span
    ) -> None:
        self._document, self._op, self._known, self._parts, self._span = document, op, known, parts, span
        self._values = values
        self._operands = {
            name: [
                Value(text, document.source.span(at, at + len(text)), UNTYPED, values.of(text, at))
                for text, at in uses
            ]
            for name, uses in parts.values.items()
        }
        self._flaws = list(self._misspelt_attributes())
        self._bounds: list[Bound] = []

    def site(self, function: Function) -> Site:
        operands = self._operands
        opcode = self._copy() if self._known.opcode == "cp.async" else self._opcode()
        roles = {Role(name): values for name, values in operands.items() if name in _ROLES}
        site = site_of_roles(opcode, roles, self._span, Spelling.MLIR, function)
        guards = (
            *self._values.guards(self._op.start),
            *(truth(each.expr) for each in operands.get("predicate", ())),
        )
        return site._replace(guards=guards, flaws=(*self._flaws, *site.flaws), bounds=tuple(self._bounds))

    def _misspelt_attributes(self) -> Iterator[Flaw]:
        known = {name.lower(): name for name in self._known.attributes.split()}
        for name in self._parts.attributes:
            near = get_close_matches(name.lower(), known, 1, 0.7) if name not in known.values() else ()
            if near and "." not in name:
                message = f"`{self._op.name}` has no attribute `{name}`, so MLIR ignores it"
                yield Flaw("misspelt-attribute", message, f"write `{known[near[0]]}`")

    def _word(self, attribute: str) -> str:
        """The last word of an attribute, such as `cg` in `#nvvm<load_cache_modifier cg>`."""
        words = re.findall(r"-?\w+", self._parts.attributes.get(attribute, "").partition(" : ")[0])
        return words[-1] if words and words[-1] != "false" else ""

    def _number(self, attribute: str, default: int | None = None) -> int:
        word = self._word(attribute)
        if re.fullmatch(r"-?(?:\d{1,19}|0x[0-9a-fA-F]{1,16})", word):
            return int(word, 16 if "x" in word else 10)
        if word or default is None:
            raise self._document.fault(self._op.start, f"`{self._op.name}` needs a number for `{attribute}`")
        return default

    def _set(self, role: Role, number: int) -> None:
        self._operands[role] = [Value(str(number), self._span, UNTYPED, const(number))]

    def _memref(self, name: str) -> MemRef:
        found = memref(self._parts.types.get(name, ""))
        if found is None:
            raise self._document.fault(self._op.start, f"expected a ranked memref as the type of `{name}`")
        return found

    def _copy(self) -> str:
        if self._known.name.startswith("nvvm"):
            self._set(Role.SIZE, self._number("size"))
            self._check_spaces(dst=Space.SHARED, src=Space.GLOBAL)
            if self._parts.types.get("src_size", "i32") != "i32":
                message = f"`src_size` is '{self._parts.types['src_size']}', but the intrinsic takes an `i32`"
                self._flaws.append(Flaw("invalid-src-size-type", message, "convert it to `i32`"))
            return f"cp.async.{self._word('modifier')}.shared.global"
        src, dst, elements = self._memref("src"), self._memref("dst"), self._number("dstElements")
        indices = [self._operands.get(name, []) for name in ("src_index", "dst_index")]
        self._flaws += copy_flaws(src, dst, (len(indices[0]), len(indices[1])), elements)
        self._address(Role.SRC, src, indices[0])
        self._address(Role.DST, dst, indices[1])
        self._set(Role.SIZE, elements * dst.bits // 8)
        for count in self._operands.get("src_elements", ()):
            whole = binary("mul", count.expr, const(dst.bits // 8))
            size = (
                whole
                if dst.bits % 8 == 0
                else binary("shr", binary("mul", count.expr, const(dst.bits)), const(3))
            )
            text = f"({dst.bits} * {count.text}) >> 3" if size.constant is None else str(size.constant)
            self._operands[Role.SRC_SIZE] = [count._replace(text=text, expr=size, elements=(count, dst.bits))]
        return f"cp.async.{'cg' if self._word('bypassL1') else 'ca'}.shared.global"

    def _address(self, role: Role, buffer: MemRef, indices: list[Value]) -> None:
        [value] = self._operands[role]
        op = self._document.definition(value.text, self._op.start)
        space = buffer.space or Space.CONSTANT
        if space is Space.GENERIC:
            space = Space.LOCAL if op and op.name == "memref.alloca" else Space.GLOBAL
        stated = re.search(r"alignment = (\d{1,9})", op.text) if op else None
        span = self._document.source.span(op.start, op.start + len(op.name)) if op else value.span
        storage = Storage(
            value.text, space, buffer.size, int(stated[1]) if stated else _ASSUMED_ALIGNMENT, span
        )
        offset = unknown() if buffer.offset is None else const(buffer.offset)
        for index, stride, length in zip(indices, buffer.strides, buffer.shape, strict=False):
            offset = binary(
                "add", offset, binary("mul", index.expr, unknown() if stride is None else const(stride))
            )
            self._bounds += [] if length is None else [Bound(role, index, length)]
        # MLIR steps a whole byte for each element, however narrow.
        address = binary(
            "add", Expr("object", data=storage), binary("mul", offset, const(max(buffer.bits // 8, 1)))
        )
        self._operands[role] = [value._replace(expr=convert(address, space))]

    def _check_spaces(self, **wanted: Space) -> None:
        for name, space in wanted.items():
            if (given := self._parts.types.get(name)) and pointer_space(given) is not space:
                message = f"`{name}` must be a pointer to {space} memory, but is '{given}'"
                cure = "pass the operands in order, or convert it with `llvm.addrspacecast`"
                self._flaws.append(Flaw("wrong-address-space", message, cure, self._operands[name][0]))

    def _opcode(self) -> str:
        opcode, operands = self._known.opcode, self._operands
        words = [qualifier for name, qualifier in OPERAND_QUALIFIERS.items() if name in operands]
        if opcode.endswith("wait_group"):
            name = self._known.attributes.split()[0]
            self._set(Role.PENDING, self._number(name, 0 if name == "numGroups" else None))
            words += ["read"] * bool(self._word("read"))
        elif "tensormap" in opcode:
            self._set(Role.MAP_SIZE, 128)
        elif opcode == "fence.proxy.async":
            space = {"cta": CTA, "cluster": CLUSTER}.get(self._word("space"))
            words += [space] if space else ["global"] * (self._word("kind") == "global")
        elif "mbarrier." in opcode:
            words = self._barrier_words()
        elif ".tensor" in opcode:
            words += self._tensor_words()
        near = (
            self._known.name == "nvvm.cp.async.bulk.shared.cluster.global"
            and pointer_space(self._parts.types["dst"]) is Space.SHARED
        )
        return ".".join([opcode.replace(CLUSTER, CTA) if near or self._word("isCTAOnly") else opcode, *words])

    def _barrier_words(self) -> list[str]:
        given = self._parts.types.get("barrier", "")
        self._barrier_bounds()
        space = Space.SHARED if self._known.name.startswith("nvgpu") else pointer_space(given)
        words = []
        if self._parts.types.get("state") == "i32":
            words, self._operands[Role.PARITY] = ["parity"], self._operands.pop(Role.STATE)
        if self._word("relaxed") or self._word("scope") == "cluster":
            relaxed = self._word("relaxed") or self._known.opcode in (
                "mbarrier.expect_tx",
                "mbarrier.complete_tx",
            )
            words += ["relaxed" if relaxed else "acquire" if "wait" in self._known.opcode else "release"]
            words += [self._word("scope") or "cta"]
        if space is Space.GLOBAL:
            self._check_spaces(barrier=Space.SHARED)
        return [
            *words,
            *["noinc"] * bool(self._word("noinc")),
            *[str(space)] * (space in (Space.SHARED, Space.CLUSTER)),
            "b64",
        ]

    def _barrier_bounds(self) -> None:
        count = parameters(self._parts.types.get("barrier", "")).get("num_barriers", "1")
        for slot in self._operands.get("slot", ()) if count.isdecimal() else ():
            self._bounds.append(Bound(Role.BARRIER, slot, int(count[:9])))

    def _tensor_words(self) -> list[str]:
        count = len(self._operands.get("coordinate", ()))
        if self._known.name.startswith("nvgpu"):
            role = Role.DST if Role.DST in self._operands else Role.SRC
            buffer = self._memref(role)
            self._flaws += tensor_flaws(self._parts.types.get("tensor_map", ""), buffer, count)
            self._address(role, buffer, [])
            self._barrier_bounds()
            return [f"{min(max(count, 1), 5)}d"]
        mode = self._word("mode") or ("im2col" if "im2col" in self._operands else "tile")
        mode = _MODES.get(mode, mode.replace("tile_", "tile::"))
        mode += "_no_offs" * (mode == "im2col" and Role.SRC in self._operands)
        pair = [f"cta_group::{self._word('group')[-1]}"] if self._word("group") else []
        return [
            f"{2 if '::' in mode and 'tile' in mode else count}d",
            mode,
            *pair,
            *filter(None, [self._word("redKind")]),
        ]
