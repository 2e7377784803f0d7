"""The page of `run --format html`, as Chromium draws it."""

import os
import re
import shutil
import subprocess

import margins
import oracles
import pytest
from playwright.sync_api import expect, sync_playwright
from triton_ptx import KERNELS, launch

from cudabuiltins.commands.course import write_pages
from cudabuiltins.commands.request import Request
from cudabuiltins.commands.run import run_path
from cudabuiltins.model.options import Options
from cudabuiltins.report.page.html import page_of

QUIET = ("--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic")
#: A ring whose wait in iteration `bad` leaves that iteration's copy in flight.
LONG = """// launch: block=32
// args: in:i32[32]=iota out:i32[32]=0 bad:i32=2000
.version 8.0
.target sm_80
.address_size 64
.visible .entry long_ring(.param .u64 in, .param .u64 out, .param .u32 bad) {
  .shared .align 16 .b8 ring[128];
  .reg .b32 t, k, last, own, x, sum; .reg .b64 from, to; .reg .pred p;
  mov.u32 t, %tid.x; mov.u32 k, 0; mov.u32 sum, 0; ld.param.u32 last, [bad];
  ld.param.u64 from, [in]; mad.wide.u32 from, t, 4, from; ld.param.u64 to, [out]; mad.wide.u32 to, t, 4, to;
  mov.u32 own, ring; mad.lo.u32 own, t, 4, own;
again:
  cp.async.ca.shared.global [own], [from], 4;
  cp.async.commit_group;
  setp.ne.u32 p, k, last;
  @p cp.async.wait_group 0;
  ld.shared.u32 x, [own]; // REMARK
  cp.async.wait_group 0;
  add.u32 sum, sum, x; add.u32 k, k, 1; setp.lt.u32 p, k, 3000; @p bra again;
  st.global.u32 [to], sum;
}
"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=oracles.program("chromium"), args=QUIET)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    write_pages(folder, page_of)
    return folder / "pages"


@pytest.fixture
def visit(browser):
    """It fails the test if the page has an error, or asks for any other file."""
    page, troubles = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.append(message.text))
    page.on(
        "request",
        lambda asked: asked.is_navigation_request() or asked.url[:5] == "data:" or troubles.append(asked),
    )

    def opened(path):
        page.goto(path.as_uri())
        return page

    yield opened
    page.close()
    assert not troubles


def with_scenes(path, **launch):
    return run_path(str(path), Options(), Request(**launch, scenes=True))


def states(page):
    """For each row of memory, the states of its cells, in order and without repeats."""
    classes = "rows => rows.map(row => [row.dataset.row, [...row.children].map(cell => cell.className)])"
    rows = page.locator(".cells").evaluate_all(classes)
    return {
        name: list(dict.fromkeys(re.sub("cell | picked", "", each) for each in cells)) for name, cells in rows
    }


def table(page, name):
    return [row.split("\t") for row in page.locator(f"#{name} tr").all_inner_texts()[1:]]


def at_finding(page):
    page.get_by_role("button", name="Go to it").first.click()
    return page.locator(".finding.chosen").inner_text()


def test_a_lax_wait(visit, pages):
    page = visit(pages / "pipeline-lax_wait.html")
    assert states(page)["tiles+0"] == ["flight", "unwritten"]
    said = at_finding(page)
    assert "First: the copy by thread 31 at pipeline.cu:14" in said
    assert "Second: the read by thread 32 at pipeline.cu:25" in said
    assert "Nothing has waited for the first" in said and "line 21 __pipeline_wait_prior(1)" in said
    assert (page.locator(".edge").count(), page.locator(".step.blamed").count()) == (1, 2)
    assert "total += tiles" in page.locator(".line.current").inner_text()
    assert states(page) == {
        "tiles+0": ["flight reading", "flight"],
        "tiles+256": ["flight"],
        "tiles+512": ["flight"],
    }
    assert table(page, "groups") == [["threads 0 to 63", "cp.async", "0", "3", "no"]]
    for _ in range(2):
        page.keyboard.press("ArrowRight")
    assert "warp 1: wait_group 2" in page.locator("#now").inner_text()
    assert states(page)["tiles+0"] == ["flight", "landed reading"]
    page.locator(".place").last.click()
    assert "__pipeline_wait_prior" in page.locator(".line.current").inner_text()


def test_a_missing_barrier(visit, pages):
    page = visit(pages / "one_copy-no_barrier.html")
    assert "The first is complete for 1 of 64 threads since wait_group 0" in at_finding(page)
    assert {each.split()[0] for each in states(page)["tile"]} == {"landed"}
    page.keyboard.press("Home")
    assert states(page)["tile"] == ["flight", "unwritten"]


def test_a_byte_has_its_writer_and_what_ordered_it(visit, pages):
    page = visit(pages / "one_copy-right.html")
    page.keyboard.press("End")
    assert {each.split()[0] for each in states(page)["tile"]} == {"visible"}
    page.locator("#memory .cell").nth(3).click()
    written, waited, published, *_ = page.locator("#history li").all_inner_texts()
    assert "the copy by thread 6 at" in written
    assert "1 of 64 threads since wait_group 0" in waited and "all 64 threads since barrier" in published
    page.locator("#byte").fill("255")
    page.keyboard.press("Enter")
    expect(page.locator("#history")).to_contain_text("the copy by thread 63 at")


def test_a_wrong_parity(visit, pages):
    page = visit(pages / "bulk-wrong_parity.html")
    said = at_finding(page)
    assert "wrong-parity" in said and "name parity 0" in said
    assert states(page)["tile"][-1].startswith("flight")
    assert table(page, "mbarriers") == [["bar+0", "1 (parity 1)", "1 of 1", "0"]]
    page.keyboard.press("Home")
    assert table(page, "mbarriers") == [["bar+0", "0 (parity 0)", "0 of 1", "256"]]


def test_a_hopper_ring(visit, pages):
    page = visit(pages / "ring-early_release.html")
    assert page.locator(".lane").all_text_contents() == [
        "warp 0, consumer",
        "warp 1, consumer",
        "warp 2, producer",
    ]
    said = at_finding(page)
    assert "refill-while-read" in said and "the copy by thread 64" in said and "the read by thread" in said
    assert [row[0] for row in table(page, "mbarriers")] == ["full+0", "full+8", "empty+0", "empty+8"]
    assert states(page)["tiles+0"][0].startswith("flight")
    page.locator(".step.blamed").first.click()
    assert states(page)["tiles+0"][0].startswith("landed")


def test_a_deadlock_shows_at_the_end(visit, pages):
    page = visit(pages / "mbarrier-wrong_count.html")
    at_finding(page)
    assert re.match(r"Step (\d+) of \1\. .*wrong-arrival-count", page.locator("#now").inner_text())


def test_two_consumers_reads_end_with_their_waits():
    [scene] = launch(KERNELS["specialised_matmul_sm90"], run=with_scenes)[0].scenes
    reads = [each for each in scene.accesses if each.verb == "MMA on" and each.step < len(scene.steps) - 50]
    assert len({each.warp for each in reads}) == 2 and all(each.orderings for each in reads)


def test_playing_scrubbing_and_themes(visit, pages):
    page = visit(pages / "pipeline-right.html")
    now, background = page.locator("#now"), "() => getComputedStyle(document.body).backgroundColor"
    page.keyboard.press("Space")
    expect(now).not_to_contain_text("Step 1 of")
    page.locator("#play").click()
    page.locator("#scrub").fill("20")
    page.locator("#next").click()
    page.keyboard.press("PageUp")
    assert "Step 12 of" in now.inner_text() and page.locator("#omitted").inner_text() == ""
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.locator("#theme").click()
    assert page.evaluate(background) == light


def test_a_long_run_keeps_its_start_and_its_finding_and_text_stays_text(visit, command, tmp_path):
    remark, name = "</script><img src=x onerror=alert(1)> $data é", "<b>é.ptx"
    (tmp_path / name).write_text(LONG.replace("REMARK", remark))
    assert command("run", name, "--format=html", "-o", "run.html").returncode == 1
    page = visit(tmp_path / "run.html")
    assert re.search(
        r"keeps its start and the stretch.* 9\d{3} steps.* all later", page.locator("#omitted").inner_text()
    )
    assert f"{name}:17" in at_finding(page)
    assert table(page, "groups") == [["threads 0 to 31", "cp.async", "2000", "1", "no"]]
    assert remark in page.locator(".line.current").inner_text() and not page.locator("img").count()


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("setp.lt.u32 p, t, 16; @p cp.async.wait_group 0; bar.sync 0;", ["visible", "flight"]),
        ("setp.ge.u32 p, t, 16; @p exit; cp.async.wait_group 0; bar.sync 0;", ["visible", "flight"]),
        ("cp.async.wait_group 0; setp.lt.u32 p, t, 16; @p bar.warp.sync 0xffff;", ["landed"]),
    ],
)
def test_each_lane_has_its_own_orderings(line, wanted, visit, command, tmp_path):
    (tmp_path / "a.ptx").write_text(f"{LONG.partition('  setp.ne')[0]}{line}}}")
    command("run", "a.ptx", "-o", "run.html")
    page = visit(tmp_path / "run.html")
    page.keyboard.press("End")
    assert states(page)["ring"] == wanted


def test_a_report_never_replaces_a_source(command, tmp_path):
    (tmp_path / "a.ptx").write_text(LONG)
    (tmp_path / "own.h").write_text("// mine")
    assert command("run", "a.ptx", "--format=html", "-o", "own.h").returncode == 2
    assert (tmp_path / "own.h").read_text() == "// mine"


def test_a_program(visit, command, tmp_path):
    oracles.toolkit()
    done = command("run", margins.FIXTURES / "demo/program.cu", "-DPENDING=2", "--format=html")
    (tmp_path / "run.html").write_text(done.stdout)
    page = visit(tmp_path / "run.html")
    assert "Missing edge" in at_finding(page) and "PASS" in done.stderr
    assert list(states(page)) == ["ring[0]", "ring[1]", "ring[2]"]


def test_a_large_gemm_makes_a_small_page(command):
    buffers = [
        f"--arg={name}:{kind}[{1024**2}]=0" for name, kind in zip("abc", ("f16", "f16", "f32"), strict=True)
    ]
    rest = [f"--arg={each}" for each in ("m:i32=1024", "n:i32=1024", "k:i32=1024", "p=null", "q=null")]
    path = margins.FIXTURES / "kernels/matmul_128x128x32_s3.ptx"
    done = command("run", path, "--grid=8,8", "--smem=32768", *buffers, *rest, "--format=html")
    assert done.returncode == 0 and 100_000 < len(done.stdout) < 5_000_000


@pytest.mark.parametrize("tool", ["typescript@5.9 tsc", "@biomejs/biome@2.3 biome ci --error-on-warnings"])
def test_the_scripts_and_the_style_are_typed_and_linted(tool):
    npx = oracles.required(shutil.which("npx"), "npm")
    package, *words = tool.split()
    done = subprocess.run(
        [npx, "--yes", f"--package={package}", "--", *words],
        cwd=margins.ROOT,
        env=os.environ | {"NO_COLOR": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
