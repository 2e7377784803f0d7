"""Whole programs with tensor maps, clusters and narrow types. The answers are model-labelled."""

import pytest

#: Each program's rule, and a line that its finding shows.
ANSWERS = {
    "refill_under_wgmma": ("refill-under-mma", 48),
    "tile_off_128": ("misaligned-address", 61),
    "map_stride_off_16": ("invalid-tensor-map", 80),
    "block_scope_arrival_in_cluster": ("cluster-race", 60),
    "pipeline_wait_too_lax": ("wait-too-lax", 41),
    "launch_smem_too_small": ("buffer-overrun", 43),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_program_and_its_mended_twin(name, run):
    mended, faulty = (run(f"{name}_{each}.cu", "--arch=sm_90a", fixtures=True) for each in ("ok", "bug"))
    assert mended.status == 0, mended
    [finding] = (each for each in faulty.findings if each["severity"] != "note")
    assert finding["rule"] == ANSWERS[name][0]
    assert ANSWERS[name][1] in [each["line"] for each in (finding, *finding.get("related", ()))], finding


def test_small_floats_convert_as_on_the_host(run):
    ran = run("small_floats.cu", "--arch=sm_100a", fixtures=True)
    assert ran.status == 0, ran
