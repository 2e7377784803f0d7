"""Explains an architecture: which operations it has, and which it lacks."""

from collections.abc import Iterable

from rich.console import Group, RenderableType

from cudabuiltins.isa.forms import FORMS
from cudabuiltins.isa.targets import AMPERE, Arch, Requirement, oldest_ptx
from cudabuiltins.model.explanation import Explanation
from cudabuiltins.report.sheet import Prose, pairs, section, title

_GENERATIONS = {
    50: "Maxwell",
    60: "Pascal",
    70: "Volta",
    75: "Turing",
    80: "Ampere",
    89: "Ada",
    90: "Hopper",
    100: "Blackwell or later",
}
_SUFFIXES = {
    "a": " It has the features of this one chip.",
    "f": " It has the features of this chip's family.",
}


def explain_target(arch: Arch) -> Explanation:
    generation = _GENERATIONS[max(number for number in _GENERATIONS if number <= arch.number)]
    summary = (
        f"{generation}. Naming it takes PTX {oldest_ptx(arch)} or later.{_SUFFIXES.get(arch.suffix, '')}"
    )
    parts: list[RenderableType] = [title(str(arch)), Prose(summary)]
    if not AMPERE.admits(arch):
        parts.append(
            Prose("It has no asynchronous copies, so the libraries fall back to plain loads and stores.")
        )
    has = [form for form in FORMS if form.requires.admits(arch)]
    names = {form.name for form in has}
    lacking = [(form.name, form.requires) for form in FORMS if form.name not in names]
    lacking += (
        (f".{word}", needs)
        for form in has
        for word, needs in form.options.items()
        if needs and not needs.admits(arch)
    )
    if has:
        parts.append(
            section(
                "It has",
                _grouped((f"PTX {max(form.requires.ptx, oldest_ptx(arch))}", form.name) for form in has),
            )
        )
    if lacking:
        parts.append(section("It lacks", _grouped((_first(needs), name) for name, needs in lacking)))
    return Explanation(str(arch), Group(*parts))


def _first(needs: Requirement) -> str:
    return f"{'from' if needs.only is None else 'as in'} {needs.lowest[0]}"


def _grouped(rows: Iterable[tuple[str, str]]) -> RenderableType:
    """Each name once, under the first heading that it comes with."""
    headings: dict[str, str] = {}
    for heading, name in sorted(rows, key=lambda row: (len(row[0]), row[0])):
        headings.setdefault(name, heading)
    groups: dict[str, list[str]] = {}
    for name, heading in headings.items():
        groups.setdefault(heading, []).append(f"`{name}`")
    return pairs((heading, ", ".join(names)) for heading, names in groups.items())
