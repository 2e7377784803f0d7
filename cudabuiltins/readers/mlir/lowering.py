"""Lowers an MLIR op to its instruction."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from cudabuiltins.isa.forms import CLUSTER, CTA
from cudabuiltins.isa.mlir_ops import OPERAND_QUALIFIERS, MlirOp
from cudabuiltins.isa.operations import Role, Space
from cudabuiltins.model.expr import Expr, Storage, binary, const, convert, truth, unknown
from cudabuiltins.model.site import Bound, Flaw, Function, Site, Spelling, Value
from cudabuiltins.model.source import Span
from cudabuiltins.readers.common.instruction_site import UNTYPED
from cudabuiltins.readers.common.role_site import site_of_roles
from cudabuiltins.readers.mlir.document import Document, Op
from cudabuiltins.readers.mlir.memrefs import copy_flaws, tensor_flaws
from cudabuiltins.readers.mlir.parts import Parts
from cudabuiltins.readers.mlir.types import MemRef, memref, parameters, pointer_space
from cudabuiltins.readers.mlir.values import Values

_ROLES = frozenset(Role)
_MODES = {"im2col_w": "im2col::w", "im2col_w_128": "im2col::w::128"}
#: The alignment of a buffer that states none. Only its indices and its pitch are then held against it.
_ASSUMED_ALIGNMENT = 1024


class Lowering:
    """It is worked out from one op, and serves all that differ from it only in the names of their values."""

    def __init__(self, document: Document, op: Op, known: MlirOp, parts: Parts) -> None:
        self._document, self._op, self._known, self._parts = document, op, known, parts
        self._operands = dict(parts.values)
        #: Each with the place of the value that it is about.
        self._flaws: list[tuple[Flaw, int | None]] = [(each, None) for each in self._misspelt_attributes()]
        self._numbers: dict[Role, int] = {}
        self._buffers: list[tuple[Role, MemRef, range]] = []
        self._barriers: int | None = None
        self._element_bits = 0
        self._instruction = self._copy() if known.opcode == "cp.async" else self._opcode()
        self._roles = [(Role(name), places) for name, places in self._operands.items() if name in _ROLES]

    def site(self, op: Op, span: Span, function: Function, values: Values) -> Site:
        start = op.start + len(op.name) + 2 * op.generic
        uses = values.uses(start, start + len(op.text))
        roles = {role: uses[places.start : places.stop] for role, places in self._roles}
        for role, number in self._numbers.items():
            roles[role] = [Value(str(number), span, UNTYPED, const(number))]
        bounds: list[Bound] = []
        for role, buffer, places in self._buffers:
            indices = uses[places.start : places.stop]
            roles[role] = [self._address(roles[role][0], buffer, indices, op)]
            bounds += [
                Bound(role, at, length)
                for at, length in zip(indices, buffer.shape, strict=False)
                if length is not None
            ]
        operands = self._operands
        if self._barriers is not None:
            bounds += [Bound(Role.BARRIER, uses[at], self._barriers) for at in operands.get("slot", ())]
        for at in operands.get("src_elements", ()):
            roles[Role.SRC_SIZE] = [_in_bytes(uses[at], self._element_bits)]
        site = site_of_roles(self._instruction, roles, span, Spelling.MLIR, function)
        guards = values.guards(op.start)
        for at in operands.get("predicate", ()):
            guards += (truth(uses[at].expr),)
        flaws = [flaw if at is None else flaw._replace(value=uses[at]) for flaw, at in self._flaws]
        written = " ".join(f"{op.name}{op.text.partition(' : ')[0]}".split())
        return site._replace(
            name=op.name, guards=guards, flaws=(*flaws, *site.flaws), text=written, bounds=tuple(bounds)
        )

    def _address(self, value: Value, buffer: MemRef, indices: list[Value], user: Op) -> Value:
        definition = self._document.definition(value.text, user.start)
        op = self._document.op_of(definition) if definition else None
        space = buffer.space or Space.CONSTANT
        if space is Space.GENERIC:
            space = Space.LOCAL if op and op.name == "memref.alloca" else Space.GLOBAL
        stated = re.search(r"alignment = (\d{1,9})", op.text) if op else None
        span = self._document.source.token(op.start, len(op.name)) if op else value.span
        storage = Storage(
            value.text, space, buffer.size, int(stated[1]) if stated else _ASSUMED_ALIGNMENT, span
        )
        offset = unknown() if buffer.offset is None else const(buffer.offset)
        for index, stride in zip(indices, buffer.strides, strict=False):
            offset = binary(
                "add", offset, binary("mul", index.expr, unknown() if stride is None else const(stride))
            )
        # MLIR steps a whole byte for each element, however narrow.
        address = binary(
            "add", Expr("object", (), storage), binary("mul", offset, const(buffer.bits // 8 or 1))
        )
        return Value(value.text, value.span, UNTYPED, convert(address, space))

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

    def _memref(self, name: str) -> MemRef:
        found = memref(self._parts.types.get(name, ""))
        if found is None:
            raise self._document.fault(self._op.start, f"expected a ranked memref as the type of `{name}`")
        return found

    def _copy(self) -> str:
        if self._known.name.startswith("nvvm"):
            self._numbers[Role.SIZE] = self._number("size")
            self._check_spaces(dst=Space.SHARED, src=Space.GLOBAL)
            if self._parts.types.get("src_size", "i32") != "i32":
                message = f"`src_size` is '{self._parts.types['src_size']}', but the intrinsic takes an `i32`"
                self._flaws.append((Flaw("invalid-src-size-type", message, "convert it to `i32`"), None))
            return f"cp.async.{self._word('modifier')}.shared.global"
        src, dst, elements = self._memref("src"), self._memref("dst"), self._number("dstElements")
        indices = [self._operands.get(name, range(0)) for name in ("src_index", "dst_index")]
        self._flaws += (
            (each, None) for each in copy_flaws(src, dst, (len(indices[0]), len(indices[1])), elements)
        )
        self._buffers = [(Role.SRC, src, indices[0]), (Role.DST, dst, indices[1])]
        self._numbers[Role.SIZE], self._element_bits = elements * dst.bits // 8, dst.bits
        return f"cp.async.{'cg' if self._word('bypassL1') else 'ca'}.shared.global"

    def _check_spaces(self, **wanted: Space) -> None:
        for name, space in wanted.items():
            if (given := self._parts.types.get(name)) and pointer_space(given) is not space:
                message = f"`{name}` must be a pointer to {space} memory, but is '{given}'"
                cure = "pass the operands in order, or convert it with `llvm.addrspacecast`"
                self._flaws.append((Flaw("wrong-address-space", message, cure), self._operands[name][0]))

    def _opcode(self) -> str:
        opcode, operands = self._known.opcode, self._operands
        words = [qualifier for name, qualifier in OPERAND_QUALIFIERS.items() if name in operands]
        if opcode.endswith("wait_group"):
            name = self._known.attributes.split()[0]
            self._numbers[Role.PENDING] = self._number(name, 0 if name == "numGroups" else None)
            words += ["read"] * bool(self._word("read"))
        elif "tensormap" in opcode:
            self._numbers[Role.MAP_SIZE] = 128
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
        self._count_barriers()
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

    def _count_barriers(self) -> None:
        count = parameters(self._parts.types.get("barrier", "")).get("num_barriers", "1")
        self._barriers = int(count[:9]) if count.isdecimal() else None

    def _tensor_words(self) -> list[str]:
        count = len(self._operands.get("coordinate", ()))
        if self._known.name.startswith("nvgpu"):
            role = Role.DST if Role.DST in self._operands else Role.SRC
            buffer = self._memref(role)
            flaws = tensor_flaws(self._parts.types.get("tensor_map", ""), buffer, count)
            self._flaws += ((each, None) for each in flaws)
            self._buffers = [(role, buffer, range(0))]
            self._count_barriers()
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


def _in_bytes(count: Value, bits: int) -> Value:
    if bits % 8:
        size = binary("shr", binary("mul", count.expr, const(bits)), const(3))
    else:
        size = binary("mul", count.expr, const(bits // 8))
    text = f"({bits} * {count.text}) >> 3" if size.constant is None else str(size.constant)
    return Value(text, count.span, UNTYPED, size, elements=(count, bits))
