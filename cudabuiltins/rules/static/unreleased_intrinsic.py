from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule


@rule(Severity.NOTE, Stage.WRITTEN)
def unreleased_intrinsic(site: Site, _: Target) -> Iterator[Fault]:
    """An intrinsic is in LLVM's main branch only.

    Pull request 222323 added wider masks, `ignore_oob`, relaxed forms and validity patterns to the bulk
    copies. LLVM 22 takes the new names for external functions, without a word.

    ```llvm bad
    define void @f(ptr addrspace(7) %to, ptr addrspace(3) %bar, ptr addrspace(1) %from) {
      call void @llvm.nvvm.cp.async.bulk.global.to.shared.cluster.i16(
          ptr addrspace(7) %to, ptr addrspace(3) %bar, ptr addrspace(1) %from,
          i32 16, i16 3, i64 0, i1 true, i1 false, i32 0)
      ret void
    }
    ```
    ```llvm good
    define void @f(ptr addrspace(7) %to, ptr addrspace(3) %bar, ptr addrspace(1) %from) {
      call void @llvm.nvvm.cp.async.bulk.global.to.shared.cluster(
          ptr addrspace(7) %to, ptr addrspace(3) %bar, ptr addrspace(1) %from,
          i32 16, i16 3, i64 0, i1 true, i1 false)
      ret void
    }
    ```
    """
    return flaws(site, "unreleased-intrinsic")
