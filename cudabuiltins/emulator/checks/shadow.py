"""Shadow memory: for each cell, its last write and the accesses since.

A page starts with cells of 16 bytes, and splits them when a narrower access comes.
"""

from cudabuiltins.emulator.checks.knowledge import Stamp
from cudabuiltins.emulator.core.arena import Arena
from cudabuiltins.emulator.core.c import (
    address,
    cast,
    cclass,
    cfunc,
    exceptval,
    final,
    first_lane,
    i32,
    i64,
    inline,
    memset,
    p_void,
    pointer,
    ref,
    sizeof,
    struct,
    u32,
)
from cudabuiltins.emulator.operations import WRITES
from cudabuiltins.emulator.stops import Unsupported

PAGE_SHIFT, COARSEST = 9, 4
PAGE_SIZE = 1 << PAGE_SHIFT
MOST_SHADOW_BYTES = 4 << 30
#: The state of a cell. It is settled if every thread is ordered after its write, and crowded if a write is
#: among its other accesses.
WRITTEN, SETTLED, CROWDED, HOLDS_MBARRIER = 1, 2, 4, 8


@struct
class Cell:
    write: Stamp  # with no lanes if there is none
    others: u32  # the first node of a list, or 0
    state: u32


@struct
class Node:
    stamp: Stamp
    next: u32


@struct
class Page:
    cells: pointer[Cell]
    capacity: i32
    shift: i32
    generation: u32


@final
@cclass
class Shadow:
    pages: pointer[Page]
    nodes: pointer[Node]
    _node_count: u32
    _node_capacity: u32
    _free_node: u32
    _generation: u32
    _arena: Arena

    def __init__(self, size: i64) -> None:
        self._arena = Arena()
        self.pages = cast(pointer[Page], self._arena.take(((size >> PAGE_SHIFT) + 1) * sizeof(Page)))
        self._node_capacity = 256
        self.nodes = cast(pointer[Node], self._arena.take(self._node_capacity * sizeof(Node)))
        self.reset()

    @cfunc
    def reset(self) -> None:
        self._generation += 1
        self._node_count, self._free_node = 1, 0

    @cfunc
    @inline
    def page_at(self, offset: i64, shift: i32) -> ref[Page]:
        """A byte's page, with cells of at most `1 << shift` bytes."""
        page: ref[Page] = address(self.pages[offset >> PAGE_SHIFT])
        if page.generation != self._generation:
            self._clear(page, shift)
        elif page.shift > shift:
            self._split(page, shift)
        return page

    @cfunc
    def _clear(self, page: ref[Page], shift: i32) -> None:
        self._make_room(page, shift, 0)
        memset(page.cells, 0, (PAGE_SIZE >> shift) * sizeof(Cell))
        page.generation, page.shift = self._generation, shift

    @cfunc
    def _make_room(self, page: ref[Page], shift: i32, kept: i64) -> None:
        if page.capacity < PAGE_SIZE >> shift:
            page.capacity = PAGE_SIZE >> shift
            page.cells = cast(pointer[Cell], self._enlarged(page.cells, kept, page.capacity, sizeof(Cell)))

    @cfunc
    def _enlarged(self, old: p_void, kept: i64, count: i64, size: i64) -> p_void:
        if self._arena.size + count * size > MOST_SHADOW_BYTES:
            raise Unsupported(
                "the history of a buffer that copies and stores share has passed the limit of 4 GiB"
            )
        return self._arena.enlarge(old, kept * size, count * size)

    @cfunc
    def _split(self, page: ref[Page], shift: i32) -> None:
        self._make_room(page, shift, PAGE_SIZE >> page.shift)
        finer = page.shift - shift
        for at in range((PAGE_SIZE >> shift) - 1, -1, -1):
            page.cells[at] = page.cells[at >> finer]
            if at & (1 << finer) - 1:
                page.cells[at].others = self._copied(page.cells[at].others)
        page.shift = shift

    @cfunc
    def _copied(self, node: u32) -> u32:
        first: u32 = 0
        while node:
            first = self._new_node(self.nodes[node].stamp, first)
            node = self.nodes[node].next
        return first

    @cfunc
    def _new_node(self, stamp: Stamp, following: u32) -> u32:
        node = self._free_node
        if node:
            self._free_node = self.nodes[node].next
        else:
            node = self._node_count
            self._node_count += 1
        if node == self._node_capacity:
            self._node_capacity *= 2
            self.nodes = cast(pointer[Node], self._enlarged(self.nodes, node, 2 * node, sizeof(Node)))
        self.nodes[node] = Node(stamp, following)
        return node

    @cfunc
    @exceptval(check=False)
    def unlink(self, link: pointer[u32]) -> u32:
        """Take out the node that a link points to."""
        node = link[0]
        link[0] = self.nodes[node].next
        self.nodes[node].next, self._free_node = self._free_node, node
        return node

    @cfunc
    def remember(self, cell: ref[Cell], stamp: Stamp) -> None:
        """Add an access, in place of earlier ones of its kind by the same lanes."""
        link: pointer[u32] = address(cell.others)
        is_merged = False
        while link[0] and self.nodes[link[0]].stamp.cluster == stamp.cluster:
            old: ref[Stamp] = address(self.nodes[link[0]].stamp)
            if old.actor == stamp.actor and old.flags == stamp.flags and old.warp == stamp.warp:
                if old.time == stamp.time and old.op == stamp.op:
                    old.lanes |= stamp.lanes
                    is_merged = True
                elif old.time <= stamp.time:
                    old.lanes &= ~stamp.lanes
            if old.lanes:
                link = address(self.nodes[link[0]].next)
            else:
                self.unlink(link)
        if not is_merged:
            cell.others = self._new_node(stamp, cell.others)
        if stamp.flags & WRITES:
            cell.state |= WRITTEN | CROWDED


@cfunc
@exceptval(check=False)
def cell_in(page: ref[Page], offset: i64) -> ref[Cell]:
    return cast(ref[Cell], page.cells + ((offset & PAGE_SIZE - 1) >> page.shift))


@cfunc
@exceptval(check=False)
def grain_of(size: i64) -> i32:
    """The shift of the largest cells that an aligned access of this size covers whole."""
    return first_lane(size | 1 << COARSEST)
