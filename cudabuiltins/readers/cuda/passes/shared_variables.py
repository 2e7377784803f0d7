"""Reads the types of a file's shared variables, in each instantiation. It runs in a worker."""

import re
from contextlib import closing

from cudabuiltins.isa.targets import NEWEST_PTX
from cudabuiltins.model.layouts import Layout
from cudabuiltins.model.options import Options
from cudabuiltins.model.source import Source
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.layouts import layout_of
from cudabuiltins.readers.cuda.clang.setup import Setup
from cudabuiltins.readers.cuda.clang.typeinfo import Types
from cudabuiltins.readers.cuda.clang.walking import all_but, plan, select
from cudabuiltins.readers.cuda.scan.includes import includes_of
from cudabuiltins.readers.cuda.text.lexing import code_of

_VARIABLES = plan([lc.K.VAR], descend=all_but([lc.K.VAR]))


def shared_variables(path: str, build: Options, names: set[str]) -> list[Layout]:
    """Those with these names. A library's, and raw storage, are not worth a parse."""
    source = Source.read(path)
    includes = includes_of(source, build.dialect)
    near = [
        source,
        *(Source.read(each) for each in includes.own_headers if not includes.is_library_header(each)),
    ]
    declaration = re.compile(
        rb"__shared__(?![^;]*(?:char|int8_t|byte)\b)[^;]*\b(?:%s)\b"
        % "|".join(map(re.escape, names)).encode()
    )
    if not any(declaration.search(code_of(each)) for each in near):
        return []
    setup = Setup(
        source, includes.dialect, build.arches[0], NEWEST_PTX, nvcc=True, replacements=includes.replacements
    )
    with closing(setup.parse()) as unit:
        types = Types()
        variables = (each for each in select(unit.cursor, _VARIABLES) if lc.spelling(each) in names)
        shared = (each for each in variables if any(part.kind == lc.K.SHARED_ATTR for part in select(each)))
        layouts = (layout_of(lc.spelling(each), types.of(each), types) for each in shared)
        return [
            each
            for each in layouts
            if each.kind == "struct" or (each.kind == "array" and each.members[0].size)
        ]
