"""The pages of the ideas that findings and other pages take for granted."""

import re
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from cudabuiltins.model.explanation import Explanation
from cudabuiltins.report.sheet import Prose, byte_picture, section, title


class Concept(NamedTuple):
    name: str
    #: Its other names, with commas between them.
    aliases: str
    summary: str
    paragraphs: tuple[str, ...]
    see_also: str
    #: For a picture of a copy of 16 bytes, how many are read.
    bytes_read: tuple[int, ...] = ()


CONCEPTS = (
    Concept(
        "src_size",
        "source size, implicit src_size, cp-size, srcElements",
        "How many of a copy's bytes are read from its source. The rest of the destination is filled with "
        "zeros.",
        (
            "A `cp.async` always writes its whole size: 4, 8 or 16 bytes. Its `src_size` counts bytes, and "
            "not elements, from 0 up to that size. Any other value is undefined, and raises no fault.",
            "It is the third argument of a builtin, and there is never a fourth. Where it is left out, it is "
            "implicit and equals the size. Clang then calls the plain intrinsic, and with an explicit one "
            "the intrinsic that ends in `.s`. `emit` fills the implicit one in, unless you pass `--abi "
            "clang`.",
            "`__pipeline_memcpy_async` counts the other way round: its fourth argument is the bytes that "
            "are zeros.",
        ),
        "zero-fill oversized-src-size src-size-in-elements unbounded-src-size",
        (16, 12),
    ),
    Concept(
        "zero-fill",
        "zfill, ignore-src, zero filling",
        "A copy whose `src_size` is below its size writes zeros in place of the bytes that it does not read.",
        (
            "That is how a tile's ragged edge is copied: clamp the bytes that are left to the range from 0 "
            "to the size, and pass that as `src_size`. With 0 nothing is read, but the address must still "
            "be aligned.",
            "Skipping a copy under an `if` is not the same. It leaves whatever the stage held before.",
            "In PTX, a predicate may stand in the place of `src_size`. Where this `ignore_src` is true, "
            "the whole copy is zeros. A tensor copy fills what lies outside its tensor by itself.",
        ),
        "src_size unwritten-read negative-src-size",
        (6, 0),
    ),
    Concept(
        "cache-operators",
        "ca, cg, ca vs cg, ca against cg, ca cg, cg vs ca, cache operator, bypassL1",
        "`.ca` keeps a copy's data in L1 and L2. `.cg` keeps it in L2 only, and takes a size of 16 only.",
        (
            "Both give the same bytes. A tile that goes to shared memory is seldom read from global memory "
            "again, so `.cg` spares L1 for other data. Copies of 4 and 8 bytes have no choice, and are "
            "`.ca`.",
            "`__pipeline_memcpy_async` and `cuda::memcpy_async` take `.cg` for 16 bytes. MLIR calls it "
            "`bypassL1`.",
        ),
        "cp.async invalid-copy-size",
    ),
    Concept(
        "groups",
        "group, commit, commit group, wait group, async group, bulk group, cuda::pipeline",
        "A thread's copies complete in groups: a commit closes one, and a wait names how many may stay in "
        "flight.",
        (
            "`wait_group N` returns once all but the thread's N newest groups are complete. It does not "
            "cover a copy that was never committed; `wait_all` does. An empty group counts too, which is "
            "why the last iterations of a pipeline still commit.",
            "A wait serves only the thread that runs it. Before a thread reads what another copied, a "
            "barrier such as `__syncthreads()` must follow that other thread's wait.",
            "Bulk stores have groups of their own. Neither kind of wait covers the other kind of copy.",
        ),
        "cp.async.wait_group read-before-commit wait-too-lax read-without-barrier mismatched-wait",
    ),
    Concept(
        "mbarrier",
        "mbarriers, barrier, cuda::barrier, transaction count, tx-count, expect_tx",
        "A barrier in 8 bytes of shared memory, which counts both the threads and the bytes that have "
        "arrived.",
        (
            "One thread initialises it with the number of arrivals that a phase takes, and a block's "
            "barrier must follow that. A phase completes when all those arrivals have come and no bytes "
            "are outstanding. The next phase then starts by itself.",
            "`expect_tx` adds bytes for the phase to wait for, and a bulk load takes its bytes off as it "
            "lands. `cp.async.mbarrier.arrive` holds the phase open for a thread's non-bulk copies.",
            "A thread that sees the phase complete also sees all that was copied in it, whoever started "
            "the copy. `test_wait` and `try_wait` may say no, so they belong in a loop.",
        ),
        "parity mbarrier.init mbarrier.try_wait wrong-arrival-count wrong-byte-count",
    ),
    Concept(
        "parity",
        "phase, phases, phase parity",
        "Names an mbarrier's phase by whether its number is even or odd.",
        (
            "A wait for a parity succeeds once the phase of that parity is complete. The first phase has "
            "parity 0. A wait for 1 on a new barrier succeeds at once, which a producer uses to pass its "
            "first free stage.",
            "In a ring with one barrier to a stage, the parity flips each time that the ring wraps round.",
        ),
        "mbarrier wrong-parity invalid-parity",
    ),
    Concept(
        "proxy",
        "proxies, async proxy, proxy fence, generic proxy",
        "A path to memory whose accesses are not ordered with those of another path, until a proxy fence "
        "says so.",
        (
            "Ordinary loads and stores, and `cp.async`, use the generic proxy. Bulk and tensor copies use "
            "the async proxy. A barrier orders threads, but not proxies.",
            "So before a bulk copy reads what ordinary stores wrote, each writer needs a "
            "`fence.proxy.async`, and then a barrier. The other way round needs no fence: waiting for a "
            "bulk copy orders it.",
            "Tensor maps are read through a third proxy, so one that a kernel changes needs a "
            "`fence.proxy.tensormap::generic`.",
        ),
        "fence.proxy.async missing-proxy-fence",
    ),
    Concept(
        "alignment",
        "align, aligned, aligned_size_t, cuda::aligned_size_t",
        "Both addresses of a copy are multiples of its size, and those of a bulk copy multiples of 16.",
        (
            "A tensor copy's buffer is aligned to 128, and an mbarrier to 8. The usual fault is a row that "
            "is padded by one element against bank conflicts: pad it by 16 bytes instead.",
            "`cuda::aligned_size_t<N>` promises that both addresses and the size are multiples of N. The "
            "libraries pick wider copies on that promise, and do not test it.",
        ),
        "misaligned-address under-aligned-buffer cuda::memcpy_async",
    ),
    Concept(
        "bulk-copies",
        "bulk, bulk copy, tma, tensor copy, tensor map",
        "From sm_90 on, one thread can start the copy of a whole tile, which the tensor memory accelerator "
        "does.",
        (
            "A plain bulk copy moves a multiple of 16 bytes. A tensor copy moves a box of a tensor, whose "
            "shape a tensor map describes.",
            "A load completes on an mbarrier that is told how many bytes to expect. A store completes in a "
            "bulk group, and its source must last until then.",
        ),
        "mbarrier proxy cp.async.bulk cp.async.bulk.tensor",
    ),
    Concept(
        "targets",
        "target, gating, arch, ptx, ptx version",
        "An operation needs both an architecture and a version of PTX. `cp.async` needs sm_80 and PTX 7.0.",
        (
            "Bulk copies need sm_90 and PTX 8.0. A target that ends in `a` has features of that one chip, "
            "and one that ends in `f` those of its family. Later chips need not have either.",
            "Only code that the compiler emits is gated, so `#if __CUDA_ARCH__ >= 800` is enough of a "
            "guard. With no `--arch`, `check` gates nothing, and says which target is the lowest that will "
            "do.",
        ),
        "sm_80 sm_90 unsupported-target",
    ),
)


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.lower())


#: Each concept by each of its names, as they are written.
BY_NAME = {name: each for each in CONCEPTS for name in (each.name, *each.aliases.split(", "))}
_BY_KEY = {_key(name): each for name, each in BY_NAME.items()}


def concept_named(name: str) -> Concept | None:
    return _BY_KEY.get(_key(name))


def explain_concept(concept: Concept) -> Explanation:
    parts: list[RenderableType] = [title(concept.name), Prose(concept.summary)]
    for paragraph in concept.paragraphs:
        parts += [Text(), Prose(paragraph)]
    for read in concept.bytes_read:
        parts += [Text(), byte_picture(16, read, f"With a `src_size` of {read}")]
    parts.append(section("See also", Prose(", ".join(f"`{name}`" for name in concept.see_also.split()))))
    return Explanation(concept.name, Group(*parts))
