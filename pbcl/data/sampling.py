"""Samples of pairs in whole bundles."""

import numpy as np
import pandas as pd

from pbcl.bundling import bundle
from pbcl.errors import InputError, option


def sample_bundles(pairs: pd.DataFrame, rows: int | None) -> pd.DataFrame:
    """At most `rows` rows in whole bundles: always the same ones, in their original order."""
    if rows is None or rows >= len(pairs):
        return pairs
    bundles = bundle(pairs["premise"].tolist())
    chosen: list[int] = []
    for index in np.random.RandomState(0).permutation(len(bundles)):
        if len(chosen) + len(bundles[index]) <= rows:
            chosen += bundles[index]
    if not chosen:
        raise InputError(
            f"No bundle of {pairs.attrs['source']} fits in {rows} rows. Raise {option('rows')}."
        )
    return pairs.iloc[sorted(chosen)].reset_index(drop=True)


def draw_bundles(pairs: pd.DataFrame, rows: int, seed: int) -> pd.DataFrame:
    """A seed's own sample of at most `rows` rows, in whole bundles."""
    bundles = bundle(pairs["premise"].tolist())
    order = np.random.default_rng([seed, 2]).permutation(len(bundles))
    shuffled = pairs.iloc[[row for index in order for row in bundles[index]]]
    return sample_bundles(shuffled, rows)
