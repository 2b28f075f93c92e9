"""The margin loss (Eq. 2) and the training objective (Eq. 5)."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from pbcl.errors import InputError, one_of, within

IGNORED = -100  # the label of a row that only fills a batch, as in torch's cross_entropy
REDUCTIONS = ("sum", "mean", "hinge_mean")

SCORES: dict[str, Callable[[Tensor], Tensor]] = {
    "log_prob": lambda logits: logits.log_softmax(dim=1),
    "logit": lambda logits: logits,
    "prob": lambda logits: logits.softmax(dim=1),
}


def hinges(scores: Tensor, labels: Tensor, margin: float | Tensor) -> Tensor:
    """Eq. 2 for all rows at once: pair (i, j) costs `result[i, j] + result[j, i]`.

    `result[i, j]` is how far row i's score for its own label falls short of exceeding row j's
    score for that label by the margin. Multiply it by `pair_weights` to keep only the real pairs.
    A row labelled -100 has no hinges.

    Args:
        scores: `[n, classes]`, such as log-probabilities.
        labels: `[n]` class numbers.
        margin: One number, or an `[n, n]` tensor with a margin for each entry of the result.
    """
    rows, margins = len(scores), list(getattr(margin, "shape", []))
    if scores.ndim != 2 or labels.shape != (rows,) or margins not in ([], [1], [rows, rows]):
        raise InputError(
            "hinges needs scores [n, classes], labels [n] and one margin or margins [n, n], but "
            f"got {list(scores.shape)}, {list(labels.shape)} and {margins}."
        )
    if margins:
        margin = torch.as_tensor(margin).to(scores)
    real = labels != IGNORED
    rival = scores[:, labels * real].T  # rival[i, j] is row j's score for row i's label
    own = rival.diagonal()[:, None]  # own[i] is row i's score for its own label
    return (margin - (own - rival)).relu() * (real[:, None] & real)


class LossParts(NamedTuple):
    cross_entropy: Tensor
    margin: Tensor
    active: Tensor


class BundleLoss(torch.nn.Module):
    """Eq. 5: cross-entropy mixed with a weighted margin loss between rows of one premise.

    Call it with `[n, classes]` logits, `[n]` integer labels and the `[n, n]` result of
    `pair_weights`. An `[n, n]` tensor as `margin=` gives each pair its own margin in that call.
    Rows labelled -100 are ignored. `run` and `BundleTrainer` call `forward`, so a subclass may
    change it.

    Args:
        alpha: The share of the margin term, from 0 to 1.
        margin: How far a row's score for its own label should exceed its partner's.
        score: What Eq. 2 compares: `"log_prob"`, `"logit"` or `"prob"`.
        reduction: `"sum"` over pairs, as Eq. 5 is printed, their `"mean"`, or
            `"hinge_mean"`, which is half of that and is what the paper's public code takes.
    """

    def __init__(
        self,
        alpha: float = 0.5,
        margin: float = 0.5,
        score: str = "log_prob",
        reduction: str = "sum",
    ) -> None:
        super().__init__()
        self.alpha, self.margin = alpha, margin
        self.score = one_of("score", score, list(SCORES))
        self.reduction = one_of("reduction", reduction, REDUCTIONS)
        # Either number may be a tensor, to be learned.
        within("alpha", alpha.item() if isinstance(alpha, Tensor) else alpha, 0, 1)
        within("margin", margin.item() if isinstance(margin, Tensor) else margin, 0)

    def forward(
        self, logits: Tensor, labels: Tensor, weights: Tensor, margin: float | Tensor | None = None
    ) -> Tensor:
        parts = self.parts(logits, labels, weights, margin)
        return (1 - self.alpha) * parts.cross_entropy + self.alpha * parts.margin  # Eq. 5

    def parts(
        self, logits: Tensor, labels: Tensor, weights: Tensor, margin: float | Tensor | None = None
    ) -> LossParts:
        """The `cross_entropy`, the `margin` term and the share of hinges that are `active`."""
        logits, weights, rows = _prepared(logits, labels, weights)
        cross_entropy = self.row_losses(logits, labels).sum() / rows
        hinge = hinges(
            SCORES[self.score](logits), labels, self.margin if margin is None else margin
        )
        term = (weights * hinge).sum()
        paired = weights > 0
        hinge_count = paired.sum().clamp(min=1)
        if self.reduction != "sum":  # a pair has two hinges
            term = term / (hinge_count / 2 if self.reduction == "mean" else hinge_count)
        return LossParts(cross_entropy, term, (paired & (hinge > 0)).sum() / hinge_count)

    def row_losses(self, logits: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(logits, labels, reduction="none")

    def extra_repr(self) -> str:
        return (
            f"alpha={self.alpha}, margin={self.margin}, "
            f"score={self.score!r}, reduction={self.reduction!r}"
        )


def _prepared(logits: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Logits in float32 at least, weights without ignored rows, and the count of other rows."""
    rows = len(logits)
    if logits.ndim != 2 or labels.shape != (rows,) or weights.shape != (rows, rows):
        raise InputError(
            "BundleLoss needs logits [n, classes], labels [n] and weights [n, n], but got "
            f"{list(logits.shape)}, {list(labels.shape)} and {list(weights.shape)}."
        )
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    real = labels != IGNORED
    return logits, weights.to(logits) * (real[:, None] & real), real.sum().clamp(min=1)
