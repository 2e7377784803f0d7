"""Starts the command. `check` has a worker load while the command line's own modules do."""

import sys
from contextlib import nullcontext

from cudabuiltins.workers.process import spare_process


def main() -> int:
    with spare_process() if sys.argv[1:2] == ["check"] else nullcontext():
        from cudabuiltins.cli import main as command

        return command.main()


if __name__ == "__main__":
    sys.exit(main())
