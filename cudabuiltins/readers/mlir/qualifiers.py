"""The PTX qualifiers that an `nvvm` op's attributes and operands stand for."""

from cudabuiltins.isa.forms import CLUSTER, CTA
from cudabuiltins.isa.operations import Role, Space
from cudabuiltins.readers.mlir.parts import Parts

_MODES = {"im2col_w": "im2col::w", "im2col_w_128": "im2col::w::128"}
_FENCED_SPACES = {"cta": CTA, "cluster": CLUSTER}


def dropped_by_predicate(parts: Parts) -> list[str]:
    """With a predicate an op becomes inline asm, which has no place for these attributes."""
    names = ("group", "in_param_space") if "predicate" in parts.values else ()
    return [name for name in names if name in parts.attributes]


def fence_opcode(name: str, opcode: str, parts: Parts) -> str:
    """The whole opcode of a fence or of a cluster's barrier, given how it starts."""
    if name == "nvvm.fence.proxy":
        if parts.word("kind") == "alias":
            return "fence.proxy.alias"
        space = "global" if parts.word("kind") == "global" else _FENCED_SPACES.get(parts.word("space"))
        return f"{opcode}.{space}" if space else opcode
    if name.endswith("sync_restrict"):
        order, space = ("release", CTA) if parts.word("order") == "release" else ("acquire", CLUSTER)
        return f"{opcode}.{order}.sync_restrict::{space}.cluster"
    last = "aligned" if parts.word("aligned") else parts.word("scope")
    return f"{opcode}.{last}" if last else opcode


def prefetch_opcode(parts: Parts, space: Space | None) -> str:
    if parts.word("in_param_space"):
        return "prefetch.param.tensormap"
    is_constant = space is Space.CONSTANT and "predicate" not in parts.values
    return "prefetch.const.tensormap" if is_constant else "prefetch.tensormap"


def barrier_qualifiers(opcode: str, parts: Parts, space: Space | None) -> list[str]:
    words = []
    if parts.word("relaxed") or parts.word("scope") not in ("", "cta"):
        words += [_semantics(opcode, parts), parts.word("scope") or "cta"]
    if parts.word("noinc"):
        words.append("noinc")
    if space in (Space.SHARED, Space.CLUSTER):
        words.append(str(space))
    return [*words, "b64"]


def _semantics(opcode: str, parts: Parts) -> str:
    if parts.word("relaxed") or opcode in ("mbarrier.expect_tx", "mbarrier.complete_tx"):
        return "relaxed"
    return "acquire" if "wait" in opcode else "release"


def tensor_qualifiers(parts: Parts) -> list[str]:
    mode = _tensor_mode(parts)
    rank = 2 if mode.startswith("tile::") else len(parts.values.get(Role.COORDINATE, ()))
    words = [f"{rank}d", mode]
    if group := parts.word("group"):
        words.append(f"cta_group::{group[-1]}")
    if reduction := parts.word("redKind"):
        words.append(reduction)
    return words


def _tensor_mode(parts: Parts) -> str:
    mode = parts.word("mode") or ("im2col" if Role.IM2COL in parts.values else "tile")
    if mode == "im2col" and Role.SRC in parts.values:
        return "im2col_no_offs"
    return _MODES.get(mode) or mode.replace("tile_", "tile::")
