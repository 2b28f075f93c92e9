"""How confidence is spread over rows and over errors (Table 2), and what abstaining buys."""

import numpy as np
import pandas as pd

from pbcl.metrics import EDGE_TOLERANCE, bin_numbers
from pbcl.predictions import Predictions

EDGES = np.array([0, 0.8, 0.9, 0.95, 0.99, 1])
THRESHOLDS = (0.0, *(percent / 100 for percent in range(35, 100)), 0.995, 0.999)
RANGES = ("up to 0.80", "(0.80, 0.90]", "(0.90, 0.95]", "(0.95, 0.99]", "(0.99, 1.00]")


def confidence_ranges(predictions: Predictions) -> pd.DataFrame:
    """The paper's five ranges, highest first. An empty range has no accuracy."""
    number = bin_numbers(predictions.confidence, EDGES)
    rows = pd.Series(np.bincount(number, minlength=len(RANGES)))
    errors = pd.Series(np.bincount(number[~predictions.correct], minlength=len(RANGES)))
    table = pd.DataFrame({"range": RANGES, "rows": rows, "share": rows / rows.sum()})
    table = table.assign(errors=errors, accuracy=1 - errors / rows)
    return table[::-1].reset_index(drop=True)


def extreme_rows(predictions: Predictions) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each share of extreme confidence: the rows that count, and those it is a share of."""
    number, wrong = bin_numbers(predictions.confidence, EDGES), ~predictions.correct
    top = len(RANGES) - 1
    return {
        "above_99": (number == top, number >= 0),
        "errors_above_99": (wrong & (number == top), wrong),
        "errors_above_95": (wrong & (number >= top - 1), wrong),
    }


def extreme_confidence(predictions: Predictions) -> dict[str, float]:
    """The mean confidence, and the shares of rows and of errors above 0.99 and 0.95."""
    return {"confidence": float(predictions.confidence.mean())} | {
        name: float(part.sum() / whole.sum()) if whole.any() else np.nan
        for name, (part, whole) in extreme_rows(predictions).items()
    }


def risk_coverage(predictions: Predictions) -> pd.DataFrame:
    """Abstain below a threshold: the share of rows still answered, and the error rate on them."""
    confidence, wrong = predictions.confidence, ~predictions.correct
    rows = []
    for threshold in THRESHOLDS:
        answered = confidence >= threshold - EDGE_TOLERANCE
        risk = wrong[answered].mean() if answered.any() else None
        rows.append((threshold, answered.mean(), risk))
    return pd.DataFrame(rows, columns=["threshold", "coverage", "risk"], dtype=float)
