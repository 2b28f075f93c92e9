"""Loading and saving predictions files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pbcl.arrays import log_softmax
from pbcl.classes import class_name, plain
from pbcl.data.columns import LIKE_WEIGHTS, NAMES
from pbcl.data.scored_table import ScoredTable
from pbcl.data.scores import score_columns
from pbcl.data.writing import write_table
from pbcl.errors import InputError
from pbcl.predictions import Predictions, as_predictions, has_zeros, scored_classes


def load_predictions(
    file: str | Path | pd.DataFrame,
    *,
    columns: Mapping[str, Any] | None = None,
    labels: Mapping[Any, Any] | None = None,
    kind: str | None = None,
    classes: Sequence[Any] | None = None,
    mask: float | None = None,
    groups: str | None = None,
    labelled: bool = True,
) -> Predictions:
    """Read a predictions file in any supported format, or a DataFrame with the same columns.

    A usual file needs no more. One that could mean two things is refused, and the message shows
    the declarations that settle it. The result's `reading` says how the file was understood.

    Args:
        columns: What a column is, as in `{"label": "y_true"}`. The roles are `label`, `scores`,
            `weight`, `id`, `confidence`, `correct`, `prediction`, `premise`, `hypothesis`, `text`
            and `group`. `None` says that no column has the role.
        labels: What your labels mean, as in `{"neutral": "not_entailment"}`. `None` is no label.
        kind: Whether the scores are `"logits"` or `"probabilities"`.
        classes: The classes, in the order that the file's numbers mean: integer labels, columns
            such as `logit_0`, or the entries of a list.
        mask: A score that rules a class out, such as -9999.
        groups: A column whose rows depend on each other where it has the same value.
        labelled: If false, labels are neither needed nor read, and every row is kept.
    """
    scored = ScoredTable(file, labelled, columns, labels, kind, classes, mask, groups)
    return scored.labelled() if labelled else scored.unlabelled()


def load_saved(file: str | Path) -> Predictions:
    """Labelled logits that `save_predictions` wrote."""
    return ScoredTable(file, labelled=True, kind="logits", mask=-np.inf).labelled()


def save_predictions(predictions: Predictions, file: str | Path) -> None:
    """Write a predictions file, with any labels as names, in the format of the file's ending.

    A column of `extra` that would be taken for one of ours gets `original_` before its name.
    """
    rows = as_predictions(predictions)
    if len({class_name(name) for name in rows.classes}) < len(rows.classes):
        raise InputError(f"{file}: classes that differ only in case or spaces cannot be read back.")
    scores: dict[str, np.ndarray] = {"confidence": rows.confidence}
    ours = {"weight", "confidence", "correct"}
    if not rows.confidence_only:
        scores = _score_cells(rows)
        ours |= {"prediction", "label"} if rows.labelled else {"prediction"}
    elif rows.labelled:
        scores["correct"] = rows.correct
    theirs = [] if rows.extra is None else list(map(plain, rows.extra))
    reserved = [name for role in ours for name in NAMES[role]]
    reserved += [name for name in theirs if score_columns([name]) or LIKE_WEIGHTS.fullmatch(name)]
    columns = rows.row_columns(reserved) | scores
    # As objects, since pandas' own type for text cannot hold half a character.
    cells = {name: pd.Series(values, dtype=values.dtype) for name, values in columns.items()}
    write_table(pd.DataFrame(cells), file)


def _score_cells(rows: Predictions) -> dict[str, np.ndarray]:
    """Logits, unless a probability is 0: its logit would be read back as a mask."""
    prefix, scores = "logit_", rows.scores.astype(np.float64)
    if has_zeros(rows):
        prefix, scores = "prob_", np.where(rows.masked_scores, -np.inf, np.exp(log_softmax(scores)))
    classes = scored_classes(rows)
    return {prefix + name: column for name, column in zip(classes, scores.T, strict=True)}
