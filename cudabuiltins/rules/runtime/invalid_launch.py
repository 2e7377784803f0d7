from cudabuiltins.model.results import Severity
from cudabuiltins.rules.base import Diagnosis, Wording, run_rule


@run_rule(Severity.ERROR)
def invalid_launch(static: int, dynamic: int, arch: str, most: int) -> Wording:
    """A GPU would refuse the launch.

    It asks for more shared memory or more threads than a block can have, or its grid is empty, too large or
    no multiple of its cluster. A program must also raise a kernel's limit to go past 48 KB of shared memory,
    and keep a cooperative launch to the blocks that run at once.

    ```cuda bad
    // launch: smem=300000
    extern __shared__ int more[];
    more[t] = t;
    ```
    ```cuda good
    // launch: smem=200000
    extern __shared__ int more[];
    more[t] = t;
    ```
    """
    message = (
        f"a block needs {static} bytes of static and {dynamic} of dynamic shared memory, and on {arch} "
        f"can have {most}"
    )
    return Wording(message, "use less, or pass `--arch` with a GPU that has more")


def too_much_static(static: int, most: int) -> Diagnosis:
    return invalid_launch.saying(
        f"the kernel declares {static} bytes of static shared memory, and ptxas allows {most}",
        "declare it `extern __shared__`, and give its size at the launch",
    )


def not_opted_in(dynamic: int, allowed: int) -> Diagnosis:
    return invalid_launch.saying(
        f"the launch asks for {dynamic} bytes of dynamic shared memory, and the kernel's limit is {allowed}",
        f"first call `cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, {dynamic})`",
    )


def empty(what: str, size: tuple[int, ...]) -> Diagnosis:
    return invalid_launch.saying(
        f"the {what} {size} is empty", "round its size up, and skip the launch when there is no work"
    )


def too_large(what: str, size: tuple[int, ...], limit: tuple[int, ...]) -> Diagnosis:
    return invalid_launch.saying(
        f"the {what} {size} is past the limit of {limit}", "make it smaller, and have each thread do more"
    )


def too_many_threads(threads: int, most: int) -> Diagnosis:
    return invalid_launch.saying(
        f"a block has {threads} threads, and can have {most}", "launch more blocks of fewer threads"
    )


def outside_bounds(block: tuple[int, ...], needed: str) -> Diagnosis:
    return invalid_launch.saying(
        f"the block is {block}, but the kernel needs one of {needed}",
        "make the launch and `__launch_bounds__` agree",
    )


def too_many_to_cooperate(blocks: int, most: int, arch: str) -> Diagnosis:
    return invalid_launch.saying(
        f"a cooperative launch has {blocks} blocks, but on {arch} only {most} of them run at once",
        "size the grid with `cudaOccupancyMaxActiveBlocksPerMultiprocessor`",
    )


def lacks_cluster() -> Diagnosis:
    return invalid_launch.saying(
        "the kernel needs clusters, and the launch has none", "give the cluster's size at the launch"
    )


def other_cluster(cluster: tuple[int, ...], required: tuple[int, ...]) -> Diagnosis:
    return invalid_launch.saying(
        f"the cluster is {cluster}, but the kernel needs {required}",
        "make the launch and `__cluster_dims__` agree",
    )


def ragged_clusters(grid: tuple[int, ...], cluster: tuple[int, ...]) -> Diagnosis:
    return invalid_launch.saying(
        f"the grid {grid} is no multiple of the cluster {cluster}",
        "round the grid up; it counts blocks, not clusters",
    )


def large_cluster(blocks: int, most: int) -> Diagnosis:
    return invalid_launch.saying(
        f"a cluster has {blocks} blocks, and can have {most}",
        "clusters need sm_90, and more than 8 blocks need `cudaFuncAttributeNonPortableClusterSizeAllowed`",
    )
