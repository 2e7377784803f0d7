"""Finds the compile errors that keep operations from being judged, and says what would mend them.

Most errors do not: host code may lack its headers, and Clang refuses some code that nvcc accepts. One counts
where it costs an operation an operand or a caller, or where device code calls what nothing declares.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from cudabuiltins.model.errors import Error
from cudabuiltins.model.site import Gap, GapKey
from cudabuiltins.model.source import decode
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.clang.files import Diagnostic, Files, Range, included_source
from cudabuiltins.readers.cuda.clang.prelude import is_toolkit_name
from cudabuiltins.readers.cuda.clang.setup import MAX_BRACKETS
from cudabuiltins.readers.cuda.clang.walking import select
from cudabuiltins.readers.cuda.scan.includes import Includes
from cudabuiltins.readers.cuda.scan.missing_headers import declared_names, is_nvidias, may_hold_wrappers
from cudabuiltins.readers.cuda.sites.program import HARMLESS, Program
from cudabuiltins.readers.cuda.text.directives import directives_of
from cudabuiltins.readers.cuda.text.lexing import KEYWORDS, calls_in, code_of, statement_around, statement_end
from cudabuiltins.readers.cuda.values.routine import Routine
from cudabuiltins.readers.languages import is_header

#: In a gap's key, this stands for a whole header, which may compile only within the files that include it.
_WHOLE_FILE = -1
_UNDECLARED = re.compile(r"undeclared identifier|no (?:member|template|type) named|unknown type name")
#: The prelude has only part of these libraries. What they return would be unknown anyway.
_PRELUDE_LACKS = re.compile(r"cooperative_groups|nvcuda")
#: A call, or the declaration of an object.
_USE = re.compile(rb"(?P<name>[\w:]+)(?:\s*<[^;]*?>[\w:]*)?(?:\s*\(|[\s&*]+(?P<object>\w+))")
_TEMPLATE_ARGUMENTS = re.compile(rb"(\w+)\s*<((?:[^<>;]|<[^<>;]*>)*)\Z")
_LIBRARY_CLASS = re.compile(rb"\b(?:std|cub|thrust|cuda)::\w+\s*<[^;{}]*>\s*::\s*\Z")
_MOST_NAMED = 3
_WRAPPER_CALL = "this call of a wrapper did not compile"


def refuse_deep_nesting(files: Files) -> None:
    """Clang gives up on the rest of the file there."""
    for error in files.own_errors:
        if error.text.startswith("bracket nesting level exceeded"):
            source = files.source(error.file)
            place = f"line {source.line_of(error.offset)}" + (
                "" if source is files.main else f" of {source.path}"
            )
            raise Error(f"{place}: brackets nest deeper than the limit of {MAX_BRACKETS:,}")


class CompileErrors:
    def __init__(self, program: Program, includes: Includes) -> None:
        self._program, self._graph, self._files = program, program.graph, program.files
        self._includes = includes
        masked = (name for path, name in includes.masked.items() if path in self._files.real.values())
        self._missing = [*masked, *self._files.missing_headers]
        self._errors = [error for error in self._files.own_errors if "file not found" not in error.text]

    def reason(self, what: str, error: Diagnostic) -> str:
        source = self._files.source(error.file)
        place = f"line {source.line_of(error.offset)}"
        if source is not self._files.main:
            place += f" of {source.path.rpartition('/')[2]}"
        return f"{what} ({place}: {error.text}); {self._cure()}"

    def nearest_error(self, place: Range) -> Diagnostic | None:
        """The error that most likely broke some code: its own, the last before it, or the first of all."""
        file, start, end = place
        _, last = statement_around(code_of(self._files.source(file)), max(start, end - 1))
        before = [error for error in self._errors if error.file == file and error.offset <= last]
        within = [error for error in before if error.offset >= start]
        if within:
            return within[0]
        if before:
            return before[-1]
        return next(iter(self._errors or self._files.own_errors), None)

    def gaps(self) -> list[Gap]:
        found = [*self._broken_values(), *self._lost_instantiations(), *self._repaired_calls()]
        found += self._unresolved_calls()
        found += filter(None, map(self._gap_at, self._errors))
        by_line = {gap.span[:2]: gap for gap in reversed(found)}
        return [*by_line.values(), *self._ambiguous_headers()]

    def whole_headers(self) -> set[GapKey]:
        """The keys of the headers that compiled here, which close the gaps of their own checks."""
        files = self._files
        return {
            (path, _WHOLE_FILE)
            for file, path in files.real.items()
            if files.own[file] is not files.main and file not in files.errors and self._is_of_interest(file)
        }

    def _is_of_interest(self, file: int) -> bool:
        return file in self._graph.with_operations or not self._includes.is_library_header(
            self._files.real[file]
        )

    def _cure(self) -> str:
        if ambiguous := next((name for name in self._missing if name in self._includes.ambiguous), None):
            return self._choice_between(ambiguous)
        if wanted := list(filter(may_hold_wrappers, self._missing)):
            names = " and ".join(f"`{name}`" for name in wanted[:_MOST_NAMED])
            others = f", and {len(wanted) - _MOST_NAMED} more" if len(wanted) > _MOST_NAMED else ""
            return f"pass -I with the folder that holds {names}{others}"
        if toolkit := next(filter(is_nvidias, self._missing), None):
            return f"install the CUDA toolkit or the `nvcc` extra for `{toolkit}`, or pass -I with its folder"
        return "mend that, or pass the -I or -D that it needs"

    def _choice_between(self, name: str) -> str:
        paths = " or ".join(self._includes.ambiguous[name])
        return f"`{name}` could be {paths}; pass -I with the folder of the one that is meant"

    def _gap(self, file: int, offset: int, reason: str) -> Gap:
        files = self._files
        is_checked_header = files.source(file) is files.main and is_header(files.main.path)
        key = (files.real[file], _WHOLE_FILE) if is_checked_header else None
        return Gap(files.word_span(file, offset), reason, key, blocking=True)

    @cached_property
    def _relevant(self) -> set[Routine]:
        """The device code that the checked files hold or use."""
        routines = {*self._graph.checked, *self._graph.used}
        return {each for each in routines if each.on_device or each.reaches_operation}

    def _broken_values(self) -> Iterator[Gap]:
        for routine, summary in self._program.summaries.items():
            if not (summary and summary.function and summary.broken and routine in self._relevant):
                continue
            error = self.nearest_error(summary.broken)
            if error and not _is_tolerated(error):
                what = f"the operations in `{routine.name}` depend on code that did not compile"
                yield self._gap(*summary.broken[:2], self.reason(what, error))

    def _lost_instantiations(self) -> Iterator[Gap]:
        """The templates that lead to an operation, and have an instantiation with no body."""
        templates = {self._files.range(lc.definition(lc.template_of(each))) for each in self._graph.broken}
        for place in sorted(templates):
            if place.file not in self._files.own:
                continue
            errors = self._files.errors_between(*place)
            if (error := next(iter(errors), None) or self.nearest_error(place)) and self._graph.leads_on(
                place
            ):
                yield self._gap(
                    *place[:2], self.reason("an instantiation of this template did not compile", error)
                )

    def _unresolved_calls(self) -> Iterator[Gap]:
        """The calls of wrappers that use an invalid declaration, for which Clang gives no new error."""
        for routine in self._relevant if self._errors else ():
            for name in routine.unresolved_names if not routine.pattern else ():
                place = self._files.range(name)
                if (
                    lc.spelling(name).encode() not in self._graph.wrappers
                    or place.file not in self._files.own
                ):
                    continue
                if (error := self.nearest_error(place)) and not _is_tolerated(error):
                    yield self._gap(place.file, place.start, self.reason(_WRAPPER_CALL, error))

    def _repaired_calls(self) -> Iterator[Gap]:
        """The calls of the undeclared functions that this parse was given declarations for."""
        names = {name.encode() for name in self._program.setup.unknown_functions if not is_toolkit_name(name)}
        for routine in self._relevant if names else ():
            file, start, end = routine.range
            code = code_of(self._files.source(file))
            for offset, name in calls_in(code, start, end):
                if (
                    name not in names
                    or self._files.is_skipped(file, offset)
                    or _is_library_member(code, offset)
                ):
                    continue
                if self._may_be_wrapper(routine) and not _is_library_alias(code, name):
                    yield self._undeclared(file, offset, name)

    def _may_be_wrapper(self, caller: Routine) -> bool:
        """Whether an undeclared function may hold an operation, or the wait for one."""
        return caller.on_device and (caller.reaches_operation or any(map(may_hold_wrappers, self._missing)))

    def _undeclared(self, file: int, offset: int, name: bytes) -> Gap:
        reason = f"`{decode(name)}` is not declared, so what it does is not checked; {self._cure()}"
        return self._gap(file, offset, reason)

    def _gap_at(self, error: Diagnostic) -> Gap | None:
        if _is_tolerated(error):
            return None
        file, offset, _ = error
        around = self._graph.around(file, offset)
        relevant = [routine for routine in around if routine in self._relevant]
        if name := next(filter(None, (self._undeclared_callee(error, each) for each in relevant)), None):
            return self._undeclared(file, offset, name)
        if kernel := self._kernel_given_undeclared_number(error):
            return self._gap(
                file, offset, self.reason(f"this instantiation of `{kernel}` did not compile", error)
            )
        is_lost = file in self._files.checked and not around
        if (is_lost or any(each.on_device for each in relevant)) and self._costs_wrapper_call(error):
            return self._gap(file, offset, self.reason(_WRAPPER_CALL, error))
        return None

    def _undeclared_callee(self, error: Diagnostic, routine: Routine) -> bytes | None:
        """The name of a function, or of the class of an object with methods, that nothing declares."""
        code = code_of(self._files.source(error.file))
        use = _USE.match(code, error.offset) if _UNDECLARED.search(error.text) else None
        if not (use and self._may_be_wrapper(routine)) or _is_from_toolkit(decode(use["name"]), error.text):
            return None
        if _is_library_alias(code, use["name"]):
            return None
        if not use["object"]:
            return None if _is_library_member(code, error.offset) else use["name"]
        method_call = rb"\b%s\s*(?:(?:\.|->)\s*(?:template\s+)?\w+\s*)?[(<]" % use["object"]
        if re.compile(method_call).search(code, use.end(), routine.range.end):
            return use["name"]
        return self._undeclared_function_given(use["object"], code, use.end(), routine.range.end)

    def _undeclared_function_given(self, variable: bytes, code: bytes, start: int, end: int) -> bytes | None:
        """An undeclared function that takes a variable of an unknown type, for which Clang is silent."""
        mention = re.compile(rb"\b%s\b" % variable)
        for offset, name in calls_in(code, start, end):
            is_qualified = code.endswith((b".", b"->", b"::"), 0, offset)
            if is_qualified or name in KEYWORDS or is_toolkit_name(decode(name)):
                continue
            is_declared = any(name in declared_names(source) for source in self._files.own.values())
            if not is_declared and mention.search(code, offset, statement_end(code, offset)):
                return name
        return None

    def _costs_wrapper_call(self, error: Diagnostic) -> bool:
        code = code_of(self._files.source(error.file))
        calls = (name for _, name in calls_in(code, *statement_around(code, error.offset)))
        return not self._graph.wrappers.isdisjoint(calls)

    def _kernel_given_undeclared_number(self, error: Diagnostic) -> str | None:
        """The kernel to whose template an undeclared name supplies numbers, and is no mere element type."""
        code = code_of(self._files.source(error.file))
        start, _ = statement_around(code, error.offset)
        use = _TEMPLATE_ARGUMENTS.search(code, max(start, error.offset - 1000), error.offset)
        kernel = use and "undeclared identifier" in error.text and self._kernel_templates.get(decode(use[1]))
        if not (use and kernel):
            return None
        parameters = [each for each in select(kernel.cursor) if each.kind in lc.K.TEMPLATE_PARAMETERS]
        position = re.sub(rb"<[^<>]*>|\([^()]*\)", b"", use[2]).count(b",")
        if position < len(parameters) and self._gives_numbers(parameters[position], kernel):
            return kernel.name
        return None

    def _gives_numbers(self, parameter: lc.Cursor, kernel: Routine) -> bool:
        """Whether a template's parameter is a value, or a class whose members the kernel uses."""
        file, start, end = kernel.range
        member = re.compile(rb"\b%s\s*::" % re.escape(lc.spelling(parameter).encode()))
        has_members = member.search(code_of(self._files.source(file)), start, end) is not None
        return parameter.kind == lc.K.VALUE_PARAMETER or has_members

    @cached_property
    def _kernel_templates(self) -> dict[str, Routine]:
        patterns = (each for each in self._graph.all.values() if each.cursor.kind == lc.K.FUNCTION_TEMPLATE)
        return {each.name: each for each in patterns if each.is_kernel and self._graph.leads_on(each.range)}

    def _ambiguous_headers(self) -> Iterator[Gap]:
        """The headers that were left out because each could be one of several."""
        main = self._files.main
        for name in self._missing:
            if name not in self._includes.ambiguous:
                continue
            blocking = any(map(self._decides_a_branch, self._includes.ambiguous[name]))
            if self._program.sites or (blocking and self._graph.with_operations):
                offset = max(main.data.find(name.encode()), 0)
                reason = f"it was read without a header: {self._choice_between(name)}"
                yield Gap(main.span(offset, offset + 1), reason, None, blocking)

    def _decides_a_branch(self, header: str) -> bool:
        """Whether an `#if` tests one of a header's macros, so that code compiles differently without it."""
        defined = directives_of(included_source(header)).defined
        return any(defined & directives_of(source).tested for source in self._files.own.values())


def _is_tolerated(error: Diagnostic) -> bool:
    return bool(HARMLESS.search(error.text) or _PRELUDE_LACKS.search(error.text))


def _is_library_member(code: bytes, offset: int) -> bool:
    """Whether a name follows a class template of C++'s, which Clang loses if that is undeclared."""
    return _LIBRARY_CLASS.search(code, max(offset - 200, 0), offset) is not None


def _is_library_alias(code: bytes, name: bytes) -> bool:
    """Whether a name starts with an alias of a library's class, such as that of a `cub::BlockReduce`."""
    alias = re.escape(name.partition(b"::")[0])
    library = rb"(?:typename\s+)?(?:::)?(?:std|cub|thrust|cuda)::"
    declaration = rb"using\s+%s\s*=\s*%s|typedef\s+%s[^;]*\b%s\s*;" % (alias, library, library, alias)
    return re.search(declaration, code) is not None


def _is_from_toolkit(name: str, error: str) -> bool:
    """Whether an undeclared name is the compiler's, or lies in one of NVIDIA's or C++'s namespaces."""
    in_library = re.match(r"(?:::)?(?:std|cub|thrust|cuda)::|curand", name) or re.search(
        r"namespace '(?:std|cuda)", error
    )
    return bool(in_library) or is_toolkit_name(name)
