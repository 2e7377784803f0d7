"""The machine, the idioms that must stay quiet, and the command."""

import json

import margins
import numpy as np
import oracles
import pytest

import cudabuiltins

KERNELS = margins.FIXTURES / "kernels"
MODULE = """\
// launch: block=64
// args: in:i32[256]=iota out:i32[64]=zeros
.version 8.0
.target sm_90
.address_size 64
.entry kernel(.param .u64 in, .param .u64 out) {
.shared .align 16 .b32 tile[256]; .shared .align 8 .b64 bar;
.reg .pred p, first; .reg .b32 t, x, y, own, other; .reg .b64 from, to, state;
mov.u32 t, %tid.x; setp.eq.u32 first, t, 0; mov.u32 x, tile;
mad.lo.u32 own, t, 4, x; xor.b32 y, t, 33; mad.lo.u32 other, y, 4, x;
ld.param.u64 from, [in]; mad.wide.u32 from, t, 4, from; ld.param.u64 to, [out]; mad.wide.u32 to, t, 4, to;
BODY
st.global.u32 [to], x;
}
"""
WORDS = {
    "COPY": "cp.async.ca.shared.global [own], [from], 4;",
    "WAIT": "cp.async.wait_all;",
    "SYNC": "bar.sync 0;",
    "BACK_OFF": "add.u32 y, y, 1; setp.lt.u32 p, y, 99; @p bra short; nanosleep.u32 y; short:",
    # Thread 0 sets a flag, after which thread 32 reads the word of thread 1.
    "PUBLISH": "setp.ne.u32 p, t, 32; @first st.volatile.shared.u32 [tile], 9; @p bra end; "
    "again: ld.acquire.cta.shared.u32 x, [tile]; setp.ne.u32 p, x, 9; @p bra again; ld.shared.u32 x, "
    "[other]; end:",
    "READ": "ld.shared.u32 x, [other];",
    "LOAD": "@first cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes",
    "EXPECT": "@first mbarrier.arrive.expect_tx.shared.b64 _, [bar],",
    "INIT": "@first mbarrier.init.shared.b64 [bar],",
    "SPIN": "{ again: mbarrier.try_wait.parity.shared.b64 p, [bar], 0; @!p bra again; }",
    "STORE": "@first cp.async.bulk.global.shared::cta.bulk_group [from], [tile], 256; "
    "cp.async.bulk.commit_group;",
}
FILL = "st.shared.u32 [own], t; fence.proxy.async; SYNC"


@pytest.fixture
def module(write):
    def save(body):
        for word, text in WORDS.items():
            body = body.replace(word, text)
        return write(MODULE.replace("BODY", body), "kernel.ptx", head="")

    return save


@pytest.mark.parametrize(
    "body",
    [
        "COPY cp.async.commit_group; cp.async.commit_group; cp.async.wait_group 1; SYNC READ",
        "INIT 64; SYNC COPY cp.async.mbarrier.arrive.noinc.shared.b64 [bar]; SPIN READ",
        "INIT 64; SYNC COPY cp.async.mbarrier.arrive.shared.b64 [bar]; "
        "mbarrier.arrive.shared.b64 _, [bar]; SPIN READ",
        "INIT 1; SYNC EXPECT 256; LOAD [tile], [from], 128, [bar]; "
        "LOAD [tile+128], [from+128], 128, [bar]; SPIN READ",
        "INIT 1; SYNC again: mbarrier.test_wait.parity.shared.b64 p, [bar], 1; @!p bra again; mov.u32 x, y;",
        "INIT 1; SYNC @!first bra spin; bra late; spin: SPIN READ bra end; "
        "late: EXPECT 256; LOAD [tile], [from], 256, [bar]; bra spin; end:",
        "st.shared.u32 [other], y; bar.warp.sync -1; xor.b32 x, other, 4; ld.shared.u32 x, [x]; xor.b32 "
        "x, x, 1;",
        "st.volatile.shared.u32 [own], t; SYNC st.volatile.shared.u32 [own], t; ld.volatile.shared.u32 "
        "x, [other];",
        "mov.u32 x, 0; again: add.u32 x, x, 1; setp.lt.u32 p, x, 200000; @p bra again; mov.u32 x, y;",
        "st.shared.u32 [own], 0; SYNC setp.eq.u32 p, t, 1; @p st.shared.u32 [own], t; bar.warp.sync -1; "
        "fence.acq_rel.cta; PUBLISH mov.u32 x, y;",
        "COPY WAIT setp.lt.u32 p, t, 32; @p bar.sync 1, 64; @!p bar.sync 1, 64; READ",
        "mov.u64 state, 3; cp.async.ca.shared.global [own], [state], 4, 0; WAIT SYNC READ add.u32 x, x, y;",
        f"{FILL} STORE cp.async.bulk.wait_group.read 0; SYNC st.shared.u32 [own], 0; mov.u32 x, y;",
    ],
)
@pytest.mark.parametrize("seed", range(9))
def test_correct_idioms(module, body, seed):
    result = cudabuiltins.run(module(body), seed=seed)
    assert (result.verdict, result.findings, result.unanalysed) == ("clean", (), ())
    assert result.buffers["out"].tolist() == [t ^ 33 for t in range(64)]


@pytest.mark.parametrize(
    ("body", "rule"),
    [
        ("COPY SYNC WAIT READ", "read-without-barrier"),
        ("COPY WAIT bar.warp.sync -1; READ", "read-without-barrier"),
        ("COPY st.shared.u32 [own], t; WAIT", "write-in-flight"),
        ("COPY st.global.u32 [from], t; WAIT", "source-changed"),
        (
            "cp.async.ca.shared.global [tile], [from], 4; WAIT SYNC ld.shared.u32 x, [tile];",
            "overlapping-copies",
        ),
        ("READ", "unwritten-read"),
        ("st.shared.u32 [own], t; READ", "shared-race"),
        ("COPY WAIT SYNC READ st.shared.u32 [own], t;", "shared-race"),
        ("SPIN", "uninitialised-barrier"),
        ("INIT 64; mbarrier.arrive.shared.b64 _, [bar];", "uninitialised-barrier"),
        ("INIT 32; SYNC mbarrier.arrive.shared.b64 _, [bar]; SPIN", "wrong-arrival-count"),
        ("INIT 65; SYNC mbarrier.arrive.shared.b64 _, [bar]; SPIN", "wrong-arrival-count"),
        ("INIT 1; SYNC EXPECT 512; LOAD [tile], [from], 256, [bar]; SPIN", "wrong-byte-count"),
        ("INIT 1; SYNC EXPECT 256; LOAD [tile], [from], 256, [bar]; SYNC READ SPIN", "read-before-wait"),
        ("INIT 1; SYNC SPIN", "deadlock"),
        ("setp.lt.u32 p, t, 32; @p bar.sync 1; @!p bar.sync 2;", "deadlock"),
        (f"{FILL} STORE", "in-flight-at-exit"),
        (f"{FILL} STORE cp.async.bulk.wait_group.read 0; SYNC ld.global.u32 x, [from];", "wait-too-lax"),
        ("cp.async.ca.shared.global [own], [own], 4;", "wrong-memory-space"),
        ("trap;", "trap"),
        ("again: bra again;", "deadlock"),
        (
            "st.shared.u32 [own], 0; SYNC again: ld.volatile.shared.u32 x, [own]; BACK_OFF setp.eq.u32 "
            "p, x, 0; @p bra again;",
            "deadlock",
        ),
        (
            "INIT 1; SYNC again: BACK_OFF mbarrier.try_wait.parity.shared.b64 p, [bar], 0; @!p bra again;",
            "deadlock",
        ),
        ("setp.lt.u32 p, t, 16; @p shfl.sync.idx.b32 x, t, 0, 31, -1; SYNC", "deadlock"),
        ("st.shared.u32 [tile+1024], t;", "buffer-overrun"),
        ("bar.sync 16;", "mismatched-barrier"),
        ("and.b32 y, t, 32; and.b32 x, t, 1; mad.lo.u32 y, x, 32, 32; bar.sync 1, y;", "mismatched-barrier"),
        ("and.b32 y, t, 1; bar.sync y;", "deadlock"),
        (
            "st.shared.u32 [own], 0; SYNC setp.eq.u32 p, t, 1; @p st.shared.u32 [own], t; "
            "fence.acq_rel.cta; PUBLISH",
            "shared-race",
        ),
        (
            "st.shared.u32 [own], 0; SYNC setp.eq.u32 p, t, 1; @p st.shared.u32 [own], t; bar.warp.sync "
            "-1; fence.mbarrier_init.release.cluster; PUBLISH",
            "shared-race",
        ),
        (
            "INIT 1; SYNC @first mbarrier.arrive.shared.b64 _, [bar]; SPIN @first "
            "mbarrier.arrive.shared.b64 _, [bar];",
            "lagging-waiter",
        ),
    ],
)
def test_faults(module, body, rule):
    result = cudabuiltins.run(module(body))
    assert (result.verdict, [each.rule for each in result.findings if each.severity == "error"]) == (
        "faulty",
        [rule],
    )
    assert {cudabuiltins.run(module(body), seed=seed).verdict for seed in range(1, 9)} == {"faulty"}


@pytest.mark.parametrize("seed", range(9))
def test_a_store_of_the_same_value_races_with_the_value_before(module, seed):
    stores = "@first st.shared.u32 [tile], 1; st.shared.u32 [own], 2; setp.eq.u32 p, t, 32; "
    result = cudabuiltins.run(module(stores + "@p st.shared.u32 [tile], 2;"), seed=seed)
    assert [(each.rule, each.severity) for each in result.findings] == [("shared-race", "note")]


def test_a_prefetch_that_is_never_used_is_a_note(module):
    result = cudabuiltins.run(module("COPY cp.async.commit_group; ld.shared.u32 y, [own];"))
    assert result.verdict == "clean"
    assert [(each.rule, each.severity) for each in result.findings] == [
        ("read-before-wait", "note"),
        ("in-flight-at-exit", "note"),
    ]


#: `y` is read too early, and `x` is stored.
EARLY = "COPY cp.async.commit_group; ld.shared.u32 y, [own]; WAIT SYNC"


@pytest.mark.parametrize(
    ("use", "matters"),
    [
        ("add.u32 x, y, 1;", True),
        ("add.u32 x, y, 1; mov.u32 x, t;", False),
        ("sub.u32 x, y, y;", True),
        ("setp.eq.u32 p, y, 12345; @p bra end; add.u32 x, t, 1; end:", True),
        ("setp.eq.u32 p, y, 12345; @p mov.u32 x, 0;", True),
        ("setp.lt.u32 p, t, 64; selp.b32 x, t, y, p;", False),
        ("setp.lt.u32 p, t, 63; selp.b32 x, t, y, p;", True),
        ("and.b32 x, y, 0;", False),
        ("shl.b32 y, y, 16; mul.f16x2 y, y, t; and.b32 x, y, 0xFFFF;", False),
        ("shr.u32 y, y, 16; mul.f16x2 y, y, t; and.b32 x, y, 0xFFFF;", True),
        ("shl.b32 y, y, 16; and.b32 x, y, 0xFFFF;", False),
        ("shl.b32 y, y, 12; and.b32 x, y, 0xFFFF;", True),
        ("mul.f32 x, y, 0f00000000;", True),
        ("and.b32 y, y, 4; add.u32 y, own, y; ld.shared.u32 y, [tile]; mov.u32 x, t;", False),
        ("and.b32 y, y, 3; mad.lo.u32 y, y, 4, x; ld.shared.u32 y, [y]; mov.u32 x, t;", True),
        ("st.shared.u32 [own], y; SYNC READ", True),
        ("st.shared.u32 [own], y; st.shared.u32 [own], t; SYNC READ", False),
        ("selp.b32 y, y, t, first; shfl.sync.idx.b32 x, y, 0, 31, -1;", True),
        ("selp.b32 y, y, t, first; shfl.sync.idx.b32 x, y, 1, 31, -1;", False),
        ("st.shared.u32 [own], y; fence.proxy.async; SYNC STORE cp.async.bulk.wait_group 0;", True),
    ],
)
def test_an_early_read_matters_only_if_its_value_does(module, use, matters):
    findings = cudabuiltins.run(module(f"{EARLY} {use}")).findings
    assert [(each.rule, each.severity) for each in findings] == [
        ("read-before-wait", "error" if matters else "note")
    ]


@pytest.mark.parametrize(
    ("between", "severities"),
    [("", ["warning"]), ("shfl.sync.idx.b32 y, t, 0, 31, -1;", ["warning"]), ("bar.warp.sync -1;", [])],
)
def test_races_between_lanes(module, between, severities):
    body = f"st.shared.u32 [own], t; {between} xor.b32 x, own, 4; ld.shared.u32 x, [x];"
    assert [each.severity for each in cudabuiltins.run(module(body)).findings] == severities


@pytest.mark.parametrize(
    ("between", "rules"),
    [("", ["missing-proxy-fence"]), ("fence.proxy.async;", []), ("add.u32 x, x, 1;", [])],
)
def test_a_reader_that_gives_a_stage_up_before_it_has_its_values(module, between, rules):
    body = (
        "{ .shared .align 8 .b64 empty; INIT 1; @first mbarrier.init.shared.b64 [empty], 64; SYNC "
        f"EXPECT 256; LOAD [tile], [from], 256, [bar]; SPIN READ {between} mbarrier.arrive.shared.b64 _, "
        "[empty]; "
        "wait: mbarrier.try_wait.parity.shared.b64 p, [empty], 0; @!p bra wait; "
        "EXPECT 256; LOAD [tile], [from], 256, [bar]; last: mbarrier.try_wait.parity.shared.b64 p, "
        "[bar], 1; @!p bra last; }"
    )
    assert [each.rule for each in cudabuiltins.run(module(body)).findings] == rules


def test_a_loop_that_counts_for_ever_meets_the_limit(module, command):
    path = module("again: add.u64 state, state, 1; setp.ne.u64 p, state, 100000; @p bra again;")
    result = command("run", path, "--max-instructions=1000", "--format=json")
    [gap] = json.loads(result.stdout)["unanalysed"]
    assert (result.returncode, gap["line"], "--max-instructions" in gap["reason"]) == (3, 12, True)
    assert cudabuiltins.run(path).verdict == "clean"


def test_shared_addresses_are_the_real_ones(write):
    text = """
        .version 8.0
        .target sm_90
        .address_size 64
        .extern .shared .align 16 .b8 dynamic[];
        .entry kernel(.param .u64 out) {
          .shared .align 1 .b8 a[3]; .shared .align 4 .b8 b[20];
          .shared .align 16 .b8 c[18]; .shared .align 4 .b8 d[32];
          .reg .b32 r<6>; .reg .b64 to;
          mov.u32 r0, a; mov.u32 r1, b; mov.u32 r2, c; mov.u32 r3, d;
          mov.u32 r4, dynamic; mov.u32 r5, %dynamic_smem_size;
          ld.param.u64 to, [out]; st.global.v4.u32 [to], {r0, r1, r2, r3}; st.global.v2.u32 [to+16], {r4, r5};
        }
        """
    path = write(text, "a.ptx", head="")
    found = cudabuiltins.run(path, block=1, args=["out:i32[6]=0"]).buffers["out"].tolist()
    assert found == [1024, 1028, 1056, 1076, 1120, 227 * 1024 - 96]  # As an H200 has them.
    too_much = cudabuiltins.run(path, block=1, arch="sm_120", smem=100 << 10, args=["out:i32[6]=0"])
    assert [each.rule for each in too_much.findings] == ["invalid-launch"]


def test_a_block_starts_with_a_clear_stack(module):
    body = "alloca.u64 state, 16; ld.local.u32 x, [state]; add.u32 x, x, 1; st.local.u32 [state], x;"
    assert set(cudabuiltins.run(module(body), grid=3).buffers["out"].tolist()) == {1}


def test_a_silenced_stop_is_never_clean(module):
    body = "INIT 1; @first st.shared.u64 [bar], 0; ld.shared.u32 y, [own]; SYNC SPIN"
    assert cudabuiltins.run(module(body), ignore="mbarrier-misuse,unwritten-read").verdict == "incomplete"


def test_a_fault_of_the_decoder_is_no_verdict(module, monkeypatch):
    from cudabuiltins.emulator.decode import program

    monkeypatch.setitem(program.HANDLERS, "mad", lambda d: d.operands[9])
    with pytest.raises(IndexError):
        cudabuiltins.run(module(""))


@pytest.mark.parametrize(
    "body",
    [
        "tcgen05.shift.cta_group::1.down [x];",
        "add.bogus.u32 x, t, t;",
        "mov.u32 x, %smid;",
        "add.u32 x, t, t, t;",
        "ld.global.L2::bogus.u32 x, [from];",
        "st.acquire.gpu.global.u32 [to], x;",
        "ld.global.b128 state, [from];",
        "{ .local .b8 large[9000000]; st.local.u32 [large], t; alloca.u64 state, 16; }",
        "wmma.mma.sync.aligned.row.col.m8n8k4.f32.f32 {x, y}, {t}, {t}, {x, y};",
        "@first exit; movmatrix.sync.aligned.m8n8.trans.b16 x, t;",
    ],
)
def test_what_is_not_modelled_is_incomplete(module, body):
    result = cudabuiltins.run(module(body))
    assert (result.verdict, [gap.line for gap in result.unanalysed]) == ("incomplete", [12])


@pytest.mark.parametrize("compiler", ["nvcc", "clang-22"])
def test_language_features(write, compiler, monkeypatch):
    monkeypatch.setenv(f"CUDABUILTINS_{compiler.partition('-')[0].upper()}", str(oracles.program(compiler)))
    path = write("""
        __constant__ int table[4] = {5, 7, 11, 13};
        __device__ __noinline__ int pick(const int *from, int at) { return from[at % 4]; }
        __global__ void kernel(int *out, int *total, double scale) {
          __shared__ int copy[4];
          const int t = threadIdx.y * blockDim.x + threadIdx.x, local[4] = {t, 2 * t, 3 * t, 4 * t};
          if (t < 4) copy[t] = table[t];
          const int odd = __syncthreads_count(t % 2);
          int value = pick(t % 3 ? copy : local, t);
          for (int i = 0; i < t % 5; ++i) value += i * i;
          atomicAdd(total, value);
          int *row = out + 4 * (64 * blockIdx.x + t);
          row[0] = value, row[1] = __shfl_xor_sync(~0u, value, 1);
          row[2] = __popc(__ballot_sync(~0u, value > 20)), row[3] = odd * scale;
        }
        """)
    args = {"out": np.zeros((2, 64, 4), np.int32), "total": np.zeros(1, np.int32), "scale": 1.5}
    result = cudabuiltins.run(path, kernel="kernel", grid=2, block=(16, 4), args=args)
    values = np.array(
        [
            ([5, 7, 11, 13][t % 4] if t % 3 else t * (t % 4 + 1)) + sum(i * i for i in range(t % 5))
            for t in range(64)
        ]
    )
    votes = np.repeat((values > 20).reshape(2, 32).sum(1), 32)
    assert result.verdict == "clean", (result.findings, result.unanalysed)
    assert (result.buffers["out"] == np.stack([values, values[np.arange(64) ^ 1], votes, [48] * 64], 1)).all()
    assert (result.buffers["total"][0], args["total"][0]) == (2 * values.sum(), 0)


def test_sweep_names_the_arguments_that_show_a_fault(command, tmp_path):
    args = ["--arg=in:f32[1024]=iota", "--arg=out:f32[1024]=zeros", "--arg=n:i32=1024,1002,1000"]
    result = command("run", KERNELS / "bulk_size_bug.cu", *args, "--format=json", "--save=out=out.npy")
    data = json.loads(result.stdout)
    assert (result.returncode, data["verdict"], [each["args"] for each in data["findings"]]) == (
        1,
        "faulty",
        [{"n": 1002}],
    )
    assert np.load(tmp_path / "out.npy")[:3].tolist() == [1, 3, 5]


def test_timeline_marks_the_fault(command):
    lines = command("run", KERNELS / "wait_count_bug.cu", "--timeline").stdout.splitlines()
    [marked] = [line for line in lines if "<- wait-too-lax" in line]
    assert "read" in marked and "~" in marked
    assert all(len(line) <= 80 or str(KERNELS) in line for line in lines)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"args": ["in:i32[4]=iota"]}, "takes 2 arguments"),
        ({"args": ["a:i32=1", "b=null"]}, "integer of 32 bits"),
        ({"args": ["a:i33[4]=iota", "b=null"]}, "bad argument"),
        ({"args": ["a:f64[99999999999]=zeros", "b=null"]}, "limit of 1 GiB"),
        ({"args": ["a=@missing.npy", "b=null"]}, "no such file"),
        ({"grid": "99999,99999"}, "past the limit"),
        ({"grid": "1,70000"}, "past the limit"),
        ({"block": "1,1,65"}, "past the limit"),
        ({"block": 0}, "bad block"),
        ({"kernel": "kernal"}, "did you mean `kernel`"),
    ],
)
def test_bad_launch(module, options, message):
    with pytest.raises(cudabuiltins.Error, match=message):
        cudabuiltins.run(module(""), **options)


def test_compile_error(write):
    oracles.toolkit()
    with pytest.raises(cudabuiltins.Error, match=r"failed: .*undeclared"):
        cudabuiltins.run(write("__global__ void kernel() { undeclared(); }"))
