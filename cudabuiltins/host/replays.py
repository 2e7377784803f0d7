"""Repeats the effects of a launch whose code, arguments and memory equal an earlier one's.

A launch is recorded once it has come twice, as most never come again. Its record holds the bytes of each
buffer that its accesses lie among, as they were before and after.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from cudabuiltins.emulator.device.memory import Device, Use, content_of
from cudabuiltins.host.journal import Ended

MOST_BYTES = 1 << 30
_MOST_LAUNCHES = 4096
#: A launch has this many records, as one that swaps two states needs two.
_RECORDS_EACH = 3


@dataclass(frozen=True, eq=False)
class _Stretch:
    buffer: int
    buffer_size: int
    low: int
    before: bytes
    #: None if the launch left it as it was.
    after: bytes | None


class _Record(NamedTuple):
    stretches: list[_Stretch]
    entry: Ended

    @property
    def size(self) -> int:
        return sum(len(each.before) + len(each.after or b"") for each in self.stretches)


@dataclass
class _Past:
    misses: int = 0
    records: list[_Record] = field(default_factory=list)

    @property
    def is_worth_recording(self) -> bool:
        """One whose memory differs every time is recorded ever more seldom."""
        return self.misses in (2, 3, 4) or (self.misses > 1 and self.misses.bit_count() == 1)


class Replays:
    def __init__(self, device: Device, private_from: float) -> None:
        """Buffers at `private_from` and above change only when a kernel runs or `note_write` is called."""
        self._device, self._private_from = device, private_from
        self._pasts: OrderedDict[Hashable, _Past] = OrderedDict()
        #: For each private buffer, the stretches that it is known to hold now.
        self._held: defaultdict[int, set[_Stretch]] = defaultdict(set)
        self._size = 0

    def note_write(self, buffer: int) -> None:
        self._held.pop(buffer, None)

    def replay(self, key: Hashable) -> Ended | None:
        """Apply the record that fits the memory, if there is one."""
        past = self._pasts.get(key)
        for record in past.records if past else ():
            if all(map(self._holds, record.stretches)):
                self._pasts.move_to_end(key)
                for stretch in record.stretches:
                    self._apply(stretch)
                return record.entry
        return None

    def _holds(self, stretch: _Stretch) -> bool:
        if stretch in self._held.get(stretch.buffer, ()):
            return True
        region = self._device.buffer_at(stretch.buffer)
        if region is None or region.size != stretch.buffer_size:
            return False
        now = content_of(region).data[stretch.low :][: len(stretch.before)]
        if not stretch.before.startswith(now):  # Unlike `==`, it compares a view at the speed of `memcmp`.
            return False
        if stretch.buffer >= self._private_from:
            self._held[stretch.buffer].add(stretch)
        return True

    def _apply(self, stretch: _Stretch) -> None:
        if stretch.after is not None and (region := self._device.buffer_at(stretch.buffer)):
            content_of(region).data[stretch.low : stretch.low + len(stretch.after)] = stretch.after
            self.note_write(stretch.buffer)

    def record(self, key: Hashable, uses: Mapping[int, Use], entry: Ended) -> None:
        """Note the launch that has just run."""
        past = self._pasts.setdefault(key, _Past())
        self._pasts.move_to_end(key)
        past.misses += 1
        if past.is_worth_recording and sum(use.high - use.low for use in uses.values()) <= MOST_BYTES // 2:
            past.records.insert(0, _Record([self._stretch(*pair) for pair in uses.items()], entry))
            self._size += past.records[0].size
            self._drop(past.records[_RECORDS_EACH:])
            del past.records[_RECORDS_EACH:]
        while self._size > MOST_BYTES or len(self._pasts) > _MOST_LAUNCHES:
            self._drop(self._pasts.popitem(last=False)[1].records)

    def _stretch(self, buffer: int, use: Use) -> _Stretch:
        region = self._device.buffer_at(buffer)
        assert region
        after = content_of(region)[use.low : use.high].tobytes()
        before = region.as_saved(use.low, use.high).tobytes() if use.is_written else after
        return _Stretch(buffer, region.size, use.low, before, None if after == before else after)

    def _drop(self, records: list[_Record]) -> None:
        for record in records:
            self._size -= record.size
            for stretch in record.stretches:
                self.note_write(stretch.buffer)
