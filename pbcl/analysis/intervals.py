"""95% intervals for one model's scores, and the bias that any interval of ECE must allow for."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, gammaincinv, ndtr, ndtri

from pbcl.analysis.findings import finding
from pbcl.analysis.grouping import (
    effective_count,
    effective_groups,
    row_groups,
    standard_error,
    student_factor,
)
from pbcl.metrics import RowScores, bin_edges, bin_numbers, row_scores
from pbcl.predictions import Predictions, as_predictions
from pbcl.temperature import row_shares

Z = float(ndtri(0.975))
FEW_ERRORS = 10
TOO_FEW_ERRORS = (
    f"under {FEW_ERRORS} independent errors cannot show what the next one may cost. Give more rows."
)
WORST_BRIER = 2.0

Interval = tuple[float, float, float]


class BinGaps(NamedTuple):
    """For each bin: its share of the rows, what it adds to overconfidence, and that one's noise."""

    share: np.ndarray
    gap: np.ndarray
    noise: np.ndarray

    @classmethod
    def of_rows(
        cls, scores: RowScores, share: np.ndarray, group: np.ndarray, edges: np.ndarray
    ) -> "BinGaps":
        confidence, bins = scores.confidence, len(edges) - 1
        number, gaps = bin_numbers(confidence, edges), share * (confidence - scores.correct)
        if group.max() + 1 == len(group):  # every row is on its own, which is much quicker
            observed = np.bincount(number, gaps**2, bins)
        else:
            cell, cells = pd.factorize(group * bins + number)  # a group's rows in one bin
            observed = np.bincount(cells % bins, np.bincount(cell, gaps) ** 2, bins)
        # A few rows that are all right show no noise, so take at least a calibrated model's.
        if_calibrated = np.bincount(number, share**2 * confidence * (1 - confidence), bins)
        noise = np.sqrt(np.maximum(observed, if_calibrated))
        return cls(np.bincount(number, share, bins), np.bincount(number, gaps, bins), noise)

    def bias(self) -> float:
        """How far ECE may be too high. Noise adds to a gap near 0, whichever way it falls."""
        gap, noise = np.abs(self.gap[self.noise > 0]), self.noise[self.noise > 0]
        k = np.maximum(gap / noise - 1, 0)  # the true gap may be a deviation nearer to 0
        density = np.exp(-(k**2) / 2) / np.sqrt(2 * np.pi)
        return float(2 * noise @ (density - k * ndtr(-k)))


def score_intervals(
    predictions: Predictions, bins: int = 10, *, equal_mass: bool = False
) -> pd.DataFrame:
    """One row a metric, with its `value` and a 95% interval from `low` to `high`.

    The metrics are accuracy, ECE, MCE, NLL, the Brier score and overconfidence. The intervals
    cover the choice of rows, with those of one premise or group taken together, and not the
    training seed. It refuses fewer than 20 groups. `attrs["finding"]` says in words whether the
    model is miscalibrated. With under 10 errors NLL has no upper bound: `high` is then inf, and
    `attrs["note"]`, which is otherwise empty, says why.
    """
    predictions = as_predictions(predictions)
    scores = row_scores(predictions)
    sample = Sample(scores, row_shares(predictions), row_groups(predictions))
    edges = bin_edges(scores.confidence, bins, equal_mass, predictions.weights)
    gaps = BinGaps.of_rows(scores, sample.share, sample.group, edges)
    rows = {"accuracy": sample.accuracy(), "ece": sample.ece(gaps, edges)}
    rows["mce"] = tuple(np.maximum(_largest_gap(gaps), rows["ece"]))  # it is never below ECE
    for name, loss in scores.losses.items():
        rows[name] = sample.loss(loss, WORST_BRIER if name == "brier" else None)
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["value", "low", "high"])
    table["low"] = table["low"].clip(0, table["value"])
    table["high"] = table["high"].clip(lower=table["value"])
    table.loc["overconfidence"] = sample.overconfidence()
    nll, _, highest_nll = rows["nll"]
    note = f"NLL has no upper bound: {TOO_FEW_ERRORS}" if nll < highest_nll == np.inf else ""
    table.attrs = {"source": predictions.source, "finding": finding(table, predictions)}
    table.attrs["note"] = note
    return table.rename_axis("metric")


def effective_errors(correct: np.ndarray, share: np.ndarray, group: np.ndarray) -> int:
    """Errors in one group count as one, and errors of unequal weight as fewer."""
    errors = np.bincount(group, share * ~correct)
    return round(effective_count(errors)) if errors.any() else 0


class Sample:
    """One model's rows. Each method gives a value, and the two ends of its interval."""

    def __init__(self, scores: RowScores, share: np.ndarray, group: np.ndarray) -> None:
        self.share, self.group, self.groups = share, group, effective_groups(share, group)
        self.confidence, self.correct = scores.confidence, scores.correct
        self.one_more = max(1 / self.groups, share.max())  # a usual group, or the heaviest row
        self.errors = effective_errors(self.correct, share, group)
        self.accuracy_noise = standard_error(self.correct, share, group)
        self.noise_if_calibrated = np.sqrt(share**2 @ (self.confidence * (1 - self.confidence)))

    def accuracy(self, level: float = 0.95) -> Interval:
        """Clopper and Pearson's interval, for as many independent rows as these are worth."""
        accuracy = float(np.clip(self.share @ self.correct, 0, 1))
        # A few errors cannot show that a group's rows fail apart, so one more group fails whole.
        of_one_row = accuracy * (1 - accuracy) + self.one_more
        of_the_mean = self.accuracy_noise**2 + self.one_more**2
        widening = student_factor(self.groups, level) / ndtri((1 + level) / 2)
        worth = min(of_one_row / of_the_mean / widening**2, effective_count(self.share))
        return accuracy, *clopper_pearson(accuracy, worth, level)

    def overconfidence(self, level: float = 0.95) -> Interval:
        """A count of errors is skewed, so this leans as the interval of accuracy does."""
        over, half = self._gap(self.confidence - self.correct, level)
        accuracy, lowest, highest = self.accuracy(level)
        if_symmetric = student_factor(self.groups, level) * self.accuracy_noise
        below = half + (highest - accuracy - if_symmetric)
        above = half + (accuracy - lowest - if_symmetric)
        return over, over - max(below, 0), over + max(above, 0)

    def ece(self, gaps: BinGaps, edges: np.ndarray) -> Interval:
        side = np.sign(gaps.gap)[bin_numbers(self.confidence, edges)]
        ece, half = self._gap(side * (self.confidence - self.correct))
        # ECE is never below the size of the overconfidence, which has no bias. That is a second
        # chance to be wrong, so it gets a 98% interval.
        _, least, most = self.overconfidence(0.98)
        low = max(ece - half - gaps.bias(), least, -most)
        _, least, most = self.overconfidence()
        return ece, low, min(max(ece + half, most, -least), 1)

    def loss(self, loss: np.ndarray, worst: float | None) -> Interval:
        """A few large losses make most of the mean, so its interval is that of a gamma.

        As in Fay and Feuer's, the upper end allows for one more group: one whose rows all have
        the `worst` loss or, where that has no limit, one like the costliest here.
        """
        mean = float(self.share @ loss)
        if mean == np.inf:
            return mean, mean, mean
        widening = student_factor(max(self.errors, FEW_ERRORS)) / Z
        noise = standard_error(loss, self.share, self.group) * widening
        low = _gamma_quantile(mean, noise, 0.025)
        if worst is None and self.errors < FEW_ERRORS:
            return mean, low, np.inf
        costliest = max(
            np.bincount(self.group, self.share * loss).max(), self.share.max() * loss.max()
        )
        unseen = self.one_more * worst if worst else costliest
        high = _gamma_quantile(mean + unseen, np.hypot(noise, unseen), 0.975)
        return mean, low, min(high, worst or np.inf)

    def _gap(self, gaps: np.ndarray, level: float = 0.95) -> tuple[float, float]:
        """A mean gap and its half-width, which is at least that of a calibrated model."""
        seen = student_factor(self.groups, level) * standard_error(gaps, self.share, self.group)
        if_calibrated = ndtri((1 + level) / 2) * self.noise_if_calibrated
        return float(self.share @ gaps), max(seen, if_calibrated)


def wilson(share: Any, rows: Any) -> tuple[Any, Any]:
    """The 95% interval of a share of independent rows."""
    centre = share + Z**2 / (2 * rows)
    half = Z * np.sqrt(share * (1 - share) / rows + Z**2 / (4 * rows**2))
    return (centre - half) / (1 + Z**2 / rows), (centre + half) / (1 + Z**2 / rows)


def clopper_pearson(share: float, rows: float, level: float) -> tuple[float, float]:
    """A wider interval than Wilson's, which holds even where hits or misses are very few."""
    hits, misses, tail = share * rows, (1 - share) * rows, (1 - level) / 2
    low = betaincinv(hits, misses + 1, tail) if hits else 0
    high = betaincinv(hits + 1, misses, 1 - tail) if misses else 1
    return low, high


def _gamma_quantile(mean: float, noise: float, share_below: float) -> float:
    if not noise > 1e-9 * mean:
        return mean
    shape = (mean / noise) ** 2
    return float(gammaincinv(shape, share_below) * mean / shape)


def _largest_gap(gaps: BinGaps) -> Interval:
    """MCE, with bounds from intervals that hold for all bins at once."""
    share, gap, noise = (values[gaps.share > 0] for values in gaps)
    size, half = np.abs(gap) / share, ndtri(1 - 0.025 / len(share)) * noise / share
    return size.max(), (size - half).max(), min((size + half).max(), 1)
