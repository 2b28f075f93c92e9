"""Which column has which role: by its name, or because the user says so."""

import re
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

import numpy as np

from pbcl.classes import LABEL_COLUMNS, plain
from pbcl.data.numbers import numbers
from pbcl.data.table import Table
from pbcl.errors import InputError, option, quoted
from pbcl.predictions import WEIGHTS

# Each declared role's columns. An empty tuple says that no column has it.
Declared: TypeAlias = dict[str, tuple[str, ...]]

# The first name present has the role.
NAMES = {
    "label": (*LABEL_COLUMNS, "truth", "target", "y_true", "true_label", "ground_truth"),
    "weight": (WEIGHTS,),
    "id": ("id", "doc_id", "idx", "uid", "pairid", "example_id", "question_id", "row_id"),
    "confidence": ("confidence", "conf"),
    "correct": ("correct", "is_correct", "acc"),
    "prediction": (
        *("prediction", "predicted", "pred", "y_pred"),
        *("pred_label", "predicted_label", ".pred_class"),
    ),
    **{role: (role,) for role in ("premise", "hypothesis", "text", "group")},
}
LIKE_WEIGHTS = re.compile(r"w|wt|wgt|ipw|((sample|sampling|row|case|survey|instance)_?)?weights?")


def declared_roles(columns: Mapping[str, Any] | None, roles: Collection[str]) -> Declared:
    if not isinstance(columns or {}, Mapping):
        raise InputError(
            f"{option('columns')} maps roles, as in {option('columns', {'label': 'y'})}."
        )
    declared: Declared = {}
    for role, names in (columns or {}).items():
        if plain(role) not in roles:
            raise InputError(
                f"{option('columns')} maps {', '.join(roles)} to your names, not {role}."
            )
        if not isinstance(names, list | tuple):
            names = str(names or "").split(",") if plain(role) == "scores" else [names or ""]
        declared[plain(role)] = tuple(filter(None, map(plain, names)))
    return declared


def role_column(table: Table, declared: Declared, role: str) -> str:
    """The column that has a role, or "". One that was declared for another role has no second."""
    if role in declared:
        return next(iter(declared[role]), "")
    taken = {name for other, names in declared.items() if other != "group" for name in names}
    return table.first(name for name in NAMES[role] if name not in taken)


def read_weights(table: Table, declared: Declared, is_kept: Any = True) -> tuple[str, Any]:
    """The column of the rows' weights and its numbers, if any. Rows that are not kept get 0."""
    if column := role_column(table, declared, "weight"):
        weights = np.zeros(len(table))
        rows = np.flatnonzero(np.broadcast_to(is_kept, len(table)))
        # Where semicolons part the cells, a point may well part thousands.
        weights[rows] = numbers(table[column].iloc[rows], column, rows, table.separator == ";")
        return column, weights
    taken = {name for names in declared.values() for name in names}
    for name in [] if "weight" in declared else table.names:
        if LIKE_WEIGHTS.fullmatch(name) and name not in taken:
            raise InputError(
                f"the column {quoted(name)} may say how much each row counts. If so, declare "
                f"{option('columns', {'weight': name})}; if not, "
                f"{option('columns', {'weight': None})}."
            )
    return "", None
