"""Other tools' files of predictions. Each layout is turned into the columns that we read."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pbcl.classes import class_name
from pbcl.data.numbers import number, unpacked
from pbcl.data.table import Table
from pbcl.errors import InputError, RowError, quoted


def _zero_shot(table: Table) -> Table:
    """Each row lists its own `labels`, likeliest first, and their `scores`."""
    rows: list[dict[str, Any]] = []
    for row, cells in enumerate(zip(table["labels"], table["scores"], strict=True)):
        names, scores = map(unpacked, cells)
        if not (isinstance(names, list) and isinstance(scores, list) and len(names) == len(scores)):
            raise RowError(row, "labels and scores are not two lists of the same length.")
        rows.append(dict(zip(map(class_name, names), scores, strict=True)))
        if rows[-1].keys() != rows[0].keys() or len(rows[-1]) != len(names):
            raise RowError(row, "its candidate labels are not those of the first row, once each.")
    named = [[{"label": name, "score": score} for name, score in one.items()] for one in rows]
    return table.without(["labels", "scores"]).with_columns({"predicted_scores": named})


def _harness(table: Table) -> Table:
    """Each option has a log-likelihood, and a flag that does not mark the answer."""
    logits = []
    for row, cell in enumerate(table["filtered_resps"]):
        options = unpacked(cell)
        is_choice = isinstance(options, list) and len(options) > 1
        if not is_choice or not all(isinstance(one, list) and one for one in options):
            raise RowError(row, f"filtered_resps is {quoted(cell)}, not a multiple choice.")
        logits.append([number(option[0]) for option in options])
    new: dict[str, Any] = {"logits": logits}
    if "target" in table.names:
        targets = _right_options(table, logits)
        if list(map(str, targets)) != table.text("target").tolist():
            new |= {"original_target": table["target"], "target": targets}
    return table.without(["filtered_resps"]).with_columns(new)


def _right_options(table: Table, logits: list[list[float]]) -> list[Any]:
    """A `target` is the right option's number or its text. The file's `acc` says which."""
    targets, answers = table.text("target"), [int(np.argmax(row)) for row in logits]
    readings: list[list[Any]] = [[int(one) if one.isdecimal() else None for one in targets]]
    if "arguments" in table.names:
        readings.append(list(map(_option_with_text, targets, table["arguments"])))
    readings = [one for one in readings if None not in one]
    if "acc" in table.names:
        is_right = np.array([number(cell) == 1 for cell in table["acc"]])
        if not readings and all(len(row) == 2 for row in logits):  # the options share the target
            return np.where(is_right, answers, np.subtract(1, answers)).tolist()
        fits = [np.equal(one, answers) == is_right for one in readings]
        if readings and not any(fit.all() for fit in fits):
            raise RowError(int(fits[0].argmin()), "acc does not follow from the scores and target.")
        readings = [one for one, fit in zip(readings, fits, strict=True) if fit.all()]
    if not readings or readings[0] != readings[-1]:
        raise InputError(
            "its target does not tell which option is right, so such a task is not read. "
            "Put the right option's number, counting from 0, in target."
        )
    return readings[0]


def _option_with_text(target: str, arguments: Any) -> int | None:
    """Each option's request is a prompt and an ending, in a list or in an object."""

    def items(cell: Any) -> list[Any]:
        if not isinstance(cell, dict):
            return list(cell)
        return [cell[key] for key in sorted(cell, key=lambda key: (len(key), key))]  # _9 before _10

    try:
        endings = [items(request)[1].strip() for request in items(unpacked(arguments))]
    except (TypeError, IndexError, AttributeError):
        return None
    return endings.index(target) if endings.count(target) == 1 else None


# By the columns that mark them. None is used if the file has scores under our own names.
LAYOUTS: dict[frozenset[str], Callable[[Table], Table]] = {
    frozenset({"labels", "scores"}): _zero_shot,
    frozenset({"filtered_resps"}): _harness,
}


def layout_of(names: list[str]) -> Callable[[Table], Table] | None:
    return next((convert for marks, convert in LAYOUTS.items() if marks <= set(names)), None)
