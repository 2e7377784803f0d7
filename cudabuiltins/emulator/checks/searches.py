"""Looks through what is known of other clusters, newest first, and no further than a question needs."""

from collections import deque

from cudabuiltins.emulator.checks.clocks import Clock, Link
from cudabuiltins.emulator.core.c import cclass, cfunc, final, u32

MOST_SEARCHES = 64


@final
@cclass
class Search:
    #: Each link comes with whether a proxy fence lies between it and the asker.
    _frontier: deque[tuple[Link, bool]]
    _visited: set[tuple[Link, bool]]
    _found: dict[int, list[tuple[Clock, bool]]]

    def __init__(self, root: Link) -> None:
        self._frontier, self._visited, self._found = deque([(root, False)]), set(), {}

    @cfunc
    def unordered(self, cluster: u32, actor: u32, lanes: u32, time: u32, fence: u32) -> u32:
        found = self._found.setdefault(cluster, [])
        clock: Clock
        at = 0
        while lanes and (at < len(found) or self._frontier):
            if at == len(found):
                self._step()
                continue
            clock, is_fenced = found[at]
            lanes = clock.unordered(actor, lanes, time, 0 if is_fenced else fence)
            at += 1
        return lanes

    @cfunc
    def _step(self) -> None:
        link: Link
        link, is_fenced = self._frontier.popleft()
        is_fenced = bool(is_fenced or link.is_fenced)
        following = [link.newer, link.older]
        if link.clock is not None:
            self._found.setdefault(link.cluster, []).append((link.clock, is_fenced))
            following.append(link.clock.remote)
        for each in following:
            if each is not None and (each, is_fenced) not in self._visited:
                self._visited.add((each, is_fenced))
                self._frontier.append((each, is_fenced))


@cfunc
def search_from(root: Link, searches: dict[Link, Search]) -> Search:
    if root not in searches:
        if len(searches) == MOST_SEARCHES:
            searches.clear()
        searches[root] = Search(root)
    return searches[root]
