"""What a kernel has, anywhere in it, to complete a copy. It says nothing of order."""

from typing import NamedTuple

from cudabuiltins.isa.operations import Kind
from cudabuiltins.model.site import Site

_GROUP_WAITS = frozenset({Kind.WAIT_GROUP, Kind.WAIT_ALL})


class Completion(NamedTuple):
    waits: frozenset[Kind]  # any of these can complete the copy
    others: frozenset[Kind]  # these look as if they could
    how: str


COMPLETIONS = {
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


def unawaited(site: Site) -> tuple[Completion, bool] | None:
    """If nothing completes the copy: what would, and whether the kernel has a wait of the wrong kind."""
    company, completion = site.outermost.operations, site.kind and COMPLETIONS.get(site.kind)
    if not (company and completion) or company & completion.waits:
        return None
    return completion, bool(company & completion.others)
