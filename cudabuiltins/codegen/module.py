"""Builds the LLVM module: one function for each source function, holding its calls in source order."""

import re
from collections.abc import Iterable

from cudabuiltins.codegen.lowering import Abi, Lowered, Scope, lower
from cudabuiltins.codegen.nvvm import nvvm_function, nvvm_steps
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
    return f"{prefix} {''.join(c if ' ' <= c <= '~' else ascii(c)[1:-1] for c in text)}"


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
        return (
            "\n\n".join(["\n".join(comment("//", remark) for remark in remarks), *self._nvvm_functions])
            + "\n"
        )

    def text(self, remarks: Iterable[str]) -> str:
        head = [comment(";", remark) for remark in remarks]
        head += [f'target datalayout = "{_DATA_LAYOUT}"', f'target triple = "{TRIPLE}"']
        declarations = sorted(
            {each.intrinsic.declaration for each in self._lowered.values() if each.intrinsic}
        )
        return (
            "\n\n".join(filter(None, ("\n".join(head), *self._definitions, "\n".join(declarations)))) + "\n"
        )

    def _define(self, function: Function, sites: list[Site]) -> str:
        scope = Scope()
        body: list[str] = []
        dialect: list[str] = []
        for site in sites:
            lowered = self._lowered[id(site)] = lower(site, self._abi, scope, self._target)
            remark = f"line {site.span.line}"
            for operand in site.operands:
                if operand.role == "src_size":
                    remark += (
                        f", src_size {operand.value.text} ({'implicit' if operand.implicit else 'explicit'})"
                    )
            scalings, scope.scalings = scope.scalings, []
            steps = self._nvvm[id(site)] = nvvm_steps(site, lowered, scalings, scope)
            dialect += [f"  {comment('//', remark)}", *(f"  {step}" for step in steps)]
            body.append(f"  {comment(';', remark)}")
            for result, elements, bits in scalings:
                body += [
                    f"  {result}.bits = mul i32 {elements}, {bits}",
                    f"  {result} = lshr i32 {result}.bits, 3",
                ]
            body.append(f"  {lowered.llvm}")
            if lowered.intrinsic and "memory(none)" in lowered.intrinsic.attributes:
                # The back end would drop an unused result.
                out = scope.parameter("out", "ptr")
                body.append(f"  store volatile {lowered.intrinsic.returns} {lowered.result}, ptr {out}")
        symbol = self._symbol(function.name)
        self._nvvm_functions.append(nvvm_function(symbol, scope.params, dialect))
        head = f"define void @{symbol}({', '.join(scope.params)}) {{"
        return "\n".join([comment(";", function.name), head, *body, "  ret void", "}"])

    def _symbol(self, name: str) -> str:
        """A name that both LLVM and PTX take as it is."""
        plain = "_".join(re.findall(r"\w+", name.replace("-", "m"), re.ASCII))[:200]
        symbol = wish = f"_{plain}" if plain[:1].isdigit() else plain
        while symbol in self._symbols:
            self._clashes[wish] = self._clashes.get(wish, 1) + 1
            symbol = f"{wish}_{self._clashes[wish]}"
        self._symbols.add(symbol)
        return symbol
