"""How metrics, data sets and numbers are written for a reader."""

from math import isnan
from typing import Any

NONE = "–"
SHARES = {"accuracy", "above_99", "errors_above_99", "errors_above_95"}
ACRONYMS = ("ece", "mce", "nll", "mnli", "hans", "anli-r1", "anli-r2", "anli-r3")
_NAMES = {key: key.upper().replace("-", " ") for key in ACRONYMS} | {
    "ece_floor": "ECE noise floor",
    "promised_risk": "Guaranteed risk",
    "classwise_ece": "Class-wise ECE",
    "above_99": "Rows above 0.99",
    "errors_above_99": "Errors above 0.99",
    "errors_above_95": "Errors above 0.95",
    "excess": "Confidence minus accuracy",
    "hypernym": "Hypernym or hyponym",
    "chaosnli": "ChaosNLI",
    "contrast": "Contrast set",
}


def name_of(key: str) -> str:
    return _NAMES.get(key, key.replace("_", " ").capitalize())


def level(value: float, is_share: bool) -> str:
    value = round(value, 12)  # so that 72.45% is shown alike, in whatever order it was summed
    return NONE if isnan(value) else f"{value:.1%}" if is_share else f"{value:.3f}"


def change(value: float, is_share: bool) -> str:
    """A change of a share is in percentage points."""
    return signed(value * 100, 1) if is_share else signed(value, 3)


def signed(value: float, digits: int) -> str:
    """With its sign, unless it rounds to zero."""
    text = f"{value:+.{digits}f}"
    return NONE if isnan(value) else text if float(text) else text[1:]


def interval(row: Any, is_share: bool) -> str:
    """The interval of a change, from a row with `low` and `high`."""
    scale, digits = (100, 1) if is_share else (1, 3)
    return bounds(row["low"] * scale, row["high"] * scale, digits)


def bounds(low: float, high: float, digits: int) -> str:
    """An interval that leaves out 0 gets as many digits as it takes to show that."""
    gap_to_zero = max(low, -high, 0)
    while gap_to_zero and not round(gap_to_zero, digits) and digits < 8:
        digits += 1
    return NONE if isnan(low) or isnan(high) else f"[{signed(low, digits)}, {signed(high, digits)}]"
