"""A stretch of memory: a global buffer, a cluster's shared memory, or a warp's local memory."""

from typing import Any

from cudabuiltins.emulator.core.arena import Arena
from cudabuiltins.emulator.core.c import (
    cast,
    ccall,
    cclass,
    cfunc,
    declare,
    final,
    i32,
    i64,
    memcmp,
    memcpy,
    memset,
    pointer,
    u8,
    u64,
)
from cudabuiltins.emulator.operations import Space

JOURNAL_SHIFT = 12
JOURNAL_PAGE = 1 << JOURNAL_SHIFT
#: The state of a page that has changed.
WAS_ZERO, IN_JOURNAL = 1, 2


@final
@cclass
class Region:
    name = declare(str, visibility="public")
    space = declare(i32, visibility="readonly")
    base = declare(u64, visibility="readonly")
    #: In local memory this is one lane's part, and the parts follow each other.
    size = declare(i64, visibility="readonly")
    #: The NumPy array of bytes that holds it, if it outlives a launch.
    content = declare(object, visibility="readonly")
    #: What the checks know of it.
    watch = declare(object, visibility="public")
    #: The buffers of its device that the present launch has accessed.
    touched = declare(dict, visibility="public")
    data: pointer[u8]
    #: For each byte, the label of the doubtful read that its value came from. It is null until there is one.
    doubts: pointer[u8]
    #: What each page held before its first change since `save`, unless that was all zeros.
    _journal: dict[int, bytes]
    _states: pointer[u8]
    _arena: Arena

    def __init__(self, name: str, space: i32, base: u64, size: i64, content: Any = None) -> None:
        self.name = name
        self.space = space
        self.base = base
        self.size = size
        self.content = content
        self._arena = Arena()
        if content is None:
            self.data = cast(pointer[u8], self._arena.take(self.extent()))
        else:
            self.data = cast(pointer[u8], cast(u64, content.__array_interface__["data"][0]))
            self._states = cast(pointer[u8], self._arena.take(self._page_count()))
            self._journal = {}

    @cfunc
    def extent(self) -> i64:
        return 32 * self.size if self.space == Space.LOCAL else self.size

    @cfunc
    def _page_count(self) -> i64:
        return (self.size >> JOURNAL_SHIFT) + 1

    @cfunc
    def clear(self, parts: i64, stride: i64, size: i64) -> None:
        """Zero the first bytes of each lane's part, or of each block's."""
        for part in range(parts):
            memset(self.data + part * stride, 0, size)
            if self.doubts:
                memset(self.doubts + part * stride, 0, size)

    @cfunc
    def allow_doubts(self) -> None:
        if not self.doubts:
            self.doubts = cast(pointer[u8], self._arena.take(self.extent()))

    def save(self) -> None:
        """Make the present contents those that `restore` brings back. It copies nothing yet."""
        self._journal = {}
        memset(self._states, 0, self._page_count())

    def restore(self) -> None:
        page: i64
        for page in range(self._page_count()):
            self._copy_saved(page, self.data + (page << JOURNAL_SHIFT))

    def changed_pages(self) -> dict[int, bytes]:
        """What each page that may have changed since `save` holds now."""
        pages: dict[int, bytes] = {}
        for page in range(self._page_count()):
            if self._states[page]:
                pages[page] = (self.data + (page << JOURNAL_SHIFT))[: self._length_of(page)]
        return pages

    def put_pages(self, pages: dict[int, bytes]) -> None:
        page: i64
        content: bytes
        for page, content in pages.items():
            memcpy(self.data + (page << JOURNAL_SHIFT), cast(pointer[u8], content), len(content))

    def as_saved(self, start: i64, end: i64) -> Any:
        """A copy of some bytes as they were at `save`."""
        first, last = start >> JOURNAL_SHIFT, end - 1 >> JOURNAL_SHIFT
        content: Any = self.content
        copy = content[first << JOURNAL_SHIFT : last + 1 << JOURNAL_SHIFT].copy()
        data = cast(pointer[u8], cast(u64, copy.__array_interface__["data"][0]))
        for page in range(first, last + 1):
            self._copy_saved(page, data + (page - first << JOURNAL_SHIFT))
        return copy[start % JOURNAL_PAGE :][: end - start]

    @cfunc
    def _copy_saved(self, page: i64, to: pointer[u8]) -> None:
        if self._states[page] == WAS_ZERO:
            memset(to, 0, self._length_of(page))
        elif self._states[page] == IN_JOURNAL:
            memcpy(to, cast(pointer[u8], cast(bytes, self._journal[page])), self._length_of(page))

    @ccall
    def preserve(self, start: i64, end: i64) -> None:
        """Enter the pages of some bytes in the journal, before they change."""
        for page in range(start >> JOURNAL_SHIFT, (end - 1 >> JOURNAL_SHIFT) + 1):
            if not self._states[page]:
                self.touched[self] = None
                content, length = self.data + (page << JOURNAL_SHIFT), self._length_of(page)
                is_zero = content[0] == 0 and memcmp(content, content + 1, length - 1) == 0
                self._states[page] = WAS_ZERO if is_zero else IN_JOURNAL
                if not is_zero:
                    self._journal[page] = content[:length]

    @cfunc
    def _length_of(self, page: i64) -> i64:
        return min(JOURNAL_PAGE, self.size - (page << JOURNAL_SHIFT))
