"""C memory that lives as long as a Python object."""

from cudabuiltins.emulator.core.c import (
    calloc,
    cast,
    cclass,
    cfunc,
    declare,
    final,
    free,
    i64,
    memcpy,
    p_void,
    pointer,
    u8,
)


@final
@cclass
class Arena:
    #: Each allocation starts with a pointer to the one before.
    _newest: pointer[p_void]
    size = declare(i64, visibility="readonly")

    @cfunc
    def take(self, size: i64) -> p_void:
        """Zeroed bytes. The system provides their pages when they are first touched."""
        memory = cast(pointer[p_void], calloc(size + 16, 1))
        if not memory:
            raise MemoryError
        memory[0] = self._newest
        self._newest = memory
        self.size += size
        return cast(pointer[u8], memory) + 16

    @cfunc
    def enlarge(self, old: p_void, old_size: i64, size: i64) -> p_void:
        memory = self.take(size)
        memcpy(memory, old, old_size)
        return memory

    def __dealloc__(self) -> None:
        while self._newest:
            memory = self._newest
            self._newest = cast(pointer[p_void], memory[0])
            free(memory)
