"""How a calibrator knows the rows that it was fitted on, by their scores alone."""

import base64
import copy
import hashlib
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammainc

from pbcl.arrays import log_softmax
from pbcl.errors import InputError
from pbcl.misreadings import TOO_MANY_FOR_CHANCE
from pbcl.predictions import IN_SAMPLE, Predictions
from pbcl.temperature import all_scores

BY_CHANCE = 0.1  # so small a share of the rows cannot flatter a promise
FALSE_ALARMS = 1e-4  # how often new rows may be taken for the fitted ones


class Fingerprint(NamedTuple):
    """A digest of all the rows together, and a key for each. Earlier releases kept no keys."""

    fitted_on: str = ""
    row_keys: str = ""

    @classmethod
    def of(cls, rows: Predictions) -> "Fingerprint":
        # Any other rows with one constant confidence would have the same digest.
        digest = _digest(rows) if np.ptp(rows.confidence) > 1e-3 else ""
        return cls(digest, base64.b64encode(np.sort(_row_keys(rows)).tobytes()).decode())

    def seen(self, rows: Predictions) -> np.ndarray:
        """Whether each of these rows, before any calibration, may be one of the fitted ones."""
        if self.fitted_on == _digest(rows):
            return np.ones(len(rows), dtype=bool)
        fitted, keys = np.frombuffer(base64.b64decode(self.row_keys), "<f4"), _row_keys(rows)
        found = np.isin(keys, fitted)
        are_many = found.sum() > max(TOO_MANY_FOR_CHANCE, BY_CHANCE * min(len(keys), len(fitted)))
        return found & (are_many and _are_too_alike(fitted, keys))


def _are_too_alike(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two samples share rows, which they may hide where scores repeat, as rounded ones do.

    Their counts of each score then agree better than chance allows: Pearson's statistic is too
    small. Its variance here is Haldane's, which holds for counts as low as 1.
    """
    _, key, totals = np.unique(np.append(a, b), return_inverse=True, return_counts=True)
    distinct, share = len(totals), len(a) / len(key)
    in_a, spread = np.bincount(key[: len(a)], minlength=distinct), share * (1 - share)
    statistic = ((in_a - share * totals) ** 2 / (spread * totals)).sum()
    rarity = (1 / totals).sum()
    variance = 2 * (distinct - rarity) + (1 / spread - 4) * (rarity - distinct**2 / len(key))
    # With 1 added, a handful of scores is never too alike: their counts can agree by luck.
    scale = variance / distinct
    return bool(gammainc((distinct - 1) / scale, (statistic + 1) / scale) < FALSE_ALARMS)


def marked_as_seen(rows: Predictions, seen: np.ndarray) -> Predictions:
    """The mark is a column, so that it stays with its rows when they are sliced or saved."""
    if not seen.any():
        return rows
    marked = copy.copy(rows)
    extra = pd.DataFrame(index=range(len(rows))) if rows.extra is None else rows.extra
    marked.extra = extra.assign(**{IN_SAMPLE: seen | _marks(rows)})
    return marked


def refuse_seen(rows: Predictions) -> None:
    if (seen := _marks(rows)).mean() > BY_CHANCE:
        raise InputError(
            f"The calibrator was fitted on {seen.sum():,} of these {len(rows):,} rows, as far as "
            "their scores tell, so a promise would not hold on later ones. Split your rows first: "
            "fit the calibrator on one part, and apply it to another for the threshold."
        )


def _marks(rows: Predictions) -> np.ndarray:
    if rows.extra is None or IN_SAMPLE not in rows.extra:
        return np.zeros(len(rows), dtype=bool)
    return rows.extra[IN_SAMPLE].astype(str).str.lower().isin(["true", "1"]).to_numpy()


def _row_keys(rows: Predictions) -> np.ndarray:
    """One number a row, which neither the order of the classes nor a shift of logits changes."""
    log_p = log_softmax(all_scores(rows))
    return log_p.sum(axis=1, where=np.isfinite(log_p)).astype("<f4")


def _digest(rows: Predictions) -> str:
    """The same for the same rows, whatever their order and that of the classes."""
    confidences = np.exp(log_softmax(all_scores(rows)).max(axis=1))
    return hashlib.sha256(np.sort(confidences).astype(np.float16).tobytes()).hexdigest()[:16]
