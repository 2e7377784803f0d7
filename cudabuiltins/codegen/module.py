"""Builds the LLVM module: one function for each source function, holding its calls in source order."""

import re
from collections.abc import Iterable, Iterator

from cudabuiltins.codegen.lowering import Abi, Lowered, lower, src_size_of
from cudabuiltins.codegen.nvvm import nvvm_function, nvvm_steps
from cudabuiltins.codegen.scope import Scaling, Scope
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.site import Function, Site

TRIPLE = "nvptx64-nvidia-cuda"
_DATA_LAYOUT = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
#: Names that PTX keeps for itself.
_RESERVED = ("", "_", "WARP_SZ", "function_name", "inlined_at")

PREVIEW = "This previews the asynchronous calls only. It is not the whole kernel."
UNIFIED = "This is the `unified` form of the copies, which no released LLVM accepts."


def comment(prefix: str, text: str) -> str:
    """One line of plain ASCII, whatever the text holds: ptxas refuses anything else, even in comments."""
    escaped = "".join(each if " " <= each <= "~" else ascii(each)[1:-1] for each in text)
    return f"{prefix} {escaped}"


class Module:
    def __init__(self, sites: Iterable[Site], abi: Abi, target: Target) -> None:
        self._target = target
        self._abi = abi
        self._lowered: dict[int, Lowered] = {}
        self._nvvm: dict[int, list[str]] = {}
        self._nvvm_functions: list[str] = []
        self._symbols = set(_RESERVED)
        self._clashes: dict[str, int] = {}
        by_function: dict[Function, list[Site]] = {}
        for site in sites:
            by_function.setdefault(site.function, []).append(site)
        ordered = sorted(by_function, key=lambda function: (function.span, function.name))
        self._definitions = [self._define(function, by_function[function]) for function in ordered]

    def lowered(self, site: Site) -> Lowered | None:
        return self._lowered.get(id(site))

    def nvvm_op(self, site: Site) -> str | None:
        return self._nvvm[id(site)][-1] if id(site) in self._nvvm else None

    def nvvm_text(self, remarks: Iterable[str]) -> str:
        head = "\n".join(comment("//", remark) for remark in remarks)
        return "\n\n".join([head, *self._nvvm_functions]) + "\n"

    def text(self, remarks: Iterable[str]) -> str:
        head = [comment(";", remark) for remark in remarks]
        head += [f'target datalayout = "{_DATA_LAYOUT}"', f'target triple = "{TRIPLE}"']
        declarations = {each.intrinsic.declaration for each in self._lowered.values() if each.intrinsic}
        sections = ["\n".join(head), *self._definitions, "\n".join(sorted(declarations))]
        return "\n\n".join(filter(None, sections)) + "\n"

    def _define(self, function: Function, sites: list[Site]) -> str:
        scope = Scope()
        llvm: list[str] = []
        nvvm: list[str] = []
        for site in sites:
            lowered = self._lowered[id(site)] = lower(site, self._abi, scope, self._target)
            scalings = scope.take_scalings()
            steps = self._nvvm[id(site)] = nvvm_steps(site, lowered, scalings, scope)
            nvvm += [comment("//", _remark(site)), *steps]
            llvm += [comment(";", _remark(site)), *_llvm_steps(lowered, scalings, scope)]
        symbol = self._symbol(function.name)
        self._nvvm_functions.append(nvvm_function(symbol, scope.params, nvvm))
        head = f"define void @{symbol}({', '.join(scope.params)}) {{"
        body = [f"  {line}" for line in (*llvm, "ret void")]
        return "\n".join([comment(";", function.name), head, *body, "}"])

    def _symbol(self, name: str) -> str:
        """A name that both LLVM and PTX take as it is."""
        plain = "_".join(re.findall(r"\w+", name.replace("-", "m"), re.ASCII))[:200]
        symbol = wish = f"_{plain}" if plain[:1].isdigit() else plain
        while symbol in self._symbols:
            self._clashes[wish] = self._clashes.get(wish, 1) + 1
            symbol = f"{wish}_{self._clashes[wish]}"
        self._symbols.add(symbol)
        return symbol


def _remark(site: Site) -> str:
    size = src_size_of(site)
    if size is None:
        return f"line {site.span.line}"
    return f"line {site.span.line}, src_size {size.text} ({'implicit' if size.implicit else 'explicit'})"


def _llvm_steps(lowered: Lowered, scalings: list[Scaling], scope: Scope) -> Iterator[str]:
    """The call, after the arithmetic that it needs."""
    for result, elements, bits in scalings:
        yield f"{result}.bits = mul i32 {elements}, {bits}"
        yield f"{result} = lshr i32 {result}.bits, 3"
    yield lowered.llvm
    if lowered.intrinsic and "memory(none)" in lowered.intrinsic.attributes:
        # The back end would drop an unused result.
        out = scope.parameter("out", "ptr")
        yield f"store volatile {lowered.intrinsic.returns} {lowered.result}, ptr {out}"
