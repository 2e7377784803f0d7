"""Seeded `nvvm` and `nvgpu` ops, over all their operands and attributes. Every operand is an argument."""

import re
from typing import NamedTuple

from cudabuiltins.isa.mlir_ops import MLIR_OPS

_SCOPES = [f"#nvvm.mem_scope<{name}>" for name in ("cta", "cta", "cluster", "cluster", "gpu", "sys")]
_PROXIES = [f"#nvvm.proxy_kind<{name}>" for name in ("generic", "async", "tensormap")]
_KINDS = ("alias", "async", "async.global", "async.shared", "async.shared", "tensormap", "generic")
_ATTRIBUTES = {
    "scope": _SCOPES,
    **dict.fromkeys(("relaxed", "isCTAOnly", "noinc"), ("true", "false")),
    **dict.fromkeys(("read", "aligned"), ("unit",)),
    "kind": [f"#nvvm.proxy_kind<{name}>" for name in _KINDS],
    "space": ("#nvvm.shared_space<cta>", "#nvvm.shared_space<cluster>"),
    "order": [f"#nvvm.mem_order<{name}>" for name in ("acquire", "release", "acquire", "release", "sc")],
    "fromProxy": _PROXIES[:1] * 4 + _PROXIES,
    "toProxy": _PROXIES,
    "group": ("#nvvm.cta_group<cta_1>", "#nvvm.cta_group<cta_2>"),
    "redKind": [
        f"#nvvm.tma_redux_kind<{name}>" for name in ("add", "min", "max", "inc", "dec", "and", "or", "xor")
    ],
    "numGroups": ("0 : i32", "3 : i32"),
}
_REQUIRED = ("kind", "order", "redKind")
_LITERALS = {
    "size": ("4", "8", "16", "16", "12"),
    "modifier": ("ca", "cg"),
    "n": ("0", "5"),
    "group": ("0", "2"),
    "cacheLevel": ("L2",),
    "evictPriority": ("evict_last",),
    "scope": _SCOPES,
    **{name: _ATTRIBUTES[name] for name in ("fromProxy", "toProxy")},
}
_INTEGERS = {"policy": "i64", "predicate": "i1", "cta_mask": "i16", "byte_mask": "i16", "im2col": "i16"}
_SPACES = {"dst": (3, 7), "src": (1, 3), "barrier": (3,), "tensor_map": (0,)}
_GROUP = "!nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>, num_barriers = 8>"
_TOKEN = "!nvgpu.device.async.token"
NVVM = [op for op in MLIR_OPS.values() if op.name.startswith("nvvm")]
NVGPU = [op for op in MLIR_OPS.values() if op.name.startswith("nvgpu") and op.opcode]


class Case(NamedTuple):
    op: str
    #: The type of each value that it uses, by its name.
    arguments: dict

    def function(self, name):
        """Its op is on the second of four lines."""
        listed = ", ".join(f"%{name}: {kind}" for name, kind in self.arguments.items() if name != "map_size")
        constant = "%map_size = llvm.mlir.constant(128 : i32) : i32"
        return f"func.func @{name}({listed}) {{ {constant}\n  {self.op}\n  return\n}}\n"


def _filled(rng, syntax, values, literal):
    """A syntax with some optional parts left out. `values` gives the names for an operand."""
    while "(" in syntax:
        syntax = re.sub(r"\(([^()]*)\)", lambda part: part[1] if rng.random() < 0.4 else "", syntax)
    syntax = re.sub(r"[$*](\w+)", lambda name: ", ".join(f"%{each}" for each in values(name[1])), syntax)
    return re.sub(r"#(\w+)\b(?!\.)", lambda name: literal(name[1]), syntax).replace("!", "")


def _pointer(rng, op, name):
    allowed = dict(each.split(":") for each in op.spaces.split()).get(name, "0").split(",")
    if name == "dst" and op.name.endswith("cluster.shared.cta"):
        allowed = ["7"]  # MLIR 20 took 3, which is still read.
    # A reduction's map may be in any space for the verifier, though not for LLVM.
    is_stated = name in op.typed.split() and not (name == "tensor_map" and "reduce" in op.name)
    space = rng.choice("015" if is_stated and rng.random() < 0.05 else allowed)
    return "!llvm.ptr" if space == "0" else f"!llvm.ptr<{space}>"


def _mode(rng, op):
    is_store = "$src" in op.syntax
    modes = (
        ("im2col", "tile_scatter4") if is_store else ("im2col", "im2col_w", "im2col_w_128", "tile_gather4")
    )
    return f"#nvvm.tma_{'store' if is_store else 'load'}_mode<{rng.choice(('tile', 'tile', *modes))}>"


def nvvm_op(rng, op):
    arguments = {}
    rank, mode = rng.choice((0, 1, 2, 3, 3, 4, 5, 5, 5, 6)), _mode(rng, op)

    def values(role):
        count = {"coordinate": rank, "im2col": rng.choice((max(rank - 2, 1), 2))}.get(role)
        names = [role] if count is None else [f"{role}_{letter}" for letter in "abcdef"[:count]]
        kind = rng.choice(("i64", "i32")) if role == "state" else _INTEGERS.get(role, "i32")
        arguments.update(dict.fromkeys(names, _pointer(rng, op, role) if role in _SPACES else kind))
        return names

    syntax = op.syntax.replace("( , )", "").replace(
        "( !tensormap ( !in_param_space ) , )", "tensormap ( in_param_space ) ,"
    )
    text = _filled(rng, syntax, values, lambda name: rng.choice(_LITERALS[name]))
    names = [name for name in op.attributes.split() if name in _ATTRIBUTES and f"#{name}" not in op.syntax]
    chosen = {
        name: rng.choice(_ATTRIBUTES[name]) for name in names if name in _REQUIRED or rng.random() < 0.4
    }
    if "mode" in op.attributes:
        chosen["mode"] = mode
    text = text.replace(" read", "")
    text += f" {{{', '.join(f'{name} = {value}' for name, value in chosen.items())}}}" if chosen else ""
    if typed := [arguments[name] for name in op.typed.split() if name in arguments]:
        text += f" : {', '.join(typed)}"
    result = _result(rng, op)
    return Case(
        " ".join((f"%r = {op.name} {text} -> {result}" if result else f"{op.name} {text}").split()), arguments
    )


def _result(rng, op):
    if op.name.endswith(("test.wait", "try_wait")):
        return "i1"
    is_arrival = op.name.startswith("nvvm.mbarrier.arrive")
    return "i64" if is_arrival and (op.name.endswith("nocomplete") or rng.random() < 0.5) else ""


def nvgpu_op(rng, op):
    rank, element = rng.randint(1, 3), rng.choice(("f32", "f16", "i8"))
    shape = "".join(f"{length}x" for length in [4, 8, 32][-rank:]) + element
    layout = rng.choice(
        ("", f", strided<[{', '.join(['?', '48', '1'][-rank:])}], offset: {rng.choice(('16', '?'))}>")
    )
    is_copy = op.opcode == "cp.async"
    tile = f"memref<{shape}{layout if is_copy else ''}, 3>"
    plain = "swizzle = none, l2promo = none, oob = zero, interleave = none"
    descriptor = f"!nvgpu.tensormap.descriptor<tensor = {tile}, {plain}>"
    kinds = {
        "barrier": _GROUP,
        "tensor_map": descriptor,
        "dst": tile,
        "src": f"memref<{shape}>" if is_copy else tile,
    }
    kinds |= {"token": _TOKEN, "state": "!nvgpu.mbarrier.token", "parity": "i1", **_INTEGERS}
    arguments = {}

    def values(role):
        names = (
            [f"{role}_{letter}" for letter in "abc"[:rank]]
            if role.endswith(("index", "coordinate"))
            else [role]
        )
        arguments.update(dict.fromkeys(names, kinds.get(role, "index")))
        return names

    size = rng.choice((4, 8, 16))
    syntax = re.sub(r"\( (?:!bypassL1|numGroups = #numGroups) \)", "", op.syntax).replace(
        "( [ $slot ] )", "[ $slot ]"
    )
    text = _filled(rng, syntax, values, lambda _: str(8 * size // int(element[1:])))
    if op.attributes and rng.random() < 0.5:
        text += " {bypassL1}" if is_copy else f" {{numGroups = {rng.choice(_ATTRIBUTES['numGroups'])}}}"
    text += _nvgpu_types(op.name.removeprefix("nvgpu.")).format(**kinds)
    has_result = op.name.endswith(("copy", "group", "arrive", "nocomplete", "test.wait"))
    return Case(" ".join(f"{'%r =' * has_result} {op.name} {text}".split()), arguments)


def _nvgpu_types(name):
    if name.endswith(("arrive", "nocomplete")):
        return " : {barrier} -> {state}"
    special = {
        "device_async_copy": " : {src} to {dst}",
        "mbarrier.test.wait": " : {barrier}, {state}",
        "tma.async.load": " : {tensor_map}, {barrier} -> {dst}",
        "tma.async.store": " : {src} -> {tensor_map}",
    }
    return special.get(name) or {"mba": " : {barrier}", "tma": " : {tensor_map}"}.get(name[:3], "")
