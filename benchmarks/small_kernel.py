"""A whole `check` of a small kernel, against Clang's syntax check of it with the CUDA headers."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import CUDABUILTINS, ROOT, clang_flags, side_by_side


def main() -> int:
    kernel = ROOT / "fixtures/demo/tile.cu"
    with TemporaryDirectory() as scratch:
        ours, clang = side_by_side(
            [CUDABUILTINS, "check", "--no-cache", "--arch", "sm_80", kernel],
            ["clang-22", *clang_flags(Path(scratch)), "-fsyntax-only", kernel],
            rounds=21,
        )
    for name, cost in (("cudabuiltins check", ours), ("clang-22 -fsyntax-only", clang)):
        print(f"{name:24}{cost.seconds * 1000:6.0f} ms{cost.megabytes:6.0f} MB")
    ratio = ours.seconds / clang.seconds
    print(f"time ratio {ratio:.2f} (target: at most 1); memory target: under 200 MB")
    return 0 if ratio <= 1 and ours.megabytes < 200 else 1


if __name__ == "__main__":
    sys.exit(main())
