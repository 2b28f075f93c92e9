"""Putting several models' predictions for the same rows into one order."""

from collections.abc import Sequence

import numpy as np

from pbcl.analysis.grouping import numbered_texts, row_shares
from pbcl.classes import class_name
from pbcl.errors import InputError, quoted
from pbcl.predictions import Predictions

TEXTS = ("premise", "hypothesis", "text")


def paired(models: Sequence[Predictions]) -> list[Predictions]:
    """The models with their rows matched by id, or else by text. Other rows are refused."""
    best_known = max(models, key=lambda model: len(_known(model)))
    return [one if one is best_known else _in_order_of(best_known, one) for one in models]


def _known(model: Predictions) -> dict[str, np.ndarray]:
    """What tells the rows apart. The label is last, and the case of a class does not count."""
    columns = dict(zip(TEXTS, (model.premises, model.hypotheses, model.texts), strict=True))
    names = list(map(class_name, model.classes))
    spelt = np.array(names if len(set(names)) == len(names) else model.classes, dtype=object)
    columns = {"id": model.ids, **columns, "group": model.groups, "label": spelt[model.labels]}
    return {name: values for name, values in columns.items() if values is not None}


def _in_order_of(a: Predictions, b: Predictions) -> Predictions:
    mismatch = f"{a.source or 'A'} and {b.source or 'B'} do not match"
    if len(a) != len(b):
        raise InputError(f"{mismatch}: {len(a):,} labelled rows against {len(b):,}.")
    if sorted(map(class_name, a.classes)) != sorted(map(class_name, b.classes)):
        classes = " against ".join(quoted(", ".join(one.classes)) for one in (a, b))
        raise InputError(f"{mismatch}: the classes are {classes}.")
    in_a, in_b = _known(a), _known(b)
    names = [name for name in in_a if name in in_b]
    if not all(np.array_equal(in_a[name], in_b[name]) for name in names):
        b = b[_order({name: np.append(in_a[name], in_b[name]) for name in names}, mismatch)]
    if not np.allclose(row_shares(a), row_shares(b), rtol=1e-6, atol=0):
        raise InputError(f"{mismatch}: their rows have different weights.")
    return b


def _order(columns: dict[str, np.ndarray], mismatch: str) -> np.ndarray:
    """The row of B for each row of A. A column has A's cells, and then B's."""
    names, rows = list(columns), len(columns["label"]) // 2
    of_a, of_b = np.hsplit(np.array([numbered_texts(cells)[0] for cells in columns.values()]), 2)
    order, keys = np.arange(rows), [n for n, name in enumerate(names) if name in ("id", *TEXTS)]
    if not np.array_equal(of_a[keys], of_b[keys]):
        key = 0 if "id" in names else keys[-1]
        if (lone := ~np.isin(of_a[key], of_b[key])).any():
            value = quoted(columns[names[key]][lone.argmax()])
            raise InputError(f"{mismatch}: only one of them has the {names[key]} {value}.")
        order[np.lexsort(of_a[::-1])] = np.lexsort(of_b[::-1])
    if len(differing := np.argwhere((of_a != of_b[:, order]).T)):
        row, name = differing[0, 0], names[differing[0, 1]]
        raise InputError(
            f"{mismatch}: in labelled row {row + 1:,} the {name} is {quoted(columns[name][row])} "
            f"against {quoted(columns[name][rows + order[row]])}. Both must hold the same rows, "
            "in the same order unless they have ids or texts."
        )
    return order
