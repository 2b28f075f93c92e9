"""The difference between two models on the same rows, with a paired bootstrap interval."""

import warnings

import numpy as np
import pandas as pd
from scipy import sparse

from pbcl.analysis.metrics import METRICS, bin_edges, bin_numbers, row_scores, score
from pbcl.messages import InputError, quoted
from pbcl.predictions import Predictions

CHUNK_DRAWS = 500_000
FEW_PREMISES = 30


def compare(
    a: Predictions, b: Predictions, bins: int = 10, *, resamples: int = 1000, seed: int = 0
) -> pd.DataFrame:
    """B minus A for each metric, with a 95% interval.

    The table has one row a metric and the columns `a`, `b`, `difference`, `low` and `high`.
    Both models are scored on the same resamples, which draw whole premises if the predictions
    have them, and rows if not. The interval covers the choice of rows, not of training seed.
    """
    if resamples < 100 or seed < 0:
        raise InputError("compare needs at least 100 resamples, and a seed of 0 or more.")
    _check_same_rows(a, b)
    group = _groups(a, b)
    groups = int(group.max()) + 1
    if groups < FEW_PREMISES:
        warnings.warn(f"With {groups} premises or rows, the intervals are rough.", stacklevel=2)
    totals_a, totals_b = (_group_totals(predictions, group, bins) for predictions in (a, b))
    rng = np.random.default_rng(seed)
    size = max(1, CHUNK_DRAWS // groups)
    differences = []
    for start in range(0, resamples, size):
        draws = rng.integers(groups, size=(min(size, resamples - start), groups))
        counts = np.array([np.bincount(row, minlength=groups) for row in draws], dtype=float)
        counts = np.ascontiguousarray(counts.T)
        differences.append(_metrics(totals_b @ counts) - _metrics(totals_a @ counts))
    low, high = np.quantile(np.hstack(differences), [0.025, 0.975], axis=1)

    table = pd.DataFrame({"a": score(a, bins), "b": score(b, bins)}).loc[list(METRICS)]
    table = table.assign(difference=table["b"] - table["a"], low=low, high=high)
    table.attrs["source"] = (
        f"A: {a.source}. B: {b.source}. {len(a):,} rows; "
        f"{resamples:,} resamples of {groups:,} {'rows' if groups == len(a) else 'premises'}"
    )
    return table.rename_axis("metric")


def _group_totals(predictions: Predictions, group: np.ndarray, bins: int) -> sparse.csr_array:
    """One column a group: its hits, NLL and Brier, then its rows and its gap in each bin.

    A resample's metrics need only sums of these, which is one matrix product.
    """
    confidence, correct, nll, brier = row_scores(predictions)
    number = bin_numbers(confidence, bin_edges(confidence, bins))
    zero = np.zeros_like(number)
    lines = np.concatenate([zero, zero + 1, zero + 2, 3 + number, 3 + bins + number])
    values = np.concatenate([correct, nll, brier, zero + 1, correct - confidence])
    shape = (3 + 2 * bins, group.max() + 1)
    return sparse.csr_array((values, (lines, np.tile(group, 5))), shape=shape)


def _metrics(totals: np.ndarray) -> np.ndarray:
    hits, nll, brier = totals[:3]
    bin_rows, gaps = np.split(np.abs(totals[3:]), 2)
    rows = bin_rows.sum(axis=0)
    mce = (gaps / np.maximum(bin_rows, 1)).max(axis=0)
    return np.array([hits / rows, gaps.sum(axis=0) / rows, mce, nll / rows, brier / rows])


def _groups(a: Predictions, b: Predictions) -> np.ndarray:
    premises = a.premises if a.premises is not None else b.premises
    if premises is None:
        return np.arange(len(a))
    keys = [premise.strip() or row for row, premise in enumerate(premises)]
    return pd.factorize(np.array(keys, dtype=object))[0]


def _check_same_rows(a: Predictions, b: Predictions) -> None:
    both = f"{a.source or 'A'} and {b.source or 'B'}"
    if len(a) != len(b):
        raise InputError(f"{both} do not match: {len(a):,} labelled rows against {len(b):,}.")
    if set(a.classes) != set(b.classes):
        names = " against ".join(quoted(", ".join(p.classes)) for p in (a, b))
        raise InputError(f"{both} do not match: the classes are {names}.")
    columns = {
        "premise": (a.premises, b.premises),
        "hypothesis": (a.hypotheses, b.hypotheses),
        "label": (np.array(a.classes)[a.labels], np.array(b.classes)[b.labels]),
    }
    for name, (in_a, in_b) in columns.items():
        if in_a is None or in_b is None:
            continue
        for row in np.flatnonzero(in_a != in_b):
            if in_a[row].split() != in_b[row].split():
                raise InputError(
                    f"{both} do not match: in labelled row {row + 1:,} the {name} is "
                    f"{quoted(in_a[row])} against {quoted(in_b[row])}. "
                    "Both must hold the same rows in the same order."
                )
