"""Every error that `check` reports in a generated kernel happens when that kernel runs.

The exception is an operand that is wrong for every thread, in code that the launch never reaches.
"""

import numpy as np
import oracles
import pytest
from generated_kernels import HEAD, generate

import cudabuiltins

#: `run` names an address that has left its array by where it lands, and reads a size as unsigned.
SAME_FAULT = [
    {"oversized-src-size", "negative-src-size"},
    {"buffer-overrun", "wrong-memory-space"},
    {"misaligned-address"},
]


@pytest.mark.parametrize("seed", range(2))
def test_run_confirms_each_error(seed, tmp_path):
    kernels = list(generate(seed, 250))
    source, module = tmp_path / "kernels.cu", tmp_path / "kernels.ptx"
    source.write_text(HEAD + "".join(kernel.text for kernel in kernels))
    report = cudabuiltins.check(source, arch="sm_80")
    assert not report.unanalysed
    first_line = HEAD.count("\n") + 1
    errors = [(kernels[each.line - first_line], each) for each in report.findings if each.severity == "error"]
    assert len(errors) > 15 and len({error.rule for _, error in errors}) >= 3
    unconfirmed, never_run = [], []
    oracles.succeed("nvcc", "-ptx", "-arch=sm_80", "-w", "-o", module, source)
    header, *entries = module.read_text().split(".visible .entry ")
    for kernel, error in errors:
        module.write_text(
            f"{header}.visible .entry {next(e for e in entries if e.startswith(kernel.name + '('))}"
        )
        run = cudabuiltins.run(module, block=kernel.threads, args=[np.zeros(64, np.uint8)])
        if any({error.rule, found.rule} <= same for found in run.findings for same in SAME_FAULT):
            continue
        # An operand that is wrong for every thread needs no witness, so it may stand in dead code.
        is_dead = not next(iter(run.buffers.values()))[63] and " for thread " not in error.message
        (never_run if is_dead else unconfirmed).append(f"{error.message}: {kernel.text}")
    assert not unconfirmed, "\n".join(unconfirmed)
    assert len(never_run) <= len(errors) // 15, "\n".join(never_run)
