"""Puts a run, the page's scripts and its style into one file that needs no other."""

import json
from base64 import b64encode
from dataclasses import asdict
from importlib.resources import files
from string import Template

from cudabuiltins.model.results import Finding, ProgramRun, Run
from cudabuiltins.model.scenes import Scene
from cudabuiltins.report.page.listings import listings_of
from cudabuiltins.report.words import verdict_lines

_MOST_SCENES = 8


def page_of(run: Run | ProgramRun) -> str:
    """It is all ASCII. Users' text is only in its data, which the scripts show as text."""
    folder = files(__package__)
    scripts = sorted((each for each in (folder / "scripts").iterdir() if each.name.endswith(".js")), key=str)
    modules = {
        f"page/{each.name}": f"data:text/javascript;base64,{b64encode(each.read_bytes()).decode()}"
        for each in scripts
    }
    return Template((folder / "page.html").read_text()).substitute(
        style=(folder / "page.css").read_text(),
        modules=_embedded({"imports": modules}),
        data=_embedded(_data_of(run)),
    )


def _embedded(data: object) -> str:
    """No text can end its script element."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")


def _data_of(run: Run | ProgramRun) -> dict[str, object]:
    scenes = _chosen_scenes(run)
    return {
        "verdict": run.verdict,
        "facts": verdict_lines(run)[:-1],
        "gaps": [f"{each.file}:{each.line}: {each.reason}" for each in run.unanalysed],
        "findings": [_finding(each, scenes) for each in run.findings],
        "scenes": list(map(asdict, scenes)),
        "listings": listings_of(run),
    }


def _chosen_scenes(run: Run | ProgramRun) -> list[Scene]:
    """Those that show a finding which none before does, or else the first."""
    unshown, chosen = {each.mark for each in run.findings}, []
    for scene in run.scenes:
        if marks := unshown & {each.mark for each in scene.moments}:
            unshown -= marks
            chosen.append(scene)
    return chosen[:_MOST_SCENES] or [each for each in run.scenes if each.steps][:1]


def _finding(finding: Finding, scenes: list[Scene]) -> dict[str, object]:
    showings = (
        {"scene": number, "moment": at}
        for number, scene in enumerate(scenes)
        for at, moment in enumerate(scene.moments)
        if moment.mark == finding.mark
    )
    said = {name: getattr(finding, name) for name in ("rule", "severity", "message", "help", "file", "line")}
    places = [(each.file, each.line, each.message) for each in finding.related if not each.is_brief]
    return said | {"places": places, "showing": next(showings, None)}
