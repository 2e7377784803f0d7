"""Compiles the engine, with Cython and the C compiler that Python was built with."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from cudabuiltins.emulator.native.joining import joined_source
from cudabuiltins.emulator.native.sources import FOLDER, engine_name

_DIRECTIVES = {
    **dict.fromkeys(("infer_types", "cdivision"), True),
    **dict.fromkeys(("boundscheck", "wraparound", "binding", "auto_pickle"), False),
}
#: A fused product and sum would round once where PTX rounds twice.
_FLAGS = ["-O2", "-ftree-vectorize", "-fPIC", "-w", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off"]


def c_compiler() -> list[str] | None:
    """The command that builds an extension, if this machine has it and Python's headers."""
    command = shlex.split(sysconfig.get_config_var("LDSHARED") or "")
    if not (command and Path(sysconfig.get_path("include"), "Python.h").exists()):
        return None
    named = shlex.split(os.environ.get("CC", "")) or command[:1]
    return [*named, *command[1:]] if shutil.which(named[0]) else None


def build(compiler: list[str]) -> Path:
    """Put the engine of the present sources beside this file, in place of any older one."""
    suffix = sysconfig.get_config_var("EXT_SUFFIX")
    engine = FOLDER / f"{engine_name()}{suffix}"
    if engine.exists():
        return engine
    with TemporaryDirectory(prefix=".building", dir=FOLDER) as scratch:
        source, built = Path(scratch, f"{engine_name()}.py"), Path(scratch, engine.name)
        source.write_text(joined_source(), encoding="utf-8")
        cython = [sys.executable, "-m", "cython", "-3", "--module-name", source.stem]
        cython += (f"-X{name}={value}" for name, value in _DIRECTIVES.items())
        subprocess.run([*cython, f"-I{FOLDER}", source], check=True)
        flags = [*_FLAGS, f"-I{FOLDER}", f"-I{sysconfig.get_path('include')}"]
        if platform.machine() == "x86_64":  # NumPy needs as much.
            flags += ["-msse4.2", "-mpopcnt"]
        subprocess.run([*compiler, *flags, source.with_suffix(".c"), "-o", built, "-lm"], check=True)
        for older in set(FOLDER.glob(f"engine_*{suffix}")) - {engine}:
            older.unlink(missing_ok=True)
        built.replace(engine)
    return engine
