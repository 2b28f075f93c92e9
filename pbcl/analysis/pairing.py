"""Putting several models' predictions for the same rows into one order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pbcl.classes import class_name
from pbcl.errors import InputError, quoted
from pbcl.predictions import Predictions
from pbcl.temperature import row_shares

TEXTS = ("premise", "hypothesis", "text")


def paired(models: Sequence[Predictions]) -> list[Predictions]:
    """The models with their rows matched by id, or else by text. Other rows are refused."""
    best_known = max(models, key=lambda model: len(_known(model)))
    return [one if one is best_known else _in_order_of(best_known, one) for one in models]


def _known(model: Predictions) -> dict[str, np.ndarray]:
    columns = dict(zip(TEXTS, (model.premises, model.hypotheses, model.texts), strict=True))
    columns = {"id": model.ids, **columns, "group": model.groups}
    return {name: values for name, values in columns.items() if values is not None}


def _in_order_of(a: Predictions, b: Predictions) -> Predictions:
    mismatch = f"{a.source or 'A'} and {b.source or 'B'} do not match"
    if len(a) != len(b):
        raise InputError(f"{mismatch}: {len(a):,} labelled rows against {len(b):,}.")
    if sorted(map(class_name, a.classes)) != sorted(map(class_name, b.classes)):
        names = " against ".join(quoted(", ".join(one.classes)) for one in (a, b))
        raise InputError(f"{mismatch}: the classes are {names}.")

    in_a, in_b = _shared_columns(a, b)
    keys = ["id"] if "id" in in_a else [name for name in TEXTS if name in in_a]
    if keys and not in_a[keys].equals(in_b[keys]):
        if len(lone := in_a[~in_a[keys[-1]].isin(in_b[keys[-1]])]):
            value = quoted(lone[keys[-1]].iloc[0])
            raise InputError(f"{mismatch}: only one of them has the {keys[-1]} {value}.")
        sorted_a, sorted_b = (one.sort_values([*keys, *one]).index for one in (in_a, in_b))
        order = sorted_b[np.argsort(sorted_a)]
        b, in_b = b[order], in_b.loc[order].reset_index(drop=True)

    if len(differing := np.argwhere((in_a != in_b).to_numpy())):
        row, column = differing[0]
        raise InputError(
            f"{mismatch}: in labelled row {row + 1:,} the {in_a.columns[column]} is "
            f"{quoted(in_a.iat[row, column])} against {quoted(in_b.iat[row, column])}. "
            "Both must hold the same rows, in the same order unless they have ids or texts."
        )
    if not np.allclose(row_shares(a), row_shares(b), rtol=1e-6, atol=0):
        raise InputError(f"{mismatch}: their rows have different weights.")
    return b


def _shared_columns(a: Predictions, b: Predictions) -> list[pd.DataFrame]:
    """What both know of their rows. White space does not count, nor the case of a class."""
    names = [name for name in _known(a) if name in _known(b)]
    spelt = str if set(a.classes) == set(b.classes) else class_name
    tables = []
    for model in a, b:
        known = _known(model)
        columns = {name: [" ".join(text.split()) for text in known[name]] for name in names}
        labels = np.array(list(map(spelt, model.classes)))[model.labels]
        tables.append(pd.DataFrame(columns | {"label": labels}))
    return tables
