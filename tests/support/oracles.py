"""The real compilers that tests compare with. A missing one skips a test, except in CI."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest


def required(found, name):
    if not found:
        (pytest.fail if os.environ.get("REQUIRE_ORACLES") else pytest.skip)(f"{name} is not installed")
    return found


def toolkit():
    """The CUDA toolkit of NVIDIA's wheels."""
    spec = find_spec("nvidia")
    roots = [Path(folder, "cu13") for folder in (spec.submodule_search_locations if spec else ())]
    return required(next((root for root in roots if (root / "bin/ptxas").exists()), None), "ptxas")


def program(tool):
    return toolkit() / "bin" / tool if tool in ("ptxas", "nvcc") else required(shutil.which(tool), tool)


def run(tool, *arguments, text=None):
    command = [program(tool), *map(str, arguments)]
    return subprocess.run(command, input=text, capture_output=True, text=True, timeout=300)


def succeed(tool, *arguments, text=None):
    result = run(tool, *arguments, text=text)
    assert result.returncode == 0, result.stderr[:3000]
    return result.stdout


def clang(path, *arguments, arch="sm_80", ptx="7.0", host=False):
    """One pass of Clang's front end, with no toolkit."""
    gpu, cpu = "nvptx64-nvidia-cuda", "x86_64-unknown-linux-gnu"
    target = ["-target-cpu", arch, "-target-feature", "+ptx" + ptx.replace(".", "")]
    if str(path).endswith(".c"):
        side = ["-triple", gpu, *target, "-x", "c"]
    elif host:
        side = ["-triple", cpu, "-aux-triple", gpu, "-x", "cuda", "-std=gnu++20"]
    else:
        side = ["-triple", gpu, "-aux-triple", cpu, "-fcuda-is-device", *target, "-x", "cuda", "-std=gnu++20"]
    return run("clang-22", "-cc1", *side, "-ferror-limit", "0", *arguments, path)


def clang_to_ptx(path, folder, arch="sm_80", *more):
    """Compile a file as its author would, with the toolkit's headers."""
    (folder / "curand_mtgp32_kernel.h").touch()  # Clang's wrapper wants it, and the wheels leave it out.
    flags = ["--cuda-device-only", f"--cuda-gpu-arch={arch}", f"--cuda-path={toolkit()}", "-nocudalib"]
    flags += ["--cuda-feature=+ptx88", f"-I{folder}", f"-I{toolkit()}/include/cccl", "-std=c++20", "-w"]
    flags += ["-Xclang", "-target-sdk-version=12.9"]
    return succeed("clang-22", "-xcuda", *flags, *more, "-O2", "-S", "-o", "-", path)


def ptxas(text, folder, arch="sm_80"):
    (folder / "module.ptx").write_text(text)
    return run("ptxas", f"-arch={arch}", "-c", "-o", folder / "module.o", folder / "module.ptx")


def launchable_ptx(path, folder):
    """Compile a kernel once, for the target in its header, and keep its launch comments."""
    text, compiled = path.read_text(), folder / f"{path.stem}.ptx"
    arch = re.search(r"// arch: (\w+)", text)[1]
    succeed("nvcc", "-ptx", "-w", "-std=c++20", f"-arch={arch}", "-o", compiled, path)
    compiled.write_text("".join(re.findall(r"(?m)^// (?:launch|args):.*\n", text)) + compiled.read_text())
    return compiled


def cutlass(folder):
    """Download CUTLASS's sources into a folder, and return their top."""
    pip = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "-q",
        "--no-deps",
        "-d",
        folder,
        "nvidia-cutlass==4.2.0.0",
    ]
    required(subprocess.run(pip, capture_output=True).returncode == 0, "nvidia-cutlass")
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder, [name for name in wheel.namelist() if "/source/" in name])
    return folder / "cutlass_library/source"
