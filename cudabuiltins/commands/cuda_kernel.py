"""A CUDA file as the source of one kernel: its PTX, and its parameters as the source has them."""

from contextlib import suppress
from functools import cached_property

from cudabuiltins.commands.one_file import Wanted, preview
from cudabuiltins.model.errors import Error
from cudabuiltins.model.layouts import Layout
from cudabuiltins.model.options import Options
from cudabuiltins.toolchain.cuda import Compiler
from cudabuiltins.toolchain.declarations import Declarations
from cudabuiltins.toolchain.excerpts import ABSENT_HEADER, POINTER, Excerpt, Excerpting
from cudabuiltins.toolchain.tools import Failure
from cudabuiltins.workers.pool import run_job


class CudaKernel:
    def __init__(self, path: str, build: Options, name: str | None) -> None:
        """A file with no known target is read first, to find one."""
        self._path, self._name = path, name
        if build.arches:
            self._arch, scan = build.arches[0], "cudabuiltins.readers.cuda.scan.includes:scan"
            self._dialect, self._uses_builtins = run_job(scan, path, build.dialect)
        else:
            previewed = preview(path, build, Wanted())
            assert previewed.target.arch
            self._arch = previewed.target.arch
            self._dialect, self._uses_builtins = previewed.dialect, previewed.uses_builtins
        self.build = Options((self._arch,), None, self._dialect)

    @cached_property
    def _excerpting(self) -> Excerpting:
        return Excerpting(self._path, self._arch, self._dialect, self._uses_builtins)

    def compile(self) -> Excerpt:
        if "<" not in (self._name or ""):
            try:
                return Excerpt(
                    Compiler(self._path, self._arch, self._dialect, self._uses_builtins).to_ptx(), None, ()
                )
            except Failure as failure:
                if not ABSENT_HEADER.search(failure.errors):
                    raise
        return self._excerpting.excerpt(self._name)

    def parameters(self, name: str) -> tuple[Layout, ...] | None:
        """Those of the kernel that the demangler calls `name`, if libclang can make them out."""
        with suppress(Error):
            excerpting = self._excerpting
            text = excerpting.text if POINTER in excerpting.text else excerpting.pointing_to(name)
            job = "cudabuiltins.readers.cuda.clang.signatures:parameters_pointed_to"
            found: tuple[Layout, ...] | None = run_job(job, text, POINTER, self._dialect.std)
            return found
        return None

    def templates(self) -> list[str]:
        """Lines that list the kernel templates, and say how to instantiate one."""
        with suppress(Error):
            declarations = Declarations(self._excerpting.text).all
            found = dict.fromkeys(filter(None, (each.kernel_template for each in declarations)))
            # The file's own come last, after those of its headers.
            nearest = sorted(found, key=lambda each: (self._name or "") in each)[::-1][:20]
            if nearest:
                return [
                    "To run one of its templates, pass --kernel with the arguments:",
                    *(f"  {each}" for each in nearest),
                ]
        return []
