"""Makes Sites of the asynchronous intrinsics and the inline asm in a `.ll` file."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from cudabuiltins.model.expr import unknown
from cudabuiltins.model.site import Function, Gap, Reading, Side, Site, Value
from cudabuiltins.model.source import Source, Span, decode
from cudabuiltins.readers.instruction_site import UNTYPED, stated_target
from cudabuiltins.readers.lists import closing, split_list
from cudabuiltins.readers.llvm.calls import Argument, site_of_intrinsic
from cudabuiltins.readers.llvm.syntax import check_syntax
from cudabuiltins.readers.llvm.types import NAME, split_operand
from cudabuiltins.readers.llvm.values import Globals, Values
from cudabuiltins.readers.template import INSTRUCTION, Binding, Template, Unreadable, from_llvm

_COMMENT = re.compile(r'"[^"]*"|;[^\r\n]*')
_DEFINE = re.compile(rf"define\b([^@]*)(@{NAME})\s*\(")
_INTRINSIC = re.compile(
    r"@(llvm\.nvvm\.(?:cp\.|mbarrier|fence\.(?:mbarrier|proxy\.(?:async|tensormap)))[\w.]*)\s*\("
)
_ASM = re.compile(r' asm (?:[a-z]+ )*"([^"]*)"\s*,\s*"([^"]*)"\s*\(')
_UNSEEN_CALL = re.compile(r"call [^@\n]*?(?:@(?!llvm\.|vprintf)|%[\w.]+\()")


def _unescaped(text: str) -> str:
    return re.sub(
        r"\\([0-9a-fA-F]{2}|\\)", lambda code: chr(int(code[1], 16)) if code[1] != "\\" else "\\", text
    )


class LlvmReader:
    def __init__(self, source: Source) -> None:
        self._source = source
        text = source.data.decode("latin-1").replace("\xef\xbb\xbf", "   ", 1)
        self._text = text = _COMMENT.sub(
            lambda match: " " * len(match[0]) if match[0][0] == ";" else match[0], text
        )
        check_syntax(source, text)
        self._globals = Globals(source, text)
        self._gaps: list[Gap] = []
        self._annotated = (
            set(re.findall(rf'(@{NAME}), !"kernel", i32 1', text)) if '!"kernel"' in text else set()
        )
        self.target = stated_target(" ".join(re.findall(r'"target-(?:cpu|features)"="[^"]*"', text)))

    def read(self) -> Reading:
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
        calls = [*_INTRINSIC.finditer(text, opened, end), *_ASM.finditer(text, opened, end)]
        if not calls:
            return []
        kernel = "ptx_kernel" in head[1] or head[2] in self._annotated
        name = decode(_unescaped(head[2][1:].strip('"')).encode("latin-1"))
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
            function.company = frozenset(filter(None, kinds))
        return sites

    def _sites(self, call: re.Match[str], function: Function, values: Values) -> Iterator[Site]:
        text = self._text
        template = _unescaped(call[1])
        before = text[text.rfind("\n", 0, call.start()) + 1 : call.start()]
        if before.startswith("declare") or (call.re is _ASM and not INSTRUCTION.search(template)):
            return
        end = closing(text, call.end() - 1)
        span = self._source.span(*(call.span(1) if call.re is _ASM else (call.start(), call.end(1))))
        arguments = list(self._arguments(call.end(), end, values))
        if call.re is _INTRINSIC:
            returns = re.findall(r"\b(?:void|i\d+|ptr)\b(?![^()]*\))", before.partition("call ")[2]) or ["?"]
            site = site_of_intrinsic(call[1], returns[-1], arguments, span, function)
            sites = [site._replace(text=" ".join(text[call.start() : end + 1].split()))]
        else:
            sites = self._inline(from_llvm(template), call[2], arguments, span, function)
        guards = values.blocks[bisect_right(values.blocks, call.start(), key=lambda block: block[0]) - 1][1]
        notes = tuple(self._origins(re.compile(r"[^\n]*?!dbg (!\d+)").match(text, end)))
        yield from (site._replace(guards=(*guards, *site.guards), notes=notes) for site in sites)

    def _arguments(self, start: int, end: int, values: Values) -> Iterator[Argument]:
        for part in split_list(self._text[start:end]):
            kind, value = split_operand(" ".join(part.split()))
            start = self._text.find(part, start) + len(part)
            yield kind, Value(value, self._source.span(start - len(part), start), UNTYPED, values.of(value))

    def _inline(
        self, template: str, constraints: str, arguments: list[Argument], span: Span, function: Function
    ) -> list[Site]:
        inputs = iter(arguments)
        blank = Value("result", span, UNTYPED, unknown())
        bindings = [
            Binding(each, blank if each.startswith("=") else next(inputs, ("", blank))[1])
            for each in constraints.split(",")
            if each and not each.startswith("~")
        ]
        try:
            return Template(template, bindings).sites(function, lambda _: span)
        except Unreadable as problem:
            self._gaps.append(
                Gap(
                    span,
                    str(problem) or "an immediate of its asm is no constant; make it one",
                    (span.file, span.line),
                )
            )
            return []

    @cached_property
    def _metadata(self) -> dict[str, str]:
        return dict(re.findall(r"\n(!\d+) = (.*)", self._text))

    def _field(self, node: str | None, name: str) -> str | None:
        match = re.search(rf'\b{name}: ("[^"]*"|[^,)]+)', self._metadata.get(node or "", ""))
        return match[1] if match else None

    def _origins(self, attached: re.Match[str] | None) -> Iterator[tuple[Span, str]]:
        location, what = attached[1] if attached else None, "compiled from this line"
        for _ in range(64):
            line, column = (int(self._field(location, name) or 0) for name in ("line", "column"))
            file = self._field(self._field(location, "scope"), "file")
            folder, name = (
                _unescaped((self._field(file, part) or "").strip('"')) for part in ("directory", "filename")
            )
            if line and name:
                yield Span(decode(os.path.join(folder, name).encode("latin-1")), line, max(column, 1)), what
            location, what = self._field(location, "inlinedAt"), "inlined here"
            if location is None:
                return
