"""Hovers, hints and code actions."""

import margins
import pytest
from markdown_it import MarkdownIt

pytestmark = pytest.mark.asyncio(loop_scope="session")

COPY = "__nvvm_cp_async_ca_shared_global_4"
FUNCTION = "__device__ void f(SHARED void *d, const GLOBAL void *s, long n) {{\n  {}\n}}\n"
DEMO = margins.FIXTURES / "demo"


async def test_hover_shows_meaning_operands_and_code(editor):
    path = DEMO / "tile.cu"
    await editor.open(path)
    page = await editor.hover(path, "__nvvm_cp_async_cg")
    assert "`tile` in shared memory, which has 2048 bytes. Its alignment to 16 bytes is proved." in page
    assert "`src_size` = `bytes`: how many bytes are read" in page and "It is within 0 to 16." in page
    assert (
        "@llvm.nvvm.cp.async.cg.shared.global.16.s(" in page and "```ptx\ncp.async.cg.shared.global [" in page
    )
    assert await editor.hover(path, "threadIdx") is None
    assert (await editor.with_hints(path)).count("«") == 1
    assert "GLOBAL(scale + t)«, src_size: 4»);" in await editor.with_hints(path)


@pytest.mark.parametrize(
    ("name", "word", "expected"),
    [
        ("demo/lax_wait.ptx", "cp.async.wait_group 2", "@llvm.nvvm.cp.async.wait.group(i32 2)"),
        ("demo/pipeline.mlir", "nvgpu.device_async_copy %", "```ptx\ncp.async.c"),
        ("pass/unified_form.ll", "@llvm.nvvm.cp.async.c", "```ptx\ncp.async.c"),
        ("demo/library_calls.cu", "__pipeline_memcpy_async(shared", "```ptx\ncp.async.c"),
        ("fail/oversized_src_size.cu", "__nvvm_cp_async_c", "It has no preview: it has an error"),
    ],
)
async def test_hover_in_each_spelling(editor, name, word, expected):
    path = margins.FIXTURES / name
    await editor.open(path)
    assert expected in await editor.hover(path, word)


async def test_hover_over_a_wrapper_has_the_callers_values(editor, write):
    path = write(FUNCTION.format(f"{COPY}(d, s, (int)n);") + "__device__ void g() { f(0, 0, 3); }\n")
    await editor.open(path)
    assert "It is 3." in await editor.hover(path, "f(0, 0")
    assert "It is 3." not in await editor.hover(path, COPY)


async def test_hint_follows_an_instruction(editor):
    await editor.open(DEMO / "lax_wait.ptx")
    assert "[slot], [from], 4;«src_size: 4»\n" in await editor.with_hints(DEMO / "lax_wait.ptx")


async def test_users_text_stays_text(editor, write):
    operand = '(int)sizeof("`` <img src=x> ![a](b) ``` *c*") & 3'
    path = write(FUNCTION.format(f"{COPY}(d, s, {operand});"))
    await editor.open(path)
    blocks = MarkdownIt().parse(await editor.hover(path, COPY))
    inline = [token for block in blocks for token in block.children or ()]
    assert {token.type for token in inline} == {"text", "code_inline"}
    assert operand in [token.content for token in inline]


async def test_cure_makes_its_finding_go(editor, write):
    path = write(FUNCTION.format(f"{COPY}(d, s, n & 3);"))
    [finding] = await editor.open(path)
    cure, *_ = (await editor.actions(path, finding)).values()
    assert cure.is_preferred and await editor.apply(path, cure) == []
    assert "(int)(n & 3)" in editor.texts[path]


@pytest.mark.parametrize("where", ["on this line", "in this file"])
@pytest.mark.parametrize("name", ["oversized_src_size.cu", "unified_form.ll"])
async def test_suppression_makes_its_finding_go(editor, name, where):
    path = margins.FIXTURES / "fail" / name
    finding, *others = await editor.open(path)
    actions = await editor.actions(path, finding)
    left = await editor.apply(path, actions[f"Suppress {finding.code} {where}"])
    assert left == (others if where == "on this line" else [])


async def test_no_comment_is_put_after_a_backslash(editor, write):
    path = write(FUNCTION.format(f"{COPY}(d, s, 8); \\\n"))
    [finding] = await editor.open(path)
    assert list(await editor.actions(path, finding)) == ["Suppress oversized-src-size in this file"]
