"""Clusters: their registers, each way of reaching a peer, and their launches."""

import numpy as np
import pytest
from hopper_module import clean, run

ARGS = ["in:i32[64]=iota", "out:i32[128]=0"]
PEERS = "mapa.shared::cluster.u32 r1, own, peer; mov.u32 r2, bar; mapa.shared::cluster.u32 r2, r2, peer;"
VALUE = "mad.lo.u32 x, rank, 32, t;"
READ = "ld.shared.u32 x, [own]; RESULT GATHER"
SWAPPED = [(at ^ 32) % 64 for at in range(128)]


def test_special_registers(tmp_path):
    names = (
        "ctaid.x",
        "ctaid.y",
        "clusterid.x",
        "clusterid.y",
        "cluster_ctaid.y",
        "cluster_ctarank",
        "nclusterid.y",
    )
    body = "mov.u32 x, %ctaid.y; mov.u32 y, %ctaid.x; mad.lo.u32 x, x, 4, y; mad.wide.u32 to, x, 32, to;"
    body += "".join(f"mov.u32 x, %{name}; st.global.u32 [to+{4 * at}], x;" for at, name in enumerate(names))
    body += "getctarank.shared::cluster.u32 x, base; st.global.u32 [to+28], x;"
    out = clean(run(tmp_path, body, ["in=null", "out:i32[6,4,8]=0"], grid=(4, 6), cluster=(2, 3)))["out"]
    for y, x in np.ndindex(6, 4):
        rank = x % 2 + 2 * (y % 3)
        assert out[y, x].tolist() == [x, y, x // 2, y // 3, y % 3, rank, 2, rank]


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        (f"GATHER {VALUE} st.shared::cluster.u32 [r1], x; GATHER", SWAPPED),
        (
            f"GATHER {VALUE} cvta.shared.u64 q0, tile; mad.wide.u32 q0, t, 4, q0; mapa.u64 q0, q0, "
            "peer; st.u32 [q0], x; GATHER",
            SWAPPED,
        ),
        (
            f"INIT 1; GATHER EXPECT 128; {VALUE} st.async.weak.shared::cluster.SIGNALLED.b32 [r1], "
            "x, [r2]; SPIN",
            SWAPPED,
        ),
        (
            f"st.shared.u32 [own], 5; INIT 1; GATHER EXPECT 128; {VALUE} "
            "red.async.relaxed.cluster.shared::cluster.SIGNALLED.add.u32 [r1], x, [r2]; SPIN",
            [each + 5 for each in SWAPPED],
        ),
        (
            f"{VALUE} st.shared.u32 [own+512], x; INIT 1; FENCE GATHER EXPECT 128; "
            "@first cp.async.bulk.shared::cluster.shared::cta.SIGNALLED [r1], [tile+512], 128, [r2]; SPIN",
            SWAPPED,
        ),
        (
            "INIT 1; GATHER EXPECT 128; mad.lo.u32 x, rank, 64, base; mad.wide.u32 from, rank, 64, from; "
            "@first cp.async.bulk.shared::cluster.global.SIGNALLED.multicast::cluster [x], [from], "
            "64, [bar], 3; SPIN",
            [*range(32)] * 4,
        ),
        (
            f"INIT 32; GATHER {VALUE} st.shared::cluster.u32 [r1], x; "
            "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [r2]; SPIN",
            SWAPPED,
        ),
    ],
)
def test_ways_to_a_peer(body, wanted, tmp_path):
    for seed in range(4):
        result = run(tmp_path, PEERS + body + READ, ARGS, grid=4, cluster=2, seed=seed)
        assert clean(result)["out"].tolist() == wanted


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        (f"{VALUE} st.shared::cluster.u32 [r1], x; GATHER", "absent-peer"),
        (f"GATHER {VALUE} st.shared::cluster.u32 [r1], x; SYNC", "cluster-race"),
        (
            f"GATHER {VALUE} st.shared::cluster.u32 [r1], x; barrier.cluster.arrive.relaxed; "
            "barrier.cluster.wait;",
            "cluster-race",
        ),
        (
            f"INIT 32; GATHER {VALUE} st.shared::cluster.u32 [r1], x; "
            "mbarrier.arrive.shared::cluster.b64 _, [r2]; SPIN",
            "cluster-race",
        ),
        (
            f"st.shared.u32 [own], 5; INIT 1; GATHER {VALUE} "
            "st.async.weak.shared::cluster.SIGNALLED.b32 [r1], x, [r2]; ld.shared.u32 r5, [own]; "
            "st.global.u32 [to], r5; EXPECT 128; SPIN",
            "read-before-wait",
        ),
        ("GATHER mapa.shared::cluster.u32 r1, own, 2; st.shared::cluster.u32 [r1], t;", "absent-peer"),
        (
            "INIT 1; GATHER @first cp.async.bulk.shared::cluster.global.SIGNALLED [r1], [from], 16, [bar];",
            "mbarrier-misuse",
        ),
        ("barrier.cluster.wait;", "deadlock"),
    ],
)
def test_faults(body, rule, tmp_path):
    result = run(tmp_path, PEERS + body + READ, ARGS, grid=2, cluster=2)
    assert [each.rule for each in result.findings if each.severity != "note"] == [rule]


@pytest.mark.parametrize(("ending", "rules"), [("GATHER", []), ("", ["absent-peer"])])
def test_a_block_must_outlive_the_copies_from_it(ending, rules, tmp_path):
    body = "st.shared.u32 [own+128], t; FENCE INIT 1; GATHER EXPECT 128;"
    body += "@first cp.async.bulk.shared::cluster.shared::cta.SIGNALLED [r1], [tile+128], 128, [r2]; SPIN "
    result = run(tmp_path, PEERS + body + ending, ARGS, grid=2, cluster=2)
    assert [each.rule for each in result.findings] == rules


@pytest.mark.parametrize(("grid", "cluster", "words"), [(3, 2, "no multiple"), (32, 32, "can have 16")])
def test_refused_launches(grid, cluster, words, tmp_path):
    [finding] = run(tmp_path, "", ARGS, grid=grid, cluster=cluster).findings
    assert finding.rule == "invalid-launch" and words in finding.message


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_block_is_run_or_cancelled_once(jobs, tmp_path):
    body = """
        .reg .b128 answer; INIT 1; mov.u32 r3, %ctaid.x; mov.u32 r4, 0;
        work: SYNC mad.wide.u32 q0, r3, 4, to; ld.global.u32 x, [q0]; add.u32 x, x, r4; add.u32 x, x, 1;
        @first st.global.u32 [q0], x; EXPECT 16;
        @first clusterlaunchcontrol.try_cancel.async.shared::cta.SIGNALLED.b128 [tile], [bar];
        and.b32 y, r4, 1; again: mbarrier.try_wait.parity.shared.b64 p, [bar], y; @!p bra again;
        ld.shared.b128 answer, [tile]; clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, answer;
        @p clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 r3, answer;
        add.u32 r4, r4, 1; @p bra work;
    """
    out = clean(run(tmp_path, body, ["in=null", "out:i32[2002]=0"], "sm_100a", grid=2002, jobs=jobs))["out"]
    assert out.tolist() == [at % 6 + 1 for at in range(2002)]


@pytest.mark.parametrize(("count", "verdict"), [(232, "clean"), (248, "faulty")])
def test_registers_come_from_one_pool(count, verdict, tmp_path):
    body = (
        "setp.lt.u32 p, t, 128; @p setmaxnreg.dec.sync.aligned.u32 40; SYNC @!p "
        f"setmaxnreg.inc.sync.aligned.u32 {count}; SYNC"
    )
    assert run(tmp_path, body, ARGS, block=384).verdict == verdict
