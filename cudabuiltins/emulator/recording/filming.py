"""Records the steps of a scene that lie within some stretches."""

from dataclasses import replace

from cudabuiltins.emulator.device.linking import Linked
from cudabuiltins.emulator.native.loading import Inquiry, Mbarrier, Recording
from cudabuiltins.emulator.operations import Code, Op
from cudabuiltins.emulator.recording.accesses import Accesses, Made
from cudabuiltins.emulator.recording.groups import GroupCounts
from cudabuiltins.emulator.recording.stepping import Cast, Stepper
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
#: Past this many accesses, only what they leave behind is kept.
_MOST_ACCESSES = 6000


class Camera(Stepper):
    def __init__(self, linked: Linked, cast: Cast, stretches: list[range], wanted: set[int]) -> None:
        """The accesses whose numbers are `wanted` are kept in any case."""
        super().__init__(linked, cast)
        self._stretches, self._wanted = stretches, wanted
        self._words = {warp: Words(linked, warp >> 5) for warp in cast.warps}

    def reset(self) -> None:
        super().reset()
        self.film: list[Step] = []
        self.memory, self._groups = Accesses(self.linked.threads), GroupCounts()
        self.places: dict[tuple[Line, ...], int] = {}
        self._places_by_instruction: dict[int, int] = {}
        #: The index of each step that was recorded, and of each access that was wanted, by its number.
        self.step_indices: dict[int, int] = {}
        self.access_indices: dict[int, int] = {}
        self._last_number = 0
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
        if not self._is_rolling():
            return
        what, kind = self._words[warp].step(op, mbarrier) or "commit_group", _KINDS.get(op.code, "arrive")
        if warp in self.cast.lanes:
            self._add_step(checks, warp, op, kind, what)
        if kind in ("wait", "barrier") and self.film:
            by = Ordering(len(self.film) - 1, 0, what, warp, self.place_of(op.instruction))
            self.memory.order(Inquiry(checks), by)

    def access(self, checks: Recording, stamp: dict[str, int], offset: int, is_step: bool) -> None:
        warp, op = stamp["warp"], self.linked.program.ops[stamp["op"]]
        self._groups.add(warp, checks.noted_lanes, op)
        verb, is_wanted = verb_of(op, stamp), self.accesses in self._wanted
        is_rolling = self._is_rolling()
        if is_rolling and is_step:
            stage = self.stages.at(offset)
            target = self._words[warp].place(offset) if stage is None else f"stage {stage}"
            self._add_step(checks, warp, op, verb.split()[0].lower(), f"{verb} {target}")
        if verb == "read" and not is_wanted and not (is_rolling and self._draws_read(warp)):
            return
        made = Made(stamp, (checks.noted_lanes, *checks.noted_pieces()), verb, self.place_of(op.instruction))
        if is_wanted or (is_rolling and len(self.memory.kept) < _MOST_ACCESSES):
            self.access_indices[self.accesses] = len(self.memory.kept)
            self.memory.keep(made, self._step_of(warp))
        else:
            self.memory.leave_out(made)

    def _step_of(self, warp: int) -> int:
        """An access belongs to its warp's last step, or if that has none to the last of all."""
        indices = reversed(range(len(self.film)) if warp in self.cast.lanes else ())
        return next(
            (at for at in indices if self.film[at].warp == warp or self.film[at].skipped),
            max(len(self.film) - 1, 0),
        )

    def _draws_read(self, warp: int) -> bool:
        self._reads[warp] = self._reads.get(warp, 0) + 1
        return warp in self.cast.lanes and self._reads[warp] <= _MOST_READS

    def _is_rolling(self) -> bool:
        if self.steps >= self._stretches[-1].stop:
            raise Enough
        self.note_mbarriers()
        return any(self.steps in each for each in self._stretches)

    def _add_step(self, checks: Recording, warp: int, op: Op, kind: str, what: str) -> None:
        skipped, inquiry = self.steps - self._last_number - 1, Inquiry(checks)
        if skipped or len(self.memory.kept) >= _MOST_ACCESSES:
            self.memory.resume(inquiry, len(self.film))
        self._live, self._last_number, self._reads[warp] = inquiry.mbarriers(), self.steps, 0
        self.step_indices[self.steps] = len(self.film)
        groups = tuple(self._groups.changes())
        self.film.append(Step(warp, self.place_of(op.instruction), kind, what, skipped, groups, ()))

    def note_mbarriers(self) -> None:
        """Give the last step what has changed. An mbarrier changes only after its listener is told."""
        arriving, self._arriving = self._arriving, {}
        if not self.film or self.steps > self._last_number + 1:
            return
        changed = []
        for each in self._live:
            counts = (each.phase, each.pending, each.expected, each.balance + arriving.get(each.offset, 0))
            if self._shown.get(each.offset) != counts:
                self._shown[each.offset] = counts
                name = self._words[self.cast.lanes[0]].place(each.offset)
                changed.append(scenes.Mbarrier(name, each.offset, *counts))
        if changed:
            self.film[-1] = replace(self.film[-1], mbarriers=(*self.film[-1].mbarriers, *changed))
