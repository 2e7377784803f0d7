"""Records the steps of a scene that lie within some stretches."""

from dataclasses import replace

from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.native.loading import Inquiry, Mbarrier, Recording
from cudabuiltins.emulator.operations import Code, Op
from cudabuiltins.emulator.recording.accesses import Accesses, RecordedAccess
from cudabuiltins.emulator.recording.footprints import Footprint
from cudabuiltins.emulator.recording.groups import GroupCounts
from cudabuiltins.emulator.recording.numbering import StepCounter, Watched
from cudabuiltins.emulator.recording.words import Words, verb_of
from cudabuiltins.emulator.stops import Enough
from cudabuiltins.model import scenes
from cudabuiltins.model.scenes import Line, Ordering, Step

_KINDS: dict[int, str] = {
    Code.COMMIT: "commit",
    **dict.fromkeys((Code.WAIT, Code.MBARRIER_WAIT, Code.TENSOR_WAIT), "wait"),
    **dict.fromkeys((Code.WARP_BARRIER, Code.BLOCK_BARRIER, Code.CLUSTER_WAIT), "barrier"),
    Code.PROXY_FENCE: "fence",
}
#: One step can stand for a whole loop's accesses. Of its plain reads, this many are drawn.
_MOST_READS = 8
#: Past this many accesses in one stretch, only what each step's writes leave behind is kept.
_MOST_ACCESSES = 4000


class StepRecorder(StepCounter):
    def __init__(self, linked: Linked, watched: Watched, stretches: list[range], wanted: set[int]) -> None:
        """The accesses whose numbers are `wanted` are kept in any case."""
        super().__init__(linked, watched)
        self._stretches, self._wanted = stretches, wanted
        self._words = {warp: Words(linked, warp >> 5) for warp in watched.warps}

    def reset(self) -> None:
        super().reset()
        self.recorded: list[Step] = []
        self.memory, self._groups = Accesses(), GroupCounts()
        self.places: dict[tuple[Line, ...], int] = {}
        self._places_by_instruction: dict[int, int] = {}
        #: The index of each step that was recorded, by its number.
        self.step_indices: dict[int, int] = {}
        self._last_number, self._limit = 0, _MOST_ACCESSES
        self._reads: dict[int, int] = {}
        self._live: list[Mbarrier] = []
        #: The bytes of the copy at hand, which its mbarrier has counted before the copy's step.
        self._arriving: dict[int, int] = {}
        self._shown: dict[int, tuple[int, ...]] = {}

    def place_of(self, instruction: int) -> int:
        if instruction not in self._places_by_instruction:
            origin, lines = self.sites.origins[instruction], [self.sites.line_of(instruction)]
            if origin.compiled_from:
                lines.append(origin.compiled_from[self.sites.depth_of(instruction)])
                lines += reversed(origin.compiled_from[: self.sites.depth_of(instruction)])
            place = tuple((each.file, each.line) for each in lines)
            self._places_by_instruction[instruction] = self.places.setdefault(place, len(self.places))
        return self._places_by_instruction[instruction]

    def note_copy(
        self, stamp: dict[str, int], batch: object, offsets: set[int], size: int, mbarrier: Mbarrier | None
    ) -> None:
        super().note_copy(stamp, batch, offsets, size, mbarrier)
        self._arriving = {mbarrier.offset: size} if mbarrier else {}

    def synchronise(self, checks: Recording, warp: int, op: Op, mbarrier: Mbarrier | None) -> None:
        self._groups.add(warp, checks.noted_lanes, op)
        self.memory.note_lanes(warp, checks.noted_lanes)
        if not self._is_recording():
            return
        what, kind = self._words[warp].step(op, mbarrier) or "commit_group", _KINDS.get(op.code, "arrive")
        if warp in self.watched.shown_warps:
            self._add_step(checks, warp, op, kind, what)
        if kind in ("wait", "barrier") and self.recorded:
            by = Ordering(len(self.recorded) - 1, what=what, warp=warp, place=self.place_of(op.instruction))
            self.memory.order(checks, by)

    def access(self, checks: Recording, stamp: dict[str, int], offset: int, is_step: bool) -> None:
        warp, op = stamp["warp"], self.linked.program.ops[stamp["op"]]
        self._groups.add(warp, checks.noted_lanes, op)
        verb, is_wanted = verb_of(op, stamp), self.accesses in self._wanted
        is_recording = self._is_recording()
        if is_recording and is_step:
            stage = self.stages.at(offset)
            target = self._words[warp].place(offset) if stage is None else f"stage {stage}"
            self._add_step(checks, warp, op, verb.split()[0].lower(), f"{verb} {target}")
        if verb == "read" and not is_wanted and not (is_recording and self._draws_read(warp)):
            return
        footprint = Footprint(checks.noted_lanes, *checks.noted_pieces())
        access = RecordedAccess(stamp, footprint, verb, self.place_of(op.instruction), self.accesses)
        if is_wanted or (is_recording and len(self.memory.kept) < self._limit):
            self.memory.keep(access, self._step_of(warp))
        else:
            self.memory.leave_out(access)

    def _step_of(self, warp: int) -> int:
        """An access belongs to its warp's last step, or if that has none to the last of all."""
        indices = reversed(range(len(self.recorded)) if warp in self.watched.shown_warps else ())
        return next(
            (at for at in indices if self.recorded[at].warp == warp or self.recorded[at].skipped),
            max(len(self.recorded) - 1, 0),
        )

    def _draws_read(self, warp: int) -> bool:
        self._reads[warp] = self._reads.get(warp, 0) + 1
        return warp in self.watched.shown_warps and self._reads[warp] <= _MOST_READS

    def _is_recording(self) -> bool:
        if self.steps >= self._stretches[-1].stop:
            raise Enough
        self.note_mbarriers()
        return any(self.steps in each for each in self._stretches)

    def _add_step(self, checks: Recording, warp: int, op: Op, kind: str, what: str) -> None:
        skipped, inquiry = self.steps - self._last_number - 1, Inquiry(checks)
        if skipped or len(self.memory.kept) >= self._limit:
            self.memory.resume(checks, len(self.recorded))
        if any(self.steps == each.start for each in self._stretches):
            self._limit = len(self.memory.kept) + _MOST_ACCESSES
        self._live, self._last_number, self._reads[warp] = inquiry.mbarriers(), self.steps, 0
        self.step_indices[self.steps] = len(self.recorded)
        groups = tuple(self._groups.changes())
        self.recorded.append(Step(warp, self.place_of(op.instruction), kind, what, skipped, groups, ()))

    def note_mbarriers(self) -> None:
        """Give the last step what has changed. An mbarrier changes only after its listener is told."""
        arriving, self._arriving = self._arriving, {}
        if not self.recorded or self.steps > self._last_number + 1:
            return
        changed = []
        for each in self._live:
            counts = (each.phase, each.pending, each.expected, each.balance + arriving.get(each.offset, 0))
            if self._shown.get(each.offset) != counts:
                self._shown[each.offset] = counts
                name = self._words[self.watched.shown_warps[0]].place(each.offset)
                changed.append(scenes.Mbarrier(name, each.offset, *counts))
        if changed:
            self.recorded[-1] = replace(self.recorded[-1], mbarriers=(*self.recorded[-1].mbarriers, *changed))
