"""Declares the `cuda::ptx` and experimental functions, for a machine that lacks their headers."""

from collections.abc import Iterator
from itertools import groupby

from cudabuiltins.isa.library import EXPERIMENTAL, PLAIN, PTX_STEMS, TAGS, ptx_names


def declarations() -> Iterator[str]:
    yield "namespace cuda { namespace device { namespace experimental {"
    for name in PLAIN:
        if name.startswith(EXPERIMENTAL) and "wait" not in name:
            yield f"__CB_TAKES_ALL(void, {name.removeprefix(EXPERIMENTAL)})"
    yield "} } namespace ptx {"
    for family, members in groupby(
        sorted(TAGS, key=lambda tag: tag.enumeration), lambda tag: tag.enumeration
    ):
        tags = list(members)
        yield f"enum class dot_{family} {{ {', '.join(tag.enumerator for tag in tags)} }};"
        yield f"template <dot_{family} __v> using {family}_t = integral_constant<dot_{family}, __v>;"
        for tag in tags:
            yield f"using {tag.name}_t = {family}_t<dot_{family}::{tag.enumerator}>;"
            yield f"static constexpr {tag.name}_t {tag.name}{{}};"
    for stem in PTX_STEMS:
        for name in ptx_names(stem):
            if stem.endswith("tensor"):
                yield from _with_coordinates(name)
            else:
                yield f"__CB_TAKES_ALL({_result_type(stem)}, {name})"
    yield "} }"


def _result_type(stem: str) -> str:
    if stem.endswith(("_wait", "layout")):
        return "bool"
    return "uint64_t" if stem.startswith("mbarrier") else "void"


def _with_coordinates(name: str) -> Iterator[str]:
    """Coordinates may be written in braces, which only an array parameter accepts."""
    for before in range(2, 7):
        types = [f"__T{index}" for index in range(before)]
        yield (
            f"template <int __n, class {', class '.join(types)}, class... __A> __device__ void "
            f"{name}({', '.join(types)}, const int32_t (&)[__n], __A...);"
        )
