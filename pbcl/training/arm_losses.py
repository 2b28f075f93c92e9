"""The loss that an arm trains with."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pbcl.errors import InputError
from pbcl.loss import BundleLoss
from pbcl.training.recipe import Arm


def arm_loss(arm: Arm) -> torch.nn.Module:
    """A fresh module, so that no stage inherits what a loss learned in another."""
    return ArmLoss(arm) if arm.loss is None else OwnLoss(arm.loss, arm.reduction)


class ArmLoss(BundleLoss):
    """Eq. 5, whose cross-entropy a rival method may replace."""

    def __init__(self, arm: Arm) -> None:
        super().__init__(arm.alpha or 0.0, arm.margin, arm.score, arm.reduction)
        self.smoothing, self.focal_gamma = arm.smoothing, arm.focal_gamma

    def row_losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = functional.cross_entropy(
            logits, labels, reduction="none", label_smoothing=self.smoothing
        )
        if self.focal_gamma:
            of_label = (-super().row_losses(logits, labels)).exp()
            # At 0, a power below 1 has an infinite slope.
            return (1 - of_label).clamp(min=1e-30) ** self.focal_gamma * losses
        return losses


class OwnLoss(torch.nn.Module):
    """A user's function or module, held to what training needs of it."""

    def __init__(self, own: Callable[..., Any], reduction: str) -> None:
        super().__init__()
        # A compiled function cannot be copied, and has no state to protect.
        self.own = own if isinstance(own, torch.jit.ScriptFunction) else copy.deepcopy(own)
        self.reduction = own.reduction if isinstance(own, BundleLoss) else reduction

    def forward(self, logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        value = self.own(logits, labels, weights)
        if not isinstance(value, Tensor) or value.numel() != 1:
            shape = f"shape {list(value.shape)}" if isinstance(value, Tensor) else None
            raise InputError(
                f"The loss returned {shape or type(value).__name__}, but must return a scalar "
                "tensor, such as a sum or a mean."
            )
        if not value.requires_grad:
            raise InputError("The loss has no gradient: compute it from the logits, in torch.")
        return value.reshape(())
