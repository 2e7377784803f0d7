"""Real kernels to check and run: the sources inside wheels, which are downloaded and only unpacked."""

import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from measure import ROOT

FOLDER = ROOT / "build/wheels"
SUFFIXES = (".cu", ".cuh", ".c", ".cc", ".cpp", ".h", ".hpp", ".inl")


class Wheel(NamedTuple):
    name: str
    version: str

    def unpacked(self) -> Path:
        folder = FOLDER / self.name
        if not folder.exists():
            pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
            subprocess.run([*pip, "-d", FOLDER, f"{self.name}=={self.version}"], check=True)
            [path] = FOLDER.glob(f"{self.name.replace('-', '_')}-{self.version}-*.whl")
            with zipfile.ZipFile(path) as wheel:
                wheel.extractall(FOLDER / "partial")
            (FOLDER / "partial").rename(folder)
        return folder

    def sources(self) -> list[Path]:
        return sorted(path for path in self.unpacked().rglob("*") if path.suffix in SUFFIXES)


FLASHINFER, CUTLASS = Wheel("flashinfer-python", "0.7.8"), Wheel("nvidia-cutlass", "4.2.0.0")
LIGER, CURAND = Wheel("liger-kernel", "0.8.7"), Wheel("nvidia-curand", "10.4.2.66")

_TOKEN = re.compile(
    r'#if 0\b.*?#e(?:lse|ndif)|//[^\n]*|/\*.*?\*/|"(?P<string>(?:\\.|[^"\\\n])*)"'
    r"|(?P<call>\b__pipeline_(?:memcpy_async|commit|wait_prior)|\b(?:cuda|cg|cooperative_groups)::memcpy_async"
    r"|cuda::ptx::(?:cp_|mbarrier_|fence_(?:proxy_async|mbarrier))\w*)(?=\s*\()",
    re.DOTALL,
)
_INSTRUCTION = re.compile(
    r"cp\.(?:reduce\.)?async\.|mbarrier\.[a-z]|fence\.(?:proxy\.(?:async|tensormap)|mbarrier_init)"
)


class Found(NamedTuple):
    line: int
    offset: int
    macro: str | None  # the macro whose definition holds it


def search(text: str) -> Iterator[Found]:
    """The operations that a text search finds outside comments. It shares nothing with the product's scan."""
    macros = [(m.start(), m.end(), m[1]) for m in re.finditer(r"#\s*define\s+(\w+)(?:\\\r?\n|.)*", text)]
    line, counted = 1, 0
    for token in _TOKEN.finditer(text):
        words = re.finditer(
            r"[a-z][\w.:]*", (token["string"] or "").replace("\\n", "  ").replace("\\t", "  ")
        )
        starts = [
            token.start() + 1 + word.start()
            for word in words
            if _INSTRUCTION.match(word[0].removeprefix("multimem."))
        ]
        statement = text[max(0, token.start() - 8000) : token.start()] if starts else ""
        if not re.search(r"(?:asm|#\s*define)(?!.*(?:[)}];|static_assert))", statement, re.DOTALL):
            starts = []  # It is a message.
        for offset in [token.start()] if token["call"] else starts:
            line += text.count("\n", counted, offset)
            counted = offset
            yield Found(
                line, offset, next((name for start, end, name in macros if start < offset < end), None)
            )


def has_operations(path: Path) -> bool:
    text = path.read_text("latin-1")
    return any(word in text for word in ("async", "mbarrier", "fence")) and any(search(text))
