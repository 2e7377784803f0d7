"""Accounts for the kernel templates that lead to an operation and have no instantiation.

A launch whose arguments need a missing header, such as `k<1><<<g, b>>>(x.data_ptr<float>())`, does not
compile and so instantiates nothing. Without its arguments it does, and the kernel can be judged.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from cudabuiltins.model.site import Gap, GapKey
from cudabuiltins.model.source import decode
from cudabuiltins.readers.cuda.clang import libclang as lc
from cudabuiltins.readers.cuda.text.lexing import calls_in, code_of, statement_end
from cudabuiltins.readers.cuda.values.call_graph import CallGraph
from cudabuiltins.readers.cuda.values.routine import Routine

#: A name with template arguments, before the configuration of a launch or the arguments of a call.
_USE = re.compile(rb"(\w++)\s*<(?:[^<>;{}]|<[^<>;{}]*>)*>(?P<rest>\s*(?:<<<[^;{}]*?>>>\s*)?)\(")


class KernelTemplates:
    def __init__(self, graph: CallGraph) -> None:
        self._graph, self._files = graph, graph.files

    def without_broken_arguments(self) -> bytes | None:
        """The main file with the arguments blanked where that may instantiate a kernel, or None."""
        if not (self._files.own_errors and self._unused_kernels):
            return None
        data = bytearray(self._files.main.data)
        for use in self._uses(self._kernels_and_launchers()):
            start, end = use.start("rest"), statement_end(bytes(data), use.end() - 1)
            if data[end - 1 : end] == b")" and b"#" not in data[start:end]:
                data[start:end] = re.sub(rb"[^\r\n]", b" ", data[start:end])
        return None if data == self._files.main.data else bytes(data)

    def gaps(self, listed: list[Gap]) -> list[Gap]:
        """The kernels whose text alone does not show their operands, and that no listed gap speaks for."""
        kernels = (each for each in self._uninstantiated() if not self._has_gap(each[0], listed))
        return [
            Gap(
                self._files.name_span(kernel.cursor),
                f"the template `{kernel.name}` was judged without its arguments, as {cause}",
                self._key(kernel.cursor),
            )
            for kernel, cause in kernels
        ]

    def _has_gap(self, kernel: Routine, listed: list[Gap]) -> bool:
        file, start, end = kernel.range
        source = self._files.source(file)
        lines = range(source.line_of(start), source.line_of(end) + 1)
        return any(gap.span.file == source.path and gap.span.line in lines for gap in listed)

    def _uninstantiated(self) -> Iterator[tuple[Routine, str]]:
        names = {kernel.name.encode() for kernel in self._unused_kernels}
        launched = {decode(use[1]) for use in self._uses(names)} if names and self._files.own_errors else ()
        for kernel in self._unused_kernels:
            if kernel.name in launched:
                yield kernel, "no launch of it compiled; pass the -I or -D that one needs, or instantiate it"
            elif kernel.range.file in self._files.checked and self._has_dependent_wrapper_call(kernel):
                yield kernel, "nothing here instantiates it; check a file that does"

    @cached_property
    def instantiated(self) -> set[GapKey]:
        """The keys of the function templates that have an instantiation here."""
        functions = [each.cursor for each in self._graph.all.values() if each.cursor.kind == lc.K.FUNCTION]
        templates = {each.decl: each for each in map(lc.template_of, (*functions, *self._graph.broken))}
        definitions = (lc.definition(each) for each in templates.values() if lc.is_declaration(each))
        return set(filter(None, map(self._key, filter(lc.is_declaration, definitions))))

    def _key(self, template: lc.Cursor) -> GapKey | None:
        file, offset = lc.file_position(lc.location(template))
        return (self._files.real[file], offset) if file in self._files.real else None

    @cached_property
    def _unused_templates(self) -> list[Routine]:
        templates = (each for each in self._graph.all.values() if each.cursor.kind == lc.K.FUNCTION_TEMPLATE)
        return [each for each in templates if self._key(each.cursor) not in self.instantiated]

    @cached_property
    def _unused_kernels(self) -> list[Routine]:
        return [
            each for each in self._unused_templates if each.is_kernel and self._graph.leads_on(each.range)
        ]

    def _kernels_and_launchers(self) -> set[bytes]:
        """The names of the unused kernels, and of the unused templates that name one."""
        names = {kernel.name.encode() for kernel in self._unused_kernels}
        for template in self._unused_templates:
            file, start, end = template.range
            if any(name in names for _, name in calls_in(code_of(self._files.source(file)), start, end)):
                names.add(template.name.encode())
        return names

    def _uses(self, names: set[bytes]) -> Iterator[re.Match[bytes]]:
        """Where the main file's active code calls or launches one of these with explicit arguments."""
        files = self._files
        main = next(file for file, source in files.own.items() if source is files.main)
        code = code_of(files.main)
        for offset, name in calls_in(code, 0, len(code)):
            use = _USE.match(code, offset) if name in names and not files.is_skipped(main, offset) else None
            if use and not any(each.pattern for each in self._graph.around(main, offset)):
                yield use

    def _has_dependent_wrapper_call(self, kernel: Routine) -> bool:
        return any(lc.spelling(name).encode() in self._graph.wrappers for name in kernel.unresolved_names)
