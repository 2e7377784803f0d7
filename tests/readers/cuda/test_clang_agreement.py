"""Our verdicts and our `--abi clang` IR, against Clang 22 on generated calls."""

import random
import re

import oracles
import pytest
from generated_calls import HEAD, generate

import cudabuiltins

CASES = 150
FIRST = HEAD.count("\n") + 1
TARGETS = [("sm_80", "7.0"), ("sm_86", "7.4"), ("sm_90a", "8.0"), ("sm_120", "8.7")]
TARGETS += [("sm_75", "7.0"), ("sm_70", "6.5"), ("sm_52", "6.0")]
RUNS = [(".cu", *target) for target in TARGETS] + [(".c", *target) for target in TARGETS[::2]]

#: The rules for what Clang lets through.
BEYOND_CLANG = {"oversized-src-size", "negative-src-size", "barrier-count-out-of-range", "barrier-not-shared"}
INVALID_IR = "invalid-src-size-type"
KEY_WORDS = re.compile(
    r"too \w+ arguments to function call, expected .*have \d+|cannot initialize a parameter"
    r"|argument to '\w+' must be a constant integer|reference to __device__ function '\w+' in .* function"
    r"|'\w+' needs target feature|use of undeclared identifier '\w+'|call to undeclared function '\w+'"
    r"|changes address space of pointer|incompatible \w+ \w+|to parameter of incompatible type"
    r"|cannot pass expression of type 'void'"
)


def save(path, cases, skipped=()):
    path.write_text(HEAD + "".join("\n" if at in skipped else f"{case.text}\n" for at, case in cases.items()))


def clang_verdicts(path, cases, **target):
    """Each line's first error, and the IR of the rest. One stage's errors hide the next one's."""
    errors = {}
    stages = [(["-fsyntax-only"], False), (["-fsyntax-only"], True)][: 1 if path.suffix == ".c" else 2]
    generating = ["-emit-llvm", "-o", "-", "-disable-llvm-verifier", "-debug-info-kind=line-tables-only"]
    for flags, host in [*stages, (generating, False)]:
        while True:
            save(path, cases, errors)
            result = oracles.clang(path, *flags, host=host, **target)
            found = re.findall(r":(\d+):\d+: error: (.*)", result.stderr)
            if not found:
                break
            errors |= {int(line): message for line, message in reversed(found)}
    assert result.returncode == 0, result.stderr
    return errors, result.stdout


def parts(call):
    """The result type and the intrinsic, and each operand's type and value."""
    head, operands = re.search(r"call (?:noundef )?(\S+ @llvm\.nvvm\.[\w.]+)\((.*)\)", call).groups()
    pattern = r"(ptr(?: addrspace\(\d\))?|i\d+|double) (?:noundef )?([^,]+)"
    return head, re.findall(pattern, operands)


def calls_by_line(module):
    lines = dict(re.findall(r"^(!\d+) = !DILocation\(line: (\d+)", module, re.MULTILINE))
    calls = re.findall(r"(call .*@llvm\.nvvm\..*), !dbg (!\d+)", module)
    return {int(lines[place]): call for call, place in calls}


@pytest.mark.parametrize(("suffix", "arch", "ptx"), RUNS)
def test_verdicts_and_ir(suffix, arch, ptx, tmp_path):
    rng = random.Random(f"{suffix} {arch} {ptx}")
    cases = {FIRST + index: generate(rng, index, suffix == ".c") for index in range(CASES)}
    path = tmp_path / f"calls{suffix}"
    errors, module = clang_verdicts(path, cases, arch=arch, ptx=ptx)
    theirs = calls_by_line(module)
    assert 10 < len(errors) < CASES - 10
    save(path, cases)
    emitted = cudabuiltins.emit(path, abi="clang", arch=arch, ptx=ptx)
    assert emitted.unanalysed == ()
    assert {site.line for site in emitted.sites} == set(cases)

    disagreements = [
        f"{case.text}: {problem}"
        for line, case in cases.items()
        if (problem := disagreement(emitted, line, case, errors.get(line), theirs.get(line)))
    ]
    assert not disagreements, "\n".join(disagreements[:10])


def disagreement(emitted, line, case, error, their_call):
    found = [each for each in emitted.findings if each.line == line and each.severity == "error"]
    said = [each.message for each in found]
    if error:
        words = KEY_WORDS.search(error)[0]
        return None if any(words in message for message in said) else f"Clang: {error}; we: {said}"
    if {each.rule for each in found} - BEYOND_CLANG != ({INVALID_IR} if case.invalid_src_size else set()):
        return f"Clang accepts it; we: {said}"
    if found or not their_call:
        return None
    [our_call] = {site.llvm for site in emitted.sites if site.line == line and site.llvm}
    return None if same_call(our_call, their_call) else f"Clang: {their_call}; we: {our_call}"


def same_call(ours, theirs):
    """We may fold a value that Clang leaves to its optimiser, but never the other way round."""
    (head, operands), (their_head, their_operands) = parts(ours), parts(theirs)
    return head == their_head and all(
        kind == their_kind and (value == their_value or "%" in their_value or "cast" in their_value)
        for (kind, value), (their_kind, their_value) in zip(operands, their_operands, strict=True)
    )
