"""A rule's manual page, taken from its docstring."""

import inspect
import re
from typing import NamedTuple

from cudabuiltins.rules.base import AnyRule, RunRule

#: What the examples take for granted.
SETTING = (
    "In the examples, `SHARED` and `GLOBAL` stand for `__attribute__((address_space(3)))` and "
    "`__attribute__((address_space(1)))`. Bare statements stand in a device function with the parameters "
    "`SHARED void *dst, const GLOBAL void *src, SHARED long *bar, int n, unsigned to, char *from`."
)
RUN_SETTING = (
    "Only `run` reports it. In the examples, 64 threads run the statements for sm_90, with the namespace "
    "`cuda::ptx` "
    "in use. They have `int *in, int *out`, `int t = threadIdx.x`, and in shared memory `int tile[64]` and "
    "`uint64_t bar`. Those for Hopper and Blackwell also have the `cluster` of cooperative "
    "groups, a `map` of "
    "64 integers, a shared `int box[1024]`, and short wrappers such as `wgmma`, whose operands "
    "`fill_operands` writes."
)
_EXAMPLE = re.compile(r"^```(\w+) (bad|good)\n(.*?)^```\n?", re.DOTALL | re.MULTILINE)


class Example(NamedTuple):
    language: str
    good: bool
    code: str


class Page(NamedTuple):
    summary: str
    paragraphs: list[str]
    examples: list[Example]


def page_of(rule: AnyRule) -> Page:
    text = inspect.getdoc(rule.check) or ""
    summary, *paragraphs = (" ".join(part.split()) for part in _EXAMPLE.sub("", text).strip().split("\n\n"))
    examples = [
        Example(language, verdict == "good", code) for language, verdict, code in _EXAMPLE.findall(text)
    ]
    return Page(summary, paragraphs, examples)


def markdown_of(page: Page) -> list[str]:
    """The lines that follow a page's heading."""
    lines = []
    for paragraph in (page.summary, *page.paragraphs):
        lines += ["", paragraph]
    for example in page.examples:
        lines += ["", "Right:" if example.good else "Wrong:"]
        lines += ["", f"```{example.language}", f"{example.code}```"]
    return lines


def setting_of(rule: AnyRule) -> str:
    return RUN_SETTING if isinstance(rule, RunRule) else SETTING
