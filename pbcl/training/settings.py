"""The values that each setting of an arm may take. Nothing here needs torch."""

from typing import Any

from pbcl.errors import InputError, one_of, within
from pbcl.weighting import MAX_BATCH_ROWS

CHOICES = {"score": ("log_prob", "logit", "prob"), "reduction": ("sum", "mean", "hinge_mean")}
RANGES: dict[str, dict[str, Any]] = {
    "epochs": {"low": 1, "high": 1000, "whole": True},
    "batch_size": {"low": 1, "high": MAX_BATCH_ROWS, "whole": True},
    **{name: {"low": 0, "high": 1} for name in ("alpha", "smoothing", "warmup")},
    **{name: {"low": 0} for name in ("margin", "focal_gamma", "clip")},
}


def valid_setting(name: str, value: Any) -> Any:
    """The value as a plain Python one, if it is allowed. Any setting not listed is a switch."""
    if name in CHOICES:
        return one_of(name, value, CHOICES[name])
    if name in RANGES:
        return within(name, value, **RANGES[name])
    if value not in (True, False):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)
