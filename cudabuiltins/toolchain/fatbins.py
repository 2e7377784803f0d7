"""Gets the PTX out of a fatbin, which is how a program carries its kernels."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from cudabuiltins.isa.targets import Arch, parse_arch
from cudabuiltins.toolchain import tools

#: A fatbin starts with its magic number, a version, this size, and the size of the rest.
HEADER_SIZE = 16
MAGIC = b"\x50\xed\x55\xba"
_COMMENTS = re.compile(rb"(?:\s|//[^\n]*+)*+")
_TARGET = re.compile(rb"\.target\s+(\w+)")


def size_of_rest(header: bytes) -> int:
    return int.from_bytes(header[8:HEADER_SIZE], "little")


def wrapped(ptx: bytes) -> bytes:
    """As much of a fatbin as `modules_in` needs."""
    return MAGIC + bytes((1, 0, HEADER_SIZE, 0)) + (len(ptx) + 1).to_bytes(8, "little") + ptx + b"\0"


def modules_in(fatbin: bytes) -> dict[Arch, bytes]:
    """Its PTX for each target. What is compressed needs `cuobjdump`."""
    return by_target(list(_uncompressed(fatbin)) or _dumped(fatbin))


def by_target(texts: Iterable[bytes]) -> dict[Arch, bytes]:
    modules = {}
    for text in texts:
        target = _TARGET.search(text)
        with suppress(ValueError):
            modules[parse_arch(target[1].decode() if target else "")] = text
    return modules


def best_for(device: Arch, modules: dict[Arch, bytes]) -> bytes | None:
    """The module that a GPU would compile: the newest that it can run."""
    fitting = [arch for arch in modules if _runs_on(device, arch)]
    return modules[max(fitting)] if fitting else None


def _runs_on(device: Arch, built: Arch) -> bool:
    if built.suffix == "a":
        return built.number == device.number
    is_in_family = built.number // 10 == device.number // 10
    return built.number <= device.number and (is_in_family or not built.suffix)


def _uncompressed(fatbin: bytes) -> Iterator[bytes]:
    """Such a module stands between two zeros. Compressed ones may start with the same words, but not so."""
    for version in re.finditer(rb"\.version \d", fatbin):
        start = fatbin.rfind(b"\0", 0, version.start()) + 1
        if _COMMENTS.fullmatch(fatbin, start, version.start()):
            yield fatbin[start : fatbin.find(b"\0", start)]


def _dumped(fatbin: bytes) -> list[bytes]:
    if len(fatbin) <= HEADER_SIZE:
        return []
    with TemporaryDirectory() as scratch:
        path = os.path.join(scratch, "module.fatbin")
        Path(path).write_bytes(fatbin)
        listing = tools.run([tools.require("cuobjdump"), "-ptx", path])
    parts = re.split(r"(?m)^Fatbin \w+ code:$", listing)
    return [part[part.index(".version ") :].encode() for part in parts if ".version " in part]
