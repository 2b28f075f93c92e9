"""How a calibrator knows the rows that it was fitted on: by id, by text, or by unique scores."""

import base64
import hashlib
from typing import NamedTuple

import numpy as np
import pandas as pd

from pbcl.arrays import log_softmax
from pbcl.errors import InputError
from pbcl.predictions import IN_SAMPLE, Predictions

HARMLESS_SHARE, HARMLESS_ROWS = 0.1, 5  # so few fitted rows cannot flatter a threshold
MOST_TWINS = 0.03
KEY_TYPES = {"row_keys": "<f4", "id_keys": "<u8", "text_keys": "<u8"}
SCORE_BITS = 16


class Fingerprint(NamedTuple):
    """Keys of the fitted rows' scores, ids and texts, in base 64, or an old file's digest."""

    row_keys: str = ""
    id_keys: str = ""
    text_keys: str = ""
    fitted_on: str = ""

    @classmethod
    def of(cls, rows: Predictions) -> "Fingerprint":
        kept = {kind: _identifying(keys).tobytes() for kind, keys in _keys(rows).items()}
        return cls(**{kind: base64.b64encode(keys).decode() for kind, keys in kept.items()})

    def seen(self, rows: Predictions) -> np.ndarray:
        """Whether each of these rows, before any calibration, is one of the fitted ones."""
        if self.fitted_on and not self.row_keys:
            return np.full(len(rows), self.fitted_on == _digest(rows))
        seen = np.zeros(len(rows), dtype=bool)
        for kind, keys in _keys(rows).items():
            stored = np.frombuffer(base64.b64decode(getattr(self, kind)), KEY_TYPES[kind])
            fitted = _identifying(stored)  # the first format kept repeated scores too
            found = pd.Index(keys).isin(fitted)
            if kind == "id_keys":  # files that each count their rows from 0 share ids, not scores
                same_id = pd.Index(keys >> SCORE_BITS).isin(fitted >> SCORE_BITS)
                found &= found.sum() >= 0.99 * same_id.sum()
            if found.sum() > max(HARMLESS_ROWS, HARMLESS_SHARE * min(len(keys), len(fitted))):
                seen |= found
        return seen


def marked_as_seen(rows: Predictions, seen: np.ndarray) -> Predictions:
    """The mark is a column, so that it stays with its rows when they are sliced or saved."""
    if not seen.any():
        return rows
    extra = pd.DataFrame(index=range(len(rows))) if rows.extra is None else rows.extra
    return rows.replace(extra=extra.assign(**{IN_SAMPLE: seen | _marks(rows)}))


def refuse_seen(rows: Predictions) -> None:
    if (seen := _marks(rows)).mean() > HARMLESS_SHARE:
        raise InputError(
            f"The calibrator was fitted on {seen.sum():,} of these {len(rows):,} rows, so a "
            "guarantee would not hold on later ones. Split your rows first: fit the calibrator on "
            "one part, and the threshold on another."
        )


def _marks(rows: Predictions) -> np.ndarray:
    if rows.extra is None or IN_SAMPLE not in rows.extra:
        return np.zeros(len(rows), dtype=bool)
    return rows.extra[IN_SAMPLE].astype(str).str.lower().isin(["true", "1"]).to_numpy()


def _keys(rows: Predictions) -> dict[str, np.ndarray]:
    """Each row's keys, which neither the order of the classes nor a shift of the logits changes.

    The key of an id or a text is its hash, followed by the row's scores to three digits.
    """
    log_p = log_softmax(rows.scores.T, axis=0)
    keys = {"row_keys": log_p.sum(axis=0, where=np.isfinite(log_p)).astype("<f4")}
    names = {"id_keys": [rows.ids], "text_keys": [rows.premises, rows.hypotheses, rows.texts]}
    for kind, columns in names.items():
        if given := [column for column in columns if column is not None]:
            cells = ("\n".join(row).encode(errors="replace") for row in zip(*given, strict=True))
            hashes = b"".join(hashlib.blake2b(one, digest_size=8).digest() for one in cells)
            rough_scores = keys["row_keys"].clip(min=-6e4).astype(np.float16).view(np.uint16)
            keys[kind] = (np.frombuffer(hashes, "<u8") << SCORE_BITS) | rough_scores
    return keys


def _identifying(keys: np.ndarray) -> np.ndarray:
    """The keys that only one row has. If many come in twos, new rows would have them too."""
    distinct, counts = np.unique(keys, return_counts=True)
    return distinct[(counts == 1) & (2 * (counts == 2).sum() <= MOST_TWINS * len(keys))]


def _digest(rows: Predictions) -> str:
    return hashlib.sha256(np.sort(rows.confidence).astype(np.float16).tobytes()).hexdigest()[:16]
