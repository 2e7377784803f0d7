"""The result of `explain`."""

from __future__ import annotations

import io
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cudabuiltins.model.results import Finding

if TYPE_CHECKING:
    from rich.console import RenderableType


@dataclass(frozen=True, slots=True)
class Explanation:
    """A rich renderable. `str()` gives it as plain text, 80 columns wide."""

    topic: str
    _body: RenderableType = field(repr=False, compare=False)
    #: What is wrong with a call that was given as the topic.
    findings: tuple[Finding, ...] = ()

    def __rich__(self) -> RenderableType:
        return self._body

    def __str__(self) -> str:
        from rich.console import Console

        page = io.StringIO()
        Console(file=page, width=80, color_system=None, force_terminal=False, force_jupyter=False).print(self)
        return "".join(f"{line.rstrip()}\n" for line in page.getvalue().splitlines())
