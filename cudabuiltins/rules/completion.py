"""What a kernel has, anywhere in it, to complete a copy. It says nothing of order."""

from typing import NamedTuple

from cudabuiltins.isa.operations import Kind
from cudabuiltins.model.site import Site

_GROUP_WAITS = frozenset({Kind.WAIT_GROUP, Kind.WAIT_ALL})


class Completion(NamedTuple):
    waits: frozenset[Kind]  # any of these can complete the copy
    lookalikes: frozenset[Kind]  # these look as if they could
    how: str


class MissingWait(NamedTuple):
    needed: Completion
    has_wrong_kind: bool


_COMPLETIONS = {
    Kind.COPY: Completion(
        _GROUP_WAITS | {Kind.COPY_ARRIVE},
        frozenset({Kind.BULK_WAIT}),
        "`cp.async.commit_group` and `cp.async.wait_group`, or `cp.async.wait_all`",
    ),
    Kind.BULK_STORE: Completion(
        frozenset({Kind.BULK_WAIT}),
        _GROUP_WAITS,
        "`cp.async.bulk.commit_group` and `cp.async.bulk.wait_group`",
    ),
    Kind.BULK_COPY: Completion(
        frozenset({Kind.MBARRIER_WAIT}), _GROUP_WAITS | {Kind.BULK_WAIT}, "`mbarrier.try_wait` on its barrier"
    ),
    Kind.MEMCPY: Completion(
        _GROUP_WAITS | {Kind.COPY_ARRIVE, Kind.MBARRIER_WAIT},
        frozenset(),
        "a wait on its group, barrier or pipeline",
    ),
}


def missing_wait(copy: Site) -> MissingWait | None:
    """Describe the wait that a copy needs, if its kernel has none anywhere."""
    in_kernel = copy.outermost.operations
    needed = _COMPLETIONS.get(copy.kind) if copy.kind else None
    if needed is None or not in_kernel:
        return None
    if in_kernel & needed.waits:
        return None
    return MissingWait(needed, has_wrong_kind=bool(in_kernel & needed.lookalikes))
