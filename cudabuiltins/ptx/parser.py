"""Parses a PTX module, or the statements of an asm template.

It reads the structure of every statement, and knows no instruction's meaning. An instruction whose
operands cannot be read is kept, with the reason, so that its neighbours are still judged.
"""

import re
from collections.abc import Callable
from typing import TypeVar

from cudabuiltins.isa.targets import parse_arch, parse_ptx_version
from cudabuiltins.ptx.declarations import declare
from cudabuiltins.ptx.syntax import (
    Function,
    Instruction,
    Loc,
    Module,
    Name,
    Scope,
    SyntaxFault,
    Term,
)
from cudabuiltins.ptx.terms import IDENTIFIER, BadTerm, TooDeep, parse_operands, split_operands

MAX_NESTING = 200
T = TypeVar("T")


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.ASCII)


_COMMENT = _pattern(r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"|"[^"\n]*"|//[^\r\n]*|/\*(?s:.*?)\*/')
_SPACE = _pattern(r"\s*")
# instruction = ("@" "!"? name)? opcode operands ";"
_INSTRUCTION = _pattern(
    rf"\s*(?:@\s*(!?)\s*({IDENTIFIER})\s+)?([A-Za-z_]\w*+(?!\s*:)(?:\s*\.\w++(?:::\w++)*+)*+)([^;]*)(;?)"
)
_LABEL = _pattern(rf"({IDENTIFIER})\s*:")
_BRANCH_TARGETS = _pattern(r"\s*\.branchtargets\b([^;]*);")
_DIRECTIVE = _pattern(r"\.(\w+)")
_LINE = _pattern(r"[^\r\n]*")
_STATEMENT = _pattern(r"([^;]*);")
_LOC = _pattern(
    r"\s+(\d{1,9})\s+(\d{1,9})\s+(\d{1,9})(?:\s*,\s*function_name\s+[^,]+,\s*inlined_at\s+(\d+)\s+(\d+)\s+(\d+))?"
)
_FILE = _pattern(r'\s+(\d{1,9})\s+"((?:[^"\\\n]|\\.)*+|[^"\n]*)"[^\r\n]*')
_ESCAPE = _pattern(r"""\\(?:[0-3][0-7]{0,2}|[4-7][0-7]?|x[0-9a-fA-F]{2}|[abfnrtv\\"'])""")
_NAMES = _pattern(r"[\w$%,\s]*;")
_SECTION = _pattern(r"[^{};]*\{[^{}]*\}")
_SIGNATURE = _pattern(
    rf"\s*(?:\.attribute\s*\((?:[^()]|\([^()]*\))*\)\s*)?(?:\(([^()]*)\)\s*)?({IDENTIFIER})\s*(?:\(([^()]*)\))?"
    r'((?:\.pragma\s*"[^"]*"\s*;|[^{};])*+)([{;])'
)
_SPACES = frozenset({"reg", "shared", "global", "const", "local", "param", "tex"})
_LINKAGE = frozenset({"visible", "extern", "weak", "common"})
#: The directives that mean nothing here, with what follows each.
_PASSED_OVER = {
    "pragma": _pattern(r'\s*"[^"]*"(?:\s*,\s*"[^"]*")*\s*;'),
    "alias": _NAMES,
    "calltargets": _NAMES,
    "callprototype": _STATEMENT,
}


def without_comments(text: str) -> str:
    """The text with spaces for its comments, so that offsets hold."""
    return _COMMENT.sub(lambda match: " " * len(match[0]) if match[0][0] == "/" else match[0], text)


def parse_module(text: str) -> Module:
    return _Parser(without_comments(text)).module()


def parse_template(text: str) -> Function:
    """Parse an asm template, which may leave a scope open, or close one, for another to match."""
    function = Function("", 0, Scope(), is_template=True)
    _Parser(without_comments(text)).body(function)
    return function


def _unescaped(name: str) -> str:
    """A file's name without C's escapes. Any other backslash is kept, as that of a Windows path."""
    return _ESCAPE.sub(lambda escape: escape[0].encode().decode("unicode_escape"), name)


def _series(text: str) -> list[str]:
    """The names that `L<3>` stands for, or else the one that is written."""
    series = re.fullmatch(r"\s*([^<\s]+)\s*<\s*(\d{1,4})\s*>\s*", text)
    return [f"{series[1]}{at}" for at in range(int(series[2]))] if series else [text.strip()]


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0
        self._module = Module()
        self._loc: Loc | None = None
        self._locs: dict[tuple[int, ...], Loc] = {}

    def _fault(self, wanted: str) -> SyntaxFault:
        self._take(_SPACE)
        words = self._text[self._at : self._at + 30].split()
        found = f"`{words[0]}`" if words else "the end"
        return SyntaxFault(self._at, f"expected {wanted}, found {found}")

    def _take(self, pattern: re.Pattern[str], wanted: str = "") -> re.Match[str]:
        match = pattern.match(self._text, self._at)
        if match is None:
            raise self._fault(wanted)
        self._at = match.end()
        return match

    def _peek(self) -> str:
        self._take(_SPACE)
        return self._text[self._at : self._at + 1]

    # module = ".version" ".target" (directive | variable | function)*
    def module(self) -> Module:
        module = self._module
        module.version = self._header("version", parse_ptx_version)
        self._peek()
        module.target_start = self._at
        module.arch = self._header("target", parse_arch)
        while self._peek():
            self._directive(module.scope)
        return module

    def _header(self, name: str, parse: Callable[[str], T]) -> T:
        self._peek()
        start = self._at
        value = self._take(_pattern(rf"\.{name}\s+([\w.]+)(?:\s*,\s*\w+)*"), f"`.{name}`")[1]
        try:
            return parse(value)
        except ValueError as error:
            raise SyntaxFault(start, str(error)) from None

    def _directive(self, scope: Scope) -> None:
        start = self._at
        name = self._take(_DIRECTIVE, "a directive")[1]
        if name == "loc":
            self._location()
        elif name in _SPACES:
            declared = self._take(_STATEMENT, "a declaration that ends with `;`")
            declare(self._text[start : declared.end(1)], start, scope)
        elif name in ("entry", "func"):
            self._function(entry=name == "entry")
        elif name == "file":
            file = self._take(_FILE, "a number and a file's name")
            self._module.files[int(file[1])] = _unescaped(file[2])
        elif name == "address_size":
            self._module.address_size = int(self._take(_pattern(r"\s+(32|64)\b"), "32 or 64")[1])
        elif name == "section":
            self._take(_SECTION, "a section in braces")
        elif name in _PASSED_OVER:
            self._take(_PASSED_OVER[name], "the rest of the directive, and `;`")
        elif name in _LINKAGE:
            self._peek()
            self._directive_after_linkage(scope)
        elif name == "language":
            self._take(_LINE)
        else:
            raise SyntaxFault(start, f"unknown directive `.{name[:40]}`")

    def _directive_after_linkage(self, scope: Scope) -> None:
        following = _DIRECTIVE.match(self._text, self._at)
        if not following or following[1] not in (*_SPACES, "entry", "func"):
            raise self._fault("a function or a variable")
        self._directive(scope)

    # ".loc" file line column ("," "function_name" label "," "inlined_at" file line column)?
    def _location(self) -> None:
        numbers = [int(digits[:9]) for digits in self._take(_LOC, "three numbers").groups() if digits]
        file, line, column, *outer = numbers
        caller = self._latest(Loc(outer[0], outer[1], outer[2])) if outer else None
        self._loc = self._locs[file, line, column] = Loc(file, line, column, caller)

    def _latest(self, call: Loc) -> Loc:
        """A call, with the caller that each level was last given: nvcc repeats only those that change."""
        levels: dict[tuple[int, int, int], Loc] = {}
        level: Loc | None = call
        while level and (place := level[:3]) not in levels:
            level = levels[place] = self._locs.get(place, level)
            level = level.inlined_at
        level = None
        for place, known in reversed(levels.items()):
            level = self._locs[place] = known if known.inlined_at is level else Loc(*place, level)
        assert level
        return level

    # function = ("(" variables ")")? name ("(" variables ")")? directive* (body | ";")
    def _function(self, entry: bool) -> None:
        match = self._take(_SIGNATURE, "a function's name, parameters and body")
        function = Function(match[2], match.start(2), Scope(self._module.scope), entry)
        for group, variables in ((1, function.results), (3, function.params)):
            for offset, text in split_operands(match[group] or ""):
                variables += declare(text, match.start(group) + offset, function.scope)
        for name, numbers in re.findall(r"\.(\w+)([\d\s,]*)", match[4]):
            function.directives[name] = tuple(map(int, re.findall(r"\d{1,9}", numbers)))
        if "noreturn" in function.directives:
            self._module.no_return.add(function.name)
        if match[5] == "{":
            self._loc = None
            self.body(function)
            self._module.functions[function.name] = function

    # body = "{" (label ":" | directive | instruction | body)* "}"
    def body(self, function: Function) -> None:
        scopes = [function.scope]
        function.scopes.append(function.scope)
        while scopes:
            if match := _INSTRUCTION.match(self._text, self._at):
                self._at = match.end()
                function.body.append(self._instruction(match, scopes[-1], function.is_template))
                continue
            mark = self._peek()
            if mark == ".":
                self._directive(scopes[-1])
            elif not mark and function.is_template:
                return
            elif mark in ("{", "}", ";"):
                self._punctuation(mark, function, scopes)
            else:
                self._label(scopes[-1], len(function.body))

    # label ":" (".branchtargets" target ("," target)* ";")?
    def _label(self, scope: Scope, index: int) -> None:
        label = self._take(_LABEL, "an instruction or `}`")[1]
        if listed := _BRANCH_TARGETS.match(self._text, self._at):
            self._at = listed.end()
            scope.target_lists[label] = [name for part in listed[1].split(",") for name in _series(part)]
        else:
            scope.labels[label] = index

    def _punctuation(self, mark: str, function: Function, scopes: list[Scope]) -> None:
        """Open or close a scope at a brace."""
        closes_earlier_template = function.is_template and len(scopes) == 1
        if mark == "{":
            scopes.append(Scope(scopes[-1]))
            function.scopes.append(scopes[-1])
        elif mark == "}" and not closes_earlier_template:
            scopes.pop()
        if len(scopes) > MAX_NESTING:
            raise SyntaxFault(self._at, f"braces nest deeper than the limit of {MAX_NESTING}")
        self._at += 1

    def _instruction(self, match: re.Match[str], scope: Scope, in_template: bool) -> Instruction:
        negated, guard, opcode, rest, closed = match.groups()
        if not (closed or in_template):
            raise SyntaxFault(match.start(3), "the file ends inside this instruction")
        operands: tuple[Term, ...] = ()
        fault = "" if closed else "expected `;`, found the end of the asm template"
        try:
            operands = parse_operands(rest)
        except TooDeep as error:
            raise SyntaxFault(match.start(3), str(error)) from None
        except BadTerm as error:
            fault = str(error)
        predicate = Name(guard, 0, bool(negated)) if guard else None
        return Instruction(opcode, operands, predicate, scope, match.start(3), match.end(), self._loc, fault)
