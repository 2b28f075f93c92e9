"""Calibrators and thresholds on other people's models, whose logits we may not ship.

With `pytest -s` they print the manual's figures.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import pbcl
from pbcl.analysis.calibration_methods import METHODS
from pbcl.analysis.cross_validation import out_of_fold, premise_folds
from pbcl.classes import CLASSES

pytestmark = pytest.mark.skipif(
    "PBCL_PUBLIC_RUNS" not in os.environ, reason="PBCL_PUBLIC_RUNS is not set"
)


@pytest.fixture
def overconfident(real_data):
    pairs = pbcl.load_pairs("snli-validation")
    with np.load(Path(os.environ["PBCL_PUBLIC_RUNS"]) / "logits.npz") as logits:
        runs = [
            pbcl.Predictions(one, pairs["label"], CLASSES, premises=pairs["premise"])
            for one in logits.values()
        ]
    runs = [run for run in runs if pbcl.score(run)["ece"] > 0.06]
    assert len(runs) == 14
    return runs


def test_isotonic_beats_a_temperature_on_other_premises(overconfident):
    def held_out(method):
        both_halves = (out_of_fold(run, method, premise_folds(run, 2, 0)) for run in overconfident)
        return pd.DataFrame(map(pbcl.score, both_halves)).mean()

    table = pd.DataFrame({method: held_out(method) for method in METHODS if method != "none"})
    print(table.loc[["ece", "classwise_ece", "nll"]].round(4))
    isotonic, temperature = table["isotonic"], table["temperature"]
    assert isotonic["ece"] < 0.7 * temperature["ece"] and isotonic["nll"] < temperature["nll"]


@pytest.mark.parametrize("unit", ["rows", "premises"])
def test_the_threshold_keeps_its_guarantee_and_answers_two_thirds(overconfident, unit):
    rng, broken, coverage = np.random.default_rng(0), [], []
    for run in overconfident:
        confidence, wrong = run.confidence, ~run.correct
        group = pd.factorize(run.premises)[0] if unit == "premises" else np.arange(len(run))
        members = list(pd.Series(group).groupby(group).indices.values())
        for _ in range(50):
            drawn = [members[number] for number in rng.integers(len(members), size=2000)]
            rows = np.concatenate(drawn)[:2000]
            premises = np.repeat(np.arange(2000), list(map(len, drawn)))[:2000]
            sample = pbcl.Predictions(run.logits[rows], run.labels[rows], premises=premises)
            answered = confidence >= pbcl.fit_threshold(sample, 0.05)["threshold"]
            broken.append(wrong[answered].mean() > 0.05)
            coverage.append(answered.mean())
    print(f"Drawing {unit}: broken in {np.mean(broken):.1%}, answers {np.mean(coverage):.1%}")
    assert sum(broken) <= binom.ppf(0.99, len(broken), 0.05) and np.mean(coverage) > 2 / 3
