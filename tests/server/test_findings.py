"""The editor shows what `check` finds, and follows the files that it depends on."""

import json
import sys
from pathlib import Path

import margins
import pytest
from editor import editor_for
from pygls.uris import to_fs_path

import cudabuiltins

pytestmark = pytest.mark.asyncio(loop_scope="session")

COPY = "__nvvm_cp_async_ca_shared_global_4"
FUNCTION = "__device__ void f(SHARED void *d, const GLOBAL void *s, long n) {{\n  {}\n}}\n"
SIZED = FUNCTION.format(f"{COPY}(d, s, SIZE);")
OVERSIZED = "oversized-src-size"
PTX = (margins.FIXTURES / "demo/lax_wait.ptx").read_text()


def rules(diagnostics):
    return [each.code for each in diagnostics]


@pytest.mark.parametrize(
    "name", ["demo/faulty_tile.cu", "fail/unified_form.ll", "fail/invalid_memref.mlir", "ptx"]
)
async def test_findings_are_those_of_check(editor, write, name):
    path = (
        write(PTX.replace("[from], 4", "[from], 5"), "a.ptx", "")
        if name == "ptx"
        else margins.FIXTURES / name
    )
    findings = cudabuiltins.check(path).findings
    shown = await editor.open(path)
    assert findings and len(shown) == len(findings)
    for diagnostic, finding in zip(shown, findings, strict=True):
        start = diagnostic.range.start
        assert (diagnostic.code, start.line + 1, start.character + 1) == (
            finding.rule,
            finding.line,
            finding.column,
        )
        assert diagnostic.message == f"{finding.message}\nhelp: {finding.help}"
        related = [
            (each.location.range.start.line + 1, each.message)
            for each in diagnostic.related_information or ()
        ]
        assert related == [(each.line, each.message) for each in finding.related]
        assert (
            Path(to_fs_path(diagnostic.code_description.href)).read_text().startswith(f"# {finding.rule} (")
        )


async def test_unsaved_text_and_its_suppressions_count(editor, write):
    path = write(FUNCTION.format(f"{COPY}(d, s, 8);  // cudabuiltins: ignore[{OVERSIZED}]"))
    text = path.read_text()
    assert await editor.open(path) == []
    assert rules(await editor.edit(path, text.replace("cudabuiltins:", ""))) == [OVERSIZED]
    assert rules(await editor.edit(path, text.replace("s, 8", "s, 4"))) == ["unused-suppression"]
    new = path.with_name("never_saved.cu")
    assert rules(await editor.open(new, text.replace("cudabuiltins:", ""))) == [OVERSIZED]
    editor.close(new)
    await editor.shows(new)


async def test_header_is_followed_from_before_it_exists(editor, write):
    path = write(f'#include "size.h"\n{SIZED}')
    [gap] = await editor.open(path)
    assert gap.message.startswith("not analysed: ") and "size.h" in gap.message
    write("#define SIZE 8\n", "size.h", head="")
    await editor.shows(path, OVERSIZED)
    write("#define SIZE 4\n", "size.h", head="")
    await editor.shows(path)


async def test_header_that_changed_while_nothing_was_open_is_read_again(editor, write):
    write("inline " + FUNCTION.format(""), "copy.h")
    path = write('#include "copy.h"\n__global__ void k(SHARED void *d, GLOBAL void *s) { f(d, s, 8); }\n')
    assert await editor.open(path) == []
    editor.close(path)
    header = write(
        "inline " + FUNCTION.format(f"{COPY}(d, s, (int)n); __nvvm_cp_async_wait_all();"), "copy.h"
    )
    [finding] = await editor.open(path)
    assert (finding.code, finding.related_information[0].location.uri) == (OVERSIZED, header.as_uri())


async def test_finding_in_a_header_stands_there_until_its_includer_closes(editor, write):
    header = write("inline " + SIZED, "copy.h")
    path = write('#define SIZE 8\n#include "copy.h"\n__device__ void g() { f(0, 0, 0); }\n')
    assert await editor.open(path) == []
    await editor.shows(header, OVERSIZED)
    editor.close(path)
    await editor.shows(header)


async def test_settings_and_compile_database_are_followed(editor, write, tmp_path):
    path = write(f"#ifndef SIZE\n#define SIZE 4\n#endif\n{SIZED}")
    assert await editor.open(path) == []
    entry = {"directory": str(tmp_path), "file": path.name, "command": "nvcc -DSIZE=8 -c kernel.cu"}
    write(json.dumps([entry]), "build/compile_commands.json", head="")
    await editor.shows(path, OVERSIZED)
    write("ignore = [", "cudabuiltins.toml", head="")
    [failure] = await editor.shows(path, None)
    assert "cudabuiltins.toml: not valid TOML" in failure.message
    write(f'ignore = ["{OVERSIZED}"]', "cudabuiltins.toml", head="")
    await editor.shows(path)


async def test_file_under_two_names_has_two_texts(editor, write):
    path = write(FUNCTION.format(f"{COPY}(d, s, 8);"))
    link = path.with_name("link.cu")
    link.symlink_to(path)
    assert rules(await editor.open(path)) == [OVERSIZED]
    assert await editor.open(link, path.read_text().replace("s, 8", "s, 4")) == []


async def test_excluded_file_has_no_findings(editor, write):
    write('exclude = ["vendor/"]', "cudabuiltins.toml", head="")
    text = FUNCTION.format(f"{COPY}(d, s, 8);")
    assert await editor.open(write(text, "vendor/a.cu")) == []
    assert rules(await editor.open(write(text, "own/a.cu"))) == [OVERSIZED]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
async def test_columns_in_each_encoding(write, tmp_path, encoding):
    path = write("", "café noir/é.cu")
    spaces = {"SHARED": "__attribute__((address_space(3)))", "GLOBAL": "__attribute__((address_space(1)))"}
    head = f"\ufeff__device__ void f({spaces['SHARED']} void *d, {spaces['GLOBAL']} void *s, long é) {{"
    lines = [f"{head} /* 😀 */ {COPY}(d, s, 8);", "\f// \u2028", f"\t/* 😀é€ */ {COPY}(d, s, é & 3);"]
    text = "\r\n".join([*lines, f"\t/* 😀😀😀 */{COPY}(d, s);", "}", ""])
    command = (sys.executable, "-m", "cudabuiltins", "server", "--stdio", "--arch=sm_86")
    async with editor_for(*command, encoding=encoding, cwd=tmp_path) as editor:
        shown = await editor.open(path, text)
        assert [editor.text_in(path, each.range) for each in shown] == ["8", "é & 3"]
        assert "(d, s«, src_size: 4»);" in await editor.with_hints(path)
        assert "for sm_86:" in await editor.hover(path, f"{COPY}(d, s);")
        assert await editor.hover(path, f"/{COPY}(d, s);") is None
        cure = (await editor.actions(path, shown[1]))["Write `(int)(é & 3)`"]
        [left] = await editor.apply(path, cure)
        assert editor.texts[path] == text.replace("é & 3", "(int)(é & 3)")
        suppression = (await editor.actions(path, left))[f"Suppress {OVERSIZED} in this file"]
        assert await editor.apply(path, suppression) == []
        assert editor.texts[path].startswith(f"\ufeff// cudabuiltins: ignore-file[{OVERSIZED}]\r\n__device__")
