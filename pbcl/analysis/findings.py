"""What one model's scores amount to, in a few sentences."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pbcl.analysis.grouping import row_groups, row_shares, standard_error
from pbcl.errors import quoted
from pbcl.metrics import blocks, impossible_labels
from pbcl.predictions import Predictions
from pbcl.temperature import search_temperature

# A class is far off if its mean probability misses its share by this much, or by this factor.
FAR_GAP, FAR_FACTOR = 0.05, 2
MOST_FITTED = 50_000  # rows; more would hardly move a temperature


def finding(intervals: pd.DataFrame, rows: Predictions, class_means: np.ndarray) -> str:
    """Whether the model is miscalibrated, by the table of `score_intervals`."""
    ece, mce, over = (intervals.loc[name] for name in ("ece", "mce", "overconfidence"))
    how, side = ("sure", "above") if over["value"] > 0 else ("unsure", "below")
    gap = f"too {how}: its confidence is {abs(over['value']) * 100:.1f} points {side} its accuracy"
    chance, faults = f"chance gives on {len(rows):,} rows", [far_off_class(rows, class_means)]
    if intervals.loc["nll", "value"] == np.inf:
        count = sum(found.sum() for found in impossible_labels(rows))
        faults.append(f"It rules out the label of {count:,} of the rows, so its NLL is infinite.")
    if ece["low"] > 0 and abs(over["value"]) < ece["value"] / 2:
        overall = "The model is wrong in both directions: its gaps partly cancel in the mean."
    elif ece["low"] > 0:
        overall = f"The model is {gap}."
    elif over["low"] > 0 or over["high"] < 0:
        overall = f"The model may be {gap}, which is at the edge of what {chance}."
    elif mce["low"] > 0:
        overall = f"The model's ECE is within what {chance}, but its worst bin (MCE) is off."
    else:
        overall = "" if faults[0] else f"The model's confidence is off by no more than {chance}."
    return " ".join(filter(None, [overall, *faults]))


def far_off_class(rows: Predictions, means: np.ndarray | None = None) -> str:
    """A sentence on a class that is far off even after the best temperature, or ""."""
    if rows.confidence_only or not (before := _far_off(rows, means)):
        return ""
    usable = np.flatnonzero(~np.logical_or(*impossible_labels(rows)) & (row_shares(rows) > 0))
    sample = np.random.default_rng(0).choice(usable, min(len(usable), MOST_FITTED), replace=False)
    temperature = search_temperature(rows[sample])[0] if len(sample) else 1
    after = _far_off(rows.with_temperature(temperature))
    if not (lasting := [column for column in before if column in after]):
        return ""
    # Of two classes that are off by as much, the rarer is the one that matters.
    column = max(lasting, key=lambda one: abs(np.subtract(*before[one])) / sum(before[one]))
    probability, share = before[column]
    return (
        f"The class {quoted(rows.classes[column])} is far off: its mean probability is "
        f"{probability:.1%}, but it is the label of {share:.1%} of the rows. A temperature cannot "
        "fix that: `pbcl choose` or `compare_calibrators` finds what can."
    )


def _far_off(
    rows: Predictions, expected: np.ndarray | None = None
) -> dict[int, tuple[float, float]]:
    """The mean probability and the share of each class in which they differ, clearly and widely."""
    share = row_shares(rows)
    expected = _by_class(rows) @ share if expected is None else expected
    seen = np.bincount(rows.labels, share, len(rows.classes))
    gap, lower = abs(expected - seen), np.minimum(expected, seen)
    if not len(wide := np.flatnonzero((gap >= FAR_GAP) | (lower + gap >= FAR_FACTOR * lower))):
        return {}
    p, group = _by_class(rows), row_groups(rows)
    z = ndtri(1 - 0.005 / len(p))  # 99% for all classes at once

    def noise(k: int) -> float:
        if_calibrated = np.sqrt(share**2 @ (p[k] * (1 - p[k])))
        return max(standard_error(p[k] - (rows.labels == k), share, group), if_calibrated)

    return {k: (expected[k], seen[k]) for k in wide.tolist() if gap[k] > z * noise(k)}


def _by_class(rows: Predictions) -> np.ndarray:
    return np.hstack([block.probabilities for block in blocks(rows)])
