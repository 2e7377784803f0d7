"""Parses the operands of a PTX instruction, and folds their constant expressions."""

import re
import struct
from collections.abc import Callable
from functools import lru_cache

from cudabuiltins.model.expr import FOLDS, wrapped
from cudabuiltins.ptx.syntax import Address, Float, Group, Name, Term

#: In an asm template, `%3` is an operand and `%=` a number that is unique to the statement.
IDENTIFIER = r"[A-Za-z_$%][\w$]*"
_TOKEN = re.compile(
    rf"0[fF][0-9a-fA-F]{{8}}|0[dD][0-9a-fA-F]{{16}}|\d+\.\d*(?:[eE][-+]?\d+)?|\d\w*"
    rf"|(?!%(?![\w$])){IDENTIFIER}(?:\.\w+)?|<<|>>|[<>=!]=|&&|\|\||\S",
    re.ASCII,
)
_NAME = re.compile(rf"(?!%$){IDENTIFIER}(?:\.\w+)?", re.ASCII)
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|0[0-7]*|[1-9]\d{0,30})U?")
_MAX_DEPTH = 100
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols.split()}
_NAMES = "either both or xor and eq ne lt le gt ge shl shr add sub mul div rem"
_FOLDS: dict[str, Callable[[int, int], int | None]] = {
    **FOLDS,
    "gt": lambda a, b: int(a > b),
    "ge": lambda a, b: int(a >= b),
}
_OPERATORS = {symbol: _FOLDS[name] for symbol, name in zip(_PRECEDENCE, _NAMES.split(), strict=True)}


class BadTerm(Exception):
    pass


def split_operands(text: str) -> list[tuple[int, str]]:
    """Each operand's offset and text."""
    parts = []
    start = depth = 0
    for mark in re.finditer(r"[][(){},]|\Z", text) if text.strip() else ():
        depth += (mark[0] in ("[", "(", "{")) - (mark[0] in ("]", ")", "}"))
        if not mark[0] or (mark[0] == "," and depth == 0):
            part = text[start : mark.start()]
            parts.append((mark.start() - len(part.lstrip()), part.strip()))
            start = mark.end()
    return parts


def parse_operands(text: str) -> tuple[Term, ...]:
    if "{" in text or "(" in text:
        return tuple(parse_term(part) for _, part in split_operands(text))
    return tuple(map(parse_term, text.split(","))) if text.strip() else ()


@lru_cache(maxsize=1 << 16)
def parse_term(text: str) -> Term:
    text = text.strip()
    if _NAME.fullmatch(text) and text != "WARP_SZ":
        return Name(text)
    parser = _Parser(text)
    term = parser.term()
    if parser.next:
        raise parser.unexpected("`,` or `;`")
    return term


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = ["", *reversed(_TOKEN.findall(text))]
        self._depth = 0

    @property
    def next(self) -> str:
        return self._tokens[-1]

    def unexpected(self, wanted: str) -> BadTerm:
        return BadTerm(f"expected {wanted}, found {f'`{self.next[:40]}`' if self.next else 'nothing'}")

    def accept(self, token: str) -> bool:
        return self.next == token and bool(self._tokens.pop())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"`{token}`")

    def _at_name(self, ahead: int = 0) -> bool:
        token = self._tokens[-1 - ahead] if ahead < len(self._tokens) else ""
        return token != "WARP_SZ" and _NAME.fullmatch(token) is not None

    def _deeper(self) -> None:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise BadTerm(f"an operand nests deeper than the limit of {_MAX_DEPTH}")

    # term = address | "{" terms "}" | "(" terms ")" | name ("|" name)? | float | constant
    def term(self) -> Term:
        self._deeper()
        term: Term
        if self.accept("["):
            term = self.address()
        elif self.accept("{"):
            term = Group("{", self.terms("}"))
        elif self.next == "(" and (self._at_name(1) or self._tokens[-2] == ")"):
            self.expect("(")
            term = Group("(", self.terms(")"))
        elif self._at_name(self.next == "!"):
            term = self.name()
            if self.accept("|"):
                term = Group("|", (term, self.name()))
        else:
            term = self.float() or self.constant()
        self._depth -= 1
        return term

    # terms = (term ("," term)*)?
    def terms(self, closer: str) -> tuple[Term, ...]:
        items: list[Term] = []
        while not self.accept(closer):
            if items and not self.accept(","):
                raise self.unexpected(f"`,` or `{closer}`")
            items.append(self.term())
        return tuple(items)

    # address = "[" (name | constant) ("," term)* "]"
    def address(self) -> Address:
        base = self.name() if self._at_name() else self.constant()
        if self.next == "-":
            raise BadTerm("an address takes a negative offset as `+-`, as in `[a+-16]`")
        rest = []
        while self.accept(","):
            rest.append(self.term())
        self.expect("]")
        return Address(base, tuple(rest))

    # name = "!"? identifier ("+" constant)?
    def name(self) -> Name:
        negated = self.accept("!")
        if not self._at_name():
            raise self.unexpected("a name")
        text = self._tokens.pop()
        if not self.accept("+"):
            return Name(text, 0, negated)
        if self._at_name():
            raise BadTerm(f"only a constant can be added to `{text}`, and `{self.next}` is none")
        return Name(text, self.constant(), negated)

    def float(self) -> Float | None:
        negative = self.next == "-"
        text = self._tokens[-1 - negative]
        if re.fullmatch(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}", text):
            width = 4 * (len(text) - 2)
            bits = int(text[2:], 16) ^ negative << width - 1
            number = Float(
                struct.unpack(">f" if width == 32 else ">d", bits.to_bytes(width // 8))[0], bits, width
            )
        elif re.fullmatch(r"\d+(?:\.\d*(?:[eE][-+]?\d+)?|[eE]\d+)", text):
            number = Float(-float(text) if negative else float(text))
        else:
            return None
        del self._tokens[-1 - negative :]
        return number

    # constant = binary ("?" constant ":" constant)?
    def constant(self) -> int:
        self._deeper()
        value = self.binary(0)
        if self.accept("?"):
            then = self.constant()
            self.expect(":")
            otherwise = self.constant()
            value = then if value else otherwise
        self._depth -= 1
        return value

    # binary = unary (operator binary)*, by C's precedence
    def binary(self, level: int) -> int:
        value = self.unary()
        while _PRECEDENCE.get(self.next, -1) >= level:
            symbol = self._tokens.pop()
            result = _OPERATORS[symbol](value, self.binary(_PRECEDENCE[symbol] + 1))
            if result is None:
                raise BadTerm(f"a constant expression has no value at `{symbol}`")
            value = wrapped(result, 64, True)
        return value

    # unary = ("-" | "+" | "~" | "!")* ("(" constant ")" | "WARP_SZ" | integer)
    def unary(self) -> int:
        signs = []
        while self.next in ("-", "+", "~", "!"):
            signs.append(self._tokens.pop())
        if self.accept("("):
            value = self.constant()
            self.expect(")")
        elif self.accept("WARP_SZ"):
            value = 32
        elif match := _INTEGER.fullmatch(self.next):
            self._tokens.pop()
            value = int(match[1], 8 if re.fullmatch(r"0\d+", match[1]) else 0)
        else:
            raise self.unexpected("an operand")
        for sign in reversed(signs):
            value = {"-": -value, "+": value, "~": ~value, "!": int(not value)}[sign]
        return wrapped(value, 64, True)
