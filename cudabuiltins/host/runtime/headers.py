"""Reads the toolkit's headers, and writes a stub for each function. It runs in a worker."""

import ctypes
import json
import os
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from cudabuiltins.host.runtime.api import RECORDS, Api, Fields, Function
from cudabuiltins.model.errors import Error
from cudabuiltins.model.layouts import Layout
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang import prelude
from cudabuiltins.readers.cuda.clang.layouts import layout_of, parameter_layouts
from cudabuiltins.readers.cuda.clang.typeinfo import Types
from cudabuiltins.readers.cuda.clang.walking import select

_FORMATS = {
    **dict(zip(("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64"), "bBhHiIqQ", strict=True)),
    "f32": "f",
    "f64": "d",
    "pointer": "Q",
}
_API_NAME = re.compile(r"(?:__)?cuda[A-Z]|cu[A-Z]")
#: These hand out strings, which must lie in the program's own memory.
_WORDING = ("cudaGetErrorName", "cudaGetErrorString", "cuGetErrorName", "cuGetErrorString")
_UNKNOWN_CODE = "unrecognized error code"


def read_headers(declared: str, include: str) -> tuple[Api, dict[str, str]]:
    """The API, and the C source of the stubs of the `runtime` and of the `driver`."""
    resources = os.path.join(prelude.RESOURCES, "include")
    libc = os.path.join(prelude.INCLUDE, "libc")
    folders, files = (include, resources, libc), {os.path.join(libc, "stdlib.h"): b"#include <stddef.h>\n"}
    arguments = ["-xc", "-std=gnu2x", "-w", "-nostdinc", "-ffreestanding", *(f"-I{each}" for each in folders)]
    with closing(lc.Unit(declared, arguments, files, bodies=False)) as unit:
        if errors := unit.errors():
            raise Error(f"cannot read the headers in {include}: {errors[0][1]}")
        cursors, types = select(unit.cursor), Types()
        named = {lc.spelling(each): each for each in cursors if each.kind in (lc.K.STRUCT, lc.K.TYPEDEF)}
        records = {name: _fields(layout_of("", types.of(named[name]), types)) for name in RECORDS}
        enums = {lc.spelling(each): _constants(each) for each in cursors if each.kind == lc.K.ENUM}
        api = Api(_version_in(include), [], records, enums)
        sources = {"runtime": [_runtime_wording(api, include)], "driver": [_driver_wording(api, include)]}
        functions = {lc.spelling(each): each for each in cursors if each.kind == lc.K.FUNCTION}
        for name, cursor in functions.items():
            if _API_NAME.match(name) and name not in _WORDING and not lc.is_inline(cursor):
                parameters, result = (
                    parameter_layouts(cursor, types),
                    lc.type_spelling(lc.result_type(cursor)),
                )
                stub = _stub(len(api.functions), name, result, parameters)
                sources["runtime" if "cuda" in name[:6] else "driver"] += [stub, *_aliases(name, functions)]
                api.functions.append(
                    Function(name, "=" + "".join(map(_format, parameters)), result != "void")
                )
    head = '#include "channel.h"\n#include "declared.h"\n'
    return api, {library: head + "\n".join(stubs) + "\n" for library, stubs in sources.items()}


def _version_in(include: str) -> int:
    version = re.search(
        rb"#define\s+CUDART_VERSION\s+(\d+)", Path(include, "cuda_runtime_api.h").read_bytes()
    )
    return int(version[1]) if version else 0


def _constants(enum: lc.Cursor) -> dict[str, int]:
    return {
        lc.spelling(each): lc.enum_value(each) for each in select(enum) if each.kind == lc.K.ENUM_CONSTANT
    }


def _format(layout: Layout) -> str:
    return _FORMATS.get(layout.kind, f"{layout.size}s")


def _fields(record: Layout) -> Fields:
    return Fields(record.size, dict(_places(record, "", 0)))


def _places(record: Layout, prefix: str, start: int) -> Iterator[tuple[str, tuple[int, str]]]:
    for member in record.members:
        name, offset = prefix + member.name, start + member.offset
        if member.kind == "struct":
            yield from _places(member, f"{name}.", offset)
        elif member.kind == "array" and member.members[0].kind == "i32":
            yield name, (offset, f"{member.size // 4}i")
        else:
            yield name, (offset, _format(member))


def _stub(number: int, name: str, result: str, parameters: tuple[Layout, ...]) -> str:
    types = ["const void *" if each.kind == "pointer" else each.type for each in parameters]
    members = "".join(f"__typeof__({kind}) a{at}; " for at, kind in enumerate(types))
    declared = ", ".join(f"__typeof__({each.type}) a{at}" for at, each in enumerate(parameters)) or "void"
    values = ", ".join(f"a{at}" for at in range(len(parameters)))
    body = f"struct __attribute__((packed)) {{ {members}}} all = {{{values}}}; "
    sent = f"({number}, &all, sizeof all)"
    if result == "void":
        body += f"cudabuiltins_defer{sent};"
    else:
        body += f"return (union {{ uint64_t bits; {result} value; }}){{cudabuiltins_call{sent}}}.value;"
    return f"{result} {name}({declared}) {{ {body} }}"


def _aliases(name: str, declared: dict[str, lc.Cursor]) -> list[str]:
    """The names that a function has where each thread has its own default stream."""
    aliases = (alias for alias in (f"{name}_ptsz", f"{name}_ptds") if alias not in declared)
    return [f'__asm__(".globl {alias}; .set {alias}, {name}");' for alias in aliases]


def _switch(name: str, texts: dict[int, str], other: str) -> str:
    cases = "".join(f"case {code}: return {json.dumps(text)}; " for code, text in texts.items())
    return f"static const char *{name}(int code) {{ switch (code) {{ {cases}}} return {other}; }}\n"


def _runtime_wording(api: Api, include: str) -> str:
    names = {code: name for name, code in api.enums["cudaError"].items()}
    other = json.dumps(_UNKNOWN_CODE)
    return (
        _switch("name_of", names, other)
        + _switch("words_for", _descriptions(api, include, names), other)
        + "const char *cudaGetErrorName(cudaError_t code) { return name_of(code); }\n"
        + "const char *cudaGetErrorString(cudaError_t code) { return words_for(code); }"
    )


def _driver_wording(api: Api, include: str) -> str:
    names = {code: name for name, code in api.enums["cudaError_enum"].items()}
    return (
        _switch("name_of", names, "0")
        + _switch("words_for", _descriptions(api, include, names), "0")
        + "CUresult cuGetErrorName(CUresult code, const char **text) { return !(*text = name_of(code)); }\n"
        + "CUresult cuGetErrorString(CUresult code, const char **text) { return !(*text = words_for(code)); }"
    )


def _descriptions(api: Api, include: str, names: dict[int, str]) -> dict[int, str]:
    """The real runtime gives them with no GPU. If the toolkit has only headers, the names will do."""
    for path in Path(include).resolve().parent.glob(f"lib*/libcudart.so.{api.version // 1000}"):
        with suppress(OSError):
            describe = ctypes.CDLL(str(path)).cudaGetErrorString
            describe.restype = ctypes.c_char_p
            return {code: describe(code).decode() for code in names}
    return names
