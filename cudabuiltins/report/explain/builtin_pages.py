"""Explains a builtin, and a call of one."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from cudabuiltins.codegen.lowering import Abi, lower, obstacle
from cudabuiltins.codegen.scope import Scope
from cudabuiltins.isa.builtins import Builtin, Param
from cudabuiltins.isa.operations import ROLE_MEANINGS, Role
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.explanation import Explanation
from cudabuiltins.model.site import Site
from cudabuiltins.readers.common.snippet import site_of_text
from cudabuiltins.report.explain.judged import copied_bytes, example_bytes, judged, targets
from cudabuiltins.report.sheet import Code, Prose, byte_picture, pairs, section, title

_ABI_REMARKS = {
    Abi.FILLED: "the implicit `src_size` is filled in",
    Abi.CLANG: "what Clang emits",
    Abi.UNIFIED: "no released LLVM accepts this form",
}


def explain_builtin(builtin: Builtin, topic: str, with_src_size: bool, target: Target) -> Explanation:
    parts = [*_contract(builtin, target), _lowering(_example_call(builtin, with_src_size))]
    if size := builtin.size:
        whole = byte_picture(size, size, f"With the implicit `src_size` of {size}")
        parts.append(section("Bytes", whole, Text(), example_bytes(size)))
    return Explanation(topic, Group(*parts))


def explain_call(text: str, target: Target) -> Explanation:
    site = site_of_text(text)
    findings, frames, is_sound = judged(site, text, target)
    parts: list[RenderableType] = [*frames]
    if builtin := site.call and site.call.builtin:
        parts += _contract(builtin, target)
        if is_sound and obstacle(site):
            parts += [
                Text(),
                Prose("Its count must be a constant. With 1 in its place:"),
                _lowering(_example_call(builtin)),
            ]
        elif is_sound:
            parts += [_lowering(site), *copied_bytes(site)]
    return Explanation(text, Group(*parts), findings)


def _example_call(builtin: Builtin, with_src_size: bool = False) -> Site:
    params = (param for param in builtin.params if with_src_size or not param.optional)
    return site_of_text(
        f"{builtin.name}({', '.join('1' if param.immediate else param.role for param in params)})"
    )


def _contract(builtin: Builtin, target: Target) -> Iterator[RenderableType]:
    yield title(builtin.name)
    yield Prose(builtin.summary)
    params = ", ".join(map(_declared, builtin.params)) or "void"
    yield section("Signature", Code(f"{builtin.name}({params})"), Prose(f"Returns `{builtin.returns}`."))
    if builtin.params:
        meanings = [(param.role, _meaning(builtin, param.role)) for param in builtin.params]
        yield section("Arguments", pairs(meanings))
    yield targets(
        builtin.requires, target, "It is for device code only, with Clang: nvcc has no such builtin."
    )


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
