"""Columns that only say what follows from the scores, and so go stale when those change."""

from contextlib import suppress
from typing import Any

import numpy as np

from pbcl.data.columns import Declared, role_column
from pbcl.data.labels import TRUTHS, Numbering, label_cells
from pbcl.data.numbers import numbers
from pbcl.data.table import Table
from pbcl.errors import InputError
from pbcl.predictions import Predictions

MOST = 0.9  # of the rows; ties and rounding may account for the rest


def result_columns(
    table: Table, declared: Declared, rows: Predictions, order: Numbering
) -> dict[str, str]:
    """Each such column, and what it holds. One that only has the name is the user's own."""
    candidates = {"prob_max": "confidence"} if "max" not in rows.classes else {}
    for role in ("confidence", "prediction", "correct"):
        candidates[role_column(table, declared, role)] = role
    found = {}
    for column, role in candidates.items():
        with suppress(InputError):  # there is no such column, or it holds something else
            if column and (holds := _holds(table, column, role, rows, order)):
                found[column] = holds
    return found


def _holds(table: Table, column: str, role: str, rows: Predictions, order: Numbering) -> str:
    if role == "confidence":
        is_close = np.abs(numbers(table[column], column) - rows.confidence) < 0.02
        return role if is_close.mean() >= MOST else ""
    cells = label_cells(table, column).by_row()
    if role == "correct":
        return role if set(cells) <= {*TRUTHS, *TRUTHS.values(), ""} else ""
    for form, answers in _answers(rows, order).items():
        if (cells == answers.astype(str)).mean() >= MOST:
            return form
    return ""


def _answers(rows: Predictions, order: Numbering) -> dict[str, np.ndarray]:
    """Each row's predicted class, in the two ways to write it."""
    number_of = {column: int(number) for number, column in order.columns.items()}
    codes = [number_of.get(column, column) for column in range(len(rows.classes))]
    forms = {"name": rows.classes, "number": codes}
    return {form: np.array(one, dtype=object)[rows.predicted] for form, one in forms.items()}


def new_result_cells(
    table: Table,
    found: dict[str, str],
    old: Predictions,
    new: Predictions,
    labels: np.ndarray,
    order: Numbering,
) -> dict[str, Any]:
    """The cells of `result_columns` for `new` scores. `labels` has each row's column, or -1."""
    values, cells = _answers(new, order), {}
    values["correct"] = np.where(labels < 0, np.array(None), labels == new.predicted)
    for column, holds in found.items():
        if holds == "confidence":
            cells[column] = new.confidence.tolist()
            continue
        cells[column] = table[column].tolist()
        example = cells[column][0]
        for row in np.flatnonzero(new.predicted != old.predicted):
            cells[column][row] = _written_like(example, values[holds][row])
    return cells


def _written_like(example: Any, value: Any) -> Any:
    """So that a column of 0 and 1, or of floats, stays one."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(example, str):
        return str(value if example.strip().isalpha() else int(value))
    return type(example)(value) if isinstance(example, bool | int | float) else value
