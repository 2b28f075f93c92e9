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
    number, keys = numbered_texts(names)
    is_blank = (keys == "")[number]
    return pd.factorize(np.where(is_blank, -1 - np.arange(len(names)), number))[0]


def numbered_texts(texts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each text, and the text of each number. White space does not count."""
    spelling, spellings = pd.factorize(texts)
    number, keys = pd.factorize(np.array(list(map(premise_key, spellings)), dtype=object))
    return number[spelling], keys


def independent_groups(*models: Predictions) -> np.ndarray:
    """The same as `row_groups`, but it refuses groups that are too few for an interval."""
    group = row_groups(*models)
    count, effective = group.max() + 1, effective_count(group_sums(row_shares(models[0]), group))
    if round(effective) >= FEWEST_GROUPS:
        return group
    found = f"{count:,} {'rows' if count == len(group) else 'premises or groups'}"
    if round(effective) < count:
        found += f", so unequal that their effective sample size is {effective:.0f}"
    raise InputError(
        f"An interval or a guarantee takes {FEWEST_GROUPS} or more independent rows or groups, and "
        f"here are {found}. {next(filter(None, map(tied_rows, models)), '')}".rstrip()
    )


def tied_rows(rows: Predictions) -> str:
    """A sentence for a refusal that a column `group` may have caused, or "" if none ties rows."""
    if rows.groups is None or (count := row_groups(rows).max() + 1) == len(rows):
        return ""
    fix = option("columns", {"group": None}) if rows.reading else option("groups", None)
    return (
        f"Rows with the same `group` are taken to depend on each other, so these {len(rows):,} "
        f"count as {count:,}. If it only describes them, give {fix}."
    )


def row_shares(rows: Predictions) -> np.ndarray:
    """Each row's share of a mean over rows."""
    if rows.weights is None:
        return np.full(len(rows), 1 / len(rows))
    return rows.weights / rows.weights.sum()


def cautious_counts(model: Predictions) -> np.ndarray:
    """How many rows each counts for as evidence: the heaviest counts as one.

    Keeping each row with this chance would leave an even sample, so a guarantee may rest on it.
    """
    return np.ones(len(model)) if model.weights is None else model.weights / model.weights.max()


def effective_count(shares: np.ndarray) -> float:
    """The effective sample size of parts with these shares (Kish's formula)."""
    return float(shares.sum() ** 2 / (shares @ shares))


def group_sums(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    is_each_alone = group[-1] == len(group) - 1
    return values if is_each_alone else np.bincount(group, values)


def standard_error(values: np.ndarray, share: np.ndarray, group: np.ndarray) -> float:
    """That of the mean of `values`, where only the groups are independent."""
    return float(np.linalg.norm(group_sums((values - share @ values) * share, group)))


def student_factor(groups: float, level: float = 0.95) -> float:
    """How many standard errors an interval reaches, if those come from so many groups."""
    return float(stdtrit(groups - 1, (1 + level) / 2) * np.sqrt(groups / (groups - 1)))
