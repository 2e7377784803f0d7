"""The numbers by which a program names its streams, events, graphs, modules and kernels."""

from itertools import count
from typing import TypeVar

from cudabuiltins.host.runtime.handlers import Failure

T = TypeVar("T")
_FIRST = 0x10000


class Handles:
    def __init__(self) -> None:
        #: Those below `_FIRST` stand for things that are always there.
        self.things: dict[int, object] = {}
        self._numbers = count(_FIRST, 0x10)

    def add(self, thing: object) -> int:
        handle = next(self._numbers)
        self.things[handle] = thing
        return handle

    def get(self, handle: int, kind: type[T]) -> T:
        thing = self.things.get(handle)
        if not isinstance(thing, kind):
            name = kind.__name__.lower()
            raise Failure("InvalidResourceHandle", f"its {name} was never made, or has been destroyed")
        return thing

    def remove(self, handle: int, kind: type) -> None:
        self.get(handle if handle >= _FIRST else -1, kind)
        del self.things[handle]

    def clear(self) -> None:
        self.things = {handle: thing for handle, thing in self.things.items() if handle < _FIRST}
