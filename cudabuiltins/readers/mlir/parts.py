"""Takes an op apart, in its own syntax or in the generic one."""

import re
from functools import cache
from typing import NamedTuple

from cudabuiltins.isa.mlir_ops import MlirOp
from cudabuiltins.readers.common.lists import split_list
from cudabuiltins.readers.mlir.document import USE, VALUE, Document, Op

_GENERIC = re.compile(r"\s*\(([^()]*)\)\s*(?:<\{(.*?)\}>)?\s*(?:\{(.*)\})?\s*:\s*\((.*?)\)\s*->.+", re.DOTALL)


class Parts(NamedTuple):
    """What all ops have in common that differ only in the names of their values."""

    #: Each operand's values, as places in the list of all that the op uses.
    values: dict[str, range]
    attributes: dict[str, str]
    #: The types that are stated, by operand.
    types: dict[str, str]


@cache
def _pattern(op: MlirOp) -> re.Pattern[str]:
    pieces = []
    for word in op.syntax.split():
        body = {"$": VALUE, "*": rf"(?:{VALUE}(?:\s*,\s*{VALUE})*)?", "#": r"-?\w+"}.get(word[0])
        if word[1:] in ("bypassL1", "read"):
            body = word[1:]
        pieces.append(
            rf"\s*(?P<{word[1:]}>{body})"
            if body
            else {"(": "(?:", ")": ")?"}.get(word, rf"\s*{re.escape(word)}")
        )
    return re.compile(
        "".join(pieces) + r"\s*(?:\{(?P<_attributes>[^{}]*)\})?\s*(?::(?P<_types>.+))?", re.DOTALL
    )


def operand_names(op: MlirOp) -> list[str]:
    """In the generic order. A list is marked `*`, and one that may be absent `?`."""
    if op.generic:
        return op.generic.split()
    names, depth = [], 0
    for word in op.syntax.split():
        depth += (word == "(") - (word == ")")
        if word[0] in "$*":
            names.append(word if word[0] == "*" else "?" * bool(depth) + word[1:])
    return names


def take_apart(document: Document, op: Op, known: MlirOp) -> Parts:
    match = (_GENERIC if op.generic else _pattern(known)).fullmatch(op.text)
    if match is None:
        raise document.fault(
            op.start, f"cannot read this op; it is written `{op.name} {known.readable}`, then its types"
        )

    def values(group: str | int) -> range:
        return range(*(len(USE.findall(op.text, 0, end)) for end in match.span(group)))

    if op.generic:
        attributes = _attributes(",".join(filter(None, match.group(2, 3))))
        types = split_list(document.expanded(match[4], op.start))
        return _generic(document, op, known, values(1), attributes, types)
    found = {name: text for name, text in match.groupdict().items() if text and name[0] != "_"}
    operands = {name: values(name) for name, text in found.items() if text[0] == "%"}
    attributes = {name: text for name, text in found.items() if name not in operands}
    types = _types(document.expanded(match["_types"] or "", op.start))
    order = _STATED_TYPES.get(known.name, known.typed).split()
    stated = dict(zip((name for name in order if name in operands), types, strict=False))
    if order and order[0] not in stated:
        raise document.fault(op.start, f"`{op.name}` lacks its types")
    return Parts(operands, attributes | _attributes(match["_attributes"] or ""), stated)


_STATED_TYPES = {
    "nvgpu.device_async_copy": "src dst",
    "nvgpu.tma.async.load": "tensor_map barrier dst",
    "nvgpu.tma.async.store": "src tensor_map",
    **{
        f"nvgpu.mbarrier.{name}": "barrier"
        for name in (
            "init",
            "arrive",
            "arrive.nocomplete",
            "arrive.expect_tx",
            "test.wait",
            "try_wait.parity",
        )
    },
}


def _types(text: str) -> list[str]:
    return split_list(re.sub(r"(?<=>)\s*to\b|->", ",", re.sub(r"\)\s*->", ") =", text)))


def _attributes(text: str) -> dict[str, str]:
    pairs = (entry.partition("=") for entry in split_list(text))
    return {name.strip().strip('"'): value.strip() or "unit" for name, _, value in pairs}


def _generic(
    document: Document,
    op: Op,
    known: MlirOp,
    values: range,
    attributes: dict[str, str],
    types: list[str],
) -> Parts:
    names = operand_names(known)
    stated = attributes.pop("operandSegmentSizes", "") or attributes.pop("operand_segment_sizes", "")
    sizes = [int(size) for size in re.findall(r"\d{1,9}", stated.partition(":")[2])]
    if sizes and len(sizes) < len(names) and "slot" in names:  # MLIR 17 has no groups of barriers.
        names.remove("slot")
    if not sizes:
        spare = len(values) - sum(name[0] not in "*?" for name in names)
        for name in names:
            sizes.append(max(spare, 0) if name[0] == "*" else int(spare > 0) if name[0] == "?" else 1)
            spare -= sizes[-1] * (name[0] in "*?")
    required = all(size == 1 for name, size in zip(names, sizes, strict=False) if name[0] not in "*?")
    if not (required and sum(sizes) == len(values) == len(types)):
        raise document.fault(op.start, f"`{op.name}` has the wrong number of operands or types")
    parts = Parts({}, attributes, {})
    for name, size in zip(names, sizes, strict=False):
        if size:
            parts.values[name.lstrip("*?")], parts.types[name.lstrip("*?")] = values[:size], types[0]
            values, types = values[size:], types[size:]
    return parts
