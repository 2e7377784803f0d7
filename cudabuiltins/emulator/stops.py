"""How a launch can stop early. The kernel is wrong, or the tool does not model it: the two are kept apart."""


class Unsupported(Exception):
    """The emulator does not model this, or has reached a limit. The verdict is `incomplete`."""

    def __init__(self, reason: str, instruction: int | None = None) -> None:
        super().__init__(reason)
        self.instruction = instruction


class Halt(Exception):
    """A fault was recorded that leaves nothing to go on with."""


class Restart(Exception):
    """A copy and another access have met in a buffer whose history was not kept.

    Its argument is the buffer.
    """


class Enough(Exception):
    """A recorder has all that it wants."""
