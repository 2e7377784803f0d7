"""A small module for Hopper or Blackwell, around a body of PTX."""

import oracles

import cudabuiltins

MODULE = """\
.version 8.8
.target ARCH
.address_size 64
.entry kernel(.param .u64 in, .param .u64 out MORE) {
.shared .align 1024 .b32 tile[8192]; .shared .align 16 .b64 bar[4];
.reg .pred p, first; .reg .b32 t, x, y, rank, peer, base, own, r<200>; .reg .b64 from, to, q<8>;
mov.u32 t, %tid.x; setp.eq.u32 first, t, 0; mov.u32 rank, %cluster_ctarank; xor.b32 peer, rank, 1;
mov.u32 base, tile; mad.lo.u32 own, t, 4, base; ld.param.u64 from, [in]; ld.param.u64 to, [out];
BODY
}
"""
WORDS = {
    "SYNC": "bar.sync 0;",
    "GATHER": "barrier.cluster.arrive; barrier.cluster.wait;",
    "FENCE": "fence.proxy.async;",
    "INIT": "@first mbarrier.init.shared.b64 [bar],",
    "EXPECT": "@first mbarrier.arrive.expect_tx.shared.b64 _, [bar],",
    "SPIN": "{ again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [bar], 0; @!p bra again; }",
    "SIGNALLED": "mbarrier::complete_tx::bytes",
    "DRAIN": "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;",
    # Each thread of the grid stores `x`.
    "RESULT": (
        "mov.u32 y, %ctaid.x; mov.u32 r199, %ntid.x; mad.lo.u32 y, y, r199, t; "
        "mad.wide.u32 q7, y, 4, to; st.global.u32 [q7], x;"
    ),
}


def run(folder, body, args, arch="sm_90a", version="8.8", **launch):
    """ptxas must take it. A third argument is a tensor map."""
    for word, text in WORDS.items():
        body = body.replace(word, text)
    more = ", .param .align 64 .b8 map[128]" if len(args) == 3 else ""
    path = folder / "kernel.ptx"
    path.write_text(
        MODULE.replace("ARCH", arch).replace("8.8", version).replace("MORE", more).replace("BODY", body)
    )
    oracles.succeed("ptxas", f"-arch={arch}", "-O0", "-o", folder / "cubin", path)
    return cudabuiltins.run(path, args=args, **{"block": 32} | launch)


def loop(count, body):
    """The threads share `count` words, each of whose byte offsets is in `x` and `q0`."""
    return (
        f"{{ shl.b32 x, t, 2; next: setp.ge.u32 p, x, {4 * count}; @p bra done; cvt.u64.u32 q0, x; {body} "
        "mov.u32 y, %ntid.x; mad.lo.u32 x, y, 4, x; bra next; done: }"
    )


def fill_tile(count):
    return (
        loop(
            count, "add.u64 q1, from, q0; ld.global.u32 r0, [q1]; add.u32 y, base, x; st.shared.u32 [y], r0;"
        )
        + "FENCE SYNC"
    )


def dump_tile(count):
    return loop(
        count, "add.u32 y, base, x; ld.shared.u32 r0, [y]; add.u64 q1, to, q0; st.global.u32 [q1], r0;"
    )


def clean(result):
    assert (result.verdict, result.unanalysed) == ("clean", ()), result.findings
    return result.buffers
