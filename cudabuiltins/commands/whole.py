"""Compiles an entire file with the real tools, for `emit --whole` and for `run`."""

import re

from cudabuiltins.commands.one_file import Preview, Wanted, preview, source_of
from cudabuiltins.isa.targets import Arch, PtxVersion, oldest_ptx
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.source import decode
from cudabuiltins.readers.languages import CUDA, LLVM, MLIR, PTX, language_of
from cudabuiltins.toolchain.cuda import Compiler
from cudabuiltins.toolchain.mlir import compile_mlir
from cudabuiltins.workers.pool import run_job

#: The rest of a kernel may need more than its copies do.
_GENEROUS_PTX = PtxVersion(8, 6)
#: MLIR declares dynamic shared memory as a variable of one byte, and then reaches past its end.
_DYNAMIC_SHARED = re.compile(r"(?<!\.extern )(\.shared \.align \d+ \.b8 __dynamic_shmem__\d+)(?:\[[01]?\])?;")


def compile_whole(path: str, build: Options, to: str, previewed: Preview, own_lines: bool = False) -> str:
    """The whole file at the level `to`, for the target that its preview settled.

    With `own_lines`, PTX from LLVM IR names the lines of that IR.
    """
    arch, ptx = previewed.target
    assert arch
    if build.ptx != ptx:
        ptx = max(ptx, _GENEROUS_PTX, oldest_ptx(arch))
    language, text = language_of(path), decode(source_of(path).data)
    if language is MLIR:
        return compile_mlir(path, text, to, arch, ptx)
    if language is CUDA and to != "nvvm":
        compiler = Compiler(path, arch, previewed.dialect, previewed.uses_builtins or to == "llvm")
        return compiler.to_llvm() if to == "llvm" else compiler.to_ptx()
    if (language, to) in ((PTX, "ptx"), (LLVM, "llvm")):
        return text
    if (language, to) == (LLVM, "ptx"):
        return str(
            run_job("cudabuiltins.commands.whole:compile_ir", text, arch, ptx, path if own_lines else None)
        )
    if language not in (CUDA, PTX, LLVM):
        raise Error("no compiler is known for a whole file of this language")
    raise Error(f"a whole file is only compiled downward, and `{to}` is above it")


def module_to_run(path: str, build: Options) -> str:
    """The PTX of LLVM IR or MLIR, which is read first to find its target."""
    ptx = compile_whole(path, build, "ptx", preview(path, build, Wanted()), own_lines=True)
    return _DYNAMIC_SHARED.sub(r".extern \1[];", ptx)


def compile_ir(text: str, arch: Arch, ptx: PtxVersion, path: str | None) -> str:
    from cudabuiltins.codegen.backend import compile_to_ptx
    from cudabuiltins.readers.llvm.line_table import with_own_lines

    try:
        code = compile_to_ptx(with_own_lines(text, path) if path else text, arch, ptx)
    except RuntimeError as error:
        raise Error(f"LLVM 22 refuses it: {' '.join(str(error).split())[:300]}") from None
    if "llvm.nvvm." in code:
        raise Error(
            "it calls an intrinsic that LLVM 22 does not have; without `--whole`, `emit` prints its PTX"
        )
    return code
