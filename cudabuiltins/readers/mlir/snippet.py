"""One op with no module around it, as typed after `explain`."""

import re

from cudabuiltins.model.errors import Error
from cudabuiltins.model.site import Site
from cudabuiltins.model.source import Source
from cudabuiltins.readers.common.snippet import FILE
from cudabuiltins.readers.mlir.reader import MlirReader
from cudabuiltins.readers.mlir.tokens import RESULTS, USE

OP = re.compile(rf'(?:{RESULTS}\s*)?"?(?P<name>nv(?:vm|gpu)\.[\w.]+)')


def site_of_op(op: re.Match[str]) -> Site | str:
    """The op's Site, or else why it has none."""
    names = dict.fromkeys(name.partition("#")[0] for name in USE.findall(op.string, op.end()))
    text = f"func.func @pasted({', '.join(f'{name}: index' for name in names)}) {{\n{op.string}\n}}\n"
    try:
        reading = MlirReader(Source(FILE, text.encode(), is_saved=False)).read()
    except Error as error:
        return str(error).rpartition("not valid MLIR: ")[2]
    return reading.sites[0] if reading.sites else "".join(gap.reason for gap in reading.gaps)
