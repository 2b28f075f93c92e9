"""Copying a predictions file with a calibrator's scores, or with a rule's answers."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pbcl.classes import is_integer
from pbcl.data.columns import label_cells
from pbcl.data.scored_table import ScoredTable
from pbcl.data.scores import new_score_cells
from pbcl.data.writing import output_format, write_table
from pbcl.errors import InputError, notice
from pbcl.labels import match_labels
from pbcl.predictions import IN_SAMPLE, Predictions, valid_temperature
from pbcl.support.atomic import refuse_overwrite


def apply_temperature(temperature: float, file: str | Path, out: str | Path) -> None:
    """`apply_calibrator` for a temperature that you have as a number."""
    valid_temperature(temperature)
    apply_calibrator(lambda rows: rows.with_temperature(temperature), file, out)


def apply_calibrator(
    calibrator: Callable[[Predictions], Any], file: str | Path, out: str | Path, **declarations: Any
) -> None:
    """Copy a predictions file to `out` through a `Calibrator` or a `Rule`. It needs no labels.

    A calibrator's scores take the place of the file's, and columns of the confidence, the
    prediction and whether it is correct follow them. A rule leaves the scores as they are, and adds
    `prediction`, `confidence` and `answered`. Every row and every other column is kept, and so is a
    column that gives way, with `original_` before its name. The `declarations` are those of
    `load_predictions`, such as `classes` for a file that only numbers them.
    """
    output_format(out)
    refuse_overwrite(out, [file])
    scored = ScoredTable(file, labelled=False, **declarations)
    new = calibrator(old := scored.unlabelled())
    if isinstance(new, pd.DataFrame):
        results = {name: column.to_numpy() for name, column in new.dropna(axis=1).items()}
        is_answered = np.zeros(len(scored.table), dtype=bool)  # a row without scores is not
        is_answered[scored.answered] = results["answered"]
        table = scored.table.with_columns(results, scored.answered, keep=True)
        table = table.with_columns({"answered": is_answered})
        outcome = f"The rule answers {is_answered.sum():,} of {len(table):,} rows."
    else:
        if (len(new), new.classes) != (len(old), old.classes):
            raise InputError(f"{file}: new scores must be for the same rows and classes.")
        answered = scored.table.rows(scored.answered)
        cells = new_score_cells(answered, scored.scores, new.logits, scored.mask)
        if new.extra is not None and IN_SAMPLE in new.extra:
            cells[IN_SAMPLE] = new.extra[IN_SAMPLE].to_numpy()
        changed = int((new.predicted != old.predicted).sum())
        table = scored.table.with_columns(cells, scored.answered)
        table = table.with_columns(_results(scored, old, new, changed), scored.answered, keep=True)
        outcome = f"The likeliest class changed in {changed:,} rows." if changed else ""
    write_table(table, out)
    notice(f"{old.reading} {outcome}".strip())


def _results(
    scored: ScoredTable, old: Predictions, new: Predictions, changed: int
) -> dict[str, np.ndarray]:
    """The file's columns that follow from the scores, and would be stale beside the new ones."""
    if scored.is_confidence:
        return {}
    cells = {scored.role("confidence"): new.confidence}
    if "prob_max" in scored.table.names and "max" not in new.classes:
        cells["prob_max"] = new.confidence
    if changed and (column := scored.role("prediction")):
        cells[column] = _spellings(scored, column, old)[new.predicted]
    if changed and (column := scored.role("correct")):
        cells[column] = _correct(scored, new)
    return {column: values for column, values in cells.items() if column}


def _spellings(scored: ScoredTable, column: str, old: Predictions) -> np.ndarray:
    """Each class as a column of predictions has it: its name, or its number from 0 or from 1."""
    numbers, written = np.array(scored.order().numbers), label_cells(scored.table, column)
    if not (len(numbers) and all(map(is_integer, filter(None, written.categories)))):
        return np.array(old.classes)
    from_one = numbers + 1
    is_from_one = (
        np.asarray(written)[scored.answered] == from_one.astype(str)[old.predicted]
    ).all()
    return from_one if is_from_one else numbers


def _correct(scored: ScoredTable, new: Predictions) -> np.ndarray:
    """None where the file's labels do not tell."""
    with suppress(InputError):
        labels = scored.labels()[1]
        match = match_labels(labels, scored.order(set(labels.categories)))
        truth, answers = match.columns[scored.answered], new.predicted
        if match.is_two_way:
            answers = Predictions(new.logits, ["not_entailment"] * len(new), new.classes).predicted
        return np.where(truth < 0, np.array(None), truth == answers)
    return np.full(len(new), None)
