"""What the instructions of tensor cores need of a target, and what several of them need together."""

import re
from functools import reduce
from itertools import permutations

import oracles
import pytest

from cudabuiltins.isa.targets import AMPERE, ARCHES, PTX_VERSIONS, Requirement, Target, since
from cudabuiltins.isa.tensor_cores import requirement_of, requirements_in

SCALED = "[r0], d, d, r1, [r2], [r3], p;"
INSTRUCTIONS = f"""\
wgmma.fence.sync.aligned;
wgmma.commit_group.sync.aligned;
wgmma.wait_group.sync.aligned 0;
wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{f0, f1, f2, f3}}, d, d, p, 1, 1, 0, 0;
wgmma.mma_async.sp.sync.aligned.m64n8k32.f32.f16.f16 {{f0, f1, f2, f3}}, d, d, r0, 0, p, 1, 1, 0, 0;
wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {{r0, r1, r2, r3}}, d, d, p;
wgmma.mma_async.sync.aligned.m64n8k32.s32.u8.s8 {{r0, r1, r2, r3}}, d, d, p;
wgmma.mma_async.sp.sync.aligned.m64n8k64.s32.s8.u8 {{r0, r1, r2, r3}}, d, d, r0, 0, p;
tcgen05.fence::before_thread_sync;
tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [r0], 32;
tcgen05.dealloc.cta_group::1.sync.aligned.b32 r0, 32;
tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;
tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [d];
tcgen05.wait::ld.sync.aligned;
tcgen05.shift.cta_group::1.down [r0];
tcgen05.cp.cta_group::1.128x256b [r0], d;
tcgen05.st.sync.aligned.32x32b.x1.b32 [r0], {{r1}};
tcgen05.ld.sync.aligned.32x32b.x1.b32 {{r1}}, [r0];
tcgen05.ld.red.sync.aligned.32x32b.x2.min.u32 {{r1, r2}}, r3, [r0];
tcgen05.mma.cta_group::1.kind::f16 [r0], d, d, r1, p;
tcgen05.mma.cta_group::1.kind::i8 [r0], d, d, r1, p;
tcgen05.mma.ws.cta_group::1.kind::i8 [r0], d, d, r1, p;
tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale {SCALED}
tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale.scale_vec::1X {SCALED}
tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale.block32 {SCALED}
tcgen05.mma.cta_group::1.kind::mxf4.block_scale {SCALED}
tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.scale_vec::4X {SCALED}
tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.block16 {SCALED}
tcgen05.mma.sp.cta_group::1.kind::mxf4.block_scale [r0], d, d, [r2], r1, [r2], [r3], p;
tcgen05.mma.sp.cta_group::1.kind::mxf8f6f4.block_scale [r0], d, d, [r2], r1, [r2], [r3], p;
tensormap.replace.tile.rank.global.b1024.b32 [d], 1;
tensormap.replace.tile.swizzle_atomicity.global.b1024.b32 [d], 1;
tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [d], [r0], 128;
setmaxnreg.inc.sync.aligned.u32 240;
""".splitlines()
HEAD = ".address_size 64 .func f() { .reg .b64 d; .reg .b32 r<4>; .reg .f32 f<4>; .reg .pred p;"


# ptxas knows sm_101 only by its later name, sm_110.
@pytest.mark.parametrize("arch", [arch for arch in ARCHES if 89 <= arch.number != 101], ids=str)
def test_targets_agree_with_ptxas(arch, tmp_path):
    for version in (each for each in PTX_VERSIONS if each >= ARCHES[arch]):
        path = tmp_path / "module.ptx"
        path.write_text("\n".join([f".version {version}", f".target {arch}", HEAD, *INSTRUCTIONS, "}"]))
        result = oracles.run("ptxas", f"-arch=compute_{arch.number}{arch.suffix}", path)
        refused = {INSTRUCTIONS[int(line) - 4] for line in re.findall(r"line (\d+); error", result.stderr)}
        assert refused or result.returncode == 0, result.stderr
        needs = {line: requirements_in(line) for line in INSTRUCTIONS}
        unmet = {line for line, (only,) in needs.items() if not only.met_by(Target(arch, version))}
        assert unmet == refused, version


def test_only_the_start_of_an_opcode_counts():
    assert not requirements_in("fence.proxy.tensormap::generic.release.gpu; mov.b32 %wgmma.x, my_tcgen05.y;")
    assert len(requirements_in("{@p wgmma.fence.sync.aligned;tcgen05.wait::ld.sync.aligned;}")) == 2


WGMMA, TCGEN05 = requirement_of("wgmma.fence"), requirement_of("tcgen05.alloc")
INT8, REDUCING = requirement_of("tcgen05.mma.kind::i8"), requirement_of("tcgen05.ld.red")


@pytest.mark.parametrize(
    ("parts", "lowest"),
    [
        ([AMPERE, WGMMA], "sm_90a 8.0"),
        ([since(103, "8.8"), TCGEN05], "sm_103a 8.8"),
        ([since(103, "8.8"), INT8], "sm_110a 9.0"),
        ([AMPERE, WGMMA, TCGEN05], "sm_100a 8.6"),
        ([WGMMA, since(100, "8.6")], "sm_100 8.6"),
        ([WGMMA, TCGEN05, since(120, "8.7")], "sm_120 8.7"),
        ([WGMMA, since(103, "8.8"), INT8], "sm_103 8.8"),
        ([WGMMA, INT8, REDUCING], "sm_103a 8.8"),
    ],
)
def test_the_lowest_target_of_several_is_the_same_in_any_order(parts, lowest):
    joined = {reduce(Requirement.joined, order).lowest for order in permutations(parts)}
    assert [f"{arch} {ptx}" for arch, ptx in joined] == [lowest]


def test_parts_that_exclude_each_other_admit_no_architecture():
    assert not any(map(WGMMA.joined(TCGEN05).admits, ARCHES))
