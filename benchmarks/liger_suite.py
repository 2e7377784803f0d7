"""Functions of Liger Kernel against torch, forward and backward. `outside_programs.py` runs this."""

from collections.abc import Callable
from typing import Any

import pytest
import torch
import torch.nn.functional as F
from liger_kernel.transformers import functional as liger

Tensor = torch.Tensor
ROWS, WIDTH, WORDS, EPS = 12, 200, 333, 1e-5


def labels() -> Tensor:
    return torch.arange(ROWS, device="cuda") * 7


def rms(x: Tensor) -> Tensor:
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + EPS)


def rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-second, first), -1) * sin


def angles(*shape: int) -> tuple[Tensor, Tensor]:
    half = torch.arange(torch.Size(shape).numel(), device="cuda").reshape(shape) / 9
    return half.cos().tile(2), half.sin().tile(2)


def rope(q: Tensor, k: Tensor) -> tuple[Tensor, ...]:
    return tuple(rotated(each, *angles(1, 10, 16)) for each in (q, k))


def sectioned_rope(q: Tensor, k: Tensor) -> tuple[Tensor, ...]:
    parts = (each.split([4, 6, 6] * 2, -1) for each in angles(3, 2, 10, 16))
    cos, sin = (torch.cat([part[at % 3] for at, part in enumerate(each)], -1)[:, None] for each in parts)
    return rotated(q, cos, sin), rotated(k, cos, sin)


def divergence(student: Tensor, teacher: Tensor) -> Tensor:
    mean = ((student.exp() + teacher.exp()) / 2).log()
    return (
        sum(F.kl_div(mean, each, reduction="batchmean", log_target=True) for each in (student, teacher)) / 2
    )


def target() -> Tensor:
    return torch.arange(ROWS * WORDS, device="cuda").reshape(ROWS, WORDS).sin()


def sparsemax(x: Tensor) -> Tensor:
    ordered = x.sort(descending=True).values
    thresholds = (ordered.cumsum(-1) - 1) / torch.arange(1, x.shape[-1] + 1, device="cuda")
    return (x - thresholds.max(-1, keepdim=True).values).clamp(min=0)


def token_attention(scores: Tensor, weight: Tensor) -> Tensor:
    future = torch.ones(scores.shape[-2:], device="cuda").triu(1).bool()
    mixed = F.conv2d(F.pad(scores.masked_fill(future, -1e9).softmax(-1), (1, 1, 2, 0)), weight)
    return mixed.masked_fill(future, 0)


def neighbourhood(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    places = torch.arange(q.shape[2], device="cuda")
    return F.scaled_dot_product_attention(q, k, v, (places[:, None] - places).abs() <= 3)


def residual_attention(values: Tensor, query: Tensor, scale: Tensor) -> Tensor:
    weights = ((rms(values) * scale) @ query).softmax(0)
    return (weights[..., None] * values).sum(0)


X, W, LOGITS, HEAD, HEADS = (ROWS, WIDTH), (WIDTH,), (ROWS, WORDS), (WORDS, 64), (2, 4, 10, 32)
#: The shapes of its inputs, its call, and its reference.
CASES: dict[str, tuple[list[tuple[int, ...]], Callable[..., Any], Callable[..., Any]]] = {
    "softmax": ([X], liger.liger_softmax, lambda x: x.softmax(-1)),
    "sparsemax": ([X], liger.liger_sparsemax, sparsemax),
    "relu_squared": ([X], liger.liger_relu_squared, lambda x: x.relu() ** 2),
    "swiglu": ([X, X], liger.liger_swiglu, lambda a, b: F.silu(a) * b),
    "geglu": ([X, X], liger.liger_geglu, lambda a, b: F.gelu(a, approximate="tanh") * b),
    "dyt": ([X, (1,), W, W], liger.liger_dyt, lambda x, a, w, b: (a * x).tanh() * w + b),
    "rms_norm": ([X, W], lambda x, w: liger.liger_rms_norm(x, w, EPS), lambda x, w: rms(x) * w),
    "modulated_rms_norm": (
        [X, W, W, W],
        lambda *given: liger.liger_modulated_rms_norm(*given, eps=EPS),
        lambda x, w, scale, shift: rms(x) * w * (1 + scale) + shift,
    ),
    "fused_add_rms_norm": (
        [X, X, W],
        lambda *given: liger.liger_fused_add_rms_norm(*given, EPS),
        lambda x, r, w: (rms(x + r) * w, x + r),
    ),
    "poly_norm": (
        [X, (3,), ()],
        lambda *given: liger.liger_poly_norm(*given, EPS),
        lambda x, w, b: w[0] * rms(x**3) + w[1] * rms(x**2) + w[2] * rms(x) + b,
    ),
    "layer_norm": (
        [X, W, W],
        lambda *given: liger.liger_layer_norm(*given, EPS),
        lambda x, w, b: F.layer_norm(x, W, w, b, EPS),
    ),
    "group_norm": (
        [(2, 6, 50), (6,), (6,)],
        lambda *given: liger.liger_group_norm(*given, 6, 3, EPS),
        lambda x, w, b: F.group_norm(x, 3, w, b, EPS),
    ),
    "rope": ([HEADS, HEADS], lambda q, k: liger.liger_rope(q, k, *angles(1, 10, 16)), rope),
    "qwen2vl_mrope": (
        [HEADS, HEADS],
        lambda q, k: liger.liger_qwen2vl_mrope(q, k, *angles(3, 2, 10, 16), [4, 6, 6]),
        sectioned_rope,
    ),
    "cross_entropy": (
        [LOGITS],
        lambda x: liger.liger_cross_entropy(x, labels()),
        lambda x: F.cross_entropy(x, labels()),
    ),
    "fused_linear_cross_entropy": (
        [(ROWS, 64), HEAD],
        lambda x, w: liger.liger_fused_linear_cross_entropy(x, w, labels()),
        lambda x, w: F.cross_entropy(x @ w.T, labels()),
    ),
    "kl_div": (
        [LOGITS],
        lambda x: liger.liger_kl_div(x.log_softmax(-1), target().softmax(-1), reduction="batchmean"),
        lambda x: F.kl_div(x.log_softmax(-1), target().softmax(-1), reduction="batchmean"),
    ),
    "fused_linear_kl_div": (
        [(ROWS, 64), HEAD],
        lambda x, w: liger.liger_fused_linear_kl_div(x, w, target().softmax(-1)),
        lambda x, w: F.kl_div((x @ w.T).log_softmax(-1), target().softmax(-1), reduction="batchmean"),
    ),
    "jsd": (
        [LOGITS],
        lambda x: liger.liger_jsd(x.log_softmax(-1), target().log_softmax(-1)),
        lambda x: divergence(x.log_softmax(-1), target().log_softmax(-1)),
    ),
    "fused_linear_jsd": (
        [(ROWS, 64), HEAD],
        lambda x, w: liger.liger_fused_linear_jsd(x, w, target(), torch.eye(WORDS, device="cuda")),
        lambda x, w: divergence((x @ w.T).log_softmax(-1), target().log_softmax(-1)),
    ),
    "tvd": (
        [LOGITS],
        lambda x: liger.liger_tvd(x, target(), reduction="batchmean"),
        lambda x: (x - target()).abs().sum() / 2 / ROWS,
    ),
    "multi_token_attention": (
        [(2, 2, 20, 20), (2, 2, 3, 3)],
        lambda scores, w: liger.liger_multi_token_attention(scores, w, padding=1),
        token_attention,
    ),
    "fused_neighborhood_attention": (
        [(1, 2, 64, 32)] * 3,
        liger.liger_fused_neighborhood_attention,
        neighbourhood,
    ),
    "attn_res": (
        [(4, 2, 6, 64), (64,), (64,)],
        lambda *given: liger.liger_attn_res(*given, EPS),
        residual_attention,
    ),
    "mhc_pre": ([(2, 6, 4, 64), (2, 6, 4)], liger.liger_mhc_pre, lambda x, h: (x * h[..., None]).sum(-2)),
    "mhc_post_res": (
        [(2, 6, 4, 64), (2, 6, 64), (2, 6, 4), (2, 6, 4, 4)],
        liger.liger_mhc_post_res,
        lambda x, f, post, res: res @ x + post[..., None] * f[..., None, :],
    ),
}


def values_and_gradients(function: Callable[..., Any], shapes: list[tuple[int, ...]]) -> list[Tensor]:
    """The kernels may work in place, so each side gets its own tensors."""
    torch.manual_seed(0)
    inputs = [torch.randn(shape, device="cuda", requires_grad=True) for shape in shapes]
    result = function(*(each.clone() for each in inputs))
    outputs = result if isinstance(result, tuple) else (result,)
    values = [each.detach().clone() for each in outputs]
    weights = [torch.randn(each.shape, device="cuda") for each in outputs]
    return [*values, *torch.autograd.grad(outputs, inputs, weights)]


@pytest.mark.parametrize("name", CASES)
def test_against_torch(name: str) -> None:
    shapes, kernel, reference = CASES[name]
    found, wanted = (values_and_gradients(each, shapes) for each in (kernel, reference))
    tolerance = 2e-2 if "neighborhood" in name else 1e-3  # Its products are in TF32.
    torch.testing.assert_close(found, wanted, atol=tolerance, rtol=tolerance)
