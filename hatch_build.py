"""Compiles the engine of `run` into the wheel, or for an editable install into the checkout."""

import sys
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class EngineHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        sys.path.insert(0, self.root)
        from cudabuiltins.emulator.native.building import build, c_compiler

        compiler = c_compiler()
        if compiler is None:
            self.app.display_warning("A C compiler or Python's headers are missing, so `run` will not work.")
            return
        engine = build(compiler)
        if version != "editable":
            build_data["force_include"][str(engine)] = engine.relative_to(self.root).as_posix()
            build_data.update(infer_tag=True, pure_python=False)
