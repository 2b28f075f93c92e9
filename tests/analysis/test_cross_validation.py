import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pbcl
from pbcl.analysis.calibration_methods import METHODS
from pbcl.analysis.cross_validation import out_of_fold, premise_folds
from pbcl.classes import CLASSES
from tests.helpers import random_predictions


@given(st.integers(0, 999), st.integers(2, 10))
def test_a_premise_stays_in_one_fold(seed, folds):
    base, premises = random_predictions(seed), np.random.default_rng(seed).integers(60, size=300)
    fold = premise_folds(pbcl.Predictions(base.logits, base.labels, premises=premises), folds, seed)
    assert set(fold) == set(range(folds))
    assert len(set(zip(premises, fold, strict=True))) == len(set(premises))


def test_no_row_is_calibrated_by_its_own_label():
    before, fold = random_predictions(0), np.arange(300) % 3
    after = pbcl.Predictions(before.logits, np.where(fold == 0, 0, before.labels))
    a, b = (out_of_fold(one, "isotonic", fold).logits for one in (before, after))
    assert (a == b)[fold == 0].all() and (a != b)[fold != 0].any()


@pytest.mark.filterwarnings("error")
def test_a_temperature_is_chosen_where_it_is_the_truth():
    predictions = random_predictions(0, 1500, sharpness=3)
    table = pbcl.compare_calibrators(predictions)
    assert list(table.index) == list(METHODS)
    assert list(table.index[table["chosen"]]) == [table.attrs["choice"]] == ["temperature"]
    assert table.loc["none", "real"] and table.attrs["advice"].endswith("a clear gain.")
    assert table.loc["none", "nll"] == pbcl.score(predictions)["nll"]
    assert table["difference"].tolist() == pytest.approx(table["nll"] - table["nll"]["temperature"])


@pytest.mark.parametrize("metric", ["nll", "ece", "brier"])
def test_the_choice_is_never_worse_than_none_in_its_own_table(metric):
    choices = set()
    for seed in range(8):
        table = pbcl.compare_calibrators(random_predictions(seed, 500), ["vector"], metric=metric)
        choices.add(choice := table.attrs["choice"])
        assert table.loc[choice, metric] <= table.loc["none", metric]
    assert "none" in choices


def test_once_a_temperature_is_clearly_beaten_the_best_is_taken():
    true = random_predictions(0, 4000)
    table = pbcl.compare_calibrators(true.with_logits(np.sinh(true.logits) / 4 + [2, 0, 0]))
    assert table.loc["vector", "high"] < 0
    assert table.attrs["choice"] == table["nll"].idxmin() != "vector"


def test_labels_at_probability_0_make_any_calibrator_a_clear_gain_and_none_foldable():
    true = random_predictions(0, 2000, 2, sharpness=3)
    rows = pbcl.Predictions.from_probabilities(true.probabilities.round(1), true.labels)
    table = pbcl.compare_calibrators(rows)
    assert list(table.index[np.isinf(table["nll"])]) == ["none"] and table.attrs["helps"]
    assert not table["foldable"].any() and table.attrs["foldable_choice"] is None


def test_many_rows_are_sampled_by_group_and_the_table_says_so():
    true, group = random_predictions(0, 120_000, 2, sharpness=2), np.arange(120_000) // 3
    table = pbcl.compare_calibrators(true.replace(groups=group), "temperature", folds=2)
    assert table.attrs["source"] == "a sample of 50,001 of 120,000 rows in 2 folds"
    assert table.loc["none", "nll"] == pytest.approx(pbcl.score(true)["nll"], abs=0.01)


@pytest.mark.parametrize("metric", ["nll", "ece", "brier"])
def test_a_bent_curve_calls_for_isotonic(metric):
    true = random_predictions(0, 4000, classes=2)
    bent = pbcl.Predictions(np.diff(true.logits) ** 5 * [0, 0.01], true.labels)
    assert pbcl.compare_calibrators(bent, metric=metric).attrs["choice"] == "isotonic"


def test_copies_of_a_row_do_not_make_memorising_look_good():
    base, rows = random_predictions(0, 100), np.repeat(np.arange(100), 20)
    copies = base.logits[rows], base.labels[rows]
    choices = [
        pbcl.compare_calibrators(pbcl.Predictions(*copies, premises=premises), "isotonic").attrs
        for premises in (None, rows)
    ]
    assert [one["choice"] for one in choices] == ["isotonic", "none"]


def test_methods_that_a_fold_cannot_fit_are_left_out_and_named():
    base = random_predictions(0)
    table = pbcl.compare_calibrators(base[(base.labels < 2) | (np.cumsum(base.labels == 2) == 1)])
    assert list(table.index) == ["none", "temperature"]
    assert "Left out, as a fold cannot fit: vector, dirichlet" in table.attrs["advice"]


def test_two_class_labels_on_three_scores_fold_only_what_was_fitted_on_all_three():
    true = random_predictions(0, 2000)
    labels = np.where(true.labels == 0, "entailment", "not_entailment")
    table = pbcl.compare_calibrators(pbcl.Predictions(true.logits + [2, 0, 0], labels, CLASSES))
    assert list(table.index[table["foldable"]]) == ["temperature", "vector"]
    assert table.attrs["foldable_choice"] == "vector"
    assert table.loc["vector", "nll"] == pytest.approx(table.loc["platt", "nll"], abs=0.005)


def test_a_fit_that_would_be_refused_is_not_recommended():
    true = random_predictions(0)
    backwards = pbcl.Predictions(-true.logits, true.labels, range(3))
    with pytest.raises(ValueError, match="no better than chance"):
        pbcl.compare_calibrators(backwards, "temperature")
    assert pbcl.compare_calibrators(backwards).attrs["choice"] in ("vector", "dirichlet")


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (slice(19), {}, "takes 20 or more.*19 rows"),
        (random_predictions(0).correct, {}, "right on all"),
        (slice(None), {"folds": 1}, "folds.* between 2 and 300"),
        (slice(None), {"methods": ["magic"]}, "no method 'magic'"),
        (slice(None), {"metric": "accuracy"}, "one of nll, ece, brier"),
    ],
)
def test_what_cannot_be_compared_is_named(rows, options, message):
    with pytest.raises(ValueError, match=message):
        pbcl.compare_calibrators(random_predictions(0)[rows], **options)


def test_the_intervals_are_those_of_compare():
    rows = random_predictions(0, 600, sharpness=2)
    scaled = out_of_fold(rows, "temperature", premise_folds(rows, 5, 0))
    ends = ["difference", "low", "high"]
    found = pbcl.compare_calibrators(rows, ["vector"]).loc["none", ends]
    assert found.tolist() == pytest.approx(pbcl.compare(scaled, rows).loc["nll", ends].tolist())


def test_the_advice_names_the_best_that_can_be_folded():
    true = random_predictions(0, 2000)
    mixed = true.logits @ np.array([[1, 0.8, 0], [0, 1, 0], [0, 0, 1]]) + [2, 0, 0]
    table = pbcl.compare_calibrators(pbcl.Predictions(mixed, true.labels))
    assert (table.attrs["choice"], table.attrs["foldable_choice"]) == ("dirichlet", "vector")
    assert "To fold one into a checkpoint, choose vector" in table.attrs["advice"]
    assert list(table.index[table["foldable"]]) == ["temperature", "vector"]
