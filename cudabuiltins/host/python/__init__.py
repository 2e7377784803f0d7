"""Lets an unchanged Python program use Triton and `torch.cuda`. The emulator runs in its process."""

import os
import sys


def environment_for_python() -> dict[str, str]:
    """With it, each Python that the program starts loads `startup/sitecustomize.py`."""
    startup = os.path.join(os.path.dirname(__file__), "startup")
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, (startup, os.environ.get("PYTHONPATH")))),
        "CUDABUILTINS_PYTHON": os.pathsep.join([sys.implementation.cache_tag, *_packages()]),
    }


def _packages() -> list[str]:
    home = os.path.abspath(os.path.join(__file__, *[os.pardir] * 4))
    return [*(entry for entry in sys.path if "-packages" in entry), home]
