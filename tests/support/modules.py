"""Reads a module of PTX, LLVM IR or MLIR in this process, which is quick and shows each Site's values."""

import margins

from cudabuiltins.isa.targets import Target
from cudabuiltins.model.source import Source
from cudabuiltins.readers.languages import module_reader
from cudabuiltins.rules.engine import Verdict


def read(text, suffix):
    return module_reader(Source(f"module{suffix}", text.encode())).read()


def verdicts(text, suffix):
    """The findings and the gaps, in the form of `margins.expected`."""
    reading = read(text, suffix)
    assert reading.sites or reading.gaps
    found = [(each.line, str(each.severity), each.rule) for each in Verdict(reading, Target()).findings]
    return sorted(found + [(gap.span.line, "unanalysed", "") for gap in reading.gaps])


def verify(text, suffix):
    assert verdicts(text, suffix) == margins.expected(text)


def restricted_roles(text, suffix):
    """The operands of the first copy that depend on something that an opaque guard depends on too."""
    copy = next(site for site in read(text, suffix).sites if site.size)
    hidden = [atom for guard in copy.guards for atom in guard.atoms if atom.op == "opaque"]
    sources = {source for atom in hidden for source in atom.args}
    return {str(operand.role) for operand in copy.operands if sources & operand.value.expr.atoms}
