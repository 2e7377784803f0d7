"""Each Python that `run` starts imports this first. It waits for `torch` and `triton`, to adapt them.

It imports nothing of cudabuiltins before then, as this may be any Python, started for any purpose.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from types import ModuleType

_ADAPTERS = {
    "torch": "cudabuiltins.host.python.torch_cuda",
    "triton": "cudabuiltins.host.python.triton_driver",
}
_PLUGIN = "cudabuiltins.plugin"
_TAG, *_PACKAGES = os.environ.get("CUDABUILTINS_PYTHON", "").split(os.pathsep)
_IS_OUR_VERSION = sys.implementation.cache_tag == _TAG


class _Watcher:
    """A finder that leaves the finding to the others."""

    @classmethod
    def find_spec(cls, name: str, *where: object) -> ModuleSpec | None:
        if name not in _ADAPTERS:
            return None
        others = (each for each in sys.meta_path if each is not cls and hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, None) for each in others)), None)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_adapt(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    _adapt(name)

            spec.loader.exec_module = execute_and_adapt  # type: ignore[method-assign]
        return spec


def _adapt(name: str) -> None:
    if _IS_OUR_VERSION:
        import_module(_ADAPTERS[name]).install()
    elif name == "triton":
        sys.exit(f"error: install cudabuiltins for {sys.executable}, and use that one's `run`")


def _run_the_hidden_one() -> None:
    """This file hides any other of its name."""
    spec = PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
sys.meta_path.insert(0, _Watcher)
_plugins = [each for each in os.environ.get("PYTEST_PLUGINS", "").split(",") if each not in ("", _PLUGIN)]
os.environ["PYTEST_PLUGINS"] = ",".join([*_plugins, _PLUGIN] if _IS_OUR_VERSION else _plugins)
if _IS_OUR_VERSION:  # It may be of another environment.
    sys.path += [folder for folder in _PACKAGES if folder not in sys.path]
_run_the_hidden_one()
