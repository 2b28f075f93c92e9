"""How confidence is spread over rows and over errors (Table 2), and what abstaining buys."""

import numpy as np
import pandas as pd

from pbcl.analysis.metrics import EDGE_TOLERANCE, bin_numbers
from pbcl.predictions import Predictions

EDGES = np.array([0, 0.8, 0.9, 0.95, 0.99, 1])
THRESHOLDS = (0.0, *(percent / 100 for percent in range(35, 100)), 0.995, 0.999)
RANGES = ("up to 0.80", "(0.80, 0.90]", "(0.90, 0.95]", "(0.95, 0.99]", "(0.99, 1.00]")


def confidence_ranges(predictions: Predictions) -> pd.DataFrame:
    """The paper's five ranges, highest first. An empty range has no accuracy."""
    number = bin_numbers(predictions.confidence, EDGES)
    rows = pd.Series(np.bincount(number, minlength=len(RANGES)))
    errors = pd.Series(np.bincount(number[~predictions.correct], minlength=len(RANGES)))
    table = pd.DataFrame(
        {
            "range": RANGES,
            "rows": rows,
            "share": rows / rows.sum(),
            "errors": errors,
            "accuracy": 1 - errors / rows,
        }
    )
    return table[::-1].reset_index(drop=True)


def extreme_confidence(predictions: Predictions) -> dict[str, float]:
    """The mean confidence, and the shares of rows and of errors above 0.99 and 0.95."""
    ranges = confidence_ranges(predictions)
    errors = (ranges["errors"] / ranges["errors"].sum()).cumsum()
    return {
        "confidence": float(predictions.confidence.mean()),
        "above_99": float(ranges["share"][0]),
        "errors_above_99": float(errors[0]),
        "errors_above_95": float(errors[1]),
    }


def risk_coverage(predictions: Predictions) -> pd.DataFrame:
    """Abstain below a threshold: the share of rows still answered, and the error rate on them."""
    confidence, wrong = predictions.confidence, ~predictions.correct
    rows = []
    for threshold in THRESHOLDS:
        answered = confidence >= threshold - EDGE_TOLERANCE
        rows.append(
            (threshold, answered.mean(), wrong[answered].mean() if answered.any() else None)
        )
    return pd.DataFrame(rows, columns=["threshold", "coverage", "risk"], dtype=float)
