"""Thresholds that come with a guarantee: when to answer, and which classes to keep in a set."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from pbcl.analysis.calibrators import Calibrator
from pbcl.analysis.fingerprints import refuse_seen
from pbcl.analysis.grouping import cautious_counts, row_groups, tied_rows
from pbcl.analysis.risk_control import Candidates, fewest_rows
from pbcl.analysis.rules import Rule
from pbcl.analysis.slices import slice_rows
from pbcl.classes import usual_spelling
from pbcl.errors import InputError, option, quoted
from pbcl.metrics import EDGE_TOLERANCE, refuse_confidence_only
from pbcl.predictions import Predictions, as_predictions

OFFERED_RISKS = (0.001, 0.002, 0.005, *(percent / 100 for percent in range(1, 100)))


class NoGuarantee(InputError):
    """These rows cannot back the guarantee. `lowest_risk` is one that they can, or None."""

    def __init__(self, message: str, lowest_risk: float | None = None) -> None:
        super().__init__(message.rstrip())
        self.lowest_risk = lowest_risk


def fit_threshold(
    predictions: Predictions,
    risk: float = 0.05,
    *,
    calibrator: Calibrator | None = None,
    confidence_level: float = 0.95,
    for_class: str | None = None,
    by: str | Iterable[object] | None = None,
) -> Rule:
    """The laxest threshold at which at most `risk` of the answers are wrong, with 95% confidence.

    Give the model's own scores, and the `calibrator` that goes before the threshold. The result
    is a `Rule`, which holds both, answers new rows, and can be saved. Its keys are the `threshold`,
    the `rows`, how many of them are `answered`, that share as `coverage`, and the error rate seen
    among them as `risk`, beside `promised_risk` and `confidence_level`. The guarantee pools the
    classes, and `by_class` has the `answered` and `risk` of each predicted one. If no threshold
    can be guaranteed, it raises a `ValueError` that says what can.

    With `for_class`, a row passes where that class's probability is at least the threshold.
    `coverage` is then the share of rows passed, and `risk` the share of those with another label.

    `by` is a column's name, or one value a row. It adds `slices`: each has a guarantee of its own
    and, as `pooled`, what the common threshold does to it. A guarantee that cannot be given then
    has the `threshold` None, its `refusal` and its `lowest_risk`, unless none can be given at all.

    Later rows must be drawn as these were, and neither the model nor the calibrator fitted on
    these. Groups and unequal weights lower the effective sample size.
    """
    rows = _checked(predictions, risk, calibrator)
    _check_share("confidence_level", confidence_level)
    column = None if for_class is None else _column_of(for_class, rows)
    asked: dict[str, Any] = {"promised_risk": float(risk)}
    asked["confidence_level"] = float(confidence_level)
    if column is not None:
        asked["for_class"] = rows.classes[column]

    def result_or_refusal(part: Predictions) -> dict[str, Any]:
        try:
            return _result(part, column, risk, confidence_level) | asked
        except NoGuarantee as refusal:
            causes = {"refusal": str(refusal), "lowest_risk": refusal.lowest_risk}
            return {"threshold": None, "rows": len(part), **causes, **asked}

    if by is None:
        return Rule(_result(rows, column, risk, confidence_level) | asked, rows.classes, calibrator)
    pooled, slices = result_or_refusal(rows), {}
    for name, part in slice_rows(rows, by):
        slices[name] = result_or_refusal(part)
        if pooled["threshold"] is not None:
            scores, wrong = _scores_and_errors(part, column)
            slices[name]["pooled"] = outcome(scores >= pooled["threshold"], wrong, part)
    if all(result["threshold"] is None for result in (pooled, *slices.values())):
        raise NoGuarantee(f"{pooled['refusal']} No slice keeps it either.", pooled["lowest_risk"])
    named = by if isinstance(by, str) else None
    return Rule(pooled | {"slices": slices}, rows.classes, calibrator, named)


def _result(rows: Predictions, column: int | None, risk: float, level: float) -> dict[str, Any]:
    scores, wrong = _scores_and_errors(rows, column)
    candidates = Candidates(scores, wrong, cautious_counts(rows), row_groups(rows))
    best = candidates.laxest(risk, 1 - level)
    if best is None:
        raise _refusal(candidates, rows, column, risk, level)
    threshold = candidates.threshold(best)
    passed = scores >= threshold
    result = {"threshold": threshold, **outcome(passed, wrong, rows), "rows": len(rows)}
    if column is None and not rows.confidence_only:
        answers, result["by_class"] = np.where(passed, rows.predicted, -1), {}
        for number in np.unique(answers[passed]):
            seen = outcome(answers == number, wrong, rows)
            if seen.pop("coverage"):
                result["by_class"][rows.classes[number]] = seen
    return result


def _scores_and_errors(rows: Predictions, column: int | None) -> tuple[np.ndarray, np.ndarray]:
    """What the threshold is set on, and which rows are wrong if they pass it."""
    if column is None:
        return rows.confidence, ~rows.correct
    return rows.probabilities[:, column], rows.labels != column


def outcome(passed: np.ndarray, wrong: np.ndarray, rows: Predictions) -> dict[str, Any]:
    counts = cautious_counts(rows)
    answered = counts[passed].sum()
    return {
        "coverage": float(answered / counts.sum()),
        "answered": int(passed.sum()),
        "risk": float(counts[passed & wrong].sum() / answered) if answered else None,
    }


def _refusal(
    candidates: Candidates, rows: Predictions, column: int | None, risk: float, level: float
) -> NoGuarantee:
    answered, errors, alpha = candidates.answered, candidates.errors, 1 - level
    fewest, effective = fewest_rows(risk, alpha), int(answered[-1] / candidates.effects[-1] + 1e-6)
    about = "" if column is None else f" among the rows passed as {quoted(rows.classes[column])}"
    wanted = f"guarantee a risk of {100 * risk:g}%{about}, with {100 * level:g}% confidence"
    if answered[-1] < fewest:
        cause = f"{len(rows):,} rows are too few to {wanted}: that takes {fewest:,} or more."
    else:
        rates = errors / answered
        near = np.where(answered >= fewest, rates, np.inf).argmin()
        cause = (
            f"No threshold can {wanted}. At best, {rates[near]:.1%} of the "
            f"{candidates.last_rows[near] + 1:,} surest rows are wrong"
            f"{', which could be luck' if rates[near] <= risk else ''}."
        )
    if effective < 0.9 * len(rows):
        cause += f" The effective sample size is {effective:,}."
    if effective < len(rows) / 3:
        cause = f"{cause} {tied_rows(rows)}".rstrip()
    higher = [one for one in OFFERED_RISKS if one > risk]
    first = bisect_left(higher, True, key=lambda one: candidates.laxest(one, alpha) is not None)
    if first == len(higher):
        return NoGuarantee(f"{cause} No higher risk can be guaranteed either.")
    lowest = higher[first]
    coverage = answered[candidates.laxest(lowest, alpha)] / answered[-1]
    offer = f"What can be guaranteed is {option('risk', lowest)}, for {coverage:.0%} of the rows."
    return NoGuarantee(f"{cause} {offer}", lowest)


def fit_conformal(
    predictions: Predictions, risk: float = 0.05, *, calibrator: Calibrator | None = None
) -> dict[str, float]:
    """The threshold for sets of classes that miss the label in at most `risk` of rows, on average.

    A row's set is `probabilities >= threshold`, after the `calibrator` if one is given. The result
    also has the `rows`, and on them the share of sets that miss the label as `risk`, their mean
    `size` and the share that are `empty`, beside `promised_risk`. It assumes what `fit_threshold`
    does.
    """
    predictions = _checked(predictions, risk, calibrator)
    refuse_confidence_only(predictions)
    probabilities, counts = predictions.probabilities, cautious_counts(predictions)
    of_label = probabilities[np.arange(len(predictions)), predictions.labels]
    # What comes next may be missed whole, and may weigh as much as the heaviest group here.
    heaviest = np.bincount(row_groups(predictions), counts).max()
    may_miss = risk * (counts.sum() + heaviest) - heaviest + 1e-9  # 100 * 0.29 is 28.999...
    if may_miss < 0:
        raise NoGuarantee(
            f"{len(predictions):,} rows are too few for sets with a risk of {100 * risk:g}%. That "
            f"takes {math.ceil(1 / risk) - 1:,} rows or groups of equal weight, and these count "
            f"as {int(counts.sum() / heaviest):,}. Allow a higher {option('risk')}, or "
            f"give more rows. {tied_rows(predictions)}"
        )
    order = np.argsort(of_label)
    first_kept = order[np.searchsorted(np.cumsum(counts[order])[:-1], may_miss, side="right")]
    # The tolerance keeps tied rows inside, whichever way they round.
    threshold = of_label[first_kept] * (1 - EDGE_TOLERANCE)
    sizes = (probabilities >= threshold).sum(axis=1)
    return {
        "threshold": float(threshold),
        "risk": float(np.average(of_label < threshold, weights=counts)),
        "size": float(np.average(sizes, weights=counts)),
        "empty": float(np.average(sizes == 0, weights=counts)),
        "rows": len(predictions),
        "promised_risk": float(risk),
    }


def _checked(predictions: Predictions, risk: float, calibrator: Calibrator | None) -> Predictions:
    _check_share("risk", risk)
    if not isinstance(calibrator, Calibrator | None):
        raise InputError("`calibrator` takes what `fit_calibrator` or `load_calibrator` returns.")
    rows = as_predictions(predictions) if calibrator is None else calibrator(predictions)
    refuse_seen(rows)
    return rows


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
        raise InputError(
            f"{option(name)} must be between 0 and 1 (5% is 0.05), not {quoted(share)}."
        )
