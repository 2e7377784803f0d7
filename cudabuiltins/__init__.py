"""Check, preview and explain CUDA asynchronous copies, with no GPU.

The names in `__all__` are the whole Python API. Every submodule is private.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cudabuiltins.model.errors import Error
from cudabuiltins.model.explanation import Explanation
from cudabuiltins.model.options import Options, StrPath, one_or_many, path_list, path_text
from cudabuiltins.model.results import (
    Coverage,
    Emitted,
    Event,
    Finding,
    Fix,
    Kernel,
    LeftOut,
    Needs,
    Proofs,
    Related,
    Report,
    Run,
    Site,
    SrcSize,
    Step,
    Unanalysed,
    Unreached,
    Unreadable,
)
from cudabuiltins.model.tensor_map import TensorMap

__all__ = [
    "Coverage",
    "Emitted",
    "Error",
    "Event",
    "Explanation",
    "Finding",
    "Fix",
    "Kernel",
    "LeftOut",
    "Needs",
    "Proofs",
    "Related",
    "Report",
    "Run",
    "Site",
    "SrcSize",
    "Step",
    "TensorMap",
    "Unanalysed",
    "Unreached",
    "Unreadable",
    "check",
    "emit",
    "explain",
    "run",
]


def check(
    paths: StrPath | Iterable[StrPath],
    *,
    arch: str | Iterable[str] = (),
    ptx: str | None = None,
    include: StrPath | Iterable[StrPath] = (),
    define: str | Iterable[str] = (),
    std: str | None = None,
    select: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
    jobs: int | None = None,
    build_dir: StrPath | None = None,
    no_cache: bool = False,
    force_exclude: bool = False,
) -> Report:
    """Judge every asynchronous operation in these files and folders.

    If a file cannot be read this raises `Error`, whose `report` holds the results of the other files.
    """
    from cudabuiltins.commands.check import Check, Scope

    options = Options.parse(arch, ptx, include, define, std)
    scope = Scope(
        one_or_many(select), one_or_many(ignore), jobs, _optional(build_dir), not no_cache, force_exclude
    )
    report = Check(path_list(paths), options, scope).run()
    if report.unreadable:
        raise Error("\n".join(f"{each.file}: {each.message}" for each in report.unreadable), report)
    return report


def emit(
    path: StrPath,
    *,
    to: str = "llvm",
    abi: str = "filled",
    whole: bool = False,
    kernel: str | None = None,
    arch: str | Iterable[str] = (),
    ptx: str | None = None,
    include: StrPath | Iterable[StrPath] = (),
    define: str | Iterable[str] = (),
    std: str | None = None,
    build_dir: StrPath | None = None,
    compiler_flag: str | Iterable[str] = (),
) -> Emitted:
    """Preview each kernel's asynchronous operations as LLVM IR or PTX. A faulty one is left out."""
    from cudabuiltins.commands.emit import emit_path
    from cudabuiltins.commands.one_file import Wanted

    options = Options.parse(arch, ptx, include, define, std, compiler_flag)
    return emit_path(path_text(path), options, Wanted(to, abi, kernel), whole, _optional(build_dir)).result


def explain(topic: str | None = None, *, arch: str | None = None) -> Explanation:
    """Explain a name, a concept, a rule, or a call or a line of PTX, IR or MLIR. With none, list them."""
    from cudabuiltins.report.explain.topics import explain_topic

    return explain_topic(topic, Options.parse(arch or (), None, (), (), None).targets()[0])


def run(
    path: StrPath,
    *,
    kernel: str | None = None,
    grid: int | str | Sequence[int] | None = None,
    block: int | str | Sequence[int] | None = None,
    cluster: int | str | Sequence[int] | None = None,
    smem: int | None = None,
    args: Mapping[str, Any] | Iterable[Any] | None = None,
    expect: Mapping[str, Any] | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    timeline: bool = False,
    select: str | Iterable[str] = (),
    ignore: str | Iterable[str] = (),
    jobs: int | None = None,
    max_instructions: int | None = None,
    seed: int = 0,
    arch: str | Iterable[str] = (),
    ptx: str | None = None,
    include: StrPath | Iterable[StrPath] = (),
    define: str | Iterable[str] = (),
    std: str | None = None,
    build_dir: StrPath | None = None,
    compiler_flag: str | Iterable[str] = (),
) -> Run:
    """Execute a kernel on the CPU, and judge the order of its copies.

    `args` holds NumPy arrays, numbers, None and `--arg` specifications, in the kernel's order. A mapping
    names them. A dict or a tuple gives a struct, and a `TensorMap` a `CUtensorMap`.
    Arrays are copied, and come back in the result's `buffers`.
    """
    from cudabuiltins.commands.request import Request
    from cudabuiltins.commands.run import run_path

    options = Options.parse(arch, ptx, include, define, std, compiler_flag)
    launch, rules = (kernel, grid, block, smem, args), (one_or_many(select), one_or_many(ignore))
    request = Request(*launch, timeline, _optional(build_dir), *rules, jobs, max_instructions, seed)
    request = request._replace(expect=expect, rtol=rtol, atol=atol, cluster=cluster)
    return run_path(path_text(path), options, request)


def _optional(path: StrPath | None) -> str | None:
    return None if path is None else path_text(path)
