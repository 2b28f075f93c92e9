"""Scores of each class and of each part of the rows, since errors can cancel in the whole."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from pbcl.errors import InputError, option, quoted
from pbcl.metrics import reliability, score
from pbcl.predictions import Predictions, as_predictions

# On fewer rows, chance alone gives about the ECE of an overconfident model.
FEW_ROWS = 100
MAX_SLICES = 1000


def score_classes(
    predictions: Predictions, bins: int = 10, *, equal_mass: bool = False
) -> pd.DataFrame:
    """One row a class: the `share` of rows with that label, its mean `probability`, and its `ece`.

    The mean of these ECEs is the `classwise_ece` of `score`.
    """
    predictions = as_predictions(predictions)
    binned = reliability(predictions, bins=bins, equal_mass=equal_mass, by_class=True)
    binned["ece"], mass = abs(binned["share"] - binned["probability"]), bin_mass(binned)
    parts = binned[["share", "probability", "ece"]].mul(mass, axis=0)
    table = parts.groupby(binned["class"], sort=False).sum()
    table = table.div(mass.groupby(binned["class"], sort=False).sum(), axis=0)
    table.attrs["source"] = predictions.source
    return table


def bin_mass(bins: pd.DataFrame) -> pd.Series:
    """How much each bin of `reliability` counts: its rows, or their weight if they have one."""
    return bins.get("weight", bins["rows"])


def score_slices(
    predictions: Predictions,
    by: str | Iterable[object],
    bins: int = 10,
    *,
    equal_mass: bool = False,
) -> pd.DataFrame:
    """`score` for each value of `by`: a column's name, or one value for each labelled row.

    The table has one row a slice, and missing values are a slice of their own. A slice of under
    100 rows is marked `too_small`: its ECE is mostly noise. Read each `ece` beside its `ece_floor`.
    """
    predictions = as_predictions(predictions)
    slices = dict(slice_rows(predictions, by))
    scores = [score(rows, bins=bins, equal_mass=equal_mass) for rows in slices.values()]
    table = pd.DataFrame(scores, pd.Index(list(slices), name="slice"))
    table = table.drop(columns="dropped").fillna(0)  # only some slices count impossible labels
    table["too_small"] = table["rows"] < FEW_ROWS
    table.attrs["source"] = predictions.source
    return table


def slice_rows(
    predictions: Predictions, by: str | Iterable[object]
) -> Iterator[tuple[Any, Predictions]]:
    """Each value of `by`, with its rows. A slice without any weight is left out."""
    if not isinstance(by, Iterable):
        raise InputError(
            f"{option('by')} must name a column or hold one value a row, not be {quoted(by)}."
        )
    by = predictions.column(by) if isinstance(by, str) else by
    values = pd.Series(by.tolist() if hasattr(by, "tolist") else list(by))
    if len(values) != len(predictions):
        raise InputError(
            f"There are {len(predictions):,} labelled rows, but {len(values):,} values to slice by."
            + (" Leave out those of the rows without a label." if predictions.dropped else "")
        )
    try:
        slices = values.groupby(values, dropna=False)
        count = slices.ngroups
    except TypeError:
        raise InputError("The values to slice by must be single names or numbers.") from None
    if count > MAX_SLICES:
        raise InputError(f"{count:,} different values are too many slices: at most {MAX_SLICES:,}.")
    for name, rows in slices:
        if predictions.weights is None or predictions.weights[rows.index].any():
            yield name, predictions[rows.index]
