"""Finds every place in a file's text from which the preprocessor could make an operation.

An operation is a call by name or an asm statement. A name is written out, spliced over two lines or pasted
with `##`, which is left to `pasting`. A template is made of plain literals, or else it is a suspect. So a
translation unit with no suspect holds no operation, and need not be parsed.
"""

import re
from collections.abc import Iterator

from cudabuiltins.isa.other_builtins import PREFIX, is_always_there
from cudabuiltins.isa.tensor_cores import REQUIREMENTS
from cudabuiltins.model.source import Source, decode, once_per_source
from cudabuiltins.readers.cuda.text.asm_templates import UNSEEN, assembled_templates
from cudabuiltins.readers.cuda.text.lexing import code_of, dotted_strings
from cudabuiltins.readers.cuda.text.markers import (
    Scope,
    instructions_in,
    markers_of,
    mentions_opcode,
    names_ptx_namespace,
    operation_names,
)

_SPLICE_IN_WORD = re.compile(rb"\\(?<=\w\\)(?:\r?\n\\)*\r?\n\w")
_TENSOR_CORE_FAMILIES = {start.partition(".")[0].encode() for start in REQUIREMENTS}


def may_hold_operations(source: Source, ptx_functions: bool = False) -> bool:
    """Whether a file has a suspect. With `ptx_functions`, another file names the namespace `cuda::ptx`."""
    return bool(suspect_offsets(source, ptx_functions))


@once_per_source
def suspect_offsets(source: Source, ptx_functions: bool) -> list[int]:
    """Where an operation may be, in order."""
    scope = Scope(ptx_functions=ptx_functions or names_ptx_namespace(source))
    offsets = [marker.offset for marker in markers_of(source).found]
    offsets += (name.start() for name in operation_names(source, scope))
    offsets += (each.offset for each in assembled_templates(source) if UNSEEN in each.text)
    return sorted([*offsets, *_loose_strings(source), *_spliced_words(source), *_other_builtins(source)])


@once_per_source
def may_use_tensor_cores(source: Source) -> bool:
    """Whether a file may have an instruction that is no operation, but counts toward the lowest target."""
    families = [family for family in _TENSOR_CORE_FAMILIES if family in source.data]
    if any(family + b"." in string[0] for family in families for string in dotted_strings(source)):
        return True
    return any(family in code_of(source) for family in families) and names_ptx_namespace(source)


def _loose_strings(source: Source) -> Iterator[int]:
    """The strings that read as an instruction, which a macro from elsewhere may hand to `asm`."""
    if mentions_opcode(source.data):
        yield from (each.start() for each in dotted_strings(source) if any(instructions_in(each[0], False)))


def _other_builtins(source: Source) -> Iterator[int]:
    """The names of the builtins that Clang may refuse, as the target lacks them or as they are misspelt."""
    if PREFIX.encode() in source.data:
        names = re.finditer(rb"\b%s\w+" % PREFIX.encode(), code_of(source))
        yield from (name.start() for name in names if not is_always_there(decode(name[0])))


def _spliced_words(source: Source) -> Iterator[int]:
    if _SPLICE_IN_WORD.search(source.data):
        yield from (splice.start() for splice in _SPLICE_IN_WORD.finditer(code_of(source)))
