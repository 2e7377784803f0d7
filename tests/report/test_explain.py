import io
import random
import re

import oracles
import pytest
from generated_instructions import sound, written
from rich.console import Console

import cudabuiltins
from cudabuiltins.isa.builtins import BUILTINS
from cudabuiltins.isa.mlir_ops import MLIR_OPS
from cudabuiltins.isa.targets import ARCHES
from cudabuiltins.report.explain.concepts import CONCEPTS
from cudabuiltins.report.explain.library_pages import NAMES
from cudabuiltins.rules.base import all_rules


def page(topic):
    text = str(cudabuiltins.explain(topic))
    assert max(map(len, text.splitlines())) <= 80
    return text


@pytest.mark.parametrize("builtin", BUILTINS.values(), ids=BUILTINS)
def test_builtin_and_its_intrinsic(builtin):
    for topic in (builtin.name, builtin.intrinsic):
        for part in (
            builtin.name,
            builtin.intrinsic,
            builtin.instruction,
            f"sm_{builtin.requires.sm}",
            f"PTX {builtin.requires.ptx}",
        ):
            assert part in "".join(page(topic).split("\n                   "))


@pytest.mark.parametrize("rule", all_rules())
def test_rule(rule):
    assert all(part in page(rule) for part in (rule, "Wrong", "Right"))


def test_index_lists_every_topic():
    index = page(None)
    assert all(name in index for name in (*BUILTINS, *all_rules()))


@pytest.mark.parametrize(
    ("third", "caption"),
    [
        ("", "implicit `src_size` is 16: 16 bytes copied, 0 zero-filled"),
        (", (int)(3 * sizeof(float))", "explicit `src_size` is 12: 12 bytes copied, 4 zero-filled"),
        (", static_cast<int>(1 << 3)", "8 bytes copied, 8 zero-filled"),
        (", min(16, n)", "`src_size` is `min(16, n)`"),
    ],
)
def test_call_shows_its_bytes(third, caption):
    assert caption in page(f"__nvvm_cp_async_cg_shared_global_16(&tile[i], (const float *)in + 4{third})")


@pytest.mark.parametrize(
    ("call", "rule"),
    [
        ("__nvvm_cp_async_ca_shared_global_4(d, s, 4, 4)", "too-many-arguments"),
        ("__nvvm_cp_async_ca_shared_global_4(d, s, 5)", "oversized-src-size"),
        ("__nvvm_cp_async_ca_shared_global_4(d, s, 2.0)", "invalid-src-size-type"),
        ("__nvvm_cp_async_cg_shared_global_4(d, s)", "unknown-builtin"),
        ("__nvvm_cp_async_wait_group(1 - 2)", "negative-wait-count"),
    ],
)
def test_faulty_call(call, rule):
    assert [finding.rule for finding in cudabuiltins.explain(call).findings] == [rule]
    assert f"[{rule}]" in page(call)


@pytest.mark.parametrize(
    ("topic", "hint"),
    [
        ("__nvvm_cp_async_wait_grup", "`__nvvm_cp_async_wait_group`"),
        ("oversize-src-size", "`oversized-src-size`"),
        ("zerofil", "`zero-fill`"),
        ("src_sise", "`src_size`"),
        ("memcpy_asinc", "`cuda::memcpy_async`"),
        ("sm_81", "unknown architecture"),
        ("zzz", "lists the topics"),
        ("__nvvm_cp_async_wait_group(1 +)", "cannot read"),
        ("__nvvm_cp_async_wait_group(" + "(" * 5000, "limit"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_topic(topic, hint):
    with pytest.raises(cudabuiltins.Error, match=hint):
        cudabuiltins.explain(topic)


G = "!nvgpu.mbarrier.group<memorySpace = 3, num_barriers = 4>"
TYPED = [
    ("__nvvm_cp_async_wait_group(n)", "must be a constant", []),
    ("__pipeline_memcpy_async(&tile[t], &in[t], 16, 4);", "12 bytes copied, 4 zero-filled", []),
    ("__pipeline_memcpy_async(d, s, n)", "if the size is 8", []),
    ("__pipeline_memcpy_async(d, s, 12)", "4, 8 or 16", ["invalid-copy-size"]),
    ("__pipeline_wait_prior(20)", "cp.async.wait_group 8;", []),
    ("cuda::memcpy_async((half *)d, (const half *)s, n, pipe)", "an alignment of only 2", []),
    ("cuda::memcpy_async(block, d, s, cuda::aligned_size_t<16>(n), bar)", "from sm_90 on", []),
    ("cuda::memcpy_async(d, s, cuda::aligned_size_t<16>(24), bar)", "multiple of 16", ["invalid-bulk-size"]),
    (
        "cg::memcpy_async(block, (float *)d, (float *)s, 128)",
        "cp.async.ca.shared.global [%d], [%s], 4, 4;",
        [],
    ),
    ("cg::wait_prior<2>(block)", "cp.async.wait_group 2;", []),
    ("auto token = bar.arrive();", "mbarrier.arrive.shared.b64", []),
    ("ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, d, &map, {x, y}, &bar)", ".2d", []),
    ("cuda::ptx::cp_async_bulk(a)", "fit no overload", []),
    ("cp.async.ca.shared.global [%r1], [%rd1], 8, %p1;", "0 bytes copied, 8 zero-filled", []),
    (
        'asm volatile("cp.async.cg.shared.global " "[%0], [%1], 16, 4;\\n" :: "r"(d), "l"(s));',
        "12 zero-filled",
        [],
    ),
    ("tail call void @llvm.nvvm.cp.async.wait.group(i32 %n), !dbg !7", "constant", ["non-constant-operand"]),
    ("%s = call i64 @llvm.nvvm.mbarrier.arrive.shared(ptr addrspace(3) nonnull @bar)", "Arrives", []),
    ("declare void @llvm.nvvm.cp.async.bulk.commit.group()", "cp.async.bulk.commit_group", []),
    (
        "nvvm.cp.async.shared.global %d, %s, 8, cache = cg : !llvm.ptr<3>, !llvm.ptr<1>",
        "16",
        ["invalid-copy-size"],
    ),
    (f"nvgpu.mbarrier.try_wait.parity %b[%i], %p, %t : {G}", "until the phase is complete", []),
    ("%t = nvgpu.device_async_copy %a[%i], %b[%i], 4 : !A to !B", "op's own page", []),
]


@pytest.mark.parametrize(("text", "shown", "rules"), TYPED, ids=[text[:50] for text, _, _ in TYPED])
def test_typed_code(text, shown, rules):
    explanation = cudabuiltins.explain(text)
    assert shown in " ".join(str(explanation).replace("\u2502", "").split())
    assert [(finding.rule, finding.line) for finding in explanation.findings] == [(rule, 1) for rule in rules]


def calls_on(topic):
    """The calls in LLVM IR that a page shows, but for the `unified` form."""
    console = Console(width=1000, file=io.StringIO())
    console.print(cudabuiltins.explain(topic))
    lines = (
        line
        for line in console.file.getvalue().splitlines()
        if "unified" not in line and not re.match(r"\d+ \|", line)
    )
    return [call for line in lines for call in re.findall(r"call (?:void|i\d+) (?:@llvm|asm).*\)", line)]


def test_no_page_shows_ir_that_llvm_refuses():
    rng = random.Random(0)
    instructions = [written(*sound(rng)) for _ in range(150)]
    topics = [*BUILTINS, *NAMES, *MLIR_OPS, *instructions, *(text for text, _, _ in TYPED)]
    calls = sorted({call for topic in topics for call in calls_on(topic)})
    assert len(calls) > 100
    functions = []
    for at, call in enumerate(calls):
        params = dict.fromkeys(re.findall(r"(?:ptr addrspace\(\d+\)|ptr|i\d+) %[\w.]+", call))
        functions.append(f"define void @f{at}({', '.join(params)}) {{\n  {call}\n  ret void\n}}")
    oracles.succeed("opt-22", "-passes=verify", "-disable-output", text="\n".join(functions))


@pytest.mark.parametrize("concept", CONCEPTS, ids=lambda concept: concept.name)
def test_concept(concept):
    for name in (concept.name, *concept.aliases.split(", ")):
        assert page(name).startswith(f"{concept.name}\n"), name
    assert all(map(page, concept.see_also.split()))


def test_every_target_has_a_page():
    for arch in ARCHES:
        has, _, lacks = page(str(arch)).partition("It lacks")
        assert ("`cp.async`" in has, "`cp.async.bulk`" in lacks) == (arch.number >= 80, arch.number < 90)


@pytest.mark.parametrize(
    "topic",
    [
        "__nvvm_cp_async_wait_all",
        "cp.async",
        "llvm.nvvm.fence.proxy.async",
        "nvvm.cp.async.wait.group",
        "ptx::mbarrier_init",
    ],
)
def test_a_page_tells_whether_the_target_has_it(topic):
    assert "sm_75 lacks it" in str(cudabuiltins.explain(topic, arch="sm_75"))
    assert "sm_90 has it" in str(cudabuiltins.explain(topic, arch="sm_90"))


def test_typed_code_is_judged_for_the_target(command):
    result = command("explain", "cp.async.bulk.commit_group;", "--arch", "sm_80")
    assert (result.returncode, "unsupported-target" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("line", "call"),
    [
        ("uint64_t state = {};", "__nvvm_mbarrier_arrive_shared(bar)"),
        ("while (!{}) {{}}", "cuda::ptx::mbarrier_try_wait_parity(&bar, 0)"),
        ("{}; // all (of them)", "__pipeline_commit()"),
        ("if (f(t) < n) {};", "__nvvm_cp_async_cg_shared_global_16(dst, src, 20)"),
        ("{};", "__pipeline_memcpy_async(dst, src, 16, f(i > n))"),
        ("/* stage 0 */ {};", "pipe.producer_commit()"),
    ],
)
def test_a_call_is_found_in_its_statement(line, call):
    pasted, alone = cudabuiltins.explain(line.format(call)), cudabuiltins.explain(call)
    assert (str(pasted), pasted.findings) == (str(alone), alone.findings)


def test_a_pipeline_made_with_no_arguments_is_a_threads():
    text = page("cuda::make_pipeline()")
    assert "Becomes with a thread's pipeline" in text and "Becomes with a block's" not in text
    assert "mbarrier.init" in page("cuda::make_pipeline(block, &state, 32)")


@pytest.mark.parametrize(
    ("call", "rules"),
    [
        ("cuda::init()", ["too-few-arguments"]),
        ("cuda::init(&bar)", ["too-few-arguments"]),
        ("cuda::init(&bar, 32)", []),
        ("cuda::make_pipeline(block)", ["too-few-arguments"]),
        ("bar.wait_parity()", ["too-few-arguments"]),
        ("cuda::barrier::wait_parity(1)", []),
        ("pipe.producer_commit(1)", ["too-many-arguments"]),
    ],
)
def test_a_companions_arguments_are_counted(call, rules):
    assert [each.rule for each in cudabuiltins.explain(call).findings] == rules
