"""Prints a lowered Site in MLIR 22's `nvvm` dialect.

What has no op of its own there becomes `llvm.call_intrinsic` or `llvm.inline_asm`.
"""

import re
from functools import lru_cache

from cudabuiltins.codegen.lowering import Lowered, Scaling, Scope
from cudabuiltins.codegen.selection import canonical
from cudabuiltins.isa.mlir_ops import MLIR_OPS, OPERAND_QUALIFIERS, MlirOp
from cudabuiltins.isa.operations import Kind, Role
from cudabuiltins.model.site import Site
from cudabuiltins.ptx.opcodes import match_opcode

_FLAGS = {"read": "read", "noinc": "noinc = true"}
_FENCES = {"global": "async.global>", "shared::cta": "async.shared>, space = #nvvm.shared_space<cta>"}
_FENCES["shared::cluster"] = "async.shared>, space = #nvvm.shared_space<cluster>"


def mlir_type(kind: str) -> str:
    return re.sub(
        r"ptr(?: addrspace\((\d)\))?", lambda ptr: f"!llvm.ptr<{ptr[1]}>" if ptr[1] else "!llvm.ptr", kind
    )


def nvvm_function(symbol: str, params: list[str], body: list[str]) -> str:
    listed = ", ".join(
        f"{name}: {mlir_type(kind)}" for kind, _, name in (each.rpartition(" ") for each in params)
    )
    return "\n".join([f"llvm.func @{symbol}({listed}) {{", *body, "  llvm.return", "}"])


@lru_cache(maxsize=1024)
def op_for(instruction: str) -> MlirOp | None:
    """The op whose instruction this is, but for the qualifiers that its operands and flags give."""
    form = match_opcode(instruction).form
    words = {word for word in canonical(instruction) if not re.fullmatch(r"\dd", word)}
    words -= {*OPERAND_QUALIFIERS.values(), *_FLAGS, "b64"}
    if form and (form.kind is Kind.COPY or form.name == "fence.proxy.async" or "mbarrier." in form.name):
        words -= {"ca", "cg", "shared", *(_FENCES if form.kind is Kind.FENCE else ())}
    for op in MLIR_OPS.values():
        opcode = "cp.async.shared.global" if op.opcode == "cp.async" else op.opcode
        if op.name.startswith("nvvm") and canonical(opcode) == words:
            return op
    return None


def nvvm_steps(site: Site, lowered: Lowered, scalings: list[Scaling], scope: Scope) -> list[str]:
    """The op, after the constants and the arithmetic that it needs."""
    steps: list[str] = []

    def named(kind: str, value: str) -> str:
        if value[0] == "%":
            return value
        name = scope.fresh("c")
        number = {"null": "0", "true": "1", "false": "0"}.get(value) or re.findall(r"(?<!\w)-?\d+", value)[0]
        width = "i64" if "ptr" in kind else kind
        steps.append(f"{name} = llvm.mlir.constant({number} : {width}) : {width}")
        if "ptr" in kind:
            steps.append(f"{name}.p = llvm.inttoptr {name} : i64 to {mlir_type(kind)}")
        return f"{name}.p" if "ptr" in kind else name

    for result, elements, bits in scalings:
        steps.append(f"{result}.bits = llvm.mul {named('i32', str(bits))}, {elements} : i32")
        steps.append(f"{result} = llvm.lshr {result}.bits, {named('i32', '3')} : i32")
    intrinsic, op = lowered.intrinsic, op_for(site.instruction)
    given = {role.value for role in lowered.values} - {"result", "pending"}
    given -= {operand.role for operand in site.operands if operand.implicit}
    wanted = set(re.findall(r"[$*](\w+)", re.sub(r"\(.*\)", "", op.syntax))) if op else set()
    if intrinsic and op and wanted <= given <= set(re.findall(r"[$*](\w+)", op.syntax)):
        operands: dict[str, list[str]] = {}
        types = {}
        for slot, (kind, value) in zip(intrinsic.slots, lowered.arguments, strict=True):
            if slot.role and slot.role in given:
                operands.setdefault(slot.role, []).append(named(kind, value))
                types[slot.role.value] = mlir_type(kind)
        return [*steps, _custom(site, lowered, op, operands, types)]
    names = ", ".join(named(*argument) for argument in lowered.arguments)
    returns = lowered.llvm.partition("call ")[2].split()[0].replace("void", "()")
    signature = f"({', '.join(mlir_type(kind) for kind, _ in lowered.arguments)}) -> {returns}"
    if intrinsic:
        call = f'llvm.call_intrinsic "{intrinsic.name}"({names})'
    else:
        call = f"llvm.inline_asm has_side_effects {', '.join(re.findall(_QUOTED, lowered.llvm))} {names}"
    return [*steps, f"{f'{lowered.result} = ' if lowered.result else ''}{call} : {signature}"]


_QUOTED = r'"[^"]*"'


def _custom(
    site: Site, lowered: Lowered, op: MlirOp, operands: dict[str, list[str]], types: dict[str, str]
) -> str:
    pending = "".join(lowered.values.get(Role.PENDING, ()))
    words = {
        "size": str(site.size),
        "modifier": "cg" if site.has("cg") else "ca",
        "n": pending,
        "group": pending,
    }
    syntax = op.syntax.replace("( , )", "")
    syntax = re.sub(
        r"\((.*?)\)", lambda part: part[1] if re.findall(r"\w+", part[1])[-1] in operands else "", syntax
    )
    text = re.sub(r"#(\w+)", lambda name: words[name[1]], syntax)
    text = re.sub(r"[$*](\w+)", lambda name: ", ".join(operands[name[1]]), text)
    text = re.sub(r" (?=[,\]\[])|(?<=\[) ", "", " ".join([op.name, *text.split()]))
    attributes = [flag for word, flag in _FLAGS.items() if site.has(word)]
    if op.name == "nvvm.fence.proxy":
        attributes = [
            f"kind = #nvvm.proxy_kind<{next((_FENCES[word] for word in _FENCES if site.has(word)), 'async>')}"
        ]
    text += f" {{{', '.join(attributes)}}}" if attributes else ""
    stated = [types[name] for name in op.typed.split() if name in types]
    text += f" : {', '.join(stated)}" if stated else ""
    loops = op.name.endswith("try_wait.parity")  # It returns once the phase is complete.
    return (
        f"{lowered.result} = {text} -> {lowered.intrinsic.returns}"
        if lowered.result and lowered.intrinsic and not loops
        else text
    )
