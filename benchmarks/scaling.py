"""How the time and memory of `check` grow when a kernel gets ten times as large, in three ways."""

import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import CUDABUILTINS, side_by_side

COPY = """\
template <int N> __device__ void copy(float *to, const float *from, int bytes) {
  unsigned address = __cvta_generic_to_shared(to + 4 * (N % 8));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(bytes));
}
"""


def _kernel(body: str, before: str = "") -> str:
    head = "__global__ void kernel(const float *in, int n) {\n__shared__ __align__(16) float tile[4096];\n"
    return f'{COPY}{before}{head}int t = threadIdx.x;\n{body}asm volatile("cp.async.wait_all;");\n}}\n'


def long_kernel(count: int) -> str:
    step = "if (t < n + {0}) copy<0>(tile + 4 * t, in + 4 * t + {0} * 512, max(0, min(16, 4 * (n - {0}))));\n"
    return _kernel("".join(map(step.format, range(count))))


def many_instantiations(count: int) -> str:
    return _kernel("".join(f"copy<{index}>(tile + 4 * t, in, 16);\n" for index in range(count)))


def deep_wrappers(count: int) -> str:
    """Each wrapper calls the one before it twice."""
    chain = "__device__ void w0(float *to, const float *from) { copy<0>(to, from, 16); }\n"
    for index in range(1, count + 1):
        calls = f"w{index - 1}(to, from); w{index - 1}(to, from + 4);"
        chain += f"__device__ void w{index}(float *to, const float *from) {{ {calls} }}\n"
    return _kernel(f"w{count}(tile + 4 * t, in);\n", chain)


def compare(write: Callable[[int], str], count: int, folder: Path) -> bool:
    paths = [folder / f"{size}.cu" for size in (count, 10 * count)]
    for path in paths:
        path.write_text(write(int(path.stem)))
    commands = ([CUDABUILTINS, "check", "--no-cache", path] for path in paths)
    small, large = side_by_side(*commands, rounds=3, statuses=(0, 3))  # Deep wrappers run into a cap.
    time, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
    print(
        f"{write.__name__:22}{count:6}: {small.seconds:5.2f} s {small.megabytes:4.0f} MB; ten times that: "
        f"{large.seconds:5.2f} s {large.megabytes:4.0f} MB; time x{time:.1f}, memory x{memory:.1f}"
    )
    return time <= 11 and memory <= 11


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        work = ((long_kernel, 500), (many_instantiations, 300), (deep_wrappers, 50))
        results = [compare(write, count, Path(scratch)) for write, count in work]
    sys.exit(not all(results))
