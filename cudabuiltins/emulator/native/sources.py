"""The files that the engine is built from. Its name holds their digest, so a stale binary is never loaded."""

import hashlib
from pathlib import Path

FOLDER = Path(__file__).parent
OPERATIONS = FOLDER.parent / "operations.py"
PACKAGES = ("core", "checks")


def compiled_modules() -> list[Path]:
    return [path for name in PACKAGES for path in sorted((FOLDER.parent / name).glob("[a-z]*.py"))]


def engine_name() -> str:
    own = (FOLDER / name for name in ("lanes.h", "lanes.pxd", "joining.py", "building.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in (*compiled_modules(), OPERATIONS, *own)))
    return f"engine_{digest.hexdigest()[:16]}"
