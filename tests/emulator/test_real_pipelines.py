"""Pipelines that others wrote run clean and exact, until a needed wait or barrier is spoilt."""

import re

import margins
import numpy as np
import oracles
import pytest

import cudabuiltins

TRITON = margins.FIXTURES / "kernels/matmul_128x128x32_s3.ptx"


def matrices(*shapes):
    rng = np.random.default_rng(0)
    return [rng.integers(-3, 4, shape).astype(np.float16) for shape in shapes]


def triton(path, m, n, k):
    a, b = matrices((m, k), (k, n))
    args = {"a": a, "b": b, "c": np.zeros((m, n), np.float32), "m": m, "n": n, "k": k, "p": None, "q": None}
    result = cudabuiltins.run(path, grid=(-(-m // 128), -(-n // 128)), smem=32768, args=args)
    return result, a.astype(np.float32) @ b.astype(np.float32)


def cutlass(path, m, n, k):
    a, b = matrices((m, k), (n, k))
    args = {"a": a, "b": b, "c": np.zeros((m, n), np.float32), "m": m, "n": n, "k": k}
    result = cudabuiltins.run(path, grid=(-(-m // 64), -(-n // 64)), block=128, args=args)
    return result, a.astype(np.float32) @ b.astype(np.float32).T


@pytest.fixture(scope="module")
def cutlass_ptx(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cutlass")
    flags = ["-ptx", "-arch=sm_80", "-std=c++17", "--expt-relaxed-constexpr", "-w", "-o", folder / "gemm.ptx"]
    include = oracles.cutlass(folder) / "include"
    oracles.succeed("nvcc", *flags, f"-I{include}", margins.FIXTURES / "demo/cutlass_gemm.cu")
    return folder / "gemm.ptx"


def spoilt(path, folder):
    """The module with one wait loosened or one barrier removed, for each of them in turn."""
    text = path.read_text()
    for match in re.finditer(
        r"cp\.async\.wait_group\s+(\d+);|cp\.async\.wait_all;|bar(?:rier)?\.sync\s+0;", text
    ):
        mutant = folder / "spoilt.ptx"
        replacement = f"cp.async.wait_group {int(match[1]) + 1};" if match[1] else ""
        mutant.write_text(text[: match.start()] + replacement + text[match.end() :])
        yield match[0].split()[0].removeprefix("cp.async."), mutant


def verdicts(launch, path, folder, *size):
    results = ((what, launch(mutant, *size)[0]) for what, mutant in spoilt(path, folder))
    return [
        (what, *(each.rule for each in run.findings if each.severity == "error")) for what, run in results
    ]


@pytest.mark.parametrize("size", [(128, 128, 32), (144, 272, 176), (16, 16, 16)])
def test_triton_matmul(size):
    result, expected = triton(TRITON, *size)
    assert (result.verdict, result.findings, result.unanalysed) == ("clean", (), ())
    assert np.array_equal(result.buffers["c"], expected)


def test_spoilt_triton_matmul(tmp_path):
    """The loop's waits each repeat another, and the last leaves only a copy that is never used."""
    lax, unshared, race = (
        ("wait_group", "wait-too-lax"),
        ("bar.sync", "read-without-barrier"),
        ("bar.sync", "shared-race"),
    )
    wait, barrier = ("wait_group",), ("bar.sync",)
    assert verdicts(triton, TRITON, tmp_path, 128, 128, 192) == [
        *(lax, unshared, wait, barrier, ("bar.sync", "refill-while-read"), wait, wait, unshared),
        *(wait, ("bar.sync", "write-in-flight"), *[race] * 7),
    ]


def test_cutlass_gemm(cutlass_ptx, tmp_path):
    for size in [(64, 64, 32), (70, 130, 200), (1, 3, 8)]:
        result, expected = cutlass(cutlass_ptx, *size)
        assert result.verdict == "clean", (result.findings, result.unanalysed)
        assert np.array_equal(result.buffers["c"], expected)
    # The last wait and barrier make room for an epilogue in shared memory, and this kernel has none.
    assert [each[1:] for each in verdicts(cutlass, cutlass_ptx, tmp_path, 64, 64, 256)] == [
        *[("wait-too-lax",), ("read-without-barrier",)],
        *[("wait-too-lax",), ("read-without-barrier",)],
        *[(), ()],
    ]


def test_mlir_pipeline():
    a, b = matrices((16, 64), (8, 64))
    args = {"a": a, "b": b, "out": np.zeros((16, 8), np.float32)}
    result = cudabuiltins.run(margins.FIXTURES / "demo/pipeline.mlir", block=32, args=args)
    assert result.verdict == "clean", (result.findings, result.unanalysed)
    assert np.array_equal(result.buffers["out"], a.astype(np.float32) @ b.astype(np.float32).T)
