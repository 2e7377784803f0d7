"""Spells a cure as the kernel's author would: as they did elsewhere, or else as their copy suggests."""

import re
from typing import NamedTuple

from cudabuiltins.emulator.diagnosis.sites import Sites
from cudabuiltins.emulator.operations import Code, Flag

_CALL = re.compile(
    r"(?:return )?(?!(?:if|for|while)\b)((?:[\w:.]|->)+(?:<[^;]*?>(?=::))?[\w:]*) ?(<.*>)? ?\((.*)\)"
)
_PIPELINE = re.compile(r"(\w+)\.(?:producer|consumer)_\w+\(")
_LONGEST_CALL = 120
#: The operations that have groups of their own.
_STREAMS = Flag.BULK | Flag.PRODUCTS
_NAMES: dict[int, str] = {0: "cp.async", Flag.BULK: "cp.async.bulk", Flag.PRODUCTS: "wgmma"}


class _Family(NamedTuple):
    #: What a copy's statement has in it.
    sign: str
    commit: str
    wait: str


_FAMILIES = (
    _Family("__pipeline_", "__pipeline_commit()", "__pipeline_wait_prior({count})"),
    _Family("__nvvm_", "__nvvm_cp_async_commit_group()", "__nvvm_cp_async_wait_group({count})"),
    _Family(
        "cuda::memcpy_async",
        "{pipeline}.producer_commit()",
        "cuda::pipeline_consumer_wait_prior<{count}>({pipeline})",
    ),
    _Family("::memcpy_async", "__pipeline_commit()", "cooperative_groups::wait_prior<{count}>(group)"),
)


def pipeline_at(sites: Sites, *instructions: int) -> str | None:
    """The name of the first pipeline object whose method leads to one of these."""
    texts = (text for each in instructions for text in sites.statements_of(each))
    return next((match[1] for text in texts if (match := _PIPELINE.search(text))), None)


def _call_at(sites: Sites, instruction: int, count: int | None = None) -> str | None:
    """The call at a site, if that is all that stands there, with another count if it takes one."""
    call = _CALL.fullmatch(sites.statements_of(instruction)[sites.depth_of(instruction)])
    if call is None or len(call[0]) > _LONGEST_CALL:
        return None
    whole, name, template_arguments, arguments = call.group(0, 1, 2, 3)
    if count is None:
        return whole
    if template_arguments:
        return None if "," in template_arguments else f"{name}<{count}>({arguments})"
    return f"{name}({count})" if arguments and "," not in arguments and "wait" in name else None


class Spelling:
    """For the operations that complete one copy."""

    def __init__(self, sites: Sites, copy: int) -> None:
        self._sites = sites
        self.flags = sites.op_of(copy).flags & _STREAMS
        self._is_ptx, text = sites.origins[copy].is_ptx, sites.statements_of(copy)[-1]
        self._name = _NAMES[self.flags]
        in_ptx = _Family("", f"{self._name}.commit_group", f"{self._name}.wait_group {{count}}")
        self._family = next((each for each in _FAMILIES if each.sign in text and not self.flags), in_ptx)

    def _elsewhere(self, code: int, signs: str, count: int | None = None) -> str | None:
        sites = self._sites
        alike = (
            each
            for each in sites.having(code)
            if sites.op_of(each).flags & _STREAMS == self.flags or code == Code.BLOCK_BARRIER
        )
        spelt = filter(None, (_call_at(sites, each, count) for each in alike))
        return next((text for text in spelt if any(word in text.lower() for word in signs.split())), None)

    def _in_family(self, pattern: str, count: int = 0) -> str:
        pipeline = pipeline_at(self._sites, *self._sites.having(Code.COMMIT), *self._sites.having(Code.WAIT))
        return pattern.format(count=count, pipeline=pipeline or "pipeline")

    def commit(self) -> str:
        return f"`{self._elsewhere(Code.COMMIT, 'commit fence') or self._in_family(self._family.commit)}`"

    def wait(self, count: int, in_place_of: int | None = None) -> str:
        if in_place_of is not None and (own := _call_at(self._sites, in_place_of, count)):
            return f"`{own}`"
        if in_place_of is not None and self._sites.op_of(in_place_of).flags & Flag.SOURCES_ONLY:
            return f"`{self._name}.wait_group.read {count}`"
        return f"`{self._elsewhere(Code.WAIT, 'wait', count) or self._in_family(self._family.wait, count)}`"

    def barrier(self) -> str:
        usual = "bar.sync 0" if self._is_ptx else "__syncthreads()"
        spelt = self._elsewhere(Code.BLOCK_BARRIER, "syncthreads .sync(")
        return f"`{spelt if spelt and 'threads_' not in spelt else usual}`"

    def cluster_barrier(self) -> str:
        return (
            "`barrier.cluster.arrive` and `.wait`"
            if self._is_ptx
            else "a barrier of the cluster, such as `cluster.sync()`,"
        )
