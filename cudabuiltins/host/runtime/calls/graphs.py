"""Graphs, captured from streams or built a node at a time."""

from functools import partial

from cudabuiltins.emulator.launch import Launch
from cudabuiltins.host.runtime.calls import copies, functions
from cudabuiltins.host.runtime.context import Context
from cudabuiltins.host.runtime.handlers import Failure, NotModelled, serves
from cudabuiltins.host.runtime.queues import Graph, Stream, Work


@serves("cudaStreamBeginCapture cuStreamBeginCapture")
def begin_capture(c: Context, handle: int, _mode: int) -> None:
    stream = c.queues.get(handle, Stream)
    if stream.capture:
        raise Failure("IllegalState", "its stream is being captured already")
    stream.capture = Graph()


@serves("cudaStreamEndCapture cuStreamEndCapture")
def end_capture(c: Context, stream: int, result: int) -> None:
    graph = c.queues.get(stream, Stream).capture
    if graph is None:
        raise Failure("IllegalState", "its stream is not being captured")
    c.queues.end_capture(graph)
    c.put(result, "Q", c.queues.add(graph))


@serves("cudaStreamIsCapturing cudaStreamGetCaptureInfo cuStreamIsCapturing")
def is_capturing(c: Context, stream: int, result: int, *more_results: int) -> None:
    graph = c.queues.get(stream, Stream).capture
    if graph and any(more_results):
        raise NotModelled("the nodes of a capture in progress are not modelled")
    c.put(result, "i", graph is not None)


@serves("cudaThreadExchangeStreamCaptureMode cudaGraphUpload")
def hint(*_: object) -> None:
    """These change no result."""


@serves("cudaGraphCreate")
def create(c: Context, result: int, _flags: int) -> None:
    c.put(result, "Q", c.queues.add(Graph()))


@serves("cudaGraphInstantiate cudaGraphInstantiateWithFlags cuGraphInstantiateWithFlags cudaGraphClone")
def instantiate(c: Context, result: int, graph: int, *_: int) -> None:
    c.put(result, "Q", c.queues.add(Graph(c.queues.get(graph, Graph).nodes.copy())))


@serves("cudaGraphExecUpdate")
def update(c: Context, instance: int, graph: int, outcome: int) -> None:
    """Any change succeeds, even one of its shape. The outcome starts with a 0 for that."""
    c.queues.get(instance, Graph).nodes = c.queues.get(graph, Graph).nodes.copy()
    c.put(outcome, "i", 0)


@serves("cudaGraphDestroy cudaGraphExecDestroy cuGraphDestroy cuGraphExecDestroy")
def destroy(c: Context, graph: int) -> None:
    c.queues.remove(graph, Graph)


@serves("cudaGraphLaunch cuGraphLaunch")
def launch(c: Context, graph: int, stream: int) -> None:
    for node in c.queues.get(graph, Graph).nodes:
        c.queues.submit(stream, node)


@serves("cudaGraphGetNodes")
def count_nodes(c: Context, graph: int, nodes: int, count: int) -> None:
    if nodes:
        raise NotModelled("`cudaGraphGetNodes` is modelled only as far as it counts them")
    c.put(count, "Q", len(c.queues.get(graph, Graph).nodes))


def _add(c: Context, result: int, graph: int, work: Work) -> None:
    """What a new node depends on is in the graph already, and so comes before it."""
    c.queues.get(graph, Graph).nodes.append(work)
    c.put(result, "Q", c.queues.add(work))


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
    _add(c, result, graph, copies.copy_3d(c, address))


@serves("cudaGraphAddMemcpyNode1D")
def add_copy(c: Context, result: int, graph: int, _earlier: int, _count: int, *copy: int) -> None:
    _add(c, result, graph, copies.copy(c, *copy))


@serves("cudaGraphAddMemsetNode")
def add_fill(c: Context, result: int, graph: int, _earlier: int, _count: int, address: int) -> None:
    _add(c, result, graph, copies.fill_node(c, address))


@serves("cudaGraphAddHostNode")
def add_call(c: Context, result: int, graph: int, _earlier: int, _count: int, address: int) -> None:
    given = c.record_at(address, "cudaHostNodeParams")
    _add(c, result, graph, partial(c.host.call, given["fn"], given["userData"]))
