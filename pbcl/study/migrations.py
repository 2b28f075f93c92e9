"""What earlier releases stored, as today's format has it. The files are left as they are."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pbcl.analysis.comparison import with_intervals
from pbcl.analysis.intervals import BinGaps
from pbcl.study.arms import ARM_DEFAULTS

FORMAT = 4
# What the settings were before they were recorded.
OLDER_SETTINGS = {"frozen": False, "redraw": False, "fast": True, "precision": None}
BINS = 10
KEYS = ["arm", "against", "split", "seeds"]


def upgraded_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 to 3 count as version 1 of the training.

    Format 1 drew other batches and dropout masks, so its seeds are other draws of that method.
    """
    if stored["format"] == FORMAT:
        return stored
    arms = {name: _upgraded_arm(ARM_DEFAULTS | arm) for name, arm in stored["arms"].items()}
    new = {"settings": OLDER_SETTINGS | stored["settings"], "arms": arms, "training_version": 1}
    return {key: value for key, value in stored.items() if key != "code"} | new | {"format": FORMAT}


def _upgraded_arm(arm: dict[str, Any]) -> dict[str, Any]:
    """The fingerprints of a user's code become its version, so what could be merged still can."""
    hashes = [arm.pop(key) for key in list(arm) if key.endswith("fingerprint")]
    has_code = arm["own_loss"] or arm["own_rows"]
    return arm | {"version": ("-".join(hashes) or "unrecorded") if has_code else None}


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
