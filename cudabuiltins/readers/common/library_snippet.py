"""A call of a library's function with no declarations around it, as typed after `explain`."""

import re

from cudabuiltins.isa.library import COMPANIONS, MEMCPY, TAGS
from cudabuiltins.model.errors import Error
from cudabuiltins.model.expr import unknown
from cudabuiltins.model.site import Category, CType, Site, Value
from cudabuiltins.model.source import Span
from cudabuiltins.ptx.terms import split_operands
from cudabuiltins.readers.common.instruction_site import UNTYPED
from cudabuiltins.readers.common.library_site import Argument, LibraryCall
from cudabuiltins.readers.common.snippet import FILE, constant_of, owner_at, value_of

#: A function or a method, any template arguments, and the arguments.
CALL = re.compile(
    r"(?:[^=(]*=\s*)?(?:(?P<object>[\w\[\]]+)(?:\.|->))?(?P<name>[\w:]+)\s*(?:<(?P<count>[^<>]*)>)?"
    r"\s*\((?P<arguments>.*)\)\s*;?"
)
#: The type of each thing that may complete a copy.
PARTNER_TYPES = {
    "barrier": "barrier<thread_scope_block>",
    "pipeline": "pipeline<thread_scope_block>",
    "thread pipeline": "pipeline<thread_scope_thread>",
}
_TAG_TYPES = {tag.name: f"dot_{tag.enumeration}::{tag.enumerator}>" for tag in TAGS}
_POINTER_CAST = re.compile(r"(?:\(|\w+_cast\s*<)\s*(?:const\s+)?([\w ]+?)\s*(?:const\s*)?\*")
_PROMISE = re.compile(r"[\w:]*(aligned_size_t\s*<\s*\d+\s*>)\s*[({](.*)[)}]")


def site_of_library_call(name: str, call: re.Match[str], partner: str) -> Site | None:
    """Read a match of `CALL`, given the function's full name and what kind of object completes its copy."""
    listed = split_operands(call["arguments"])
    arguments = [_argument(text, call.start("arguments") + start) for start, text in listed]
    if call["object"]:
        arguments.insert(0, _argument(call["object"], call.start("object")))
    at = -1 if name in (MEMCPY[0], "cuda::pipeline_producer_commit", "cuda::make_pipeline") else 0
    if arguments and partner and (name == MEMCPY[0] or name in COMPANIONS):
        arguments[at] = arguments[at]._replace(type=PARTNER_TYPES[partner])
    span = Span(FILE, 1, call.start("name") + 1, call.end("arguments") + 1 - call.start("name"))
    count = constant_of(call["count"]) if call["count"] else None
    site = LibraryCall(name, arguments, span, owner_at(span), count).site()
    return site and site._replace(text=call[0])


def _argument(text: str, start: int) -> Argument:
    word = text.rpartition("::")[2]
    opaque = Value(text, Span(FILE, 1, start + 1, len(text)), UNTYPED, unknown(), None)
    if word in _TAG_TYPES:
        return Argument(opaque, _TAG_TYPES[word])
    if count := re.match(r"n32_t\s*<\s*(-?\d{1,9})\s*>", word):
        return Argument(opaque, f"integral_constant<int, {count[1]}>")
    if text.startswith("{"):
        return Argument(opaque, f"int[{text.count(',') + 1}]")
    if promise := _PROMISE.fullmatch(text):
        return _argument(promise[2], start + promise.start(2))._replace(type=promise[1].replace(" ", ""))
    try:
        value = value_of(text, start)
    except Error:
        return Argument(opaque)
    if cast := _POINTER_CAST.match(text):
        pointer = CType(f"{cast[1]} *", Category.POINTER, 64, False, cast[1])
        alignment = 1 if cast[1] == "void" else constant_of(f"alignof({cast[1]})")
        return Argument(value._replace(type=pointer), element_alignment=alignment)
    return Argument(value)
