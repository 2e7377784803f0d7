"""Starts the command. `check` has a worker load while the command line's own modules do."""

import gc
import sys
from contextlib import ExitStack


def main() -> int:
    with ExitStack() as stack:
        if sys.argv[1:2] == ["check"]:
            from cudabuiltins.workers.process import spare_process

            stack.enter_context(spare_process())
        from cudabuiltins.cli import main as command

        status = command.main()
    gc.freeze()  # Python would otherwise search all its objects for garbage as it ends.
    return status


if __name__ == "__main__":
    sys.exit(main())
