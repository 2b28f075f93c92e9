"""The loss of any arm: Eq. 5, whose cross-entropy a rival method may replace."""

from torch import Tensor
from torch.nn import functional

from pbcl.loss import BundleLoss
from pbcl.training.recipe import Arm


class ArmLoss(BundleLoss):
    def __init__(self, arm: Arm) -> None:
        super().__init__(arm.alpha, arm.margin, arm.score, arm.reduction)
        self.arm = arm

    def _row_losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        losses = functional.cross_entropy(
            logits, labels, reduction="none", label_smoothing=self.arm.smoothing
        )
        if self.arm.focal_gamma:
            doubt = 1 - (-super()._row_losses(logits, labels)).exp()  # 1 - P(label)
            return doubt**self.arm.focal_gamma * losses
        return losses
