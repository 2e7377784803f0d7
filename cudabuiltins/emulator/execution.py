"""One launch from start to verdict, with the reruns that tell whether a doubtful read matters."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cudabuiltins.emulator.arguments import Argument, bind
from cudabuiltins.emulator.block import Poison
from cudabuiltins.emulator.faults import Array, Fault, Halt, Key, Unsupported
from cudabuiltins.emulator.launch import Launch
from cudabuiltins.emulator.machine import Dimensions, Machine
from cudabuiltins.emulator.memory import Memory
from cudabuiltins.emulator.program import Program
from cudabuiltins.model.results import Severity

_DOUBTFUL_READS = ("unwritten-read", "read-before-wait", "read-before-commit", "wait-too-lax")
#: In every format the first is a NaN or -1, and the second is large and positive.
_POISONS = (0xFF, 0x7B)
_MOST_RERUNS = 6


class Result(NamedTuple):
    machine: Machine
    buffers: dict[str, Array]
    finished: bool
    #: Why the run is incomplete.
    gap: str | None

    @property
    def faults(self) -> dict[Key, Fault]:
        return self.machine.faults.found


class Execution:
    def __init__(
        self, program: Program, launch: Launch, arguments: list[Argument], scalars: dict[str, Any]
    ) -> None:
        self._program, self._launch, self._arguments, self._scalars = program, launch, arguments, scalars

    def once(
        self,
        poison: Poison | None = None,
        watched: tuple[Dimensions, int] | None = None,
        progress: Callable[[], None] = lambda: None,
    ) -> Result:
        memory = Memory(int(np.prod(self._launch.block)), self._launch.smem)
        buffers = bind(self._program.kernel, self._arguments, self._scalars, memory)
        machine = Machine(self._program, self._launch, memory)
        machine.block.poison = poison or Poison()
        finished, gap = False, None
        try:
            machine.run(watched, progress)
            finished = True
        except Halt:
            pass
        except Unsupported as error:
            gap = str(error)
        outputs = {
            each.name: buffers[each.name]
            .data[: each.buffer.nbytes]
            .view(each.buffer.dtype)
            .reshape(each.buffer.shape)
            for each in self._arguments
            if each.buffer is not None
        }
        return Result(machine, outputs, finished, gap)

    def judged(self, progress: Callable[[], None]) -> Result:
        """A doubtful read that no result depends on, such as a last prefetch, becomes a note."""
        result = self.once(progress=progress)
        doubtful = [key for key in result.faults if key[0] in _DOUBTFUL_READS]
        if not (doubtful and result.finished and result.buffers):
            return result
        harmless = doubtful if self._harmless(result, doubtful) else []
        if not harmless and 1 < len(doubtful) <= _MOST_RERUNS:
            harmless = [
                key for key in doubtful if key[0] == "unwritten-read" and self._harmless(result, [key])
            ]
        for key in harmless:
            result.faults[key].severity = Severity.NOTE
            result.faults[key].message += "; no result depends on it"
        return result

    def _harmless(self, result: Result, keys: list[Key]) -> bool:
        for byte in _POISONS:
            again = self.once(Poison(frozenset(keys), byte))
            if not again.finished or any(
                again.buffers[name].tobytes() != each.tobytes() for name, each in result.buffers.items()
            ):
                return False
        return True
