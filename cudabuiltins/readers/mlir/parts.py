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
    r"\s*:\s*\((?P<types>.*?)\)\s*->(?P<result>.+)",
    re.DOTALL,
)
#: The pattern of each kind of variable in a syntax.
_VARIABLES = {"$": VALUE, "*": rf"(?:{VALUE}(?:\s*,\s*{VALUE})*)?", "#": r"#[\w.]+<[^<>]*>|<\w+>|-?\w+"}
#: An arrow between types. That of an affine map has a list after it.
_ARROW = re.compile(r"->(?!\s*\()")
_VALUE_WORDS = {"ca", "cg"}
_AFTER_OPERANDS = r"\s*(?:\{(?P<_attributes>[^{}]*)\})?\s*(?::(?P<_types>.+))?"
#: The operands whose types follow the colon, for the ops that we never print.
_STATED_TYPES = {
    "nvgpu.device_async_copy": "src dst",
    "nvgpu.tma.async.load": "tensor_map barrier dst",
    "nvgpu.tma.async.store": "src tensor_map",
    "nvgpu.tma.create.descriptor": "tensor",
    "nvgpu.mbarrier.init": "barrier",
    "nvgpu.mbarrier.arrive": "barrier",
    "nvgpu.mbarrier.arrive.nocomplete": "barrier",
    "nvgpu.mbarrier.arrive.expect_tx": "barrier",
    "nvgpu.mbarrier.test.wait": "barrier",
    "nvgpu.mbarrier.try_wait.parity": "barrier",
}


class UnknownSyntax(Exception):
    """An op is not written as any known release of MLIR writes it. The message says so."""

    def __init__(self, message: str, may_be_newer: bool = False) -> None:
        super().__init__(message)
        self.may_be_newer = may_be_newer


class Parts(NamedTuple):
    """What all ops have in common that differ only in the names of their values."""

    #: Each operand's values, as places in the list of all that the op uses.
    values: dict[str, range]
    attributes: dict[str, str]
    #: The types that are stated, by operand.
    types: dict[str, str]
    #: The type after its arrow.
    result: str = ""

    def word(self, attribute: str) -> str:
        """The last word of an attribute, such as `cg` in `#nvvm<load_cache_modifier cg>`."""
        words = re.findall(r"-?\w+", self.attributes.get(attribute, "").partition(" : ")[0])
        return words[-1] if words and words[-1] != "false" else ""


def take_apart(document: Document, op: Op, known: MlirOp) -> Parts:
    match = (_GENERIC if op.generic else _pattern(known)).fullmatch(op.text)
    if match is None:
        usage = f"{op.name} {known.readable}".strip()
        words = set(re.findall(r"(?<![\w%#!.$])[A-Za-z_]\w*", re.split(r"[:{]", op.text)[0]))
        has_new_word = not words <= set(re.findall(r"\w+", known.syntax)) | _VALUE_WORDS
        raise UnknownSyntax(
            f"its syntax is not known; MLIR 22 writes `{usage}`, then its types", has_new_word
        )
    return _generic(document, op, known, match) if op.generic else _custom(document, op, known, match)


@cache
def _pattern(op: MlirOp) -> re.Pattern[str]:
    return re.compile("".join(map(_word_pattern, op.syntax.split())) + _AFTER_OPERANDS, re.DOTALL)


def _word_pattern(word: str) -> str:
    if word in ("(", ")"):
        return "(?:" if word == "(" else ")?"
    name = word[1:]
    if word[0] == "!":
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
    stated = document.expanded(match["_types"] or "", op.start)
    types = _types(stated)
    typed = _STATED_TYPES.get(known.name, known.typed).split()
    present = [name for name in typed if name in parts.values]
    parts.types.update(zip(present, types, strict=False))
    if typed and typed[0] not in parts.types:
        raise UnknownSyntax(f"`{op.name}` lacks its types")
    return parts._replace(result=types[-1] if _ARROW.search(stated) else "")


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
    return split_list(re.sub(r"(?<=>)\s*to\b", ",", _ARROW.sub(",", text)))


def _generic(document: Document, op: Op, known: MlirOp, match: re.Match[str]) -> Parts:
    attributes = _attributes(",".join(filter(None, match.group("properties", "attributes"))))
    types = split_list(document.expanded(match["types"], op.start))
    count = len(_places(match, "operands"))
    sizes = _segment_sizes(known, attributes, count)
    has_required = all(size == 1 for name, size in sizes.items() if _is_required(name))
    if not (has_required and sum(sizes.values()) == count == len(types)):
        message = f"`{op.name}` has other operands or types than in MLIR 22"
        raise UnknownSyntax(message, may_be_newer=count == len(types) > sum(sizes.values()))
    for name in _attributes(match["properties"] or "").keys() & attributes.keys():
        if name not in known.attributes.split():
            raise UnknownSyntax(f"`{op.name}` has no property `{name}` in MLIR 22", may_be_newer=True)
    result = document.expanded(match["result"].strip(), op.start)
    parts = Parts({}, attributes, {}, "" if result == "()" else result)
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
