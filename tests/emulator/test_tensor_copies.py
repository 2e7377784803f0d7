"""Boxes of every rank, against NumPy's indexing. `test_against_cute.py` has the swizzles."""

import numpy as np
import pytest
from hopper_module import clean, dump_tile, fill_tile, run

import cudabuiltins
from cudabuiltins import TensorMap

MAP = "mov.u64 q2, map; cvta.param.u64 q2, q2;"


def generated(seed, lowest):
    """A tensor, its map, a corner, and the coordinates of the box along each axis."""
    rng = np.random.default_rng(seed)
    rank, dtype = seed % 5 + 1, np.dtype(rng.choice(["u2", "i4", "f4", "u8"]))
    each = 16 // dtype.itemsize
    shape = (*rng.integers(1, 6, rank - 1), each * rng.integers(1, 4))
    box, steps = (
        (*rng.integers(1, 5, rank - 1), each * rng.integers(1, 4)),
        (*rng.integers(1, 3, rank - 1), 1),
    )
    corner = (*rng.integers(lowest, 2, rank - 1), each * rng.integers(lowest, 2))
    tensor = rng.integers(1, 99, shape).astype(dtype)
    axes = [
        start + np.arange(0, length, step) for start, length, step in zip(corner, box, steps, strict=True)
    ]
    operand = f"[q2, {{{', '.join(map(str, corner[::-1]))}}}]"
    return tensor, TensorMap(tensor, box, element_strides=steps), operand, axes


@pytest.mark.parametrize("seed", range(25))
def test_load(seed, tmp_path):
    tensor, mapped, operand, axes = generated(seed, -1)
    wanted = np.pad(tensor, 24 if tensor.ndim == 1 else [(4, 4)] * (tensor.ndim - 1) + [(24, 24)])
    wanted = wanted[np.ix_(*(each + 4 for each in axes[:-1]), axes[-1] + 24)]
    copy = (
        f"@first cp.async.bulk.tensor.{tensor.ndim}d.shared::cluster.global.SIGNALLED [tile], "
        f"{operand}, [bar];"
    )
    hint = f"cp.async.bulk.prefetch.tensor.{tensor.ndim}d.L2.global {operand}; prefetch.tensormap [q2];"
    body = f"{MAP} {hint} INIT 1; SYNC EXPECT {wanted.nbytes}; {copy} SPIN {dump_tile(wanted.nbytes // 4)}"
    out = clean(run(tmp_path, body, {"in": None, "out": np.ones_like(wanted), "map": mapped}))["out"]
    assert np.array_equal(out, wanted)


@pytest.mark.parametrize("seed", range(25))
def test_store_and_reduction(seed, tmp_path):
    tensor, mapped, operand, axes = generated(seed, 0)
    box = (
        np.arange(np.prod([len(each) for each in axes]))
        .reshape([len(each) for each in axes])
        .astype(tensor.dtype)
    )
    adds = seed % 2 and tensor.dtype != "u2"
    name = (
        f"cp{'.reduce' * adds}.async.bulk.tensor.{tensor.ndim}d.global.shared::cta{'.add' * adds}.bulk_group"
    )
    body = f"{MAP} {fill_tile(box.nbytes // 4)} @first {name} {operand}, [tile]; DRAIN"
    stored = clean(run(tmp_path, body, {"in": box, "out": None, "map": mapped}))["map"]
    inside = [each[each < length] for each, length in zip(axes, tensor.shape, strict=True)]
    tensor[np.ix_(*inside)] = tensor[np.ix_(*inside)] * adds + box[tuple(slice(len(each)) for each in inside)]
    assert np.array_equal(stored, tensor)


def test_fill_with_nan_from_the_command_line(tmp_path):
    copy = "@first cp.async.bulk.tensor.1d.shared::cluster.global.SIGNALLED [tile], [q2, {0}], [bar];"
    args = ["in=null", "out:f32[8]=0", "map:f32[4]=iota|box=8|fill=nan"]
    out = clean(run(tmp_path, f"{MAP} INIT 1; SYNC EXPECT 32; {copy} SPIN {dump_tile(8)}", args))["out"]
    assert np.array_equal(out, [0, 1, 2, 3, *[np.nan] * 4], equal_nan=True)


@pytest.mark.parametrize(
    ("operands", "rule", "words"),
    [
        ("1d.global.shared::cta.bulk_group [q2, {0}], [tile+16]", "misaligned-address", "128"),
        ("1d.global.shared::cta.bulk_group [q2, {-4}], [tile]", "invalid-tensor-map", "negative"),
        ("2d.global.shared::cta.bulk_group [q2, {0, 0}], [tile]", "invalid-tensor-map", "rank of 1"),
        ("1d.global.shared::cta.bulk_group [to, {0}], [tile]", "invalid-tensor-map", "only zeros"),
    ],
)
def test_refused_copies(operands, rule, words, tmp_path):
    body = f"{MAP} {fill_tile(16)} @first cp.async.bulk.tensor.{operands}; DRAIN"
    [finding] = run(tmp_path, body, ["in:i32[16]=0", "out:i32[32]=0", "map:i32[8]=0|box=4"]).findings
    assert finding.rule == rule and words in finding.message


@pytest.mark.parametrize(("offset", "value", "words"), [(12, 5, "rank is 6"), (16, 40, "none that exists")])
def test_a_map_with_wild_bytes(offset, value, words, tmp_path):
    body = (
        f"{MAP} {fill_tile(16)} mul.wide.u32 q3, t, 4; add.u64 q4, q2, q3; ld.u32 x, [q4]; "
        "add.u64 q4, to, q3;"
    )
    body += f"st.global.u32 [q4], x; SYNC @first st.global.u8 [to+{offset}], {value}; SYNC"
    body += "@first cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [to, {0}], [tile]; DRAIN"
    [finding] = run(tmp_path, body, ["in:i32[16]=0", "out:i32[32]=0", "map:i32[8]=0|box=4"]).findings
    assert finding.rule == "invalid-tensor-map" and words in finding.message


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("map:f32[4,5]=0|box=4,4", "stride of dimension 1 is 20 bytes"),
        ("map:f32[4,4]=0|box=4,3", "has 12 bytes"),
        ("map:f32[4,64]=0|box=4,64|swizzle=128", "more than the 128"),
        ("map:f32[4,4]=0|box=257,4", "1 to 256"),
        ("map:i32[4,4]=0|box=4,4|fill=nan", "only a floating-point"),
        ("map:f32[4,4]=0|box=4,4|swizzle=48", "none that exists"),
        ("map:f32[4,4]=0|box=4", "each of its array's 2 axes"),
        ("map:f32=0|box=4", "bad tensor map"),
        (TensorMap(np.zeros(4), "ab"), "whole number"),
    ],
)
def test_refused_maps(given, message, tmp_path):
    with pytest.raises(cudabuiltins.Error, match=message):
        run(tmp_path, "", ["in=null", "out=null", given])


def test_a_masked_store_and_a_load_that_leaves_bytes_out(tmp_path):
    load = "@first cp.async.bulk.shared::cta.global.SIGNALLED.ignore_oob [tile], [from], 32, 0, 12, [bar];"
    store = "@first cp.async.bulk.global.shared::cta.bulk_group.cp_mask [to], [tile], 32, 0x000F;"
    args = ["in:i32[5]=iota", "out:i32[8]=9"]
    out = clean(run(tmp_path, f"INIT 1; SYNC EXPECT 32; {load} SPIN {store} DRAIN", args, "sm_100a", "9.2"))[
        "out"
    ]
    assert out.tolist() == [0, 9, 9, 9, 4, 9, 9, 9]
