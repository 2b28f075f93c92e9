"""How confidence is spread over rows and over errors (Table 2 of the paper)."""

import numpy as np
import pandas as pd

from pbcl.analysis.metrics import bin_numbers
from pbcl.predictions import Predictions

EDGES = np.array([0, 0.8, 0.9, 0.95, 0.99, 1])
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
