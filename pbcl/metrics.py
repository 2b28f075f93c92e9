"""Accuracy and calibration, in float64 whatever the logits' type."""

from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pbcl.arrays import log_softmax
from pbcl.errors import InputError, quoted
from pbcl.predictions import Predictions, as_predictions

Weights: TypeAlias = np.ndarray | None

MAX_BINS = 10_000
CHUNK_SCORES = 200_000
# A probability of 0.9 can come back from its logit as 0.9000000000000001, and must not change bin.
EDGE_TOLERANCE = 1e-13

# The metrics that are a mean over rows. Each takes three [classes, rows] arrays: the
# probabilities, their logarithms, and whether the class is the row's label.
ROW_METRICS: dict[str, Callable[..., np.ndarray]] = {
    "nll": lambda p, log_p, is_label: -np.where(is_label, log_p, 0).sum(axis=0),
    "brier": lambda p, log_p, is_label: ((p - is_label) ** 2).sum(axis=0),
}
METRICS = ("accuracy", "ece", "mce", *ROW_METRICS)


class RowScores(NamedTuple):
    confidence: np.ndarray
    correct: np.ndarray
    losses: dict[str, np.ndarray]


def row_scores(predictions: Predictions) -> RowScores:
    """What each row adds to the metrics. Worked in chunks, so that memory stays small."""
    rows, classes = predictions.logits.shape
    confidence, losses = np.empty(rows), {name: np.empty(rows) for name in ROW_METRICS}
    size = max(1, CHUNK_SCORES // classes)
    for start in range(0, rows, size):
        chunk = slice(start, start + size)
        log_p = log_softmax(predictions.logits[chunk].T, axis=0)  # numpy sums long rows faster
        p, is_label = np.exp(log_p), np.arange(classes)[:, None] == predictions.labels[chunk]
        # Where only the confidence is known, the answer stands even if that is under a half.
        confidence[chunk] = p[1] if predictions.confidence_only else p.max(axis=0)
        for name, metric in ROW_METRICS.items():
            losses[name][chunk] = metric(p, log_p, is_label)
    if predictions.weights is not None:
        losses["nll"][predictions.weights == 0] = 0  # even if it is infinite
    return RowScores(confidence, predictions.correct, losses)


def bin_edges(
    confidence: np.ndarray, bins: int, equal_mass: bool = False, weights: Weights = None
) -> np.ndarray:
    if not isinstance(bins, Integral) or not 1 <= bins <= MAX_BINS:
        raise InputError(f"bins must be a whole number from 1 to {MAX_BINS:,}, not {quoted(bins)}.")
    edges = np.arange(bins + 1) / bins
    if equal_mass:  # equal confidences share a bin, so there may be fewer bins than asked for
        inner = np.quantile(confidence, edges[1:-1], method="inverted_cdf", weights=weights)
        return np.unique([0.0, *inner, 1.0])
    return edges


def bin_numbers(confidence: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The bin (a, b] that each confidence falls in."""
    bins = len(edges) - 1
    if np.array_equal(edges, np.arange(bins + 1) / bins):  # much quicker than a search
        return ((confidence - EDGE_TOLERANCE) * bins).astype(np.int64).clip(0, bins - 1)
    return np.searchsorted(edges[1:-1] + EDGE_TOLERANCE, confidence)


def _bins(
    confidence: np.ndarray, correct: np.ndarray, edges: np.ndarray, weights: Weights
) -> dict[str, np.ndarray]:
    """Rows, mean confidence and accuracy of each bin that is not empty."""
    number = bin_numbers(confidence, edges)
    mass = np.bincount(number, weights)
    filled = np.flatnonzero(mass)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(number, values if weights is None else values * weights)[filled]

    columns = {
        "low": edges[filled],
        "high": edges[filled + 1],
        "rows": mass[filled] if weights is None else np.bincount(number)[filled],
        "confidence": total(confidence) / mass[filled],
        "accuracy": total(correct) / mass[filled],
    }
    if weights is not None:
        columns |= {"weight": mass[filled], "effective_rows": mass[filled] ** 2 / total(weights)}
    return columns


def refuse_confidence_only(predictions: Predictions) -> None:
    if predictions.confidence_only:
        raise InputError(
            "This needs a score for each class, and these rows have only their answer's confidence."
        )


def class_probabilities(predictions: Predictions) -> Iterator[np.ndarray]:
    """Each class's probabilities in turn, so that memory stays small."""
    refuse_confidence_only(predictions)
    columns = predictions.logits.T
    top = reduce(np.maximum, columns).astype(np.float64)
    total = sum(np.exp(logits - top) for logits in columns)
    return (np.exp(logits - top) / total for logits in columns)


def class_bins(
    predictions: Predictions, bins: int, equal_mass: bool
) -> Iterator[dict[str, np.ndarray]]:
    for column, probability in enumerate(class_probabilities(predictions)):
        edges = bin_edges(probability, bins, equal_mass, predictions.weights)
        yield _bins(probability, predictions.labels == column, edges, predictions.weights)


def bin_mass(bins: pd.DataFrame | Mapping[str, np.ndarray]) -> Any:
    """How much each bin counts: its rows, or their weight if they have one."""
    return bins["weight"] if "weight" in bins else bins["rows"]


def calibration_errors(bins: pd.DataFrame | Mapping[str, np.ndarray]) -> tuple[float, float]:
    """ECE, the mean gap of the bins weighted by their rows, and MCE, the largest gap."""
    gap = abs(bins["accuracy"] - bins["confidence"])
    return float(np.average(gap, weights=bin_mass(bins))), float(gap.max())


def noise_floor(confidence: np.ndarray, edges: np.ndarray, weights: Weights = None) -> float:
    """The ECE to expect of a perfectly calibrated model with these confidences.

    A bin's hits are about normal around their expectation, and miss it by 0.8 deviations.
    """
    share = 1 / len(confidence) if weights is None else weights / weights.sum()
    of_rows = share**2 * confidence * (1 - confidence)
    return float(np.sqrt(2 / np.pi * np.bincount(bin_numbers(confidence, edges), of_rows)).sum())


def score(
    predictions: Predictions, bins: int = 10, *, equal_mass: bool = False
) -> dict[str, float]:
    """The `accuracy`, `ece`, `mce`, `nll` and `brier`, with the `rows` and `dropped` rows.

    ECE and MCE use the top label and `bins` bins (a, b] of equal width, or of `equal_mass`.
    `ece_floor` is the ECE that a calibrated model would show by chance on as many rows.
    `classwise_ece` is the mean over classes of the ECE of that class's probability, on all rows.
    `overconfidence` is the mean confidence minus the accuracy.
    Brier is summed over the classes. NLL is in nats and never clipped: it is infinite if a row's
    own label is masked, and `masked_labels` then counts those rows. Rows with only a confidence
    have two classes, right and wrong, and no `classwise_ece`.
    """
    predictions = as_predictions(predictions)
    (confidence, correct, losses), weights = row_scores(predictions), predictions.weights
    edges = bin_edges(confidence, bins, equal_mass, weights)
    ece, mce = calibration_errors(_bins(confidence, correct, edges, weights))
    accuracy = float(np.average(correct, weights=weights))
    scores = {
        "rows": len(predictions),
        "dropped": predictions.dropped,
        "accuracy": accuracy,
        "ece": ece,
        "mce": mce,
        **{name: float(np.average(loss, weights=weights)) for name, loss in losses.items()},
        "ece_floor": noise_floor(confidence, edges, weights),
    }
    if not predictions.confidence_only:
        by_class = class_bins(predictions, bins, equal_mass)
        scores["classwise_ece"] = float(np.mean([calibration_errors(one)[0] for one in by_class]))
    scores["overconfidence"] = float(np.average(confidence, weights=weights)) - accuracy
    if masked := int(np.isinf(losses["nll"]).sum()):
        scores["masked_labels"] = masked
    return scores


def reliability(
    predictions: Predictions, bins: int = 10, *, equal_mass: bool = False, by_class: bool = False
) -> pd.DataFrame:
    """The table behind a reliability diagram, with one row for each bin that is not empty.

    Its columns are the edges `low` and `high`, `rows`, mean `confidence` and `accuracy`.
    `by_class` bins each class's probability instead of the top label's. The columns are then
    `class`, `low`, `high`, `rows`, mean `probability`, and the `share` of rows with that label.
    Weighted rows add each bin's `weight`, and the `effective_rows` that its rows are worth.
    """
    predictions = as_predictions(predictions)
    if by_class:
        each = map(pd.DataFrame, class_bins(predictions, bins, equal_mass))
        table = pd.concat(each, keys=predictions.classes, names=["class", None])
        table = table.reset_index("class").reset_index(drop=True)
        table = table.rename(columns={"confidence": "probability", "accuracy": "share"})
    else:
        (confidence, correct, _), weights = row_scores(predictions), predictions.weights
        edges = bin_edges(confidence, bins, equal_mass, weights)
        table = pd.DataFrame(_bins(confidence, correct, edges, weights))
    table.attrs["source"] = f"{predictions.source}, {len(predictions):,} rows".removeprefix(", ")
    return table


def ece_by_bins(predictions: Predictions) -> pd.DataFrame:
    """ECE and its noise floor under several ways of binning."""
    confidence, correct, _ = row_scores(predictions)
    rows = []
    for binning in ("equal width", "equal mass"):
        for bins in (5, 10, 15, 20, 30, 50, 100):
            edges = bin_edges(confidence, bins, equal_mass=binning == "equal mass")
            ece, _ = calibration_errors(_bins(confidence, correct, edges, None))
            rows.append((binning, bins, ece, noise_floor(confidence, edges)))
    return pd.DataFrame(rows, columns=["binning", "bins", "ece", "ece_floor"])
