"""Builds the module: one function for each kernel, and for each other function that nothing calls."""

import re
from collections.abc import Mapping, Sequence

from cudabuiltins.codegen.body import Body, comment
from cudabuiltins.codegen.lowering import Abi
from cudabuiltins.codegen.nvvm import nvvm_function
from cudabuiltins.codegen.outline import Entry
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.site import Function

TRIPLE = "nvptx64-nvidia-cuda"
_DATA_LAYOUT = "e-p6:32:32-i64:64-i128:128-i256:256-v16:16-v32:32-n16:32:64"
#: Names that PTX keeps for itself.
_RESERVED = ("", "_", "WARP_SZ", "function_name", "inlined_at")

PREVIEW = "This previews the asynchronous operations only. It is not the whole kernel."
STAND_INS = (
    "Parameters stand for the values that are not constant, and for the conditions of guards and loops."
)
UNIFIED = "This is the `unified` form of the copies, which no released LLVM accepts."


class Module:
    def __init__(self, outlines: Mapping[Function, list[Entry]], abi: Abi, target: Target) -> None:
        self._symbols = set(_RESERVED)
        self._clashes: dict[str, int] = {}
        self.bodies = {function: Body(entries, abi, target) for function, entries in outlines.items()}
        self._names = {function: self._symbol(function.name) for function in outlines}

    def nvvm_text(self) -> str:
        functions = (
            nvvm_function(self._names[each], body.scope.params, body.nvvm)
            for each, body in self.bodies.items()
        )
        return "\n\n".join(functions)

    def llvm_text(self) -> str:
        head = f'target datalayout = "{_DATA_LAYOUT}"\ntarget triple = "{TRIPLE}"'
        declarations = set[str]().union(*(body.declarations for body in self.bodies.values()))
        return "\n\n".join(
            filter(None, [head, *map(self._definition, self.bodies), "\n".join(sorted(declarations))])
        )

    def _definition(self, function: Function) -> str:
        body = self.bodies[function]
        head = f"define void @{self._names[function]}({', '.join(body.scope.params)}) {{"
        lines = [line if re.fullmatch(r"\w+:", line) else f"  {line}" for line in (*body.llvm, "ret void")]
        return "\n".join([comment(";", function.name), head, *lines, "}"])

    def _symbol(self, name: str) -> str:
        """A name that both LLVM and PTX take as it is."""
        plain = "_".join(re.findall(r"\w+", name.replace("-", "m"), re.ASCII))[:200]
        symbol = wish = f"_{plain}" if plain[:1].isdigit() else plain
        while symbol in self._symbols:
            self._clashes[wish] = self._clashes.get(wish, 1) + 1
            symbol = f"{wish}_{self._clashes[wish]}"
        self._symbols.add(symbol)
        return symbol


def between_remarks(code: str, prefix: str, before: Sequence[str], after: Sequence[str]) -> str:
    first, last = ("\n".join(comment(prefix, remark) for remark in remarks) for remarks in (before, after))
    return "\n\n".join(filter(None, [first, code.strip("\n"), last])) + "\n"
