"""Scoring models on many resamples of the same rows, in which dependent rows stay together."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from pbcl.analysis.intervals import BinGaps
from pbcl.metrics import bin_edges, bin_numbers, row_scores
from pbcl.predictions import Predictions
from pbcl.temperature import row_shares

CHUNK_DRAWS = 500_000

# A statistic that is a ratio of two sums over rows: each row's numerator and denominator.
Ratios = dict[str, tuple[np.ndarray, np.ndarray]]


class GroupTotals:
    """Each group's sums. A resample's metrics need only sums of these: one matrix product."""

    def __init__(self, model: Predictions, group: np.ndarray, bins: int, extra: Ratios) -> None:
        scores, share = row_scores(model), row_shares(model)
        confidence, correct, losses = scores
        edges = bin_edges(confidence, bins)
        self.gaps = BinGaps.of_rows(scores, share, group, edges)
        number = bin_numbers(confidence, edges)
        filled, number = np.unique(number, return_inverse=True)  # empty bins would only cost time
        self.bins, self.groups = len(filled), int(group.max()) + 1
        blocks = [
            sparse.csr_array((values, (number, group)), shape=(self.bins, self.groups))
            for values in (share, share * (correct - confidence))
        ]
        means = {"accuracy": correct, **losses}
        summed = [*means.values(), *(values for ratio in extra.values() for values in ratio)]
        blocks.append(sparse.csr_array([np.bincount(group, share * one) for one in summed]))
        self.matrix = sparse.vstack(blocks, format="csc")
        self.means, self.names = len(means), ["ece", "mce", *means, *extra]

    def metrics(self, counts: np.ndarray) -> np.ndarray:
        """[metrics, resamples], from how often each resample drew each group."""
        ends = np.cumsum([self.bins, self.bins, self.means])
        mass, gaps, means, ratios = np.split(self.matrix @ counts, ends)
        total, gaps = mass.sum(axis=0), np.abs(gaps)
        with np.errstate(invalid="ignore"):  # a bin or a category can be empty
            ece, mce = gaps.sum(axis=0) / total, np.fmax.reduce(gaps / mass)
            return np.vstack([ece, mce, means / total, ratios[0::2] / ratios[1::2]])

    def observed(self) -> np.ndarray:
        """The metrics of the rows as they are."""
        return self.metrics(np.ones((self.groups, 1)))[:, 0]


def resampled(models: Sequence[GroupTotals], resamples: int, seed: int) -> np.ndarray:
    """[models, metrics, resamples]. All models meet the same resamples."""
    rng, groups = np.random.default_rng(seed), models[0].groups
    sums = max(model.matrix.shape[0] for model in models)
    chunk, scored = max(1, CHUNK_DRAWS // max(groups, sums)), []
    for start in range(0, resamples, chunk):
        drawn = rng.integers(groups, size=(min(chunk, resamples - start), groups), dtype=np.int32)
        times_drawn = np.array([np.bincount(row, minlength=groups) for row in drawn])
        counts = np.ascontiguousarray(times_drawn.T, dtype=np.float64)
        scored.append([model.metrics(counts) for model in models])
    return np.concatenate(scored, axis=2)
