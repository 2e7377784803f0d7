"""LLVM's NVPTX back end, through llvmlite. It aborts the process on some input, so only workers call it."""

from cudabuiltins.codegen.module import TRIPLE
from cudabuiltins.isa.targets import ARCHES, Arch, PtxVersion

_NEWEST_PTX = PtxVersion(9, 0)


def known_target(arch: Arch, ptx: PtxVersion) -> tuple[Arch, PtxVersion]:
    """The nearest target that LLVM 22 can compile for."""
    known = [each for each, version in ARCHES.items() if version <= _NEWEST_PTX]
    if arch not in known:
        arch = max(each for each in known if each.number <= arch.number and not each.suffix)
    return arch, max(min(ptx, _NEWEST_PTX), ARCHES[arch])


def compile_to_ptx(ir: str, arch: Arch, ptx: PtxVersion) -> str:
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    module = llvm.parse_assembly(ir)
    module.verify()
    machine = llvm.Target.from_triple(TRIPLE).create_target_machine(cpu=str(arch), features=ptx.feature)
    return str(machine.emit_assembly(module))
