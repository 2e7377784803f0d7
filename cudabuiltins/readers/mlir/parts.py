"""Takes an op apart, in its own syntax or in the generic one."""

import re
from functools import cache
from typing import NamedTuple

from cudabuiltins.isa.mlir_ops import MlirOp
from cudabuiltins.readers.common.lists import split_list
from cudabuiltins.readers.mlir.document import Document, Op
from cudabuiltins.readers.mlir.tokens import USE, VALUE

_GENERIC = re.compile(
    r"\s*\((?P<operands>[^()]*)\)\s*(?:<\{(?P<properties>.*?)\}>)?\s*(?:\{(?P<attributes>.*)\})?"
    r"\s*:\s*\((?P<types>.*?)\)\s*->.+",
    re.DOTALL,
)
#: The pattern of each kind of variable in a syntax.
_VARIABLES = {"$": VALUE, "*": rf"(?:{VALUE}(?:\s*,\s*{VALUE})*)?", "#": r"-?\w+"}
_KEYWORDS = ("#bypassL1", "#read")
_AFTER_OPERANDS = r"\s*(?:\{(?P<_attributes>[^{}]*)\})?\s*(?::(?P<_types>.+))?"
#: The operands whose types follow the colon, for the ops that we never print.
_STATED_TYPES = {
    "nvgpu.device_async_copy": "src dst",
    "nvgpu.tma.async.load": "tensor_map barrier dst",
    "nvgpu.tma.async.store": "src tensor_map",
    "nvgpu.mbarrier.init": "barrier",
    "nvgpu.mbarrier.arrive": "barrier",
    "nvgpu.mbarrier.arrive.nocomplete": "barrier",
    "nvgpu.mbarrier.arrive.expect_tx": "barrier",
    "nvgpu.mbarrier.test.wait": "barrier",
    "nvgpu.mbarrier.try_wait.parity": "barrier",
}


class Parts(NamedTuple):
    """What all ops have in common that differ only in the names of their values."""

    #: Each operand's values, as places in the list of all that the op uses.
    values: dict[str, range]
    attributes: dict[str, str]
    #: The types that are stated, by operand.
    types: dict[str, str]

    def word(self, attribute: str) -> str:
        """The last word of an attribute, such as `cg` in `#nvvm<load_cache_modifier cg>`."""
        words = re.findall(r"-?\w+", self.attributes.get(attribute, "").partition(" : ")[0])
        return words[-1] if words and words[-1] != "false" else ""


def take_apart(document: Document, op: Op, known: MlirOp) -> Parts:
    match = (_GENERIC if op.generic else _pattern(known)).fullmatch(op.text)
    if match is None:
        usage = f"{op.name} {known.readable}"
        raise document.fault(op.start, f"cannot read this op; it is written `{usage}`, then its types")
    return _generic(document, op, known, match) if op.generic else _custom(document, op, known, match)


@cache
def _pattern(op: MlirOp) -> re.Pattern[str]:
    return re.compile("".join(map(_word_pattern, op.syntax.split())) + _AFTER_OPERANDS, re.DOTALL)


def _word_pattern(word: str) -> str:
    if word in ("(", ")"):
        return "(?:" if word == "(" else ")?"
    name = word[1:]
    if word in _KEYWORDS:
        return rf"\s*(?P<{name}>{name})"
    if word[0] in _VARIABLES:
        return rf"\s*(?P<{name}>{_VARIABLES[word[0]]})"
    return rf"\s*{re.escape(word)}"


def _places(match: re.Match[str], group: str) -> range:
    """The places of a group's values among all that the op uses."""
    start, end = (len(USE.findall(match.string, 0, offset)) for offset in match.span(group))
    return range(start, end)


def _attributes(text: str) -> dict[str, str]:
    pairs = (entry.partition("=") for entry in split_list(text))
    return {name.strip().strip('"'): value.strip() or "unit" for name, _, value in pairs}


def _custom(document: Document, op: Op, known: MlirOp, match: re.Match[str]) -> Parts:
    parts = _variables(match)
    parts.attributes.update(_attributes(match["_attributes"] or ""))
    types = _types(document.expanded(match["_types"] or "", op.start))
    typed = _STATED_TYPES.get(known.name, known.typed).split()
    present = [name for name in typed if name in parts.values]
    parts.types.update(zip(present, types, strict=False))
    if typed and typed[0] not in parts.types:
        raise document.fault(op.start, f"`{op.name}` lacks its types")
    return parts


def _variables(match: re.Match[str]) -> Parts:
    """What stands for each variable of an op's own syntax."""
    parts = Parts({}, {}, {})
    for name, text in match.groupdict().items():
        if not text or name.startswith("_"):
            continue
        if text.startswith("%"):
            parts.values[name] = _places(match, name)
        else:
            parts.attributes[name] = text
    return parts


def _types(text: str) -> list[str]:
    """The types after an op's colon, which `to` and `->` separate as a comma does."""
    without_map_arrows = re.sub(r"\)\s*->", ") =", text)
    return split_list(re.sub(r"(?<=>)\s*to\b|->", ",", without_map_arrows))


def _generic(document: Document, op: Op, known: MlirOp, match: re.Match[str]) -> Parts:
    attributes = _attributes(",".join(filter(None, match.group("properties", "attributes"))))
    types = split_list(document.expanded(match["types"], op.start))
    count = len(_places(match, "operands"))
    sizes = _segment_sizes(known, attributes, count)
    has_required = all(size == 1 for name, size in sizes.items() if _is_required(name))
    if not (has_required and sum(sizes.values()) == count == len(types)):
        raise document.fault(op.start, f"`{op.name}` has the wrong number of operands or types")
    parts = Parts({}, attributes, {})
    start = 0
    for name, size in sizes.items():
        if size:
            parts.values[name.lstrip("*?")] = range(start, start + size)
            parts.types[name.lstrip("*?")] = types[start]
        start += size
    return parts


def _is_required(name: str) -> bool:
    return name[0] not in "*?"


def _segment_sizes(known: MlirOp, attributes: dict[str, str], count: int) -> dict[str, int]:
    """How many values each operand has. It takes the attribute that says so out of `attributes`."""
    names = _operand_names(known)
    stated = attributes.pop("operandSegmentSizes", "") or attributes.pop("operand_segment_sizes", "")
    sizes = [int(size) for size in re.findall(r"\d{1,9}", stated.partition(":")[2])]
    if not sizes:
        return _implied_sizes(names, count)
    if len(sizes) < len(names) and "slot" in names:  # MLIR 17 has no groups of barriers.
        names.remove("slot")
    return dict(zip(names, sizes, strict=False))


def _implied_sizes(names: list[str], count: int) -> dict[str, int]:
    """The sizes where the values beyond the required ones go to the first operands that can take them."""
    spare = max(count - sum(map(_is_required, names)), 0)
    sizes = dict.fromkeys(names, 1)
    for name in names:
        if not _is_required(name):
            sizes[name] = spare if name[0] == "*" else min(spare, 1)
            spare -= sizes[name]
    return sizes


def _operand_names(op: MlirOp) -> list[str]:
    """An op's operands in the generic order. A list is marked `*`, and one that may be absent `?`."""
    if op.generic:
        return op.generic.split()
    names = []
    depth = 0
    for word in op.syntax.split():
        if word in ("(", ")"):
            depth += 1 if word == "(" else -1
        elif word[0] == "*":
            names.append(word)
        elif word[0] == "$":
            names.append(f"?{word[1:]}" if depth else word[1:])
    return names
