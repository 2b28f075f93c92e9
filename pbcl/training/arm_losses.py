"""The loss that an arm trains with, and what `run` and `BundleTrainer` hand to any loss."""

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from pbcl.errors import InputError
from pbcl.loss import BundleLoss, LossParts
from pbcl.training.recipe import Arm
from pbcl.weighting import overlap

PAPER_BATCH_SIZE = 32
_PAPERS = BundleLoss()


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

    def forward(self, logits: Tensor, labels: Tensor, weights: Tensor, **more: Tensor) -> Tensor:
        value = self.own(logits, labels, weights, **more)
        if not isinstance(value, Tensor) or value.numel() != 1:
            shape = f"shape {list(value.shape)}" if isinstance(value, Tensor) else None
            raise InputError(
                f"The loss returned {shape or type(value).__name__}, but must return a scalar "
                "tensor, such as a sum or a mean."
            )
        if not value.requires_grad:
            raise InputError("The loss has no gradient: compute it from the logits, in torch.")
        return value.reshape(())


def two_way_logits(logits: Tensor, entailment_column: int) -> Tensor:
    """Logits for entailment and for its absence, whose probability is the sum of the others'."""
    others = torch.cat([logits[:, :entailment_column], logits[:, entailment_column + 1 :]], dim=1)
    return torch.stack([logits[:, entailment_column], others.logsumexp(dim=1)], dim=1)


def is_summed(loss: object) -> bool:
    """Whether a loss sums over pairs. One that does not say is taken to, as Eq. 5 does."""
    return getattr(loss, "reduction", "sum") == "sum"


def margin_strength(loss: object, step_rows: int) -> float:
    """The factor on the weights that keeps a sum as strong as at the paper's batch size."""
    return PAPER_BATCH_SIZE / step_rows if is_summed(loss) else 1.0


@torch.no_grad()
def reported_parts(loss: object, logits: Tensor, labels: Tensor, weights: Tensor) -> LossParts:
    """The parts for a log. A loss of another kind is watched through the paper's."""
    return (loss if isinstance(loss, BundleLoss) else _PAPERS).parts(logits, labels, weights)


def takes_overlaps(loss: Any) -> bool:
    """Whether a user's loss asks for `overlaps`, by having a parameter of that name."""
    try:
        return "overlaps" in inspect.signature(getattr(loss, "forward", loss)).parameters
    except (TypeError, ValueError):  # no loss, or a compiled one, which has no signature
        return False


def pair_overlaps(
    hypotheses: Sequence[str], weights: Tensor, keep_negations: bool = False
) -> Tensor:
    """Eq. 3 for each pair that has a weight, and 0 elsewhere."""
    overlaps = torch.zeros_like(weights)
    for i, j in weights.nonzero().tolist():
        overlaps[i, j] = overlap(hypotheses[i], hypotheses[j], keep_negations=keep_negations)
    return overlaps
