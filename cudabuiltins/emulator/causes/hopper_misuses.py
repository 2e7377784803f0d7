"""Words the misuses of clusters, tensor maps and asynchronous products."""

from cudabuiltins.emulator.causes.misuses import Misuses
from cudabuiltins.emulator.causes.places import shared_place
from cudabuiltins.emulator.tensor_maps import Map, Problem
from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis
from cudabuiltins.rules.runtime import (
    absent_peer,
    accumulator_in_flight,
    invalid_mma,
    invalid_tensor_map,
    mbarrier_misuse,
    missing_tensormap_fence,
    missing_wgmma_fence,
    swizzle_off_period,
    tensor_memory_misuse,
)


class HopperMisuses(Misuses):
    def mbarrier_elsewhere(self, is_of_copy: bool) -> Diagnosis:
        return mbarrier_misuse.apart_from_copy() if is_of_copy else mbarrier_misuse.in_other_block()

    def peer_unstarted(self, rank: int) -> Diagnosis:
        return absent_peer.unstarted(rank)

    def peer_exited(self, rank: int) -> Diagnosis:
        return absent_peer.exited(rank)

    def bad_map(self, problem: Problem) -> Diagnosis:
        word = invalid_tensor_map.in_copy if problem.is_of_copy else invalid_tensor_map.invalid_tensor_map
        return word(problem.text)

    def unfenced_map(self, content: bytes, is_released: bool) -> Diagnosis:
        if not is_released:
            return missing_tensormap_fence.unreleased()
        return missing_tensormap_fence.missing_tensormap_fence(bool(Map.unpacked(content).is_edited))

    def off_period(self, offset: int, period: int) -> Diagnosis:
        place = shared_place(self._linked, offset).words
        said = swizzle_off_period.swizzle_off_period(place, offset % period, period)
        return said._replace(severity=Severity.NOTE) if self._linked.kernel.is_built_on_cute else said

    def bad_product(self, problem: str) -> Diagnosis:
        return invalid_mma.invalid_mma(problem)

    def busy_accumulator(self, product: int) -> Diagnosis:
        return accumulator_in_flight.accumulator_in_flight(product)

    def unfenced_product(self) -> Diagnosis:
        return missing_wgmma_fence.missing_wgmma_fence()

    def bad_allocation(self, columns: int, taken: int, has_relinquished: bool) -> Diagnosis:
        if has_relinquished:
            return tensor_memory_misuse.after_relinquishing()
        return (
            tensor_memory_misuse.too_many(columns, taken)
            if taken
            else tensor_memory_misuse.odd_count(columns)
        )

    def unallocated(self, first: int, last: int) -> Diagnosis:
        return tensor_memory_misuse.unallocated(first, last)

    def foreign_lanes(self, quarter: int, warp: int) -> Diagnosis:
        return tensor_memory_misuse.foreign_lanes(quarter, warp)

    def leaked(self, columns: int) -> Diagnosis:
        return tensor_memory_misuse.tensor_memory_misuse(columns)
