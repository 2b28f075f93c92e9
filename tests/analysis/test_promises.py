"""Each guarantee holds, or is refused, under weights, groups, ties and few errors."""

from contextlib import suppress

import numpy as np
import pytest
from scipy.stats import binom

import pbcl
from benchmarks import promises
from pbcl.analysis.thresholds import NoGuarantee
from tests.helpers import random_predictions

TRIALS = 60
MOST_FAILURES = binom.ppf(0.99, TRIALS, 0.05) / TRIALS


@pytest.mark.parametrize(
    ("name", "rows"), [("ties", 2000), ("uneven groups", 5000), ("a hard stratum", 30_000)]
)
def test_thresholds_and_sets_keep_their_guarantees(name, rows):
    found = promises.guarantees(promises.THRESHOLD_WORLDS[name], TRIALS, rows)
    for rule in "answers", "one class":
        assert found[f"{rule}: broken"] <= MOST_FAILURES < found[f"{rule}: made"]
    assert 0 < found["sets miss"] < promises.RISK + 0.003


@pytest.mark.parametrize("compared", [False, True])
@pytest.mark.parametrize("name", ["98% right, 100 rows", "20 groups of 10", "wild weights"])
def test_intervals_hold_the_truth(name, compared):
    draw, rows = promises.INTERVAL_WORLDS[name]
    held = promises.intervals(draw, TRIALS, rows, compared)
    assert min(held.values()) >= 1 - MOST_FAILURES


def test_a_temperature_does_not_flatter_its_own_rows_enough_to_break_a_guarantee():
    later, broken = random_predictions(999, 20_000, 5, sharpness=3), []
    for seed in range(TRIALS):
        rows = random_predictions(seed, 400, 5, sharpness=3)
        calibrator = pbcl.fit_calibrator(rows)
        with suppress(NoGuarantee):
            threshold = pbcl.fit_threshold(calibrator(rows), 0.3)["threshold"]
            broken.append(later.correct[calibrator(later).confidence >= threshold].mean() < 0.7)
    assert sum(broken) / TRIALS <= MOST_FAILURES and len(broken) > TRIALS / 2


@pytest.mark.parametrize("groups", [2, 3, 5])
def test_a_few_large_groups_back_no_guarantee_and_no_interval(groups):
    rows = promises.world(np.random.default_rng(0), 300 * groups, ease=4.6, size=300)
    with pytest.raises(NoGuarantee):
        pbcl.fit_threshold(rows, promises.RISK)
    for interval in pbcl.score_intervals, lambda rows: pbcl.compare(rows, rows):
        with pytest.raises(ValueError, match=f"20 or more .* {groups} premises or groups"):
            interval(rows)
