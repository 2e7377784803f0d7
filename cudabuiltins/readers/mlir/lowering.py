"""Lowers an MLIR op to its instruction."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import NamedTuple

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
from cudabuiltins.readers.mlir.qualifiers import barrier_qualifiers, fence_qualifiers, tensor_qualifiers
from cudabuiltins.readers.mlir.types import MemRef, memref, parameters, pointer_space

_ROLES = frozenset(Role)
#: The alignment of a buffer that states none. Only its indices and its pitch are then held against it.
_ASSUMED_ALIGNMENT = 1024


class _Buffer(NamedTuple):
    """An operand that is a memref."""

    role: Role
    type: MemRef
    indices: range  # their places among the op's values


class Lowering:
    """How one op is lowered. It serves all that differ from that op only in the names of their values."""

    def __init__(self, document: Document, op: Op, known: MlirOp, parts: Parts) -> None:
        self._document = document
        self._op = op
        self._known = known
        self._parts = parts
        self._operands = dict(parts.values)
        #: Each flaw, with the place of the value that it is about.
        self._flaws: list[tuple[Flaw, int | None]] = []
        self._add_flaws(self._misspelt_attributes())
        #: The operands of the instruction that attributes give.
        self._numbers: dict[Role, int] = {}
        self._buffers: list[_Buffer] = []
        self._element_bits = 0
        self._instruction = self._copy() if known.opcode == "cp.async" else self._opcode()
        self._roles = [(Role(name), places) for name, places in self._operands.items() if name in _ROLES]
        self._limits = list(self._index_limits())

    def site(self, op: Op, span: Span, function: Function, uses: list[Value]) -> Site:
        """Make the Site of an op, given the values that it uses. Its only guard is its own predicate."""
        site = site_of_roles(self._instruction, self._values(op, span, uses), span, Spelling.MLIR, function)
        guards = tuple([truth(uses[at].expr) for at in self._operands.get("predicate", ())])
        flaws = [flaw if at is None else flaw._replace(value=uses[at]) for flaw, at in self._flaws]
        bounds = [Bound(role, uses[at], length) for role, at, length in self._limits]
        written = " ".join(f"{op.name}{op.text.partition(' : ')[0]}".split())
        return site._replace(
            name=op.name, guards=guards, flaws=(*flaws, *site.flaws), text=written, bounds=tuple(bounds)
        )

    def _values(self, op: Op, span: Span, uses: list[Value]) -> dict[Role, list[Value]]:
        values = {role: uses[places.start : places.stop] for role, places in self._roles}
        for role, number in self._numbers.items():
            values[role] = [Value(str(number), span, UNTYPED, const(number))]
        for role, buffer, places in self._buffers:
            indices = uses[places.start : places.stop]
            values[role] = [self._address(values[role][0], buffer, indices, op)]
        for at in self._operands.get("src_elements", ()):
            values[Role.SRC_SIZE] = [_in_bytes(uses[at], self._element_bits)]
        return values

    def _address(self, value: Value, buffer: MemRef, indices: list[Value], user: Op) -> Value:
        storage = self._storage(value, buffer, user)
        # MLIR steps a whole byte for each element, however narrow.
        size = buffer.bits // 8 or 1
        address = binary("add", Expr("object", (), storage), _in_units(buffer.offset, size))
        for index, stride in zip(indices, buffer.strides, strict=False):
            address = binary("add", address, binary("mul", index.expr, _in_units(stride, size)))
        return Value(value.text, value.span, UNTYPED, convert(address, storage.space))

    def _storage(self, value: Value, buffer: MemRef, user: Op) -> Storage:
        space = Space.GLOBAL if buffer.space is Space.GENERIC else buffer.space or Space.CONSTANT
        definition = self._document.definition(value.text, user.start)
        if definition is None:
            return Storage(value.text, space, buffer.size, _ASSUMED_ALIGNMENT, value.span)
        op = self._document.op_of(definition)
        if op.name == "memref.alloca" and buffer.space is Space.GENERIC:
            space = Space.LOCAL
        stated = re.search(r"alignment = (\d{1,9})", op.text)
        align = int(stated[1]) if stated else _ASSUMED_ALIGNMENT
        span = self._document.source.token(op.start, len(op.name))
        return Storage(value.text, space, buffer.size, align, span)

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

    def _misspelt_attributes(self) -> Iterator[Flaw]:
        known = {name.lower(): name for name in self._known.attributes.split()}
        for name in self._parts.attributes:
            if name in known.values() or "." in name:
                continue
            for near in get_close_matches(name.lower(), known, n=1, cutoff=0.7):
                message = f"`{self._op.name}` has no attribute `{name}`, so MLIR ignores it"
                yield Flaw("misspelt-attribute", message, f"write `{known[near]}`")

    def _number(self, attribute: str, default: int | None = None) -> int:
        word = self._parts.word(attribute)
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

    def _check_spaces(self, **wanted: Space) -> None:
        for name, space in wanted.items():
            if (given := self._parts.types.get(name)) and pointer_space(given) is not space:
                message = f"`{name}` must be a pointer to {space} memory, but is '{given}'"
                cure = "pass the operands in order, or convert it with `llvm.addrspacecast`"
                self._flaws.append((Flaw("wrong-address-space", message, cure), self._operands[name][0]))

    def _copy(self) -> str:
        cache = self._pointer_copy() if self._known.name.startswith("nvvm") else self._memref_copy()
        return f"cp.async.{cache}.shared.global"

    def _pointer_copy(self) -> str:
        self._numbers[Role.SIZE] = self._number("size")
        self._check_spaces(dst=Space.SHARED, src=Space.GLOBAL)
        if (kind := self._parts.types.get("src_size", "i32")) != "i32":
            message = f"`src_size` is '{kind}', but the intrinsic takes an `i32`"
            self._add_flaws([Flaw("invalid-src-size-type", message, "convert it to `i32`")])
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
        opcode = self._known.opcode
        words = [qualifier for name, qualifier in OPERAND_QUALIFIERS.items() if name in self._operands]
        if opcode.endswith("wait_group"):
            words += self._wait_words()
        elif "tensormap" in opcode:
            self._numbers[Role.MAP_SIZE] = 128
        elif opcode == "fence.proxy.async":
            words += fence_qualifiers(self._parts)
        elif "mbarrier." in opcode:
            words += self._barrier_words()
        elif ".tensor" in opcode:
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
        if space is Space.GLOBAL:
            self._check_spaces(barrier=Space.SHARED)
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
        return [f"{min(max(count, 1), 5)}d"]


def _in_units(count: int | None, size: int) -> Expr:
    """The bytes in a count of elements, which may be dynamic."""
    return binary("mul", unknown(), const(size)) if count is None else const(count * size)


def _in_bytes(count: Value, bits: int) -> Value:
    if bits % 8:
        size = binary("shr", binary("mul", count.expr, const(bits)), const(3))
    else:
        size = binary("mul", count.expr, const(bits // 8))
    text = f"({bits} * {count.text}) >> 3" if size.constant is None else str(size.constant)
    return Value(text, count.span, UNTYPED, size, elements=(count, bits))
