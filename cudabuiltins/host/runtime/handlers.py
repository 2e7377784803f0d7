"""The registry of the functions that answer calls, and how one fails."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

Answer = TypeVar("Answer", bound=Callable[..., int | None])


class Failure(Exception):
    def __init__(self, error: str, why: str = "") -> None:
        """`error` is a code's name without `cudaError`. With a `why`, the call is the program's mistake."""
        self.error, self.why = error, why


class NotModelled(Failure):
    """The run is then incomplete."""

    def __init__(self, why: str, error: str = "NotSupported") -> None:
        super().__init__(error, why)


class Handler(NamedTuple):
    #: It takes the context and the call's arguments. No result stands for success.
    function: Callable[..., int | None]
    #: Whether it fails once a kernel's fault has left the device unusable.
    needs_device: bool


HANDLERS: dict[str, Handler] = {}


def serves(names: str, needs_device: bool = True) -> Callable[[Answer], Answer]:
    def register(function: Answer) -> Answer:
        HANDLERS.update(dict.fromkeys(names.split(), Handler(function, needs_device)))
        return function

    return register
