"""In LLVM IR, a finding needs a thread and a path that can exist. Each clean case has a twin that is not."""

import modules
import pytest

MODULE = """\
{head}
@tile = addrspace(3) global [256 x i8] undef, align 16
declare void @elsewhere()
declare void @__assertfail()
define void @harmless() {{
  ret void
}}
define void @dies() {{
  call void asm sideeffect "trap;", ""()
  ret void
}}
define void @picky(i32 %x) {{
  %bad = icmp uge i32 %x, 16
  br i1 %bad, label %no, label %yes
no:
  call void @dies()
  unreachable
yes:
  ret void
}}
define void @again(i1 %p) {{
  call void @again(i1 %p)
  call void @llvm.assume(i1 %p)
  ret void
}}
define ptx_kernel void @kernel(ptr addrspace(1) %from, i32 %n, ptr %callee) {bounds} {{
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr [16 x i8], ptr addrspace(3) @tile, i32 %t
  %high = icmp uge i32 %t, 16
  %low = xor i1 %high, true
{body}
  call void @llvm.nvvm.cp.async.wait.all()
  ret void
}}
{tail}
"""
COPY = "call void @llvm.nvvm.cp.async.cg.shared.global.16"
#: Threads from 16 on overrun the tile.
OWN = f"{COPY}(ptr addrspace(3) %own, ptr addrspace(1) %from)"
AT_A = f"{COPY}(ptr addrspace(3) %a, ptr addrspace(1) %from)"
OF_A = f"{COPY}.s(ptr addrspace(3) @tile, ptr addrspace(1) %from, i32 %a)"
OVERRUN = " ; expect-error: buffer-overrun"
OVERSIZED = " ; expect-error: oversized-src-size"
SECOND = "ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @tile, i32 16)"
NUMBER = "%b = ptrtoint ptr addrspace(3) @tile to i32"


def module(body, bounds="", head="", tail=""):
    """Lines are separated by ` | `."""
    return MODULE.format(
        body=body.replace(" | ", "\n"), bounds=bounds, head=head, tail=tail.replace(" | ", "\n")
    )


@pytest.mark.parametrize(
    "body",
    [
        f"%a = getelementptr i8, {SECOND}, i32 4294967280 | {AT_A}",
        f"%a = getelementptr i8, {SECOND}, i8 240 | {AT_A}",
        f"%a = getelementptr i8, {SECOND}, i32 u0xFFFFFFF0 | {AT_A}",
        f"%a = getelementptr i8, {SECOND}, i32 s0xF0 | {AT_A}",
        f"%a = getelementptr i8, {SECOND}, i64 4294967280 | {AT_A}{OVERRUN}",
        f"%i = sext i32 4294967280 to i64 | %a = getelementptr i8, {SECOND}, i64 %i | {AT_A}",
        f"%i = zext i32 -16 to i64 | %a = getelementptr i8, {SECOND}, i64 %i | {AT_A}{OVERRUN}",
        f"%a = getelementptr [16 x i8], {SECOND}, i1 %high | {AT_A}",
        f"%i = shl i32 %t, 28 | %j = mul i32 %i, 16 | %a = getelementptr i8, {SECOND}, i32 %j | {AT_A}",
        f"%i = shl i32 %t, 28 | %j = mul i32 %i, 16 | {NUMBER} | %c = add i32 %b, %j | "
        f"%a = inttoptr i32 %c to ptr addrspace(3) | {AT_A}",
        f'{NUMBER} | %c = add i32 %b, 16 | call void asm "{{ .reg .b32 a; add.u32 a, $0, $1; '
        'cp.async.cg.shared.global [a], [$2], 16; }", "r,r,l"'
        "(i32 %c, i32 4294967280, ptr addrspace(1) %from)",
        f"%a = shl i32 20, 32 | {OF_A}",
        f"%a = sext i1 %high to i32 | {OF_A} ; expect-error: negative-src-size",
    ],
)
def test_widths(body):
    modules.verify(module(body), ".ll")


def test_short_pointers_to_shared_memory():
    body = f"%a = getelementptr i8, {SECOND}, i64 4294967280 | {AT_A}"
    modules.verify(module(body, head='target datalayout = "e-p3:32:32-i64:64"'), ".ll")


ANNOTATED = '!nvvm.annotations = !{!0} | !0 = !{ptr @kernel, !"kernel", i32 1, %s}'


@pytest.mark.parametrize(
    ("bounds", "tail", "verdict"),
    [
        ('"nvvm.maxntid"="16"', "", ""),
        ('"nvvm.maxntid"="17"', "", OVERRUN),
        ("#0", 'attributes #0 = { nounwind "nvvm.maxntid"="4,4,1" }', ""),
        ("#0", 'attributes #0 = { "nvvm.reqntid"="16,2" }', ""),
        ("#1", 'attributes #0 = { "nvvm.reqntid"="16" } | attributes #1 = { nounwind }', OVERRUN),
        ("", ANNOTATED % '!"maxntidx", i32 16', ""),
        ("", ANNOTATED % '!"reqntidx", i32 16, !"reqntidy", i32 8', ""),
        ("", ANNOTATED % '!"maxntidx", i32 16, !"maxntidy", i32 8', OVERRUN),
        ("", ANNOTATED.replace("@kernel", "@harmless") % '!"maxntidx", i32 16', OVERRUN),
    ],
)
def test_launch_bounds(bounds, tail, verdict):
    modules.verify(module(OWN + verdict, bounds, tail=tail), ".ll")


def test_an_exact_size_widens_the_witnesses():
    body = f"%a = lshr i32 %t, 1 | {OF_A}"
    modules.verify(module(body, '"nvvm.maxntid"="128"'), ".ll")
    modules.verify(module(body + OVERSIZED, '"nvvm.reqntid"="128"'), ".ll")


def if_high(stop):
    return f"br i1 %high, label %stop, label %go | stop: | {stop} | br label %go | go: | {OWN}"


@pytest.mark.parametrize(
    "body",
    [
        *(
            if_high(f"call void @{name}()")
            for name in ("llvm.trap", "llvm.nvvm.exit", "__assertfail", "dies")
        ),
        if_high('call void asm sideeffect "exit;", ""()'),
        if_high("call void @harmless()") + OVERRUN,
        if_high("call void @elsewhere()") + OVERRUN,
        f"br i1 %high, label %stop, label %go | stop: | unreachable | go: | {OWN}",
        f"call void @llvm.assume(i1 %low) | {OWN}",
        f"call void @llvm.assume(i1 %high) | {OWN}{OVERRUN}",
        f"%x = call range(i32 0, 16) i32 @llvm.nvvm.read.ptx.sreg.tid.x() | {OWN}",
        f'call void asm sideeffect "@$0 exit;", "b"(i1 %high) | {OWN}',
        f'call void asm sideeffect "@$0 exit;", "b"(i1 %low) | {OWN}{OVERRUN}',
        f"call void @picky(i32 %t) | {OWN}",
        f"call void @picky(i32 %t) | %a = select i1 %high, i32 20, i32 16 | {OF_A}",
        f"call void @again(i1 %low) | {OWN}",
        f"call void %callee() | {OWN}",
        f"{OWN}{OVERRUN} | call void @picky(i32 %t)",
        f"call void @dies() | %a = add i32 0, 20 | {OF_A}",
        f"call void @picky(i32 %t) | %a = add i32 0, 20 | {OF_A}{OVERSIZED}",
    ],
)
def test_threads_that_end(body):
    modules.verify(module(body), ".ll")


LOOP = (
    "br label %loop | loop: | %i = phi i32 [ 0, %entry ], [ %next, %loop ] | BODY | %next = add i32 %i, 16 | "
)
LOOP += "%more = icmp slt i32 %next, %n | br i1 %more, label %loop, label %done | done:"
OUT_FIRST = "br label %test | out: | ret void | test:"
SWITCH = "%k = lshr i32 %t, 4 | switch i32 %k, label %other [ | i32 0, label %zero | ] | "


@pytest.mark.parametrize(
    "body",
    [
        # A branch to an earlier block is not always a loop.
        f"{OUT_FIRST} | br i1 %high, label %out, label %go | go: | {OWN}",
        f"{OUT_FIRST} | br i1 %low, label %out, label %go | go: | {OWN}{OVERRUN}",
        f"br label %spin | spin: | br i1 %high, label %spin, label %go | go: | {OWN}",
        f"br label %test | body: | {OWN}{OVERRUN} | ret void | test: | "
        "br i1 %high, label %body, label %end | end:",
        f"{SWITCH}zero: | {OWN} | br label %other | other:",
        f"{SWITCH}zero: | ret void | other: | {OWN}{OVERRUN}",
        f"br i1 %high, label %end, label %go go: | {OWN} | br label %end end:",
        f"br i1 false, label %go, label %end | go: | %a = add i32 0, 20 | {OF_A} | br label %end | end:",
        f"%e = call i1 @llvm.expect.i1(i1 %high, i1 true) | br i1 %e, label %go, label %end | go: | {OWN}"
        f"{OVERRUN} | br label %end | end:",
        LOOP.replace("BODY", f"%p = icmp slt i32 %i, %n | %a = select i1 %p, i32 16, i32 20 | {OF_A}"),
        LOOP.replace("BODY", f"%r = sub i32 %n, %i | %a = call i32 @llvm.smin.i32(i32 %r, i32 16) | {OF_A}"),
        LOOP.replace(
            "BODY", f"%p = icmp slt i32 %i, %n | %a = select i1 %p, i32 24, i32 20 | {OF_A}{OVERSIZED}"
        ),
        LOOP.replace("BODY", OWN + OVERRUN),
        f"{LOOP.replace('BODY', '')} | {OWN}{OVERRUN}",
    ],
)
def test_branches(body):
    modules.verify(module(body), ".ll")


@pytest.mark.parametrize(
    ("space", "verdict"), [("global", False), ("const", False), ("shared", True), ("shared.cluster", True)]
)
def test_isspacep(space, verdict):
    body = "%g = addrspacecast ptr addrspace(3) @tile to ptr | "
    body += f"%p = call i1 @llvm.nvvm.isspacep.{space}(ptr %g) | "
    body += "br i1 %p, label %go, label %end | go: | %s = addrspacecast ptr %g to ptr addrspace(1) | "
    body += f"{COPY}(ptr addrspace(3) @tile, ptr addrspace(1) %s)"
    body += " ; expect-error: wrong-memory-space" if verdict else ""
    modules.verify(module(f"{body} | br label %end | end:"), ".ll")


FETCH = "call void @fetch(ptr addrspace(1) %from, i32 4)"


@pytest.mark.parametrize(
    ("call", "bounds", "verdict"),
    [
        (f"call void @llvm.assume(i1 %low) | {FETCH}", "", ""),
        (FETCH, '"nvvm.maxntid"="16"', ""),
        (FETCH, "", OVERRUN),
    ],
)
def test_a_function_runs_only_as_it_is_called(call, bounds, verdict):
    fetch = "define void @fetch(ptr addrspace(1) %from, i32 %n) { | "
    fetch += "%t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x() | "
    fetch += f"%own = getelementptr [16 x i8], ptr addrspace(3) @tile, i32 %t | {OWN}{verdict} | "
    fetch += f"%p = icmp eq i32 %n, 4 | %a = select i1 %p, i32 16, i32 20 | {OF_A} | ret void | }}"
    modules.verify(module(call, bounds, tail=fetch), ".ll")


@pytest.mark.parametrize(
    ("guard", "roles"),
    [
        ("%b = call i32 @llvm.ctpop.i32(i32 %t) | %p = icmp ult i32 %b, 2", {"dst"}),
        ("%f = sitofp i32 %n to float | %p = fcmp olt float %f, 2.0", {"src_size"}),
        (
            "br i1 %high, label %x, label %y | x: | br label %y | y: | "
            "%p = phi i1 [ true, %entry ], [ false, %x ]",
            {"dst"},
        ),
        (f"{LOOP.replace('BODY', '')} | %p = icmp eq i32 %i, 64", {"src_size"}),
        ("%b = load i32, ptr addrspace(3) @tile | %p = icmp eq i32 %b, 0", set()),
    ],
)
def test_a_guard_that_is_not_followed_shows_what_it_depends_on(guard, roles):
    body = f"{guard} | br i1 %p, label %go, label %end | go: | "
    body += f"{COPY}.s(ptr addrspace(3) %own, ptr addrspace(1) %from, i32 %n) | br label %end | end:"
    assert modules.restricted_roles(module(body), ".ll") == roles


def test_an_intrinsic_in_quotes_is_found():
    body = 'call void @"llvm.nvvm.cp.async.wait.group"(i32 -1) ; expect-warning: negative-wait-count'
    modules.verify(module(body), ".ll")
