"""What the library functions that pick their own instructions become, as the headers of CUDA 13 decide it."""

from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.isa import library
from cudabuiltins.isa.forms import CLUSTER, CTA, GLOBAL, ON_BARRIER
from cudabuiltins.isa.library import MOST_PENDING, Companion, LibraryUse, Partner
from cudabuiltins.isa.operations import COPY_SIZES
from cudabuiltins.isa.targets import AMPERE, HOPPER, Target, since

#: The opcode of a step that is an ordinary load and store.
PLAIN_COPY = ""


class LibraryStep(NamedTuple):
    opcode: str
    number: int | None = None  # a copy's size, or a wait's count
    #: The loop that it stands in, or else nothing.
    loop: str = ""
    retries: bool = False
    #: When it runs, or nothing for whenever its outcome applies.
    guard: str = ""


class Alternative(NamedTuple):
    #: When it applies, or nothing for always.
    condition: str
    steps: tuple[LibraryStep, ...] = ()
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
_COMMIT, _WAIT, _WAIT_ALL = "cp.async.commit_group", "cp.async.wait_group", "cp.async.wait_all"
_TO_SHARED = "it copies from global to shared memory"
_FALLS_BACK = "It falls back to plain loads and stores"
_ATOMICS = "It uses atomics, and no mbarrier."
_OUTSIDE_SHARED = {
    Companion.INIT: "A barrier outside shared memory uses atomics instead.",
    Companion.COMMIT: "With its state outside shared memory, it waits for the copies and uses atomics.",
}
_CTA_LOAD = since(90, "8.6")


def outcomes(name: str, known: Circumstances) -> list[Alternative]:
    """The ways in which a call may go. One with no condition follows whichever of the others was taken."""
    if name == library.CUDA_MEMCPY:
        return list(_memcpy(known))
    if name == library.GROUP_MEMCPY:
        return list(_group_memcpy(known))
    if name == library.PIPELINE_COPY:
        return list(_pipeline_copy(known))
    if name in library.HOPPER_WAITS:
        return [Alternative("", remark="Below sm_90 it traps.")]
    if not AMPERE.met_by(known.target):
        return [Alternative("", remark="Below sm_80 it becomes no asynchronous instruction.")]
    if name == library.MEMCPY_TX:
        return [Alternative("", (LibraryStep(_bulk_load(known.target)),))]
    if name == library.PIPELINE_WAIT:
        return _counted_waits("the count is {}")
    if name == library.PIPELINE_COMMIT:
        return [Alternative("", (LibraryStep(_COMMIT),))]
    return _companion(library.COMPANIONS[name], known)


def _copy(size: int, loop: bool = True) -> LibraryStep:
    return LibraryStep(
        f"cp.async.{'cg' if size == 16 else 'ca'}.shared.global", size, _each(size) if loop else ""
    )


def _plain(size: int) -> LibraryStep:
    return LibraryStep(PLAIN_COPY, size, _each(size))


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
    return min(max(use.promised_alignment or 1, use.element_alignment or 1), max(COPY_SIZES))


def _never_asynchronous(known: Circumstances, size: int) -> Alternative | None:
    if not AMPERE.met_by(known.target):
        return Alternative("", (_plain(size),), f"{_FALLS_BACK}, as the target is below sm_80.")
    if known.is_to_shared is False:
        return Alternative(
            "", (_plain(size),), f"{_FALLS_BACK}, as this is no copy from global to shared memory."
        )
    return None


def _memcpy(known: Circumstances) -> Iterator[Alternative]:
    alignment = _alignment(known.use)
    if plain := _never_asynchronous(known, alignment or 1):
        yield plain
    elif alignment is None:
        for size in reversed(COPY_SIZES):
            amount = "16 or more" if size == 16 else size
            promise = f"the element type or an `aligned_size_t` promises an alignment of {amount}"
            yield Alternative(_both(promise, _spaces(known)), _memcpy_steps(size, known))
        yield Alternative("none of these holds", (_plain(1),), f"{_FALLS_BACK}.")
    elif alignment < min(COPY_SIZES):
        cure = "If both buffers and the size allow it, pass `cuda::aligned_size_t<4>` or more."
        remark = f"{_FALLS_BACK}, as the types promise an alignment of only {alignment}. {cure}"
        yield Alternative("", (_plain(alignment),), remark)
    else:
        remark = f"The types promise an alignment of {alignment}. Below 4 it would fall back to plain loads."
        yield Alternative(_spaces(known), _memcpy_steps(alignment, known), remark)
        if not known.is_to_shared:
            yield Alternative("it does not", (_plain(alignment),), f"{_FALLS_BACK}.")


def _memcpy_steps(size: int, known: Circumstances) -> tuple[LibraryStep, ...]:
    partner = known.use.partner
    if partner is Partner.BARRIER and size == 16 and known.target.arch and HOPPER.met_by(known.target):
        opcodes = (_bulk_load(known.target), "mbarrier.expect_tx.shared.b64")
        return tuple(
            LibraryStep(opcode, guard="this is the one thread that its group elects") for opcode in opcodes
        )
    if partner is Partner.BARRIER:
        return _copy(size), LibraryStep(_COPY_ARRIVE)
    if partner is Partner.ATOMIC_BARRIER:
        return _copy(size), LibraryStep(_WAIT_ALL)
    return (_copy(size),)


def _bulk_load(target: Target) -> str:
    return f"cp.async.bulk.{CTA if _CTA_LOAD.met_by(target) else CLUSTER}.{GLOBAL}.{ON_BARRIER}"


def _group_memcpy(known: Circumstances) -> Iterator[Alternative]:
    use = known.use
    alignment = min(use.promised_alignment, 16) if use.promised_alignment else _alignment(use)
    if plain := _never_asynchronous(known, alignment or 1):
        yield plain
    elif alignment in COPY_SIZES:
        remark = f"The types promise an alignment of {alignment}. Below 4 it might fall back to plain loads."
        yield Alternative(_spaces(known), (_copy(alignment),), remark)
        if not known.is_to_shared:
            yield Alternative("it does not", (_plain(alignment),), f"{_FALLS_BACK}.")
    else:
        remark = "Any bytes before and after the aligned part take plain loads."
        for size in reversed(COPY_SIZES):
            agree = f"{size} is the most that both addresses can be aligned to together"
            yield Alternative(_both(agree, _spaces(known)), (_copy(size),), remark if size == 16 else "")
        yield Alternative(
            "none of these holds, or the copy is shorter than that", (_plain(1),), f"{_FALLS_BACK}."
        )
    if AMPERE.met_by(known.target):
        yield Alternative("", (LibraryStep(_COMMIT),))


def _pipeline_copy(known: Circumstances) -> Iterator[Alternative]:
    if not AMPERE.met_by(known.target):
        yield Alternative("", (_plain(1),), f"{_FALLS_BACK}, as the target is below sm_80.")
    else:
        yield from (
            Alternative(f"the size is {size}", (_copy(size, loop=False),)) for size in reversed(COPY_SIZES)
        )


def _counted_waits(condition: str) -> list[Alternative]:
    rest = f"Each further count up to {MOST_PENDING} has a wait of its own, which is not shown."
    return [
        Alternative(condition.format(0), (LibraryStep(_WAIT, 0),)),
        Alternative(condition.format(1), (LibraryStep(_WAIT, 1),), rest),
    ]


def _companion(function: Companion, known: Circumstances) -> list[Alternative]:
    partner = known.use.partner
    if partner in (None, Partner.THREAD_PIPELINE):
        return _on_groups(function, known.use.pending)
    if function is Companion.COMMIT_TO_BARRIER:
        return [Alternative("", (LibraryStep(_COPY_ARRIVE if partner is Partner.BARRIER else _WAIT_ALL),))]
    if function is Companion.COMMIT and partner is Partner.ATOMIC_PIPELINE:
        return [Alternative("", (LibraryStep(_WAIT_ALL),))]
    if partner in (Partner.ATOMIC_BARRIER, Partner.ATOMIC_PIPELINE):
        return [Alternative("", remark=_ATOMICS)]
    return [Alternative("", _on_mbarrier(function, known), _OUTSIDE_SHARED.get(function, ""))]


def _on_groups(function: Companion, count: int | None) -> list[Alternative]:
    """The waits of cooperative groups, and a pipeline of one thread."""
    wait = LibraryStep(_WAIT, min(count or 0, MOST_PENDING))
    match function:
        case Companion.COMMIT:
            return [Alternative("", (LibraryStep(_COMMIT),))]
        case Companion.CONSUMER_WAIT:
            return _counted_waits("the count of later stages that are committed is {}")
        case Companion.WAIT_PRIOR | Companion.GROUP_WAIT_PRIOR if count is None:
            return _counted_waits("its template argument is {}")
        case Companion.WAIT_PRIOR:
            return [Alternative("", (wait,))]
        case Companion.GROUP_WAIT | Companion.GROUP_WAIT_PRIOR:
            return [Alternative("", (wait,), "The group then synchronises.")]
    return [Alternative("", remark="For a pipeline of one thread it does nothing.")]


def _on_mbarrier(function: Companion, known: Circumstances) -> tuple[LibraryStep, ...]:
    is_hopper = known.target.arch is not None and HOPPER.met_by(known.target)
    test = "try_wait" if is_hopper else "test_wait"
    wait = LibraryStep(f"mbarrier.{test}.shared.b64", retries=True)
    wait_parity = LibraryStep(f"mbarrier.{test}.parity.shared.b64", retries=True)
    arrive, init = LibraryStep(_ARRIVE), LibraryStep("mbarrier.init.shared.b64")
    if function is Companion.ARRIVE and known.arrives_often and not is_hopper:
        guard = "the count is above 1, for all but one"
        return LibraryStep("mbarrier.arrive.noComplete.shared.b64", guard=guard), arrive
    each_barrier = "in the group's first thread, for each stage's two barriers"
    return {
        Companion.INIT: (init,),
        Companion.MAKE_PIPELINE: (init._replace(loop=each_barrier),),
        Companion.ARRIVE: (arrive,),
        Companion.ARRIVE_AND_WAIT: (arrive, wait),
        Companion.ARRIVE_AND_DROP: (LibraryStep("mbarrier.arrive_drop.shared.b64"),),
        Companion.WAIT: (wait,),
        Companion.WAIT_PARITY: (wait_parity,),
        Companion.ACQUIRE: (wait_parity,),
        Companion.COMMIT: (LibraryStep(_COPY_ARRIVE), arrive),
        Companion.CONSUMER_WAIT: (wait_parity,),
        Companion.RELEASE: (arrive,),
    }[function]
