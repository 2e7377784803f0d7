"""Executes simple PTX on numbers, and lists each asynchronous instruction with its operands' values."""

import operator
import re

from cudabuiltins.codegen.selection import canonical
from cudabuiltins.isa.forms import OPCODE

_STATE = 77
_BINARY = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "shl": operator.lshift}
_BINARY |= {"shr": operator.rshift, "and": operator.and_, "or": operator.or_, "xor": operator.xor}
_TESTS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def functions(ptx):
    """The statements of each function, by its name."""
    code = re.sub(r"//.*|\.loc.*|\.pragma.*", "", ptx)
    bodies = re.findall(
        r"(?ms)^\.visible \.func (?:\(.*?\) )?(\w+)\(.*?^\{$(.*?)^\s*ret;\s*(?:\$\S+\s*)*^\}|\Z", code + "\n"
    )
    return {
        name: re.findall(r"[\w$]+:(?![:\w])|[@a-z][^;]*;", re.sub(r"\.reg[^;]*;", "", body))
        for name, body in bodies
        if name
    }


def trace(statements, arguments):
    """Each wait says no the first time and yes the second, so a loop around it shows as two tries."""
    values, events, at = {}, [], 0

    def value(text):
        if param := re.search(r"_param_(\d+)", text):
            return arguments[int(param[1])]
        terms = text.strip("[]{} ").split("+")
        return sum(int(term, 0) if re.match(r"-?\d", term) else values[term] for term in terms)

    while at < len(statements):
        negated, guard, opcode, rest = re.match(
            r"(?s)(?:@(!?)(\S+)\s+)?([^\s;]+)\s*([^;]*)", statements[at]
        ).groups()
        operands = [each.strip() for each in rest.split(",") if each.strip()]
        name, *words = opcode.split(".")
        at += 1
        if opcode.endswith(":") or (guard and bool(values[guard]) == bool(negated)):
            continue
        if name == "ret":
            break
        if name == "bra":
            at = statements.index(f"{operands[0]}:")
        elif OPCODE.match(opcode):
            has_result = re.match(r"mbarrier\.(arrive|\w+_wait|pending)", opcode)
            events.append(_event(opcode, [value(each) for each in operands[bool(has_result) :]]))
            if has_result:
                values[operands[0]] = events.count(events[-1]) > 1 if "_wait" in opcode else _STATE
        elif name != "st":
            values[operands[0]] = _computed(name, words, [value(each) for each in operands[1:]])
    return events


def _event(opcode, operands):
    """An arrival's count of 1 is the default."""
    is_plain_arrival = re.match(r"mbarrier\.arrive(_drop)?\.(?!expect|noComplete)", opcode)
    return sorted(canonical(opcode)), operands[:1] if is_plain_arrival and operands[1:] == [1] else operands


def _computed(name, words, inputs):
    if name in ("ld", "mov", "cvt", "cvta"):
        return inputs[0]
    if name == "setp":
        return _TESTS[words[0]](*inputs)
    if name == "mad":
        return inputs[0] * inputs[1] + inputs[2]
    if name == "selp":
        return inputs[0] if inputs[2] else inputs[1]
    return not inputs[0] if name == "not" else _BINARY[name](*inputs)
