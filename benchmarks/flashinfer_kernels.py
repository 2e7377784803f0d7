"""Launches kernels from FlashInfer's own headers, and compares each with NumPy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from wheels import FLASHINFER

import cudabuiltins

Checked = tuple[str, cudabuiltins.Run, bool]
_RANDOM = np.random.default_rng(0)


def launch(
    header: str, kernel: str, args: dict[str, Any], *more_headers: str, **shape: Any
) -> cudabuiltins.Run:
    include = FLASHINFER.unpacked() / "flashinfer/data/include"
    flags = [f"--pre-include={include / 'flashinfer' / each}" for each in more_headers]
    options = {"arch": "sm_80", "include": include, "std": "c++17", "compiler_flag": flags}
    return cudabuiltins.run(include / "flashinfer" / header, kernel=kernel, args=args, **options, **shape)


def normal(*shape: int, kind: type = np.float16) -> Any:
    return _RANDOM.standard_normal(shape).astype(kind)


def softmax(x: Any, axis: int = -1) -> Any:
    powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def checked(result: cudabuiltins.Run, buffer: str, wanted: Any) -> Checked:
    return result.kernel.partition("<")[0], result, np.allclose(result.buffers[buffer], wanted, 1e-2, 1e-2)


def rms_norm() -> Checked:
    x, weight = normal(4, 512), normal(512)
    args = {"x": x, "weight": weight, "out": 0 * x, "d": 512, "a": 512, "b": 512, "bias": 0.0, "eps": 1e-5}
    result = launch("norm.cuh", "RMSNormKernel<8, half>", args, grid=4, block=(32, 2), smem=8)
    return checked(result, "out", x / np.sqrt((x.astype(float) ** 2).mean(1, keepdims=True)) * weight)


def online_softmax() -> Checked:
    x = normal(3, 3000, kind=np.float32)
    args = {"x": x, "out": 0 * x, "temperatures": None, "temperature": 2.0, "d": 3000}
    result = launch("sampling.cuh", "OnlineSoftmaxFusedKernel<256, 4, float, true>", args, grid=3, block=256)
    return checked(result, "out", softmax(x / 2))


def pack_bits() -> Checked:
    bits = normal(4096) > 0
    args = {"bits": bits, "out": np.zeros(512, np.uint8), "n": 4096}
    result = launch("quantization.cuh", "PackBitsKernel<BitOrder::kBig>", args, grid=2, block=256)
    return checked(result, "out", np.packbits(bits))


def merge_states() -> Checked:
    """Its pipeline has four stages."""
    v, s = normal(2, 70, 3, 64), normal(2, 70, 3, kind=np.float32)
    args = {"v": v, "s": s, "out": 0 * v[:, 0], "lse": 0 * s[:, 0], "sets": 70, "heads": 3}
    kernel = "MergeStatesLargeNumIndexSetsKernel<8, 8, 16, 4, half, half>"
    result = launch("attention/cascade.cuh", kernel, args, grid=(2, 3), block=(8, 16), smem=8704)
    return checked(result, "out", (softmax(s * np.log(2), 1)[..., None] * v).sum(1))


def decode() -> Checked:
    """It takes one struct."""
    q, k, v = normal(2, 128), normal(200, 2, 128), normal(200, 2, 128)
    params = {"q": q, "k": k, "v": v, "o": 0 * q, "kv_len": 200, "kv_chunk_size": 200, "sm_scale": 0.1}
    params |= {"num_qo_heads": 2, "num_kv_heads": 2, "window_left": -1}
    params |= {"q_stride_n": 256, "q_stride_h": 128, "kv_stride_n": 256, "kv_stride_h": 128}
    variant = "DefaultAttention<false, false, false, false>, SingleDecodeParams<half, half, half>"
    kernel = f"SingleDecodeWithKVCacheKernel<PosEncodingMode::kNone, 2, 4, 8, 16, 1, 8, {variant}>"
    headers = ("attention/variants.cuh", "attention/default_decode_params.cuh")
    result = launch("attention/decode.cuh", kernel, {"p": params}, *headers, grid=(1, 2), block=(16, 1, 8))
    weights = softmax(0.1 * np.einsum("hd,nhd->hn", q.astype(float), k))
    return checked(result, "p.o", np.einsum("hn,nhd->hd", weights, v))


def kernels() -> Iterator[Checked]:
    return (each() for each in (rms_norm, online_softmax, pack_bits, merge_states, decode))
