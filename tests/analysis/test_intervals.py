import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import pbcl
from benchmarks import coverage
from tests.helpers import marked, random_predictions


def test_overconfidence_by_hand():
    assert pbcl.score(marked("0.9+", "0.9-", "0.6+"))["overconfidence"] == pytest.approx(
        0.8 - 2 / 3
    )


def test_accuracy_has_scipys_intervals():
    for rows in random_predictions(0, 500), marked(*["0.9+"] * 500):
        theirs = stats.binomtest(rows.correct.sum(), 500).proportion_ci()
        ours = pbcl.score_intervals(rows).loc["accuracy", ["low", "high"]]
        assert ours.tolist() == pytest.approx(theirs, abs=2e-4)


def test_on_many_rows_nll_has_students_interval():
    rows = random_predictions(0, 20_000)
    losses = -np.log(rows.probabilities[range(20_000), rows.labels])
    student = stats.ttest_1samp(losses, 0).confidence_interval()
    ours = pbcl.score_intervals(rows).loc["nll", ["low", "high"]]
    assert ours.tolist() == pytest.approx(student, abs=6e-4)


def test_without_errors_nll_has_no_upper_bound_and_brier_a_wide_one():
    table = pbcl.score_intervals(marked(*["0.9999+"] * 100))
    assert table.loc["nll", "high"] == np.inf and "under 10" in table.attrs["note"]
    assert table.loc["brier", "high"] == pytest.approx(2 * 3.689 / 100, rel=0.01)  # Poisson's


def test_four_very_sure_errors_are_too_many():
    rows = marked(*["0.9999+"] * 96, *["0.9999-"] * 4)
    assert "too sure" in pbcl.score_intervals(rows).attrs["finding"]


def test_a_class_that_is_far_off_is_named_unless_a_temperature_fixes_it():
    rng = np.random.default_rng(0)
    odds = rng.normal(-3.5, 1.5, 3000)
    is_fraud = rng.random(3000) < special.expit(odds)
    balanced, unsure = (
        pbcl.score_intervals(pbcl.Predictions(one, is_fraud, ["fine", "fraud"])).attrs["finding"]
        for one in (odds + 3, odds / 3)
    )
    assert "'fraud' is far off" in balanced and "temperature cannot fix" in balanced
    assert "too unsure" in unsure and "far off" not in unsure


def test_a_confidence_under_a_half_is_still_that_of_the_answer():
    rows = pbcl.Predictions.from_confidence([0.2] * 50 + [0.8] * 50, [0] * 50 + [1] * 50)
    scores = pbcl.score(rows)
    assert [scores[name] for name in ("accuracy", "ece")] == pytest.approx([0.5, 0.2])
    assert "classwise_ece" not in scores and "both" in pbcl.score_intervals(rows).attrs["finding"]
    assert pbcl.reliability(rows)["confidence"].tolist() == pytest.approx([0.2, 0.8])
    assert pbcl.fit_threshold(rows, 0.1)["threshold"] == pytest.approx(0.5)
    for by_class in pbcl.score_classes, pbcl.fit_conformal:
        with pytest.raises(ValueError, match="needs a score for each class"):
            by_class(rows)


def test_copies_of_a_row_in_one_group_narrow_nothing():
    rows, again = random_predictions(0, sharpness=3), np.repeat(np.arange(300), 5)
    copies = pbcl.Predictions(rows.logits[again], rows.labels[again], groups=again)
    metrics = ["accuracy", "nll", "brier", "overconfidence"]
    np.testing.assert_allclose(*(pbcl.score_intervals(one).loc[metrics] for one in (rows, copies)))


@given(st.integers(0, 999), st.integers(20, 300), st.sampled_from([0, 0.3, 1, 50]), st.booleans())
def test_each_value_is_scores_and_lies_inside_its_interval(seed, rows, sharpness, equal_mass):
    predictions = random_predictions(seed, rows, sharpness=sharpness)
    table = pbcl.score_intervals(predictions, equal_mass=equal_mass)
    scores = pbcl.score(predictions, equal_mass=equal_mass)
    assert table["value"].tolist() == pytest.approx([scores[name] for name in table.index])
    assert table["value"].between(table["low"], table["high"]).all()


@pytest.mark.parametrize(
    ("rows", "finding"),
    [
        (["0.9+"] * 7 + ["0.9-"] * 3, "too sure: its confidence is 20.0 points above"),
        (["0.6+"] * 8 + ["0.6-"] * 2, "too unsure: its confidence is 20.0 points below"),
        (["0.9+"] * 7 + ["0.9-"] * 3 + ["0.6+"] * 8 + ["0.6-"] * 2, "wrong in both directions"),
        (["0.9+"] * 9 + ["0.9-"], "no more than chance gives on 500 rows"),
    ],
)
def test_the_finding(rows, finding):
    given = marked(*rows * 50)
    own_answers = pbcl.Predictions.from_confidence(given.confidence, given.correct)
    assert finding in pbcl.score_intervals(own_answers).attrs["finding"]


def test_a_calibrated_model_is_seldom_called_miscalibrated(monkeypatch):
    monkeypatch.setattr(coverage, "MANY_PREMISES", 30_000)
    assert coverage.of_one_model(300, [200], factor=1)["called"].item() <= 0.07
    assert coverage.of_one_model(20, [2000], factor=1.5)["called"].item() == 1


def test_the_finding_never_denies_what_an_interval_shows():
    tables = [
        pbcl.score_intervals(random_predictions(seed, 400, sharpness=1.2)) for seed in range(60)
    ]
    at_the_edge = 0
    for table in tables:
        shown = table.loc[["ece", "mce", "overconfidence"]]
        excludes_0 = (shown["low"] > 0) | (shown["high"] < 0)
        assert ("no more than chance" in table.attrs["finding"]) == (not excludes_0.any())
        at_the_edge += "may be too sure" in table.attrs["finding"]
    assert at_the_edge
