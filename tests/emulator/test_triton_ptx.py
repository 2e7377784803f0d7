"""Triton's own output for Ampere, Hopper and Blackwell is clean and exact, and each mutant has its cause."""

import pytest
from triton_ptx import KERNELS, launch, mutated

#: The rule of each kernel's mutants, in order. With None, only its result is wrong.
CAUSES = {
    "pointer_matmul_sm80": ("read-before-wait", "refill-while-read", "read-without-barrier"),
    "pointer_matmul_sm90": ("wait-too-lax", "refill-under-mma", "accumulator-in-flight"),
    "host_map_matmul_sm90": ("read-before-wait", "wrong-byte-count", "missing-proxy-fence"),
    "device_map_matmul_sm90": ("missing-tensormap-fence", None, "accumulator-in-flight"),
    "specialised_matmul_sm90": ("refill-while-read", "refill-under-mma", "deadlock"),
    "attention_sm90": ("accumulator-in-flight", "read-before-wait", "source-changed"),
    "fp8_matmul_sm90": ("missing-wgmma-fence", "refill-under-mma", "wrong-byte-count"),
    "cluster_matmul_sm90": ("absent-peer", None, "cluster-race"),
    "host_map_matmul_sm100": ("refill-under-mma", "deadlock", "tensor-memory-race"),
    "specialised_matmul_sm100": ("read-before-wait", "tensor-memory-race", "refill-while-read"),
    "transpose_sm90": ("wrong-byte-count", "read-before-wait", "missing-proxy-fence"),
}


@pytest.mark.parametrize("name", KERNELS)
def test_kernel(name):
    for seed in range(3):
        result, is_equal = launch(KERNELS[name], seed=seed)
        assert (result.verdict, result.findings, result.unanalysed, is_equal) == ("clean", (), (), True)


@pytest.mark.parametrize("name", KERNELS)
def test_mutants(name, tmp_path):
    kernel = KERNELS[name]
    for mutant, rule in zip(kernel["mutants"], CAUSES[name], strict=True):
        result, is_equal = launch(kernel, mutated(kernel, mutant, tmp_path))
        assert [each.rule for each in result.findings if each.severity != "note"] == [rule] * bool(rule), (
            mutant
        )
        assert rule or not is_equal


def test_a_wrong_byte_count_has_both_numbers(tmp_path):
    kernel = KERNELS["transpose_sm90"]
    [finding] = launch(kernel, mutated(kernel, kernel["mutants"][0], tmp_path))[0].findings
    assert "expects 640 bytes, and its copies deliver 4096" in finding.message


def test_the_timeline_has_each_role_with_its_mbarriers():
    timeline = launch(KERNELS["specialised_matmul_sm100"], timeline=True)[0].timeline
    steps = {warp: " ".join(each.what for each in timeline if each.thread // 32 == warp) for warp in range(8)}
    assert "read tensor memory" in steps[0] and "copy to stage 0" in steps[4] and "MMA on stage 0" in steps[6]
    assert "expect 24576 on global_smem+" in steps[4] and ", phase 1" in steps[6]
    assert ", on global_smem+" in timeline[-1].stages[0][0]
