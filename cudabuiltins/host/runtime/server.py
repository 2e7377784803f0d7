"""Answers the calls of one process, until it ends."""

import re
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from cudabuiltins.emulator.stops import Unsupported
from cudabuiltins.host.runtime.api import Api, Function, library_folder
from cudabuiltins.host.runtime.calls import (
    allocations,
    copies,
    devices,
    driver,
    functions,
    graphs,
    registration,
    streams,
    tensor_maps,
)
from cudabuiltins.host.runtime.connection import Connection
from cudabuiltins.host.runtime.context import Context
from cudabuiltins.host.runtime.handlers import HANDLERS, Failure, Handler, NotModelled
from cudabuiltins.host.session import Session

#: Importing a module registers its handlers.
_FAMILIES = (allocations, copies, devices, driver, functions, graphs, registration, streams, tensor_maps)


class _Served(NamedTuple):
    name: str
    unpack: Callable[[bytes], tuple[Any, ...]]
    handler: Handler | None
    has_result: bool


def serve(folder: str, link: socket.socket) -> None:
    with suppress(ConnectionError):
        host = Connection(link)
        context = Context(Session.load(folder), Api.load(library_folder(folder)), host)
        while True:
            number, context.thread, arguments = host.next_call()
            served = _served(context.api.functions[number])
            result = _result_of(context, served, served.unpack(arguments))
            if served.has_result:
                host.finish_call(result)


@cache
def _served(function: Function) -> _Served:
    """A later version of a function has the same handler."""
    name = re.sub(r"_v\d+$", "", function.name)
    return _Served(name, struct.Struct(function.format).unpack_from, HANDLERS.get(name), function.has_result)


def _result_of(context: Context, served: _Served, arguments: tuple[Any, ...]) -> int:
    try:
        if served.handler is None:
            raise NotModelled(f"`{served.name}` is not modelled")
        if served.handler.needs_device and context.fatal_error:
            raise Failure(context.fatal_error)
        return served.handler.function(context, *arguments) or 0
    except Failure as error:
        failure = error
    except Unsupported as reason:
        failure = NotModelled(str(reason))
    except MemoryError:
        failure = NotModelled("this machine has run out of memory", "MemoryAllocation")
    context.note_failure(served.name, failure)
    return context.api.error(failure.error)
