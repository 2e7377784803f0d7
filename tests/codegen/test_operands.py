"""What `emit` makes of each operand, against the real compilers. Both sides' PTX is run on numbers."""

import random
import re
from math import prod

import oracles
import pytest
from generated_ops import NVGPU, NVVM, nvgpu_op, nvvm_op
from ptx_trace import functions, trace

import cudabuiltins
from cudabuiltins.isa.builtins import BUILTINS

TARGET = {"arch": "sm_100a", "ptx": "8.8"}
CASES = 1200
DYNAMIC_OFFSET, DYNAMIC_STRIDE = 32, 800


def split_file(cases):
    """The op of case n is on line 5n + 2."""
    return "// -----\n".join(case.function(f"f{at}") for at, case in enumerate(cases))


def numbers(rng, names):
    """A value of its own for each name."""
    values = dict(zip(names, rng.sample(range(16, 4096, 16), len(names)), strict=True))
    return values | {name: rng.randrange(2) for name in ("predicate", "parity") if name in values}


def our_traces(path, **options):
    """For each function, what gives its trace from the values of its parameters' names."""
    module = cudabuiltins.emit(path, abi="clang", **options).text
    code = functions(cudabuiltins.emit(path, to="ptx", abi="clang", **options).text)
    return tracers(code, re.findall(r"define void @(\w+)\((.*)", module))


def tracers(code, signatures):
    def tracer(name, params):
        return lambda values: trace(code[name], [values[each] for each in re.findall(r"%(\w+)", params)])

    return {name: tracer(name, params) for name, params in signatures}


def with_descriptors(case, values):
    """The arguments as MLIR passes them. What we call each dynamic part is added to `values`."""
    for name, kind in case.arguments.items():
        if name == "map_size":
            continue
        if not kind.startswith(("memref", "!nvgpu.mbarrier.group")):
            yield values[name]
            continue
        shape = [int(length) for length in re.findall(r"(\d+)x", kind)] or [8]
        stated = re.search(r"strided<\[(.*)\], offset: (.*?)>", kind)
        strides = (
            stated[1].replace("?", str(DYNAMIC_STRIDE)).split(",")
            if stated
            else [prod(shape[at + 1 :]) for at in range(len(shape))]
        )
        yield from (
            0,
            values[name],
            int(stated[2].replace("?", str(DYNAMIC_OFFSET))) if stated else 0,
            *shape,
            *map(int, strides),
        )
        size = int(re.search(r"x[fi](\d+)|$", kind)[1] or 64) // 8
        values |= {f"{name}_offset": DYNAMIC_OFFSET * size, f"{name}_pitch": DYNAMIC_STRIDE * size}


@pytest.mark.parametrize(("generate", "ops"), [(nvvm_op, NVVM), (nvgpu_op, NVGPU)], ids=["nvvm", "nvgpu"])
def test_ops(generate, ops, tmp_path):
    rng = random.Random(generate.__name__)
    weighted = [op for op in ops for _ in range(1 + len(op.syntax) // 25 + len(op.attributes) // 10)]
    cases = [
        generate(rng, weighted[at % len(weighted)]) for at in range(CASES if ops is NVVM else CASES // 4)
    ]
    path = tmp_path / "ops.mlir"
    path.write_text(split_file(cases))
    errors = oracles.run("mlir-opt-22", "--split-input-file", path).stderr
    theirs = {int(line): message for line, message in re.findall(r"ops.mlir:(\d+):\d+: error: (.*)", errors)}
    report = cudabuiltins.check(path)
    assert report.unanalysed == ()
    ours = {each.line: each.message for each in report.findings}
    wrong = [
        f"{cases[line // 5].op}: {theirs.get(line)}; we: {ours.get(line)}"
        for line in ours.keys() ^ theirs.keys()
    ]
    assert not wrong, "\n".join(wrong[:20])

    sound = [case for at, case in enumerate(cases) if 5 * at + 2 not in theirs]
    assert {re.search(r"nv[\w.]+", case.op)[0] for case in sound} == {op.name for op in ops}
    assert len(sound) < len(cases)
    path.write_text(split_file(sound).replace("// -----", ""))
    upstream = functions(cudabuiltins.emit(path, to="ptx", whole=True, **TARGET).text)
    ours, generic, printed = (
        our_traces(path, **TARGET),
        our_traces(as_generic(path), **TARGET),
        printed_traces(path),
    )
    for at, case in enumerate(sound):
        values = numbers(rng, list(case.arguments))
        expected = trace(upstream[f"f{at}"], list(with_descriptors(case, values)))
        assert expected or values["predicate"] == 0
        assert ours[f"f{at}"](values) == printed[f"f{at}"](values) == expected, case.op
        assert generic[f"f{at}"](numbered(case, values)) == expected, case.op


def as_generic(path):
    generic = path.with_name("generic.mlir")
    text = oracles.succeed("mlir-opt-22", "--mlir-print-op-generic", path)
    # MLIR numbers the arguments through the whole module, and each function's are to start at 0.
    for body in re.findall(r"(?s)\^bb0\(.*?func\.return", text):
        first = int(re.search(r"%arg(\d+)", body)[1])
        text = text.replace(
            body, re.sub(r"%arg(\d+)", lambda name, first=first: f"%arg{int(name[1]) - first}_", body)
        )
    generic.write_text(text)
    return generic


def numbered(case, values):
    """The values under the names that `as_generic` gives them."""
    names = [name for name in case.arguments if name != "map_size"]
    parts = ("", "_offset", "_pitch")
    return {f"arg{at}_{part}": values.get(name + part) for at, name in enumerate(names) for part in parts}


def printed_traces(path):
    """The same for our `--to nvvm`, as the real tools compile it."""
    printed = path.with_name("printed.mlir")
    printed.write_text(cudabuiltins.emit(path, to="nvvm", **TARGET).text)
    code = functions(cudabuiltins.emit(printed, to="ptx", whole=True, **TARGET).text)
    return tracers(code, re.findall(r"llvm\.func @(\w+)\((.*)", printed.read_text()))


def test_builtins(tmp_path):
    rng = random.Random("builtins")
    lines, cases = [], []
    for at, builtin in enumerate(list(BUILTINS.values()) * 6):
        params = [param for param in builtin.params if not param.optional or rng.random() < 0.7]
        literal = {
            param.role: str(rng.randint(1, 4))
            for param in params
            if param.immediate or (not param.space and rng.random() < 0.4)
        }
        declared = [param for param in params if param.role not in literal]
        rng.shuffle(declared)
        call = f"{builtin.name}({', '.join(literal.get(param.role, param.role) for param in params)})"
        guard = rng.choice(("", "", "if (taken) "))
        listed = ", ".join(
            [*(f"{param.c_type} {param.role}" for param in declared), "bool taken", "volatile long *out"]
        )
        statement = guard + ("" if builtin.returns == "void" else "*out = ") + call
        lines.append(f'extern "C" __attribute__((device)) void f{at}({listed}) {{ {statement}; }}')
        cases.append([*(param.role.value for param in declared), "taken", "out"])
    path = tmp_path / "calls.cu"
    path.write_text("typedef long int64_t;\n" + "\n".join(lines))
    compiled = oracles.clang(path, "-S", "-O2", "-o", "-", arch="sm_90", ptx="8.0")
    assert compiled.returncode == 0, compiled.stderr
    upstream, traces = functions(compiled.stdout), our_traces(path, arch="sm_90", ptx="8.0")
    for at, names in enumerate(cases):
        for taken in (1, 0):
            values = numbers(rng, names) | {"taken": taken}
            expected = trace(upstream[f"f{at}"], list(values.values()))
            assert expected or not taken
            assert traces[f"f{at}"](values) == expected, lines[at]
