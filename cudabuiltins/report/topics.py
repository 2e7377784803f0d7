"""Finds the page that `explain` shows for a topic."""

import re
from collections.abc import Callable
from functools import partial

from rich.console import Group, RenderableType
from rich.text import Text

from cudabuiltins.isa.builtins import BUILTINS, FAMILY
from cudabuiltins.isa.forms import FORMS, OPCODE
from cudabuiltins.isa.intrinsics import Intrinsic, all_intrinsics
from cudabuiltins.isa.mlir_ops import MLIR_OPS
from cudabuiltins.model.errors import Error, suggestion
from cudabuiltins.model.explanation import Explanation
from cudabuiltins.report.builtin_pages import explain_builtin, explain_call
from cudabuiltins.report.instruction_pages import explain_instruction, explain_intrinsic, explain_op
from cudabuiltins.report.sheet import Prose, pairs, section, title
from cudabuiltins.rules.base import Rule, all_rules
from cudabuiltins.rules.manual import SETTING, page_of
from cudabuiltins.rules.other_rules import OTHER_RULES, RUN_RULES


def explain_topic(topic: str | None) -> Explanation:
    topic = " ".join(str(topic or "").split())
    if not topic:
        return _index()
    pages = _pages()
    name = topic.removeprefix("@").removesuffix("()") if topic.startswith(("@", "llvm.")) else topic
    for spelling in (name, name.replace("_", "-"), f"__nvvm_{name}", f"__{name}", f"llvm.{name}"):
        if spelling in pages:
            return pages[spelling]()
    first_word = re.split(r"[\s(]", name, maxsplit=1)[0]
    if explanation := _explain_code(topic, first_word):
        return explanation
    near = suggestion(first_word, [*pages, *(form.name for form in FORMS)])
    raise Error(f"unknown topic '{topic[:200]}'; {near or '`cudabuiltins explain` lists the topics'}")


def _explain_code(text: str, first_word: str) -> Explanation | None:
    """Explain a call or an instruction, if the text is one."""
    if "(" in text and FAMILY.fullmatch(first_word):
        return explain_call(text)
    without_guard = re.sub(r"^@!?\S+ ", "", text)
    if not OPCODE.match(without_guard):
        return None
    explanation = explain_instruction(text)
    is_unknown = any(each.rule == "unknown-instruction" for each in explanation.findings)
    return None if is_unknown and " " not in text else explanation


def _pages() -> dict[str, Callable[[], Explanation]]:
    overloads: dict[str, list[Intrinsic]] = {}
    for intrinsic in all_intrinsics():
        overloads.setdefault(intrinsic.name, []).append(intrinsic)
    pages: dict[str, Callable[[], Explanation]] = {
        name: partial(explain_intrinsic, each) for name, each in overloads.items()
    }
    for builtin in BUILTINS.values():
        names = [builtin.name, builtin.intrinsic]
        if builtin.size:
            names.append(f"{builtin.intrinsic}.s")
        for name in names:
            pages[name] = partial(explain_builtin, builtin, name, name.endswith(".s"))
    pages |= {name: partial(explain_op, op) for name, op in MLIR_OPS.items()}
    pages |= {name: partial(_run_rule_page, name) for name in OTHER_RULES}
    return pages | {name: partial(_rule_page, rule) for name, rule in all_rules().items()}


def _rule_page(rule: Rule) -> Explanation:
    page = page_of(rule)
    parts: list[RenderableType] = [title(f"{rule.name} ({rule.severity})"), Prose(page.summary)]
    for paragraph in page.paragraphs:
        parts += [Text(), Prose(paragraph)]
    for example in page.examples:
        heading, style = ("Right", "green") if example.good else ("Wrong", "red")
        parts.append(section(heading, Text(example.code.rstrip(), style)))
    return Explanation(rule.name, Group(*parts, Text(), Prose(SETTING, "dim")))


def _run_rule_page(name: str) -> Explanation:
    parts: list[RenderableType] = [title(name), Prose(OTHER_RULES[name])]
    if name in RUN_RULES:
        parts.append(Prose("Only `run` reports it.", "dim"))
    return Explanation(name, Group(*parts))


def _index() -> Explanation:
    builtins = Text("\n".join(BUILTINS), "cyan")
    rules = pairs((name, page_of(rule).summary) for name, rule in all_rules().items())
    body = Group(
        title("Topics"),
        Prose(
            "Name any of these after `cudabuiltins explain`, or type a whole call or instruction in quotes:"
        ),
        Text("  '__nvvm_cp_async_cg_shared_global_16(dst, src, 12)'", "cyan"),
        section("Builtins", builtins),
        section("Instructions", Text("\n".join(dict.fromkeys(form.name for form in FORMS)), "cyan")),
        section("Intrinsics", Prose("Each of LLVM's for these, such as `llvm.nvvm.cp.async.wait.group`.")),
        section("MLIR ops", Text("\n".join(MLIR_OPS), "cyan")),
        section("Rules", rules),
        section("Rules of `run`", Text("\n".join(RUN_RULES), "cyan")),
    )
    return Explanation("", body)
