"""Explains a function of NVIDIA's libraries: what it becomes, what decides that, and what completes it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from cudabuiltins.codegen.library import outcomes_of
from cudabuiltins.isa import library
from cudabuiltins.isa.forms import FORMS
from cudabuiltins.isa.grammar import Shape
from cudabuiltins.isa.library import Companion, Partner
from cudabuiltins.isa.operations import Kind, Role
from cudabuiltins.isa.targets import Arch, Target
from cudabuiltins.model.explanation import Explanation
from cudabuiltins.model.site import Site
from cudabuiltins.ptx.opcodes import fields_of, item_count, listed, match_opcode
from cudabuiltins.readers.common.library_snippet import CALL, site_of_library_call
from cudabuiltins.report.explain.instruction_pages import grammars, meaning_of_site
from cudabuiltins.report.explain.judged import Steps, copied_bytes, judged
from cudabuiltins.report.sheet import Prose, section, title


class _Page(NamedTuple):
    usage: str
    summary: str = ""
    decided_by: str = ""
    completed_by: str = ""


#: A call's site with each kind of object that it may be given.
_Sites = dict[Partner | None, Site]
_ALIGNMENT = (
    "the greater of the element type's and that of a `cuda::aligned_size_t` which is passed as the size"
)
_PAGES = {
    library.CUDA_MEMCPY: _Page(
        "cuda::memcpy_async(group, dst, src, size, completion)",
        "Copies `size` bytes, which the threads of the group share out. Without a group, one thread copies "
        "all.",
        f"The target, the memory spaces and the alignment, which is {_ALIGNMENT}. It never looks at an "
        "address's own alignment, so `void *`, `char` and `half` get plain loads unless the size promises "
        "more.",
        "The barrier's phase, after `arrive_and_wait`; or the pipeline's `producer_commit` and then "
        "`consumer_wait`.",
    ),
    library.GROUP_MEMCPY: _Page(
        "cooperative_groups::memcpy_async(group, dst, src, size)",
        "Copies `size` bytes, which the threads of the group share out, and commits them as one group. "
        "With a length after each pointer, it copies the lesser, in elements.",
        "The target, the memory spaces and the alignment, which is that of a `cuda::aligned_size_t` or "
        "else of the element type. Where that is below 4, it looks at the addresses as it runs.",
        "`cooperative_groups::wait` or `wait_prior`, which every thread of the group must call.",
    ),
    library.PIPELINE_COPY: _Page(
        "__pipeline_memcpy_async(dst, src, size)",
        "Starts a copy of 4, 8 or 16 bytes from global to shared memory, each aligned to the size. A fourth "
        "argument counts the bytes at the end that are filled with zeros, so `src_size` is the size less "
        "that.",
        "The size. Below sm_80 it falls back to plain loads and stores.",
        "`__pipeline_commit` and then `__pipeline_wait_prior`; or `__pipeline_arrive_on` and a wait on "
        "that barrier.",
    ),
    library.PIPELINE_WAIT: _Page(
        "__pipeline_wait_prior(count)",
        "Waits until only this thread's newest `count` groups are in flight. Uncommitted copies are not "
        "covered.",
        f"The count, of which it takes at most {library.MOST_PENDING}. One that is no constant becomes a "
        "branch.",
    ),
}
_COMPANION_PAGES = {
    Companion.GROUP_WAIT: _Page("cooperative_groups::wait(group)", "Waits for all of the group's copies."),
    Companion.GROUP_WAIT_PRIOR: _Page(
        "cooperative_groups::wait_prior<1>(group)",
        "Waits for all but the newest calls of `memcpy_async`, as many as its template argument says.",
    ),
    Companion.MAKE_PIPELINE: _Page(
        "cuda::make_pipeline(group, &state)", "Makes a block's pipeline, or with no arguments a thread's."
    ),
    Companion.WAIT_PRIOR: _Page(
        "cuda::pipeline_consumer_wait_prior<1>(pipe)",
        "Waits for all but the newest stages of a thread's pipeline, as many as its template argument says.",
    ),
    Companion.COMMIT_TO_BARRIER: _Page(
        "cuda::pipeline_producer_commit(pipe, bar)",
        "Holds a barrier's phase open until the copies of a thread's pipeline finish.",
        completed_by="A wait on the barrier, once every thread has arrived on it.",
    ),
    Companion.ACQUIRE: _Page(
        "pipe.producer_acquire()", "Waits until the consumers have released the next stage."
    ),
    Companion.COMMIT: _Page(
        "pipe.producer_commit()",
        "Closes the stage that holds the copies since the last commit.",
        completed_by="`consumer_wait`, once it has been called for each earlier stage.",
    ),
    Companion.CONSUMER_WAIT: _Page(
        "pipe.consumer_wait()", "Waits until the oldest stage's copies have landed."
    ),
    Companion.RELEASE: _Page("pipe.consumer_release()", "Gives the oldest stage back to the producers."),
    Companion.INIT: _Page(
        "cuda::init(&bar, expected)",
        "Makes a barrier whose phases each take the expected number of arrivals.",
    ),
    Companion.ARRIVE: _Page(
        "bar.arrive()", "Arrives, and returns a token for `wait`.", completed_by="`wait`, given its token."
    ),
    Companion.ARRIVE_AND_WAIT: _Page(
        "bar.arrive_and_wait()", "Arrives, and waits for the phase and the copies that are tied to it."
    ),
    Companion.ARRIVE_AND_DROP: _Page("bar.arrive_and_drop()", "Arrives, and leaves all later phases."),
    Companion.WAIT: _Page(
        "bar.wait(token)", "Waits for the token's phase, and the copies that are tied to it."
    ),
    Companion.WAIT_PARITY: _Page("bar.wait_parity(parity)", "Waits for the phase of this parity."),
}
_COMPLETIONS = {
    Kind.COPY: "`cp.async.commit_group` and then `cp.async.wait_group`, or `cp.async.wait_all`.",
    Kind.COMMIT: "A `wait_group` whose count is at most the number of later groups.",
    Kind.COPY_ARRIVE: "A wait on the barrier, once every thread has arrived on it.",
    Kind.BULK_COPY: "A wait on its mbarrier, whose phase an `expect_tx` must tell of these bytes.",
    Kind.BULK_STORE: "`cp.async.bulk.commit_group` and then `cp.async.bulk.wait_group`.",
    Kind.BULK_COMMIT: "A `cp.async.bulk.wait_group` whose count is at most the number of later groups.",
    Kind.PREFETCH: "Nothing: it is a hint, and cannot be waited for.",
}
_NOTHING_TO_COMPLETE = "Nothing: it starts no copy."
_USUAL_TARGETS = (Target(Arch(80)), Target(Arch(90)))
_ALIASES = {"cg::": "cooperative_groups::", "cde::": library.EXPERIMENTAL}
NAMES = (*library.operation_names(), *library.COMPANIONS)


def functions_named(name: str) -> list[str]:
    """The full names that a name may stand for, with or without its namespaces."""
    name = name.removeprefix("::")
    name = next(
        (full + name.removeprefix(short) for short, full in _ALIASES.items() if name.startswith(short)), name
    )
    return [each for each in NAMES if each == name or each.endswith(f"::{name}")]


def explain_functions(topic: str, names: list[str], target: Target) -> Explanation:
    pages = (
        _ptx_page(name, target) if name.startswith(library.PTX) else _page(name, target) for name in names
    )
    return Explanation(topic, Group(*(part for page in pages for part in (*page, Text()))))


def explain_library_call(call: re.Match[str], names: list[str], target: Target) -> Explanation:
    """Judge and explain a match of `CALL`, given the functions that its name may stand for."""
    name = next((each for each in names if _is_method(each) == bool(call["object"])), names[0])
    sites = _sites_of(name, call, _partners_of(name, call["arguments"]))
    if not sites:
        remark = Prose(
            "These arguments fit no overload that is known, so this is the function's own page.", "italic"
        )
        return Explanation(call[0], Group(remark, Text(), explain_functions(name, [name], target)))
    findings, frames, is_sound = judged(next(iter(sites.values())), call[0], target)
    return Explanation(call[0], Group(*frames, *_described(name, sites, is_sound, target)), findings)


def summary_of(name: str) -> str:
    """What a function does, if there is more to say than that it is one instruction."""
    return _facts(name).summary if name in NAMES else ""


def _is_method(name: str) -> bool:
    signature = library.signature_of(name)
    return signature is not None and signature.is_method


def _sites_of(name: str, call: re.Match[str], partners: Sequence[Partner | None]) -> _Sites:
    return {partner: site for partner in partners if (site := site_of_library_call(name, call, partner))}


def _partners_of(name: str, arguments: str) -> Sequence[Partner | None]:
    """The kinds of object that a function may be given. A typed name such as `pipe` narrows them."""
    if name == library.CUDA_MEMCPY:
        last = arguments.rpartition(",")[2].lower()
        if "pipe" in last:
            return [Partner.PIPELINE]
        return [Partner.BARRIER] if "bar" in last else [Partner.BARRIER, Partner.PIPELINE]
    if name == Companion.MAKE_PIPELINE.value and not arguments.strip():
        return [Partner.THREAD_PIPELINE]
    signature = library.signature_of(name)
    return signature.partners if signature and signature.partners else [None]


def _facts(name: str) -> _Page:
    if companion := library.COMPANIONS.get(name):
        has_scope = bool(library.SIGNATURES[companion].partners)
        decided_by = "The target, and the scope of the barrier or pipeline." if has_scope else ""
        return _COMPANION_PAGES[companion]._replace(decided_by=decided_by)
    if name in library.SIZED_COPIES:
        return _Page(f"{name}(dst, src, src_size)")
    return _PAGES.get(name) or _Page("" if name.startswith(library.PTX) else _plain_usage(name))


def _plain_usage(name: str) -> str:
    opcode, order = library.PLAIN[name]
    if name == library.BULK_WAIT_READ:
        return f"{name}<0>()"
    roles = []
    for field in fields_of(opcode):
        if field.role is not Role.RESULT and not (field.optional and field.role is Role.COUNT):
            roles.append(field.role.value)
        if field.shape is Shape.TENSOR:
            roles += (f"c{axis}" for axis in range(item_count(field, match_opcode(opcode).qualifiers)))
    if order:
        roles.insert(1, "arrivals")
    return f"{name}({', '.join(roles)})"


def _page(name: str, target: Target) -> Iterator[RenderableType]:
    call = CALL.fullmatch(_facts(name).usage)
    assert call
    sites = _sites_of(name, call, _partners_of(name, call["arguments"]))
    return _described(name, sites, True, target)


def _described(name: str, sites: _Sites, is_sound: bool, target: Target) -> Iterator[RenderableType]:
    facts, first = _facts(name), next(iter(sites.values()))
    yield title(name)
    if outcomes_of(first, target) is None:
        yield Prose(facts.summary or f"It is one `{first.instruction}`.")
        yield Text()
        yield from meaning_of_site(
            first, is_sound and (first.requires is None or first.requires.met_by(target)), target
        )
    else:
        yield Prose(facts.summary or "It is one instruction, where the target has that.")
        yield from _outcomes(sites, target) if is_sound else ()
        yield from copied_bytes(first) if is_sound else ()
    yield from _decision_and_completion(facts, first.kind, "Nothing: it is always this instruction.")


def _decision_and_completion(facts: _Page, kind: Kind | None, fixed: str) -> Iterator[Group]:
    yield section("What decides that", Prose(facts.decided_by or fixed))
    completed_by = facts.completed_by or (kind and _COMPLETIONS.get(kind)) or _NOTHING_TO_COMPLETE
    yield section("What completes it", Prose(completed_by))


def _outcomes(sites: _Sites, target: Target) -> Iterator[Group]:
    for partner, site in sites.items():
        given = f" with {partner.value}" if partner else ""
        older, newer = _USUAL_TARGETS
        if target.arch:
            yield section(f"Becomes{given}, on {target.arch}", Steps(site, target))
        elif outcomes_of(site, older) == outcomes_of(site, newer):
            yield section(f"Becomes{given}, from sm_80 on", Steps(site, older))
        else:
            yield section(f"Becomes{given}, on sm_80 to sm_89", Steps(site, older))
            yield section(f"Becomes{given}, from sm_90 on", Steps(site, newer))


def _ptx_page(name: str, target: Target) -> Iterator[RenderableType]:
    instruction, words = library.ptx_function(name.removeprefix(library.PTX)) or ("", [])
    words = list(filter(None, words))
    forms = [
        form for form in FORMS if form.name == instruction and all(word in form.options for word in words)
    ]
    with_words = f", with {listed(words, 'and')}" if words else ""
    yield from (
        title(name),
        Prose(f"It becomes one `{instruction}`{with_words}."),
        Text(),
        grammars(forms, target),
    )
    tags = (
        "Its leading tags, such as `space_cluster` or `sem_release`, each of which gives one qualifier. "
        "Its other arguments are the operands, in order. Type a whole call to see its instruction."
    )
    completions = dict.fromkeys(_COMPLETIONS.get(form.kind, "") for form in forms)
    yield from _decision_and_completion(_Page("", "", tags, " Or else: ".join(completions)), None, "")
