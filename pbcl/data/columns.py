"""Which column has which role: by its name, or because the user says so. Nothing is guessed."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pbcl.classes import plain, spelt_label
from pbcl.data.numbers import numbers
from pbcl.data.table import Table, as_text
from pbcl.errors import InputError, option, quoted
from pbcl.labels import MISSING
from pbcl.predictions import WEIGHTS

# Each declared role's columns. An empty tuple says that no column has it.
Declared: TypeAlias = dict[str, tuple[str, ...]]

LABEL_COLUMNS = ("label", "labels", "label_ids", "gold_label", "gold")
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
A_VALUE = re.compile(r"-?\d*\.\d+|.+\.")  # a decimal number or a sentence
MOST_LISTED = 30


def refusal(table: Table, cause: str, forms: Mapping[str, str]) -> InputError:
    """What is missing, the table's columns with a value from each, and the blank `forms`."""
    first_row = table.cells.iloc[0].tolist() if len(table) else [""] * len(table.names)
    listed = [
        f"{quoted(name, 40)[1:-1]} ({quoted(as_text(cell), 20)[1:-1]})"
        for name, cell in zip(table.names[:MOST_LISTED], first_row, strict=False)
    ]
    more = ", ..." if len(table.names) > MOST_LISTED else "."
    lines = [cause, f"Its columns: {', '.join(listed) or 'none'}{more}"]
    if table.separator and any(map(A_VALUE.fullmatch, table.names)):
        lines.append("If those are values and not names, add a header line above them.")
    width = max(map(len, forms), default=0) + 1
    lines += [f"  {meaning + ':':<{width}} {form}" for meaning, form in forms.items()]
    return InputError("\n".join(lines))


def columns_form(*roles: str) -> str:
    return option("columns", dict.fromkeys(roles, "NAME"))


def labels_form() -> str:
    return (
        f"Say what each label means with {option('labels', {'LABEL': 'CLASS'})}; "
        f"{option('labels', {'LABEL': None})} leaves its rows out."
    )


def declared_roles(columns: Mapping[str, Any] | None, roles: Collection[str]) -> Declared:
    if not isinstance(columns or {}, Mapping):
        raise InputError(f"{option('columns')} maps roles, as in {columns_form('label')}.")
    declared: Declared = {}
    for role, names in (columns or {}).items():
        if plain(role) not in roles:
            known = ", ".join(roles)
            raise InputError(f"{option('columns')} maps {known} to your names, not {role}.")
        if not isinstance(names, list | tuple):
            names = str(names or "").split(",") if plain(role) == "scores" else [names or ""]
        declared[plain(role)] = tuple(filter(None, map(plain, names)))
    return declared


def role_columns(
    names: Sequence[str], declared: Declared, role: str, known: Sequence[str] = ()
) -> list[str]:
    """The columns that may have a role. One that was declared for another role has no second."""
    if role in declared:
        return [name for name in declared[role] if name in names]
    taken = {name for other, own in declared.items() if other != "group" for name in own}
    return [name for name in known or NAMES[role] if name in names and name not in taken]


def role_column(table: Table, declared: Declared, role: str, known: Sequence[str] = ()) -> str:
    return next(iter(role_columns(table.names, declared, role, known)), "")


def label_column(table: Table, declared: Declared, known: Sequence[str] = ()) -> str:
    """Of two columns of labels that disagree, one may hold the model's answers."""
    column, *rivals = role_columns(table.names, declared, "label", known) or [""]
    for rival in rivals:
        if table.first_nested(rival) is None and _disagree(table, column, rival):
            cause = f"{column} and {rival} are both names for labels, and they disagree."
            raise refusal(table, cause, {"The true labels": columns_form("label")})
    return column


def _disagree(table: Table, column: str, rival: str) -> bool:
    both = pd.DataFrame({name: label_cells(table, name) for name in (column, rival)})
    pairs = {pair for pair in map(tuple, both.drop_duplicates().values) if not MISSING & {*pair}}
    ours, theirs = ({pair[side] for pair in pairs} for side in (0, 1))
    if ours & theirs:
        return any(one != other for one, other in pairs)
    # Names beside their numbers agree if they pair off. Many more values are no labels at all.
    return len(theirs) <= len(ours) + 1 and len(pairs) > max(len(ours), len(theirs))


def label_cells(table: Table, column: str, meanings: Any = None) -> pd.Categorical:
    """A column of labels in one spelling, with the user's `meanings` in place of their own."""
    which, texts = table.distinct(column)
    return _meant(texts, meanings)[which]


def relabelled(labels: pd.Categorical, meanings: Any) -> pd.Categorical:
    return _meant(labels.categories, meanings)[labels.codes]


def _meant(labels: Iterable[str], meanings: Any) -> pd.Categorical:
    if not isinstance(meanings or {}, Mapping):
        raise InputError(f"{option('labels')} is a mapping. {labels_form()}")
    new = {spelt_label(theirs): ours for theirs, ours in (meanings or {}).items()}
    mapped = (new.get(label, label) for label in map(spelt_label, labels))
    return pd.Categorical(["" if one is None else spelt_label(one) for one in mapped])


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
            forms = {"It does": columns_form("weight")}
            forms["No column does"] = option("columns", {"weight": None})
            raise refusal(table, f"the column {name} may say how much each row counts.", forms)
    return "", None
