"""Follows MLIR's integer and pointer values back to constants, thread indices and loop counters."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from cudabuiltins.model.expr import ZERO, Expr, Symbol, binary, const, convert, counter
from cudabuiltins.model.site import Value
from cudabuiltins.model.witness import THREAD
from cudabuiltins.readers.common.instruction_site import UNTYPED
from cudabuiltins.readers.common.integers import ARITHMETIC, as_index, computed
from cudabuiltins.readers.common.lists import split_list
from cudabuiltins.readers.common.spaces import SPACE_TESTS, isspacep
from cudabuiltins.readers.common.unknowns import WHICH_THREAD, Unknowns, memory_inputs
from cudabuiltins.readers.mlir import affine, arithmetic, pointers
from cudabuiltins.readers.mlir.blocks import BlockIndex, Blocks, Use
from cudabuiltins.readers.mlir.buffers import Buffers, first_memref, in_elements
from cudabuiltins.readers.mlir.document import Document, Op, Region
from cudabuiltins.readers.mlir.functions import Functions
from cudabuiltins.readers.mlir.tokens import USE, VALUE

#: A partial lowering leaves these between its two kinds of integer.
_SAME_WIDTH = re.compile(rf"[\s(]*({VALUE})[\s):(]*(?:index|i64)[\s)]*(?:to|->)\s*(?:index|i64)\b(?!,)")
_PLAIN = re.compile(rf" ({VALUE}), ({VALUE}) : (?:index|i([1-9]\d{{0,2}}))\b", re.ASCII)
_BOUND = rf"({VALUE}|-?\d{{1,18}})"
_FOR = re.compile(
    rf"\.for(?:(?<=\bscf\.for)|(?<=\baffine\.for))\s+({VALUE})\s*=\s*{_BOUND}\s+to\s+{_BOUND}"
    rf"(?:\s+step\s+{_BOUND})?"
)
_COUNTER_TYPE = re.compile(r":\s*i([1-9]\d?)\s*\Z")
_GENERIC_FOR = re.compile(rf'"scf\.for"\(({VALUE}),\s*({VALUE}),\s*({VALUE})')
_ENTRY = re.compile(r"\s*\^\w+\(.*")
_FIRST_ARGUMENT = re.compile(rf"\s*\^\w+\(({VALUE})(?:\s*:\s*i([1-9]\d?)\b)?")
_DECLARED = re.compile(r"%[\w$.-]+")
_MEMORY_ACCESS = re.compile(r"\.load\b|mbarrier|atomic")
_POSITION = re.compile(r"\[([\d, ]*)\]|position = array<i64:([\d, ]*)>")
_GLOBAL_POINTER = re.compile(r"(%[\w$.-]+)\s*:\s*!llvm\.ptr(?:<1>)?(?!<)(?!\s*\{[^}]*byval)")
#: The fields of a memref's descriptor that hold its pointer and its offset.
_ALIGNED_POINTER, _OFFSET = ["1"], ["2"]
#: The ops, other than those of integers, whose results are followed.
_OTHERS = {
    "affine.apply": "apply",
    "llvm.getelementptr": "getelementptr",
    "llvm.addrspacecast": "addrspacecast",
    "llvm.call_intrinsic": "intrinsic",
    "llvm.mlir.addressof": "addressof",
    "llvm.extractvalue": "extractvalue",
    "llvm.bitcast": "bitcast",
}


class Loop(NamedTuple):
    """A loop that counts."""

    name: str  # of its variable
    value: Expr
    iteration: Expr
    goes_on: Expr


class Values:
    def __init__(
        self,
        document: Document,
        blocks: BlockIndex,
        functions: Functions,
        is_called: Callable[[Region], bool],
        unknowns: Unknowns,
    ) -> None:
        self._functions = functions
        self.buffers = Buffers(document, self.of)
        self._document = document
        self._blocks = blocks
        self._is_called = is_called
        self._unknowns = unknowns
        self._globals = pointers.Globals(document)
        self._results: dict[re.Match[str], Expr] = {}
        self._arguments: dict[tuple[Region | None, str], Expr] = {}
        self._known_arguments: dict[Region, dict[str, Expr]] = {}
        #: Within one region a name has one meaning, which spares a search for its definition.
        self._in_regions: dict[Region, dict[str, Expr]] = {}
        self._paths: dict[Blocks, Expr] = {}
        self._loops: dict[Region, Loop | None] = {}

    def of(self, name: str, use: int) -> Expr:
        """The value of a name or a literal at an offset."""
        if name[0] != "%":
            return const(int(name))
        definition = self._document.definition(name, use)
        if definition is None:
            return self._argument(name, use)
        value = self._results.get(definition)
        if value is None:
            value = self._defined(definition)
            if value is None or value.op in ("unknown", "select"):
                value = self._unknowns.result(value, partial(self._inputs_of_op, definition.start(3)))
            self._results[definition] = value
        return value

    def uses(self, start: int, end: int) -> list[Value]:
        """The values that a stretch of the text names."""
        token = self._document.source.token
        region = self._document.region_at(start)
        known = self._in_regions.setdefault(region, {}) if region else {}
        values = []
        for use in USE.finditer(self._document.text, start, end):
            name, at = use[0], use.start()
            if name not in known:
                known[name] = self.of(name, at)
            values.append(Value(name, token(at, len(name)), UNTYPED, known[name]))
        return values

    def named_in_op(self, start: int) -> list[Expr]:
        """The values that an op and its regions name, from an offset to its end."""
        found = USE.finditer(self._document.text, start, self._document.statement_end(start))
        return self._lookups((use[0], use.end()) for use in found)

    def _lookups(self, uses: Iterable[Use]) -> list[Expr]:
        return [self._lookup(name, at) for name, at in uses]

    def _lookup(self, name: str, at: int) -> Expr:
        """The value of a name that need not be a use, and so need not be defined."""
        if self._document.definition(name, at):
            return self.of(name, at)
        return self._received(name, at) or self._unfollowed_argument(name, at)

    def _inputs_of_op(self, start: int) -> Iterator[Expr]:
        named = self.named_in_op(start)
        head = self._document.text[start : start + 40].partition("%")[0]
        yield from memory_inputs(named) if _MEMORY_ACCESS.search(head) else named
        if "call" in head or "inline" in head:
            yield from WHICH_THREAD

    def _argument(self, name: str, use: int) -> Expr:
        """The value of a region's argument, or of one of an op's several results."""
        value = self._received(name, use)
        if value is None and not self._document.mentions(name, use):
            raise self._document.fault(use, f"`{name}` is not defined")
        return value or self._unfollowed_argument(name, use)

    def _received(self, name: str, use: int) -> Expr | None:
        region = self._document.region_at(use)
        while region:
            if value := self._known_argument(region, name) or self._arguments.get((region, name)):
                return value
            region = region.outer
        return None

    def _unfollowed_argument(self, name: str, use: int) -> Expr:
        value = self._unknowns.made_from(partial(self._inputs_of_argument, name, use))
        return self._arguments.setdefault((self._document.region_at(use), name), value)

    def _inputs_of_argument(self, name: str, use: int) -> list[Expr]:
        region = self._document.region_at(use)
        while region:
            blocks = self._blocks.of(region)
            if blocks and name in blocks.incoming:
                return [self._path_through(blocks), *self._lookups(blocks.incoming[name])]
            if blocks and name in self._entry_arguments(region):
                return self.named_in_op(self._document.header(region).start)
            region = region.outer
        start = self._document.introduction(name, use)
        return [*self.named_in_op(start), *WHICH_THREAD] if start is not None else []

    def _path_through(self, blocks: Blocks) -> Expr:
        """A value that stands for the branches that a thread takes in a region."""
        if blocks not in self._paths:
            self._paths[blocks] = self._unknowns.made_from(lambda: [ZERO, *self._lookups(blocks.choices())])
        return self._paths[blocks]

    def _entry_arguments(self, region: Region) -> list[str]:
        label = _ENTRY.match(self._document.text, region.start + 1)
        return _DECLARED.findall(label[0]) if label else []

    def _known_argument(self, region: Region, name: str) -> Expr | None:
        """The value of an argument of a function or of a loop that counts."""
        if region not in self._known_arguments:
            self._known_arguments[region] = {}  # A loop's bound may be named like its variable.
            self._known_arguments[region] = self._arguments_of(region)
        return self._known_arguments[region].get(name)

    def _arguments_of(self, region: Region) -> dict[str, Expr]:
        start, header, is_function = self._document.header(region)
        if not is_function:
            loop = self.loop(region)
            return {loop.name: loop.value} if loop else {}
        if "gpu.launch" in header:
            return _thread_indices(header)
        names = [*_DECLARED.findall(header), *self._entry_arguments(region)]
        if self._is_called(region):
            return {name: self._unknowns.made_from(tuple) for name in names}
        pointers = set(_GLOBAL_POINTER.findall(header)) if self._functions.is_kernel(region) else set()
        return {name: Expr("input", (), Symbol(start, name[1:], name in pointers)) for name in names}

    def loop(self, region: Region) -> Loop | None:
        if region not in self._loops:
            self._loops[region] = None  # A bound may be named like the variable.
            self._loops[region] = self._counted_loop(region)
        return self._loops[region]

    def _counted_loop(self, region: Region) -> Loop | None:
        start, header, _ = self._document.header(region)
        if ".for" not in header or "unsigned" in header:
            return None
        if custom := _FOR.search(header):
            name, *bounds = custom.groups()
            stated = _COUNTER_TYPE.search(header)
            width = stated and stated[1]
        else:
            generic = _GENERIC_FOR.search(header)
            label = _FIRST_ARGUMENT.match(self._document.text, region.start + 1)
            if not (generic and label):
                return None
            name, bounds, width = label[1], list(generic.groups()), label[2]
        low, high, step = (as_index(self.of(bound or "1", start), int(width or 64)) for bound in bounds)
        iteration = counter()
        value = binary("add", low, binary("mul", iteration, step))
        return Loop(name, value, iteration, binary("lt", value, high))

    def _defined(self, definition: re.Match[str]) -> Expr | None:
        """The value of a sole result. Most are read in one match, without finding where the op ends."""
        kind, text, after = _kind_of(definition[3]), self._document.text, definition.end()
        if kind == "constant":
            number = arithmetic.LITERAL.match(text, after)
            return arithmetic.literal(*number.groups()) if number else None
        if kind == "unrealized_conversion_cast":
            cast = _SAME_WIDTH.match(text, after)
            return self.of(cast[1], definition.start()) if cast else None
        if kind in ARITHMETIC and (plain := _PLAIN.match(text, after)):
            at = definition.start()
            return computed(kind, self.of(plain[1], at), self.of(plain[2], at), int(plain[3] or 64))
        return self._result(kind, self._document.op_of(definition), definition.start()) if kind else None

    def _result(self, kind: str, op: Op, at: int) -> Expr | None:
        if kind == "addressof":
            return self._globals.address(op)
        if kind == "intrinsic":
            return self._space_test(op, at)
        if kind == "extractvalue":
            return self._member(op, at)
        if kind == "special":
            return arithmetic.special_value(op.name, op.text)
        values = [self.of(each, at) for each in USE.findall(op.text)]
        match kind, values:
            case "apply", _:
                return affine.applied(self._document.expanded(op.text, op.start), values)
            case "getelementptr", [base, *_]:
                text = self._document.expanded(op.text, op.start)
                return pointers.element_address(text, base, lambda name: self.of(name, at))
            case "bitcast", [pointer] if "ptr" in op.text.partition(":")[2]:
                return pointer
            case "addrspacecast", [pointer]:
                return pointers.cast_address(op, pointer)
        return arithmetic.result(kind, op.text, values)

    def _member(self, extract: Op, at: int) -> Expr | None:
        """What an `extractvalue` takes out: the value that was put there, or a part of a memref."""
        wanted, names = _position(extract), USE.findall(extract.text)
        while names and (definition := self._document.definition(names[0], at)):
            op, at = self._document.op_of(definition), definition.start()
            names = USE.findall(op.text)
            if op.name.endswith("unrealized_conversion_cast") and names:
                return self._of_descriptor(names[0], op, wanted)
            if op.name != "llvm.insertvalue" or len(names) != 2:
                return None
            if not op.generic:  # Its own syntax has the value first.
                names.reverse()
            position = _position(op)
            if position[: len(wanted)] == wanted[: len(position)]:
                return self.of(names[1], at) if position == wanted else None
        return None

    def _of_descriptor(self, name: str, cast: Op, field: list[str]) -> Expr | None:
        types = self._document.expanded(cast.text, cast.start).rpartition("!llvm.struct")[0]
        buffer = first_memref(types) if "nvgpu" not in types else None
        if not (buffer and buffer.bits and buffer.space):
            return None
        span = self._document.source.token(cast.start, len(cast.name))
        start = self.buffers.start(name, buffer, cast.start, span)
        if field == _OFFSET:
            return in_elements(start.offset, buffer)
        return convert(start.pointer, buffer.space) if field == _ALIGNED_POINTER else None

    def _space_test(self, call: Op, at: int) -> Expr | None:
        """The result of an `llvm.call_intrinsic`, if it is an `isspacep`."""
        text = self._document.text[call.start : self._document.statement_end(call.start)]
        name, pointer = re.search(r'"llvm\.(nvvm\.[\w.]+)"', text), USE.search(text)
        if name and pointer and name[1] in SPACE_TESTS:
            return isspacep(self.of(pointer[0], at), SPACE_TESTS[name[1]])
        return None


def _position(op: Op) -> list[str]:
    """The indices of an `insertvalue` or an `extractvalue`."""
    listed = _POSITION.search(op.text)
    return split_list(listed[1] or listed[2] or "") if listed else []


def _thread_indices(launch: str) -> dict[str, Expr]:
    """The names that the header of a `gpu.launch` gives to a thread's indices."""
    threads = re.search(r"threads\s*\((.*?)\)", launch)
    return dict(zip(split_list(threads[1]), THREAD, strict=False)) if threads else {}


@lru_cache(maxsize=1024)
def _kind_of(op: str) -> str:
    """What an op is called here, or nothing if its result is not followed."""
    op = op.strip('"')
    last_word = op.rpartition(".")[2]
    if last_word in ("constant", "unrealized_conversion_cast"):
        return last_word
    if arithmetic.is_special(op):
        return "special"
    return _OTHERS.get(op) or arithmetic.operation_of(op) or ""
