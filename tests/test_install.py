"""The package as a user gets it: installed outside the checkout, with nothing on PATH."""

import asyncio
import shutil
import subprocess
import sys
from pathlib import Path

import margins
import pytest
from editor import editor_for
from pygls.uris import to_fs_path


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_command_does_the_main_job(source, tmp_path):
    project = tmp_path / "project"
    shutil.copytree(margins.ROOT / "cudabuiltins", project / "cudabuiltins")
    for name in ("pyproject.toml", "hatch_build.py", "README.md", ".gitignore"):
        shutil.copy(margins.ROOT / name, project)
    if source == "wheel":
        run(sys.executable, "-m", "build", project)
        [wanted] = (project / "dist").glob("*.whl")
    else:
        for step in ("init", "add .", "-c user.name=test -c user.email=test@example.org commit -m test"):
            run("git", *step.split(), cwd=project)
        wanted = f"git+{project.as_uri()}"
    home = tmp_path / "environment"
    run(sys.executable, "-m", "venv", "--without-pip", home)
    run(sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--no-compile", wanted)
    shutil.rmtree(project)
    shutil.copy(margins.FIXTURES / "demo/pipeline.cu", tmp_path)

    def command(*arguments):
        return run(home / "bin/cudabuiltins", *arguments, cwd=tmp_path, env={"PATH": ""})

    assert "9 asynchronous operations checked" in command("check", "pipeline.cu")
    assert "cp.async.cg.shared.global [" in command("emit", "pipeline.cu", "--to", "ptx")
    assert "zero-filled" in command("explain", "__nvvm_cp_async_ca_shared_global_4")
    assert "Verdict: clean" in command(
        "run", margins.ROOT / "cudabuiltins/lessons/pipeline.ptx", "--kernel=right"
    )
    asyncio.run(use_server(home / "bin/cudabuiltins", tmp_path))
    command("course", "lessons")
    assert "page/player.js" in (tmp_path / "lessons/pages/ring-no_acquire.html").read_text()
    shutil.rmtree(home)


async def use_server(program, folder):
    path = Path(shutil.copy(margins.FIXTURES / "demo/lax_wait.ptx", folder))
    environment = {"PATH": "", "CUDABUILTINS_CACHE_DIR": str(folder / "cache")}
    async with editor_for(program, "server", cwd=folder, env=environment) as editor:
        assert await editor.open(folder / "pipeline.cu") == []
        assert await editor.open(path) == []
        assert "@llvm.nvvm.cp.async.wait.group" in await editor.hover(path, "cp.async.wait_group")
        editor.save(path)
        [fault] = await editor.shows(path, "wait-too-lax")
        assert Path(to_fs_path(fault.code_description.href)).is_file()
