import os
import sys

import pytest_asyncio
from editor import editor_for


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def _shared_editor(tmp_path_factory):
    """One server for most tests, as starting takes longer than they do."""
    home = tmp_path_factory.mktemp("server")
    environment = os.environ | {"CUDABUILTINS_CACHE_DIR": str(home / "cache")}
    async with editor_for(
        sys.executable, "-m", "cudabuiltins", "server", cwd=home, env=environment
    ) as editor:
        yield editor


@pytest_asyncio.fixture(loop_scope="session")
async def editor(_shared_editor):
    yield _shared_editor
    for path in list(_shared_editor.texts):
        _shared_editor.close(path)
