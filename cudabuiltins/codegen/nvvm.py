"""Prints a lowered Site in MLIR 22's `nvvm` dialect.

What has no op of its own there becomes `llvm.call_intrinsic` or `llvm.inline_asm`.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from cudabuiltins.codegen.lowering import Lowered
from cudabuiltins.codegen.scope import Arithmetic, Scope
from cudabuiltins.codegen.selection import canonical
from cudabuiltins.isa.mlir_ops import MLIR_OPS, OPERAND_QUALIFIERS, MlirOp
from cudabuiltins.isa.operations import Kind, Role
from cudabuiltins.model.site import Site
from cudabuiltins.ptx.opcodes import match_opcode

_FLAGS = {"read": "read", "noinc": "noinc = true"}
#: The attributes of `nvvm.fence.proxy` for each space, from within its `proxy_kind`.
_FENCES = {
    "global": "async.global>",
    "shared::cta": "async.shared>, space = #nvvm.shared_space<cta>",
    "shared::cluster": "async.shared>, space = #nvvm.shared_space<cluster>",
}
#: Attributes choose the instructions of these ops, so their intrinsics are called instead.
_NEVER_PRINTED = {f"nvvm.{name}" for name in ("fence.sync_restrict", "fence.proxy.sync_restrict", "prefetch")}
_NUMBERS = {"null": "0", "true": "1", "false": "0"}
_OPERAND = re.compile(r"[$*](\w+)")


def _mlir_type(kind: str) -> str:
    pointer = re.fullmatch(r"ptr(?: addrspace\((\d+)\))?", kind)
    if pointer is None:
        return kind
    return f"!llvm.ptr<{pointer[1]}>" if pointer[1] else "!llvm.ptr"


def nvvm_function(symbol: str, params: list[str], body: list[str]) -> str:
    """A function with the parameters of its twin in LLVM IR."""
    declared = []
    for param in params:
        kind, _, name = param.rpartition(" ")
        declared.append(f"{name}: {_mlir_type(kind)}")
    lines = [line if line.startswith("^") else f"  {line}" for line in (*body, "llvm.return")]
    return "\n".join([f"llvm.func @{symbol}({', '.join(declared)}) {{", *lines, "}"])


@lru_cache(maxsize=1024)
def op_for(instruction: str) -> MlirOp | None:
    """The op whose instruction this is, but for the qualifiers that its operands and flags give."""
    words = _naming_words(instruction)
    for op in MLIR_OPS.values():
        opcode = "cp.async.shared.global" if op.opcode == "cp.async" else op.opcode
        if op.name.startswith("nvvm") and op.name not in _NEVER_PRINTED and canonical(opcode) == words:
            return op
    return None


def _naming_words(instruction: str) -> set[str]:
    """The parts of an instruction that only an op's name can express."""
    words = {word for word in canonical(instruction) if not re.fullmatch(r"\dd", word)}
    words -= {*OPERAND_QUALIFIERS.values(), *_FLAGS, "b64"}
    form = match_opcode(instruction).form
    assert form
    if form.name == "fence.proxy.async":
        return words - {"shared", *_FENCES}
    if form.kind is Kind.COPY or "mbarrier." in form.name:
        return words - {"ca", "cg", "shared"}
    return words


class _Steps:
    """The ops that compute the operands of another."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.lines: list[str] = []

    def named(self, kind: str, value: str) -> str:
        """The name of a value of LLVM IR. A literal gets an op of its own."""
        if value[0] == "%":
            return value
        name = self._scope.fresh("c")
        number = _NUMBERS.get(value) or re.findall(r"(?<!\w)-?\d+", value)[0]
        if "ptr" not in kind:
            self.lines.append(f"{name} = llvm.mlir.constant({number} : {kind}) : {kind}")
            return name
        self.lines.append(f"{name} = llvm.mlir.constant({number} : i64) : i64")
        self.lines.append(f"{name}.p = llvm.inttoptr {name} : i64 to {_mlir_type(kind)}")
        return f"{name}.p"

    def compute(self, arithmetic: Arithmetic) -> None:
        result, op, kind, left, right = arithmetic
        if op == "getelementptr":
            pointer, base, offset = _mlir_type(kind), self.named(kind, left), self.named("i64", right)
            self.lines.append(f"{result} = llvm.{op} {base}[{offset}] : ({pointer}, i64) -> {pointer}, i8")
        else:
            self.lines.append(
                f"{result} = llvm.{op} {self.named(kind, left)}, {self.named(kind, right)} : {kind}"
            )


class Printed(NamedTuple):
    #: The op, after the constants and the arithmetic that it needs.
    lines: list[str]
    #: Whether the op itself takes the predicate, and whether it repeats a wait by itself.
    is_predicated: bool = False
    loops: bool = False


def nvvm_steps(site: Site, lowered: Lowered, scope: Scope, predicate: str | None = None) -> Printed:
    steps = _Steps(scope)
    for arithmetic in lowered.arithmetic:
        steps.compute(arithmetic)
    op = op_for(site.instruction)
    given = _written_roles(site, lowered)
    if not (lowered.intrinsic and op and _takes(op, given) and op.loops == site.retries):
        last = _embedded(lowered, steps)
        return Printed([*steps.lines, last])
    # An op with a predicate becomes inline asm, which has no cache hint and no result.
    if "$predicate" not in op.syntax or Role.POLICY in given:
        predicate = None
    last = _own_op(site, lowered, op, given, steps, predicate)
    return Printed([*steps.lines, last], predicate is not None, op.loops)


def nvvm_copy(data: str, kind: str, dst: str, src: str, scope: Scope) -> list[str]:
    """A plain load and store."""
    steps = _Steps(scope)
    dst, src = steps.named("ptr", dst), steps.named("ptr", src)
    return [
        *steps.lines,
        f"{data} = llvm.load {src} : !llvm.ptr -> {kind}",
        f"llvm.store {data}, {dst} : {kind}, !llvm.ptr",
    ]


def _written_roles(site: Site, lowered: Lowered) -> set[Role]:
    """The roles that an op would have operands for."""
    implicit = {operand.role for operand in site.operands if operand.implicit}
    return set(lowered.values) - implicit - {Role.RESULT, Role.PENDING}


def _takes(op: MlirOp, given: set[Role]) -> bool:
    required = _OPERAND.findall(re.sub(r"\(.*\)", "", op.syntax))
    return given.issuperset(required) and given.issubset(_OPERAND.findall(op.syntax))


def _embedded(lowered: Lowered, steps: _Steps) -> str:
    names = ", ".join(steps.named(kind, value) for kind, value in lowered.arguments)
    types = ", ".join(_mlir_type(kind) for kind, _ in lowered.arguments)
    returns = lowered.llvm.partition("call ")[2].split()[0].replace("void", "()")
    if lowered.intrinsic:
        call = f'llvm.call_intrinsic "{lowered.intrinsic.name}"({names})'
    else:
        strings = ", ".join(re.findall(r'"[^"]*"', lowered.llvm))
        call = f"llvm.inline_asm has_side_effects {strings} {names}"
    text = f"{call} : ({types}) -> {returns}"
    return f"{lowered.result} = {text}" if lowered.result else text


def _own_op(
    site: Site, lowered: Lowered, op: MlirOp, given: set[Role], steps: _Steps, predicate: str | None
) -> str:
    assert lowered.intrinsic
    operands: dict[str, list[str]] = {}
    types: dict[str, str] = {}
    if predicate:
        operands["predicate"], types["predicate"] = [predicate], "i1"
    for slot, (kind, value) in zip(lowered.intrinsic.slots, lowered.arguments, strict=True):
        if slot.role in given:
            operands.setdefault(slot.role, []).append(steps.named(kind, value))
            types[slot.role] = _mlir_type(kind)
    text = _filled_syntax(op, operands, _literals(site, lowered))
    if attributes := _attributes(site, op):
        text += f" {{{', '.join(attributes)}}}"
    if stated := [types[name] for name in op.typed.split() if name in types]:
        text += f" : {', '.join(stated)}"
    if lowered.result and not (op.loops or predicate):
        return f"{lowered.result} = {text} -> {lowered.intrinsic.returns}"
    return text


def _literals(site: Site, lowered: Lowered) -> dict[str, str]:
    """The words and numbers that an op's syntax may ask for."""
    pending = "".join(lowered.values.get(Role.PENDING, ()))
    modifier = "cg" if site.has("cg") else "ca"
    return {"size": str(site.size), "modifier": modifier, "n": pending, "group": pending}


def _filled_syntax(op: MlirOp, operands: dict[str, list[str]], literals: dict[str, str]) -> str:
    def if_given(optional: re.Match[str]) -> str:
        name = re.findall(r"\w+", optional[1])[-1]
        return optional[1] if name in operands else ""

    text = re.sub(r"\((.*?)\)", if_given, op.syntax.replace("( , )", ""))
    text = re.sub(r"#(\w+)", lambda name: literals[name[1]], text)
    text = _OPERAND.sub(lambda name: ", ".join(operands[name[1]]), text)
    spaced = " ".join([op.name, *text.split()])
    return re.sub(r" (?=[,\]\[])|(?<=\[) ", "", spaced)


def _attributes(site: Site, op: MlirOp) -> list[str]:
    if op.name != "nvvm.fence.proxy":
        return [flag for word, flag in _FLAGS.items() if site.has(word)]
    kind = next((text for word, text in _FENCES.items() if site.has(word)), "async>")
    return [f"kind = #nvvm.proxy_kind<{kind}"]
