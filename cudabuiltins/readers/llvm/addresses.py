"""The arithmetic of a `getelementptr`, in LLVM IR and in MLIR's `llvm` dialect."""

from cudabuiltins.model.expr import Expr, binary, const, unknown
from cudabuiltins.readers.common.integers import held
from cudabuiltins.readers.llvm.types import Layout, Layouts


def moved(layouts: Layouts, kind: str, address: Expr, indices: list[Expr]) -> Expr:
    """An address in an array of some type, moved by an index into that and one for each level within."""
    if not indices:
        return address
    layout = layouts.of(kind)
    address = binary("add", address, _times(indices[0], layout))
    for index in indices[1:]:
        if layout and layout.array:
            layout = layouts.of(layout.members[0][1])
            offset = _times(index, layout)
        elif layout and index.op == "const" and 0 <= index.data < len(layout.members):
            start, kind = layout.members[index.data]
            layout, offset = layouts.of(kind), const(start)
        else:
            layout, offset = None, unknown()
        address = binary("add", address, offset)
    return held(address, 64)


def _times(index: Expr, element: Layout | None) -> Expr:
    return binary("mul", index, const(element.size) if element else unknown())
