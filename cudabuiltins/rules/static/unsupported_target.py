from collections.abc import Iterator

from cudabuiltins.isa.targets import Target, oldest_ptx
from cudabuiltins.model.results import Severity
from cudabuiltins.model.site import Site, Spelling
from cudabuiltins.rules.base import Fault, Stage, rule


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
    name, in_source = site.name, site.spelling in (Spelling.BUILTIN, Spelling.ASM, Spelling.LIBRARY)
    short = next((feature for feature in site.features if not feature.requires.met_by(target)), None)
    if short and site.spelling is not Spelling.LIBRARY:
        name, needs = short
    arch, lowest = target.arch, needs.lowest[0]
    features, given, options, cures = [], [], [], []
    if arch and not needs.admits(arch):
        features.append(needs.arches)
        given.append(str(arch))
        options.append(f"--arch {lowest}")
        if needs.only is None and in_source:
            cures.append(f"guard it with `#if __CUDA_ARCH__ >= {needs.sm}0`")
        arch = lowest
    version = max(needs.ptx, oldest_ptx(arch)) if arch else needs.ptx
    if target.ptx < version:
        features.append(f"PTX {version} or later" + f" on {arch}" * (version > needs.ptx))
        given.append(f"PTX {target.ptx}")
        options.append(f"--ptx {version}")
        cures += [f"for Clang, `--cuda-feature={version.feature}` or a newer toolkit"] * in_source
    yield Fault(
        f"'{name}' needs target feature {' and '.join(features)}, but the target is {' with '.join(given)}",
        f"build for a target that has it (`{' '.join(options)}`)" + "".join(f"; or {cure}" for cure in cures),
    )
