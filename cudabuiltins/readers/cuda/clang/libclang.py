"""The part of libclang's C API that the reader uses.

`clang.cindex` has no evaluator and no asm API, and its cursor objects cost several times as much to
walk. So the reader declares the functions itself, for the release that `pyproject.toml` pins.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from ctypes import (
    CFUNCTYPE,
    POINTER,
    PyDLL,
    Structure,
    byref,
    c_char_p,
    c_double,
    c_int,
    c_longlong,
    c_size_t,
    c_uint,
    c_ulong,
    c_ulonglong,
    c_void_p,
)
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from cudabuiltins.model.errors import Error


class Cursor(Structure):
    #: A declaration is identified by `decl`, a statement or expression by `stmt`.
    _fields_ = (("kind", c_int), ("extra", c_int), ("decl", c_size_t), ("stmt", c_size_t), ("unit", c_size_t))


class Type(Structure):
    _fields_ = (("kind", c_int), ("key", c_size_t), ("unit", c_size_t))


class Location(Structure):
    _fields_ = (("manager", c_size_t), ("language", c_size_t), ("raw", c_uint))


class Extent(Structure):
    _fields_ = (("manager", c_size_t), ("language", c_size_t), ("begin", c_uint), ("end", c_uint))


class _ExtentList(Structure):
    _fields_ = (("count", c_uint), ("extents", POINTER(Extent)))


class _String(Structure):
    _fields_ = (("data", c_void_p), ("flags", c_uint))


class _UnsavedFile(Structure):
    _fields_ = (("name", c_char_p), ("contents", c_char_p), ("length", c_ulong))


class K:
    """Cursor kinds."""

    UNEXPOSED_DECL, STRUCT, UNION, CLASS, ENUM = 1, 2, 3, 4, 5
    FIELD, ENUM_CONSTANT, FUNCTION, VAR, PARAM, TYPEDEF = 6, 7, 8, 9, 10, 20
    METHOD, NAMESPACE, LINKAGE_SPEC, CONSTRUCTOR, DESTRUCTOR, CONVERSION = 21, 22, 23, 24, 25, 26
    VALUE_PARAMETER, FUNCTION_TEMPLATE, CLASS_TEMPLATE, PARTIAL_SPECIALIZATION = 28, 30, 31, 32
    TEMPLATE_PARAMETERS = (27, 28, 29)
    TYPE_ALIAS, TYPE_REF, MEMBER_NAME, OVERLOADED_REF = 36, 43, 47, 49
    UNEXPOSED, DECL_REF, MEMBER_REF, CALL = 100, 101, 102, 103
    INTEGER, FLOAT, STRING, CHARACTER = 106, 107, 109, 110
    PAREN, UNARY, SUBSCRIPT, BINARY = 111, 112, 113, 114
    COMPOUND_ASSIGN, CONDITIONAL, C_CAST, INIT_LIST, GNU_NULL = 115, 116, 117, 119, 123
    STATIC_CAST, REINTERPRET_CAST, CONST_CAST, FUNCTIONAL_CAST = 124, 126, 127, 128
    BOOL, NULLPTR, THIS, SIZEOF, LAMBDA = 130, 131, 132, 136, 144
    LABEL, COMPOUND, CASE, DEFAULT, IF, SWITCH = 201, 202, 203, 204, 205, 206
    WHILE, DO, FOR, GOTO, CONTINUE, BREAK, RETURN, ASM = 207, 208, 209, 210, 212, 213, 214, 215
    RANGE_FOR = 225
    CONSTANT_ATTR, DEVICE_ATTR, GLOBAL_ATTR, HOST_ATTR, SHARED_ATTR = 412, 413, 414, 415, 416
    UNEXPOSED_ATTR, ANNOTATE_ATTR, ALIGNED_ATTR, FRIEND = 400, 406, 441, 603


def _native_folder() -> str:
    spec = find_spec("clang")
    folders = [os.path.join(path, "native") for path in (spec and spec.submodule_search_locations) or ()]
    for folder in folders:
        if os.path.isdir(os.path.join(folder, "resource")):
            return folder
    raise Error("libclang is missing; reinstall `libclang-ng`, and uninstall `libclang` if it is there")


NATIVE = _native_folder()
_SUFFIX = {"darwin": "dylib", "win32": "dll"}.get(sys.platform, "so")
# Its calls are short and many, and each callback would have to take the interpreter's lock back.
_lib = PyDLL(os.path.join(NATIVE, f"libclang.{_SUFFIX}"))


def _bind(name: str, returns: Any, *takes: Any) -> Any:
    function = getattr(_lib, "clang_" + name)
    function.restype = returns
    function.argtypes = takes
    return function


_c_string = _bind("getCString", c_char_p, _String)
_dispose_string = _bind("disposeString", None, _String)


def _take(string: _String) -> str:
    text = os.fsdecode(_c_string(string) or b"")
    _dispose_string(string)
    return text


def _bind_text(name: str, *takes: Any) -> Callable[..., str]:
    function = _bind(name, _String, *takes)
    return lambda *arguments: _take(function(*arguments))


_MemberVisitor = CFUNCTYPE(c_int, Cursor, c_void_p)
_InclusionVisitor = CFUNCTYPE(None, c_void_p, c_void_p, c_uint, c_void_p)

visit = _bind("visitChildren", c_uint, Cursor, c_void_p, c_void_p)
spelling = _bind_text("getCursorSpelling", Cursor)
display_name = _bind_text("getCursorDisplayName", Cursor)
referenced: Callable[[Cursor], Cursor] = _bind("getCursorReferenced", Cursor, Cursor)
definition: Callable[[Cursor], Cursor] = _bind("getCursorDefinition", Cursor, Cursor)
parent: Callable[[Cursor], Cursor] = _bind("getCursorSemanticParent", Cursor, Cursor)
template_of: Callable[[Cursor], Cursor] = _bind("getSpecializedCursorTemplate", Cursor, Cursor)
initializer: Callable[[Cursor], Cursor] = _bind("Cursor_getVarDeclInitializer", Cursor, Cursor)
overload: Callable[[Cursor, int], Cursor] = _bind("getOverloadedDecl", Cursor, Cursor, c_uint)
overload_count: Callable[[Cursor], int] = _bind("getNumOverloadedDecls", c_uint, Cursor)
argument_count: Callable[[Cursor], int] = _bind("Cursor_getNumArguments", c_int, Cursor)
is_definition: Callable[[Cursor], int] = _bind("isCursorDefinition", c_uint, Cursor)
is_invalid: Callable[[Cursor], int] = _bind("isInvalidDeclaration", c_uint, Cursor)
is_inline: Callable[[Cursor], int] = _bind("Cursor_isFunctionInlined", c_uint, Cursor)
is_inline_namespace: Callable[[Cursor], int] = _bind("Cursor_isInlineNamespace", c_uint, Cursor)
is_virtual: Callable[[Cursor], int] = _bind("CXXMethod_isVirtual", c_uint, Cursor)
is_const_method: Callable[[Cursor], int] = _bind("CXXMethod_isConst", c_uint, Cursor)
is_defaulted: Callable[[Cursor], int] = _bind("CXXMethod_isDefaulted", c_uint, Cursor)
is_copy_constructor: Callable[[Cursor], int] = _bind("CXXConstructor_isCopyConstructor", c_uint, Cursor)
is_move_constructor: Callable[[Cursor], int] = _bind("CXXConstructor_isMoveConstructor", c_uint, Cursor)
is_bit_field: Callable[[Cursor], int] = _bind("Cursor_isBitField", c_uint, Cursor)
is_mutable: Callable[[Cursor], int] = _bind("CXXField_isMutable", c_uint, Cursor)
is_scoped_enum: Callable[[Cursor], int] = _bind("EnumDecl_isScoped", c_uint, Cursor)
has_static_storage: Callable[[Cursor], int] = _bind("Cursor_hasVarDeclGlobalStorage", c_int, Cursor)
linkage: Callable[[Cursor], int] = _bind("getCursorLinkage", c_int, Cursor)
binary_operator: Callable[[Cursor], int] = _bind("getCursorBinaryOperatorKind", c_int, Cursor)
unary_operator: Callable[[Cursor], int] = _bind("getCursorUnaryOperatorKind", c_int, Cursor)
EXTERNAL_LINKAGE = 4

type_of: Callable[[Cursor], Type] = _bind("getCursorType", Type, Cursor)
result_type: Callable[[Cursor], Type] = _bind("getCursorResultType", Type, Cursor)
enum_type: Callable[[Cursor], Type] = _bind("getEnumDeclIntegerType", Type, Cursor)
aliased_type: Callable[[Cursor], Type] = _bind("getTypedefDeclUnderlyingType", Type, Cursor)
canonical: Callable[[Type], Type] = _bind("getCanonicalType", Type, Type)
unqualified: Callable[[Type], Type] = _bind("getUnqualifiedType", Type, Type)
pointee: Callable[[Type], Type] = _bind("getPointeeType", Type, Type)
element: Callable[[Type], Type] = _bind("getArrayElementType", Type, Type)
declaration: Callable[[Type], Cursor] = _bind("getTypeDeclaration", Cursor, Type)
size_of: Callable[[Type], int] = _bind("Type_getSizeOf", c_longlong, Type)
align_of: Callable[[Type], int] = _bind("Type_getAlignOf", c_longlong, Type)
offset_of: Callable[[Type, bytes], int] = _bind("Type_getOffsetOf", c_longlong, Type, c_char_p)
offset_of_base: Callable[[Cursor, Cursor], int] = _bind("getOffsetOfBase", c_longlong, Cursor, Cursor)
offset_of_field: Callable[[Cursor], int] = _bind("Cursor_getOffsetOfField", c_longlong, Cursor)
enum_value: Callable[[Cursor], int] = _bind("getEnumConstantDeclValue", c_longlong, Cursor)
argument: Callable[[Cursor, int], Cursor] = _bind("Cursor_getArgument", Cursor, Cursor, c_uint)
is_anonymous_record: Callable[[Cursor], int] = _bind("Cursor_isAnonymousRecordDecl", c_uint, Cursor)
is_virtual_base: Callable[[Cursor], int] = _bind("isVirtualBase", c_uint, Cursor)
is_plain_data: Callable[[Type], int] = _bind("isPODType", c_uint, Type)
address_space: Callable[[Type], int] = _bind("getAddressSpace", c_uint, Type)
is_const: Callable[[Type], int] = _bind("isConstQualifiedType", c_uint, Type)
is_volatile: Callable[[Type], int] = _bind("isVolatileQualifiedType", c_uint, Type)
type_spelling = _bind_text("getTypeSpelling", Type)

location: Callable[[Cursor], Location] = _bind("getCursorLocation", Location, Cursor)
extent: Callable[[Cursor], Extent] = _bind("getCursorExtent", Extent, Cursor)
begin: Callable[[Extent], Location] = _bind("getRangeStart", Location, Extent)
end: Callable[[Extent], Location] = _bind("getRangeEnd", Location, Extent)
file_name = _bind_text("getFileName", c_void_p)


def _bind_position(name: str) -> Callable[[Location], tuple[int, int]]:
    function = _bind(name, None, Location, c_void_p, c_void_p, c_void_p, c_void_p)
    file, offset = c_void_p(), c_uint()
    file_out, offset_out = byref(file), byref(offset)

    def position(where: Location) -> tuple[int, int]:
        function(where, file_out, None, None, offset_out)
        return file.value or 0, offset.value

    return position


#: Each gives (file handle, byte offset): where a macro was used, or its argument written;
file_position = _bind_position("getFileLocation")
#: where the outermost macro was used;
expansion_position = _bind_position("getExpansionLocation")
#: and where the characters stand.
spelling_position = _bind_position("getSpellingLocation")

_evaluate = _bind("Cursor_Evaluate", c_void_p, Cursor)
_result_kind = _bind("EvalResult_getKind", c_int, c_void_p)
_result_is_unsigned = _bind("EvalResult_isUnsignedInt", c_uint, c_void_p)
_result_unsigned = _bind("EvalResult_getAsUnsigned", c_ulonglong, c_void_p)
_result_signed = _bind("EvalResult_getAsLongLong", c_longlong, c_void_p)
_result_double = _bind("EvalResult_getAsDouble", c_double, c_void_p)
_dispose_result = _bind("EvalResult_dispose", None, c_void_p)


_template_argument_kind = _bind("Cursor_getTemplateArgumentKind", c_int, Cursor, c_uint)
_template_argument = _bind("Cursor_getTemplateArgumentValue", c_longlong, Cursor, c_uint)
_INTEGRAL = 4


def first_template_argument(function: Cursor) -> int | None:
    """That of an instantiation, if it is an integer."""
    return int(_template_argument(function, 0)) if _template_argument_kind(function, 0) == _INTEGRAL else None


def is_declaration(cursor: Cursor) -> bool:
    """Whether a lookup found something, as libclang numbers its invalid cursors from 70."""
    return bool(cursor.kind < 70)


def evaluate(cursor: Cursor) -> int | float | None:
    """The value of an expression, if Clang can fold it."""
    result = _evaluate(cursor)
    if not result:
        return None
    kind = _result_kind(result)
    value: int | float | None = None
    if kind == 1:
        value = (_result_unsigned if _result_is_unsigned(result) else _result_signed)(result)
    elif kind == 2:
        value = _result_double(result)
    _dispose_result(result)
    return value


_policy = _bind("getCursorPrintingPolicy", c_void_p, Cursor)
_set_policy = _bind("PrintingPolicy_setProperty", None, c_void_p, c_int, c_uint)
_dispose_policy = _bind("PrintingPolicy_dispose", None, c_void_p)
_pretty = _bind_text("getCursorPrettyPrinted", Cursor, c_void_p)
_TERSE_OUTPUT = 17


def printed(cursor: Cursor, body: bool = False) -> str:
    """A declaration as Clang prints it, with macros expanded."""
    policy = _policy(cursor)
    _set_policy(policy, _TERSE_OUTPUT, not body)
    text = _pretty(cursor, policy)
    _dispose_policy(policy)
    return text


asm_template = _bind_text("Cursor_getGCCAssemblyTemplate", Cursor)
_ASM_OPERANDS = [
    (
        _bind(f"Cursor_getGCCAssemblyNum{side}s", c_uint, Cursor),
        _bind(f"Cursor_getGCCAssembly{side}", c_uint, Cursor, c_uint, c_void_p, c_void_p),
    )
    for side in ("Output", "Input")
]


def asm_constraints(statement: Cursor) -> list[str]:
    constraints = []
    for count, operand in _ASM_OPERANDS:
        for index in range(count(statement)):
            constraint = _String()
            operand(statement, index, byref(constraint), byref(Cursor()))
            constraints.append(_take(constraint))
    return constraints


def _bind_members(name: str) -> Callable[[Type], list[Cursor]]:
    visit_members = _bind(name, c_uint, Type, _MemberVisitor, c_void_p)

    def members(record: Type) -> list[Cursor]:
        found: list[Cursor] = []

        def collect(member: Cursor, _data: None) -> int:
            found.append(member)
            return 1  # It goes on.

        visit_members(record, _MemberVisitor(collect), None)
        return found

    return members


methods, fields, bases = map(_bind_members, ("visitCXXMethods", "Type_visitFields", "visitCXXBaseClasses"))


_create_index = _bind("createIndex", c_void_p, c_int, c_int)
_parse = _bind(
    "parseTranslationUnit2", c_int, c_void_p, c_char_p, c_void_p, c_int, c_void_p, c_uint, c_uint, c_void_p
)
_dispose_unit = _bind("disposeTranslationUnit", None, c_void_p)
_unit_cursor = _bind("getTranslationUnitCursor", Cursor, c_void_p)
_diagnostic_count = _bind("getNumDiagnostics", c_uint, c_void_p)
_diagnostic = _bind("getDiagnostic", c_void_p, c_void_p, c_uint)
_diagnostic_severity = _bind("getDiagnosticSeverity", c_int, c_void_p)
_diagnostic_location = _bind("getDiagnosticLocation", Location, c_void_p)
_diagnostic_text = _bind_text("getDiagnosticSpelling", c_void_p)
_notes = _bind("getChildDiagnostics", c_void_p, c_void_p)
_note_count = _bind("getNumDiagnosticsInSet", c_uint, c_void_p)
_note = _bind("getDiagnosticInSet", c_void_p, c_void_p, c_uint)
_file = _bind("getFile", c_void_p, c_void_p, c_char_p)
_inclusions = _bind("getInclusions", None, c_void_p, _InclusionVisitor, c_void_p)
_skipped = _bind("getSkippedRanges", POINTER(_ExtentList), c_void_p, c_void_p)
_dispose_extents = _bind("disposeSourceRangeList", None, POINTER(_ExtentList))

# Excluding precompiled declarations has a second effect: every instantiated function becomes a child
# of the unit's cursor. The reader depends on it, and a test holds it.
_index = _create_index(1, 0)
_RECORD_PREPROCESSING, _SKIP_BODIES, _KEEP_GOING = 0x1, 0x40, 0x200
_ERROR_SEVERITY = 3


class Unit:
    """A parsed translation unit."""

    def __init__(
        self, path: str, arguments: Sequence[str], virtual_files: dict[str, bytes], bodies: bool = True
    ) -> None:
        argv = (c_char_p * len(arguments))(*map(os.fsencode, arguments))
        files = (_UnsavedFile * len(virtual_files))(
            *(_UnsavedFile(os.fsencode(name), data, len(data)) for name, data in virtual_files.items())
        )
        self._handle = c_void_p()
        options = _RECORD_PREPROCESSING | _KEEP_GOING | (0 if bodies else _SKIP_BODIES)
        if _parse(
            _index, os.fsencode(path), argv, len(argv), files, len(files), options, byref(self._handle)
        ):
            raise Error("libclang could not parse it: it crashed, ran out of memory or refused an option")
        self.cursor: Cursor = _unit_cursor(self._handle)

    def close(self) -> None:
        _dispose_unit(self._handle)

    @cached_property
    def _errors(self) -> dict[int, str]:
        diagnostics = (_diagnostic(self._handle, i) for i in range(_diagnostic_count(self._handle)))
        return {
            each: _diagnostic_text(each)
            for each in diagnostics
            if _diagnostic_severity(each) >= _ERROR_SEVERITY
        }

    def errors(self) -> list[tuple[Location, str]]:
        return [(_diagnostic_location(error), text) for error, text in self._errors.items()]

    def notes_on(self, words: str) -> Iterator[tuple[Location, list[Location]]]:
        """The place of each error that has these words, with the places of its notes."""
        for error in (error for error, text in self._errors.items() if words in text):
            notes = _notes(error)
            places = (_diagnostic_location(_note(notes, i)) for i in range(_note_count(notes)))
            yield _diagnostic_location(error), list(places)

    def file(self, path: str) -> int:
        """The handle of a file."""
        return int(_file(self._handle, os.fsencode(path)) or 0)

    def files(self) -> list[int]:
        """The handles of the main file and all that it includes."""
        found: list[int] = []
        _inclusions(self._handle, _InclusionVisitor(lambda file, *_: found.append(file)), None)
        return list(dict.fromkeys(found))

    def skipped(self, file: int) -> list[tuple[int, int]]:
        """The byte ranges of the file's inactive `#if` branches."""
        found = _skipped(self._handle, file)
        extents = found.contents.extents[: found.contents.count]
        ranges = [(file_position(begin(each))[1], file_position(end(each))[1]) for each in extents]
        _dispose_extents(found)
        return ranges
