"""What `emit` says that each library function becomes, against nvcc's PTX; and that each has a page."""

import re

import library_calls
import oracles
import pytest

import cudabuiltins
from cudabuiltins.codegen.selection import canonical
from cudabuiltins.isa import library
from cudabuiltins.isa.forms import OPCODE
from cudabuiltins.report.explain.library_pages import NAMES

#: `cuda::ptx` does not have these yet, and only Clang's headers have the last three.
NOT_IN_TOOLKIT = {
    *(
        library.PTX + name
        for name in ("cp_async", "cp_async_commit_group", "cp_async_wait_group", "cp_async_wait_all")
    ),
    library.PTX + "fence_proxy_async_generic",
    *library.SIZED_COPIES,
}
#: `emit` leaves out the overloads of these that take a phase type.
PARTLY_OMITTED = {
    f"{library.PTX}mbarrier_{how}_wait{on}" for how in ("test", "try") for on in ("", "_parity")
}


def instructions(ptx):
    """Each asynchronous opcode, with its size or its count if it has one. Waits past 1 are only told of."""
    found = set()
    for opcode, operands in re.findall(r"(?<![\w.])([a-z][\w.:]+)([^;\n]*);", re.sub(r"//.*", "", ptx)):
        if OPCODE.match(opcode):
            number = re.search(r"\], (\d+)" if "shared.global" in opcode else r"^ (\d+)$", operands)
            found.add((canonical(opcode), number and int(number[1])))
    return found


def by_function(path, arch, tmp_path, **options):
    """For each function, the instructions of nvcc and of `emit`; and the opcode of each that is omitted."""
    out = tmp_path / "out.ptx"
    oracles.succeed(
        "nvcc", "-ptx", f"-arch={arch}", "-std=c++17", "-rdc=true", "-w", "-DNDEBUG", "-o", out, path
    )
    parts = re.split(r"(?m)^(?=\.(?:visible|weak|func|extern))", out.read_text())
    theirs = {name[1]: part for part in parts if (name := re.match(r".* (f\d+)\(", part))}
    emitted = cudabuiltins.emit(path, arch=arch, **options)
    lines = path.read_text().splitlines()
    refused = [*(each for each in emitted.findings if each.severity == "error"), *emitted.unanalysed]
    assert not refused, "\n".join(f"{lines[each.line - 1]}: {each}" for each in refused)
    ours = {
        kernel.name: "\n".join(step.ptx or step.text for step in kernel.steps) for kernel in emitted.kernels
    }
    omitted = {site.function: site.instruction for site in emitted.sites if site.function not in ours}
    return {name: (instructions(theirs[name]), ours.get(name, "")) for name in theirs}, omitted


@pytest.mark.parametrize("headers", ["prelude", "toolkit"])
@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_functions_that_choose(arch, headers, write, tmp_path):
    calls = library_calls.OLDER + (library_calls.NEWER if arch == "sm_90" else [])
    path = write(library_calls.kernels(calls), head="")
    include = [oracles.toolkit() / "include/cccl"] if headers == "toolkit" else []
    results, omitted = by_function(path, arch, tmp_path, include=include)
    assert not omitted
    wrong = []
    for at, call in enumerate(calls):
        theirs, text = results[f"f{at}"]
        ours = instructions(text)
        if "which is not shown" in text:
            theirs = {each for each in theirs if (each[1] or 0) < 2}
        if "make_pipeline" in call:  # The destructor has no place in the code at which to show it.
            theirs -= instructions("mbarrier.inval.shared.b64 [a];")
        if "state outside shared memory" in text:
            theirs -= instructions("cp.async.wait_all;")
        if ours != theirs:
            wrong.append(f"{call}: only nvcc {theirs - ours}; only we {ours - theirs}")
    assert not wrong, "\n".join(wrong)


def test_functions_of_cuda_ptx(write, tmp_path):
    overloads = list(library_calls.ptx_functions())
    lines = (
        f'extern "C" __device__ {text.replace("NAME", f"f{at}")}\n' for at, (_, text) in enumerate(overloads)
    )
    path = write(
        "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n#include <cuda/ptx>\n" + "".join(lines), head=""
    )
    results, omitted = by_function(path, "sm_107a", tmp_path)
    assert {overloads[int(function[1:])][0] for function in omitted} == PARTLY_OMITTED
    assert all("phase_type::" in instruction for instruction in omitted.values())
    wrong = []
    for at, (_, text) in enumerate(overloads):
        theirs, shown = results[f"f{at}"]
        if theirs != instructions(f"{omitted[f'f{at}']};" if f"f{at}" in omitted else shown):
            wrong.append(text)
    assert not wrong, "\n".join(wrong[:20])
    in_catalog = {name for name in library.operation_names() if name.startswith(library.PTX)}
    assert {name for name, _ in overloads} == in_catalog - NOT_IN_TOOLKIT


def test_every_other_function_is_called():
    text = " ".join(library_calls.OLDER + library_calls.NEWER)
    others = (name for name in NAMES if not name.startswith(library.PTX) and name not in NOT_IN_TOOLKIT)
    assert [name for name in others if not re.search(rf"\b{name.rpartition('::')[2]}[(<]", text)] == []


@pytest.mark.parametrize("arch", [None, "sm_75", "sm_90"])
def test_every_function_has_a_page(arch):
    for name in NAMES:
        page = str(cudabuiltins.explain(name, arch=arch))
        assert all(part in page for part in (name, "What decides that", "What completes it")), name
        assert re.search(r"Becomes|It becomes|It is one|lacks it", page), name
