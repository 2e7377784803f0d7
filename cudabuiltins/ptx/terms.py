"""Parses the operands of a PTX instruction, and folds their constant expressions."""

import re
import struct
from functools import lru_cache

from cudabuiltins.model.expr import wrapped
from cudabuiltins.ptx.constants import PRECEDENCE, Constant, fold_binary, fold_unary, literal
from cudabuiltins.ptx.syntax import Address, Float, Group, Name, Term

#: In an asm template, `%3` is an operand and `%=` a number that is unique to the statement.
IDENTIFIER = r"[A-Za-z_$%][\w$]*"
_TOKEN = re.compile(
    rf"0[fF][0-9a-fA-F]{{8}}|0[dD][0-9a-fA-F]{{16}}|\d+\.\d*(?:[eE][-+]?\d+)?|\d\w*"
    rf"|(?!%(?![\w$])){IDENTIFIER}(?:\.\w+)?|<<|>>|[<>=!]=|&&|\|\||\S",
    re.ASCII,
)
_NAME = re.compile(rf"(?!%$){IDENTIFIER}(?:\.\w+)?", re.ASCII)
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|0[0-7]*|[1-9]\d{0,30})(U?)")
_DEPTHS = dict.fromkeys("[({", 1) | dict.fromkeys("])}", -1)
_MAX_DEPTH = 100


class BadTerm(Exception):
    """An operand cannot be read."""


class TooDeep(BadTerm):
    """An operand may be valid, but is past a limit of this parser."""


def split_operands(text: str) -> list[tuple[int, str]]:
    """Each operand's offset and text."""
    if not text.strip():
        return []
    parts = []
    start = depth = 0
    for mark in re.finditer(r"[][(){},]|\Z", text):
        depth += _DEPTHS.get(mark[0], 0)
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


def _exact_float(digits: str, negative: bool) -> Float:
    width = 4 * len(digits)
    bits = int(digits, 16)
    if negative:
        bits ^= 1 << (width - 1)
    [value] = struct.unpack(">f" if width == 32 else ">d", bits.to_bytes(width // 8))
    return Float(value, bits, width)


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = ["", *reversed(_TOKEN.findall(text))]
        self._depth = 0

    @property
    def next(self) -> str:
        return self._tokens[-1]

    def unexpected(self, wanted: str) -> BadTerm:
        found = f"`{self.next[:40]}`" if self.next else "nothing"
        return BadTerm(f"expected {wanted}, found {found}")

    def accept(self, token: str) -> bool:
        return self.next == token and bool(self._tokens.pop())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.unexpected(f"`{token}`")

    def _peek(self, ahead: int) -> str:
        return self._tokens[-1 - ahead] if ahead < len(self._tokens) else ""

    def _at_name(self, ahead: int = 0) -> bool:
        token = self._peek(ahead)
        return token != "WARP_SZ" and _NAME.fullmatch(token) is not None

    def _deeper(self) -> None:
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise TooDeep(f"an operand nests deeper than the limit of {_MAX_DEPTH}")

    # term = address | "{" terms "}" | "(" terms ")" | name ("|" name)? | float | constant
    def term(self) -> Term:
        self._deeper()
        term: Term
        if self.accept("["):
            term = self.address()
        elif self.accept("{"):
            term = Group("{", self.terms("}"))
        elif self.next == "(" and (self._at_name(1) or self._peek(1) == ")"):
            self.expect("(")
            term = Group("(", self.terms(")"))
        elif self._at_name(1 if self.next == "!" else 0):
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

    # float = "-"? (exact | decimal)
    def float(self) -> Float | None:
        negative = self.next == "-"
        text = self._peek(1) if negative else self.next
        if re.fullmatch(r"0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}", text):
            number = _exact_float(text[2:], negative)
        elif re.fullmatch(r"\d+(?:\.\d*(?:[eE][-+]?\d+)?|[eE]\d+)", text):
            number = Float(-float(text) if negative else float(text))
        else:
            return None
        self.accept("-")
        self._tokens.pop()
        return number

    def constant(self) -> int:
        """A constant expression's 64 bits, as a signed number."""
        return wrapped(self.conditional().value, 64, True)

    # conditional = binary ("?" conditional ":" conditional)?
    def conditional(self) -> Constant:
        self._deeper()
        result = self.binary(0)
        if self.accept("?"):
            then = self.conditional()
            self.expect(":")
            otherwise = self.conditional()
            result = then if result.value else otherwise
        self._depth -= 1
        return result

    # binary = unary (operator binary)*, by C's precedence
    def binary(self, level: int) -> Constant:
        left = self.unary()
        while PRECEDENCE.get(self.next, -1) >= level:
            symbol = self._tokens.pop()
            result = fold_binary(symbol, left, self.binary(PRECEDENCE[symbol] + 1))
            if result is None:
                raise BadTerm(f"a constant expression has no value at `{symbol}`")
            left = result
        return left

    # unary = prefix* primary
    def unary(self) -> Constant:
        prefixes = []
        while prefix := self.prefix():
            prefixes.append(prefix)
        result = self.primary()
        for prefix in reversed(prefixes):
            result = fold_unary(prefix, result)
        return result

    # prefix = "-" | "+" | "~" | "!" | "(" (".s64" | ".u64") ")"
    def prefix(self) -> str | None:
        if self.next in ("-", "+", "~", "!"):
            return self._tokens.pop()
        if self.next != "(" or self._peek(1) != ".":
            return None
        self.expect("(")
        self.expect(".")
        if self.next not in ("s64", "u64"):
            raise BadTerm("a constant can be cast only to `.s64` or `.u64`")
        kind = self._tokens.pop()
        self.expect(")")
        return kind

    # primary = "(" conditional ")" | "WARP_SZ" | integer
    def primary(self) -> Constant:
        if self.accept("("):
            result = self.conditional()
            self.expect(")")
            return result
        if self.accept("WARP_SZ"):
            return Constant(32)
        integer = _INTEGER.fullmatch(self.next)
        if integer is None:
            raise self.unexpected("an operand")
        self._tokens.pop()
        digits, suffix = integer.groups()
        is_octal = digits.startswith("0") and digits.isdecimal()
        return literal(int(digits, 8 if is_octal else 0), bool(suffix))
