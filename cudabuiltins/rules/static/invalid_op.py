from collections.abc import Iterator

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, flaws, rule


@rule(Severity.ERROR, Stage.WRITTEN)
def invalid_op(site: Site, _: Target) -> Iterator[Fault]:
    """MLIR's verifier refuses this combination of an `nvvm` op's operands and attributes.

    An op with a `predicate` becomes inline asm, which MLIR writes for the plainest forms only. Put any other
    under a branch.

    ```mlir bad
    llvm.func @f(%peer: !llvm.ptr<7>) {
      %state = nvvm.mbarrier.arrive %peer : !llvm.ptr<7> -> i64
      llvm.return
    }
    ```
    ```mlir good
    llvm.func @f(%peer: !llvm.ptr<7>) {
      nvvm.mbarrier.arrive %peer : !llvm.ptr<7>
      llvm.return
    }
    ```
    """
    return flaws(site, "invalid-op")
