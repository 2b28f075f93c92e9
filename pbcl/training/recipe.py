"""The settings of training. The defaults are the paper's. Nothing here needs torch."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    """What all stages of a run share."""

    batch_size: int = 32
    learning_rate: float = 5e-5
    warmup: float = 0.06
    max_length: int = 128

    def rate(self, step: int, steps: int) -> float:
        """Linear warm-up from 0, then linear decay to 0."""
        warmup = math.ceil(self.warmup * steps)
        share = step / warmup if step < warmup else (steps - step) / (steps - warmup)
        return self.learning_rate * share


@dataclass(frozen=True)
class Arm:
    """One way to train a stage. The defaults are the paper's contrastive epoch."""

    epochs: int = 1
    bundled: bool = True
    alpha: float = 0.5
    margin: float = 0.5
    score: str = "log_prob"
    reduction: str = "sum"
    flat: bool = False
    keep_negations: bool = False
    smoothing: float = 0.0
    focal_gamma: float = 0.0
    from_baseline: bool = True
    hypothesis_only: bool = False
