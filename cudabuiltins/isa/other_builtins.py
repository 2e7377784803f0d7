"""Clang's other NVVM builtins. Only their names and their targets are checked."""

import os
from functools import cache

from cudabuiltins.isa.targets import Requirement, parse_arch, since

PREFIX = "__nvvm_"
_EVERY_TARGET = since(50, "4.2")
#: The toolkit's headers declare these as functions.
_FUNCTIONS = {
    f"{PREFIX}get_smem_pointer",
    *(f"{PREFIX}shfl_{way}_sync" for way in ("bfly", "down", "idx", "up")),
}


@cache
def other_builtins() -> dict[str, Requirement]:
    with open(os.path.join(os.path.dirname(__file__), "other_builtins.txt"), encoding="ascii") as file:
        _, *paragraphs = file.read().split("\n\n")
    table: dict[str, Requirement] = {}
    for paragraph in paragraphs:
        head, _, names = paragraph.partition("\n")
        version, *targets = head.split()
        arches = [parse_arch(target) for target in targets]
        requires = since(arches[0].number, version, frozenset(arches) if arches[0].suffix else None)
        table |= {PREFIX + name: requires for name in names.split()}
    return table


def gate_of(name: str) -> Requirement | None:
    """What one of these builtins needs of the target, unless every target has it."""
    requires = other_builtins().get(name) if name.startswith(PREFIX) else None
    return None if requires == _EVERY_TARGET else requires


def is_always_there(name: str) -> bool:
    return name in _FUNCTIONS or other_builtins().get(name) == _EVERY_TARGET
