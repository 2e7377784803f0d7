"""Turns a call into one of NVIDIA's libraries into a Site, by the meaning that its header gives it."""

import re
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from cudabuiltins.isa import library
from cudabuiltins.isa.forms import CACHE_HINT, CLUSTER, CTA, MULTICAST, SPACES
from cudabuiltins.isa.grammar import Field, Shape
from cudabuiltins.isa.library import MOST_PENDING, LibraryUse, Partner, Signature
from cudabuiltins.isa.operations import Kind, Role, Space
from cudabuiltins.isa.targets import CLUSTERS
from cudabuiltins.model.expr import binary, convert, unknown
from cudabuiltins.model.site import INT, Category, Feature, Function, Operand, Site, Spelling, Value, literal
from cudabuiltins.model.source import Span
from cudabuiltins.ptx.matching import Given
from cudabuiltins.ptx.opcodes import fields_of, item_count, match_opcode
from cudabuiltins.readers.common.instruction_site import site_of_instruction

_TAGS = {(tag.enumeration, tag.enumerator): tag.qualifier for tag in library.TAGS}
_ELEMENT_TYPES = {
    "int": "s32",
    "unsigned int": "u32",
    "float": "f32",
    "double": "f64",
    "__half": "f16",
    "__nv_bfloat16": "bf16",
    "long": "s64",
    "long long": "s64",
    "unsigned long": "u64",
    "unsigned long long": "u64",
}


class Argument(NamedTuple):
    value: Value
    #: Its C++ type in full, which for a tag says what it selects.
    type: str = ""
    element_alignment: int | None = None


class LibraryCall:
    def __init__(
        self, name: str, arguments: list[Argument], span: Span, function: Function, count: int | None = None
    ) -> None:
        """A method's object is its first argument. `count` is its template argument, if any."""
        self._name = name
        self._arguments = arguments
        self._span = span
        self._function = function
        self._count = count
        self._types = [each.type for each in arguments]
        self._values = list(map(self._value, arguments))

    def site(self) -> Site | None:
        """The call's site, unless its arguments fit no overload that is known."""
        name, values = self._name, self._values
        if name in library.MEMCPY:
            return self._memcpy()
        if signature := library.signature_of(name):
            return self._companion(signature)
        if name.startswith(library.PTX):
            return self._ptx_function()
        if name == library.PIPELINE_COPY:
            return self._pipeline_copy() if len(values) in (3, 4) else None
        if name in library.SIZED_COPIES:
            size = self._number(library.SIZED_COPIES[name])
            return self._bound("cp.async.ca.shared.global", [*values[:2], size, *values[2:]])
        return self._plain()

    def _plain(self) -> Site | None:
        """A function that is always one instruction."""
        name, values = self._name, self._values
        opcode, order = library.PLAIN[name]
        if name == library.PIPELINE_WAIT and values and (values[0].int32.constant or 0) > MOST_PENDING:
            values = [self._number(MOST_PENDING)]
        if name == library.BULK_WAIT_READ:
            values = [self._number(self._count)]
        if order:
            values = [values[at] for at in order if at < len(values)]
        return self._bound(opcode, values)

    def _number(self, number: int | None) -> Value:
        if number is None:
            return Value("...", self._span, INT, unknown(), None)
        return literal(number, self._span)

    def _value(self, argument: Argument) -> Value:
        count = re.search(r"integral_constant<int, (-?\d+)>", argument.type)
        return self._number(int(count[1])) if count else argument.value

    @property
    def _text(self) -> str:
        return f"{self._name}({', '.join(each.value.text for each in self._arguments)})"

    @property
    def _use(self) -> LibraryUse:
        promises = (re.search(r"aligned_size_t<(\d+)", each) for each in self._types)
        alignments = [
            each.element_alignment for each in self._arguments if each.value.type.category is Category.POINTER
        ]
        return LibraryUse(
            next((int(promise[1]) for promise in promises if promise), None),
            min(filter(None, alignments)) if alignments and all(alignments) else None,
            next(filter(None, map(_partner, reversed(self._types))), None),
            self._count,
        )

    def _choosing(self, kind: Kind, operands: tuple[Operand, ...]) -> Site:
        """The site of a call that picks its own instructions."""
        word = self._name.rpartition("::")[2]
        site = Site(self._span, Spelling.LIBRARY, self._name, word, kind, operands, None, self._function)
        barriers = (each.value for each in self._arguments if _partner(each.type) is Partner.BARRIER)
        return site._replace(text=self._text, library=self._use, barrier=next(barriers, None))

    def _companion(self, signature: Signature) -> Site:
        return self._choosing(Kind.COMPANION, tuple(map(Operand, signature.roles, self._values[1:])))

    def _pipeline_copy(self) -> Site | None:
        dst, src, size, *zeros = self._values
        opcode = f"cp.async.{'cg' if size.expr.constant == 16 else 'ca'}.shared.global"
        if not zeros or zeros[0].expr.constant == 0:
            return self._bound(opcode, [dst, src, size])
        read = binary("sub", size.int32, zeros[0].int32)
        text = f"{size.text} - ({zeros[0].text})" if read.constant is None else str(read.constant)
        site = self._bound(opcode, [dst, src, size, zeros[0]._replace(text=text, type=INT, expr=read)])
        note = (
            zeros[0].span,
            "this counts the bytes that are zero-filled, so `src_size` is the size less this",
        )
        return site and site._replace(notes=(note,))

    def _memcpy(self) -> Site | None:
        values = self._values
        if len(values) not in (4, 5):
            return None
        has_group = self._name == library.GROUP_MEMCPY or len(values) == 5
        dst, src, size = values[1:4] if has_group else values[:3]
        if self._name == library.GROUP_MEMCPY and len(values) == 5:  # Two lengths; the less counts.
            src, size = values[3], size._replace(expr=unknown())
        operands = (Operand(Role.DST, dst), Operand(Role.SRC, src), Operand(Role.SIZE, size))
        return self._choosing(Kind.MEMCPY, operands)

    def _ptx_function(self) -> Site | None:
        name, words = library.ptx_function(self._name.removeprefix(library.PTX)) or ("", ["?"])
        values = []
        for value, spelling in zip(self._values, self._types, strict=True):
            if tag := re.search(r"dot_(\w+)::(\w+)>", spelling):
                words.append(_TAGS.get((tag[1], tag[2]), "?"))
            elif name.endswith("tensor") and (length := re.search(r"\[(\d)\]$", spelling)):
                words.append(_rank(words, int(length[1])))
                values += [self._number(None) for _ in range(int(length[1]))]
            else:
                values.append(value)
        if "phase_type::primary" in words:  # What receives the report comes before the barrier.
            values = list(
                dropwhile(lambda value: value.type.category in (Category.BOOL, Category.INTEGER), values)
            )
        words = _completed(name, list(filter(None, words)), values)
        for implied in ([], [MULTICAST], [CACHE_HINT]):
            if site := self._bound(".".join([name, *words, *implied]), values):
                return site
        return None

    def _bound(self, text: str, values: Sequence[Value]) -> Site | None:
        """Hand the values to the instruction's operands in order."""
        opcode = match_opcode(text)
        if opcode.form is None or opcode.flaws:
            return None
        rest, given = list(values), []
        for field in fields_of(text):
            if field.role is Role.RESULT:
                given.append(Given(field.shape, self._number(None)))
            elif rest:
                count = item_count(field, opcode.qualifiers) if field.shape is Shape.TENSOR else 0
                given.append(_given(field, rest[0], rest[1 : 1 + count]))
                del rest[: 1 + count]
        site = site_of_instruction(text, given, self._span, Spelling.LIBRARY, self._function, self._text)
        if rest or site.flaws:
            return None
        emulated = self._name.startswith(("__pipeline", "__mbarrier"))  # These work on older chips too.
        if self._name in library.HOPPER_WAITS:
            site = site._replace(features=(*site.features, Feature(self._name, CLUSTERS)))
        return site._replace(name=self._name, requires=None if emulated else site.requires)


def _partner(spelling: str) -> Partner | None:
    """What kind of object completes a copy, if a type is one."""
    if re.search(r"\bpipeline(?:_shared_state)?<", spelling):
        if "scope_thread" in spelling:
            return Partner.THREAD_PIPELINE
        return Partner.PIPELINE if "scope_block" in spelling else Partner.ATOMIC_PIPELINE
    if "barrier<" not in spelling:
        return None
    is_native = re.search(r"scope_block(?:>|, (?:void|[\w:]*__empty_completion)>)", spelling)
    return Partner.BARRIER if is_native else Partner.ATOMIC_BARRIER


def _given(field: Field, value: Value, coordinates: list[Value]) -> Given:
    if field.shape is Shape.TENSOR:
        items = tuple(Given(Shape.ANY, each) for each in coordinates)
        return Given(field.shape, value, items=(Given(Shape.VECTOR, value, items=items),))
    if field.shape is Shape.ADDRESS:
        return Given(field.shape, value._replace(expr=convert(value.expr, field.space or Space.GENERIC)))
    return Given(Shape.ANY, value)


def _rank(words: list[str], coordinates: int) -> str:
    """A tensor copy's `.1d` to `.5d`. A gather or a scatter has five coordinates in two dimensions."""
    return "2d" if any(word.startswith("tile::") for word in words) else f"{coordinates}d"


def _completed(name: str, words: list[str], values: Sequence[Value]) -> list[str]:
    """Add the qualifiers that neither the function's name nor its tags give."""
    spaces = [word for word in words if word in SPACES]
    if name.endswith("async::generic"):
        words = _as_sync_restrict(words, spaces)
    elif "mbarrier." in name:
        words = _for_mbarrier(name, words, spaces)
    elif "prefetch" in name and not spaces:
        words = [*words, "global"]
    elif name == "cp.reduce.async.bulk" and values and values[0].type.category is Category.POINTER:
        words = [*words, _reduction_type(values[0].type.pointee, words)]
    return [*words, *_sole_choices(name, words)]


def _as_sync_restrict(words: list[str], spaces: list[str]) -> list[str]:
    suffix = "::read" if spaces == [CLUSTER] and "release" in words else ""
    return [f"sync_restrict::{word}{suffix}" if word in SPACES else word for word in words]


def _for_mbarrier(name: str, words: list[str], spaces: list[str]) -> list[str]:
    if not spaces and "pending" not in name and not name.startswith("cp."):
        words = [*words, "shared"]
    renamed = ["shared" if word == CTA else word for word in words]
    return sorted(renamed, key=lambda word: word != "parity")


def _reduction_type(pointee: str, words: list[str]) -> str:
    element = _ELEMENT_TYPES.get(pointee, "?")
    if {"and", "or", "xor"} & set(words):
        return f"b{element[1:]}"
    if "add" in words:
        return {"s64": "u64", "f16": "noftz.f16", "bf16": "noftz.bf16"}.get(element, element)
    return element


def _sole_choices(name: str, words: list[str]) -> list[str]:
    """The qualifiers that the instruction must have, and that have no alternative."""
    form = match_opcode(".".join([name, *words])).form
    required = [choice.options for choice in form.choices if choice.required] if form else []
    return [word for options in required if len(options) == 1 for word in options if word not in words]
