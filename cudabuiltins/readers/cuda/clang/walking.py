"""Walks libclang's cursors into a flat array.

libclang shows its tree only through a callback, and one into Python costs many times the visit itself. So a
process that has walked for as long as it takes to load LLVM compiles the callback, from `visitor.ll`.

That callback spells out the x86-64 System V calling convention and the layout of libclang's cursor. If one
changed, large files would crash their worker or lose cursors. A test compares it with its twin in Python.
"""

import os
import sys
from collections.abc import Iterable
from ctypes import CFUNCTYPE, Structure, addressof, c_char_p, c_int, c_uint, c_void_p, cast, sizeof, string_at
from functools import cache
from typing import Any

from cudabuiltins.readers.cuda.clang import libclang as lc

#: How many cursors Python visits before the callback is compiled.
JIT_THRESHOLD = 40_000
MAX_DEPTH = 4000
#: What to do with a cursor: one of libclang's three answers, and any of two flags.
_STOP, _NEXT_SIBLING, _DESCEND, _KEEP, _NEST = 0, 1, 2, 4, 8
_KINDS = 1024
_PythonVisitor = CFUNCTYPE(c_int, lc.Cursor)  # It leaves out two arguments, as each is costly to convert.


class TooDeep(Exception):
    pass


class Entry(Structure):
    #: The indices of the entry above it, and of the last one below it.
    _fields_ = (("cursor", lc.Cursor), ("parent", c_uint), ("last", c_uint))


class _State(Structure):
    _fields_ = (
        *(("entries", c_void_p), ("plan", c_char_p), ("visit", c_void_p)),
        *((name, c_uint) for name in ("count", "room", "parent", "levels")),
    )


def plan(keep: Iterable[int] = range(_KINDS), descend: Iterable[int] = ()) -> bytes:
    """For `select`: the kinds of cursor to keep, and those to look into."""
    actions = bytearray([_NEXT_SIBLING] * _KINDS)
    for kind in descend:
        actions[kind] = _DESCEND
    for kind in keep:
        actions[kind] |= _KEEP
    return bytes(actions)


def all_but(kinds: Iterable[int]) -> set[int]:
    return set(range(_KINDS)).difference(kinds)


class Walker:
    def __init__(self, visits_until_jit: float) -> None:
        self._visits_until_jit = visits_until_jit
        self._entries = (Entry * 1024)()
        self._state = _State(addressof(self._entries), None, cast(lc.visit, c_void_p), 0, len(self._entries))
        self._address = addressof(self._state)
        self._visitor: Any = _PythonVisitor(self._visit)
        self._plan = b""

    def walk(self, root: lc.Cursor, actions: bytes) -> bytes:
        """The root's entry, and those that the plan keeps."""
        state = self._state
        self._plan = state.plan = actions
        while True:
            state.count, state.parent, state.levels = 1, 0, MAX_DEPTH
            if not lc.visit(root, self._visitor, self._address):
                self._entries[0] = Entry(root, 0, state.count - 1)
                return string_at(self._entries, state.count * sizeof(Entry))
            if self._visits_until_jit < 0:
                self._visits_until_jit, self._visitor = float("inf"), compiled_visitor()[0] or self._visitor
            elif state.count < state.room:
                raise TooDeep
            else:
                self._entries = (Entry * (4 * state.room))()
                state.entries, state.room = addressof(self._entries), len(self._entries)

    def _visit(self, cursor: lc.Cursor) -> int:
        """The twin of `visitor.ll`."""
        action: int = self._plan[cursor.kind]
        self._visits_until_jit -= 1
        if self._visits_until_jit < 0:
            return _STOP
        if action & _KEEP:
            state = self._state
            index, parent, levels = state.count, state.parent, state.levels
            if index == state.room or not levels:
                return _STOP
            state.count = index + 1
            if action & _NEST:
                state.parent, state.levels = index, levels - 1
                if lc.visit(cursor, self._visitor, None):
                    return _STOP
                state.parent, state.levels = parent, levels
            self._entries[index] = Entry(cursor, parent, state.count - 1)
        return action & (_NEXT_SIBLING | _DESCEND)


@cache
def compiled_visitor() -> tuple[int | None, object]:
    """The compiled callback's address, and what keeps it alive. Only x86-64 Unix has one."""
    if sys.platform == "win32" or os.uname().machine != "x86_64":
        return None, None
    import llvmlite.binding as llvm

    try:
        llvm.check_jit_execution()
    except OSError:  # A hardened system forbids it.
        return None, None
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(opt=0)
    with open(os.path.join(os.path.dirname(__file__), "visitor.ll"), encoding="utf-8") as text:
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text.read()), machine)
    return engine.get_function_address("visit"), engine


_walker = Walker(JIT_THRESHOLD)
_CHILDREN, _EVERYTHING = plan(), bytes([_KEEP | _NEST | _NEXT_SIBLING] * _KINDS)


def select(root: lc.Cursor, actions: bytes = _CHILDREN) -> list[lc.Cursor]:
    """What a plan keeps of all that is below a cursor. With no plan, its children."""
    entries, step = _walker.walk(root, actions), sizeof(Entry)
    return [lc.Cursor.from_buffer_copy(entries, offset) for offset in range(step, len(entries), step)]


def callee_of(call: lc.Cursor) -> lc.Cursor:
    """The function that a call names. libclang does not see it in `(std::min)(a, b)`."""
    callee = lc.referenced(call)
    if lc.is_declaration(callee):
        return callee
    name = next(iter(select(call)), call)
    while name.kind in (lc.K.UNEXPOSED, lc.K.PAREN, lc.K.UNARY) and len(inner := select(name)) == 1:
        name = inner[0]
    return lc.referenced(name) if name.kind == lc.K.DECL_REF else callee


def subtree(root: lc.Cursor) -> bytes:
    """An `Entry` for a cursor and for each below it, in the order of the text."""
    return _walker.walk(root, _EVERYTHING)
