"""Autocast for CUDA, on the CPU."""

from typing import Any

import torch

_FUNCTIONS_IN_FLOAT32 = """
    __pow__ __rdiv__ __rpow__ __rtruediv__ acos asin binary_cross_entropy_with_logits cdist cosh
    cosine_embedding_loss cosine_similarity cross_entropy cumprod cumsum dist erfinv exp expm1 group_norm
    hinge_embedding_loss kl_div l1_loss layer_norm log log10 log1p log2 log_softmax logsumexp
    margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss nll_loss norm normalize pdist
    poisson_nll_loss pow prod reciprocal renorm rsqrt sinh smooth_l1_loss soft_margin_loss softmax softmin
    softplus sum tan triplet_margin_loss
"""
_IN_FLOAT32 = frozenset(_FUNCTIONS_IN_FLOAT32.split())


def runs_in_float32(function: Any, options: dict[str, Any]) -> bool:
    """The CPU's autocast would leave most of these in half precision."""
    if not torch.is_autocast_enabled("cuda") or options.get("dtype") or "out" in options:
        return False
    return getattr(function, "__name__", "") in _IN_FLOAT32


def widened(value: Any) -> Any:
    is_half = isinstance(value, torch.Tensor) and value.dtype in (torch.float16, torch.bfloat16)
    return value.float() if is_half else value


def autocast_on_the_cpu() -> None:
    """Autocast for CUDA sets its own flags, which libraries read, and also turns on that for the CPU."""
    enter, leave = torch.autocast.__enter__, torch.autocast.__exit__

    def enter_both(self: Any) -> Any:
        if self.device == "cuda":
            twin = torch.autocast("cpu", self.fast_dtype, self._enabled)
            self.__dict__.setdefault("_twins", []).append(enter(twin))
        return enter(self)

    def leave_both(self: Any, *error: Any) -> Any:
        leave(self, *error)
        return self.device == "cuda" and leave(self._twins.pop(), *error)

    torch.autocast.__enter__, torch.autocast.__exit__ = enter_both, leave_both
