"""What a program is told of its device."""

from typing import Any

from cudabuiltins.isa.chips import MAX_BLOCK, MAX_GRID, MAX_THREADS, REGISTERS, USUAL_SHARED, chip_of
from cudabuiltins.isa.targets import Arch


def _facts(arch: Arch) -> list[tuple[str, str, Any]]:
    """Each as a member of `cudaDeviceProp`, and as an attribute without `cudaDevAttr`. All others are 0."""
    chip = chip_of(arch)
    return [
        ("name", "", f"NVIDIA {chip.name} (emulated)".encode()),
        ("major", "ComputeCapabilityMajor", arch.number // 10),
        ("minor", "ComputeCapabilityMinor", arch.number % 10),
        ("totalGlobalMem", "", chip.memory),
        ("totalConstMem", "TotalConstantMemory", 64 << 10),
        ("multiProcessorCount", "MultiProcessorCount", chip.processors),
        ("warpSize", "WarpSize", 32),
        ("maxThreadsPerBlock", "MaxThreadsPerBlock", MAX_THREADS),
        ("maxThreadsDim", "", MAX_BLOCK),
        ("maxGridSize", "", MAX_GRID),
        *(("", f"MaxBlockDim{axis}", most) for axis, most in zip("XYZ", MAX_BLOCK, strict=True)),
        *(("", f"MaxGridDim{axis}", most) for axis, most in zip("XYZ", MAX_GRID, strict=True)),
        ("maxThreadsPerMultiProcessor", "MaxThreadsPerMultiProcessor", chip.threads),
        ("maxBlocksPerMultiProcessor", "MaxBlocksPerMultiprocessor", chip.blocks),
        ("sharedMemPerBlock", "MaxSharedMemoryPerBlock", USUAL_SHARED),
        ("sharedMemPerBlockOptin", "MaxSharedMemoryPerBlockOptin", chip.most_shared),
        ("sharedMemPerMultiprocessor", "MaxSharedMemoryPerMultiprocessor", chip.processor_shared),
        ("reservedSharedMemPerBlock", "ReservedSharedMemoryPerBlock", chip.reserved_kib << 10),
        ("regsPerBlock", "MaxRegistersPerBlock", REGISTERS),
        ("regsPerMultiprocessor", "MaxRegistersPerMultiprocessor", REGISTERS),
        ("memPitch", "MaxPitch", (1 << 31) - 1),
        ("textureAlignment", "TextureAlignment", 512),
        ("texturePitchAlignment", "TexturePitchAlignment", 32),
        # Programs divide by these to print a share of the peak. They are those of an A100.
        ("clockRate", "ClockRate", 1_410_000),
        ("memoryClockRate", "MemoryClockRate", 1_215_000),
        ("memoryBusWidth", "GlobalMemoryBusWidth", 5120),
        ("l2CacheSize", "L2CacheSize", 40 << 20),
        ("singleToDoublePrecisionPerfRatio", "SingleToDoublePrecisionPerfRatio", 2),
        ("asyncEngineCount", "AsyncEngineCount", 2),
        ("deviceOverlap", "GpuOverlap", 1),
        ("concurrentKernels", "ConcurrentKernels", 1),
        ("canMapHostMemory", "CanMapHostMemory", 1),
        ("unifiedAddressing", "UnifiedAddressing", 1),
        ("managedMemory", "ManagedMemory", 1),
        ("concurrentManagedAccess", "ConcurrentManagedAccess", 1),
        ("hostRegisterSupported", "HostRegisterSupported", 1),
        ("memoryPoolsSupported", "MemoryPoolsSupported", 1),
        ("streamPrioritiesSupported", "StreamPrioritiesSupported", 1),
        ("globalL1CacheSupported", "GlobalL1CacheSupported", 1),
        ("localL1CacheSupported", "LocalL1CacheSupported", 1),
        ("cooperativeLaunch", "CooperativeLaunch", 1),
        ("clusterLaunch", "ClusterLaunch", int(arch.number >= 90)),
    ]


def properties_of(arch: Arch) -> dict[str, Any]:
    return {member: value for member, _, value in _facts(arch) if member}


def attributes_of(arch: Arch) -> dict[str, int]:
    return {f"cudaDevAttr{attribute}": value for _, attribute, value in _facts(arch) if attribute}
