"""Finds the page that `explain` shows for a topic."""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import partial

from rich.console import Group, RenderableType
from rich.text import Text

from cudabuiltins.isa.builtins import BUILTINS
from cudabuiltins.isa.forms import FORMS
from cudabuiltins.isa.intrinsics import Intrinsic, all_intrinsics
from cudabuiltins.isa.meanings import meaning_of
from cudabuiltins.isa.mlir_ops import MLIR_OPS
from cudabuiltins.isa.targets import ARCHES, Target
from cudabuiltins.model.errors import Error
from cudabuiltins.model.explanation import Explanation
from cudabuiltins.model.options import Options
from cudabuiltins.report.explain.builtin_pages import explain_builtin
from cudabuiltins.report.explain.concepts import BY_NAME, CONCEPTS, concept_named, explain_concept
from cudabuiltins.report.explain.instruction_pages import explain_intrinsic, explain_op
from cudabuiltins.report.explain.library_pages import NAMES, explain_functions, functions_named
from cudabuiltins.report.explain.pasted import explain_code
from cudabuiltins.report.explain.target_pages import explain_target
from cudabuiltins.report.sheet import Prose, pairs, section, title
from cudabuiltins.rules.base import AnyRule, all_rules, static_rules
from cudabuiltins.rules.manual import page_of, setting_of
from cudabuiltins.rules.other_rules import OTHER_RULES

_LONGEST = 1000
_ARCH = re.compile(r"(?i)(?:sm|compute)_?\d+[af]?")
#: A declaration of an intrinsic, or its name with no arguments.
_INTRINSIC = re.compile(r"(?:declare [^@]*)@(llvm\.[\w.]+)\(.*|@?(llvm\.[\w.]+)(?:\(\))?")


def explain_topic(topic: str | None, target: Target) -> Explanation:
    topic = " ".join(str(topic or "").split())
    if not topic:
        return _index()
    if len(topic) > _LONGEST:
        raise Error(f"the topic is longer than the limit of {_LONGEST} characters")
    pages = _pages()
    intrinsic = _INTRINSIC.fullmatch(topic)
    name = intrinsic[1] or intrinsic[2] if intrinsic else topic
    for spelling in (name, name.replace("_", "-"), f"__nvvm_{name}", f"__{name}", f"llvm.{name}"):
        if spelling in pages:
            return pages[spelling](target)
    explanation = _explain_word(name, target) or explain_code(topic, target) or _explain_qualifier(name)
    if explanation is None:
        raise Error(
            f"unknown topic '{topic[:200]}'; "
            f"{_nearest(name, pages) or '`cudabuiltins explain` lists the topics'}"
        )
    return explanation


def _explain_word(name: str, target: Target) -> Explanation | None:
    if concept := concept_named(name):
        return explain_concept(concept)
    if _ARCH.fullmatch(name):
        return explain_target(Options.parse(name, None, (), (), None).arches[0])
    functions = functions_named(name)
    return explain_functions(name, functions, target) if functions else None


def _explain_qualifier(name: str) -> Explanation | None:
    word = name.removeprefix(".")
    takers = dict.fromkeys(f"`{form.name}`" for form in FORMS if word in form.options)
    if not takers:
        return None
    meaning = Prose(f"A qualifier: {meaning_of(word)}.")
    return Explanation(name, Group(title(f".{word}"), meaning, section("Taken by", Prose(", ".join(takers)))))


def _nearest(name: str, pages: Iterable[str]) -> str:
    word = name if re.fullmatch(r"[A-Za-z ]+", name) else re.split(r"[\s(<]", name, maxsplit=1)[0]
    functions = {each.rpartition("::")[2]: each for each in reversed(NAMES)}
    names = {each: each for each in (*pages, *(form.name for form in FORMS), *NAMES, *map(str, ARCHES))}
    names |= functions | {alias: concept.name for alias, concept in BY_NAME.items()}
    near = get_close_matches(word, names, n=3) or [each for each in names if word in each][:5]
    topics = dict.fromkeys(names[each] for each in near)
    return f"did you mean {' or '.join(f'`{each}`' for each in topics)}?" if topics else ""


def _pages() -> dict[str, Callable[[Target], Explanation]]:
    overloads: dict[str, list[Intrinsic]] = {}
    for intrinsic in all_intrinsics():
        overloads.setdefault(intrinsic.name, []).append(intrinsic)
    pages: dict[str, Callable[[Target], Explanation]] = {
        name: partial(explain_intrinsic, each) for name, each in overloads.items()
    }
    for builtin in BUILTINS.values():
        names = [builtin.name, builtin.intrinsic]
        if builtin.size:
            names.append(f"{builtin.intrinsic}.s")
        for name in names:
            pages[name] = partial(explain_builtin, builtin, name, name.endswith(".s"))
    pages |= {name: partial(explain_op, op) for name, op in MLIR_OPS.items()}
    pages |= {name: partial(_other_rule_page, name) for name in OTHER_RULES}
    return pages | {name: partial(_rule_page, rule) for name, rule in all_rules().items()}


def _rule_page(rule: AnyRule, _: Target) -> Explanation:
    page = page_of(rule)
    parts: list[RenderableType] = [title(f"{rule.name} ({rule.severity})"), Prose(page.summary)]
    for paragraph in page.paragraphs:
        parts += [Text(), Prose(paragraph)]
    for example in page.examples:
        heading, style = ("Right", "green") if example.good else ("Wrong", "red")
        parts.append(section(heading, Text(example.code.rstrip(), style)))
    return Explanation(rule.name, Group(*parts, Text(), Prose(setting_of(rule), "dim")))


def _other_rule_page(name: str, _: Target) -> Explanation:
    return Explanation(name, Group(title(name), Prose(OTHER_RULES[name])))


def _index() -> Explanation:
    builtins = Text("\n".join(BUILTINS), "cyan")
    rules = [(name, page_of(rule).summary) for name, rule in all_rules().items()]
    body = Group(
        title("Topics"),
        Prose(
            "Name any of these after `cudabuiltins explain`, or type a call or a line of PTX, IR or MLIR "
            "in quotes:"
        ),
        Text("  '__nvvm_cp_async_cg_shared_global_16(dst, src, 12)'", "cyan"),
        section("Concepts", pairs((concept.name, concept.summary) for concept in CONCEPTS)),
        section("Targets", Prose("Each architecture, such as `sm_80` or `sm_90a`.")),
        section("Builtins", builtins),
        section("Library functions", Text("\n".join(NAMES), "cyan")),
        section("Instructions", Text("\n".join(dict.fromkeys(form.name for form in FORMS)), "cyan")),
        section("Intrinsics", Prose("Each of LLVM's for these, such as `llvm.nvvm.cp.async.wait.group`.")),
        section("MLIR ops", Text("\n".join(MLIR_OPS), "cyan")),
        section("Rules", pairs(each for each in rules if each[0] in static_rules())),
        section("Rules of `run`", pairs(each for each in rules if each[0] not in static_rules())),
    )
    return Explanation("", body)
