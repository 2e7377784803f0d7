"""The launches that a GPU would refuse."""

from math import prod
from typing import NamedTuple

from cudabuiltins.emulator.causes.faults import Fault, Faults
from cudabuiltins.emulator.decoded import Decoded
from cudabuiltins.emulator.execution import Outcome
from cudabuiltins.emulator.launch import Launch, block_needed, required_cluster
from cudabuiltins.emulator.operations import MOST_BLOCKS
from cudabuiltins.isa.chips import MAX_BLOCK, MAX_GRID, MAX_THREADS, USUAL_SHARED, chip_of, most_in_cluster
from cudabuiltins.isa.targets import Arch
from cudabuiltins.rules.base import Diagnosis
from cudabuiltins.rules.runtime import invalid_launch


class Refusal(NamedTuple):
    outcome: Outcome
    #: What the runtime returns for it, without `cudaError`.
    error: str


def refusal_of(
    kernel: Decoded,
    launch: Launch,
    arch: Arch,
    dynamic_limit: int | None = None,
    allows_large_clusters: bool = True,
) -> Refusal | None:
    """`dynamic_limit` is the kernel's attribute for shared memory. With None it is taken as set."""
    if diagnosis := _bad_shape(launch):
        return _refused(kernel, diagnosis, "InvalidConfiguration")
    if needed := block_needed(kernel.function, launch.block):
        return _refused(kernel, invalid_launch.outside_bounds(launch.block, needed), "InvalidValue")
    if diagnosis := _too_much_shared(kernel.static_shared, launch.smem, arch, dynamic_limit):
        return _refused(kernel, diagnosis, "InvalidValue")
    if diagnosis := _bad_cluster(kernel, launch, arch, allows_large_clusters):
        return _refused(kernel, diagnosis, "InvalidClusterSize")
    return None


def refusal_to_cooperate(kernel: Decoded, launch: Launch, arch: Arch) -> Refusal | None:
    chip = chip_of(arch)
    most = chip.processors * chip.resident_blocks(prod(launch.block), kernel.static_shared + launch.smem)
    if prod(launch.grid) <= most:
        return None
    diagnosis = invalid_launch.too_many_to_cooperate(prod(launch.grid), most, str(arch))
    return _refused(kernel, diagnosis, "CooperativeLaunchTooLarge")


def _refused(kernel: Decoded, diagnosis: Diagnosis, error: str) -> Refusal:
    faults = Faults(kernel.origins)
    faults.add(Fault(diagnosis, 0, 0, 0))
    return Refusal(Outcome(faults.found, 0, b"", faults.last, None), error)


def _bad_shape(launch: Launch) -> Diagnosis | None:
    if prod(launch.block) > MAX_THREADS:
        return invalid_launch.too_many_threads(prod(launch.block), MAX_THREADS)
    for what, size, limit in (("grid", launch.grid, MAX_GRID), ("block", launch.block, MAX_BLOCK)):
        if 0 in size:
            return invalid_launch.empty(what, size)
        if any(length > most for length, most in zip(size, limit, strict=True)):
            return invalid_launch.too_large(what, size, limit)
    return None


def _bad_cluster(kernel: Decoded, launch: Launch, arch: Arch, allows_large: bool) -> Diagnosis | None:
    cluster, required, directives = (
        launch.cluster,
        required_cluster(kernel.function),
        kernel.function.directives,
    )
    if cluster is None:
        return invalid_launch.lacks_cluster() if "explicitcluster" in directives else None
    if required and cluster != required:
        return invalid_launch.other_cluster(cluster, required)
    if 0 in cluster or any(length % each for length, each in zip(launch.grid, cluster, strict=True)):
        return invalid_launch.ragged_clusters(launch.grid, cluster)
    most = min(most_in_cluster(arch, allows_large), *directives.get("maxclusterrank", ()), MOST_BLOCKS)
    return invalid_launch.large_cluster(launch.cluster_size, most) if launch.cluster_size > most else None


def _too_much_shared(static: int, dynamic: int, arch: Arch, dynamic_limit: int | None) -> Diagnosis | None:
    most = chip_of(arch).most_shared
    if static + dynamic > most:
        return invalid_launch.invalid_launch(static, dynamic, str(arch), most)
    if static > USUAL_SHARED and not arch.suffix:
        return invalid_launch.too_much_static(static, USUAL_SHARED)
    if dynamic_limit is not None and dynamic > dynamic_limit:
        return invalid_launch.not_opted_in(dynamic, dynamic_limit)
    return None
