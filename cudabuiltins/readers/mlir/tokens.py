"""The patterns of MLIR's smallest parts."""

import re

VALUE = r"%[\w$.-]+(?:#\d+)?"
USE = re.compile(VALUE, re.ASCII)
#: The names of an op's results, with the `=` after them.
RESULTS = r"%[\w$.-]++(?::\d++)?(?:\s*+,\s*+%[\w$.-]++(?::\d++)?)*+\s*+="
OP_NAME = r'"?[a-z_]\w*+\.[\w.]*\w"?'
BRACKET = re.compile(r"[(\[{}\])]")
PARTNERS = {")": "(", "]": "[", "}": "{"}
