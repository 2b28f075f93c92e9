"""Cheaper dropout for the CPU, where torch spends a fifth of a step drawing its masks."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

LEVELS = 2**16


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Cut each 64-bit random number into four, where torch draws one for every element."""
    dropped = round(p * LEVELS)
    if not training or not 0 < dropped < LEVELS:
        return functional.dropout(input, p, training, inplace)
    bits = torch.empty(-(-input.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    keep = bits.view(torch.int16)[: input.numel()].view(input.shape) >= dropped - LEVELS // 2
    return input * keep.view(torch.uint8).to(input.dtype).mul_(LEVELS / (LEVELS - dropped))


def attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor, p: float, scale: float | None
) -> Tensor:
    bias = torch.where(mask, 0.0, torch.finfo(query.dtype).min).to(query.dtype)
    scores = (query * (scale or query.shape[-1] ** -0.5)) @ key.transpose(-1, -2) + bias
    return dropout(scores.softmax(dim=-1), p) @ value


class CheapDropout(TorchFunctionMode):
    """Within this context a model uses the functions above, without being changed."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if function is functional.dropout:
            return dropout(*args, **kwargs)
        if function is functional.scaled_dot_product_attention and len(args) == 3:
            mask, p = kwargs.get("attn_mask"), kwargs.get("dropout_p")
            is_usual = not (kwargs.get("is_causal") or kwargs.get("enable_gqa"))
            if p and is_usual and mask is not None and mask.dtype == torch.bool:
                query, key, value = args
                return attention(query, key, value, mask, p, kwargs.get("scale"))
        return function(*args, **kwargs)
