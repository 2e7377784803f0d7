from collections.abc import Iterator
from typing import NamedTuple

from cudabuiltins.isa.targets import PtxVersion, Requirement, Target, oldest_ptx
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site, Spelling
from cudabuiltins.rules.advice import is_in_source
from cudabuiltins.rules.base import Fault, Stage, rule


class _Shortfall(NamedTuple):
    """The architecture or the PTX version, where that is too low."""

    needed: str
    given: str
    option: str
    other_cure: str | None


@rule(Severity.ERROR, Stage.TARGET)
def unsupported_target(site: Site, target: Target) -> Iterator[Fault]:
    """The target's architecture or PTX version does not have the operation.

    Only code that the compiler emits counts: an unused inline function, an uninstantiated template and a
    branch on a constant `__CUDA_ARCH__` test are all fine. Nothing is reported unless a target is given.

    Clang takes the PTX version from the CUDA toolkit that it finds, not from the architecture. With no
    toolkit it needs `--cuda-feature=+ptx70`, even for sm_80.

    ```cuda bad
    // arch: sm_75
    __nvvm_cp_async_commit_group();
    ```
    ```cuda good
    // arch: sm_75
    #if __CUDA_ARCH__ >= 800
    __nvvm_cp_async_commit_group();
    #endif
    ```
    """
    needs = site.requires
    if needs is None or site.host_pass or not site.emitted or needs.met_by(target):
        return
    name = site.name
    lacking = next((feature for feature in site.features if not feature.requires.met_by(target)), None)
    if lacking and site.spelling is not Spelling.LIBRARY:
        name, needs = lacking
    shortfalls = list(_shortfalls(site, needs, target))
    features = " and ".join(each.needed for each in shortfalls)
    given = " with ".join(each.given for each in shortfalls)
    cures = [f"build for a target that has it (`{' '.join(each.option for each in shortfalls)}`)"]
    cures += (each.other_cure for each in shortfalls if each.other_cure)
    yield Fault(f"'{name}' needs target feature {features}, but the target is {given}", "; or ".join(cures))


def _shortfalls(site: Site, needs: Requirement, target: Target) -> Iterator[_Shortfall]:
    arch = target.arch
    if arch and not needs.admits(arch):
        arch = needs.lowest[0]
        yield _Shortfall(needs.arches, str(target.arch), f"--arch {arch}", _arch_cure(site, needs))
    version = max(needs.ptx, oldest_ptx(arch)) if arch else needs.ptx
    if target.ptx < version:
        needed = f"PTX {version} or later on {arch}" if version > needs.ptx else f"PTX {version} or later"
        yield _Shortfall(needed, f"PTX {target.ptx}", f"--ptx {version}", _version_cure(site, version))


def _arch_cure(site: Site, needs: Requirement) -> str | None:
    if site.spelling is Spelling.PTX:
        return f"where the file's own target is at fault, write `.target {needs.lowest[0]}`"
    return (
        f"guard it with `#if __CUDA_ARCH__ >= {needs.sm}0`"
        if is_in_source(site) and needs.only is None
        else None
    )


def _version_cure(site: Site, version: PtxVersion) -> str | None:
    if site.spelling is Spelling.PTX:
        return f"where the file's own version is at fault, write `.version {version}`"
    return f"for Clang, `--cuda-feature={version.feature}` or a newer toolkit" if is_in_source(site) else None
