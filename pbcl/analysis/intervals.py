"""95% intervals for one model's scores, and the bias that any interval of ECE must allow for."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, gammaincinv, ndtr, ndtri

from pbcl.analysis import grouping
from pbcl.analysis.findings import finding
from pbcl.analysis.grouping import effective_count, group_sums, standard_error, student_factor
from pbcl.metrics import ROW_METRICS, Bins, blocks
from pbcl.predictions import Predictions, as_predictions

Z = float(ndtri(0.975))
FEW_ERRORS = 10
TOO_FEW_ERRORS = f"under {FEW_ERRORS} independent errors cannot show what the next one may cost"
HAS_ZEROS = "some probabilities are 0, and one label on such a class makes it infinite"
WORST_LOSS = {"brier": 2.0}

Interval = tuple[float, float, float]


def score_intervals(
    predictions: Predictions, bins: int = 10, *, equal_mass: bool = False
) -> pd.DataFrame:
    """One row a metric, with its `value` and a 95% interval from `low` to `high`.

    The metrics are accuracy, ECE, MCE, NLL, the Brier score and overconfidence. The intervals
    cover the choice of rows, with those of one premise or group taken together, and not the
    training seed. It refuses fewer than 20 groups. `attrs["finding"]` says in words whether the
    model is miscalibrated. With under 10 errors, or with probabilities of 0, NLL has no upper
    bound: `high` is then inf, and `attrs["note"]`, which is otherwise empty, says why.
    """
    model = as_predictions(predictions)
    sample = Sample(model, grouping.independent_groups(model), bins, equal_mass)
    rows = {"accuracy": sample.accuracy(), "ece": sample.ece(), "mce": sample.gaps.largest()}
    rows["mce"] = tuple(np.maximum(rows["mce"], rows["ece"]))  # it is never below ECE
    rows |= {name: sample.loss(name) for name in ROW_METRICS}
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["value", "low", "high"])
    table["low"] = table["low"].clip(0, table["value"])
    table["high"] = table["high"].clip(lower=table["value"])
    table.loc["overconfidence"] = sample.overconfidence()
    nll, _, highest = rows["nll"]
    cause = HAS_ZEROS if sample.has_zeros else TOO_FEW_ERRORS
    note = f"NLL has no upper bound: {cause}." if nll < highest == np.inf else ""
    words = finding(table, model, sample.class_means)
    table.attrs = {"source": model.source, "finding": words, "note": note}
    return table.rename_axis("metric")


class BinGaps(NamedTuple):
    """For each bin: its share of the rows, what it adds to overconfidence, and that one's noise."""

    share: np.ndarray
    gap: np.ndarray
    noise: np.ndarray

    def bias(self) -> float:
        """How far ECE may be too high. Noise adds to a gap near 0, whichever way it falls."""
        gap, noise = np.abs(self.gap[self.noise > 0]), self.noise[self.noise > 0]
        k = np.maximum(gap / noise - 1, 0)  # the true gap may be a deviation nearer to 0
        density = np.exp(-(k**2) / 2) / np.sqrt(2 * np.pi)
        return float(2 * noise @ (density - k * ndtr(-k)))

    def largest(self) -> Interval:
        """MCE, with bounds from intervals that hold for all bins at once."""
        share, gap, noise = (values[self.share > 0] for values in self)
        size, half = np.abs(gap) / share, ndtri(1 - 0.025 / len(share)) * noise / share
        return size.max(), (size - half).max(), min((size + half).max(), 1)


class Sample:
    """One model's rows. Each public method gives a value, and the two ends of its interval.

    A row's `excess` is its confidence, less 1 if it is right. `if_calibrated` is the variance
    that each bin's gap would have in a calibrated model. `groups` is the effective sample size.
    """

    def __init__(
        self, model: Predictions, group: np.ndarray, bins: int, equal_mass: bool = False
    ) -> None:
        binned, share = Bins(model, bins, equal_mass), grouping.row_shares(model)
        self.correct, self.bin = np.empty(len(model), bool), np.empty(len(model), np.intp)
        self.excess, self.if_calibrated = np.empty(len(model)), np.zeros(bins)
        self.losses = {name: np.empty(len(model)) for name in ROW_METRICS}
        self.class_means = np.zeros(len(model.classes))
        for block in blocks(model):
            part, p = block.rows, block.confidence
            self.correct[part], self.excess[part] = block.correct, p - block.correct
            self.bin[part] = binned.numbers(p)
            self.class_means += block.probabilities @ share[part]
            np.add.at(self.if_calibrated, self.bin[part], share[part] ** 2 * p * (1 - p))
            for name, metric in ROW_METRICS.items():
                self.losses[name][part] = metric(block)
        self.share, self.group, self.gaps = share, group, self._bin_gaps(share, group, bins)
        self.has_zeros = model.logits.min() == -np.inf and -np.inf in model.logits[~model.masked]
        self.groups = effective_count(group_sums(share, group))
        self.one_more = max(1 / self.groups, share.max())  # a usual group, or the heaviest row
        self.errors = effective_errors(self.correct, share, group)
        self.accuracy_noise = standard_error(self.correct, share, group)
        self.excess_noise = standard_error(self.excess, share, group)

    def accuracy(self, level: float = 0.95) -> Interval:
        """Clopper and Pearson's interval, at these rows' effective sample size."""
        accuracy = float(np.clip(self.share @ self.correct, 0, 1))
        # A few errors cannot show that a group's rows fail apart, so one more group fails whole.
        of_one_row = accuracy * (1 - accuracy) + self.one_more
        of_the_mean = self.accuracy_noise**2 + self.one_more**2
        widening = student_factor(self.groups, level) / ndtri((1 + level) / 2)
        size = min(of_one_row / of_the_mean / widening**2, effective_count(self.share))
        return accuracy, *clopper_pearson(accuracy, size, level)

    def overconfidence(self, level: float = 0.95) -> Interval:
        """A count of errors is skewed, so this leans as the interval of accuracy does."""
        over, half = float(self.gaps.gap.sum()), self._half_width(self.excess_noise, level)
        accuracy, lowest, highest = self.accuracy(level)
        if_symmetric = student_factor(self.groups, level) * self.accuracy_noise
        below = half + (highest - accuracy - if_symmetric)
        above = half + (accuracy - lowest - if_symmetric)
        return over, over - max(below, 0), over + max(above, 0)

    def ece(self) -> Interval:
        noise = standard_error(
            np.sign(self.gaps.gap)[self.bin] * self.excess, self.share, self.group
        )
        ece, half = float(abs(self.gaps.gap).sum()), self._half_width(noise)
        # ECE is never below the size of the overconfidence, which has no bias. That is a second
        # chance to be wrong, so it gets a 98% interval.
        _, least, most = self.overconfidence(0.98)
        low = max(ece - half - self.gaps.bias(), least, -most)
        _, least, most = self.overconfidence()
        return ece, low, min(max(ece + half, most, -least), 1)

    def loss(self, name: str) -> Interval:
        """A few large losses make most of the mean, so its interval is that of a gamma.

        As in Fay and Feuer's, the upper end allows for one more group: one whose rows all have
        the worst loss or, where that has no limit, one like the costliest here.
        """
        loss, worst = self.losses[name], WORST_LOSS.get(name)
        if (mean := float(self.share @ loss)) == np.inf:
            return mean, mean, mean
        widening = student_factor(max(self.errors, FEW_ERRORS)) / Z
        noise = standard_error(loss, self.share, self.group) * widening
        low = _gamma_quantile(mean, noise, 0.025)
        if worst is None and (self.errors < FEW_ERRORS or self.has_zeros):
            return mean, low, np.inf
        costliest = group_sums(self.share * loss, self.group).max()
        unseen = self.one_more * worst if worst else max(costliest, self.share.max() * loss.max())
        high = _gamma_quantile(mean + unseen, np.hypot(noise, unseen), 0.975)
        return mean, low, min(high, worst or np.inf)

    def _half_width(self, noise: float, level: float = 0.95) -> float:
        """That of a mean gap with this standard error, and at least a calibrated model's."""
        if_calibrated = ndtri((1 + level) / 2) * np.sqrt(self.if_calibrated.sum())
        return max(student_factor(self.groups, level) * noise, if_calibrated)

    def _bin_gaps(self, share: np.ndarray, group: np.ndarray, bins: int) -> BinGaps:
        number, gaps = self.bin, share * self.excess
        if group.max() + 1 < len(gaps):  # a group's rows in one bin count as one
            cell, cells = pd.factorize(group * bins + number)
            number, gaps = cells % bins, np.bincount(cell, gaps)
        # A few rows that are all right show no noise, so take at least a calibrated model's.
        noise = np.sqrt(np.maximum(np.bincount(number, gaps**2, bins), self.if_calibrated))
        return BinGaps(np.bincount(self.bin, share, bins), np.bincount(number, gaps, bins), noise)


def effective_errors(correct: np.ndarray, share: np.ndarray, group: np.ndarray) -> int:
    """Errors in one group count as one, and errors of unequal weight as fewer."""
    errors = group_sums(share * ~correct, group)
    return round(effective_count(errors)) if errors.any() else 0


def clopper_pearson(share: Any, rows: Any, level: float = 0.95) -> tuple[Any, Any]:
    """The interval of a share of independent rows. It holds even where hits or misses are few."""
    hits, misses, tail = share * rows, (1 - share) * rows, (1 - level) / 2
    low, high = betaincinv(hits, misses + 1, tail), betaincinv(hits + 1, misses, 1 - tail)
    return np.where(hits > 0, low, 0)[()], np.where(misses > 0, high, 1)[()]


def _gamma_quantile(mean: float, noise: float, share_below: float) -> float:
    if not noise > 1e-9 * mean:
        return mean
    shape = (mean / noise) ** 2
    return float(gammaincinv(shape, share_below) * mean / shape)
