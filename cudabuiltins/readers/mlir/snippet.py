"""One op with no module around it, as typed after `explain`."""

import re

from cudabuiltins.model.errors import Error
from cudabuiltins.model.site import Site
from cudabuiltins.model.source import Source
from cudabuiltins.readers.common.snippet import FILE
from cudabuiltins.readers.mlir.reader import MlirReader
from cudabuiltins.readers.mlir.tokens import RESULTS, USE

OP = re.compile(rf'(?:{RESULTS}\s*)?"?(?P<name>nv(?:vm|gpu)\.[\w.]+)')


class NoSite(Error):
    """The op cannot be read by itself. The message says why, if that is known."""


def site_of_op(op: re.Match[str]) -> Site:
    names = dict.fromkeys(name.partition("#")[0] for name in USE.findall(op.string, op.end()))
    text = f"func.func @pasted({', '.join(f'{name}: index' for name in names)}) {{\n{op.string}\n}}\n"
    try:
        reading = MlirReader(Source(FILE, text.encode(), is_saved=False)).read()
    except Error as error:
        raise NoSite(str(error).rpartition("not valid MLIR: ")[2]) from None
    if not reading.sites:
        raise NoSite("".join(gap.reason for gap in reading.gaps))
    return reading.sites[0]
