import pytest

import cudabuiltins
from cudabuiltins.isa.builtins import BUILTINS
from cudabuiltins.rules.base import all_rules


def page(topic):
    text = str(cudabuiltins.explain(topic))
    assert max(map(len, text.splitlines())) <= 80
    return text


@pytest.mark.parametrize("builtin", BUILTINS.values(), ids=BUILTINS)
def test_builtin_and_its_intrinsic(builtin):
    for topic in (builtin.name, builtin.intrinsic):
        for part in (builtin.name, builtin.intrinsic, builtin.instruction, "sm_80", "PTX 7.0"):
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
        ("zzz", "lists the topics"),
        ("__nvvm_cp_async_wait_group(1 +)", "cannot read"),
        ("__nvvm_cp_async_wait_group(" + "(" * 5000, "limit"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_topic(topic, hint):
    with pytest.raises(cudabuiltins.Error, match=hint):
        cudabuiltins.explain(topic)
