"""Streams, events and graphs. Work is done as soon as it is queued, unless its stream is being captured."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count
from typing import TypeVar

from cudabuiltins.host.runtime.handlers import Failure

Work = Callable[[], None]
T = TypeVar("T")
#: The null stream, `cudaStreamLegacy` and `cudaStreamPerThread`.
_DEFAULT_STREAMS = (0, 1, 2)


@dataclass(eq=False)
class Graph:
    #: Each node comes after those that it depends on.
    nodes: list[Work] = field(default_factory=list)


@dataclass
class Stream:
    flags: int = 0
    priority: int = 0
    capture: Graph | None = None


@dataclass
class Event:
    is_timed: bool
    time: float | None = None
    #: The graph that was being captured where it was last recorded.
    capture: Graph | None = None


class Queues:
    def __init__(self) -> None:
        self._objects: dict[int, object] = {handle: Stream() for handle in _DEFAULT_STREAMS}
        self._handles = count(0x10000, 0x10)

    def add(self, thing: object) -> int:
        handle = next(self._handles)
        self._objects[handle] = thing
        return handle

    def get(self, handle: int, kind: type[T]) -> T:
        thing = self._objects.get(handle)
        if not isinstance(thing, kind):
            name = kind.__name__.lower()
            raise Failure("InvalidResourceHandle", f"its {name} was never made, or has been destroyed")
        return thing

    def remove(self, handle: int, kind: type) -> None:
        self.get(-1 if handle in _DEFAULT_STREAMS else handle, kind)
        del self._objects[handle]

    def submit(self, handle: int, work: Work) -> None:
        graph = self.get(handle, Stream).capture
        if graph:
            graph.nodes.append(work)
        else:
            work()

    def end_capture(self, graph: Graph) -> None:
        for thing in self._objects.values():
            if isinstance(thing, Stream | Event) and thing.capture is graph:
                thing.capture = None
