"""The test behind a threshold's guarantee: which thresholds keep the errors under a risk."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import betainc

from pbcl.metrics import EDGE_TOLERANCE


class Candidates:
    """Every threshold that parts the rows differently, from strict to lax."""

    def __init__(
        self, scores: np.ndarray, wrong: np.ndarray, counts: np.ndarray, group: np.ndarray
    ) -> None:
        order = np.argsort(-scores)
        order = order[counts[order] > 0]
        self.scores, wrong, counts = scores[order], wrong[order], counts[order]
        # Tied rows are answered together, so a threshold can only lie where the score drops.
        drops_next = self.scores[:-1] - self.scores[1:] > EDGE_TOLERANCE
        self.last_rows = np.flatnonzero(np.append(drops_next, True))
        self.answered = np.cumsum(counts)[self.last_rows]
        self.errors = np.cumsum(counts * wrong)[self.last_rows]
        self.effects = design_effects(wrong, group[order], counts)[self.last_rows]

    def laxest(self, risk: float, alpha: float) -> int | None:
        """The last candidate for which `risk` can be guaranteed."""
        p_values = binomial_test(self.errors / self.effects, self.answered / self.effects, risk)
        # The search starts anew at all rows, half of them, a quarter, ... while enough are left.
        starts, size = [], int(self.answered[-1])
        while size >= fewest_rows(risk, alpha):
            starts.append(size)
            size //= 2
        return last_to_pass(p_values, np.searchsorted(self.answered, starts[::-1]), alpha)

    def threshold(self, candidate: int) -> float:
        """Halfway to the next row, so that rounding a score does not change its side."""
        last = self.last_rows[candidate]
        return float(self.scores[last : last + 2].mean()) if last + 1 < len(self.scores) else 0.0


def binomial_test(errors: np.ndarray, rows: np.ndarray, risk: float) -> np.ndarray:
    """The p-value of so few errors if the true rate were `risk`, as in Clopper and Pearson."""
    expected = rows * risk
    p_values = ((errors > expected) | (errors >= rows)).astype(np.float64)
    # Further apart than this, Chernoff's bound puts the p-value within 1e-15 of 0 or 1.
    near = ((errors - expected) ** 2 < 70 * np.maximum(errors, expected)) & (errors < rows)
    p_values[near] = betainc((rows - errors)[near], errors[near] + 1, 1 - risk)
    return p_values


def fewest_rows(risk: float, alpha: float) -> int:
    """How many independent rows the guarantee takes, if none of them is wrong."""
    return math.ceil(math.log(alpha) / math.log1p(-risk))


def last_to_pass(p_values: np.ndarray, starts: np.ndarray, alpha: float) -> int | None:
    """The last of a sequence of tests to pass, at the significance level `alpha` for all.

    Testing in order until the first failure needs no correction for the number of tests, but one
    early error would end it. So each start adds an equal share of `alpha`, which is carried on
    while tests pass and lost when one fails.
    """
    best, level = None, 0.0
    for start, end in pairwise([*starts, len(p_values)]):
        level += alpha / len(starts)
        passed = int(np.logical_and.accumulate(p_values[start:end] <= level).sum())
        if passed:
            best = int(start) + passed - 1
        if start + passed < end:
            level = 0.0
    return best


def design_effects(wrong: np.ndarray, group: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For the first 1, 2, ... rows: the rows divided by their effective sample size.

    Rows of one premise tend to fail together. This is the variance of the error count over
    premises, divided by the binomial's. A few errors cannot show that rows fail apart, so both
    get one more premise that fails whole: with no errors, a premise counts as one row.
    """
    if np.bincount(group).max() == 1 and counts.min() == 1:
        return np.ones(len(group))
    added = pd.DataFrame({"errors": counts * wrong, "rows": counts})
    after = added.groupby(group).cumsum()  # the totals of each row's premise, up to that row
    before = after - added

    def sum_over_premises(a: str, b: str) -> np.ndarray:
        return np.cumsum((after[a] * after[b] - before[a] * before[b]).to_numpy())

    rows = np.cumsum(counts)
    rate, squared_sizes = np.cumsum(counts * wrong) / rows, sum_over_premises("rows", "rows")
    # The sum over premises of (errors - rate * rows) ** 2, multiplied out.
    variance = (
        sum_over_premises("errors", "errors")
        - 2 * rate * sum_over_premises("errors", "rows")
        + rate**2 * squared_sizes
    )
    size = squared_sizes / rows
    return np.maximum(1, (variance + size**2) / (rows * rate * (1 - rate) + size))
