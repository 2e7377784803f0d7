"""The swizzles of shared memory. Each permutes the pieces of 16 bytes in a row, by the row's address."""

from cudabuiltins.emulator.core.c import (
    cfunc,
    exceptval,
    i64,
    struct,
)


@struct
class Swizzle:
    #: The bytes of a row, which are 16 if there is no swizzle.
    width: i64
    #: The bytes that stay together.
    atom: i64


@cfunc
@exceptval(check=False)
def swizzled(offset: i64, swizzle: Swizzle) -> i64:
    return offset ^ (offset >> 7) * swizzle.atom & swizzle.width - 1


@cfunc
@exceptval(check=False)
def period_of(swizzle: Swizzle) -> i64:
    return 128 * swizzle.width // swizzle.atom
