"""Explains a builtin, and a call of one."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from cudabuiltins.codegen.lowering import Abi, lower
from cudabuiltins.codegen.scope import Scope
from cudabuiltins.isa.builtins import Builtin, Param
from cudabuiltins.isa.operations import ROLE_MEANINGS, Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.explanation import Explanation
from cudabuiltins.model.site import Reading, Site
from cudabuiltins.readers.common.snippet import site_of_text
from cudabuiltins.report.frames import Frame
from cudabuiltins.report.sheet import Code, Prose, byte_picture, pairs, section, title
from cudabuiltins.rules.engine import Verdict

_ABI_REMARKS = {
    Abi.FILLED: "the implicit `src_size` is filled in",
    Abi.CLANG: "what Clang emits",
    Abi.UNIFIED: "no released LLVM accepts this form",
}


def explain_builtin(builtin: Builtin, topic: str, with_src_size: bool = False) -> Explanation:
    roles = ", ".join(param.role for param in builtin.params if with_src_size or not param.optional)
    parts = [*_contract(builtin), _lowering(site_of_text(f"{builtin.name}({roles})"))]
    if size := builtin.size:
        whole = byte_picture(size, size, f"With the implicit `src_size` of {size}")
        parts.append(section("Bytes", whole, Text(), _example(size)))
    return Explanation(topic, Group(*parts))


def explain_call(text: str) -> Explanation:
    site = site_of_text(text)
    verdict = Verdict(Reading([site], [site], [], set()), Target())
    parts: list[RenderableType] = [Frame(finding, lambda *_: text) for finding in verdict.findings]
    if site.call and site.call.builtin:
        parts += _contract(site.call.builtin)
        if not verdict.error_in(site):
            parts += [_lowering(site), *copied_bytes(site)]
    return Explanation(text, Group(*parts), tuple(verdict.findings))


def _contract(builtin: Builtin) -> Iterator[RenderableType]:
    yield title(builtin.name)
    yield Prose(builtin.summary)
    params = ", ".join(map(_declared, builtin.params)) or "void"
    yield section("Signature", Code(f"{builtin.name}({params})"), Prose(f"Returns `{builtin.returns}`."))
    if builtin.params:
        meanings = [(param.role, _meaning(builtin, param.role)) for param in builtin.params]
        yield section("Arguments", pairs(meanings))
    where = "Device code only, with Clang: nvcc has no such builtin."
    yield section("Requires", Prose(f"{builtin.requires}. {where}"))


def _declared(param: Param) -> str:
    if param.optional:
        return "..."
    return f"{param.c_type}{param.role}" if param.space else f"{param.c_type} {param.role}"


def _meaning(builtin: Builtin, role: Role) -> str:
    more = {
        Role.DST: f", in shared memory, aligned to {builtin.size}",
        Role.SRC: f", in global memory, aligned to {builtin.size}",
        Role.SRC_SIZE: f". A 32-bit integer from 0 to {builtin.size}, and {builtin.size} if it is left out",
        Role.PENDING: ". It must be a constant",
    }
    return ROLE_MEANINGS[role] + more.get(role, "")


def _lowering(site: Site) -> Group:
    forms = {abi: lower(site, abi, Scope()) for abi in Abi}
    size = site.operand(Role.SRC_SIZE)
    if size is None:
        only = forms[Abi.FILLED]
        return section("Lowering", pairs([("LLVM IR", Code(only.llvm)), ("PTX", Code(only.ptx))]))
    remarks = _ABI_REMARKS if size.implicit else _ABI_REMARKS | {Abi.FILLED: "the `src_size` is explicit"}
    rows = [
        (f"--abi {abi}", Group(Code(form.llvm), Prose(remarks[abi], "italic"))) for abi, form in forms.items()
    ]
    return section("Lowering", pairs([*rows, ("PTX", Code(forms[Abi.CLANG].ptx))]))


def _example(size: int) -> Group:
    read = size * 5 // 8
    return byte_picture(size, read, f"With a `src_size` of, say, {read}")


def copied_bytes(site: Site) -> Iterator[Group]:
    operand, size = site.operand(Role.SRC_SIZE), site.size
    if operand is None or size is None:
        return
    read = operand.value.int32.constant
    if read is None:
        yield section("Bytes", Prose(f"The explicit `src_size` is `{operand.value.text}`."), _example(size))
    else:
        how = "implicit" if operand.implicit else "explicit"
        yield section("Bytes", byte_picture(size, read, f"The {how} `src_size` is {read}"))
