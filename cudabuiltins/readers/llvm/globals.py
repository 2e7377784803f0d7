"""The global variables of an LLVM module."""

import re

from cudabuiltins.isa.operations import Space
from cudabuiltins.model.expr import REFLECTED_ARCH, Expr, Storage, convert
from cudabuiltins.model.source import Source
from cudabuiltins.readers.common.scanning import matches
from cudabuiltins.readers.llvm.types import NAME, Layouts, space_of, split_operand

_VARIABLE = re.compile(rf"(?P<name>@{NAME}) = (?P<prefix>.*?)\b(?:global|constant) (?P<rest>.*)")
_NARROW_SHARED = r'datalayout\s*=\s*"[^"]*\bp3:32'


class Globals:
    def __init__(self, source: Source, text: str) -> None:
        self.layouts = Layouts(text)
        #: Whether a pointer to shared memory has 32 bits.
        self.narrow_shared = "p3:32" in text and any(matches(text, _NARROW_SHARED))
        self._source = source
        self._declared = {each["name"]: each for each in _VARIABLE.finditer(text)}

    def reflected(self, question: str) -> Expr | None:
        """The answer of `__nvvm_reflect` to the string of this name."""
        declared = self._declared.get(question)
        return REFLECTED_ARCH if declared and 'c"__CUDA_ARCH\\00"' in declared["rest"] else None

    def address(self, name: str) -> Expr | None:
        declared = self._declared.get(name)
        space = declared and space_of(declared["prefix"])
        if not (declared and space):
            return None
        size = align = None
        if layout := self.layouts.of(split_operand(declared["rest"])[0]):
            size, align = layout.size or None, layout.align
        if stated := re.search(r", align (\d+)", declared["rest"]):
            align = int(stated[1])
        home = Space.GLOBAL if space is Space.GENERIC else space
        storage = Storage(name, home, size, align, self._source.span(*declared.span("name")))
        return convert(Expr("object", data=storage), space)
