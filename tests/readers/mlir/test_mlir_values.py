"""The rules on values through views, layouts and lowered code; barrier groups; and unknown ops."""

import margins
import oracles
import pytest

import cudabuiltins

S = "#gpu.address_space<workgroup>"
KERNEL = f"""
    !Pool = memref<8192xi8, {S}>
    !Rows = memref<64x32xf32, {S}>
    gpu.module @kernels {{
      memref.global "private" @pool : !Pool {{alignment = 128 : i64}}
      gpu.func @stage(%in: memref<128xf32>) kernel {{
        %c0 = arith.constant 0 : index
        %n = arith.constant NUMBER : index
        %t = gpu.thread_id x
        %pool = memref.get_global @pool : !Pool
        %rows = memref.view %pool[%c0][] : !Pool to !Rows
        %tile = VIEW TYPE
        %copy = nvgpu.device_async_copy %in[%c0], %tile[INDICES], 4 : memref<128xf32> to TYPE
        %group = nvgpu.device_async_create_group %copy
        nvgpu.device_async_wait %group
        gpu.return
      }}
    }}
    """
VIEWS = {
    "view": ("memref.view %pool[%n][] : !Pool to", f"memref<32xf32, {S}>", "%c0", 8, 16),
    "subview": (
        "memref.subview %rows[%t, %n] [1, 8] [1, 1] : !Rows to",
        f"memref<8xf32, strided<[1], offset: ?>, {S}>",
        "%c0",
        2,
        4,
    ),
    "reinterpret_cast": (
        "memref.reinterpret_cast %rows to offset: [%n], sizes: [8], strides: [1] : !Rows to",
        f"memref<8xf32, strided<[1], offset: ?>, {S}>",
        "%c0",
        3,
        8,
    ),
    "affine_map": (
        "memref.reinterpret_cast %rows to offset: [0], sizes: [32, 32], strides: [NUMBER, 1] : !Rows to",
        f"memref<32x32xf32, affine_map<(r, c) -> (c + NUMBER * r)>, {S}>",
        "%t, %c0",
        33,
        36,
    ),
}
SPELLINGS = {
    "as written": None,
    "generic": ["--mlir-print-op-generic"],
    "partly lowered": ["--convert-nvgpu-to-nvvm"],
    "lowered": [
        "--expand-strided-metadata",
        "--lower-affine",
        "--convert-nvgpu-to-nvvm",
        "--convert-gpu-to-nvvm",
        "--reconcile-unrealized-casts",
    ],
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("name", VIEWS)
def test_misalignment_is_found_through(name, spelling, write):
    view, kind, indices, wrong, right = VIEWS[name]
    for number, rules in ((wrong, ["misaligned-address"]), (right, [])):
        text = (
            KERNEL.replace("VIEW", view)
            .replace("TYPE", kind)
            .replace("INDICES", indices)
            .replace("NUMBER", str(number))
        )
        if SPELLINGS[spelling]:
            text = oracles.succeed("mlir-opt-22", *SPELLINGS[spelling], text=text)
        report = cudabuiltins.check(write(text, "a.mlir", head=""))
        assert [finding.rule for finding in report.findings] == rules, text


TMA = f"""
    !Box = memref<8x32xf32, 3>
    !Map = !nvgpu.tensormap.descriptor<tensor = !Box, swizzle = none, l2promo = none, oob = zero,
                                       interleave = none>
    !Bar = !nvgpu.mbarrier.group<memorySpace = {S}, num_barriers = 2>
    func.func private @other(!Bar)
    gpu.func @load(%map: !Map, %tile: !Box, %pool: memref<1024xi8, 3>, %i: index, %p: i1,
                   %mask: i16) kernel {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %half = arith.constant 512 : index
      %one = arith.constant 1024 : index
      %two = arith.constant 2048 : index
      %bar = nvgpu.mbarrier.create -> !Bar
      nvgpu.mbarrier.init %bar[%i], %c1 : !Bar
      BODY
      nvgpu.mbarrier.try_wait.parity %bar[%c0], %p, %c1 : !Bar
      gpu.return
    }}
    """


def expect(count, slot="%c0"):
    return f"nvgpu.mbarrier.arrive.expect_tx %bar[{slot}], {count} : !Bar\n"


def load(slot="%c0", more="", to="%tile"):
    return f"nvgpu.tma.async.load %map[%i, %i], %bar[{slot}] to {to} {more} : !Map, !Bar -> !Box\n"


@pytest.mark.parametrize(
    ("body", "rules"),
    [
        (expect("%one") + load(), []),
        (load() + load() + expect("%two"), []),
        (expect("%two") + load(), ["mismatched-expect-tx"]),
        (expect("%two") + load() + expect("%one", "%c1") + load("%c1") * 2, ["mismatched-expect-tx"] * 2),
        ("scf.if %p {\n" + expect("%half", "%i") + load("%i") + "}", ["mismatched-expect-tx"]),
        (expect("%half") + load() + "scf.if %p {\n" + expect("%two") + load() + "}", []),
        (expect("%two") + "scf.for %k = %c0 to %i step %c1 {\n" + load() + "}", []),
        (expect("%two") + load() + load(more=", predicate = %p"), []),
        (expect("%two") + load(more="multicast_mask = %mask"), []),
        (expect("%two") + load() + "func.call @other(%bar) : (!Bar) -> ()", []),
        (expect("%i") + load(), []),
        (
            "%v = memref.view %pool[%half][] : memref<1024xi8, 3> to !Box\n" + expect("%one") + load(to="%v"),
            ["buffer-overrun"],
        ),
    ],
)
def test_bytes_of_a_load(body, rules, write):
    report = cudabuiltins.check(write(TMA.replace("BODY", body), "a.mlir", head=""))
    assert [finding.rule for finding in report.findings] == rules


def test_newer_ops_and_syntax_are_listed_and_the_rest_is_judged(write):
    text = """
        llvm.func @f(%bar: !llvm.ptr<3>, %n: i32, %from: !llvm.ptr<1>) attributes {nvvm.kernel} {
          %a = "nvvm.mbarrier.check_layout"(%bar) : (!llvm.ptr<3>) -> i1  // expect-unanalysed
          nvvm.mbarrier.arrive.remote %bar : !llvm.ptr<3>  // expect-unanalysed
          nvvm.mbarrier.init %bar, %n layout = 1 : !llvm.ptr<3>, i32  // expect-unanalysed
          "nvvm.mbarrier.init"(%bar, %n) <{layout = 1 : i32}>  // expect-unanalysed
            : (!llvm.ptr<3>, i32) -> ()
          llvm.call_intrinsic "llvm.nvvm.st.async.b32"(%bar) : (!llvm.ptr<3>) -> ()  // expect-unanalysed
          nvvm.cp.async.comit.group  // expect-error: unknown-instruction
          nvvm.cp.async.shared.global %bar, %from, 12, cache = ca  // expect-error: invalid-copy-size
            : !llvm.ptr<3>, !llvm.ptr<1>
          llvm.return
        }
        """
    report = margins.verify(write(text, "a.mlir", head=""))
    assert not any(gap.blocking for gap in report.unanalysed)


def test_an_op_that_is_cut_short_does_not_pass(write, command):
    path = write(
        "llvm.func @f(%bar: !llvm.ptr<3>) {\n nvvm.mbarrier.init %bar : !llvm.ptr<3>\n}", "a.mlir", head=""
    )
    assert command("check", path).returncode == 3
