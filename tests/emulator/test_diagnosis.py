"""One bug gives one finding, with its cause, its line and a cure that works.

The answers are model-labelled.
"""

import re

import margins
import oracles
import pytest

import cudabuiltins

FOLDER = margins.FIXTURES / "diagnosis"
#: Each kernel's rule, a line that is shown, and a part of its cure.
ANSWERS = {
    "barrier_before_row_wait": ("read-without-barrier", 21, "`__syncthreads()` after the wait at line 21"),
    "bulk_load_past_last_row": ("buffer-overrun", 28, "make the copy smaller"),
    "bulk_store_tile_aligned_to_4": ("misaligned-address", 27, "`__align__(16)`"),
    "copy_between_locals": ("wrong-memory-space", 20, "ordinary assignment"),
    "copy_misses_pool_offset": ("overlapping-copies", 20, "its own bytes"),
    "election_by_one_thread": ("deadlock", 28, "arrive"),
    "fence_only_in_loop": ("missing-proxy-fence", 28, "`fence.proxy.async`"),
    "init_not_published": ("uninitialised-barrier", 33, "`__syncthreads()`"),
    "layered_lax_wait": ("wait-too-lax", 18, "line 18 `__pipeline_wait_prior(1)`"),
    "layered_no_commit": ("read-before-commit", 27, "`__pipeline_commit()` before the wait at line 18"),
    "layered_stage_index": ("wrong-stage", 27, "more waiting would only hide"),
    "loop_parity_on_own_barriers": ("wrong-parity", 33, "line 33, name parity 0"),
    "loop_wait_no_barrier": ("read-without-barrier", 34, "`__syncthreads()` after the wait"),
    "odd_row_bulk_load": ("invalid-bulk-size", 43, "pad"),
    "one_lane_signals_warp": ("shared-race", 48, "`__syncwarp()`"),
    "padding_never_written": ("unwritten-read", 29, "`src_size` of 0"),
    "phase_laps_slow_waiter": ("lagging-waiter", 64, "arrive too"),
    "refill_hoisted_over_read": ("read-before-wait", 21, "issue the copy after it"),
    "refill_overtakes_reads": ("missing-proxy-fence", 57, "before they arrive"),
    "reload_under_pending_store": ("source-changed", 53, "`bulk_wait_read<0>()`"),
    "ring_longer_than_row": ("buffer-overrun", 24, "`src_size`"),
    "ring_parity_on_lone_barrier": ("wrong-parity", 56, "line 56, name parity 0"),
    "signal_before_store_lands": ("wait-too-lax", 26, "without `.read`"),
    "stage_announced_too_soon": ("wait-too-lax", 32, "`wait_groups<1>()`"),
    "too_much_shared": ("invalid-launch", 6, "use less"),
    "trailing_zero_fill": ("write-in-flight", 36, "`wait_groups<0>()` before the barrier at line 34"),
    "wait_before_commit": ("read-before-commit", 33, "move the commit at line 33"),
}
LAYERED = (FOLDER / "layered_ok.cu").read_text()
WAIT, COMMIT = "__pipeline_wait_prior(STAGES - 2);", "    __pipeline_commit();\n    consume"


def alarms_in(result):
    return [each for each in result.findings if each.severity != "note"]


def lines_of(finding):
    return {each.line for each in (finding, *finding.related)}


@pytest.fixture
def layered(write):
    def run(*changes, **options):
        text = LAYERED
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        return cudabuiltins.run(write(text, head=""), **options)

    return run


@pytest.mark.parametrize(
    "path", sorted([*FOLDER.glob("*_bug.cu"), *FOLDER.glob("*_ok.cu")]), ids=lambda path: path.stem
)
def test_kernel(path):
    result = cudabuiltins.run(path)
    if path.stem.endswith("_ok"):
        assert result.verdict == "clean"
        return
    rule, line, cure = ANSWERS[path.stem.removesuffix("_bug")]
    [finding] = alarms_in(result)
    assert (finding.rule, line in lines_of(finding), cure in finding.help) == (rule, True, True), finding


@pytest.mark.parametrize("compiler", ["nvcc", "clang-22"])
def test_each_place_has_its_chain_of_calls(compiler, monkeypatch, write):
    monkeypatch.setenv(f"CUDABUILTINS_{compiler.split('-')[0].upper()}", str(oracles.program(compiler)))
    path = write((FOLDER / "layered_lax_wait_bug.cu").read_text(), "déjà vu.cu", head="")
    [finding] = cudabuiltins.run(path).findings
    places = [(each.line, each.message) for each in finding.related]
    wait = places.index((18, "this wait leaves the newest 2 in flight"))
    assert places[wait + 1 : wait + 3] == [(26, "called from"), (35, "called from")]
    assert (finding.related[wait].length, finding.related[wait].file) == (len(WAIT) - 1, str(path))
    assert re.match(r"`(left|right)\[0\]\[\d+\]`", finding.message)


def test_two_bugs_give_two_findings(layered):
    tail = "left[0][t] = sum; out[t] = left[0][127 - t];"
    result = layered(
        (WAIT, WAIT.replace("2", "1")), ("out[t] = sum;", f"{WAIT.replace('2', '3')} __syncthreads(); {tail}")
    )
    assert [each.rule for each in alarms_in(result)] == ["wait-too-lax", "shared-race"]


def test_a_missing_wait_gets_one_in_the_users_spelling(layered):
    [finding] = layered((WAIT, "")).findings
    assert finding.help == "put `__pipeline_wait_prior(1)` before the barrier at line 26"


def test_a_stage_that_is_never_read_gets_a_note(layered):
    result = layered(
        ("consume(tile % STAGES)", "consume(0)"),
        (WAIT, WAIT.replace("2", "3")),
        (COMMIT, f"__pipeline_commit(); {WAIT.replace('2', '3')} __syncthreads();\n consume"),
    )
    assert (result.verdict, [each.rule for each in result.findings]) == ("clean", ["unread-copy"])


def test_the_timeline_has_the_programs_stages(layered):
    timeline = layered((COMMIT, "\n    consume"), timeline=True).timeline
    assert [name for name, _ in timeline[-1].stages] == [f"left[{at}], right[{at}]" for at in range(3)]
    assert [each.fault for each in timeline if each.fault] == ["read-before-commit"]


FULL, EMPTY, ARRIVE = "bar_wait(&full[s], ph);", "bar_wait(&empty[s], ph ^ 1);", "bar_arrive(&empty[s]);"


@pytest.mark.parametrize(
    ("name", "changes", "answers"),
    [
        ("handoff", {FULL: ""}, [("read-before-wait", "mbarrier in `full` before line 36")]),
        ("handoff", {EMPTY: ""}, [("refill-while-read", "mbarrier in `empty`")]),
        ("handoff", {FULL: FULL.replace("[s]", "[0]")}, [("read-before-wait", "this stage completes on")]),
        (
            "handoff",
            {ARRIVE: "", FULL: FULL + ARRIVE},
            [("refill-while-read", "move the arrival at line 35")],
        ),
        ("block_pipeline", {"pipe.consumer_wait();": ""}, [("read-before-wait", "`pipe.consumer_wait`")]),
        ("block_pipeline", {"pipe.consumer_release();": ""}, [("deadlock", "`pipe.consumer_release`")]),
        (
            "shared_loader",
            {"__pipeline_commit();  // loop": ""},
            [("read-before-commit", "before the wait at line 20")],
        ),
        ("shared_loader", {"__pipeline_commit();  // pro": "//"}, [("read-before-commit", "end at line 15")]),
        ("shared_loader", {"As[k % S]": "As[0]", "i32=8": "i32=3"}, [("unread-copy", "stage of each copy")]),
        (
            "shared_loader",
            {"S - 2": "S - 1", "__syncthreads();": ""},
            [
                ("wait-too-lax", "`__pipeline_wait_prior(1)`"),
                ("read-without-barrier", "after the wait at line 20"),
            ],
        ),
    ],
)
def test_planted(name, changes, answers, write):
    text = (FOLDER / f"{name}_ok.cu").read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    findings = cudabuiltins.run(write(text, head="")).findings
    assert [each.rule for each in findings] == [rule for rule, _ in answers]
    assert all(cure in each.help for each, (_, cure) in zip(findings, answers, strict=True)), findings


def test_a_race_between_blocks_is_not_taken_for_cured():
    findings = cudabuiltins.run(FOLDER / "two_causes.cu").findings
    assert [each.rule for each in findings] == ["read-without-barrier", "source-changed"]
