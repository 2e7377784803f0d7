"""What `run` tells the processes of a program. It is a file in a folder that lasts as long as the run."""

import os
import pickle
from pathlib import Path
from typing import NamedTuple

from cudabuiltins.isa.targets import Arch

FOLDER_VARIABLE = "CUDABUILTINS_SESSION"
USUAL_ARCH = Arch(80)
_NAME = "session"


class Session(NamedTuple):
    folder: str
    #: The file whose settings apply, with its whole path.
    main: str
    #: With None, it is the target of the program's build.
    arch: Arch | None
    only: tuple[str, ...]
    select: tuple[str, ...]
    ignore: tuple[str, ...]
    jobs: int | None
    max_instructions: int | None
    seed: int
    timeline: bool
    scenes: bool
    all_configs: bool

    def save(self) -> None:
        Path(self.folder, _NAME).write_bytes(pickle.dumps(self))

    @classmethod
    def current(cls) -> "Session | None":
        """That of the run which started this process, if one did."""
        return cls.load(os.environ[FOLDER_VARIABLE]) if FOLDER_VARIABLE in os.environ else None

    @staticmethod
    def load(folder: str) -> "Session":
        session: Session = pickle.loads(Path(folder, _NAME).read_bytes())
        return session
