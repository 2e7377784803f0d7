"""Declares the `cuda::ptx` and experimental functions, for a machine that lacks their headers."""

from collections.abc import Iterator
from itertools import groupby

from cudabuiltins.isa.library import EXPERIMENTAL, PLAIN, PTX_STEMS, TAGS

_VARIANTS = {
    "cp_async_bulk": "ignore_oob cp_mask multicast_32b",
    "cp_async_bulk_prefetch": "L2_evict_last",
    "cp_async_bulk_wait_group": "read",
    "cp_async_bulk_tensor": "tile_gather4 tile_scatter4 multicast_32b tile_gather4_multicast_32b",
    "cp_async_bulk_prefetch_tensor": "tile_gather4 L2_evict_last tile_gather4_L2_evict_last",
    "cp_async_mbarrier_arrive": "noinc",
    "mbarrier_arrive": "no_complete multicast_32b",
    "mbarrier_arrive_drop": "no_complete multicast",
    "mbarrier_arrive_expect_tx": "multicast_32b",
    "mbarrier_arrive_drop_expect_tx": "multicast",
    "mbarrier_complete_tx": "multicast_32b",
    "mbarrier_test_wait": "parity",
    "mbarrier_try_wait": "parity",
    "fence_proxy_async_generic": "sync_restrict",
}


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
        returns = (
            "bool" if stem.endswith(("_wait", "layout")) else "uint64_t" if stem.startswith("mb") else "void"
        )
        for name in (stem, *(f"{stem}_{variant}" for variant in _VARIANTS.get(stem, "").split())):
            yield from (
                _with_coordinates(name) if stem.endswith("tensor") else [f"__CB_TAKES_ALL({returns}, {name})"]
            )
    yield "} }"


def _with_coordinates(name: str) -> Iterator[str]:
    """Coordinates may be written in braces, which only an array parameter accepts."""
    for before in range(2, 7):
        types = [f"__T{index}" for index in range(before)]
        yield (
            f"template <int __n, class {', class '.join(types)}, class... __A> __device__ void "
            f"{name}({', '.join(types)}, const int32_t (&)[__n], __A...);"
        )
