"""The words of a cure, in the language of the file that needs it."""

from cudabuiltins.model.site import Site, Spelling

_IN_SOURCE = (Spelling.BUILTIN, Spelling.ASM, Spelling.LIBRARY)
_SHARED = {
    **dict.fromkeys(_IN_SOURCE, "`__shared__`"),
    Spelling.PTX: "`.shared`",
    Spelling.LLVM: "in `addrspace(3)`",
    Spelling.MLIR: "in the workgroup's address space, 3",
}
_ALIGNED = {
    **dict.fromkeys(_IN_SOURCE, "`__align__({})`"),
    Spelling.PTX: "with `.align {}`",
    Spelling.LLVM: "with `align {}`",
    Spelling.MLIR: "with `alignment = {}`",
}


def is_in_source(site: Site) -> bool:
    """Whether an operation is written in C or C++, and not in what a compiler may have generated."""
    return site.spelling in _IN_SOURCE


def as_shared(site: Site) -> str:
    """The words that go on from "declare it"."""
    return _SHARED.get(site.spelling, "in shared memory")


def as_aligned(site: Site, alignment: int) -> str:
    """The words that go on from "declare it"."""
    return _ALIGNED.get(site.spelling, "with an alignment of {}").format(alignment)
