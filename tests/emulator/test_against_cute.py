"""Swizzles, matrix descriptors and fragments, against CuTe's layouts as the host evaluates them."""

import numpy as np
import oracles
import pytest
from hopper_module import clean, dump_tile, fill_tile, run
from margins import FIXTURES

from cudabuiltins import TensorMap

SUMS = "{" + ", ".join(f"r{10 + at}" for at in range(32)) + "}"
FINISH = "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"


@pytest.fixture(scope="module")
def cute(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cute")
    toolkit = oracles.program("nvcc").parent.parent / "include"
    folders = (f"-I{each}" for each in (oracles.cutlass(folder) / "include", toolkit, toolkit / "cccl"))
    oracles.succeed(
        "g++", "-std=c++17", "-w", *folders, FIXTURES / "cutlass/layouts.cpp", "-o", folder / "layouts"
    )
    printed = oracles.succeed(folder / "layouts")
    lines = (line.partition("ERROR")[0].split() for line in printed.split("\n"))
    return {words[0]: np.array(words[1:], np.uint64) for words in lines if words}


def small(*shape):
    return np.random.default_rng(sum(shape)).integers(-3, 4, shape).astype(np.float16)


def stored(first, count):
    """Each thread stores some registers, in the order in which a layout has its values."""
    stores = (f"st.global.u32 [q0+{512 * at}], r{first + at};" for at in range(count))
    return "mad.wide.u32 q0, t, 4, to;" + "".join(stores)


def placed(layout, matrix):
    """The descriptor of a 64 x 64 matrix, and its elements as shared memory holds them."""
    room = np.zeros(64 * 64, np.float16)
    room[layout[1:]] = matrix.T.ravel()
    return int(layout[0]), room


def described(register, descriptor, offset):
    return (
        f"add.u32 x, base, {offset}; shr.u32 x, x, 4; cvt.u64.u32 {register}, x; or.b64 {register}, "
        f"{register}, {descriptor};"
    )


def product(cute, tmp_path, body, *data):
    words = np.concatenate([each.ravel().view(np.uint32) for each in data])
    body = f"{fill_tile(len(words))} {body} {FINISH} {stored(10, 32)}"
    out = clean(run(tmp_path, body, {"in": words, "out": np.zeros(4096, np.float32)}, block=128))["out"]
    sums = np.zeros(4096)
    sums[cute["sums"]] = out
    return sums.reshape(64, 64).T


@pytest.mark.parametrize("width", [0, 32, 64, 128])
@pytest.mark.parametrize("major", ["K", "MN"])
def test_operands_in_shared_memory(cute, major, width, tmp_path):
    a, b = small(2, 64, 64)
    (descriptor, left), (_, right) = (placed(cute[f"{major}{width}"], each) for each in (a, b))
    transposes = ", ".join([str(int(major == "MN"))] * 2)
    body = described("q2", descriptor, 0) + described("q3", descriptor, 8192) + "wgmma.fence.sync.aligned;"
    body += f"wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {SUMS}, q2, q3, 0, -1, 1, {transposes};"
    assert np.array_equal(product(cute, tmp_path, body, left, right), -a[:, :16] @ b[:, :16].T)


@pytest.mark.parametrize("selector", [None, 0, 1])
def test_a_in_registers_dense_and_sparse(cute, selector, tmp_path):
    a, b, rng = small(64, 16), small(64, 64), np.random.default_rng(1)
    descriptor, right = placed(cute["K128"], b)
    fragments = a.T.ravel()[cute["registers"]].reshape(4, 2, 128).transpose(0, 2, 1).copy()
    places = np.sort(rng.permuted(np.tile(np.arange(4), (64, 8, 1)), axis=2)[..., :2])
    bits = (places[..., None] >> np.arange(2) & 1).reshape(64, 32)
    words = (
        (bits.T.ravel()[cute["metadata"]].reshape(32, 128) << np.arange(32)[:, None]).sum(0).astype(np.uint32)
    )
    words *= (np.arange(128) // 2 % 2 == selector).astype(np.uint32)
    body = "".join(f"ld.shared.u32 r{1 + at}, [own+{8192 + 512 * at}];" for at in range(5))
    body += described("q3", descriptor, 0) + "wgmma.fence.sync.aligned; wgmma.mma_async"
    if selector is None:
        body += f".sync.aligned.m64n64k16.f32.f16.f16 {SUMS}, {{r1, r2, r3, r4}}, q3, 0, 1, 1, 0;"
        dense = a
    else:
        body += (
            f".sp.sync.aligned.m64n64k32.f32.f16.f16 {SUMS}, {{r1, r2, r3, r4}}, q3, r5, "
            f"{selector}, 0, 1, 1, 0;"
        )
        dense = np.zeros((64, 8, 4))
        np.put_along_axis(dense, places, a.reshape(64, 8, 2), 2)
    dense = dense.reshape(64, -1)
    assert np.array_equal(
        product(cute, tmp_path, body, right, fragments, words), dense @ b[:, : dense.shape[1]].T
    )


@pytest.mark.parametrize("width", [32, 64, 128])
def test_the_swizzles_of_tensor_copies(cute, width, tmp_path):
    tensor = np.arange(32 * width, dtype=np.uint16).reshape(64, width // 2)
    copy = "@first cp.async.bulk.tensor.2d.shared::cluster.global.SIGNALLED [tile], [q2, {0, 0}], [bar];"
    body = f"mov.u64 q2, map; cvta.param.u64 q2, q2; INIT 1; SYNC EXPECT {tensor.nbytes}; {copy} SPIN"
    args = {
        "in": None,
        "out": np.zeros(tensor.size, np.uint16),
        "map": TensorMap(tensor, tensor.shape, width),
    }
    out = clean(run(tmp_path, body + dump_tile(tensor.nbytes // 4), args))["out"]
    assert np.array_equal(out[cute[f"K{width}"][1 : 1 + tensor.size]], tensor.T.ravel())


@pytest.mark.parametrize("shape", ["32x32b.x4", "16x64b.x4", "16x128b.x4", "16x256b.x4", "16x32bx2.x4"])
def test_loads_of_tensor_memory(cute, shape, tmp_path):
    """Each word is stored with its own address."""
    wanted, sync = cute[shape].reshape(-1, 32), "sync.aligned"
    registers = "{" + ", ".join(f"r{10 + at}" for at in range(len(wanted))) + "}"
    body = f"tcgen05.alloc.cta_group::1.{sync}.shared::cta.b32 [tile], 32; SYNC ld.shared.u32 r1, [tile];"
    for column in range(32):
        body += f"mad.lo.u32 x, t, 65536, {column}; tcgen05.st.{sync}.32x32b.x1.b32 [r1+{column}], {{x}};"
    body += (
        f"tcgen05.wait::st.{sync}; tcgen05.ld.{sync}.{shape}.b32 {registers}, "
        f"[r1]{', 4' * ('x2' in shape[:8] and '32b' in shape)};"
    )
    body += f"{stored(10, len(wanted))} tcgen05.dealloc.cta_group::1.{sync}.b32 r1, 32;"
    out = clean(run(tmp_path, body, {"in": None, "out": np.zeros((len(wanted), 128), np.uint32)}, "sm_100a"))[
        "out"
    ]
    assert np.array_equal(out[:, :32], wanted)


def test_a_warp_cannot_name_anothers_lanes(tmp_path):
    body = (
        "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [tile], 32; SYNC ld.shared.u32 r1, [tile];"
    )
    body += "tcgen05.st.sync.aligned.32x32b.x1.b32 [r1+0x200000], {t}; tcgen05.wait::st.sync.aligned;"
    body += "tcgen05.dealloc.cta_group::1.sync.aligned.b32 r1, 32;"
    [finding] = run(tmp_path, body, {"in": None, "out": None}, "sm_100a").findings
    assert finding.rule == "tensor-memory-misuse" and "names lane 32" in finding.message
