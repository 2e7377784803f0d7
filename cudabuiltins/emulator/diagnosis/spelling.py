"""Spells a cure as the kernel's author would: as they did elsewhere, or else as their copy suggests."""

from typing import NamedTuple

from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.operations import Code, Flag


class _Family(NamedTuple):
    #: What a copy's statement has in it.
    sign: str
    commit: str
    wait: str


_FAMILIES = (
    _Family("__pipeline_", "__pipeline_commit()", "__pipeline_wait_prior({})"),
    _Family("__nvvm_", "__nvvm_cp_async_commit_group()", "__nvvm_cp_async_wait_group({})"),
    _Family(
        "cuda::memcpy_async", "pipeline.producer_commit()", "cuda::pipeline_consumer_wait_prior<{}>(pipeline)"
    ),
    _Family("::memcpy_async", "__pipeline_commit()", "cooperative_groups::wait_prior<{}>(group)"),
)


class Spelling:
    """For the operations that complete one copy."""

    def __init__(self, sites: Sites, copy: int) -> None:
        self._sites = sites
        self.flags = sites.op_of(copy).flags & Flag.BULK
        origin = sites.origins[copy]
        self._is_ptx = origin.is_ptx
        text = "" if origin.is_ptx else sites.statement_at(origin.chain[-1]).text
        name = "cp.async.bulk" if self.flags else "cp.async"
        in_ptx = _Family("", f"{name}.commit_group", f"{name}.wait_group {{}}")
        self._family = next((each for each in _FAMILIES if each.sign in text and not self.flags), in_ptx)

    def _elsewhere(self, code: int, sign: str, count: int | None = None) -> str | None:
        alike = (
            each
            for each in self._sites.having(code)
            if self._sites.op_of(each).flags & Flag.BULK == self.flags or code == Code.BLOCK_BARRIER
        )
        spelt = filter(None, (self._sites.spelt_like(each, count) for each in alike))
        return next((text for text in spelt if any(word in text.lower() for word in sign.split())), None)

    def commit(self) -> str:
        return f"`{self._elsewhere(Code.COMMIT, 'commit fence') or self._family.commit}`"

    def wait(self, count: int, in_place_of: int | None = None) -> str:
        own = None if in_place_of is None else self._sites.spelt_like(in_place_of, count)
        if in_place_of is not None and self._sites.op_of(in_place_of).flags & Flag.SOURCES_ONLY and not own:
            return f"`cp.async.bulk.wait_group.read {count}`"
        return f"`{own or self._elsewhere(Code.WAIT, 'wait', count) or self._family.wait.format(count)}`"

    def barrier(self) -> str:
        usual = "bar.sync 0" if self._is_ptx else "__syncthreads()"
        spelt = self._elsewhere(Code.BLOCK_BARRIER, "syncthreads .sync(")
        return f"`{spelt if spelt and 'threads_' not in spelt else usual}`"
