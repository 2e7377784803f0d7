"""The state of one process's device."""

import os
import struct
from functools import cache, cached_property
from typing import Any

from cudabuiltins.emulator.device.memory import Device, address_of
from cudabuiltins.host.journal import Journal, Owner, journal_path
from cudabuiltins.host.launcher import Launcher
from cudabuiltins.host.runtime.api import Api, Record, library_folder
from cudabuiltins.host.runtime.binaries import Binaries
from cudabuiltins.host.runtime.connection import Connection
from cudabuiltins.host.runtime.handlers import Failure, NotModelled
from cudabuiltins.host.runtime.handles import Handles
from cudabuiltins.host.runtime.memory import FIRST_PRIVATE, Memory
from cudabuiltins.host.runtime.queues import Queues
from cudabuiltins.host.session import USUAL_ARCH, Session
from cudabuiltins.isa.chips import Chip, chip_of
from cudabuiltins.isa.targets import Arch
from cudabuiltins.model.results import Finding, Unanalysed
from cudabuiltins.model.source import Span
from cudabuiltins.rules.base import Diagnosis
from cudabuiltins.rules.runtime.failed_call import failed_call
from cudabuiltins.toolchain.symbols import places_of
from cudabuiltins.toolchain.toolkit import is_nvidia_header

_places_of = cache(places_of)


class Context:
    def __init__(self, session: Session, api: Api, host: Connection) -> None:
        self._session, self.api, self.host = session, api, host
        self.journal = Journal(host.journal or journal_path(session.folder))
        if not host.journal:
            self.journal.add(Owner(os.path.basename(host.program)))
        device = Device(FIRST_PRIVATE)
        self.launcher = Launcher(session, self.journal, device, address_of(FIRST_PRIVATE))
        self.memory = Memory(host, device, self.launcher.replays)
        self.binaries = Binaries(host, self.memory, lambda: self.arch)
        self.handles = Handles()
        self.queues = Queues(self.handles, host.wait_for_call)
        #: The thread that made the present call, and each thread's last error.
        self.thread = 0
        self.last_errors: dict[int, str] = {}
        #: The error of a launch, until the program waits for it. After a kernel's fault it then stays.
        self.pending_error = self.fatal_error = ""
        #: What kernels have printed. As on a GPU, it comes out when the program next waits or launches.
        self.output = b""
        #: What the program has set with `cudaDeviceSetLimit` and its kin.
        self.settings: dict[object, int] = {}

    @cached_property
    def arch(self) -> Arch:
        return self._session.arch or self.binaries.newest_target() or USUAL_ARCH

    @cached_property
    def chip(self) -> Chip:
        return chip_of(self.arch)

    def put(self, address: int, format: str, *values: Any) -> None:
        """Write a result where an argument points."""
        self.put_bytes(address, struct.pack(format, *values))

    def put_bytes(self, address: int, data: bytes) -> None:
        if not address:
            raise Failure("InvalidValue", "a pointer for a result is null")
        self.host.write(address, data)

    def record_at(self, address: int, kind: str) -> Record:
        if not address:
            raise Failure("InvalidValue", f"the pointer to its `{kind}` is null")
        return self.api.record(kind, self.host.read(address, self.api.records[kind].size))

    def print_output(self) -> None:
        if self.output:
            self.host.print(self.output)
            self.output = b""

    def synchronise(self) -> None:
        """All work is done already. This is where the program learns how that went."""
        self.host.wait_for_call()
        self.print_output()
        error, self.pending_error = self.pending_error, ""
        if error:
            self.fatal_error = "" if error == "NotSupported" else error
            raise Failure(error)

    def synchronise_device(self) -> None:
        """For the calls that wait for every stream."""
        self.queues.refuse_during_capture()
        self.synchronise()

    def note_failure(self, function: str, failure: Failure) -> None:
        if function.startswith(("cuda", "__cuda")) and failure.error != "NotReady":
            self.last_errors[self.thread] = failure.error
        if not failure.why:
            return
        if isinstance(failure, NotModelled):
            self.journal.add(Unanalysed(*self._place_of_call()[:2], failure.why, blocking=True))
        else:
            self.report(failed_call(function.lstrip("_"), f"cudaError{failure.error}", failure.why))

    def report(self, said: Diagnosis) -> None:
        self.journal.add(Finding(said.rule, said.severity, said.message, said.help, *self._place_of_call()))

    def _place_of_call(self) -> Span:
        return self.call_site() or Span(self.host.program, 1, 1)

    def call_site(self) -> Span | None:
        """The user's line that made the present call, if the program has a line table."""
        is_kernels_stub = False
        for file, offset in self.host.callers():
            for place in () if self.is_stand_in(file) else _places_of(file, offset):
                if _is_the_users(place.file) and not is_kernels_stub:
                    return place
                # nvcc's generated code is called by a function that has the kernel's own line.
                is_kernels_stub = place.file.endswith(".stub.c")
        return None

    def is_stand_in(self, file: str) -> bool:
        return os.path.dirname(file) == library_folder(self._session.folder)


def _is_the_users(path: str) -> bool:
    """nvcc's generated files are gone by now."""
    return os.path.isfile(path) and not ("/include/c++/" in path or is_nvidia_header(path))
