"""Where the parts of a C type lie."""

from typing import NamedTuple


class Layout(NamedTuple):
    """A value of some type, as a parameter or as a member of another."""

    name: str
    #: The type as its author wrote it.
    type: str
    #: From the start of what holds it.
    offset: int
    size: int
    #: `i32`, `f16` and so on for a number; or else `pointer`, `array`, `struct` or `opaque`.
    kind: str
    #: A struct's members. An array has one, its first element, and so has a pointer to numbers.
    members: tuple["Layout", ...] = ()
