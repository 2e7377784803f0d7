"""Graphs, captured from streams or built a node at a time."""

from functools import partial

from cudabuiltins.emulator.launch import Launch
from cudabuiltins.host.runtime.calls import copies, functions
from cudabuiltins.host.runtime.context import Context
from cudabuiltins.host.runtime.handlers import Failure, NotModelled, serves
from cudabuiltins.host.runtime.queues import Graph, Stream, Work

#: The null stream may be a thread's own, which can be captured.
_LEGACY_STREAM, _GLOBAL_MODE = 1, 0


@serves("cudaStreamBeginCapture cuStreamBeginCapture")
def begin_capture(c: Context, handle: int, mode: int) -> None:
    stream = c.handles.get(handle, Stream)
    if stream.capture:
        raise Failure("IllegalState", "its stream is being captured already")
    if handle == _LEGACY_STREAM:
        raise Failure("StreamCaptureUnsupported", "the legacy stream cannot be captured")
    stream.capture = Graph(is_of_blocking_stream=not stream.flags)
    if mode == _GLOBAL_MODE:
        c.queues.global_captures.add(stream.capture)


@serves("cudaStreamEndCapture cuStreamEndCapture")
def end_capture(c: Context, stream: int, result: int) -> None:
    graph = c.handles.get(stream, Stream).capture
    if graph is None:
        raise Failure("IllegalState", "its stream is not being captured")
    c.queues.end_capture(graph)
    if graph.is_invalid:
        c.put(result, "Q", 0)
        raise Failure("StreamCaptureInvalidated")
    c.put(result, "Q", c.handles.add(graph))


@serves("cudaStreamIsCapturing cudaStreamGetCaptureInfo cuStreamIsCapturing")
def is_capturing(c: Context, stream: int, result: int, *more_results: int) -> None:
    graph = c.handles.get(stream, Stream).capture
    if graph and any(more_results):
        raise NotModelled("the nodes of a capture in progress are not modelled")
    c.put(result, "i", graph is not None)


@serves("cudaGraphUpload")
def hint(*_: object) -> None:
    """It bears only on speed."""


@serves("cudaThreadExchangeStreamCaptureMode")
def relax(c: Context, _mode: int) -> None:
    """Allocators call it to allocate during a capture, which from then on forbids nothing."""
    c.queues.global_captures.clear()


@serves("cudaGraphCreate")
def create(c: Context, result: int, _flags: int) -> None:
    c.put(result, "Q", c.handles.add(Graph()))


@serves("cudaGraphInstantiate cudaGraphInstantiateWithFlags cuGraphInstantiateWithFlags cudaGraphClone")
def instantiate(c: Context, result: int, graph: int, *_: int) -> None:
    c.put(result, "Q", c.handles.add(Graph(c.handles.get(graph, Graph).nodes.copy())))


@serves("cudaGraphExecUpdate")
def update(c: Context, instance: int, graph: int, outcome: int) -> None:
    old, new = c.handles.get(instance, Graph), c.handles.get(graph, Graph)
    if len(old.nodes) != len(new.nodes):
        c.put(
            outcome, "i", c.api.enums["cudaGraphExecUpdateResult"]["cudaGraphExecUpdateErrorTopologyChanged"]
        )
        raise Failure("GraphExecUpdateFailure")
    old.nodes = new.nodes.copy()
    c.put(outcome, "i", 0)


@serves("cudaGraphDestroy cudaGraphExecDestroy cuGraphDestroy cuGraphExecDestroy")
def destroy(c: Context, graph: int) -> None:
    c.handles.remove(graph, Graph)


@serves("cudaGraphLaunch cuGraphLaunch")
def launch(c: Context, graph: int, stream: int) -> None:
    for node in c.handles.get(graph, Graph).nodes:
        c.queues.submit(stream, node)


@serves("cudaGraphGetNodes")
def count_nodes(c: Context, graph: int, nodes: int, count: int) -> None:
    if nodes:
        raise NotModelled("`cudaGraphGetNodes` is modelled only as far as it counts them")
    c.put(count, "Q", len(c.handles.get(graph, Graph).nodes))


def _add(c: Context, result: int, graph: int, work: Work) -> None:
    """What a new node depends on is in the graph already, and so comes before it."""
    c.handles.get(graph, Graph).nodes.append(work)
    c.put(result, "Q", c.handles.add(work))


@serves("cudaGraphAddEmptyNode")
def add_empty(c: Context, result: int, graph: int, _earlier: int, _count: int) -> None:
    _add(c, result, graph, lambda: None)


@serves("cudaGraphAddKernelNode")
def add_kernel(c: Context, result: int, graph: int, _earlier: int, _count: int, address: int) -> None:
    given = c.record_at(address, "cudaKernelNodeParams")
    shape = Launch(
        given.size_at("gridDim"), given.size_at("blockDim"), given["sharedMemBytes"], is_cooperative=False
    )
    _add(
        c, result, graph, functions.launching(c, given["func"], shape, given["kernelParams"], given["extra"])
    )


@serves("cudaGraphAddMemcpyNode")
def add_copy_3d(c: Context, result: int, graph: int, _earlier: int, _count: int, address: int) -> None:
    _add(c, result, graph, copies.mirrored(c, copies.copy_3d(c, address)))


@serves("cudaGraphAddMemcpyNode1D")
def add_copy(c: Context, result: int, graph: int, _earlier: int, _count: int, *copy: int) -> None:
    _add(c, result, graph, copies.mirrored(c, copies.copy(c, *copy)))


@serves("cudaGraphAddMemsetNode")
def add_fill(c: Context, result: int, graph: int, _earlier: int, _count: int, address: int) -> None:
    _add(c, result, graph, copies.mirrored(c, copies.fill_node(c, address)))


@serves("cudaGraphAddHostNode")
def add_call(c: Context, result: int, graph: int, _earlier: int, _count: int, address: int) -> None:
    given = c.record_at(address, "cudaHostNodeParams")
    _add(c, result, graph, partial(c.host.call, given["fn"], given["userData"]))
