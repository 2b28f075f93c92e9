"""What one model's scores amount to, in a sentence."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pbcl.analysis.grouping import row_groups, standard_error
from pbcl.errors import quoted
from pbcl.metrics import class_probabilities
from pbcl.predictions import Predictions
from pbcl.temperature import row_shares

# A class is far off if its mean probability misses its share by this much, or by this factor.
FAR_GAP, FAR_FACTOR = 0.05, 2


def finding(intervals: pd.DataFrame, predictions: Predictions) -> str:
    ece, over = intervals.loc["ece"], intervals.loc["overconfidence", "value"]
    of_class = far_off_class(predictions)
    if ece["low"] <= 0:
        rows = f"{len(predictions):,} rows"
        return of_class or f"The model's confidence is off by no more than chance gives on {rows}."
    if abs(over) < ece["value"] / 2:
        of_answers = "The model is wrong in both directions: its gaps partly cancel in the mean."
    else:
        how, side = ("sure", "above") if over > 0 else ("unsure", "below")
        points = f"{abs(over) * 100:.1f} points"
        of_answers = f"The model is too {how}: its confidence is {points} {side} its accuracy."
    return f"{of_answers} {of_class}".rstrip()


def far_off_class(predictions: Predictions) -> str:
    """A sentence on a class that is far off even after the best temperature, or ""."""
    if predictions.confidence_only or not (before := _far_off(predictions)):
        return ""
    from pbcl.temperature import search_temperature  # SciPy's optimisers load slowly

    after = _far_off(predictions.with_temperature(search_temperature(predictions)[0]))
    if not (lasting := [column for column in before if column in after]):
        return ""
    # Of two classes that are off by as much, the rarer is the one that matters.
    column = max(lasting, key=lambda one: abs(np.subtract(*before[one])) / sum(before[one]))
    probability, share = before[column]
    return (
        f"The class {quoted(predictions.classes[column])} is far off: its mean probability is "
        f"{probability:.1%}, but it is the label of {share:.1%} of the rows. A temperature cannot "
        "mend that: `pbcl choose` or `compare_calibrators` finds what can."
    )


def _far_off(predictions: Predictions) -> dict[int, tuple[float, float]]:
    """The mean probability and the share of each class in which they differ, really and widely."""
    share, found, group = row_shares(predictions), {}, None
    z = ndtri(1 - 0.005 / len(predictions.classes))  # 99% for all classes at once
    for column, probability in enumerate(class_probabilities(predictions)):
        is_label = predictions.labels == column
        expected, seen = float(share @ probability), float(share @ is_label)
        lower, higher = sorted([expected, seen])
        if higher - lower < FAR_GAP and higher < FAR_FACTOR * lower:
            continue
        group = row_groups(predictions) if group is None else group
        if_calibrated = np.sqrt(share**2 @ (probability * (1 - probability)))
        noise = max(standard_error(probability - is_label, share, group), if_calibrated)
        if higher - lower > z * noise:
            found[column] = expected, seen
    return found
