"""The one GPU of a Python process."""

import ctypes
import os
import sys
import threading
from functools import cache
from typing import Any

import numpy as np

from cudabuiltins.emulator.device.memory import Device
from cudabuiltins.emulator.launch import Launch
from cudabuiltins.emulator.native.loading import Region
from cudabuiltins.host.journal import JOURNAL_VARIABLE, Journal, Owner, journal_path
from cudabuiltins.host.kernels import Kernel
from cudabuiltins.host.launcher import Launcher, Result
from cudabuiltins.host.python.setting import arch, session
from cudabuiltins.model.results import Unanalysed


class _Mapping:
    """A storage's buffer, for as long as the storage holds this."""

    def __init__(self, region: Region, extent: tuple[int, int], ended: list[Region]) -> None:
        self.region, self.extent, self._ended = region, extent, ended

    def __del__(self) -> None:
        self._ended.append(self.region)  # This may happen in the middle of a launch.


class Gpu:
    def __init__(self) -> None:
        given, path = session(), os.environ.get(JOURNAL_VARIABLE)
        if "PYTEST_XDIST_WORKER" in os.environ:  # Those workers fill the cores.
            given = given._replace(jobs=given.jobs or 1)
        self.journal = Journal(path or journal_path(given.folder))
        if not path:
            self.journal.add(Owner(os.path.basename(sys.argv[0]) or "python"))
        self.device = Device()
        self._launcher = Launcher(given, self.journal, self.device)
        self._ended: list[Region] = []
        self._lock = threading.RLock()

    def buffer_of(self, storage: Any) -> Region:
        """Kernels work on a storage's own bytes. Its address is far from all others, so overruns show."""
        start, size = extent = storage.data_ptr(), storage.nbytes()
        with self._lock:
            mapping: _Mapping | None = getattr(storage, "_cudabuiltins_mapping", None)
            if mapping is None or mapping.extent != extent:
                self._free_ended()
                content = np.frombuffer((ctypes.c_ubyte * size).from_address(start), np.uint8)
                mapping = _Mapping(self.device.allocate("a tensor", content), extent, self._ended)
                storage._cudabuiltins_mapping = mapping
        return mapping.region

    def _free_ended(self) -> None:
        while self._ended:
            self.device.free(self._ended.pop())

    def launch(self, kernel: Kernel, launch: Launch, parameters: bytes) -> None:
        """A launch that does not reach its end raises an error, as the next wait would on a GPU."""
        with self._lock:
            self._free_ended()
            refused = self._launcher.refuse(kernel, launch, arch())
            result = Result(refused.entry) if refused else self._launcher.launch(kernel, launch, parameters)
        entry, output = result.entry, result.output
        if output:
            sys.stdout.flush()
            with open(1, "wb", closefd=False) as stream:
                stream.write(output)
        if entry.halt:
            raise RuntimeError(f"CUDA error: {entry.halt.message}")
        if entry.gap:
            raise NotImplementedError(f"cudabuiltins cannot run `{kernel.name}`: {entry.gap.reason}")

    def not_modelled(self, what: str) -> NotImplementedError:
        """Make the run incomplete, at the user's line that led here."""
        frame: Any = sys._getframe()
        while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
            frame = frame.f_back
        reason = f"{what} is not modelled"
        place = os.path.abspath(frame.f_code.co_filename), frame.f_lineno
        self.journal.add(Unanalysed(*place, reason, blocking=True))
        return NotImplementedError(f"{reason} by cudabuiltins")


_LIBRARIES = ("cudabuiltins", "torch", "triton", "contextlib")


@cache
def gpu() -> Gpu:
    return Gpu()
