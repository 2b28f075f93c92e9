"""Row weights, and groups of rows that depend on each other."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import pbcl
from pbcl.analysis.calibration_methods import METHODS
from pbcl.analysis.grouping import row_groups
from tests.helpers import random_predictions


def weighted_and_repeated(seed, rows=300):
    plain = random_predictions(seed, rows, sharpness=2)
    weights = np.random.default_rng(seed).integers(0, 5, rows)
    weighted = pbcl.Predictions(plain.logits, plain.labels, weights=weights / 7)
    return weighted, plain[np.repeat(np.arange(rows), weights)]


@given(st.integers(0, 999), st.sampled_from([1, 7, 10]))
def test_weighted_metrics_are_those_of_repeated_rows(seed, bins):
    both = weighted_and_repeated(seed)
    ours, theirs = (pbcl.score(one, bins) for one in both)
    for name in ours.keys() - {"rows", "ece_floor"}:
        assert ours[name] == pytest.approx(theirs[name]), name
    assert ours["ece_floor"] > theirs["ece_floor"], "a weight is no further evidence"
    np.testing.assert_allclose(*(pbcl.score_classes(one, bins) for one in both))
    columns = ["low", "confidence", "accuracy"]
    np.testing.assert_allclose(*(pbcl.reliability(one, bins)[columns] for one in both))


def test_bins_of_equal_mass_go_by_weight():
    weighted, repeated = weighted_and_repeated(0)
    whole_numbers = (weighted.weights * 7).round()
    weighted = pbcl.Predictions(weighted.logits, weighted.labels, weights=whole_numbers)
    ours, theirs = (pbcl.score(one, 8, equal_mass=True)["ece"] for one in (weighted, repeated))
    assert ours == pytest.approx(theirs)


def test_weighted_metrics_are_scikit_learns():
    rows, _ = weighted_and_repeated(0)
    scores, weights = pbcl.score(rows), {"sample_weight": rows.weights}
    assert [scores[name] for name in ("accuracy", "nll", "brier")] == pytest.approx(
        [
            metrics.accuracy_score(rows.labels, rows.predicted, **weights),
            metrics.log_loss(rows.labels, rows.probabilities, **weights),
            metrics.brier_score_loss(rows.labels, rows.probabilities, **weights),
        ]
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_weighted_fit_is_that_of_repeated_rows(method):
    weighted, repeated = weighted_and_repeated(0, 1500)
    fits = [
        pbcl.fit_calibrator(one, method)(weighted).probabilities for one in (weighted, repeated)
    ]
    np.testing.assert_allclose(*fits, atol=1e-5)


def test_comparisons_and_diagrams_honour_weights():
    both = weighted_and_repeated(0)
    gaps = [pbcl.compare(one, one.with_temperature(2))["difference"] for one in both]
    np.testing.assert_allclose(*gaps, atol=1e-12)
    figures = [pbcl.plot_reliability(pbcl.reliability(one)) for one in both]
    assert figures[0].axes[0].get_title() == figures[1].axes[0].get_title()
    np.testing.assert_allclose(*([bar.get_height() for bar in f.axes[1].patches] for f in figures))
    with pytest.raises(ValueError, match="different weights"):
        pbcl.compare(both[0], random_predictions(0))


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1], "Row 1 .*-1"), ([np.nan, 1], "Row 0"), ([0, 0], "weight 0"), ([1], "2 rows")],
)
def test_bad_weights_are_named(weights, message):
    with pytest.raises(ValueError, match=message):
        pbcl.Predictions(np.eye(2), [0, 1], weights=weights)


def test_any_column_groups_rows_as_a_premise_does(tmp_path):
    rows, again = random_predictions(0, 600), np.repeat(np.arange(600), 4)
    by_premise = pbcl.Predictions(rows.logits[again], rows.labels[again], premises=again)
    pbcl.save_predictions(by_premise, file := tmp_path / "p.csv")
    file.write_text(file.read_text().replace("premise", "Patient ID"))
    grouped, loose = pbcl.load_predictions(file, groups="patient id"), pbcl.load_predictions(file)
    rules = [pbcl.fit_threshold(one, 0.2)["coverage"] for one in (by_premise, grouped, loose)]
    assert rules[0] == rules[1] < rules[2]


def test_a_group_that_only_describes_rows_is_refused_by_name(tmp_path, command):
    rows, file = random_predictions(0, 600, classes=2), tmp_path / "people.csv"
    columns = {"label": rows.labels, "prob": rows.probabilities[:, 1]}
    pd.DataFrame({"group": ["women", "men"] * 300} | columns).to_csv(file, index=False)
    status, _, error = command("score", file, "--intervals")
    assert status == 1 and "same `group`" in error and "give --columns group=." in error
    assert command("score", file, "--intervals", "--columns", "group=")[0] == 0
    with pytest.raises(ValueError, match="600 count as 2.*columns={'group': None}"):
        pbcl.score_intervals(pbcl.load_predictions(file))
    with pytest.raises(ValueError, match="give `groups=None`"):
        pbcl.score_intervals(rows.replace(groups=["women", "men"] * 300))


def test_few_premises_are_not_blamed_on_a_column_group():
    rows = random_predictions(0)
    with pytest.raises(ValueError, match=r"here are 5 premises or groups\.$"):
        pbcl.score_intervals(
            pbcl.Predictions(rows.logits, rows.labels, premises=np.arange(300) % 5)
        )


def test_rows_with_a_blank_group_are_each_on_their_own():
    rows = random_predictions(0, 6)
    named = pbcl.Predictions(rows.logits, rows.labels, groups=["a b", "", "c", " a  b", " ", ""])
    assert row_groups(named).tolist() == [0, 1, 2, 0, 3, 4]
