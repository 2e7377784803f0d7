"""Numbers a program's registers. Each constant, address and special register is one too."""

from copy import copy
from typing import NamedTuple

from cudabuiltins.emulator.operations import SINK, ZERO
from cudabuiltins.ptx.syntax import Variable


class Symbol(NamedTuple):
    """An address that is known only once the variables are placed."""

    variable: Variable
    offset: int


#: A number, one for each lane, an address, or the name of a special register.
Preset = int | tuple[int, ...] | Symbol | str


class Registers:
    def __init__(self) -> None:
        self.count = SINK + 1
        #: What the registers that no operation writes hold.
        self.presets: dict[int, Preset] = {}
        self._numbers: dict[object, int] = {0: ZERO}
        self._temporaries: list[int] = []

    def copied(self) -> "Registers":
        twin = copy(self)
        twin.presets, twin._numbers = self.presets.copy(), self._numbers.copy()
        return twin

    def fresh(self, count: int = 1) -> int:
        self.count += count
        return self.count - count

    def named(self, key: object, count: int = 1) -> int:
        if key not in self._numbers:
            self._numbers[key] = self.fresh(count)
        return self._numbers[key]

    def preset(self, value: Preset) -> int:
        if value not in self._numbers:
            self.presets[self.named(value)] = value
        return self._numbers[value]

    def temporary(self, index: int) -> int:
        while index >= len(self._temporaries):
            self._temporaries.append(self.fresh())
        return self._temporaries[index]

    @property
    def temporaries(self) -> list[int]:
        return self._temporaries
