"""Joins the compiled modules into one unit for Cython.

In one unit, calls between modules are C calls that can be inlined, and no `.pxd` file repeats their
declarations. So their top-level names must differ. Integer constants become literals, which lets a chain of
tests become a `switch`, a class marked `@struct` becomes a C struct, and `array(T, N)` declares a C array.
mypy can check those two, which it cannot as Cython spells them.
"""

import ast
import dataclasses
import runpy
from graphlib import TopologicalSorter
from typing import Any

from cudabuiltins.emulator.native.sources import OPERATIONS, PACKAGES, compiled_modules

_JOINED = tuple(f"cudabuiltins.emulator.{name}" for name in (*PACKAGES, "operations"))


def joined_source() -> str:
    trees = {path.stem: ast.parse(path.read_bytes(), path) for path in compiled_modules()}
    needs = {name: sorted(_imported(tree)) for name, tree in trees.items()}
    constants = runpy.run_path(str(OPERATIONS))
    fields = ", ".join(f"{field.name}=i64" for field in dataclasses.fields(constants["Op"]))
    trees["operations"], needs["operations"] = ast.parse(f"Op = struct({fields})"), ["c"]
    statements = [each for name in TopologicalSorter(needs).static_order() for each in trees[name].body]
    _refuse_twins(statements)
    unit = _Rewriter(constants).visit(ast.Module(statements, []))
    return ast.unparse(ast.fix_missing_locations(unit))


def _is_joined(statement: ast.AST) -> bool:
    return isinstance(statement, ast.ImportFrom) and str(statement.module).startswith(_JOINED)


def _imported(tree: ast.Module) -> set[str]:
    imports = (each for each in tree.body if isinstance(each, ast.ImportFrom) and _is_joined(each))
    return {str(each.module).rpartition(".")[2] for each in imports}


def _refuse_twins(statements: list[ast.stmt]) -> None:
    names = [each.name for each in statements if isinstance(each, ast.FunctionDef | ast.ClassDef)]
    for assignment in (each for each in statements if isinstance(each, ast.Assign)):
        names += (each.id for each in ast.walk(assignment.targets[0]) if isinstance(each, ast.Name))
    if twins := sorted({name for name in names if names.count(name) > 1}):
        raise NameError(f"two compiled modules define {', '.join(twins)}")


class _Rewriter(ast.NodeTransformer):
    def __init__(self, constants: dict[str, Any]) -> None:
        self._constants = constants

    def visit_Module(self, node: ast.Module) -> ast.AST:
        kept = [each for each in node.body if not (_is_joined(each) or self._takes_constant(each))]
        return self.generic_visit(ast.Module(kept, []))

    def _takes_constant(self, statement: ast.stmt) -> bool:
        """Note the value of an assignment of integers to names in capitals."""
        if not isinstance(statement, ast.Assign) or not ast.unparse(statement.targets[0]).isupper():
            return False
        if any(isinstance(each, ast.Call) for each in ast.walk(statement.value)):
            return False
        exec(ast.unparse(statement), self._constants)
        return True

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST | None:
        return None if node.module == "__future__" else node

    def visit_If(self, node: ast.If) -> ast.AST | None:
        return None if ast.unparse(node.test) == "TYPE_CHECKING" else self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        if "struct" not in map(ast.unparse, node.decorator_list):
            return self.generic_visit(node)
        self.generic_visit(node)
        fields: list[tuple[ast.expr, ast.expr]] = [
            (each.target, each.annotation) for each in node.body if isinstance(each, ast.AnnAssign)
        ]
        arrays = (each for each in node.body if isinstance(each, ast.Assign))
        fields += [
            (each.targets[0], each.value.args[0]) for each in arrays if isinstance(each.value, ast.Call)
        ]
        listed = ", ".join(f"{ast.unparse(name)}={ast.unparse(kind)}" for name, kind in fields)
        return ast.parse(f"{node.name} = struct({listed})").body[0]

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if ast.unparse(node.func) != "array":
            return node
        kind, length = map(ast.unparse, node.args)
        return ast.parse(f"declare({kind}[{length}])", mode="eval").body

    def visit_Name(self, node: ast.Name) -> ast.AST:
        value = self._constants.get(node.id)
        return _literal(value) if isinstance(value, int) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        owner = self._constants.get(node.value.id) if isinstance(node.value, ast.Name) else None
        return _literal(getattr(owner, node.attr)) if isinstance(owner, type) else self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        return _literal(node.value) if type(node.value) is int else node


def _literal(value: int) -> ast.AST:
    """Cython would take a bare literal of 32 bits or more for a Python object."""
    kind = "u32" if value < 1 << 32 else "u64"
    return ast.parse(f"cast({kind}, {int(value)})" if value >= 1 << 31 else str(int(value)), mode="eval").body
