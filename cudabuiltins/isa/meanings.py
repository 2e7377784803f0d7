"""What each qualifier of the catalog does, in words."""

from cudabuiltins.isa import forms

_MEANINGS = {
    forms.GLOBAL: "global memory",
    f"shared {forms.CTA}": "this block's shared memory",
    forms.CLUSTER: "the shared memory of any block in the cluster",
    "ca": "caches the data in L1 and L2",
    "cg": "caches the data in L2 only, and takes a size of 16 only",
    "L2": "the cache that is filled",
    forms.CACHE_HINT: "takes a cache policy as an operand; it is only a hint",
    "L2::64B L2::128B L2::256B": "hints that this many bytes around the source be brought into L2",
    "L2::evict_last": "hints that the data stay in L2 for as long as possible",
    "noinc": "the arrival is part of the expected count; without this, the thread must still arrive",
    "read": "waits only until the sources have been read, so they may be reused",
    "sync_restrict::proxy::async": "orders the finished accesses only before later bulk operations",
    forms.ON_BARRIER: "on finishing, takes the byte count off the barrier, where `expect_tx` must put it",
    forms.IN_GROUP: "completes through `cp.async.bulk.commit_group` and `cp.async.bulk.wait_group`",
    f"{forms.MULTICAST} {forms.MULTICAST_16}": "acts at the same offsets in each block of a 16-bit mask",
    forms.MULTICAST_32: "acts at the same offsets in each block of a 32-bit mask",
    "cp_mask": "writes only the bytes that a mask selects",
    "ignore_oob": "lets up to 15 bytes at each end of the source be out of bounds; they arrive indeterminate",
    forms.REPORTS[0]: "makes no validity report, which is the default",
    " ".join(
        forms.REPORTS[1:-1]
    ): "records in the barrier whether one sample of each 16 bytes has this pattern",
    forms.REPORTS[-1]: "records in the barrier whether any element is all ones",
    "weak": "the accesses are ordinary weak ones, which is the default",
    "relaxed": "is atomic within the scope, but orders no other access",
    "release": "makes this thread's earlier accesses visible to whoever then acquires",
    "acquire": "makes visible what others released",
    "cta": "the scope is this block",
    "cluster": "the scope is this cluster",
    "gpu": "the scope is this GPU",
    "sys": "the scope is the whole system",
    forms.REDUCTIONS: "the operation that combines each pair of elements",
    "u32 s32 u64 s64 f16 bf16 f32 f64 b32 b64 b128": "the type of one element, or of the barrier",
    "aligned": "promises that all threads of the warp execute this same instruction",
    "noftz": "keeps subnormal numbers",
    "1d 2d 3d 4d 5d": "the tensor's number of dimensions",
    "tile": "moves a box of the tensor as it is, which is the default",
    "tile::gather4 tile::scatter4": "moves four rows, given by one column and four row coordinates",
    "im2col im2col_no_offs": "unrolls the pixels that a convolution's filter passes over",
    "im2col::w im2col::w::128 im2col_no_offs::w": "unrolls pixels along the width only",
    "cta_group::1": "the barrier is in the destination's block, which is the default",
    "cta_group::2": "the barrier may be in the other block of the pair",
    "override::global_address": "takes the tensor's address from an operand, and not from the map",
    "override::global_dim": "takes the tensor's size from an operand",
    "override::global_dim_stride": "takes the tensor's sizes and strides from operands",
    "layout::v0": "the barrier's usual layout",
    "layout::v1": "the layout that can hold a validity report, with an expected count of at most 511",
    "noComplete": "promises that this arrival does not complete the phase",
    "parity": "names the phase by its parity, and not by a state",
    "phase_type::primary": "asks about the ordinary phase, and can return the validity report too",
    "phase_type::conditional": "asks about the conditional phase of a barrier with a validity report",
    f"sync_restrict::{forms.CTA}": "orders only accesses to this block's shared memory",
    f"sync_restrict::{forms.CLUSTER}": "orders only accesses to the cluster's shared memory",
    f"sync_restrict::{forms.CLUSTER}::read": "orders only reads of the cluster's shared memory",
}
_BY_WORD = {word: meaning for words, meaning in _MEANINGS.items() for word in words.split()}


def meaning_of(qualifier: str) -> str:
    return _BY_WORD[qualifier]
