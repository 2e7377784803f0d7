"""Instructions of tensor cores and tensor maps. They are not checked, but count toward the lowest target."""

import re

from cudabuiltins.isa.targets import ARCHES, DATA_CENTRE, Arch, Requirement, since

_HOPPER_ONLY = frozenset({Arch(90, "a")})
_WITH_SUFFIX = frozenset(arch for arch in ARCHES if arch.suffix)

#: How each family's opcodes start. The first that fits counts.
REQUIREMENTS = {
    "wgmma.mma_async.sp": since(90, "8.2", _HOPPER_ONLY),
    "wgmma.": since(90, "8.0", _HOPPER_ONLY),
    "tcgen05.": since(100, "8.6", DATA_CENTRE),
    "tensormap.replace": since(90, "8.3", _WITH_SUFFIX),
    "tensormap.cp_fenceproxy": since(90, "8.3"),
    "setmaxnreg.": since(90, "8.0", _WITH_SUFFIX),
}
_OPCODE = re.compile(rf"(?<![\w.%$:])(?:{'|'.join(map(re.escape, REQUIREMENTS))})")


def requirements_in(ptx: str) -> frozenset[Requirement]:
    """What such instructions in some PTX, which has no comments, need of the target."""
    return frozenset(REQUIREMENTS[start] for start in _OPCODE.findall(ptx))
