"""How confidence is spread over rows and over errors (Table 2), by bins and by thresholds."""

import numpy as np
import pandas as pd

from pbcl.metrics import EDGE_TOLERANCE, bin_numbers, score
from pbcl.predictions import Predictions

EDGES = np.array([0, 0.8, 0.9, 0.95, 0.99, 1])
THRESHOLDS = np.array([0, *np.arange(35, 100) / 100, 0.995, 0.999])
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
    order = np.argsort(-(confidence := predictions.confidence))
    answered = np.searchsorted(-confidence[order], EDGE_TOLERANCE - THRESHOLDS, side="right")
    errors = pd.Series(np.append(0, np.cumsum(~predictions.correct[order]))[answered])
    columns = {"coverage": answered / len(order), "risk": errors / answered}
    return pd.DataFrame({"threshold": THRESHOLDS} | columns)


def ece_by_bins(predictions: Predictions) -> pd.DataFrame:
    """ECE and its noise floor under several ways of binning."""
    rows = [
        {"binning": name, "bins": bins} | score(predictions, bins, equal_mass=name == "equal mass")
        for name in ("equal width", "equal mass")
        for bins in (5, 10, 15, 20, 30, 50, 100)
    ]
    return pd.DataFrame(rows)[["binning", "bins", "ece", "ece_floor"]]
