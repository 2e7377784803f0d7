"""Instructions of tensor cores and tensor maps. They are not checked, but count toward the lowest target.

Only opcodes are read, so what a mere operand needs, such as the scale of a `tcgen05.mma`, is not counted.
"""

import re
from functools import lru_cache

from cudabuiltins.isa.targets import ARCHES, DATA_CENTRE, Arch, Requirement, since

_HOPPER_ONLY = frozenset({Arch(90, "a")})
_WITH_SUFFIX = frozenset(arch for arch in ARCHES if arch.suffix)
#: A whole family's target, such as sm_100f, lacks what these have.
_DATA_CENTRE_CHIPS = frozenset(arch for arch in DATA_CENTRE if arch.suffix == "a")
_WITH_INT8 = frozenset({Arch(100, "a"), Arch(101, "a"), Arch(110, "a")})

#: How each family's opcodes start. The first that fits counts.
REQUIREMENTS = {
    "wgmma.mma_async.sp": since(90, "8.2", _HOPPER_ONLY),
    "wgmma.": since(90, "8.0", _HOPPER_ONLY),
    "tcgen05.ld.red": since(103, "8.8", DATA_CENTRE),
    "tcgen05.shift": since(100, "8.6", _DATA_CENTRE_CHIPS),
    "tcgen05.": since(100, "8.6", DATA_CENTRE),
    "tensormap.replace": since(90, "8.3", _WITH_SUFFIX),
    "tensormap.cp_fenceproxy": since(90, "8.3"),
    "setmaxnreg.": since(90, "8.0", _WITH_SUFFIX),
}
#: What some qualifiers need besides. Each pattern also fits the spelling of LLVM's intrinsics.
_QUALIFIERS = {
    r"\b(?:u8\.s8|s8\.u8)\b": since(90, "8.4", _HOPPER_ONLY),
    r"\bi8\b": since(100, "8.6", _WITH_INT8),
    r"\bscale_vec\b|\.sp\..*\bmxf4": since(100, "8.6", _DATA_CENTRE_CHIPS),
    r"\bmxf4nvf4\b": since(100, "8.7", DATA_CENTRE),
    r"\bblock(?:16|32)\b": since(100, "8.8", DATA_CENTRE),
    r"\bswizzle[._]atomicity\b": since(100, "8.6", _WITH_SUFFIX),
}
_OPCODE = re.compile(rf"(?<![\w.%$:])(?:{'|'.join(map(re.escape, REQUIREMENTS))})[\w.:]*")


@lru_cache(maxsize=1024)
def requirement_of(opcode: str) -> Requirement | None:
    """What an opcode needs of the target, if it is one of these instructions."""
    start = next((start for start in REQUIREMENTS if opcode.startswith(start)), None)
    if start is None:
        return None
    needs = REQUIREMENTS[start]
    for pattern, more in _QUALIFIERS.items():
        if re.search(pattern, opcode):
            needs = needs.joined(more)
    return needs


def requirements_in(ptx: str) -> frozenset[Requirement]:
    """What such instructions in some PTX, which has no comments, need of the target."""
    return frozenset(filter(None, map(requirement_of, _OPCODE.findall(ptx))))
