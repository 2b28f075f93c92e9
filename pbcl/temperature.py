"""Temperature scaling: the one number that all logits are best divided by."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from pbcl.arrays import MAX_LOGIT, log_softmax
from pbcl.errors import InputError, notice
from pbcl.predictions import Predictions, as_predictions

SEARCH_FACTOR = 1000.0
FEWEST_ERRORS, NEARLY_NONE = 3, 0.1  # a fit may make a model surer on so many errors, or this share
AT_CHANCE = (
    "The scores are no better than chance on these rows, so the best temperature would only make "
    "every class as likely. Check the order of the classes, or fit a vector."
)
ALL_RIGHT = (
    "The model is right on all or nearly all of these rows, so a fit cannot learn how often it "
    "errs, and would only make it surer. Give more rows."
)


class UselessFit(InputError):
    """A calibrator that these rows cannot teach, or that would do harm."""


def row_shares(model: Predictions) -> np.ndarray:
    """Each row's share of a mean over rows."""
    weights = np.ones(len(model)) if model.weights is None else model.weights
    return weights / weights.sum()


def row_counts(model: Predictions) -> np.ndarray:
    """How many rows each is worth in a fit, whatever the weights' unit.

    The lightest counts as one, unless it is far lighter than the rest.
    """
    share = row_shares(model)
    return share / max(share[share > 0].min(), share.mean() / 10)


class FitRows(NamedTuple):
    """What a calibrator learns from. A masked logit is -inf."""

    logits: np.ndarray
    labels: np.ndarray
    counts: np.ndarray
    # Two-class labels on three scores: the label 1 stands for the last two columns together.
    merged: bool = False

    @classmethod
    def of(cls, rows: Predictions, three_way: bool = True) -> "FitRows":
        merged = three_way and rows.three_way is not None
        logits = np.asarray(rows.three_way if merged else rows.logits, dtype=np.float64)
        return cls(logits, rows.labels, row_counts(rows), merged)

    def label_of_column(self) -> np.ndarray:
        return np.array([0, 1, 1]) if self.merged else np.arange(self.logits.shape[1])

    def is_label(self) -> np.ndarray:
        """[classes, rows]: whether the class is the row's label, or a part of it."""
        return self.label_of_column()[:, None] == self.labels


def all_scores(rows: Predictions) -> np.ndarray:
    """The logits as the model gave them, before any classes were merged."""
    return rows.logits if rows.three_way is None else rows.three_way


def fit_temperature(predictions: Predictions) -> float:
    """The temperature with the lowest NLL. Fit it on other rows than those you report.

    It refuses rows on which the model is no better than chance, or hardly ever wrong: they have
    no best temperature, or one that would do harm.
    """
    rows = rows_to_fit(as_predictions(predictions))
    temperature, doubt = best_temperature(FitRows.of(rows))
    if doubt:
        raise UselessFit(doubt)
    refuse_blind_sharpening(rows, rows.with_temperature(temperature))
    return temperature


def search_temperature(predictions: Predictions) -> tuple[float, str]:
    """The temperature at which the search ends, and why it is useless, or "" if it is not."""
    return best_temperature(FitRows.of(rows_to_fit(predictions)))


def rows_to_fit(predictions: Predictions) -> Predictions:
    """The rows that a calibrator can learn from."""
    is_lost = np.isneginf(predictions.logits[np.arange(len(predictions)), predictions.labels])
    if is_lost.all():
        raise InputError("In every row the label's own score is masked, so nothing can be fitted.")
    if is_lost.any():
        notice(
            f"Rows whose own label is masked ({is_lost.sum():,}, first row {is_lost.argmax()}, "
            "counting from 0) are left out of the fit: no calibrator can restore a masked class."
        )
    kept = ~is_lost & (row_shares(predictions) > 0)
    return predictions if kept.all() else predictions[kept]


def refuse_blind_sharpening(before: Predictions, after: Predictions) -> None:
    """A sure error shows that a model is too sure. A lack of errors does not show how unsure."""
    errors = min((~rows.correct).sum() for rows in (before, after))
    hardly_any = errors < min(FEWEST_ERRORS, NEARLY_NONE * len(before))
    if errors == 0 or (hardly_any and after.confidence.mean() > before.confidence.mean()):
        raise UselessFit(ALL_RIGHT)


def best_temperature(rows: FitRows) -> tuple[float, str]:
    """The search spans a factor of 1,000 either side of the usual gap between the top logits."""
    # A finite stand-in for a mask has no probability either, and can be multiplied by 0.
    logits = np.ascontiguousarray(np.maximum(rows.logits, -MAX_LOGIT).T)
    highest = np.sort(rows.logits, axis=1)[:, -2:]
    gaps = highest[:, 1] - highest[:, 0]
    gaps = gaps[(gaps > 0) & (gaps < np.inf)]
    usual_gap = max(float(np.median(gaps)), 1 / MAX_LOGIT) if len(gaps) else 1.0
    low, high = usual_gap / SEARCH_FACTOR, usual_gap * SEARCH_FACTOR
    of_label = np.where(rows.is_label(), logits, -MAX_LOGIT)
    label_logit = of_label.max(axis=0)
    logits, of_label = logits - label_logit, of_label - label_logit

    def mean_logit(logits: np.ndarray, temperature: float) -> np.ndarray:
        return (np.exp(log_softmax(logits / temperature, axis=0)) * logits).sum(axis=0)

    @cache
    def slope(log_temperature: float) -> float:
        """The derivative of NLL by 1 / temperature. It is positive while the model is too sure."""
        temperature = np.exp(log_temperature)
        within_label = mean_logit(of_label, temperature) if rows.merged else 0
        return float(rows.counts @ (mean_logit(logits, temperature) - within_label))

    # NLL is convex in 1 / temperature, so its slope crosses zero once or never. With merged
    # classes it is only nearly convex, and the crossing found is a minimum all the same.
    if slope(np.log(high)) >= 0:
        return high, AT_CHANCE
    if slope(np.log(low)) <= 0:
        return low, ALL_RIGHT
    return float(np.exp(brentq(slope, np.log(low), np.log(high), xtol=1e-12))), ""
