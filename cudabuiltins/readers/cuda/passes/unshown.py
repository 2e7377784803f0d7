"""Finds what a preview needs to account for besides the sites: tensor cores, and some destructors."""

import re
from collections.abc import Callable, Iterator

from cudabuiltins.isa.targets import Requirement
from cudabuiltins.isa.tensor_cores import requirements_in
from cudabuiltins.model.site import Definition, Unshown
from cudabuiltins.model.source import decode
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.files import Range
from cudabuiltins.readers.cuda.clang.libclang import K
from cudabuiltins.readers.cuda.clang.walking import all_but, callee_of, plan, select
from cudabuiltins.readers.cuda.sites.program import Program
from cudabuiltins.readers.cuda.text.lexing import code_of
from cudabuiltins.readers.cuda.values.routine import Routine

_TENSOR_CORE_FUNCTION = re.compile(rb"(tcgen05|tensormap|setmaxnreg)_(\w+)\s*[(<]")
_CONSTRUCTIONS = plan(keep=(K.CALL, K.INIT_LIST), descend=all_but(()))


def definitions(program: Program) -> Callable[[], Iterator[Definition]]:
    """Gives the functions' texts on demand, and does not keep the parse alive for that."""
    texts = [
        (key, program.files.source(routine.range.file), routine.range, routine.callees)
        for key, routine in program.graph.all.items()
    ]
    return lambda: (
        Definition.between(key, source, place.start, place.end, callees)
        for key, source, place, callees in texts
    )


def tensor_cores(program: Program) -> dict[Range, set[Requirement]]:
    """What each function's tensor-core instructions need, as asm or as functions of `cuda::ptx`."""
    needs: dict[Range, set[Requirement]] = {}
    for routine in (*program.graph.checked, *program.graph.used):
        if routine.range not in needs:
            needs[routine.range] = set(_of_ptx_functions(program, routine.range))
        needs[routine.range] |= routine.requirements
    return {place: own for place, own in needs.items() if own}


def _of_ptx_functions(program: Program, place: Range) -> Iterator[Requirement]:
    if not program.ptx_functions:
        return
    code = code_of(program.files.source(place.file))
    for call in _TENSOR_CORE_FUNCTION.finditer(code, place.start, place.end):
        name = decode(call[0]).rstrip("(< ")
        if name not in program.graph.names and not program.files.is_skipped(place.file, call.start()):
            yield from requirements_in(name.replace("_", ".", 1))


class Destructors:
    """Those that reach an operation, and that run where the tree has no call of their class's constructor."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._by_class = {
            lc.parent(each.cursor).decl: each
            for each in program.graph.reaching()
            if each.cursor.kind == K.DESTRUCTOR and not each.pattern
        }
        self._parts: dict[int, set[Routine]] = {}

    def unshown(self) -> Iterator[Unshown]:
        for routine in self._program.graph.used if self._by_class else ():
            for cursor in select(routine.cursor, _CONSTRUCTIONS):
                for name in sorted({each.name for each in self._missed(cursor)}):
                    reason = f"the destructor `{name}` of an aggregate, an element, a member or a base"
                    yield Unshown(self._program.files.span(cursor), reason)

    def _missed(self, construction: lc.Cursor) -> set[Routine]:
        if construction.kind == K.CALL and callee_of(construction).kind != K.CONSTRUCTOR:
            return set()
        made = lc.type_of(construction)
        if construction.kind == K.INIT_LIST or self._program.objects.types.describe(made).array:
            return self._of_whole(made)
        return self._of_parts(made)

    def _of_whole(self, written: lc.Type) -> set[Routine]:
        info = self._program.objects.types.describe(written)
        if info.array and not info.reference:
            return self._of_whole(lc.element(info.raw))
        if info.record is None or info.pointer or info.reference:
            return set()
        own = self._by_class.get(lc.declaration(info.record).decl)
        return self._of_parts(info.record) | ({own} if own else set())

    def _of_parts(self, written: lc.Type) -> set[Routine]:
        """Those of a class's members and bases. A union destroys none of its members."""
        objects = self._program.objects
        record = objects.types.describe(written).record
        if record is None or lc.declaration(record).kind == K.UNION:
            return set()
        if record.key not in self._parts:
            self._parts[record.key] = set()  # A class that did not compile may hold itself.
            bases = (each.record for each in objects.inheritance.direct_bases(record))
            parts = [*map(lc.type_of, lc.fields(record)), *bases]
            self._parts[record.key] = set().union(*map(self._of_whole, parts))
        return self._parts[record.key]
