"""The emulator's times say nothing of a GPU's, so autotuning takes the first configuration that fits."""

from math import inf
from typing import Any

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError

from cudabuiltins.host.python.setting import session

#: Three quantiles of a time. Of equal ones, the autotuner takes the first.
_FITS, _PASSED_OVER = [1.0] * 3, [inf] * 3


def _launch_once(kernel_call: Any, **_: Any) -> list[float]:
    kernel_call()
    return _FITS


def _compile_until_one_fits(tuner: Any, *args: Any, config: Any, **meta: Any) -> list[float]:
    """`nargs` is another object for each call of the kernel."""
    if getattr(tuner, "_settled_for", None) is tuner.nargs:
        return _PASSED_OVER
    try:
        tuner.fn.run(*args, **meta | config.all_kwargs() | {"warmup": True})._init_handles()
    except (OutOfResources, CompileTimeAssertionFailure, PTXASError):
        return _PASSED_OVER
    tuner._settled_for = tuner.nargs
    return _FITS


def choose_without_timing() -> None:
    Autotuner.do_bench = staticmethod(_launch_once)
    # These choices must not reach the cache that a run on a GPU reads.
    Autotuner.check_disk_cache = lambda _tuner, _key, _configs, choose: bool(choose())
    if not session().all_configs:
        Autotuner._bench = _compile_until_one_fits
