"""In MLIR, a finding needs a thread and a path that can exist. Each clean case has a twin that is not.

Every case is also read in the generic syntax, as mlir-opt prints it.
"""

import margins
import modules
import oracles
import pytest

MODULE = """\
!In = memref<128x4xf32>
!Tile = memref<16x4xf32, 3>
module attributes {{gpu.container_module}} {{
gpu.module @kernels {{
llvm.mlir.global internal @bytes() {{addr_space = 3 : i32, alignment = 16 : i64}} : !llvm.array<256 x i8>
llvm.func @__assertfail()
func.func private @elsewhere()
func.func @harmless() {{
  return
}}
func.func @dies() {{
  llvm.intr.trap
  return
}}
func.func @picky(%fine: i1) {{
  cf.assert %fine, "no"
  return
}}
{more}
gpu.func @fill(%in: !In, %tile: !Tile, %n: index, %from: !llvm.ptr<1>) kernel attributes {{{bounds}}} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c5 = arith.constant 5 : index
  %c16 = arith.constant 16 : index
  %c40 = arith.constant 40 : index
  %t = gpu.thread_id x
  %high = arith.cmpi uge, %t, %c16 : index
  %low = arith.cmpi ult, %t, %c16 : index
{body}
  %group = nvgpu.device_async_create_group
  nvgpu.device_async_wait %group
  gpu.return
}}
}}
{host}
}}
"""
#: Rows from 16 on overrun the tile.
ROW = "%x = nvgpu.device_async_copy %in[%c0, %c0], %tile[ROW, %c0], 4 : !In to !Tile"
OWN, AT_A = ROW.replace("ROW", "%t"), ROW.replace("ROW", "%a")
OF_A = "%x = nvgpu.device_async_copy %in[%c0, %c0], %tile[%c0, %c0], 4, %a : !In to !Tile"
OVERRUN = " // expect-error: buffer-overrun"
OVERSIZED = " // expect-error: oversized-src-size"


def module(body, bounds="", more="", host=""):
    """Lines are separated by ` | `."""
    return MODULE.format(body=body, bounds=bounds, more=more, host=host).replace(" | ", "\n")


def verify(text):
    modules.verify(text, ".mlir")
    generic = oracles.succeed("mlir-opt-22", "--mlir-print-op-generic", text=text)
    rules = sorted(rule for _, _, rule in modules.verdicts(generic, ".mlir"))
    assert rules == sorted(rule for _, _, rule in margins.expected(text))


def moved(index, kind):
    """A copy to 16 bytes into an array, and then as far as an index says."""
    return (
        f"%base = llvm.mlir.addressof @bytes : !llvm.ptr<3> | %i = {index} | "
        "%second = llvm.getelementptr %base[16] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8 | "
        f"%to = llvm.getelementptr %second[%i] : (!llvm.ptr<3>, {kind}) -> !llvm.ptr<3>, i8 | "
        "nvvm.cp.async.shared.global %to, %from, 16, cache = cg : !llvm.ptr<3>, !llvm.ptr<1>"
    )


@pytest.mark.parametrize(
    "body",
    [
        moved("arith.constant 240 : i8", "i8"),
        moved("arith.constant 4294967280 : i32", "i32"),
        moved("llvm.mlir.constant(0xFFFFFFF0 : i32) : i32", "i32"),
        moved("arith.constant 4294967280 : i64", "i64") + OVERRUN,
        "%w = arith.constant 28 : i32 | %u = arith.index_cast %t : index to i32 | "
        "%v = arith.shli %u, %w : i32 | %k = arith.constant 16 : i32 | "
        + moved("arith.muli %v, %k : i32", "i32"),
    ],
)
def test_indices_of_pointers(body):
    modules.verify(module(body), ".mlir")


BYTE = "%b = arith.constant 255 : i8"


@pytest.mark.parametrize(
    "body",
    [
        f"{BYTE} | %i = arith.index_cast %b : i8 to index | %a = arith.addi %i, %c4 : index | {AT_A}",
        f"{BYTE} | %a = arith.index_castui %b : i8 to index | {AT_A}{OVERRUN}",
        "%b = arith.constant true | %i = arith.index_cast %b : i1 to index | "
        f"%a = index.add %i, %c16 | {AT_A}",
        f"%i = arith.constant 0xFFFFFFFFFFFFFFFF : i64 | %j = arith.index_cast %i : i64 to index | "
        f"%a = index.add %j, %c16 | {AT_A}",
        f"%i = arith.constant 0x4000000000000000 : index | %a = arith.muli %i, %c16 : index | {AT_A}",
        f"%a = affine.apply affine_map<(t) -> ((t - 1) mod 16)>(%t) | {AT_A}",
        f"%a = affine.apply affine_map<(t) -> ((t - 1) mod 12)>(%t) | {AT_A}",
        f"%a = affine.apply affine_map<(t) -> (14 - (t - 2) floordiv 3)>(%t) | {AT_A}",
        f"%a = affine.apply affine_map<(t) -> (15 - (t - 2) floordiv 3)>(%t) | {AT_A}{OVERRUN}",
        f"%a = affine.apply affine_map<(t) -> (t floordiv 2)>(%t) | {AT_A}",
        f"%a = affine.apply affine_map<(t) -> (t ceildiv 2)>(%t) | {AT_A}{OVERRUN}",
        f"%ne = index.cmp ult(%t, %c16) | scf.if %ne {{ | {OWN} | }}",
        f"%ne = index.cmp ule(%t, %c16) | scf.if %ne {{ | {OWN}{OVERRUN} | }}",
    ],
)
def test_widths(body):
    verify(module(body))


@pytest.mark.parametrize(
    ("bounds", "body"),
    [
        ("nvvm.maxntid = array<i32: 16>", OWN),
        ("nvvm.maxntid = array<i32: 4, 4, 1>", OWN),
        ("nvvm.maxntid = array<i32: 17>", OWN + OVERRUN),
        ("nvvm.reqntid = array<i32: 16, 8>", OWN),
        ("known_block_size = array<i32: 16, 1, 1>", OWN),
        ("known_block_size = array<i32: 16, 1, 1>", f"%a = arith.select %high, %c5, %c4 : index | {OF_A}"),
        ("known_block_size = array<i32: 128, 1, 1>", f"%a = arith.divui %t, %c4 : index | {AT_A}{OVERRUN}"),
        ("nvvm.maxntid = array<i32: 128>", f"%a = arith.divui %t, %c4 : index | {AT_A}"),
        ("", f"%a = gpu.thread_id x upper_bound 16 | {AT_A}"),
        ("", f"%a = nvvm.read.ptx.sreg.tid.x range <i32, 0, 16> : i32 | {OWN}"),
    ],
)
def test_launch_bounds(bounds, body):
    verify(module(body, bounds))


HOST = """func.func @host(%in: !In, %tile: !Tile, %n: index, %from: !llvm.ptr<1>) {
%c0 = arith.constant 0 : index | %c1 = arith.constant 1 : index | %size = arith.constant SIZE : index
LAUNCH
return
}"""


@pytest.mark.parametrize(("size", "verdict"), [("16", ""), ("17", OVERRUN)])
def test_launches(size, verdict):
    host = HOST.replace("SIZE", size)
    by_name = "gpu.launch_func @kernels::@fill blocks in (%c1, %c1, %c1) threads in (%size, %c1, %c1) "
    by_name += "args(%in : !In, %tile : !Tile, %n : index, %from : !llvm.ptr<1>)"
    verify(module(OWN + verdict, host=host.replace("LAUNCH", by_name)))
    inline = "gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) | "
    inline += "  threads(%tx, %ty, %tz) in (%sx = %size, %sy = %c1, %sz = %c1) { | %t = gpu.thread_id x | "
    inline += (
        f"{OWN}{verdict} | nvgpu.device_async_wait %x | nvvm.cp.async.commit.group | gpu.terminator | }}"
    )
    verify(module("", host=host.replace("LAUNCH", inline)))


def if_high(stop):
    return f"scf.if %high {{ | {stop} | }} | {OWN}"


def each_row(body):
    return f"scf.for %a = %c0 to %c40 step %c1 {{ | {body} | }}"


LAST = '%last = arith.cmpi ne, %a, %c4 : index | cf.assert %last, "no"'


@pytest.mark.parametrize(
    "body",
    [
        f'cf.assert %low, "no" | {OWN}',
        f'cf.assert %high, "no" | {OWN}{OVERRUN}',
        f'{OWN}{OVERRUN} | cf.assert %low, "no"',
        f"llvm.intr.assume %low : i1 | {OWN}",
        *map(if_high, ("llvm.intr.trap", "nvvm.exit", "llvm.call @__assertfail() : () -> ()")),
        if_high('llvm.inline_asm has_side_effects "exit;", "" : () -> ()'),
        if_high('llvm.call_intrinsic "llvm.trap"() : () -> ()'),
        if_high("func.call @dies() : () -> ()"),
        if_high("func.call @harmless() : () -> ()") + OVERRUN,
        if_high("func.call @elsewhere() : () -> ()") + OVERRUN,
        f"scf.if %high {{ | }} else {{ | llvm.intr.trap | }} | {OWN}{OVERRUN}",
        f"func.call @picky(%low) : (i1) -> () | {OWN}",
        f"func.call @picky(%low) : (i1) -> () | %a = arith.select %high, %c5, %c4 : index | {OF_A}",
        f"func.call @dies() : () -> () | %a = arith.addi %c0, %c5 : index | {OF_A}",
        each_row(f"{LAST} | {AT_A}"),
        each_row(f"{AT_A} | {LAST}"),
        each_row(f'cf.assert %low, "no" | {AT_A}{OVERRUN}'),
        each_row('cf.assert %low, "no"') + f" | {OWN}",
    ],
)
def test_threads_that_end(body):
    verify(module(body))


LOOP = "cf.br ^loop(%c0 : index) | ^loop(%i: index): | BODY | %next = arith.addi %i, %c4 : index | "
LOOP += "%more = arith.cmpi slt, %next, %n : index | cf.cond_br %more, ^loop(%next : index), ^done | ^done:"


@pytest.mark.parametrize(
    "body",
    [
        f"cf.cond_br %high, ^end, ^go | ^go: | {OWN} | cf.br ^end | ^end:",
        f"cf.cond_br %high, ^go, ^end | ^go: | {OWN}{OVERRUN} | cf.br ^end | ^end:",
        f"cf.cond_br %high, ^stop, ^go | ^stop: | llvm.unreachable | ^go: | {OWN}",
        f"cf.br ^test | ^out: | gpu.return | ^test: | cf.cond_br %high, ^out, ^go | ^go: | {OWN}",
        f"cf.br ^make | ^use: | {AT_A} | gpu.return | ^make: | %a = arith.addi %c0, %c1 : index | "
        "cf.cond_br %high, ^use, ^end | ^end:",
        LOOP.replace("BODY", OWN + OVERRUN),
        LOOP.replace("BODY", f"%r = arith.subi %n, %i : index | %a = arith.minsi %r, %c4 : index | {OF_A}"),
        "%sum = scf.for %k = %c0 to %c4 step %c1 iter_args(%i = %c0) -> index { | "
        f"%p = arith.cmpi eq, %i, %c0 : index | %a = arith.select %p, %c4, %c5 : index | {OF_A} | "
        "scf.yield %i : index | }",
        f"scf.if %high {{ }} scf.if %low {{ {OWN} }}",
        f"scf.if %low {{ }} scf.if %high {{ {OWN} }}{OVERRUN}",
    ],
)
def test_branches(body):
    verify(module(body))


@pytest.mark.parametrize(("space", "verdict"), [("global", False), ("shared", True)])
def test_isspacep(space, verdict):
    body = "%base = llvm.mlir.addressof @bytes : !llvm.ptr<3> | "
    body += "%g = llvm.addrspacecast %base : !llvm.ptr<3> to !llvm.ptr | "
    body += f'%p = llvm.call_intrinsic "llvm.nvvm.isspacep.{space}"(%g) : (!llvm.ptr) -> i1 | scf.if %p {{ | '
    body += "%s = llvm.addrspacecast %g : !llvm.ptr to !llvm.ptr<1> | "
    body += "nvvm.cp.async.shared.global %base, %s, 16, cache = cg : !llvm.ptr<3>, !llvm.ptr<1>"
    body += " // expect-error: wrong-memory-space" if verdict else ""
    modules.verify(module(f"{body} | }}"), ".mlir")


@pytest.mark.parametrize(("test", "verdict"), [("%low", ""), ("%high", OVERRUN)])
def test_a_function_runs_only_as_it_is_called(test, verdict):
    fetch = "func.func @fetch(%in: !In, %tile: !Tile) { | %c0 = arith.constant 0 : index | "
    fetch += f"%t = gpu.thread_id x | {OWN}{verdict} | return | }}"
    verify(module(f"scf.if {test} {{ | func.call @fetch(%in, %tile) : (!In, !Tile) -> () | }}", more=fetch))


@pytest.mark.parametrize(
    ("guard", "roles"),
    [
        ("%b = math.ctpop %t : index | %p = arith.cmpi ult, %b, %c4 : index", {"dst"}),
        ("%b = math.ctpop %n : index | %p = arith.cmpi ult, %b, %c4 : index", {"src_size"}),
        ("%p = nvvm.elect.sync -> i1", {"dst"}),
        (
            "%p = scf.if %high -> i1 { | %no = arith.constant false | scf.yield %no : i1 | } else { | "
            "%yes = arith.cmpi eq, %n, %c0 : index | scf.yield %yes : i1 | }",
            {"dst", "src_size"},
        ),
        ("%sum, %p = arith.addui_extended %n, %c4 : index, i1", {"dst", "src_size"}),
        (f"{LOOP.replace('BODY', '')} | %p = arith.cmpi eq, %i, %c16 : index", {"src_size"}),
    ],
)
def test_a_guard_that_is_not_followed_shows_what_it_depends_on(guard, roles):
    copy = "%x = nvgpu.device_async_copy %in[%c0, %c0], %tile[%t, %c0], 4, %n : !In to !Tile"
    assert modules.restricted_roles(module(f"{guard} | scf.if %p {{ | {copy} | }}"), ".mlir") == roles
