"""Lowers a whole MLIR file with `mlir-opt`, `mlir-translate` and `llc`."""

import os
import re
import textwrap
from typing import NamedTuple

from cudabuiltins.isa.targets import Arch, PtxVersion
from cudabuiltins.toolchain import tools

_SCRIPT = "apply_conversion_patterns.nvgpu.nvgpu_to_nvvm"
_PRINT = ("--mlir-print-debuginfo", "--mlir-print-local-scope")
#: These follow `gpu-lower-to-nvvm-pipeline`, which itself gives no LLVM IR and no lines.
_TO_LLVM = (
    "gpu-kernel-outlining,convert-vector-to-scf,expand-strided-metadata,lower-affine,convert-scf-to-cf,"
    ""
    ""
    ""
    ""
    ""
    ""
    "convert-nvvm-to-llvm,gpu.module(convert-vector-to-llvm,convert-gpu-to-nvvm{use-bare-ptr-memref-call-conv=%s})"
)
_FINISH = (
    "convert-vector-to-llvm,convert-to-llvm,reconcile-unrealized-casts,"
    "ensure-debug-info-scope-on-llvm-func{emission-kind=DebugDirectivesOnly}"
)
#: `nvgpu`'s types stop the later passes where they stand in a signature.
_LEFT_OVER = (
    (r"!nvgpu\.device\.async\.token", "i32"),
    (r"!nvgpu\.mbarrier\.token", "i64"),
    (r"!nvgpu\.tensormap\.descriptor<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>", "!llvm.ptr"),
    (r"!nvgpu\.mbarrier\.group<(?:[^<>]|<[^<>]*>)*num_barriers = (\d+)>", r"memref<\1xi64, 3>"),
    (r"!nvgpu\.mbarrier\.group<(?:[^<>]|<[^<>]*>)*>", "memref<1xi64, 3>"),
)


class _Opt(NamedTuple):
    path: str

    def __call__(self, passes: str, text: str = "", *more: str) -> str:
        return tools.run([self.path, f"--pass-pipeline=builtin.module({passes})", *_PRINT, *more], text)


def compile_mlir(path: str, text: str, to: str, arch: Arch, ptx: PtxVersion) -> str:
    """Lower the text of a file. The lines that the result names are those of `path`."""
    opt = _Opt(tools.require("mlir-opt"))
    chunks = _to_nvvm(opt, path, text)
    if to == "nvvm":
        return "// -----\n".join(tools.run([opt.path], chunk) for chunk in chunks)
    translate = [tools.require("mlir-translate", opt.path), "--mlir-to-llvmir"]
    modules = [tools.run(translate, each) for chunk in chunks for each in _to_llvm_dialect(opt, chunk)]
    if to == "llvm":
        return "\n; -----\n".join(modules)
    target = ["-mtriple=nvptx64-nvidia-cuda", f"-mcpu={arch}", f"-mattr={ptx.feature}"]
    llc = [tools.require("llc", opt.path), *target]
    return "\n// -----\n".join(tools.run(llc, module) for module in modules)


def kernel_headers(text: str) -> list[str]:
    """The first line of each kernel, with its launches outlined and its aliases filled in."""
    outlined = _Opt(tools.require("mlir-opt"))("gpu-kernel-outlining", text, "--split-input-file")
    return re.findall(r"(?:gpu|llvm)\.func [^\n]*", outlined)


def _to_nvvm(opt: _Opt, path: str, text: str) -> list[str]:
    """Each part of a split file with its `nvgpu` ops lowered, by its own script if it has one."""
    scripted = _SCRIPT in re.sub(r"//.*", "", text)
    passes = "transform-interpreter" if scripted else "convert-nvgpu-to-nvvm"
    flags = ["--split-input-file"] if re.search(r"^// -----", text, re.MULTILINE) else []
    lowered = opt(passes, text, *flags).replace('"<stdin>"', _quoted(path))
    script = r"module[^\n]*transform\.with_named_sequence|transform\.named_sequence"
    return [_without(chunk, script) for chunk in lowered.split("// -----")]


def _quoted(path: str) -> str:
    text = ""
    for byte in os.fsencode(path):
        is_plain = 32 <= byte < 127 and chr(byte) not in '"\\'
        text += chr(byte) if is_plain else f"\\{byte:02X}"
    return f'"{text}"'


def _block(opening: str) -> str:
    """The pattern of a nested op, which printed MLIR closes at the indentation where it opened."""
    return rf"(?ms)^( +)(?:{opening})[^\n]*\{{\n(.*?)^\1\}}[^\n]*\n"


def _without(text: str, opening: str) -> str:
    """The text less some ops. If only one module is left in the outermost, it takes that one's place."""
    text = re.sub(_block(opening), "", text)
    lone = re.fullmatch(r"(?s)\s*module \{\n(  module (?:(?!\n  \S).)*\n  \}[^\n]*\n)\}[^\n]*\s*", text)
    return textwrap.dedent(lone[1]) if lone else text


def _to_llvm_dialect(opt: _Opt, text: str) -> list[str]:
    """Each GPU module as a module of its own, or with none the whole text."""
    for pattern, replacement in _LEFT_OVER:
        text = re.sub(pattern, replacement, text)
    # A static memref is passed as one pointer, as a CUDA kernel's buffer is.
    static = not re.search(r"\.func [^\n]*memref<[^\n]*(?:[?*]|strided|affine_map)|gpu\.launch ", text)
    text = opt(_TO_LLVM % str(static).lower(), text)
    bodies = [body.replace("gpu.module_end", "// ") for _, body in re.findall(_block(r"gpu\.module"), text)]
    modules = [f"module {{\n{body}}}\n" for body in bodies] or [text]
    return [opt(_FINISH, module) for module in modules]
