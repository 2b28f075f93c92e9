"""Predictions files as earlier releases wrote them."""

import numpy as np

from pbcl.arrays import HIGHEST_PLACEHOLDER

OLD_MASK = -9999


def old_masks(logits: np.ndarray, in_our_columns: bool) -> np.ndarray | None:
    """Where a number stands for a mask, if any does. No real logit is near such a number.

    A calibrator used to put each mask 9999 below its row's highest score, or lower. In the columns
    that `save_predictions` writes, an API's placeholder was also stored as it came, or divided by
    a temperature. Unlike a real logit, it is then -9999 or the same in several rows.
    """
    if logits.min() > HIGHEST_PLACEHOLDER:
        return None
    highest = logits.max(axis=1, keepdims=True)
    is_far = np.isfinite(logits) & (logits <= HIGHEST_PLACEHOLDER) & (logits < highest)
    far, others = logits[is_far], logits[np.isfinite(logits) & ~is_far]
    if not far.size or np.abs(others).max() >= -far.max() / 10:
        return None
    was_calibrated = (is_far & np.isclose(logits, highest + OLD_MASK, rtol=0, atol=1e-6)).any()
    was_stored = in_our_columns and (OLD_MASK in far or len(np.unique(far)) < len(far))
    return is_far if was_calibrated or was_stored else None
