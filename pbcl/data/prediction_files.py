"""Predictions files: loading and saving them, and copying one with calibrated scores."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pbcl.classes import CLASSES, class_name, plain
from pbcl.data.columns import LIKE_WEIGHTS, NAMES
from pbcl.data.doubts import refuse_misreading
from pbcl.data.results import new_result_cells, result_columns
from pbcl.data.scored_table import ScoredTable
from pbcl.data.scores import new_score_cells, score_columns
from pbcl.data.writing import output_format, write_table
from pbcl.errors import InputError, notice
from pbcl.predictions import IN_SAMPLE, Predictions, as_predictions, valid_temperature
from pbcl.support.atomic import refuse_overwrite


def load_predictions(
    file: str | Path | pd.DataFrame,
    *,
    columns: Mapping[str, Any] | None = None,
    labels: Mapping[Any, Any] | None = None,
    kind: str | None = None,
    classes: Sequence[Any] | None = None,
    mask: float | None = None,
    groups: str | None = None,
    group: str | None = None,
    labelled: bool = True,
) -> Predictions:
    """Read a predictions file in any supported format, or a DataFrame with the same columns.

    A usual file needs no more. One that could mean two things is refused, and the message names
    the declaration that settles it. The result's `reading` says how the file was understood.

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
        group: The same, as the commands' flag spells it.
        labelled: If false, labels are neither needed nor read, and every row is kept.
    """
    scored = ScoredTable(file, labelled, columns, labels, kind, classes, mask, groups or group)
    rows = scored.predictions()
    refuse_misreading(scored, rows)
    return rows


def load_saved(file: str | Path) -> Predictions:
    """Labelled logits that `save_predictions` wrote, about which nothing is in doubt."""
    return ScoredTable(file, labelled=True, kind="logits", mask=-np.inf).predictions()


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
        logits, classes = rows.logits, rows.classes
        if rows.three_way is not None:
            logits, classes = rows.three_way, CLASSES
        names = [f"logit_{name}" for name in classes]
        scores = dict(zip(names, logits.T.astype(np.float64), strict=True))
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


def apply_temperature(temperature: float, file: str | Path, out: str | Path) -> None:
    """`apply_calibrator` for a temperature that you have as a number."""
    valid_temperature(temperature)
    apply_calibrator(lambda rows: rows.with_temperature(temperature), file, out)


def apply_calibrator(
    calibrator: Callable[[Predictions], Predictions],
    file: str | Path,
    out: str | Path,
    **declarations: Any,
) -> None:
    """Copy a predictions file to `out` with a `Calibrator`'s scores in place of its own.

    Labels are not needed. Columns of the confidence, the prediction and whether it is correct are
    computed anew, and every other column and row is kept as it is. The `declarations` are those of
    `load_predictions`, such as `classes` for a file that only numbers them.
    """
    output_format(out)
    refuse_overwrite(out, [file])
    scored = ScoredTable(file, labelled=False, **declarations)
    old = scored.predictions(scored.answered)
    new = calibrator(old)
    if (len(new), new.classes) != (len(old), old.classes):
        raise InputError(f"{file}: new scores must be for the same rows and classes.")

    table, order = scored.table.rows(scored.answered), scored.labels.order
    cells = new_score_cells(table, scored.scores, new.logits, scored.mask)
    if not old.confidence_only:
        stale = result_columns(table, scored.declared, old, order)
        cells |= new_result_cells(table, stale, old, new, _label_columns(scored), order)
    if new.extra is not None and IN_SAMPLE in new.extra:
        cells[IN_SAMPLE] = new.extra[IN_SAMPLE].to_numpy()
    write_table(scored.table.with_columns(cells, scored.answered), out)
    changed = int((new.predicted != old.predicted).sum())
    notice(old.reading + f" The likeliest class changed in {changed:,} rows." * bool(changed))


def _label_columns(scored: ScoredTable) -> np.ndarray:
    """The column of each answered row's label, or -1 where the file does not tell."""
    with suppress(InputError):
        found = scored.read_labels(labelled=True)
        if found.names is not None:
            return pd.Index(found.order.classes).get_indexer(found.names[scored.answered])
    return np.full(scored.answered.sum(), -1)
