"""Temperature scaling: the one number that all logits are best divided by."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from pbcl.arrays import MAX_LOGIT
from pbcl.errors import InputError, notice
from pbcl.metrics import impossible_labels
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


def fit_temperature(predictions: Predictions | ArrayLike, labels: ArrayLike | None = None) -> float:
    """The temperature with the lowest NLL. Fit it on other rows than those you report.

    Call it as `fit_temperature(logits, labels)` or `fit_temperature(predictions)`. It refuses rows
    that have no best temperature, or a harmful one: the model is no better than chance, is hardly
    ever wrong, or gives a label probability 0. For that last case `fit_calibrator` adds a floor.
    """
    rows = rows_to_fit(as_predictions(predictions, labels))
    temperature, problem = search_temperature(rows)
    if problem:
        raise UselessFit(problem)
    refuse_blind_sharpening(rows, rows.with_temperature(temperature))
    return temperature


def search_temperature(rows: Predictions) -> tuple[float, str]:
    """The temperature at which the search ends, and why it is useless, or "" if it is not."""
    rows = rows_to_fit(rows)
    _, at_zero = impossible_labels(rows)
    if at_zero.any():
        raise UselessFit(
            f"Rows whose label has probability 0 {_which(at_zero)} make NLL infinite at every "
            "temperature. `fit_calibrator` fits a temperature together with a floor for the zeros."
        )
    return best_temperature(rows.scores, rows.labels, rows.weights, rows.three_way is not None)


def best_temperature(
    logits: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None, merged: bool = False
) -> tuple[float, str]:
    """The same for arrays. If `merged`, the label 1 stands for the last two of three columns."""
    from scipy.optimize import brentq  # it loads slowly, and scoring does not need it

    logits = logits.astype(np.float64)
    if merged:
        of_label = np.where(labels[:, None] == [0, 1, 1], logits, -np.inf)
    else:
        of_label = np.take_along_axis(logits, labels[:, None], axis=1)
    expected, observed = _mean_logit(logits), _mean_logit(of_label)

    @cache
    def slope(log_temperature: float) -> float:
        """The derivative of NLL by 1 / temperature. It is positive while the model is too sure."""
        temperature = np.exp(log_temperature)
        return float(np.average(expected(temperature) - observed(temperature), weights=weights))

    # NLL is convex in 1 / temperature, so its slope crosses zero once or never. With merged
    # classes it is only nearly convex, and the crossing found is a minimum all the same.
    low, high = _usual_gap(logits) * np.array([1 / SEARCH_FACTOR, SEARCH_FACTOR])
    if slope(np.log(high)) >= 0:
        return float(high), AT_CHANCE
    if slope(np.log(low)) <= 0:
        return float(low), ALL_RIGHT
    return float(np.exp(brentq(slope, np.log(low), np.log(high), xtol=1e-12))), ""


def rows_to_fit(rows: Predictions) -> Predictions:
    """The rows that a calibrator can learn from: those with weight, whose label is not masked."""
    masked, _ = impossible_labels(rows)
    kept = ~masked if rows.weights is None else ~masked & (rows.weights > 0)
    if not kept.any():
        raise InputError("In every row the label's own score is masked, so nothing can be fitted.")
    if masked.any():
        notice(f"Rows whose label is masked {_which(masked)} are left out of the fit.")
    return rows if kept.all() else rows[kept]


def refuse_blind_sharpening(before: Predictions, after: Predictions) -> None:
    """Refuse a fit that makes a model surer, if it rests on hardly any errors."""
    errors = min((~rows.correct).sum() for rows in (before, after))
    hardly_any = errors < min(FEWEST_ERRORS, NEARLY_NONE * len(before))
    if errors == 0 or (hardly_any and after.confidence.mean() > before.confidence.mean()):
        raise UselessFit(ALL_RIGHT)


def _mean_logit(logits: np.ndarray) -> Callable[[float], np.ndarray]:
    """A function from a temperature to each row's mean logit under the softmax."""
    columns = np.ascontiguousarray(logits.T)
    top = columns.max(axis=0)
    below_top = np.maximum(columns - top, -MAX_LOGIT)  # unlike -inf, it can be multiplied by 0

    def at(temperature: float) -> np.ndarray:
        odds = np.exp(below_top / temperature)
        return top + np.einsum("cr,cr->r", odds, below_top) / odds.sum(axis=0)

    return at


def _usual_gap(logits: np.ndarray) -> float:
    """The median gap between a row's two highest logits, which sets the scale of the search."""
    gaps = np.diff(np.sort(logits, axis=1)[:, -2:])
    gaps = gaps[(gaps > 0) & (gaps < np.inf)]
    return max(float(np.median(gaps)), 1 / MAX_LOGIT) if len(gaps) else 1.0


def _which(found: np.ndarray) -> str:
    return f"({found.sum():,}, first row {found.argmax()}, counting from 0)"
