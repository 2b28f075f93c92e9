"""Sentences about a run, computed so that they stay true for any run."""

import numpy as np
import pandas as pd

from pbcl.errors import InputError
from pbcl.predictions import Predictions
from pbcl.study.run import Run
from pbcl.support.wording import SHARES, change, interval, level, name_of
from pbcl.teaching.output import say

UNCLEAR = "not clearly different"


def how_sure(predictions: Predictions) -> str:
    """Mean confidence against accuracy, in words. A gap within two standard errors gets no name."""
    excess = 100 * (predictions.confidence - predictions.correct)
    gap = excess.mean()
    if abs(gap) < 2 * excess.std() / np.sqrt(len(excess)):
        return f"**not clearly over- or underconfident** (a gap of {gap:+z.1f} points)"
    return f"**{'over' if gap > 0 else 'under'}confident by {abs(gap):.1f} points**"


def direction(row: pd.Series) -> str:
    """Of a change. It is clear only if its interval leaves out 0."""
    if row["high"] < 0:
        return "lower"
    return "higher" if row["low"] > 0 else UNCLEAR


def finding(
    run: Run,
    metric: str,
    split: str,
    arm: str = "contrastive",
    against: str = "control",
    where: str = "",
) -> None:
    """Say whether an arm differs from another, with the evidence. `where` names the set-up."""
    name, share = name_of(metric), metric in SHARES
    try:
        compared = run.compare(against, arm, split)
        row, seeds = compared.loc[metric], len(compared.attrs["seeds"])
    except (InputError, KeyError):
        say(f"**Not recorded:** this run does not compare {arm} with {against} in {name}.")
        return
    first, second = ("between", "and") if direction(row) == UNCLEAR else ("for", "than for")
    covers = f"over rows and {seeds} seeds" if seeds > 1 else "over rows only, from one seed"
    say(
        f"{where and f'{where}: '}{name} on {split} is **{direction(row)}** "
        f"{first} {arm} ({level(row['b'], share)}) {second} {against} ({level(row['a'], share)}). "
        f"The change is {change(row['difference'], share)}{' points' if share else ''}, with a "
        f"95% confidence interval of {interval(row, share)} {covers}."
    )
