"""Cheaper dropout and matrix products for the CPU, swapped in without changing the model."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

LEVELS = 2**16
# torch multiplies float32 matrices with MKL, which leaves AVX-512 unused on AMD's processors.
# oneDNN, which torch also ships, uses it on all.
USE_ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)
SMALLEST_ONEDNN_WEIGHT = 2**16  # below this, preparing a kernel for each shape costs more


class Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(input, weight)
        return _product(input, weight, bias)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        input, weight = context.saved_tensors
        rows = gradient.flatten(0, -2)
        _, trains_weight, trains_bias = context.needs_input_grad
        of_weight = _product(rows.T, input.flatten(0, -2).T) if trains_weight else None
        of_bias = rows.sum(dim=0) if trains_bias else None
        return _product(gradient, weight.T), of_weight, of_bias


def _product(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    rows = input.flatten(0, -2).contiguous()
    product = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return product.unflatten(0, input.shape[:-1])


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Cut each 64-bit random number into four, where torch draws one for every element."""
    dropped = round(p * LEVELS)
    if not training or not 0 < dropped < LEVELS:
        return functional.dropout(input, p, training, inplace)
    bits = torch.empty(math.ceil(input.numel() / 4), dtype=torch.int64).random_(-(2**63), None)
    keep = bits.view(torch.int16)[: input.numel()].view(input.shape) >= dropped - LEVELS // 2
    return input * keep.view(torch.uint8).to(input.dtype).mul_(LEVELS / (LEVELS - dropped))


def attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, p: float, scale: float | None
) -> Tensor:
    bias = torch.where(mask, 0.0, torch.finfo(query.dtype).min).to(query.dtype)
    scores = (query * (scale or query.shape[-1] ** -0.5)) @ key.transpose(-1, -2) + bias
    return dropout(scores.softmax(dim=-1), p) @ value


class CheapKernels(TorchFunctionMode):
    """Within this context a model uses the functions above, without being changed."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is functional.linear and USE_ONEDNN and len(args) == 3:
            input, weight, _ = args
            is_plain = input.ndim > 1 and input.dtype == weight.dtype == torch.float32
            if (
                is_plain
                and not torch.is_autocast_enabled("cpu")
                and weight.numel() >= SMALLEST_ONEDNN_WEIGHT
            ):
                return Linear.apply(*args)
        if function is functional.dropout:
            return dropout(*args, **kwargs)
        if function is functional.scaled_dot_product_attention and len(args) == 3:
            mask, p = kwargs.get("attn_mask"), kwargs.get("dropout_p")
            is_usual = not (kwargs.get("is_causal") or kwargs.get("enable_gqa"))
            if p and is_usual and mask is not None and mask.dtype == torch.bool:
                query, key, value = args
                return attention(query, key, value, mask, p, kwargs.get("scale"))
        return function(*args, **kwargs)
