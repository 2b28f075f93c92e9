"""Which rows depend on each other, and how much each row counts."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pbcl.bundling import premise_key
from pbcl.errors import InputError, option
from pbcl.predictions import Predictions

FEWEST_GROUPS = 20  # on fewer, a "95%" interval holds the truth far less often


def row_groups(*models: Predictions) -> np.ndarray:
    """Each row's group, counting from 0: by the models' `groups`, else by premise, else its own."""
    known = [model.groups for model in models] + [model.premises for model in models]
    names = next((names for names in known if names is not None), None)
    if names is None:
        return np.arange(len(models[0]))
    keys = [premise_key(name) or row for row, name in enumerate(names)]
    return pd.factorize(np.array(keys, dtype=object))[0]


def cautious_counts(model: Predictions) -> np.ndarray:
    """How many rows each is worth as evidence: the heaviest counts as one.

    Keeping each row with this chance would leave an even sample, so a promise may count on it.
    """
    return np.ones(len(model)) if model.weights is None else model.weights / model.weights.max()


def effective_count(shares: np.ndarray) -> float:
    """How many equal parts would give as steady a mean as these shares do (Kish's formula)."""
    return float(shares.sum() ** 2 / (shares @ shares))


def effective_groups(share: np.ndarray, group: np.ndarray) -> float:
    """How many groups of equal weight these are worth. Too few for an interval are refused."""
    worth = effective_count(np.bincount(group, share))
    if round(worth) < FEWEST_GROUPS:
        count = int(group.max()) + 1
        unit = "rows" if count == len(group) else "premises or groups"
        uneven = f", so unequal that they are worth {worth:.0f}" if round(worth) < count else ""
        untie = option("columns", {"group": None})
        cure = (
            "" if unit == "rows" else f" If a column {option('group')} ties no rows, give {untie}."
        )
        raise InputError(
            f"A 95% interval takes {FEWEST_GROUPS} or more independent rows or groups, and here "
            f"are {count:,} {unit}{uneven}.{cure}"
        )
    return worth


def standard_error(values: np.ndarray, share: np.ndarray, group: np.ndarray) -> float:
    """That of the mean of `values`, where only the groups are independent."""
    by_group = np.bincount(group, share * (values - share @ values))
    return float(np.sqrt(by_group @ by_group))


def student_factor(groups: float, level: float = 0.95) -> float:
    """How many standard errors an interval reaches, if those come from so many groups."""
    return float(stdtrit(groups - 1, (1 + level) / 2) * np.sqrt(groups / (groups - 1)))
