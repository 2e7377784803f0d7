"""LLVM's NVPTX back end, through llvmlite. It aborts the process on some input, so only workers call it."""

import re

from cudabuiltins.codegen.module import TRIPLE
from cudabuiltins.isa.targets import ARCHES, Arch, PtxVersion

_NEWEST_PTX = PtxVersion(9, 0)
_COMMENT = re.compile(r"// begin inline asm\s*// comment (\d+)\s*// end inline asm")
_FULLEST_ARCH = Arch(110, "a")


def compile_to_ptx(ir: str, arch: Arch, ptx: PtxVersion) -> str:
    """Compile a module. A target newer than LLVM 22 counts as the fullest that it knows, by its own name."""
    import llvmlite.binding as llvm

    known = arch if arch in ARCHES and ARCHES[arch] <= _NEWEST_PTX else _FULLEST_ARCH
    version = max(min(ptx, _NEWEST_PTX), ARCHES[known])
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    module = llvm.parse_assembly(ir)
    module.verify()
    machine = llvm.Target.from_triple(TRIPLE).create_target_machine(cpu=str(known), features=version.feature)
    text = str(machine.emit_assembly(module))
    return re.sub(r"\.version \S+\n\.target \w+", f".version {ptx}\n.target {arch}", text, count=1)


def compile_with_comments(ir: str, arch: Arch, ptx: PtxVersion) -> str:
    """Compile a preview. The comments in its functions pass through the back end as inline asm."""
    comments: list[str] = []

    def as_asm(line: re.Match[str]) -> str:
        comments.append(line[1])
        return f'call void asm sideeffect "// comment {len(comments) - 1}", ""()'

    text = compile_to_ptx(re.sub(r"(?m)^  ; (.*)", as_asm, ir), arch, ptx)
    return _COMMENT.sub(lambda asm: f"// {comments[int(asm[1])]}", text)
