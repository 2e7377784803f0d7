"""Builds the stand-in's libraries, and has a program load them in place of NVIDIA's."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cudabuiltins.analysis.cache import Entry, stamp_of
from cudabuiltins.host.runtime.api import Api, library_folder
from cudabuiltins.model.errors import Error
from cudabuiltins.toolchain import tools
from cudabuiltins.toolchain.toolkit import installed_headers

DRIVER = "libcuda.so.1"
#: The functions of NVIDIA's libraries, such as `cublasSgemm_v2`.
LIBRARY_CALL = re.compile(
    r"(?:cu(?:blas|fft|rand|solver|sparse|dnn|tensor|ss|File)|npp[is]?|nccl|nvml|nvjpeg)[A-Z]"
)
_SOURCES = os.path.join(os.path.dirname(__file__), "c")
_HEADERS = ("cuda.h", "cuda_runtime_api.h", "driver_types.h")


class _Built(NamedTuple):
    api: Api
    driver: bytes
    runtime: bytes


class StandIn:
    """Its files in a session's folder."""

    def __init__(self, session_folder: str) -> None:
        self.folder = library_folder(session_folder)
        self._preloaded: list[str] = []
        self.api: Api | None = None

    def install(self) -> None:
        if re.search(r"[\s:;,$]", self.folder):
            raise Error(f"no library can be loaded from `{self.folder}`; set TMPDIR to a plainer path")
        built = _cached_build()
        os.mkdir(self.folder)
        self.api = built.api
        for name, content in ((DRIVER, built.driver), (self.runtime, built.runtime)):
            Path(self.folder, name).write_bytes(content)
            Path(self.folder, name.rpartition(".")[0]).symlink_to(name)
            self._preloaded.append(name)
        built.api.save(self.folder)

    @property
    def runtime(self) -> str:
        assert self.api
        return _runtime_name(self.api)

    def refuse(self, functions: dict[str, str]) -> list[str]:
        """Make libraries whose functions only report that they were called. It returns their paths.

        Each function comes with the name of its library, where that is known.
        """
        libraries: defaultdict[str, list[str]] = defaultdict(list)
        for function, library in functions.items():
            libraries[os.path.basename(library) or "libcudalibraries.so"].append(function)
        for library, names in libraries.items():
            source = "int __cudaRefuse(const char *);\n" + "".join(map(_refusing, names))
            _link(self.folder, library, source, [os.path.join(self.folder, self.runtime)])
        self._preloaded += libraries
        return [os.path.join(self.folder, library) for library in libraries]

    def environment(self) -> dict[str, str]:
        """The libraries are preloaded as well as found, since a program's own `RPATH` would come first."""
        if not self._preloaded:
            return {}
        return {
            "LD_PRELOAD": _before(
                "LD_PRELOAD", (os.path.join(self.folder, each) for each in self._preloaded)
            ),
            "LD_LIBRARY_PATH": _before("LD_LIBRARY_PATH", [self.folder]),
            "ASAN_OPTIONS": _before("ASAN_OPTIONS", ["verify_asan_link_order=0"]),
        }


def _before(variable: str, items: Iterable[str]) -> str:
    return ":".join(filter(None, (*items, os.environ.get(variable))))


def _refusing(function: str) -> str:
    """1 is a failure in each library. A function that words a status must give a string."""
    if function.endswith(("String", "Name")):
        return f'const char *{function}(void) {{ return "not modelled by cudabuiltins"; }}\n'
    return f'int {function}(void) {{ __cudaRefuse("{function}"); return 1; }}\n'


def _runtime_name(api: Api) -> str:
    return f"libcudart.so.{api.version // 1000}"


def _cached_build() -> _Built:
    if not installed_headers():
        raise Error(
            f"the CUDA toolkit's headers are needed; {tools.HOW_TO_INSTALL['nvcc']}, or set CUDA_HOME"
        )
    include = installed_headers()[-1]
    stamps = [stamp_of(os.path.join(include, name)) for name in _HEADERS]
    entry: Entry[_Built] = Entry(os.path.join(_SOURCES, "declared.h"), include, (), stamps, is_local=False)
    built = entry.load()
    if built is None:
        built = _build(include)
        entry.store(built)
    return built


def _build(include: str) -> _Built:
    from cudabuiltins.workers.pool import run_job

    declared = os.path.join(_SOURCES, "declared.h")
    api, sources = run_job("cudabuiltins.host.runtime.headers:read_headers", declared, include)
    flags = [f"-I{_SOURCES}", f"-I{include}"]
    with TemporaryDirectory() as folder:
        channel = [*flags, os.path.join(_SOURCES, "channel.c"), "-pthread", "-ldl"]
        driver = _link(folder, DRIVER, sources["driver"], channel, is_versioned=False)
        local = [*flags, os.path.join(_SOURCES, "local.c"), str(driver)]
        runtime = _link(folder, _runtime_name(api), sources["runtime"], local)
        return _Built(api, driver.read_bytes(), runtime.read_bytes())


def _link(folder: str, name: str, source: str, more: list[str], is_versioned: bool = True) -> Path:
    """NVIDIA's libraries, apart from the driver, give their symbols their own name as a version."""
    output, script = Path(folder, name), Path(folder, f"{name}.versions")
    script.write_text(f"{name if is_versioned else ''} {{ global: *; }};")
    linker = ["-Xlinker", f"-soname={name}", "-Xlinker", f"--version-script={script}", "-Wl,-rpath,$ORIGIN"]
    command = [tools.require("cc"), "-shared", "-fPIC", "-w", "-o", str(output), *linker]
    tools.run([*command, "-xc", "-", "-xnone", *more], source)
    return output
