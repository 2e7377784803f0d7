"""What the library functions that pick their own instructions become, as the headers of CUDA 13 decide it."""

from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.isa import library
from cudabuiltins.isa.forms import CLUSTER, CTA, GLOBAL, ON_BARRIER
from cudabuiltins.isa.library import MOST_PENDING, LibraryUse
from cudabuiltins.isa.targets import AMPERE, HOPPER, Target, since

COPY_SIZES = (16, 8, 4)
#: The opcode of a step that is an ordinary load and store.
PLAIN_COPY = ""


class Step(NamedTuple):
    opcode: str
    number: int | None = None  # a copy's size, or a wait's count
    #: The loop that it stands in, or else nothing.
    loop: str = ""
    retries: bool = False
    #: When it runs, or nothing for whenever its outcome applies.
    guard: str = ""


class Outcome(NamedTuple):
    #: When it applies, or nothing for always.
    condition: str
    steps: tuple[Step, ...] = ()
    remark: str = ""


class Circumstances(NamedTuple):
    """What is known of one call."""

    target: Target
    use: LibraryUse = LibraryUse()
    #: Whether it copies from global to shared memory, or None if that is not known.
    is_to_shared: bool | None = None
    #: Whether an arrival is given a count that may be above 1.
    arrives_often: bool = False


_ARRIVE, _COPY_ARRIVE = "mbarrier.arrive.shared.b64", "cp.async.mbarrier.arrive.shared.b64"
_COMMIT, _WAIT = "cp.async.commit_group", "cp.async.wait_group"
_TO_SHARED = "it copies from global to shared memory"
_FALLS_BACK = "It falls back to plain loads and stores"
_ATOMICS = "It uses atomics, and no mbarrier."
_OUTSIDE_SHARED = {
    "init": "A barrier outside shared memory uses atomics instead.",
    "producer_commit": "With its state outside shared memory, it waits for the copies and uses atomics.",
}
_CTA_LOAD = since(90, "8.6")


def outcomes(name: str, known: Circumstances) -> list[Outcome]:
    """The ways in which a call may go. One with no condition follows whichever of the others was taken."""
    if name == library.MEMCPY[0]:
        return list(_memcpy(known))
    if name == library.MEMCPY[1]:
        return list(_group_memcpy(known))
    if name == library.PIPELINE_COPY:
        return list(_pipeline_copy(known))
    if name in library.HOPPER_WAITS:
        return [Outcome("", remark="Below sm_90 it traps.")]
    if not AMPERE.met_by(known.target):
        return [Outcome("", remark="Below sm_80 it becomes no asynchronous instruction.")]
    if name == library.MEMCPY_TX:
        return [Outcome("", (Step(_bulk_load(known.target)),))]
    if name == library.PIPELINE_WAIT:
        return _counted_waits("the count is {}")
    return _companion(name.rpartition("::")[2], known)


def _copy(size: int, loop: bool = True) -> Step:
    return Step(f"cp.async.{'cg' if size == 16 else 'ca'}.shared.global", size, _each(size) if loop else "")


def _plain(size: int) -> Step:
    return Step(PLAIN_COPY, size, _each(size))


def _each(size: int) -> str:
    return (
        f"for each {size} bytes of this thread's share"
        if size > 1
        else "for each byte of this thread's share"
    )


def _both(*conditions: str) -> str:
    return ", and ".join(filter(None, conditions))


def _spaces(known: Circumstances) -> str:
    return "" if known.is_to_shared else _TO_SHARED


def _alignment(use: LibraryUse) -> int | None:
    """The alignment that the types promise, as far as it can matter."""
    if use.promised_alignment is None and use.element_alignment is None:
        return None
    return min(max(use.promised_alignment or 1, use.element_alignment or 1), COPY_SIZES[0])


def _never_asynchronous(known: Circumstances, size: int) -> Outcome | None:
    if not AMPERE.met_by(known.target):
        return Outcome("", (_plain(size),), f"{_FALLS_BACK}, as the target is below sm_80.")
    if known.is_to_shared is False:
        return Outcome(
            "", (_plain(size),), f"{_FALLS_BACK}, as this is no copy from global to shared memory."
        )
    return None


def _memcpy(known: Circumstances) -> Iterator[Outcome]:
    alignment = _alignment(known.use)
    if plain := _never_asynchronous(known, alignment or 1):
        yield plain
    elif alignment is None:
        for size in COPY_SIZES:
            promise = f"the element type or an `aligned_size_t` promises an alignment of {size}"
            yield Outcome(
                _both(promise + " or more" * (size == 16), _spaces(known)), _memcpy_steps(size, known)
            )
        yield Outcome("none of these holds", (_plain(1),), f"{_FALLS_BACK}.")
    elif alignment < COPY_SIZES[-1]:
        cure = "If both buffers and the size allow it, pass `cuda::aligned_size_t<4>` or more."
        remark = f"{_FALLS_BACK}, as the types promise an alignment of only {alignment}. {cure}"
        yield Outcome("", (_plain(alignment),), remark)
    else:
        remark = f"The types promise an alignment of {alignment}. Below 4 it would fall back to plain loads."
        yield Outcome(_spaces(known), _memcpy_steps(alignment, known), remark)
        if not known.is_to_shared:
            yield Outcome("it does not", (_plain(alignment),), f"{_FALLS_BACK}.")


def _memcpy_steps(size: int, known: Circumstances) -> tuple[Step, ...]:
    partner = known.use.partner
    if partner == "barrier" and size == 16 and known.target.arch and HOPPER.met_by(known.target):
        opcodes = (_bulk_load(known.target), "mbarrier.expect_tx.shared.b64")
        return tuple(Step(opcode, guard="this is the one thread that its group elects") for opcode in opcodes)
    completion = {"barrier": (Step(_COPY_ARRIVE),), "atomic barrier": (Step("cp.async.wait_all"),)}
    return _copy(size), *completion.get(partner, ())


def _bulk_load(target: Target) -> str:
    return f"cp.async.bulk.{CTA if _CTA_LOAD.met_by(target) else CLUSTER}.{GLOBAL}.{ON_BARRIER}"


def _group_memcpy(known: Circumstances) -> Iterator[Outcome]:
    use = known.use
    alignment = min(use.promised_alignment, 16) if use.promised_alignment else _alignment(use)
    if plain := _never_asynchronous(known, alignment or 1):
        yield plain
    elif alignment in COPY_SIZES:
        remark = f"The types promise an alignment of {alignment}. Below 4 it might fall back to plain loads."
        yield Outcome(_spaces(known), (_copy(alignment),), remark)
        if not known.is_to_shared:
            yield Outcome("it does not", (_plain(alignment),), f"{_FALLS_BACK}.")
    else:
        remark = "Any bytes before and after the aligned part take plain loads."
        for size in COPY_SIZES:
            agree = f"{size} is the most that both addresses can be aligned to together"
            yield Outcome(_both(agree, _spaces(known)), (_copy(size),), remark * (size == 16))
        yield Outcome(
            "none of these holds, or the copy is shorter than that", (_plain(1),), f"{_FALLS_BACK}."
        )
    if AMPERE.met_by(known.target):
        yield Outcome("", (Step(_COMMIT),))


def _pipeline_copy(known: Circumstances) -> Iterator[Outcome]:
    if not AMPERE.met_by(known.target):
        yield Outcome("", (_plain(1),), f"{_FALLS_BACK}, as the target is below sm_80.")
    else:
        yield from (Outcome(f"the size is {size}", (_copy(size, loop=False),)) for size in COPY_SIZES)


def _counted_waits(condition: str) -> list[Outcome]:
    rest = f"Each further count up to {MOST_PENDING} has a wait of its own, which is not shown."
    return [Outcome(condition.format(count), (Step(_WAIT, count),), rest * count) for count in (0, 1)]


def _companion(word: str, known: Circumstances) -> list[Outcome]:
    use = known.use
    if use.partner in ("", "thread pipeline"):
        return _on_groups(word, use.pending)
    if word == "pipeline_producer_commit" or (word, use.partner) == ("producer_commit", "atomic pipeline"):
        return [Outcome("", (Step(_COPY_ARRIVE if use.partner == "barrier" else "cp.async.wait_all"),))]
    if use.partner.startswith("atomic"):
        return [Outcome("", remark=_ATOMICS)]
    return [Outcome("", _on_mbarrier(word, known), _OUTSIDE_SHARED.get(word, ""))]


def _on_groups(word: str, count: int | None) -> list[Outcome]:
    """The waits of cooperative groups, and a pipeline of one thread."""
    if word == "producer_commit":
        return [Outcome("", (Step(_COMMIT),))]
    if word == "consumer_wait":
        return _counted_waits("the count of later stages that are committed is {}")
    if word.endswith("wait_prior") and count is None:
        return _counted_waits("its template argument is {}")
    if "wait" not in word:
        return [Outcome("", remark="For a pipeline of one thread it does nothing.")]
    remark = "The group then synchronises." if word.startswith("wait") else ""
    return [Outcome("", (Step(_WAIT, min(count or 0, MOST_PENDING)),), remark)]


def _on_mbarrier(word: str, known: Circumstances) -> tuple[Step, ...]:
    test = "try_wait" if known.target.arch and HOPPER.met_by(known.target) else "test_wait"
    wait, wait_parity = (Step(f"mbarrier.{test}{how}.shared.b64", retries=True) for how in ("", ".parity"))
    arrive, init = Step(_ARRIVE), Step("mbarrier.init.shared.b64")
    if word == "arrive" and known.arrives_often and test == "test_wait":
        return Step(
            "mbarrier.arrive.noComplete.shared.b64", guard="the count is above 1, for all but one"
        ), arrive
    return {
        "init": (init,),
        "make_pipeline": (init._replace(loop="in the group's first thread, for each stage's two barriers"),),
        "arrive": (arrive,),
        "arrive_and_wait": (arrive, wait),
        "arrive_and_drop": (Step("mbarrier.arrive_drop.shared.b64"),),
        "wait": (wait,),
        "wait_parity": (wait_parity,),
        "producer_acquire": (wait_parity,),
        "producer_commit": (Step(_COPY_ARRIVE), arrive),
        "consumer_wait": (wait_parity,),
        "consumer_release": (arrive,),
    }[word]
