"""Each finding that the prose of chapter 13 states, held against the chapter's own code.

The contrast set's predictions take a download, so they come from a build of the book.
"""

from functools import cache

import numpy as np
import pytest
from scipy.stats import binom

from tests.book.chapters import run_all, saved_by_a_build

pytestmark = pytest.mark.book
NEW = ["ANLI", "Contrast set"]
NO_CHECKPOINT = 'book.reachable("cross-encoder/nli-deberta-v3-xsmall")', "None"
NO_SAVING = "pbcl.save_predictions(", "("


@cache
def chapter():
    file = saved_by_a_build("contrast-set.csv")
    saved = "pbcl.predict(checkpoint, pairs)", f"pbcl.load_predictions({str(file)!r})"
    return run_all("13", NO_CHECKPOINT, saved, NO_SAVING)


@pytest.fixture
def shift(real_data):
    return chapter()


def test_the_words_follow_a_students_edits():
    simulated = "study.predictions('control', 'validation')"
    page = run_all(
        "13",
        NO_CHECKPOINT,
        NO_SAVING,
        ("pbcl.predict(checkpoint, pairs)", simulated),
        ('pairs.get("group", pairs["premise"])', "rows.premises"),
        ('METHOD = "vector"', 'METHOD = "platt"'),
        ('KEPT = "neutral"', 'KEPT = "entailment"'),
        ('SOURCE = "Contrast set"', 'SOURCE = "ANLI"'),
        ("[10, 20, 50, 100, 200, 400, 800]", "[15, 30]"),
        ("RISK = 0.05", "RISK = 0.25"),
    ).page
    for words in ["after the platt calibrator", "mostly entailment rows", "ANLI: with 15 labels"]:
        assert words in page
    assert "limit of 25%" in page and "risk of 0.25" in page and "Share of entailment rows" in page
    assert not any(old in page for old in ["vector", "ostly neutral", "of 5%", "(Contrast set)"])


def test_em_finds_the_shares_best_on_calibrated_scores(shift):
    misses = (shift.shares - shift.true_shares).abs().max(axis=1).tolist()[:0:-1]
    assert misses == sorted(misses) and misses[0] < 0.01
    assert shift.gain.loc["accuracy", "low"] > 0 > shift.gain.loc["ece", "high"]


def test_em_crosses_the_truth_near_a_temperature_of_1(shift):
    crossing = np.interp(shift.true_shares[shift.common], shift.estimates, shift.estimates.index)
    assert crossing == pytest.approx(1, abs=0.1)


def test_fifty_to_a_hundred_labels_refit_a_temperature_and_twenty_may_harm(shift):
    unlucky = shift.refits.groupby("size")["ece"].quantile(0.95)
    assert (unlucky.loc[:20] > shift.old_ece).all() and (unlucky.loc[50:] < shift.old_ece).all()


def test_a_guarantee_takes_several_hundred_labels(shift):
    coverage = shift.guarantees.groupby("size")["coverage"].median()
    assert (coverage.loc[:100] == 0).all() and (coverage.loc[400:] > 0.5).all()


def test_a_risk_of_5_percent_takes_59_answers_and_about_thirty_more_an_error():
    fewest = [(binom.cdf(errors, range(200), 0.05) <= 0.05).argmax() for errors in range(4)]
    assert fewest[0] == 59 and np.diff(fewest) == pytest.approx(30, abs=4)


def test_a_refit_leaves_anli_near_guessing(shift):
    rows = shift.honest["ANLI"]
    assert rows.correct.mean() < 0.4
    assert rows.confidence.mean() == pytest.approx(rows.correct.mean(), abs=0.03)


def test_the_alarm_notices_every_shift_but_not_its_size(shift):
    signs = shift.signs
    assert (signs["p-value"] < 0.01).tolist() == [False, True, True, True]
    falls = signs.loc["SNLI test"] - signs.loc[NEW]
    assert (falls["accuracy"] > 3 * falls["mean confidence"]).all()


def test_the_guarantee_breaks_and_is_restored(shift):
    old, new = (shift.results.xs(which, level=1) for which in ("SNLI's threshold", "fitted again"))
    assert (old["risk"] > 0.05).tolist() == [False, True, True, True]
    assert old.loc["ANLI", "risk"] > 0.5
    assert not (new["risk"] > 0.05).any() and (new["coverage"] < old["coverage"]).all()
    assert (new.loc[NEW, "coverage"] == 0).all()


def test_a_threshold_on_the_corrected_scores_answers_far_more(shift):
    assert shift.best["risk"] <= shift.RISK
    assert shift.best["coverage"] > shift.new.loc["Mostly neutral", "coverage"] + 0.2
