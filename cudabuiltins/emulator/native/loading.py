"""The compiled classes, for plain Python to use. In a checkout, an edit rebuilds them."""

import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

from cudabuiltins.emulator.native.sources import engine_name
from cudabuiltins.model.errors import Error

__all__ = [
    "Checks",
    "Cluster",
    "Grid",
    "History",
    "Inquiry",
    "Mbarrier",
    "Recording",
    "Region",
    "Stages",
    "Suspects",
    "Warp",
    "read_text",
    "run_rounds",
]


def _engine() -> ModuleType:
    name = f"{__package__}.{engine_name()}"
    if find_spec(name) is None:
        from importlib import invalidate_caches

        from cudabuiltins.emulator.native.building import build, c_compiler

        compiler = c_compiler()
        if not (compiler and find_spec("Cython")):
            raise Error(
                "the engine of `run` is not built; install a C compiler and Python's headers, then "
                "cudabuiltins again"
            )
        print("Building the engine of `run`.", file=sys.stderr)
        build(compiler)
        invalidate_caches()
    return import_module(name)


if TYPE_CHECKING:
    from cudabuiltins.emulator.checks.history import History
    from cudabuiltins.emulator.checks.inquiry import Inquiry
    from cudabuiltins.emulator.checks.listening import Checks
    from cudabuiltins.emulator.checks.recording import Recording
    from cudabuiltins.emulator.checks.stages import Stages
    from cudabuiltins.emulator.checks.suspects import Suspects
    from cudabuiltins.emulator.core.accesses import read_text
    from cudabuiltins.emulator.core.regions import Region
    from cudabuiltins.emulator.core.rounds import run_rounds
    from cudabuiltins.emulator.core.state import Cluster, Grid, Mbarrier, Warp
else:
    _compiled = _engine()
    globals().update({name: getattr(_compiled, name) for name in __all__})
