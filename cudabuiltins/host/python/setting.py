"""What `run` has asked of this process. It is apart from the GPU, which loads the emulator."""

from functools import cache

from cudabuiltins.host.session import USUAL_ARCH, Session
from cudabuiltins.isa.targets import Arch


@cache
def session() -> Session:
    current = Session.current()
    assert current
    return current


def arch() -> Arch:
    return session().arch or USUAL_ARCH
