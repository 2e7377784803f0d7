"""Compiles an entire file with the real tools, for `emit --whole` and for `run`."""

import os
from collections.abc import Callable

from cudabuiltins.analysis.outcome import Outcome
from cudabuiltins.isa.targets import Arch, PtxVersion, oldest_ptx
from cudabuiltins.model.errors import Error
from cudabuiltins.model.options import Options
from cudabuiltins.model.source import Source, decode
from cudabuiltins.toolchain.cuda import compile_cuda
from cudabuiltins.toolchain.mlir import compile_mlir
from cudabuiltins.workers.pool import run_job

#: The rest of a kernel may need more than its copies do.
_GENEROUS_PTX = PtxVersion(8, 6)


def compile_whole(path: str, options: Options, to: str, previewed: Outcome) -> str:
    """`previewed` is the file's preview, which settled the target."""
    arch, ptx = previewed.target
    assert arch
    if options.targets[0].ptx != ptx:
        ptx = max(ptx, _GENEROUS_PTX, oldest_ptx(arch))
    suffix = os.path.splitext(path)[1].lower()
    text = decode(Source.read(path).data)
    try:
        if suffix == ".mlir":
            return compile_mlir(path, text, to, arch, ptx)
        if to == "nvvm" or (suffix, to) == (".ptx", "llvm"):
            raise Error(f"a whole file is only compiled downward, and `{to}` is above it")
        if suffix == ".ptx" or (suffix, to) == (".ll", "llvm"):
            return text
        if suffix != ".ll":
            return compile_cuda(
                path, to, arch, options.dialect._replace(found=previewed.folders), previewed.builtins
            )
        result = run_job("cudabuiltins.commands.whole:compile_ir", text, arch, ptx)
        if isinstance(result, Error):
            raise result
        return str(result)
    except Error as error:
        raise Error(f"{path}: {error}") from None


def ptx_to_run(source: Source, options: Options) -> str:
    """A CUDA file with a known target goes straight to the compiler. Any other is read first, to find one."""
    path, arch = source.path, options.targets[0].arch
    if arch and not path.lower().endswith((".mlir", ".ll")):
        from cudabuiltins.readers.cuda.scan.includes import reach_of

        reach = reach_of(source, options.dialect)
        return compile_cuda(path, "ptx", arch, reach.dialect, reach.builtins)
    outcome = run_job("cudabuiltins.commands.preview:emit_file", path, options, "llvm", "filled")
    if isinstance(outcome, Error):
        raise outcome
    return compile_whole(path, options, "ptx", outcome)


def compile_ir(text: str, arch: Arch, ptx: PtxVersion, _tick: Callable[[int], None]) -> str:
    from cudabuiltins.codegen.backend import compile_to_ptx

    try:
        code = compile_to_ptx(text, arch, ptx)
    except RuntimeError as error:
        raise Error(f"LLVM 22 refuses it: {' '.join(str(error).split())[:300]}") from None
    if "llvm.nvvm." in code:
        raise Error(
            "it calls an intrinsic that LLVM 22 does not have; without `--whole`, `emit` prints its PTX"
        )
    return code
