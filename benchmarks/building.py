"""Builds programs on the headers of CUTLASS and FlashInfer. They are kept under build/, as that is slow."""

import hashlib
import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from measure import CUDABUILTINS, ROOT, toolkit
from wheels import CURAND, CUTLASS, FLASHINFER

SOURCE = CUTLASS.unpacked() / "cutlass_library/source"
FOLDERS = (
    SOURCE / "include",
    SOURCE / "tools/util/include",
    FLASHINFER.unpacked() / "flashinfer/data/include",
    SOURCE / "examples/common",
    CURAND.unpacked() / "nvidia/cu13/include",
)


def built(
    name: str, source: Path, arch: str, flags: Sequence[str] = (), changed: Mapping[Path, str] = {}
) -> Path:
    """`changed` has the texts that take the places of some headers, or of the source."""
    own = [
        each.read_text()
        for each in (source, *sorted(source.parent.glob("*.h")))
        if not each.is_relative_to(SOURCE)
    ]
    digest = hashlib.sha256("".join([*changed.values(), *own, *flags]).encode()).hexdigest()
    folder = ROOT.joinpath("build/planted", f"{name}-{digest[:12]}").resolve()
    if (folder / "program").exists():
        return folder / "program"
    copies = {each: folder / (each.as_posix().partition("/include/")[2] or each.name) for each in changed}
    folder.mkdir(parents=True, exist_ok=True)
    for original, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(changed[original])
    usual = (
        f"-std=c++17 -w --expt-relaxed-constexpr -lineinfo -gencode arch=compute_{arch},code=compute_{arch}"
    )
    folders = [f"-I{each}" for each in (folder, *FOLDERS, *(each.parent for each in changed))]
    runtime = ["--cudart=none", "--cudadevrt=none", f"-L{toolkit() / 'lib'}", "-l:libcudart.so.13"]
    files = [copies.get(source, source), "-o", folder / "program"]
    subprocess.run([toolkit() / "bin/nvcc", *usual.split(), *flags, *folders, *files, *runtime], check=True)
    return folder / "program"


def run_command(program: Path, arguments: str) -> list[str | Path]:
    return [CUDABUILTINS, "run", "--format=json", "--", program, *arguments.split()]


def report_of(program: Path, arguments: str) -> dict[str, Any]:
    done = subprocess.run(run_command(program, arguments), capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def alarms_in(report: dict[str, Any]) -> list[dict[str, Any]]:
    return [each for each in report["findings"] if each["severity"] != "note"]
