"""Simulated models whose true difference is known, to check the bootstrap against."""

import numpy as np
import pandas as pd

import pbcl
from pbcl.analysis.metrics import METRICS


def simulated(
    rng: np.random.Generator, premises: int, with_premises: bool = True
) -> tuple[pbcl.Predictions, pbcl.Predictions]:
    """An overconfident model and a nearly calibrated one. A premise's three rows are alike."""

    def shared(draw: np.ndarray) -> np.ndarray:
        return np.repeat(draw, 3, axis=0)

    shape = (premises, 3)
    truth = shared(3 * rng.standard_normal(shape)) + 0.5 * rng.standard_normal((3 * premises, 3))
    labels = (truth + shared(rng.gumbel(size=shape))).argmax(axis=1)  # a draw from the softmax
    names = np.repeat(np.arange(premises), 3).astype(str) if with_premises else None
    a, b = (
        sharpness * (truth + shared(0.4 * rng.standard_normal(shape))) for sharpness in (1.6, 1.1)
    )
    return pbcl.Predictions(a, labels, premises=names), pbcl.Predictions(b, labels, premises=names)


def coverage(simulations: int, premises: int, resamples: int = 200) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    a, b = (pd.Series(pbcl.score(one)) for one in simulated(rng, 500_000, with_premises=False))
    truth = (b - a)[list(METRICS)]
    shares = {}
    for unit in ("premises", "rows"):
        covered = []
        for seed in range(simulations):
            models = simulated(rng, premises, with_premises=unit == "premises")
            table = pbcl.compare(*models, resamples=resamples, seed=seed)
            covered.append((table["low"] <= truth) & (truth <= table["high"]))
        shares[f"resampling {unit}"] = pd.DataFrame(covered).mean()
    return pd.DataFrame(shares).T
