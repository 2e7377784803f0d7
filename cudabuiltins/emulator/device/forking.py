"""Runs the later blocks of a launch in other processes, on speculation.

Each process has its own copy of memory. Their results are taken only if no two touched a word that either
wrote, in which case the order of blocks makes no difference. Otherwise the first process runs those blocks
itself. So a result never depends on the number of processes.
"""

import os
import pickle
import signal
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from cudabuiltins.emulator.device.memory import Array, Device, content_of
from cudabuiltins.emulator.native.loading import Region
from cudabuiltins.emulator.operations import COPIED_FROM, COPIED_TO, LOADED, STORED


class Trace(NamedTuple):
    """The words of a buffer that a process accessed and those that it wrote, as bitmaps."""

    accessed: Array
    written: Array | None


#: Each buffer's, by its address.
Traces = dict[int, Trace]


def _bitmap(region: Region, ways: tuple[int, ...]) -> Array | None:
    footprint: Any = region.watch
    used = [np.frombuffer(footprint.bitmap(way), np.uint8) for way in ways if footprint.ways >> way & 1]
    return np.bitwise_or.reduce(used) if used else None


def traces_of(device: Device) -> Traces:
    traces, writes = {}, (STORED, COPIED_TO)
    for region in device.touched:
        if region.watch and (accessed := _bitmap(region, (LOADED, COPIED_FROM, *writes))) is not None:
            traces[region.base] = Trace(accessed, _bitmap(region, writes))
    return traces


def are_independent(first: Traces, second: Traces) -> bool:
    both = ((first[address], second[address]) for address in first.keys() & second.keys())
    pairs = (pair for a, b in both for pair in ((a.written, b.accessed), (b.written, a.accessed)))
    return not any(written is not None and (written & accessed).any() for written, accessed in pairs)


def _written(device: Device, traces: Traces) -> Iterator[tuple[Region, Array]]:
    for address, trace in traces.items():
        if trace.written is not None and (region := device.buffer_at(address)):
            yield region, trace.written


def _span(region: Region, written: Array) -> slice:
    """The bytes from the first to the last that a bitmap names."""
    places = written != 0
    return slice(32 * int(places.argmax()), min(32 * (len(places) - int(places[::-1].argmax())), region.size))


def contents_of(device: Device, traces: Traces) -> list[Array]:
    return [content_of(region)[_span(region, written)] for region, written in _written(device, traces)]


def take_over(device: Device, traces: Traces, contents: list[Array]) -> None:
    """Copy what another process wrote."""
    for (region, written), content in zip(_written(device, traces), contents, strict=True):
        span, array = _span(region, written), content_of(region)
        region.preserve(span.start, span.stop)
        bitmap = written[span.start // 32 : (span.stop + 31) // 32]
        if bitmap.min() == 255:
            array[span] = content
        else:
            is_written = np.unpackbits(bitmap, bitorder="little").view(bool).repeat(4)
            np.copyto(array[span], content, where=is_written[: len(content)])


class Fork:
    """A process that works out one result, from the state that this one has now."""

    def __init__(self, work: Callable[[], object]) -> None:
        reading, writing = os.pipe()
        with warnings.catch_warnings():  # The progress bar's thread holds nothing that the work needs.
            warnings.simplefilter("ignore", DeprecationWarning)
            self._pid = os.fork()
        if not self._pid:
            try:
                os.close(reading)
                with open(writing, "wb") as pipe:
                    pickle.dump(work(), pipe, pickle.HIGHEST_PROTOCOL)
            finally:
                os._exit(0)
        os.close(writing)
        self._pipe = open(reading, "rb")  # noqa: SIM115

    def result(self) -> Any:
        """None if the work failed. The first process then meets the same failure in its own time."""
        with suppress(EOFError, pickle.UnpicklingError):
            return pickle.load(self._pipe)
        return None

    def close(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)
        self._pipe.close()
