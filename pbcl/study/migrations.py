"""What earlier releases stored, as today's format has it. The files are left as they are."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pbcl.analysis.comparison import with_intervals
from pbcl.analysis.intervals import BinGaps
from pbcl.study.arms import ARM_DEFAULTS

FORMAT = 3
# What the settings were before they were recorded.
OLDER_SETTINGS = {"frozen": False, "redraw": False, "fast": True, "precision": None}
# The `code` of the releases and of the recorded studies. Each trained as today's code does.
RELEASED_CODE = {
    *("1079226584cac27f", "bf5904845a7ec57c", "5e361588e046c6de"),  # format 1
    *("e928937e60589e69", "729b235250c81e82"),  # format 2
    *("c8d833049aa50b9d", "3ca348a6c6bd78eb", "f680225a17db173f"),  # format 3
}
BINS = 10
KEYS = ["arm", "against", "split", "seeds"]


def upgraded_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    arms = {name: ARM_DEFAULTS | arm for name, arm in stored["arms"].items()}
    settings = OLDER_SETTINGS | stored["settings"]
    return stored | {"format": FORMAT, "settings": settings, "arms": arms}


def upgraded_table(name: str, stored: Callable[[str], pd.DataFrame]) -> pd.DataFrame:
    """`stored` reads an export's table by its name."""
    table = stored(name)
    if name == "metrics" and "overconfidence" not in table:
        return table.assign(overconfidence=table["confidence"] - table["accuracy"])
    if name == "differences" and len(table) and "rows_low" not in table:
        return _differences(stored)
    return table


def _differences(stored: Callable[[str], pd.DataFrame]) -> pd.DataFrame:
    """In formats 1 and 2 they covered rows only. The other tables have what the seeds add."""
    scores = stored("metrics").set_index(["arm", "split", "seed"])
    if len(categories := stored("categories")):
        rates = categories.pivot(index=scores.index.names, columns="category", values="error_rate")
        scores = scores.join(rates)
    scores = scores.sort_index()
    gaps = _gaps(stored("reliability"))
    old = stored("differences").rename(columns={"low": "rows_low", "high": "rows_high"})
    pieces = {}
    for key, rows in old.groupby(KEYS, sort=False):
        b, a, split, _ = key
        changes = (scores.loc[b, split] - scores.loc[a, split]).dropna(subset="ece")
        rows = rows.set_index("metric").assign(seed_sd=changes.std(skipna=False))
        sides = ([gaps[arm, split, seed] for seed in changes.index] for arm in (a, b))
        pieces[key] = with_intervals(rows, *sides)
    return pd.concat(pieces, names=KEYS).reset_index()


def _gaps(bins: pd.DataFrame) -> dict[tuple[str, str, int], BinGaps]:
    """The table does not say which rows share a premise, so they count as independent here."""
    model = bins.groupby(["arm", "split", "seed"], sort=False)
    total, p, right = model["rows"].transform("sum"), bins["confidence"], bins["accuracy"]
    share = bins["rows"] / total
    variance = np.maximum(right * (1 - p) ** 2 + (1 - right) * p**2, p * (1 - p))
    values = np.zeros((model.ngroups, BINS, 3))
    place = model.ngroup(), (bins["low"] * BINS).round().astype(int)
    values[place] = np.column_stack([share, share * (p - right), np.sqrt(share * variance / total)])
    return {key: BinGaps(*one.T) for key, one in zip(model.size().index, values, strict=True)}
