"""In PTX, a finding needs a thread and a path that can exist. Each clean case has a twin that is not."""

import modules
import pytest

from cudabuiltins.model.expr import ONE, ZERO, Expr, Symbol, const, special
from cudabuiltins.model.residues import residue
from cudabuiltins.model.site import Value
from cudabuiltins.model.source import Span
from cudabuiltins.readers.common.instruction_site import UNTYPED
from cudabuiltins.readers.ptx.template import Binding, Template

MODULE = """\
.version 8.0
.target sm_90
.address_size 64
.shared .align 16 .b8 tile[256];
.extern .func __assertfail();
.extern .func elsewhere();
.extern .func fatal() .noreturn;
.func harmless() {{ ret; }}
.func dies() {{ trap; }}
.func picky(.reg .b32 x) {{ .reg .pred p; setp.ge.u32 p, x, 16; @p call dies; ret; }}
.func relay(.param .b32 x) {{ .reg .b32 r; ld.param.b32 r, [x]; call picky, (r); ret; }}
.func again() {{ .reg .pred p; @p call again; @p exit; ret; }}
{more}
.visible .entry kernel(.param .u64 in, .param .u32 count) {bounds} {{
.reg .pred high, p, q; .reg .b32 t, n, base, own, a, b, i; .reg .b64 from, wide; .reg .b16 half;
ld.param.u64 from, [in];
ld.param.u32 n, [count];
mov.u32 t, %tid.x;
mov.u32 base, tile;
mad.lo.u32 own, t, 16, base;
setp.ge.u32 high, t, 16;
{body}
cp.async.wait_all;
ret;
}}
"""
#: Threads from 16 on overrun the tile.
OWN = "cp.async.cg.shared.global [own], [from], 16;"
AT_A = "cp.async.cg.shared.global [a], [from], 16;"
OF_A = "cp.async.cg.shared.global [tile], [from], 16, a;"
OVERRUN = " // expect-error: buffer-overrun\n"
OVERSIZED = " // expect-error: oversized-src-size\n"


def module(body, bounds="", more=""):
    return MODULE.format(body=body, bounds=bounds, more=more)


@pytest.mark.parametrize(
    "body",
    [
        f"add.u32 a, base, 32; add.u32 a, a, 0xFFFFFFF0; {AT_A}",
        f"add.u32 a, base, 0xFFFFFFF0; {AT_A}{OVERRUN}",
        "add.u32 a, base, 32; cp.async.cg.shared.global [a+0xFFFFFFF0], [from], 16;",
        f"add.u32 a, base, 0x7FFFFFF0; add.u32 a, a, 0x7FFFFFF0; add.u32 a, a, 48; {AT_A}",
        f"shl.b32 a, t, 28; mad.lo.u32 a, a, 16, base; {AT_A}",
        f"shl.b32 a, t, 27; mad.lo.u32 a, a, 16, base; {AT_A}{OVERRUN}",
        f"and.b32 b, t, 15; mad.lo.u32 a, b, 0xFFFFFFF0, base; add.u32 a, a, 240; {AT_A}",
        f"mov.b16 half, 0xFFF0; cvt.s32.s16 b, half; add.u32 a, base, b; add.u32 a, a, 16; {AT_A}",
        f"mov.b16 half, 0xFFF0; cvt.u32.u16 b, half; add.u32 a, base, b; add.u32 a, a, 16; {AT_A}{OVERRUN}",
        f"selp.b32 b, 0xFFFFFFF0, 0, high; add.u32 a, base, 16; add.u32 a, a, b; {AT_A}",
        f"cvt.sat.u8.s32 a, -4; {OF_A}",
        f"add.sat.s32 a, 0x7FFFFFFF, 0x7FFFFFFF; {OF_A}{OVERSIZED}",
        f"ld.param.u8 a, [count]; shr.u32 a, a, 4; {OF_A}",
    ],
)
def test_widths(body):
    modules.verify(module(body), ".ptx")


@pytest.mark.parametrize(
    ("bounds", "body"),
    [
        (".maxntid 16", OWN),
        (".maxntid 4, 4, 1", OWN),
        (".maxntid 17", OWN + OVERRUN),
        (".reqntid 16", OWN),
        (".reqntid 16", f"selp.b32 a, 20, 16, high; {OF_A}"),
        (".maxntid 16", f"selp.b32 a, 20, 16, high; {OF_A}"),
        (".maxntid 32", f"selp.b32 a, 20, 16, high; {OF_A}{OVERSIZED}"),
        (".maxntid 128", f"shr.u32 a, t, 1; {OF_A}"),
        (".reqntid 128", f"shr.u32 a, t, 1; {OF_A}{OVERSIZED}"),
    ],
)
def test_launch_bounds(bounds, body):
    modules.verify(module(body, bounds), ".ptx")


@pytest.mark.parametrize(
    "body",
    [
        *(f"@high {stop}; {OWN}" for stop in ("exit", "trap", "ret", "call __assertfail", "call fatal")),
        f"@high call dies; {OWN}",
        f"call picky, (t); {OWN}",
        f"{{ .param .b32 x; st.param.b32 [x], t; call.uni relay, (x); }} {OWN}",
        f"call again; {OWN}",
        f"mov.u64 wide, dies; shape: .callprototype _ (); call wide, shape; {OWN}",
        f"@!high call dies; {OWN}{OVERRUN}",
        f"@high call harmless; {OWN}{OVERRUN}",
        f"@high call elsewhere; {OWN}{OVERRUN}",
        f"{OWN}{OVERRUN} @high exit;",
        f"call dies; mov.b32 a, 20; {OF_A}",
        "exit; cp.async.cg.shared.global [tile+4], [from], 16;",
        f"exit; cp.async.cg.shared.global [tile], [from], 16, 20;{OVERSIZED}",
    ],
)
def test_threads_that_end(body):
    modules.verify(module(body), ".ptx")


@pytest.mark.parametrize(
    "body",
    [
        # A branch back is not always a loop.
        f"bra GO; OUT: exit; GO: @high bra OUT; {OWN}",
        f"bra GO; OUT: exit; GO: @!high bra OUT; {OWN}{OVERRUN}",
        f"SPIN: @high bra SPIN; {OWN}",
        f"WAIT: mbarrier.test_wait.parity.shared.b64 p, [tile], 0; @!p bra WAIT; {OWN}{OVERRUN}",
        f"bra TEST; BODY: {OWN} bra END; TEST: @!high bra BODY; END:",
        f"bra TEST; BODY: {OWN}{OVERRUN} bra END; TEST: @high bra BODY; END:",
        f"shr.u32 i, t, 4; ts: .branchtargets L<2>; brx.idx i, ts; L0: {OWN} L1:",
        f"shr.u32 i, t, 4; ts: .branchtargets L1, L0; brx.idx i, ts; L0: {OWN}{OVERRUN} L1:",
        # Registers that are written twice, in part, or only by some threads.
        f"mov.b32 a, 20; @high bra SKIP; mov.b32 a, 4; SKIP: @!high {OF_A}",
        f"mov.b32 a, 20; @!high mov.b32 a, 4; @!high {OF_A}",
        f"mov.b32 a, 20; @!high mov.b32 a, 4; {OF_A}{OVERSIZED}",
        f"mov.b32 a, 20; vadd.u32.u32.u32 a.b0, t, t, t; {OF_A}",
        f"mov.b32 a, 20; UNUSED: {OF_A}{OVERSIZED}",
        f"setp.ge.and.u32 p|q, t, 16, 1; @q {OWN}",
        f"setp.ge.and.u32 p|q, t, 16, 1; @p {OWN}{OVERRUN}",
        # Guards that are not followed.
        f"clz.b32 b, t; setp.gt.u32 p, b, 27; selp.b32 a, 20, 16, high; @p {OF_A}",
        f"clz.b32 b, n; setp.gt.u32 p, b, 27; selp.b32 a, 20, 16, high; @p {OF_A}{OVERSIZED}",
        # Loops.
        f"mov.b32 i, 0; LOOP: setp.lt.s32 p, i, 8; selp.b32 a, 16, 20, p; {OF_A} "
        "add.s32 i, i, 1; setp.lt.s32 q, i, 8; @q bra LOOP;",
        f"setp.le.s32 p, n, 0; @p ret; mov.b32 i, 0; LOOP: sub.s32 a, n, i; min.s32 a, a, 16; {OF_A} "
        "add.s32 i, i, 16; setp.lt.s32 q, i, n; @q bra LOOP;",
        f"sub.s32 a, n, t; min.s32 a, a, 16; {OF_A} // expect-warning: unbounded-src-size\n",
        "mov.b32 i, 0; LOOP: setp.gt.u32 p, i, 16; @p bra LATE; and.b32 a, i, 255; LATE: "
        f"and.b32 b, i, 255; setp.gt.u32 q, b, 20; @q {OF_A} add.s32 i, i, 1; bra LOOP;",
        f"mov.b32 i, 0; LOOP: {OWN}{OVERRUN} add.s32 i, i, 1; setp.lt.s32 q, i, n; @q bra LOOP;",
        f"ld.global.u32 b, [from]; setp.eq.u32 p, b, 0; selp.b32 a, 16, 20, p; {OF_A}{OVERSIZED}",
    ],
)
def test_branches(body):
    modules.verify(module(body), ".ptx")


@pytest.mark.parametrize(
    ("space", "verdict"),
    [("global", ""), ("local", ""), ("shared", "error"), ("shared::cluster", "error")],
)
def test_isspacep(space, verdict):
    body = f"cvta.shared.u64 wide, tile; add.u64 wide, 32, wide; isspacep.{space} p, wide; "
    body += "cvta.to.global.u64 wide, wide; @p cp.async.cg.shared.global [tile], [wide], 16;"
    modules.verify(module(f"{body} // expect-error: wrong-memory-space" if verdict else body), ".ptx")


@pytest.mark.parametrize(
    ("call", "bounds", "verdict"),
    [
        ("@!high call fetch, (from);", "", ""),
        ("call fetch, (from);", ".maxntid 16", ""),
        ("call fetch, (from);", "", OVERRUN),
        ("@!high call fetch, (from); call fetch, (from);", "", OVERRUN),
        ("", "", OVERRUN),
    ],
)
def test_a_function_runs_only_where_it_is_called(call, bounds, verdict):
    fetch = ".func fetch(.reg .b64 from) { .reg .b32 own, t; mov.u32 t, %tid.x; mov.u32 own, tile;"
    fetch += f"mad.lo.u32 own, t, 16, own; {OWN}{verdict} ret; }}"
    modules.verify(module(call, bounds, fetch), ".ptx")


def test_a_parameter_has_its_value_until_it_is_written():
    fetch = ".func fetch(.reg .b64 from, .reg .b32 a, .reg .b32 b) { .reg .pred p; setp.eq.u32 p, b, 0;"
    fetch += f"@p bra KEEP; mov.b32 a, 20; KEEP: @p {OF_A} ret; }}"
    modules.verify(module("", more=fetch), ".ptx")


@pytest.mark.parametrize(
    ("guard", "roles"),
    [
        ("popc.b32 b, t; setp.lt.u32 p, b, 2;", {"dst"}),
        ("popc.b32 b, n; setp.lt.u32 p, b, 2;", {"src_size"}),
        ("elect.sync _|p, -1;", {"dst"}),
        ("mov.u32 b, %warpid; setp.eq.u32 p, b, 0;", {"dst"}),
        ("mov.b32 b, 0; @high bra NO; mov.b32 b, 1; NO: setp.eq.u32 p, b, 1;", {"dst"}),
        ("mov.b32 i, t; L: add.s32 i, i, 32; @q bra L; setp.lt.s32 p, i, n;", {"dst", "src_size"}),
        ("call picky, (n); setp.eq.u32 p, 0, 0;", {"dst", "src_size"}),
        ("mbarrier.test_wait.parity.shared.b64 p, [tile], 0;", set()),
        ("ld.global.u32 b, [from]; setp.eq.u32 p, b, 0;", set()),
        ("".join(f"setp.eq.u32 p, n, {at}; @p exit;" for at in range(40)), {"src_size"}),
    ],
)
def test_a_guard_that_is_not_followed_shows_what_it_depends_on(guard, roles):
    body = f"{guard} @p cp.async.cg.shared.global [own], [from], 16, n;"
    assert modules.restricted_roles(module(body), ".ptx") == roles


def template(text, *operands):
    bindings = [Binding(kind, Value("x", Span("", 1, 1), UNTYPED, value)) for kind, value in operands]
    return Template(text, bindings)


THREAD = special("tid.x")
HIGH = "{ .reg .pred p; setp.ge.u32 p, %0, 16;"


@pytest.mark.parametrize(
    ("text", "passing"),
    [
        ("mov.u32 %0, %0;", [1, 1]),
        ("trap;", [0, 0]),
        (f"{HIGH} @p exit; }}", [1, 0]),
        (f"{HIGH} @!p bra OK; trap; OK: }}", [1, 0]),
        (
            f"{HIGH} WAIT: mbarrier.test_wait.parity.b64 p, [%0], 0; @p bra OK; @q trap; bra WAIT; OK: }}",
            [1, 1],
        ),
    ],
)
def test_who_gets_past_inline_asm(text, passing):
    goes_on = template(text, ("r", THREAD)).goes_on()
    assert [residue(goes_on, {THREAD: thread}).exact for thread in (15, 16)] == passing


def test_outputs_of_inline_asm():
    result = ("=r", ZERO)
    assert template("add.u32 %0, %1, 0xFFFFFFF0;", result, ("r", ONE)).output(0) == const(-15)
    size = Expr("input", data=Symbol(0, "n", False))
    counted = template("popc.b32 %0, %1;", result, ("r", size)).output(0)
    assert (counted.op, counted.args[1:]) == ("opaque", (size,))
