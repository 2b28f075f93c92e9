"""Scoring models on many resamples of the same rows, in which dependent rows stay together."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from pbcl.analysis.intervals import Sample
from pbcl.support.progress import if_slow

CHUNK_DRAWS = 500_000
MOST_GROUPS, BUCKETS = 30_000, 5000

# A statistic that is a ratio of two sums over rows: each row's numerator and denominator.
Ratios = dict[str, tuple[np.ndarray, np.ndarray]]


def resampling_units(group: np.ndarray, seed: int) -> np.ndarray:
    """What a resample draws whole: the groups or, if they are many, random buckets of groups.

    The buckets are independent, as the groups are, so a sum over either has the same variance.
    """
    if (groups := group.max() + 1) <= MOST_GROUPS:
        return group
    return np.random.default_rng([seed, groups]).permutation(groups)[group] % BUCKETS


class GroupTotals:
    """Each unit's sums. A resample's metrics need only sums of these: one matrix product."""

    def __init__(self, rows: Sample, unit: np.ndarray, extra: Ratios) -> None:
        number, filled = pd.factorize(rows.bin)  # empty bins would only cost time
        self.bins, self.units = len(filled), int(unit.max()) + 1
        by_bin = [
            sparse.csr_array((values, (number, unit)), shape=(self.bins, self.units))
            for values in (rows.share, rows.share * rows.excess)
        ]
        means = {"accuracy": rows.correct, **rows.losses}
        summed = [*means.values(), *(values for ratio in extra.values() for values in ratio)]
        by_unit = sparse.csr_array([np.bincount(unit, rows.share * one) for one in summed])
        self.matrix = sparse.vstack([*by_bin, by_unit], format="csc")
        self.means, self.names = len(means), ["ece", "mce", *means, *extra]
        self.observed = self.metrics(np.ones((self.units, 1)))[:, 0]
        self.gaps, self.errors, self.groups = rows.gaps, rows.errors, rows.groups
        self.nll_may_be_infinite = rows.has_zeros or np.inf in rows.losses["nll"]

    def metrics(self, counts: np.ndarray) -> np.ndarray:
        """[metrics, resamples], from how often each resample drew each unit."""
        ends = np.cumsum([self.bins, self.bins, self.means])
        mass, gaps, means, ratios = np.split(self.matrix @ counts, ends)
        total, gaps = mass.sum(axis=0), np.abs(gaps)
        with np.errstate(invalid="ignore"):  # a bin or a category can be empty
            ece, mce = gaps.sum(axis=0) / total, np.fmax.reduce(gaps / mass)
            return np.vstack([ece, mce, means / total, ratios[0::2] / ratios[1::2]])


def resampled(models: Sequence[GroupTotals], resamples: int, seed: int) -> np.ndarray:
    """[models, metrics, resamples]. All models meet the same resamples."""
    rng, units = np.random.default_rng(seed), models[0].units
    chunk, scored = max(1, CHUNK_DRAWS // max(max(model.matrix.shape) for model in models)), []
    for start in if_slow("Resampling", range(0, resamples, chunk), "part"):
        drawn = rng.integers(units, size=(min(chunk, resamples - start), units), dtype=np.int32)
        times_drawn = np.array([np.bincount(row, minlength=units) for row in drawn])
        counts = np.ascontiguousarray(times_drawn.T, dtype=np.float64)
        scored.append([model.metrics(counts) for model in models])
    return np.concatenate(scored, axis=2)
