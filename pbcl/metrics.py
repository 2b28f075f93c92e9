"""Accuracy and calibration, in float64 whatever the logits' type.

The rows are read in blocks that fit the processor's cache, and only sums are kept.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from numbers import Integral, Real
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pbcl.errors import InputError, quoted
from pbcl.predictions import Predictions, as_predictions

MAX_BINS = 10_000
BLOCK_SCORES = 50_000
# A probability of 0.9 can come back from its logit as 0.9000000000000001, and must not change bin.
EDGE_TOLERANCE = 1e-13


class Block(NamedTuple):
    """Some rows. Its matrices are [classes, rows], since numpy is quickest along long rows."""

    rows: slice
    probabilities: np.ndarray
    is_label: np.ndarray
    log_likelihood: np.ndarray
    confidence: np.ndarray
    correct: np.ndarray
    weights: np.ndarray


# The metrics that are a mean over rows: what each row adds to that mean.
ROW_METRICS: dict[str, Callable[[Block], np.ndarray]] = {
    "nll": lambda block: -block.log_likelihood,
    "brier": lambda block: ((block.probabilities - block.is_label) ** 2).sum(axis=0),
}
METRICS = ("accuracy", "ece", "mce", *ROW_METRICS)


def score(
    predictions: Predictions | ArrayLike,
    labels: ArrayLike | None = None,
    bins: int = 10,
    *,
    equal_mass: bool = False,
) -> dict[str, float]:
    """The `accuracy`, `ece`, `mce`, `nll` and `brier`, with the `rows` and `dropped` rows.

    Call it as `score(logits, labels)`, or as `score(predictions)` or `score(predictions, bins)`.

    ECE and MCE use the top label and `bins` bins (a, b] of equal width, or of `equal_mass`.
    `ece_floor` is the ECE that a calibrated model would show by chance on as many rows.
    `classwise_ece` is the mean over classes of the ECE of that class's probability, on all rows.
    `overconfidence` is the mean confidence minus the accuracy.
    Brier is summed over the classes. NLL is in nats and never clipped: it is infinite if a row's
    label is masked or has probability 0, and `masked_labels` or `zero_labels` counts those rows.
    Rows with only a confidence have two classes, right and wrong, and no `classwise_ece`.
    """
    rows, bins = _rows_and_bins(predictions, labels, bins)
    top, classes = Bins(rows, bins, equal_mass), Bins(rows, bins, equal_mass, by_class=True)
    losses = dict.fromkeys(ROW_METRICS, 0.0)
    for block in blocks(rows):
        p, w = block.confidence, block.weights
        top.add(p, weight=w, sure=w * p, right=w * block.correct, variance=w**2 * p * (1 - p))
        classes.add(block.probabilities, gap=w * (block.probabilities - block.is_label))
        for name, metric in ROW_METRICS.items():
            losses[name] += w @ metric(block)

    sums = top.filled()
    total, gaps = sums["weight"].sum(), sums["sure"] - sums["right"]
    scores = {
        "accuracy": sums["right"].sum() / total,
        "ece": abs(gaps).sum() / total,
        "mce": (abs(gaps) / sums["weight"]).max(),
        **{name: loss / total for name, loss in losses.items()},
        # A calibrated bin's hits are about normal, and miss their mean by 0.8 deviations.
        "ece_floor": np.sqrt(2 / np.pi * sums["variance"]).sum() / total,
        "classwise_ece": abs(classes.sums["gap"]).sum() / total / len(rows.classes),
        "overconfidence": gaps.sum() / total,
    }
    if rows.confidence_only:
        del scores["classwise_ece"]
    result: dict[str, float] = {"rows": len(rows), "dropped": rows.dropped}
    result |= {name: float(value) for name, value in scores.items()}
    if result["nll"] == np.inf:
        kinds = zip(("masked_labels", "zero_labels"), impossible_labels(rows), strict=True)
        result |= {name: int(found.sum()) for name, found in kinds if found.any()}
    return result


def reliability(
    predictions: Predictions | ArrayLike,
    labels: ArrayLike | None = None,
    bins: int = 10,
    *,
    equal_mass: bool = False,
    by_class: bool = False,
) -> pd.DataFrame:
    """The table behind a reliability diagram, with one row for each bin that is not empty.

    It is called as `score` is. Its columns are the edges `low` and `high`, `rows`, mean
    `confidence` and `accuracy`.
    `by_class` bins each class's probability instead of the top label's. The columns are then
    `class`, `low`, `high`, `rows`, mean `probability`, and the `share` of rows with that label.
    Weighted rows add each bin's `weight`, and its effective sample size as `effective_rows`.
    """
    rows, bins = _rows_and_bins(predictions, labels, bins)
    if by_class:
        refuse_confidence_only(rows)
    binned = Bins(rows, bins, equal_mass, by_class)
    for block in blocks(rows):
        p = block.probabilities if by_class else block.confidence
        hit, w = block.is_label if by_class else block.correct, block.weights
        binned.add(p, rows=1.0, weight=w, sure=w * p, right=w * hit, squares=w**2)

    sums = binned.filled()
    table = pd.DataFrame({"low": sums["low"], "high": sums["high"], "rows": sums["rows"]})
    table["rows"] = table["rows"].astype(int)
    table["probability" if by_class else "confidence"] = sums["sure"] / sums["weight"]
    table["share" if by_class else "accuracy"] = sums["right"] / sums["weight"]
    if by_class:
        table.insert(0, "class", np.array(rows.classes)[sums["class"]])
    if rows.weights is not None:
        table["weight"] = sums["weight"]
        table["effective_rows"] = sums["weight"] ** 2 / sums["squares"]
    table.attrs["source"] = f"{rows.source}, {len(rows):,} rows".removeprefix(", ")
    return table


def blocks(rows: Predictions) -> Iterator[Block]:
    """The rows in order, some thousands at a time."""
    classes = np.arange(len(rows.classes))[:, None]
    size = max(1, BLOCK_SCORES // len(classes))
    for start in range(0, len(rows), size):
        part = slice(start, start + size)
        below_top, labels = rows.logits[part].T.astype(np.float64, order="C"), rows.labels[part]
        below_top -= below_top.max(axis=0)
        p = np.exp(below_top)
        p /= (total := p.sum(axis=0))
        own = below_top.take(labels * len(labels) + np.arange(len(labels)))
        log_likelihood, weights = own - np.log(total), np.ones(len(labels))
        if rows.weights is not None:
            weights = rows.weights[part]
            log_likelihood[weights == 0] = 0  # such a row adds nothing, even if this is infinite
        if rows.confidence_only:  # the answer stands even if its confidence is under a half
            confidence, correct = p[1], labels == 1
        else:  # the first class wins a tie, as with argmax, which is slower
            loses_tie = ((below_top == 0) & (classes < labels)).any(axis=0)
            confidence, correct = 1 / total, (own == 0) & ~loses_tie
        yield Block(part, p, classes == labels, log_likelihood, confidence, correct, weights)


class Bins:
    """Running sums in the bins of the confidence, or in those of each class's probability."""

    bins: int
    equal_mass: bool
    edges: np.ndarray  # [1 or classes, bins + 1]

    def __init__(
        self, rows: Predictions, bins: int, equal_mass: bool = False, by_class: bool = False
    ) -> None:
        if not isinstance(bins, Integral) or not 1 <= bins <= MAX_BINS:
            limits = f"a whole number from 1 to {MAX_BINS:,}"
            raise InputError(f"bins must be {limits}, not {quoted(bins)}.")
        self.bins, self.equal_mass = int(bins), equal_mass
        self.edges = np.tile(np.arange(bins + 1) / bins, (len(rows.classes) if by_class else 1, 1))
        if equal_mass:  # equal probabilities share a bin, so some bins may stay empty
            whole = np.hstack([b.probabilities if by_class else b.confidence for b in blocks(rows)])
            for edges, p in zip(self.edges, np.atleast_2d(whole), strict=True):
                edges[1:-1] = np.quantile(
                    p, edges[1:-1], method="inverted_cdf", weights=rows.weights
                )
        self.sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(self.edges) * bins))

    def numbers(self, probabilities: np.ndarray) -> np.ndarray:
        """The bin (a, b] of each probability. A class's bins follow those of the class before."""
        p = np.atleast_2d(probabilities)
        if self.equal_mass:
            numbers = np.array(list(map(bin_numbers, p, self.edges)))
        else:  # much quicker than a search
            numbers = ((p - EDGE_TOLERANCE) * self.bins).astype(np.intp)
        numbers += self.bins * np.arange(len(p))[:, None]
        return numbers.ravel()

    def add(self, probabilities: np.ndarray, **values: np.ndarray | float) -> None:
        """Add each of the `values` to its sum, in the bin of the probability beside it."""
        numbers = self.numbers(probabilities)
        for name, added in values.items():
            np.add.at(self.sums[name], numbers, np.broadcast_to(added, probabilities.shape).ravel())

    def filled(self) -> dict[str, np.ndarray]:
        """The `class`, the edges and the sums of each bin whose `weight` is not 0."""
        kept = np.flatnonzero(self.sums["weight"])
        column, number = np.divmod(kept, self.bins)
        edges = {"low": self.edges[column, number], "high": self.edges[column, number + 1]}
        return {"class": column} | edges | {name: sums[kept] for name, sums in self.sums.items()}


def bin_numbers(probabilities: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The bin (a, b] that each probability falls in. The first bin also holds 0."""
    return np.searchsorted(edges[1:-1] + EDGE_TOLERANCE, probabilities)


def impossible_labels(rows: Predictions) -> tuple[np.ndarray, np.ndarray]:
    """Among the rows with any weight: whose label is masked, and whose has probability 0."""
    own = np.arange(len(rows)), rows.labels
    found = np.isneginf(rows.logits[own]) & (True if rows.weights is None else rows.weights > 0)
    masked = rows.masked[own]
    return found & masked, found & ~masked


def refuse_confidence_only(predictions: Predictions) -> None:
    if predictions.confidence_only:
        raise InputError(
            "This needs a score for each class, and these rows have only their answer's confidence."
        )


def _rows_and_bins(predictions: Any, labels: Any, bins: int) -> tuple[Predictions, int]:
    """The second argument is the labels of an array, or the bins of what has its own labels."""
    if isinstance(labels, Real):
        labels, bins = None, cast(int, labels)
    return as_predictions(predictions, labels), bins
