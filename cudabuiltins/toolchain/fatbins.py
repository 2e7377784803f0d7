"""Gets the PTX out of a fatbin, which is how a program carries its kernels."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from cudabuiltins.isa.targets import Arch, parse_arch
from cudabuiltins.toolchain import tools

#: A fatbin starts with its magic number, a version, this size, and the size of the rest.
HEADER_SIZE = 16
MAGIC = b"\x50\xed\x55\xba"
_PLAIN_MODULE = re.compile(rb"(?:\s|//[^\n]*+)*+\.version [\d.]+\s+\.target \w+[^\0-\x08\x0e-\x1f]*\Z")
_TARGET = re.compile(rb"\.target\s+(\w+)")


def size_of_rest(header: bytes) -> int:
    return int.from_bytes(header[8:HEADER_SIZE], "little")


def wrapped(ptx: bytes) -> bytes:
    """As much of a fatbin as `modules_in` needs."""
    return MAGIC + bytes((1, 0, HEADER_SIZE, 0)) + (len(ptx) + 1).to_bytes(8, "little") + ptx + b"\0"


def modules_in(fatbin: bytes) -> dict[Arch, bytes]:
    """Its PTX for each target. What is compressed needs `cuobjdump`."""
    return by_target(_uncompressed(fatbin) or _dumped(fatbin))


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


def _uncompressed(fatbin: bytes) -> list[bytes]:
    """Our own builds end with their one module, as plain text between zeros."""
    before, _, text = fatbin.rstrip(b"\0").rpartition(b"\0")
    return [text] if _PLAIN_MODULE.match(text) and b".version " not in before else []


def _dumped(fatbin: bytes) -> list[bytes]:
    if len(fatbin) <= HEADER_SIZE:
        return []
    with TemporaryDirectory() as scratch:
        path = os.path.join(scratch, "module.fatbin")
        Path(path).write_bytes(fatbin)
        listing = tools.run([tools.require("cuobjdump"), "-ptx", path])
    parts = re.split(r"(?m)^Fatbin \w+ code:$", listing)
    return [part[part.index(".version ") :].encode() for part in parts if ".version " in part]
