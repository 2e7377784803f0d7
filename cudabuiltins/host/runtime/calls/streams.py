"""Streams and events."""

import time
from functools import partial

from cudabuiltins.host.runtime.context import Context
from cudabuiltins.host.runtime.handlers import Failure, serves
from cudabuiltins.host.runtime.queues import Event, Stream

#: `cudaEventDisableTiming`.
_UNTIMED = 2


@serves("cudaStreamCreate cudaStreamCreateWithFlags cudaStreamCreateWithPriority")
@serves("cuStreamCreate cuStreamCreateWithPriority")
def make_stream(c: Context, result: int, flags: int = 0, priority: int = 0) -> None:
    c.put(result, "Q", c.handles.add(Stream(flags, priority)))


@serves("cudaStreamDestroy cuStreamDestroy")
def destroy_stream(c: Context, stream: int) -> None:
    c.handles.remove(stream, Stream)


@serves("cudaStreamGetFlags cuStreamGetFlags")
def stream_flags(c: Context, stream: int, result: int) -> None:
    c.put(result, "I", c.handles.get(stream, Stream).flags)


@serves("cudaStreamGetPriority cuStreamGetPriority")
def stream_priority(c: Context, stream: int, result: int) -> None:
    c.put(result, "i", c.handles.get(stream, Stream).priority)


@serves("cudaStreamGetId cuStreamGetId")
def stream_number(c: Context, stream: int, result: int) -> None:
    c.handles.get(stream, Stream)
    c.put(result, "Q", stream)


@serves("cudaStreamGetDevice cuStreamGetDevice")
def stream_device(c: Context, stream: int, result: int) -> None:
    c.handles.get(stream, Stream)
    c.put(result, "i", 0)


@serves("cudaStreamSetAttribute")
def stream_hint(c: Context, stream: int, *_: int) -> None:
    """A stream's attributes bear only on speed."""
    c.handles.get(stream, Stream)


@serves("cudaStreamSynchronize cudaStreamQuery cuStreamSynchronize cuStreamQuery")
def wait_for_stream(c: Context, stream: int) -> None:
    if c.handles.get(stream, Stream).capture:
        raise Failure("StreamCaptureUnsupported", "its stream is being captured")
    c.synchronise()


@serves("cudaStreamWaitEvent cuStreamWaitEvent")
def wait_in_stream(c: Context, stream: int, event: int, _flags: int) -> None:
    """A stream that waits for a captured event joins that capture."""
    waiting = c.handles.get(stream, Stream)
    waiting.capture = c.handles.get(event, Event).capture or waiting.capture


@serves("cudaLaunchHostFunc cuLaunchHostFunc")
def call_in_stream(c: Context, stream: int, function: int, data: int, *_: int) -> None:
    c.queues.submit(stream, partial(c.host.call, function, data))


@serves("cudaStreamAddCallback cuStreamAddCallback")
def call_back(c: Context, stream: int, function: int, data: int, _flags: int) -> None:
    status = c.api.error(c.pending_error) if c.pending_error else 0
    c.queues.submit(stream, partial(c.host.call, function, stream, status, data))


@serves("cudaEventCreate cudaEventCreateWithFlags cuEventCreate")
def make_event(c: Context, result: int, flags: int = 0) -> None:
    c.put(result, "Q", c.handles.add(Event(is_timed=not flags & _UNTIMED)))


@serves("cudaEventDestroy cuEventDestroy")
def destroy_event(c: Context, event: int) -> None:
    c.handles.remove(event, Event)


@serves("cudaEventRecord cudaEventRecordWithFlags cuEventRecord cuEventRecordWithFlags")
def record(c: Context, handle: int, stream: int, *_flags: int) -> None:
    event = c.handles.get(handle, Event)
    event.capture = c.handles.get(stream, Stream).capture

    def note_time() -> None:
        event.time = time.perf_counter()

    c.queues.submit(stream, note_time)


@serves("cudaEventSynchronize cudaEventQuery cuEventSynchronize cuEventQuery")
def wait_for_event(c: Context, event: int) -> None:
    c.handles.get(event, Event)
    c.synchronise()


@serves("cudaEventElapsedTime cuEventElapsedTime")
def elapsed(c: Context, result: int, *handles: int) -> None:
    """It is the time that the emulator took."""
    start, end = (c.handles.get(handle, Event) for handle in handles)
    if start.time is None or end.time is None or not (start.is_timed and end.is_timed):
        raise Failure("InvalidResourceHandle", "an event was not recorded, or has its timing disabled")
    c.put(result, "f", 1000 * (end.time - start.time))
