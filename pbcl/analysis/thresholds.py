"""Thresholds that come with a promise: when to answer, and which classes to keep in a set."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pbcl.analysis.fingerprints import refuse_seen
from pbcl.analysis.grouping import cautious_counts, row_groups
from pbcl.analysis.risk_control import Candidates, fewest_rows
from pbcl.analysis.slices import slice_rows
from pbcl.arrays import COARSEST_STEP
from pbcl.classes import usual_spelling
from pbcl.errors import InputError, option, quoted
from pbcl.metrics import EDGE_TOLERANCE, refuse_confidence_only
from pbcl.predictions import Predictions, as_predictions

OFFERED_RISKS = (0.001, 0.002, 0.005, *(percent / 100 for percent in range(1, 100)))


class NoPromise(InputError):
    """These rows cannot back the promise. `lowest_risk` is one that they can, or None."""

    def __init__(self, message: str, lowest_risk: float | None = None) -> None:
        super().__init__(message)
        self.lowest_risk = lowest_risk


def fit_threshold(
    predictions: Predictions,
    risk: float = 0.05,
    *,
    confidence_level: float = 0.95,
    for_class: str | None = None,
    by: str | Iterable[object] | None = None,
) -> dict[str, Any]:
    """The laxest threshold at which at most `risk` of the answers are wrong, 95% surely.

    Answer where `confidence >= threshold`. The result also has the `rows`, how many of them are
    `answered`, that share as `coverage`, and the error rate seen among them as `risk`, beside
    `promised_risk` and `confidence_level`. The promise pools the classes, and `by_class` has the
    `answered` and `risk` of each predicted one. If no threshold can be promised, it raises a
    `ValueError` that says what can.

    With `for_class`, pass a row where that class's probability is at least the threshold.
    `coverage` is then the share of rows passed, and `risk` the share of those with another label.

    `by` is a column's name, or one value a row. It adds `slices`: each has a promise of its own
    and, as `pooled`, what the common threshold does to it. A promise that cannot be made then
    has the `threshold` None, its `refusal` and its `lowest_risk`, unless none can be made at all.

    Later rows must be drawn as these were, and the model not fitted on these. Rows of one premise
    or group count as fewer, and so do rows of unequal weight.
    """
    predictions = as_predictions(predictions)
    refuse_seen(predictions)
    _check_share("risk", risk)
    _check_share("confidence_level", confidence_level)
    column = None if for_class is None else _column_of(for_class, predictions)
    if by is None:
        return _promise(predictions, column, risk, confidence_level)

    def promise_or_refusal(rows: Predictions) -> dict[str, Any]:
        try:
            return _promise(rows, column, risk, confidence_level)
        except NoPromise as refusal:
            causes = {"refusal": str(refusal), "lowest_risk": refusal.lowest_risk}
            return {"threshold": None, "rows": len(rows), **causes}

    pooled, slices = promise_or_refusal(predictions), {}
    for name, rows in slice_rows(predictions, by):
        slices[name] = promise_or_refusal(rows)
        if pooled["threshold"] is not None:
            slices[name]["pooled"] = _outcome(rows, column, pooled["threshold"])
    if all(rule["threshold"] is None for rule in (pooled, *slices.values())):
        raise NoPromise(f"{pooled['refusal']} No slice keeps it either.", pooled["lowest_risk"])
    return pooled | {"slices": slices}


def _promise(rows: Predictions, column: int | None, risk: float, level: float) -> dict[str, Any]:
    candidates = Candidates(*_scores_and_errors(rows, column), rows)
    best = candidates.laxest(risk, 1 - level)
    if best is None:
        raise _refusal(candidates, rows, column, risk, level)
    threshold = candidates.threshold(best)
    rule = {"threshold": threshold, **_outcome(rows, column, threshold), "rows": len(rows)}
    rule |= {"promised_risk": float(risk), "confidence_level": float(level)}
    if column is not None:
        return rule | {"for_class": rows.classes[column]}
    if rows.confidence_only:
        return rule
    answers = pd.DataFrame({"weight": cautious_counts(rows), "class": rows.predicted})
    answers["errors"] = answers["weight"] * ~rows.correct
    answers = answers[(rows.confidence >= threshold) & (answers["weight"] > 0)]
    by_class = {
        rows.classes[number]: {
            "answered": len(own),
            "risk": float(own["errors"].sum() / own["weight"].sum()),
        }
        for number, own in answers.groupby("class")
    }
    return rule | {"by_class": by_class}


def _scores_and_errors(rows: Predictions, column: int | None) -> tuple[np.ndarray, np.ndarray]:
    """What the threshold is set on, and which rows are wrong if they pass it."""
    if column is None:
        return rows.confidence, ~rows.correct
    return rows.probabilities[:, column], rows.labels != column


def _outcome(rows: Predictions, column: int | None, threshold: float) -> dict[str, Any]:
    (scores, wrong), counts = _scores_and_errors(rows, column), cautious_counts(rows)
    passed = scores >= threshold
    answered = counts[passed].sum()
    return {
        "coverage": float(answered / counts.sum()),
        "risk": float(counts[passed & wrong].sum() / answered) if answered else None,
        "answered": int(passed.sum()),
    }


def _refusal(
    candidates: Candidates, rows: Predictions, column: int | None, risk: float, level: float
) -> NoPromise:
    answered, errors, doubt = candidates.answered, candidates.errors, 1 - level
    fewest = fewest_rows(risk, doubt)
    about = "" if column is None else f" among the rows passed as {quoted(rows.classes[column])}"
    promise = f"promise a risk of {100 * risk:g}%{about}, {100 * level:g}% surely"
    if answered[-1] < fewest:
        is_discounted = answered[-1] < len(rows)
        worth = f", which their weights make worth {int(answered[-1]):,}," if is_discounted else ""
        cause = f"{len(rows):,} rows{worth} are too few to {promise}: "
        cause += f"that takes {fewest:,} or more."
    else:
        rates = errors / answered
        near = np.where(answered >= fewest, rates, np.inf).argmin()
        cause = (
            f"No threshold can {promise}. At best, {rates[near]:.1%} of the "
            f"{candidates.last_rows[near] + 1:,} surest rows are wrong"
            f"{', which could be luck' if rates[near] <= risk else ''}."
        )
    higher = [one for one in OFFERED_RISKS if one > risk]
    first = bisect_left(higher, True, key=lambda one: candidates.laxest(one, doubt) is not None)
    if first == len(higher):
        return NoPromise(f"{cause} No higher risk can be promised either.")
    lowest = higher[first]
    coverage = answered[candidates.laxest(lowest, doubt)] / answered[-1]
    offer = f"What can be promised is {option('risk')} {lowest:g}, for {coverage:.0%} of the rows."
    return NoPromise(f"{cause} {offer}", lowest)


def fit_conformal(predictions: Predictions, risk: float = 0.05) -> dict[str, float]:
    """The threshold for sets of classes that miss the label in at most `risk` of rows, on average.

    A row's set is `probabilities >= threshold`. The result also has the `rows`, and on them the
    share of sets that miss the label as `risk`, their mean `size` and the share that are `empty`,
    beside `promised_risk`. The promise assumes what that of `fit_threshold` does.
    """
    predictions = as_predictions(predictions)
    refuse_seen(predictions)
    _check_share("risk", risk)
    refuse_confidence_only(predictions)
    probabilities, counts = predictions.probabilities, cautious_counts(predictions)
    of_label = probabilities[np.arange(len(predictions)), predictions.labels]
    # What comes next may be missed whole, and may weigh as much as the heaviest group here.
    heaviest = np.bincount(row_groups(predictions), counts).max()
    may_miss = risk * (counts.sum() + heaviest) - heaviest + 1e-9  # 100 * 0.29 is 28.999...
    if may_miss < 0:
        raise NoPromise(
            f"{len(predictions):,} rows are too few for sets with a risk of {100 * risk:g}%. That "
            f"takes {math.ceil(1 / risk) - 1:,} rows or groups of equal weight, and these are "
            f"worth {int(counts.sum() / heaviest):,}. Allow a higher {option('risk')}, or "
            "give more rows."
        )
    order = np.argsort(of_label)
    first_kept = order[np.searchsorted(np.cumsum(counts[order])[:-1], may_miss, side="right")]
    # The tolerance keeps tied rows inside, whichever way they round.
    threshold = of_label[first_kept] * (1 - EDGE_TOLERANCE)
    if _may_be_a_zero(predictions, first_kept):  # as the user's own scores may still have it
        threshold = 0.0
    sizes = (probabilities >= threshold).sum(axis=1)
    return {
        "threshold": float(threshold),
        "risk": float(np.average(of_label < threshold, weights=counts)),
        "size": float(np.average(sizes, weights=counts)),
        "empty": float(np.average(sizes == 0, weights=counts)),
        "rows": len(predictions),
        "promised_risk": float(risk),
    }


def _may_be_a_zero(rows: Predictions, row: int) -> bool:
    """Whether the label has a rounded 0: many scores share the lowest value, or a few times it."""
    finite = rows.logits[np.isfinite(rows.logits)]
    lowest, of_label = finite.min(), rows.logits[row, rows.labels[row]]
    is_floor = (finite == lowest).sum() > 1 and lowest < np.log(COARSEST_STEP)
    return bool(is_floor and of_label <= lowest + np.log(len(rows.classes) - 1) + 1e-9)


def _column_of(name: object, rows: Predictions) -> int:
    refuse_confidence_only(rows)
    classes = rows.classes
    for spelling in (str, usual_spelling):
        if (wanted := spelling(str(name))) in (names := list(map(spelling, classes))):
            return names.index(wanted)
    raise InputError(
        f"{option('for_class')} is {quoted(name)}, not one of {quoted(', '.join(classes))}."
    )


def _check_share(name: str, share: float) -> None:
    if not isinstance(share, Real) or not 1e-12 <= float(share) < 1:
        raise InputError(f"`{name}` must be between 0 and 1 (5% is 0.05), not {quoted(share)}.")
