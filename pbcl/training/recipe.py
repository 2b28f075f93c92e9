"""The settings of training. The defaults are the paper's. Nothing here needs torch."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from pbcl.errors import InputError, quoted
from pbcl.training.settings import valid_setting

PAPER_ALPHA = 0.5
FUNCTIONS = ("loss", "rows")
PRECISIONS = ("float32", "bfloat16")
MARGIN_SETTINGS = ("margin", "score", "reduction", "flat", "keep_negations", "other_premises")
REPLACED_BY_A_LOSS = ("margin", "score", "smoothing", "focal_gamma")


@dataclass(frozen=True)
class Recipe:
    """What all stages of a run share."""

    batch_size: int = 32
    learning_rate: float = 5e-5
    warmup: float = 0.06
    max_length: int = 128

    def rate(self, step: int, steps: int) -> float:
        """Linear warm-up from 0, then linear decay to 0."""
        # One step is always left at the full rate, or a stage of one batch would train nothing.
        warmup = min(math.ceil(self.warmup * steps), steps - 1)
        share = step / warmup if step < warmup else (steps - step) / (steps - warmup)
        return self.learning_rate * share


@dataclass(frozen=True)
class Arm:
    """One way to train the last stage. The defaults are the paper's contrastive epoch.

    Args:
        epochs: Passes over the training rows.
        bundled: Whether a batch holds whole bundles, or rows shuffled one by one.
        alpha: The share of the margin term, as in `BundleLoss`. 0 is plain cross-entropy.
            By default 0.5, but 0 with `rows`, so that such an arm differs from the control in its
            rows alone.
        margin: As in `BundleLoss`.
        score: As in `BundleLoss`.
        reduction: As in `BundleLoss`.
        flat: Give every pair the weight 1, as in `pair_weights`.
        keep_negations: Count negations as words, as in `pair_weights`.
        smoothing: Label smoothing of the cross-entropy.
        focal_gamma: The exponent that makes the cross-entropy a focal loss.
        from_baseline: False starts where the baseline started.
        hypothesis_only: Leave the premise out, in training and in scoring.
        batch_size: Rows a step, if not the run's.
        clip: The largest norm of a step's gradient, or None for no clipping.
        other_premises: Give each pair a partner of the same label from another premise.
        paired_only: Leave out the bundles that have only one label.
        loss: Any callable `(logits, labels, weights) -> scalar`, in place of Eq. 5. The classes
            are in the order of `Run.predictions`, with entailment first, and `weights` is the
            batch's `pair_weights`. If it has a parameter named `overlaps`, that gets Eq. 3 for each
            pair, in the shape of `weights`. Each seed gets its own copy of a `torch.nn.Module`,
            whose parameters are trained too.
        warmup: The share of the steps over which the rate rises, if not the run's 0.06.
        rows: Any callable from the training pairs, a DataFrame as `load_pairs` returns, to the
            pairs that this arm trains on instead. Seed any randomness in it.
        version: Your name for the present state of `loss` and `rows`, such as `"1"`. With it,
            finished results are reused and stopped training resumes, so change it whenever you
            edit them. Without it, an arm that has either trains anew at every call.
    """

    epochs: int = 1
    bundled: bool = True
    alpha: float | None = None
    margin: float = 0.5
    score: str = "log_prob"
    reduction: str = "sum"
    flat: bool = False
    keep_negations: bool = False
    smoothing: float = 0.0
    focal_gamma: float = 0.0
    from_baseline: bool = True
    hypothesis_only: bool = False
    batch_size: int | None = None
    clip: float | None = 1.0
    other_premises: bool = False
    paired_only: bool = False
    loss: Callable[..., Any] | None = None
    warmup: float | None = None
    rows: Callable[..., Any] | None = None
    version: str | None = None

    def __post_init__(self) -> None:
        if self.alpha is None:
            object.__setattr__(self, "alpha", self._default_alpha())
        for name, value in self.settings().items():
            if value is not None or name not in ("batch_size", "clip", "warmup"):
                object.__setattr__(self, name, valid_setting(name, value))
        if self.version is not None:
            object.__setattr__(self, "version", str(self.version))
        if self.clip == 0:
            raise InputError("clip=0 would stop all learning. For no clipping, give clip=None.")
        if self.rows is not None and not callable(self.rows):
            raise InputError(f"rows must be a function of the pairs, not {quoted(self.rows)}.")
        if self.loss is None:
            if self.alpha and not (self.bundled and self.batch_size != 1):
                raise InputError(
                    "Rows that are shuffled one by one almost never meet their bundle, so the "
                    "margin term would be 0. Give alpha=0, or keep whole bundles in a batch."
                )
        elif not callable(self.loss) or isinstance(self.loss, type):
            raise InputError(
                "loss must be a function of (logits, labels, weights), or an instance of a "
                f"module, not {quoted(self.loss)}."
            )
        elif unused := ["alpha"] if self.alpha != PAPER_ALPHA else self._set(REPLACED_BY_A_LOSS):
            raise InputError(f"loss replaces Eq. 5, so {unused[0]} would have no effect.")

    def _default_alpha(self) -> float:
        if self.rows is None or self.loss is not None:
            return PAPER_ALPHA
        if unused := self._set(MARGIN_SETTINGS):
            raise InputError(
                f"With rows, alpha is 0 unless given, so {unused[0]} would have no effect. "
                f"Give alpha={PAPER_ALPHA} for the paper's loss."
            )
        return 0.0

    def _set(self, names: tuple[str, ...]) -> list[str]:
        """Those of the fields that do not have their default."""
        return [name for name in names if getattr(self, name) != getattr(Arm, name)]

    def settings(self) -> dict[str, Any]:
        """Every field but `loss`, `rows` and their `version`."""
        names = [one.name for one in fields(self) if one.name not in (*FUNCTIONS, "version")]
        return {name: getattr(self, name) for name in names}
