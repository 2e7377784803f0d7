"""Makes Sites of the asynchronous intrinsics and the inline asm in a `.ll` file."""

import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from cudabuiltins.model.site import Function, Gap, Reading, Side, Site, Value
from cudabuiltins.model.source import Source, Span, decode
from cudabuiltins.readers.common.instruction_site import UNTYPED
from cudabuiltins.readers.common.lists import closing, split_list
from cudabuiltins.readers.common.stated_target import stated_target
from cudabuiltins.readers.llvm.calls import FAMILY, Argument, site_of_intrinsic
from cudabuiltins.readers.llvm.inline import read_asm, template_of, unescaped
from cudabuiltins.readers.llvm.syntax import check_syntax, without_comments
from cudabuiltins.readers.llvm.types import NAME, split_operand
from cudabuiltins.readers.llvm.values import Globals, Values

_DEFINE = re.compile(rf"define\b([^@]*)(@{NAME})\s*\(")
_INTRINSIC = re.compile(rf"@({FAMILY})\s*\(")
_ASM = re.compile(r' asm (?:[a-z]+ )*"([^"]*)"\s*,\s*"([^"]*)"\s*\(')
_LOCATION = re.compile(r"[^\n]*?!dbg (!\d+)")
_UNSEEN_CALL = re.compile(r"call (?:[^@%\n]++|%(?![\w.]+\())*+(?:@(?!llvm\.|vprintf)|%)")


class LlvmReader:
    def __init__(self, source: Source) -> None:
        self._source = source
        text = source.text
        self._text = text = without_comments(text)
        self._globals = Globals(source, text)
        self._gaps: list[Gap] = []
        self._annotated = (
            set(re.findall(rf'(@{NAME}), !"kernel", i32 1', text)) if '!"kernel"' in text else set()
        )
        self.target = stated_target(" ".join(re.findall(r'"target-(?:cpu|features)"="[^"]*"', text)))

    def read(self) -> Reading:
        """LLVM parses the file meanwhile. Its refusal outranks whatever the bad text led to here."""
        with ThreadPoolExecutor(1) as beside:
            syntax = beside.submit(check_syntax, self._source, self._text)
            try:
                return self._read()
            finally:
                syntax.result()

    def _read(self) -> Reading:
        starts = [
            each
            for each in _DEFINE.finditer(self._text)
            if self._text[each.start() - 1 : each.start()].isspace() or not each.start()
        ]
        ends = [*(each.start() for each in starts[1:]), len(self._text)]
        sites = [site for head, end in zip(starts, ends, strict=False) for site in self._function(head, end)]
        return Reading(sites, sites, self._gaps, set())

    def _function(self, head: re.Match[str], limit: int) -> list[Site]:
        text = self._text
        opened = closing(text, head.end() - 1)
        end = text.find("\n}", opened, limit)
        end = limit if end < 0 else end
        calls = [each for each in _ASM.finditer(text, opened, end) if template_of(each[1])]
        calls += _INTRINSIC.finditer(text, opened, end)
        if not calls:
            return []
        kernel = "ptx_kernel" in head[1] or head[2] in self._annotated
        name = decode(unescaped(head[2][1:].strip('"')).encode("latin-1"))
        function = Function(
            name, self._source.span(*head.span(2)), Side.KERNEL if kernel else Side.DEVICE, emitted=True
        )
        values = Values(text, opened, end, split_list(text[head.end() : opened]), kernel, self._globals)
        gaps = len(self._gaps)
        sites = [
            site
            for call in sorted(calls, key=lambda each: each.start())
            for site in self._sites(call, function, values)
        ]
        kinds = {site.kind for site in sites}
        if (
            kernel
            and None not in kinds
            and gaps == len(self._gaps)
            and not _UNSEEN_CALL.search(text, opened, end)
        ):
            function.operations = frozenset(filter(None, kinds))
        return sites

    def _sites(self, call: re.Match[str], function: Function, values: Values) -> Iterator[Site]:
        text = self._text
        before = text[text.rfind("\n", 0, call.start()) + 1 : call.start()]
        if before.startswith("declare"):
            return
        end = closing(text, call.end() - 1)
        span = self._source.span(*(call.span(1) if call.re is _ASM else (call.start(), call.end(1))))
        arguments = list(self._arguments(call.end(), end, values))
        if call.re is _INTRINSIC:
            returns = re.findall(r"\b(?:void|i\d+|ptr)\b(?![^()]*\))", before.partition("call ")[2]) or ["?"]
            site = site_of_intrinsic(call[1], returns[-1], arguments, span, function)
            sites = [site._replace(text=" ".join(text[call.start() : end + 1].split()))]
        else:
            sites, gaps = read_asm(call[1], call[2], [value for _, value in arguments], span, function)
            self._gaps += gaps
        guards = values.guards(call.start())
        located = _LOCATION.match(text, end)
        notes = tuple(self._origins(located[1])) if located else ()
        yield from (site._replace(guards=(*guards, *site.guards), notes=notes) for site in sites)

    def _arguments(self, start: int, end: int, values: Values) -> Iterator[Argument]:
        for part in split_list(self._text[start:end]):
            kind, value = split_operand(" ".join(part.split()))
            start = self._text.find(part, start) + len(part)
            span = self._source.token(start - len(part), len(part.partition("\n")[0].rstrip()))
            yield Argument(kind, Value(value, span, UNTYPED, values.of(value)))

    @cached_property
    def _metadata(self) -> dict[str, str]:
        return dict(re.findall(r"\n(!\d+) = (.*)", self._text))

    def _field(self, node: str | None, name: str) -> str | None:
        match = re.search(rf'\b{name}: ("[^"]*"|[^,)]+)', self._metadata.get(node or "", ""))
        return match[1] if match else None

    def _origins(self, location: str | None) -> Iterator[tuple[Span, str]]:
        what = "compiled from this line"
        for _ in range(64):
            line, column = (int(self._field(location, name) or 0) for name in ("line", "column"))
            file = self._field(self._field(location, "scope"), "file")
            folder, name = (
                unescaped((self._field(file, part) or "").strip('"')) for part in ("directory", "filename")
            )
            if line and name:
                yield Span(decode(os.path.join(folder, name).encode("latin-1")), line, max(column, 1)), what
            location, what = self._field(location, "inlinedAt"), "inlined here"
            if location is None:
                return
