"""Writes the pages and the picture that come from the product itself. `make docs` runs it."""

import re
import shutil
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import cudabuiltins
from cudabuiltins.commands.course import write_pages
from cudabuiltins.isa.forms import FORMS
from cudabuiltins.report.page.html import page_of as page_of_run
from cudabuiltins.rules.base import RunRule, all_rules
from cudabuiltins.rules.manual import RUN_SETTING, SETTING, markdown_of, page_of

DOCS = Path(__file__).resolve().parent
LESSONS = DOCS.parent / "cudabuiltins/lessons"
_GENERATED = "<!-- Written by `make docs`. Edit the source, not this page. -->"


def rules_page() -> str:
    pages = {rule: page_of(rule) for rule in all_rules().values()}
    lines = [_GENERATED, "# Rules", "", "| Rule | Severity | Only in `run` | Fault |", "|---|---|---|---|"]
    for rule, page in pages.items():
        mark = "yes" if isinstance(rule, RunRule) else ""
        lines.append(f"| [{rule.name}](#{rule.name}) | {rule.severity} | {mark} | {page.summary} |")
    lines += [
        "",
        SETTING,
        "",
        RUN_SETTING.replace("Only `run` reports it. In the examples", "For the rules of `run`"),
    ]
    for rule, page in pages.items():
        lines += ["", f"## {rule.name}", *markdown_of(page)]
    return "\n".join(lines) + "\n"


def instructions_page() -> str:
    lines = [
        _GENERATED,
        "# Instructions",
        "",
        "`cudabuiltins explain NAME` says what each qualifier and operand does.",
    ]
    for form in FORMS:
        operands = ", ".join(
            f"`{field.role}`" for field in {field.role: field for field in form.fields}.values()
        )
        lines += ["", f"## {form.title}", "", f"{form.summary} It needs {form.requires}."]
        lines += ["", f"Operands, where present: {operands}."] if operands else []
        lines += ["", "| Choice | Qualifiers | They need |", "|---|---|---|"] if form.choices else []
        for choice in form.choices:
            for needs, names in groupby(choice.options, choice.options.get):
                what = choice.what + " (required)" * choice.required
                lines.append(f"| {what} | {' '.join(f'`.{name}`' for name in names)} | {needs or ''} |")
    return "\n".join(lines) + "\n"


def tutorial_page() -> str:
    """The course's own page, with each kernel in the place of the link to it."""

    def listing(link: re.Match[str]) -> str:
        return f"```cuda\n// {link[1]}\n{(LESSONS / link[1]).read_text()}```"

    return f"{_GENERATED}\n" + re.sub(
        r"(?m)^\[(\w+\.cu)\]\(\1\)$", listing, (LESSONS / "README.md").read_text()
    )


PAGES = {"rules.md": rules_page, "instructions.md": instructions_page, "tutorial.md": tutorial_page}


def compile_lessons() -> None:
    """Write the PTX of each lesson that has a launch. It names its files without their folders."""
    for source in LESSONS.glob("*.cu"):
        head = "".join(re.findall(r"(?m)^// (?:launch|args):.*\n", source.read_text()))
        if arch := re.match(r"// arch: (\w+)", source.read_text()):
            ptx = cudabuiltins.emit(source, to="ptx", whole=True, arch=arch[1]).text
            code = re.sub(r'(\.file\s+\d+ ")[^"]*/', r"\1", ptx[ptx.index(".version") :])
            source.with_suffix(".ptx").write_text(f"// Compiled from {source.name} by nvcc.\n{head}\n{code}")


def draw_page() -> None:
    """Needs Chromium."""
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_pages(folder, page_of_run)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 780})
        page.goto(Path(folder, "pages/pipeline-early_refill.html").as_uri())
        page.keyboard.press("f")
        page.screenshot(path=DOCS / "page.png")


if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), encoding="utf-8")
    compile_lessons()
    draw_page()
