from collections.abc import Iterator

from cudabuiltins.isa.builtins import BUILTINS, nearest_builtin
from cudabuiltins.isa.targets import Target
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site
from cudabuiltins.rules.base import Fault, Stage, rule

#: Parts of names that stand for operations which Clang has no builtin for.
_PTX_ONLY = {
    "bulk": "bulk copies and their groups",
    "try_wait": "`mbarrier.try_wait`",
    "_tx": "transaction counts",
    "parity": "waiting on a parity",
}


@rule(Severity.ERROR, Stage.WRITTEN)
def unknown_builtin(site: Site, _: Target) -> Iterator[Fault]:
    """A name looks like one of the NVVM builtins, but Clang has none by that name.

    There is no `cg` copy of 4 or 8 bytes. Bulk copies, `try_wait` and transaction counts have no builtins
    at all, and need inline PTX.

    ```cuda bad
    __nvvm_cp_async_cg_shared_global_8(dst, src);
    ```
    ```cuda good
    __nvvm_cp_async_ca_shared_global_8(dst, src);
    ```
    """
    if site.call is None or site.call.builtin:
        return
    opening = "call to undeclared function" if site.call.plain_c else "use of undeclared identifier"
    message = f"{opening} '{site.name}'"
    nearest = nearest_builtin(site.name)
    missing = next((what for part, what in _PTX_ONLY.items() if part in site.name), None)
    if missing:
        cure = f"Clang has no builtin for {missing}; use inline PTX, since `{nearest}` does something else"
        yield Fault(message, cure)
    else:
        reason = "`cg` copies move 16 bytes only; " if "_cg_" in site.name and "_ca_" in nearest else ""
        usage = BUILTINS[nearest].usage if nearest in BUILTINS else nearest
        yield Fault(f"{message}; did you mean '{nearest}'?", f"{reason}write `{usage}`")
