from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule


@rule(Severity.WARNING, Stage.WRITTEN)
def unified_form(site: Site, _: Target) -> Iterator[Fault]:
    """An unsuffixed copy intrinsic has a third operand.

    That was the first design of `src_size`. No released LLVM accepts it. It is a warning so that `emit` can
    convert it.

    ```llvm bad
    define void @f(ptr addrspace(3) %to, ptr addrspace(1) %from) {
      call void @llvm.nvvm.cp.async.ca.shared.global.8(ptr addrspace(3) %to, ptr addrspace(1) %from, i32 4)
      ret void
    }
    ```
    ```llvm good
    define void @f(ptr addrspace(3) %to, ptr addrspace(1) %from) {
      call void @llvm.nvvm.cp.async.ca.shared.global.8.s(ptr addrspace(3) %to, ptr addrspace(1) %from, i32 4)
      ret void
    }
    ```
    """
    return flaws(site, "unified-form")
