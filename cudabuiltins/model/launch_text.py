"""A launch as CUDA spells it."""

import re

_LONGEST_NAME = 48


def launch_text(kernel: str, grid: tuple[int, ...], block: tuple[int, ...], smem: int = 0) -> str:
    sizes = [_size(grid), _size(block), *([str(smem)] if smem else [])]
    return f"{shortened(kernel)}<<<{', '.join(sizes)}>>>"


def shortened(kernel: str) -> str:
    """A long name loses its namespaces, and then its innermost template arguments."""
    if len(kernel) > _LONGEST_NAME:
        kernel = re.sub(r"\w+::", "", kernel)
    while len(kernel) > _LONGEST_NAME and "<" in kernel:
        kernel, changes = re.subn(r"<[^<>]*>", "\0", kernel)
        if not changes:
            break
    return kernel.replace("\0", "<...>")


def _size(size: tuple[int, ...]) -> str:
    x, y, z = size
    return f"({x}, {y}, {z})" if z != 1 else f"({x}, {y})" if y != 1 else str(x)
