"""The target that a module of LLVM IR or MLIR names in its attributes."""

import re

from cudabuiltins.isa.targets import NEWEST_PTX, Target, parse_arch, parse_ptx_version


def stated_target(attributes: str) -> Target:
    """The first architecture and the newest PTX version that the text names."""
    name = re.search(r"sm_\d+[af]?", attributes)
    try:
        arch = parse_arch(name[0]) if name else None
        versions = [parse_ptx_version(feature) for feature in re.findall(r"\+ptx\d\d", attributes)]
    except ValueError:
        return Target()
    return Target(arch, max(versions, default=NEWEST_PTX))
