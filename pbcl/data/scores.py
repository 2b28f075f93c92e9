"""The forms that scores take in a file: reading them, and putting new ones back."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pbcl.arrays import LOGITS, PROBABILITIES, log_softmax
from pbcl.classes import class_name
from pbcl.data.numbers import numbers, unpacked
from pbcl.data.reading import MAX_BYTES
from pbcl.data.table import Table
from pbcl.errors import InputError, RowError, option, quoted

MAX_CLASSES = 10_000
# What the scores are, by how their columns are named. The last prefix is tidymodels'.
PREFIXES = {"logit_": LOGITS, "prob_": PROBABILITIES, ".pred_": PROBABILITIES}
LISTS = {"predicted_scores": LOGITS, "logits": LOGITS}
LISTS |= {"probabilities": PROBABILITIES, "probs": PROBABILITIES}
ONE_SCORE = dict.fromkeys(("p", "prob", "proba", "probability", "y_prob", "y_proba"), PROBABILITIES)
ONE_SCORE |= dict.fromkeys(("logit", "log_odds"), LOGITS)


class Scores(NamedTuple):
    values: np.ndarray  # [rows, classes], or [rows, 1] for the second of two
    names: list[str]  # the class of each, or "" for one score of no named class
    kind: str | None  # as the columns' names have it
    columns: list[str]
    form: str  # "columns", "list", or "named list" where each entry names its class

    @property
    def is_one(self) -> bool:
        return len(self.names) == 1


def prefix_of(column: str) -> str:
    found = (prefix for prefix in PREFIXES if column.startswith(prefix))
    return "" if column == ".pred_class" else next(found, "")


def score_columns(names: list[str]) -> list[str]:
    """The columns that hold the scores. Logits win over probabilities, which may be rounded."""
    by_prefix = ([name for name in names if prefix_of(name) == prefix] for prefix in PREFIXES)
    named = next(filter(None, by_prefix), [])
    listed = [name for name in LISTS if name in names]
    if listed and len(named) < 2:
        return listed[:1]
    return named or [name for name in ONE_SCORE if name in names][:1]


def read_scores(table: Table, columns: list[str], is_declared: bool) -> Scores:
    first = columns[0]
    kind = PREFIXES.get(prefix_of(first)) or (LISTS | ONE_SCORE).get(first)
    if len(columns) == 1 and isinstance(unpacked(table[first].iloc[0]), list):
        values, names, is_named = _lists(table[first], first)
        kind, form = (PROBABILITIES, "named list") if is_named else (kind, "list")
    else:
        with ThreadPoolExecutor() as pool:  # Arrow converts without Python's lock
            values = np.array(list(pool.map(numbers, [table[name] for name in columns], columns))).T
        names, form = _classes_named_by(columns), "columns"
        others = [name for name in table.names if prefix_of(name) and not is_declared]
        if strays := [name for name in others if _class_of(name) not in names and prefix_of(first)]:
            raise _not_classes(f"it mixes {first} with {strays[0]}.")
        if not is_declared and "max" in names and len(names) > 2:
            highest = np.delete(values, column := names.index("max"), axis=1).max(axis=1)
            if (values[:, column] == highest).all():
                raise _not_classes(f"{columns[column]} only repeats each row's highest score.")
    if not len(set(names)) == len(names) <= MAX_CLASSES:
        raise InputError(f"needs one score a class, and at most {MAX_CLASSES:,} classes.")
    return Scores(values, names, kind, columns, form)


def _not_classes(cause: str) -> InputError:
    form = option("columns", {"scores": "NAME,NAME,..."})
    return InputError(f"{cause} Give every class one column of one kind, or name them: {form}.")


def _class_of(column: str) -> str:
    return class_name(column.removeprefix(prefix_of(column)))


def _classes_named_by(columns: list[str]) -> list[str]:
    if all(map(prefix_of, columns)):
        return list(map(_class_of, columns))
    if len(columns) == 1:
        return [""]
    shared = os.path.commonprefix(columns).rpartition("_")[0]  # as in score_cat, score_dog
    return [class_name(name.removeprefix(shared)) for name in columns]


def _lists(cells: pd.Series, column: str) -> tuple[np.ndarray, list[str], bool]:
    """The scores, their classes, and whether those came with them, as from a `pipeline`.

    A row with fewer options than the others has the rest masked.
    """
    flat: list[Any] = []
    counts: list[int] = []
    for row, cell in enumerate(cells.tolist()):
        scores = unpacked(cell)
        if not isinstance(scores, list) or not scores:
            raise RowError(row, f"{column} is {quoted(cell)}, not a list of numbers.")
        names = None
        if all(isinstance(e, dict) and {"label", "score"} <= e.keys() for e in scores):
            entries = sorted(scores, key=lambda entry: class_name(entry["label"]))
            names, scores = [class_name(e["label"]) for e in entries], [e["score"] for e in entries]
        if not row:
            classes = names
        if names != classes or (names and len(names) == 1):
            raise RowError(row, "every row needs every class: call the pipeline with top_k=None.")
        if row and (len(scores) == 1) != (counts[0] == 1):
            raise RowError(
                row, f"{len(scores)} scores after {counts[0]}: a list holds one a class."
            )
        if len(scores) > MAX_CLASSES:
            raise RowError(row, f"it has more than {MAX_CLASSES:,} classes, the limit.")
        flat += scores
        counts.append(len(scores))
    width = max(counts)
    if 8 * width * len(counts) > MAX_BYTES:
        raise InputError("its lists would pass the limit on a file's size once they are padded.")
    rows, columns = np.nonzero(np.arange(width) < np.array(counts)[:, None])
    matrix = np.full((len(counts), width), -np.inf)
    matrix[rows, columns] = numbers(pd.Series(flat, dtype=object), f"an entry of {column}", rows)
    numbered = list(map(str, range(width))) if width > 1 else [""]
    return matrix, classes or numbered, bool(classes)


def new_score_cells(
    table: Table, old: Scores, logits: np.ndarray, mask: float | None
) -> dict[str, Any]:
    """The cells of every column that held the `old` scores, each in its own form."""
    matrices = {LOGITS: logits, PROBABILITIES: np.exp(log_softmax(logits))}
    if old.is_one:
        matrices = {LOGITS: np.diff(logits), PROBABILITIES: matrices[PROBABILITIES][:, 1:]}
    own_kind = old.kind or LOGITS
    if mask is not None:
        matrices[own_kind] = np.where(old.values == mask, mask, matrices[own_kind])
    place = {name: number for number, name in enumerate(old.names)}
    new: dict[str, Any] = {
        column: matrices[PREFIXES[prefix_of(column)]][:, place[_class_of(column)]]
        for column in table.names
        if prefix_of(column) and _class_of(column) in place
    }
    kinds = {column: LISTS[column] for column in LISTS if column in table.names}
    if old.form == "columns":
        new |= zip(old.columns, matrices[own_kind].T, strict=True)
    else:
        kinds[old.columns[0]] = own_kind
    for column, kind in kinds.items():
        with suppress(InputError):  # then it holds something else
            _, names, is_named = _lists(table[column], column)
            rows = matrices[PROBABILITIES if is_named else kind].tolist()
            both = zip(map(unpacked, table[column].tolist()), rows, strict=True)
            if is_named and set(names) == set(place):
                new[column] = [
                    [entry | {"score": row[place[class_name(entry["label"])]]} for entry in cell]
                    for cell, row in both
                ]
            elif not is_named and len(names) == len(place):
                new[column] = [row[: len(cell)] for cell, row in both]
    return new
