"""What a `clean` covered, and the comparison of outputs."""

import json

import margins
import numpy as np
import pytest

import cudabuiltins

KERNEL = """
// arch: sm_80
// launch: block=64
// args: in:f32[2,32]=iota out:f32[2,32]=0 n:i32=1
#include <cuda_pipeline.h>
__global__ void kernel(const float *in, float *out, int n) {
  __shared__ float tile[64];
  const int t = threadIdx.x;
  if (n > 0) {
    __pipeline_memcpy_async(tile + t, in + t, 4);
    __pipeline_commit();
    __pipeline_wait_prior(0);
  } else tile[t] = 0;
  __syncthreads();
  out[t] = tile[63 - t];
}
"""
REVERSED = np.arange(64, dtype=np.float32)[::-1]


def test_coverage(write, command):
    path = write(KERNEL, head="")
    report = json.loads(command("run", path, "--format=json").stdout)
    assert report["coverage"] == {"copies": 64, "waits": 64, "barriers": 64, "unreached": []}
    skipping = ("--arg=in:f32[64]=0", "--arg=out:f32[64]=0", "--arg=n:i32=0", "--format=concise")
    said = command("run", "kernel.cu", *skipping).stdout
    assert "No asynchronous copy was executed" in said
    assert "Never reached: copy at kernel.cu:9, commit at kernel.cu:10, wait at kernel.cu:11." in said


def test_a_sweep_reaches_what_any_of_its_runs_does(write):
    result = cudabuiltins.run(write(KERNEL, head=""), args="in:f32[64]=0 out:f32[64]=0 n:i32=0,1")
    assert (result.coverage.copies, result.coverage.unreached) == (64, ())


def test_expect(write, command, tmp_path):
    path, wrong = write(KERNEL, head=""), REVERSED.copy()
    wrong[[35, 40]] += 0.5
    np.save(tmp_path / "right.npy", REVERSED * np.float32(1 + 1e-6))
    np.save(tmp_path / "wrong.npy", wrong)
    assert command("run", path, "--expect=out=right.npy").returncode == 0
    failed = command("run", path, "--expect=out=wrong.npy", "--format=concise")
    assert failed.returncode == 1
    assert "`out[1][3]` is 28.0, and 28.5 is expected; 2 of 64 elements differ" in failed.stdout
    assert command("run", path, "--expect=out=wrong.npy", "--atol=0.6").returncode == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"expect": {"absent": [1]}}, "the buffers are"),
        ({"expect": {"out": [1, 2]}}, "2 are expected"),
        ({"expect": {"out": "absent.npy"}}, "no such file"),
        ({"expect": {"out": ["text"]}}, "must both hold numbers"),
        ({"rtol": -1}, "0 or more"),
        ({"rtol": 1}, "needs an output"),
    ],
)
def test_bad_expectations(options, message):
    with pytest.raises(cudabuiltins.Error, match=message):
        cudabuiltins.run(margins.FIXTURES / "demo/lax_wait.ptx", **options)
