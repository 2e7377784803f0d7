"""GPU architectures, PTX versions, and what an operation requires of them."""

import re
from typing import NamedTuple


class PtxVersion(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"

    @property
    def feature(self) -> str:
        """The name that Clang and LLVM give this version."""
        return f"+ptx{self.major}{self.minor}"


class Arch(NamedTuple):
    number: int
    suffix: str = ""  # "a": this chip only; "f": this chip's family

    def __str__(self) -> str:
        return f"sm_{self.number}{self.suffix}"


_LAST_MINOR = {1: 5, 2: 3, 3: 2, 4: 3, 5: 1, 6: 5, 7: 8, 8: 8, 9: 5}
PTX_VERSIONS = tuple(
    PtxVersion(major, minor) for major, last in _LAST_MINOR.items() for minor in range(last + 1)
)
NEWEST_PTX = PTX_VERSIONS[-1]

_INTRODUCED = {
    (4, 0): "50",
    (4, 1): "52",
    (4, 2): "53",
    (5, 0): "60 61 62",
    (6, 0): "70",
    (6, 1): "72",
    (6, 3): "75",
    (7, 0): "80",
    (7, 1): "86",
    (7, 4): "87",
    (7, 8): "89 90",
    (8, 0): "90a",
    (8, 6): "100 100a 101 101a",
    (8, 7): "120 120a",
    (8, 8): "100f 101f 103 103a 103f 120f 121 121a 121f",
    (9, 0): "88 110 110a 110f",
    (9, 4): "107 107a 107f",
}

#: Every known architecture, with the oldest PTX version that can name it.
ARCHES = dict(
    sorted(
        (Arch(int(name.rstrip("af")), name.lstrip("0123456789")), PtxVersion(*version))
        for version, names in _INTRODUCED.items()
        for name in names.split()
    )
)
NEWEST_ARCH = max(ARCHES)


def parse_arch(text: str) -> Arch:
    """Read `sm_80`, `compute_90a` or `80`. Any number past the newest known one is accepted."""
    match = re.fullmatch(r"(?:sm_?|compute_)?([0-9]{2,4})([af]?)", text.strip().lower())
    if match:
        arch = Arch(int(match[1]), match[2])
        if arch in ARCHES or arch.number > NEWEST_ARCH.number:
            return arch
    raise ValueError(f"unknown architecture '{text}'; the known ones are {', '.join(map(str, ARCHES))}")


def parse_ptx_version(text: str) -> PtxVersion:
    """Read `7.0`, `70` or `+ptx70`. Any version past the newest known one is accepted."""
    match = re.fullmatch(r"(?:\+?ptx)?([0-9]{1,2})\.?([0-9])", text.strip().lower())
    if match:
        version = PtxVersion(int(match[1]), int(match[2]))
        if version in PTX_VERSIONS or version > NEWEST_PTX:
            return version
    raise ValueError(f"unknown PTX version '{text}'; write one such as 7.0 or {NEWEST_PTX}")


def oldest_ptx(arch: Arch) -> PtxVersion:
    return ARCHES.get(arch) or ARCHES[NEWEST_ARCH]


class Target(NamedTuple):
    """What a file is compiled for. With no `arch`, nothing is gated on the architecture."""

    arch: Arch | None = None
    ptx: PtxVersion = NEWEST_PTX


class Requirement(NamedTuple):
    """Availability is not one scale: `only` narrows "`sm` and later" to a set of architectures."""

    sm: int
    ptx: PtxVersion
    only: frozenset[Arch] | None = None
    #: For one that joins several: the highest of their lowest architectures, where that is not its own.
    highest_part: Arch | None = None

    def admits(self, arch: Arch) -> bool:
        if arch.number > NEWEST_ARCH.number:
            return True
        return arch.number >= self.sm and (self.only is None or arch in self.only)

    def met_by(self, target: Target) -> bool:
        if target.arch is None:
            return target.ptx >= self.ptx
        return self.admits(target.arch) and target.ptx >= max(self.ptx, oldest_ptx(target.arch))

    def joined(self, other: "Requirement") -> "Requirement":
        """The requirement of code that has both. It may admit no architecture."""
        sm, ptx = max(self.sm, other.sm), max(self.ptx, other.ptx)
        sets = [only for only in (self.only, other.only) if only is not None]
        if not sets:
            return Requirement(sm, ptx)
        both = Requirement(sm, ptx, frozenset.intersection(*sets))
        highest = max(each.highest_part or each.lowest[0] for each in (self, other))
        return both if highest == both._first_admitted else both._replace(highest_part=highest)

    @property
    def _first_admitted(self) -> Arch | None:
        return next((arch for arch in ARCHES if self.admits(arch)), None)

    @property
    def lowest(self) -> tuple[Arch, PtxVersion]:
        """The lowest target that meets it. Where none meets all its parts, the highest that a part needs."""
        arch = self._first_admitted or self.highest_part or NEWEST_ARCH
        return arch, max(self.ptx, ARCHES[arch])

    @property
    def arches(self) -> str:
        """The architectures that it admits, in words."""
        if self.only is None:
            return f"sm_{self.sm} or later"
        if self._first_admitted is None:
            return "features that no one architecture has"
        return "one of " + ", ".join(str(arch) for arch in ARCHES if self.admits(arch))

    def __str__(self) -> str:
        return f"{self.arches}, and PTX {self.ptx} or later"


def since(sm: int, ptx: str, only: frozenset[Arch] | None = None) -> Requirement:
    return Requirement(sm, parse_ptx_version(ptx), only)


#: Ampere brought `cp.async` and mbarriers, and Hopper bulk copies.
AMPERE = since(80, "7.0")
HOPPER = since(90, "8.0")
CLUSTERS = since(90, "7.8")
#: Some features are in the `a` and `f` targets of the data-centre chips only.
DATA_CENTRE = frozenset(arch for arch in ARCHES if arch.suffix and 100 <= arch.number <= 110)
SM_107 = since(107, "9.4", frozenset({Arch(107, "a"), Arch(107, "f")}))
