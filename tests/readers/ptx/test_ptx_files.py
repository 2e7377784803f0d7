"""`.ptx` files: the parser, and what is followed through registers."""

import random

import margins
import oracles
import pytest

import cudabuiltins
from cudabuiltins.ptx.parser import parse_module
from cudabuiltins.ptx.syntax import SyntaxFault

MODULE = """\
.version 8.0
.target sm_90
.address_size 64
.visible .entry kernel(.param .u64 in) {
.shared .align 16 .b8 tile[512];
.reg .pred %p<3>; .reg .b32 %r<9>; .reg .b64 %rd<3>;
ld.param.u64 %rd1, [in];
mov.u32 %r1, %tid.x;
mov.u32 %r2, tile;
BODY
cp.async.wait_all;
ret;
}
"""
COPY = "cp.async.cg.shared.global [%r3], [%rd1], 16;"


@pytest.mark.parametrize(
    "body",
    [
        f"mad.lo.s32 %r3, %r1, 16, %r2; {COPY}",
        f"mad.lo.s32 %r3, %r1, 12, %r2; {COPY} // expect-error: misaligned-address",
        f"mad.lo.s32 %r3, %r1, 32, %r2; {COPY} // expect-error: buffer-overrun",
        f"mad.lo.s32 %r3, %r1, 32, %r2; setp.lt.u32 %p1, %r1, 16; @%p1 {COPY}",
        f"mad.lo.s32 %r3, %r1, 32, %r2; setp.gt.u32 %p1, %r1, 15; @%p1 bra END; {COPY} END:",
        f"mad.lo.s32 %r3, %r1, 32, %r2; setp.gt.u32 %p1, %r1, 15; @%p1 bra ON; ON: "
        f"{COPY} // expect-error: buffer-overrun",
        f"add.s32 %r3, %r2, 4; AGAIN: and.b32 %r3, %r3, -16; {COPY} @%p1 bra AGAIN;",
        "mov.b32 %r4, 20; "
        "cp.async.ca.shared.global [tile], [%rd1], 16, %r4; // expect-error: oversized-src-size",
        "mov.b32 %r4, 20; { .reg .b32 %r4; mov.b32 %r4, 4; "
        "cp.async.ca.shared.global [tile], [%rd1], 8, %r4; }",
        "cp.async.ca.shared.global [%rd1], [tile], 16; // expect-error: swapped-operands",
        "cp.async .shared /* é */ .global\n.ca [tile+0x10], [%rd1+-16], (1 << 3) * 2;",
        "cp.async.ca.shared.global [tile], [%rd1], 16, 0xFFFFFFFFFFFFFFFF >> 60;",
        "cp.async.ca.shared.global [tile], [%rd1], 16, (.u64)-1 >> 60;",
        "cp.async.ca.shared.global [tile], [%rd1], 16, -1 >> 60; // expect-error: negative-src-size",
        "cp.async.ca.shared.global [tile], [%rd1] 16; // expect-error: malformed-ptx",
    ],
)
def test_values_in_registers(write, body):
    margins.verify(write(MODULE.replace("BODY", body), "kernel.ptx", head=""))


@pytest.mark.parametrize("compiler", ["nvcc", "clang"])
@pytest.mark.parametrize("twin", ["fail", "pass"])
def test_compiled_kernel_names_its_source_line(compiler, twin, tmp_path):
    source, path = margins.FIXTURES / twin / "misaligned_address.cu", tmp_path / "kernel.ptx"
    if compiler == "nvcc":
        oracles.succeed("nvcc", "-ptx", "-lineinfo", "-arch=sm_80", "-o", path, source)
    else:
        path.write_text(oracles.clang_to_ptx(source, tmp_path, "sm_80", "-gline-tables-only"))
    report = cudabuiltins.check(path)
    assert [site.spelling for site in report.sites] == ["ptx"] * 3
    expected = margins.expected(source.read_text())
    assert [finding.rule for finding in report.findings] == [rule for _, _, rule in expected]
    if expected and compiler == "nvcc":
        assert (str(source), expected[0][0]) in [
            (note.file, note.line) for note in report.findings[0].related
        ]


def test_every_truncation_inside_a_function_is_refused(write):
    text = MODULE.replace("BODY", COPY)
    for end in range(text.index(".visible") + 1, len(text) - 1):
        with pytest.raises(SyntaxFault):
            parse_module(text[:end])
    with pytest.raises(cudabuiltins.Error, match=r"line 10, column 1: not valid PTX"):
        cudabuiltins.check(write(text[: text.index(COPY) + 20], "cut.ptx", head=""))


def test_garbled_text_is_parsed_or_refused():
    rng = random.Random(0)
    text = MODULE.replace("BODY", COPY)
    refused = 0
    for _ in range(3000):
        at = rng.randrange(len(text))
        try:
            parse_module(text[:at] + "".join(rng.choices('{}[]();:,.<>@!"-0x\\é', k=2)) + text[at + 1 :])
        except SyntaxFault as fault:
            refused += 1
            assert 0 <= fault.offset <= len(text) + 1
    assert refused > 500
