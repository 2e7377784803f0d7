"""Finds asynchronous operations in a file's text, so that none is lost where the parser does not go."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from string import ascii_letters, digits
from typing import NamedTuple

from cudabuiltins.isa.forms import OPCODE_STARTS
from cudabuiltins.model.source import Source, decode, once_per_source
from cudabuiltins.readers.cuda.text.asm_templates import UNSEEN, Assembled, assembled_templates
from cudabuiltins.readers.cuda.text.directives import directives_of
from cudabuiltins.readers.cuda.text.lexing import code_of, dotted_strings, statement_end
from cudabuiltins.readers.ptx.template import INSTRUCTION

#: The name of a marker for an asm statement that may hold an operation, though its text shows none.
UNKNOWN_ASM = "asm"

_INSTRUCTION = re.compile(INSTRUCTION.pattern.encode())
_OPCODE_STARTS = [start.encode() for start in OPCODE_STARTS]
#: What a statement of PTX starts with, as far as its text goes before an unseen piece.
_BEFORE_UNSEEN = re.compile(rb"(?:\A|[;{}])\s*(?:\w+:\s*)?(?:@\S+\s+)?([\w.]*)" + UNSEEN)
_BUILTIN = rb"__nvvm_(?:cp_async|mbarrier|barrier_cluster)\w*"
_LIBRARY_FUNCTION = (
    rb"__pipeline_(?:memcpy_async|commit|wait_prior|arrive_on)|__nv_memcpy_async_shared_global_\d+"
    rb"|__mbarrier_(?:init|inval|arrive|t\w+_wait|token_pending)\w*|memcpy_async(?:_tx)?|barrier_\w+_tx"
)
#: The functions of `cuda::ptx` and `cuda::device::experimental`. Users give their wrappers such names too.
_PTX_FUNCTION = rb"(?:cp_(?:reduce_)?async|mbarrier_|fence_(?:proxy_(?:async|tensormap)|mbarrier))\w*"
_NAME_PARTS = (b"_async", b"barrier_", b"__pipeline_", b"mbarrier", b"fence_proxy")
_WORD_BYTES = (ascii_letters + digits + "_").encode()

_PTX_NAMESPACE = re.compile(
    rb"ptx(?<![\w/]ptx)\b|experimental(?<![\w/]experimental)(?<!wmma::experimental)(?<!std::experimental)\b(?!/)"
)
_NVIDIA_NAMESPACE = re.compile(rb"\b(?:cuda(?:::\w+)*|cg|cde|cooperative_groups)::\Z")
_ASM = re.compile(rb"(?:asm|ASM)\w*\s*(?:(?:__)?volatile(?:__)?\s*)?\(")
_IS_CALLED = re.compile(rb"\s*(?:\)\s*)*[(<]")
_ASKED_ABOUT = re.compile(rb"(?:__has_builtin|defined)\s*\(\s*\Z")
_AFTER_TYPE = re.compile(rb"\b(?:void|bool|u?int\w*)\s+\Z")


class Marker(NamedTuple):
    offset: int
    name: str
    macro: str | None  # the macro whose definition it stands in
    #: False for what may be no operation: a macro, or a function with no namespace of NVIDIA's.
    certain: bool = True


class Markers(NamedTuple):
    found: list[Marker]
    #: The macros that hold an operation, whose uses are markers too.
    macros: frozenset[str]


class Scope(NamedTuple):
    """What the other files of a translation unit add to the meaning of a file's names."""

    macros: frozenset[str] = frozenset()
    #: Whether an alias, a `using` or an argument may bring the functions of `cuda::ptx` into reach.
    ptx_functions: bool = False


def markers_of(source: Source, scope: Scope | None = None) -> Markers:
    """The operations in a file, and its uses of the macros that hold one."""
    own = _markers(source, Scope(ptx_functions=names_ptx_namespace(source)))
    if scope is None or (scope.macros <= own.macros and scope.ptx_functions <= names_ptx_namespace(source)):
        return own
    return _markers(source, scope)


def markers_between(source: Source, start: int, end: int) -> list[Marker]:
    found = markers_of(source).found
    return found[bisect_left(found, (start,)) : bisect_left(found, (end,))]


@once_per_source
def names_ptx_namespace(source: Source) -> bool:
    """Whether a file names `cuda::ptx` or the experimental namespace, as any use of their functions needs."""
    if b"ptx" not in source.data and b"experimental" not in source.data:
        return False
    return _PTX_NAMESPACE.search(code_of(source)) is not None


def operation_names(source: Source, scope: Scope) -> Iterator[re.Match[bytes]]:
    """Each use of the name of a builtin, of a library's operation or of a macro in scope."""
    macros = [name.encode() for name in sorted(scope.macros)]
    parts = [part for part in (*_NAME_PARTS, *macros) if part in source.data]
    if not parts:
        return
    functions = _LIBRARY_FUNCTION + b"|" + _PTX_FUNCTION if scope.ptx_functions else _LIBRARY_FUNCTION
    wanted = re.compile(rb"(?:%s)\b" % b"|".join([*macros, _BUILTIN, rb"(?P<function>%s)" % functions]))
    code = code_of(source)
    starts = {start for part in parts for start in _starts_of_words_with(code, part)}
    yield from filter(None, (wanted.match(code, start) for start in starts))


def mentions_opcode(text: bytes) -> bool:
    return any(start in text for start in _OPCODE_STARTS)


def instructions_in(string: bytes, in_asm: bool) -> Iterator[tuple[int, str]]:
    """The offset and opcode of each operation in a literal. Outside asm, one that reads as prose has none."""
    if not mentions_opcode(string):
        return
    if in_asm or not re.search(rb"[a-z] +[a-z]+ ", string):
        code = re.sub(rb"//.*?(?:\\n|\n|\Z)|/\*.*?\*/", lambda comment: b" " * len(comment[0]), string)
        yield from ((match.start(), decode(match[0])) for match in _INSTRUCTION.finditer(code))


@once_per_source
def _markers(source: Source, scope: Scope) -> Markers:
    in_asm = list(_in_strings(source))
    in_asm = sorted([*in_asm, *_in_assembled_templates(source, [marker.offset for marker in in_asm])])
    while True:
        found = sorted([*in_asm, *_in_names(source, scope)])
        holders = frozenset(marker.macro for marker in found if marker.macro)
        if holders <= scope.macros:
            return Markers(found, holders)
        scope = scope._replace(macros=scope.macros | holders)


def _in_strings(source: Source) -> Iterator[Marker]:
    """A string in a macro counts wherever it stands, as it may be a piece of a template."""
    if not mentions_opcode(source.data):
        return
    for string in dotted_strings(source):
        if not _INSTRUCTION.search(string[0]):
            continue
        context = directives_of(source).at(string.start())
        in_asm = _is_in_asm(code_of(source), string.start())
        if context.is_code and (in_asm or context.macro):
            for offset, name in instructions_in(string[0], in_asm):
                yield Marker(string.start() + offset, name, context.macro)


def _in_assembled_templates(source: Source, marked: list[int]) -> Iterator[Marker]:
    """`marked` holds the offsets of the operations that single literals show, in order."""
    for template in assembled_templates(source):
        context = directives_of(source).at(template.offset)
        if not context.is_code or bisect_left(marked, template.offset) < bisect_left(marked, template.end):
            continue
        written = source.data[template.offset : template.end]
        if opcode := _INSTRUCTION.search(template.text) or _INSTRUCTION.search(written):
            yield Marker(template.offset, decode(opcode[0]), context.macro)
        elif _may_hide_opcode(template):
            yield Marker(template.offset, UNKNOWN_ASM, context.macro, certain=False)


def _may_hide_opcode(template: Assembled) -> bool:
    starts = _BEFORE_UNSEEN.findall(template.text)
    return any(
        ours.startswith(start) or start.startswith(ours) for start in starts for ours in _OPCODE_STARTS
    )


def _in_names(source: Source, scope: Scope) -> Iterator[Marker]:
    for name in operation_names(source, scope):
        code, start = name.string, name.start()
        context = directives_of(source).at(start)
        before = code[max(0, start - 40) : start]
        if not context.is_code or _ASKED_ABOUT.search(before):
            continue
        if name["function"] and not _may_be_call(name, before, in_macro=context.macro is not None):
            continue
        certain = name[0].startswith(b"__nvvm") or _NVIDIA_NAMESPACE.search(before) is not None
        yield Marker(start, decode(name[0]), context.macro, certain)


def _may_be_call(name: re.Match[bytes], before: bytes, in_macro: bool) -> bool:
    """A macro may stand for a function's name alone."""
    if _IS_CALLED.match(name.string, name.end()):
        return not _AFTER_TYPE.search(before)
    return in_macro


def _starts_of_words_with(code: bytes, part: bytes) -> Iterator[int]:
    at = code.find(part)
    while at >= 0:
        before = code[max(at - 64, 0) : at]
        yield at - len(before) + len(before.rstrip(_WORD_BYTES))
        at = code.find(part, at + len(part))


def _is_in_asm(code: bytes, offset: int) -> bool:
    start = code.rfind(b";", 0, offset) + 1
    return any(statement_end(code, each.start()) > offset for each in _ASM.finditer(code, start, offset))
