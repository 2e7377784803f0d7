"""Lowers an MLIR op to its instruction."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import NamedTuple

from cudabuiltins.isa.forms import CLUSTER, CTA
from cudabuiltins.isa.mlir_ops import OPERAND_QUALIFIERS, MlirOp
from cudabuiltins.isa.operations import Role, Space
from cudabuiltins.model.expr import binary, const, convert, truth
from cudabuiltins.model.site import Bound, Flaw, Function, Indexed, Site, Spelling, Subscript, Value, literal
from cudabuiltins.model.source import Edit, Source, Span
from cudabuiltins.readers.common.instruction_site import UNTYPED
from cudabuiltins.readers.common.role_site import site_of_roles
from cudabuiltins.readers.mlir.buffers import Buffers, Start, in_bytes
from cudabuiltins.readers.mlir.document import Op
from cudabuiltins.readers.mlir.memrefs import box_of, copy_flaws, tensor_flaws
from cudabuiltins.readers.mlir.parts import Parts, UnknownSyntax
from cudabuiltins.readers.mlir.qualifiers import (
    barrier_qualifiers,
    dropped_by_predicate,
    fence_opcode,
    prefetch_opcode,
    tensor_qualifiers,
)
from cudabuiltins.readers.mlir.types import MemRef, memref, parameters, pointer_space, space_named
from cudabuiltins.readers.mlir.values import Values
from cudabuiltins.readers.mlir.verifier import op_flaws, operand_flaws

_ROLES = frozenset(Role)
_BARRIER_BYTES = 8


class _Buffer(NamedTuple):
    """An operand that is a memref."""

    role: Role
    type: MemRef
    indices: range  # their places among the op's values


class Lowering:
    """How one op is lowered. It serves all that differ from that op only in the names of their values."""

    def __init__(self, op: Op, known: MlirOp, parts: Parts) -> None:
        self._op = op
        self._known = known
        dropped = dropped_by_predicate(parts)
        self._parts = parts._replace(
            attributes={name: text for name, text in parts.attributes.items() if name not in dropped}
        )
        self._operands = dict(parts.values)
        #: Each flaw, with the place of the value that it is about.
        self._flaws: list[tuple[Flaw, int | None]] = []
        #: The wrong and the right name of an attribute, by the message of its flaw.
        self._respellings: dict[str, tuple[str, str]] = {}
        self._ignored = list(dropped)
        self._sort_attributes()
        self._verify(parts)
        #: The operands of the instruction that attributes give.
        self._numbers: dict[Role, int] = {}
        self._buffers: list[_Buffer] = []
        self._element_bits = self._box_bytes = 0
        self._casts_barrier = False
        self._instruction = self._copy() if known.opcode == "cp.async" else self._opcode()
        self._roles = [(Role(name), places) for name, places in self._operands.items() if name in _ROLES]
        self._limits = list(self._index_limits())

    def site(self, op: Op, span: Span, function: Function, values: Values, source: Source) -> Site:
        """Make the Site of an op. Its only guard is its own predicate."""
        uses = values.uses(op.text_start, op.text_start + len(op.text))
        roles = self._values(op, span, uses, values.buffers)
        site = site_of_roles(self._instruction, roles, span, Spelling.MLIR, function)
        predicate = next((uses[at] for at in self._operands.get("predicate", ())), None)
        flaws = [flaw if at is None else flaw._replace(value=uses[at]) for flaw, at in self._flaws]
        flaws = [self._with_cure(flaw, op, source) for flaw in flaws]
        is_refused = any(flaw.rule == "invalid-op" for flaw in flaws)  # That explains any flaw of its PTX.
        return site._replace(
            name=op.name,
            guards=(truth(predicate.expr),) if predicate else (),
            flaws=(*flaws, *(() if is_refused else site.flaws)),
            text=" ".join(f"{op.name}{op.text.partition(' : ')[0]}".split()),
            bounds=tuple([Bound(role, uses[at], length) for role, at, length in self._limits]),
            box_bytes=self._box_bytes,
            predicate=predicate,
            retries=self._known.loops,
            ignored=tuple(self._ignored),
        )

    def _values(self, op: Op, span: Span, uses: list[Value], buffers: Buffers) -> dict[Role, list[Value]]:
        values = {role: uses[places.start : places.stop] for role, places in self._roles}
        for role, number in self._numbers.items():
            values[role] = [literal(number, span, UNTYPED)]
        for role, buffer, places in self._buffers:
            [whole] = values[role]
            start = buffers.start(whole.text, buffer, op.start, whole.span)
            values[role] = [_element(whole, buffer, start, uses[places.start : places.stop])]
        for at in self._operands.get("src_elements", ()):
            values[Role.SRC_SIZE] = [_in_bytes(uses[at], self._element_bits)]
        if self._casts_barrier:
            values[Role.BARRIER] = [
                each._replace(expr=convert(each.expr, Space.SHARED)) for each in values[Role.BARRIER]
            ]
        for at in self._operands.get("slot", ()):
            [group] = values[Role.BARRIER]
            slot = Subscript(uses[at], literal(_BARRIER_BYTES, span, UNTYPED))
            values[Role.BARRIER] = [group._replace(indexed=Indexed(group, (slot,)))]
        return values

    def _index_limits(self) -> Iterator[tuple[Role, int, int]]:
        """Each index whose dimension is static: its operand, its place and that length."""
        for role, buffer, places in self._buffers:
            for at, length in zip(places, buffer.shape, strict=False):
                if length is not None:
                    yield role, at, length
        barriers = parameters(self._parts.types.get("barrier", "")).get("num_barriers", "1")
        if barriers.isdecimal():
            yield from ((Role.BARRIER, at, int(barriers[:9])) for at in self._operands.get("slot", ()))

    def _add_flaws(self, flaws: Iterable[Flaw]) -> None:
        self._flaws += ((flaw, None) for flaw in flaws)

    def _sort_attributes(self) -> None:
        """Note each attribute that the op does not have. One with a dialect's prefix is not its own."""
        known = {name.lower(): name for name in self._known.attributes.split()}
        for name in self._parts.attributes:
            if name in known.values() or "." in name:
                continue
            self._ignored.append(name)
            for near in get_close_matches(name.lower(), known, n=1, cutoff=0.7):
                message = f"`{self._op.name}` has no attribute `{name}`, so MLIR ignores it"
                flaw = Flaw("misspelt-attribute", message, f"write `{known[near]}`")
                self._add_flaws([flaw])
                if _letters(name) == _letters(near) and known[near] not in self._parts.attributes:
                    self._respellings[flaw.message] = name, known[near]

    def _with_cure(self, flaw: Flaw, op: Op, source: Source) -> Flaw:
        """Add the edit for an attribute that is wrong only in its capitals and underscores."""
        if flaw.message not in self._respellings:
            return flaw
        wrong, right = self._respellings[flaw.message]
        places = list(re.finditer(rf"[{{,]\s*({re.escape(wrong)})\s*[=,}}]", op.text))
        if len(places) != 1:
            return flaw
        span = source.token(op.text_start + places[0].start(1), len(wrong))
        return flaw._replace(edit=Edit(span, wrong, right))

    def _verify(self, parts: Parts) -> None:
        if self._known.name.startswith("nvvm"):
            typed = operand_flaws(self._known, parts)
            self._flaws += ((flaw, self._operands[name][0]) for flaw, name in typed)
            self._add_flaws(op_flaws(self._known, parts))
            return
        space = parameters(parts.types.get("barrier", "")).get("memorySpace")
        if space and space_named(space) is not Space.SHARED:
            message = f"an mbarrier must be in shared memory, but this group is in `{space}`"
            cure = "write `memorySpace = #gpu.address_space<workgroup>`"
            self._add_flaws([Flaw("wrong-address-space", message, cure)])

    def _number(self, attribute: str, default: int | None = None) -> int:
        word = self._parts.word(attribute)
        if re.fullmatch(r"-?(?:\d{1,19}|0x[0-9a-fA-F]{1,16})", word):
            return int(word, 16 if "x" in word else 10)
        if word or default is None:
            raise UnknownSyntax(f"`{self._op.name}` needs a number for `{attribute}`")
        return default

    def _memref(self, name: str) -> MemRef:
        found = memref(self._parts.types.get(name, ""))
        if found is None:
            raise UnknownSyntax(f"the type of `{name}` is no ranked memref")
        return found

    def _copy(self) -> str:
        cache = self._pointer_copy() if self._known.name.startswith("nvvm") else self._memref_copy()
        return f"cp.async.{cache}.shared.global"

    def _pointer_copy(self) -> str:
        self._numbers[Role.SIZE] = self._number("size")
        return self._parts.word("modifier")

    def _memref_copy(self) -> str:
        src = _Buffer(Role.SRC, self._memref("src"), self._operands.get("src_index", range(0)))
        dst = _Buffer(Role.DST, self._memref("dst"), self._operands.get("dst_index", range(0)))
        elements = self._number("dstElements")
        self._add_flaws(copy_flaws(src.type, dst.type, (len(src.indices), len(dst.indices)), elements))
        self._buffers = [src, dst]
        self._element_bits = dst.type.bits
        self._numbers[Role.SIZE] = elements * dst.type.bits // 8
        return "cg" if self._parts.word("bypassL1") else "ca"

    def _opcode(self) -> str:
        name, opcode = self._known.name, self._known.opcode
        if name == "nvgpu.tma.fence.descriptor":
            self._numbers[Role.MAP_SIZE] = 128
        if opcode.startswith(("fence", "barrier")):
            return fence_opcode(name, opcode, self._parts)
        if name == "nvvm.prefetch":
            return prefetch_opcode(self._parts, pointer_space(self._parts.types["tensor_map"]))
        words = [qualifier for name, qualifier in OPERAND_QUALIFIERS.items() if name in self._operands]
        if opcode.endswith("wait_group"):
            words += self._wait_words()
        elif "mbarrier." in opcode:
            words += self._barrier_words()
        elif ".tensor." in opcode:
            words += self._tensor_words()
        if self._stays_in_block():
            opcode = opcode.replace(CLUSTER, CTA)
        return ".".join([opcode, *words])

    def _stays_in_block(self) -> bool:
        """Whether a load that is named for the cluster's memory writes to its own block's."""
        if self._parts.word("isCTAOnly"):
            return True
        is_bulk_load = self._known.name == "nvvm.cp.async.bulk.shared.cluster.global"
        return is_bulk_load and pointer_space(self._parts.types["dst"]) is Space.SHARED

    def _wait_words(self) -> list[str]:
        name = self._known.attributes.split()[0]
        self._numbers[Role.PENDING] = self._number(name, default=0 if name == "numGroups" else None)
        return ["read"] if self._parts.word("read") else []

    def _barrier_words(self) -> list[str]:
        given = self._parts.types.get("barrier", "")
        space = Space.SHARED if self._known.name.startswith("nvgpu") else pointer_space(given)
        # An op that has a scope casts a generic pointer, unless its predicate makes it inline asm.
        if space is Space.GENERIC and "scope" in self._known.attributes and "predicate" not in self._operands:
            space, self._casts_barrier = Space.SHARED, True
        words = barrier_qualifiers(self._known.opcode, self._parts, space)
        if self._parts.types.get("state") != "i32":
            return words
        self._operands[Role.PARITY] = self._operands.pop(Role.STATE)
        return ["parity", *words]

    def _tensor_words(self) -> list[str]:
        if self._known.name.startswith("nvvm"):
            return tensor_qualifiers(self._parts)
        count = len(self._operands.get("coordinate", ()))
        role = Role.DST if Role.DST in self._operands else Role.SRC
        buffer = self._memref(role)
        self._add_flaws(tensor_flaws(self._parts.types.get("tensor_map", ""), buffer, count))
        self._buffers = [_Buffer(role, buffer, range(0))]
        box = box_of(self._parts.types.get("tensor_map", ""))
        self._box_bytes = (box and box.size) or 0
        return [f"{min(max(count, 1), 5)}d"]


def _element(whole: Value, buffer: MemRef, start: Start, indices: list[Value]) -> Value:
    """The address of a memref's element."""
    address = start.address
    subscripts = []
    if buffer.offset != 0:
        offset = Value(f"{whole.text}_offset", whole.span, UNTYPED, in_bytes(buffer.offset, buffer))
        subscripts.append(Subscript(offset, literal(1, whole.span, UNTYPED)))
    for index, stride in zip(indices, buffer.strides, strict=False):
        pitch = Value(f"{whole.text}_pitch", whole.span, UNTYPED, in_bytes(stride, buffer))
        address = binary("add", address, binary("mul", index.expr, pitch.expr))
        subscripts.append(Subscript(index, pitch))
    indexed = Indexed(whole, tuple(subscripts))
    return Value(whole.text, whole.span, UNTYPED, convert(address, start.storage.space), indexed=indexed)


def _in_bytes(count: Value, bits: int) -> Value:
    if bits % 8:
        size = binary("shr", binary("mul", count.expr, const(bits)), const(3))
    else:
        size = binary("mul", count.expr, const(bits // 8))
    text = f"({bits} * {count.text}) >> 3" if size.constant is None else str(size.constant)
    return Value(text, count.span, UNTYPED, size, elements=(count, bits))


def _letters(name: str) -> str:
    return name.replace("_", "").lower()
