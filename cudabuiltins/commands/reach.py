"""Tells the text that some kernels may run from that of the file's other functions."""

from collections.abc import Iterable

from cudabuiltins.model.site import Definition, Function, Reading


class Reach:
    def __init__(self, kernels: Iterable[Function], readings: Iterable[Reading]) -> None:
        """A function counts as reached if it is so under any of the readings."""
        names = {kernel.span[:2] for kernel in kernels}
        self._all: list[Definition] = []
        self._reached: list[Definition] = []
        for reading in readings:
            definitions = list(reading.definitions())
            self._all += definitions
            roots = [each for file, line in names for each in _innermost(definitions, file, line)]
            self._reached += _with_callees(roots, definitions)

    def may_include(self, file: str, line: int) -> bool:
        """What stands outside all functions, as a macro does, may belong to any kernel."""
        return bool(_around(self._reached, file, line)) or not _around(self._all, file, line)


def _around(definitions: list[Definition], file: str, line: int) -> list[Definition]:
    return [each for each in definitions if line in each.lines and each.file == file]


def _innermost(definitions: list[Definition], file: str, line: int) -> list[Definition]:
    """There are several where a template has instantiations."""
    around = _around(definitions, file, line)
    shortest = min((len(each.lines) for each in around), default=0)
    return [each for each in around if len(each.lines) == shortest]


def _with_callees(roots: list[Definition], definitions: list[Definition]) -> list[Definition]:
    unreached = {each.key: each for each in definitions}
    reached = list(roots)
    for caller in reached:
        reached += [unreached.pop(key) for key in caller.callees if key in unreached]
    return reached
