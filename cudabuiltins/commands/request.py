"""What `run` is asked for, by its options and by the comments at the top of a file."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from cudabuiltins.model.errors import Error
from cudabuiltins.model.source import Source, decode
from cudabuiltins.readers.cuda.text.lexing import code_of
from cudabuiltins.readers.languages import CUDA, language_of

Size = int | str | Sequence[int] | None
_MAIN = re.compile(rb"\b(?:int|auto|void)\s+main\s*\(")
_OF_A_LAUNCH = ("kernel", "grid", "block", "smem", "args", "cluster")


class Request(NamedTuple):
    """How to launch a kernel. What is None comes from the file's header, or else from the kernel."""

    kernel: str | None = None
    grid: Size = None
    block: Size = None
    smem: int | str | None = None
    args: Mapping[str, Any] | Iterable[Any] | str | None = None
    timeline: bool = False
    build_dir: str | None = None
    select: Sequence[str] = ()
    ignore: Sequence[str] = ()
    jobs: int | None = None
    max_instructions: int | None = None
    seed: int = 0
    #: An array or the path of one, for some of the buffers.
    expect: Mapping[str, Any] | None = None
    rtol: float | None = None
    atol: float | None = None
    cluster: Size = None
    #: Whether to record the scenes of a page.
    scenes: bool = False
    #: What the file compiles to, if that is known.
    ptx: str | None = None

    def completed(self, header: Mapping[str, Any]) -> "Request":
        absent = (name for name in _OF_A_LAUNCH if getattr(self, name) is None)
        return self._replace(**{name: header[name] for name in absent if name in header})

    @property
    def describes_launch(self) -> bool:
        return bool(self.expect) or any(
            getattr(self, name) is not None for name in (*_OF_A_LAUNCH, "rtol", "atol")
        )


def header_of(text: str) -> dict[str, str]:
    """`arch` and `args`, and the settings of `launch`, from the comments at the top of a file."""
    top = re.match(r"(?:\s*(?://|;)[^\r\n]*|\s*/\*(?s:.*?)\*/)*", text)
    lines = re.findall(r"(?://|;)\s*(arch|launch|args)\s*:([^\r\n]*)", top[0] if top else "")
    header = {key: " ".join(value.strip() for name, value in lines if name == key) for key, _ in lines}
    for setting in header.pop("launch", "").split():
        name, _, value = setting.partition("=")
        if name not in ("grid", "block", "cluster", "smem", "kernel"):
            raise Error(
                f"unknown launch setting '{setting}'; write grid=, block=, cluster=, smem= or kernel="
            )
        header[name] = value
    return header


def has_launch_comments(source: Source) -> bool:
    return bool(header_of(decode(source.data)).keys() - {"arch"})


def is_program(path: str) -> bool:
    """Whether a file has a `main`, and no comment that describes a launch."""
    with suppress(Error):
        source = Source.read(path)
        is_described = has_launch_comments(source)
        return language_of(path) is CUDA and not is_described and bool(_MAIN.search(code_of(source)))
    return False
