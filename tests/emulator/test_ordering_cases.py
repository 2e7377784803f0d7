"""Small kernels with one fault of ordering each, and their correct twins, under eight schedules."""

import re

import margins
import oracles
import pytest

import cudabuiltins

#: The rule that each faulty kernel breaks. These labels are model-labelled.
RULES = {
    "cluster_rank": "buffer-overrun",
    "copy_over_mbarrier": "mbarrier-misuse",
    "copy_then_bulk_store": "missing-proxy-fence",
    "flag_unrelated_fence": "shared-race",
    "if_else_bulk_target_read": "refill-while-read",
    "if_else_copy_source": "source-changed",
    "inval_twice": "uninitialised-barrier",
    "inval_while_waited_on": "mbarrier-misuse",
    "lagging_waiter": "lagging-waiter",
    "many_copies": "source-changed",
    "named_barrier_count_48": "mismatched-barrier",
    "named_barrier_counts_differ": "mismatched-barrier",
    "no_complete_completes": "mbarrier-misuse",
    "odd_tiles": "under-aligned-buffer",
    "proxy_fence_global_for_shared": "missing-proxy-fence",
    "refill_after_write": "missing-proxy-fence",
    "reinit_live_mbarrier": "mbarrier-misuse",
    "relaxed_wait_unrelated_fence": "shared-race",
    "result_in_device_variable": "read-before-wait",
    "result_of_search": "read-before-wait",
    "source_written_earlier": "source-changed",
    "store_over_mbarrier": "mbarrier-misuse",
    "two_writers": "shared-race",
    "wide_ring": "buffer-overrun",
}


@pytest.mark.parametrize(
    "path", sorted((margins.FIXTURES / "ordering").glob("*.cu")), ids=lambda path: path.stem
)
def test_case(path, tmp_path):
    compiled = oracles.launchable_ptx(path, tmp_path)
    rule = None if path.stem.endswith("_ok") else RULES.get(re.sub("_bug$", "", path.stem))
    verdict = "faulty" if rule else "clean"
    results = [cudabuiltins.run(compiled, seed=seed) for seed in range(9)]
    assert {each.verdict for each in results} == {verdict}
    assert (rule is not None) == ("_bug" in path.stem or path.stem in RULES)
    assert [each.rule for each in results[0].findings if each.severity != "note"][:1] == [rule] * bool(rule)
