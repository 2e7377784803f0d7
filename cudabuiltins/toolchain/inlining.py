"""Gives Clang's PTX the chains of inlined calls that nvcc's has.

Clang keeps only the innermost line. So each place goes through its back end as a number of its own, and is
then written out in full.
"""

import re
from collections.abc import Callable
from posixpath import join

_NODE = re.compile(r"^(!\d+) = (?:distinct )?!(DI\w+)(\(.*)", re.MULTILINE)
_FIELD = re.compile(r'(\w+): (!?\d+|"[^"]*")')
_DIRECTIVE = re.compile(r"^\s*\.loc\s+(\d+) (\d+) \d+.*", re.MULTILINE)
_CLANGS_OWN = re.compile(r"/__clang_cuda|/cuda_wrappers/|/curand_mtgp32_kernel\.h")
#: These lie past any real line and any file of Clang's.
_FIRST_LINE, _FIRST_FILE = 100_000_000, 10_000
_LABEL = "$L__inlined"


def with_inlined_calls(module: str, to_ptx: Callable[[str], str]) -> str:
    places = _Places(module)
    ptx = _DIRECTIVE.sub(places.written_out, to_ptx(_NODE.sub(_numbered, module)))
    files = "".join(f'.file {number} "{path}"\n' for path, number in places.files.items())
    return f"{ptx}{files}.section .debug_str\n{{\n{_LABEL}:\n.b8 0\n}}\n"


def _numbered(node: re.Match[str]) -> str:
    if node[2] != "DILocation":
        return node[0]
    return re.sub(r"\(line: \d+", f"(line: {_FIRST_LINE + int(node[1][1:])}", node[0])


class _Places:
    def __init__(self, module: str) -> None:
        self._nodes = {name: dict(_FIELD.findall(fields)) for name, _, fields in _NODE.findall(module)}
        self.files: dict[str, int] = {}

    def written_out(self, directive: re.Match[str]) -> str:
        name: str | None = f"!{int(directive[2]) - _FIRST_LINE}"
        if name not in self._nodes:
            return directive[0]
        chain: list[str] = []
        while name:
            place = self._nodes[name]
            path, name = self._path_of(place["scope"]), place.get("inlinedAt")
            if not (name and _CLANGS_OWN.search(path)):
                file = self.files.setdefault(path, _FIRST_FILE + len(self.files))
                chain.insert(0, f"{file} {place['line']} {place.get('column', 0)}")
        callers = ["", *(f", function_name {_LABEL}, inlined_at {each}" for each in chain)]
        return "\n".join(f"\t.loc\t{place}{caller}" for place, caller in zip(chain, callers, strict=False))

    def _path_of(self, scope: str) -> str:
        """LLVM escapes a byte in hexadecimal, and PTX in octal."""
        file = self._nodes[self._nodes[scope]["file"]]
        path = join(file["directory"][1:-1], file["filename"][1:-1])
        return re.sub(r"\\([0-9A-F]{2})", lambda escape: f"\\{int(escape[1], 16):03o}", path)
