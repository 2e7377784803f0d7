"""A call of a library's function with no declarations around it, as typed after `explain`."""

import re

from cudabuiltins.isa.library import CUDA_MEMCPY, TAGS, Partner, Signature, signature_of
from cudabuiltins.model.errors import Error
from cudabuiltins.model.expr import unknown
from cudabuiltins.model.site import Category, CType, Flaw, Site, Value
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
    Partner.BARRIER: "barrier<thread_scope_block>",
    Partner.PIPELINE: "pipeline<thread_scope_block>",
    Partner.THREAD_PIPELINE: "pipeline<thread_scope_thread>",
}
_TAG_TYPES = {tag.name: f"dot_{tag.enumeration}::{tag.enumerator}>" for tag in TAGS}
_POINTER_CAST = re.compile(r"(?:\(|\w+_cast\s*<)\s*(?:const\s+)?([\w ]+?)\s*(?:const\s*)?\*")
_PROMISE = re.compile(r"[\w:]*(aligned_size_t\s*<\s*\d+\s*>)\s*[({](.*)[)}]")


def site_of_library_call(name: str, call: re.Match[str], partner: Partner | None) -> Site | None:
    """Read a match of `CALL`, given the function's full name and what kind of object completes its copy."""
    listed = split_operands(call["arguments"])
    arguments = [_argument(text, call.start("arguments") + start) for start, text in listed]
    signature = signature_of(name)
    if call["object"]:
        arguments.insert(0, _argument(call["object"], call.start("object")))
    elif signature and signature.is_method:
        arguments.insert(0, _argument("object", 0))
    flaw = signature and _miscounted(name, signature, len(arguments))
    if partner and arguments and not flaw and (signature or name == CUDA_MEMCPY):
        at = signature.partner_at if signature else -1
        arguments[at] = arguments[at]._replace(type=PARTNER_TYPES[partner])
    span = Span(FILE, 1, call.start("name") + 1, call.end("arguments") + 1 - call.start("name"))
    count = constant_of(call["count"]) if call["count"] else None
    site = LibraryCall(name, arguments, span, owner_at(span), count).site()
    return site and site._replace(text=call[0], flaws=(flaw,) if flaw else site.flaws)


def _miscounted(name: str, signature: Signature, count: int) -> Flaw | None:
    """The fault of a call with a number of arguments that no overload takes."""
    if count in signature.counts:
        return None
    objects = 1 if signature.is_method else 0
    expected = " or ".join(str(each - objects) for each in signature.counts)
    amount = "many" if count > max(signature.counts) else "few"
    return Flaw(
        f"too-{amount}-arguments",
        f"too {amount} arguments to function call, expected {expected}, have {count - objects}",
        f"`cudabuiltins explain {name}` shows how it is called",
    )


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
