"""Streams, events and graphs. Work is done as soon as it is queued, unless its stream is being captured."""

from collections.abc import Callable
from dataclasses import dataclass, field

from cudabuiltins.host.runtime.handlers import Failure
from cudabuiltins.host.runtime.handles import Handles

Work = Callable[[], None]
#: The null stream, `cudaStreamLegacy` and `cudaStreamPerThread`.
_DEFAULT_STREAMS = (0, 1, 2)


@dataclass(eq=False)
class Graph:
    #: Each node comes after those that it depends on.
    nodes: list[Work] = field(default_factory=list)
    is_of_blocking_stream: bool = False
    #: Whether a call that is forbidden during a capture has spoilt it.
    is_invalid: bool = False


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
    def __init__(self, handles: Handles, wait_for_callback: Work) -> None:
        self._handles, self._wait_for_callback = handles, wait_for_callback
        handles.things |= {handle: Stream() for handle in _DEFAULT_STREAMS}
        #: The captures in progress that forbid all threads the calls which wait for the whole device.
        self.global_captures: set[Graph] = set()

    def submit(self, handle: int, work: Work) -> None:
        graph = self._handles.get(handle, Stream).capture
        if graph:
            graph.nodes.append(work)
        else:
            self._wait_for_callback()
            work()

    def refuse_during_capture(self) -> None:
        for graph in self.global_captures:
            graph.is_invalid = True
        if self.global_captures:
            raise Failure("StreamCaptureUnsupported", "it is forbidden while a stream is being captured")

    def end_capture(self, graph: Graph) -> None:
        self.global_captures.discard(graph)
        for thing in self._handles.things.values():
            if isinstance(thing, Stream | Event) and thing.capture is graph:
                thing.capture = None
