"""Probabilities of exactly 0 in the intervals, the comparison, the finding and the figures."""

import numpy as np
import pytest

import pbcl
from tests.helpers import random_predictions

pytestmark = pytest.mark.filterwarnings("error")
EXACT = random_predictions(0, 2000, sharpness=2)


def rounded(labels_at_zero):
    """Rounded scores beside the exact ones, on all rows or on those whose label is not at 0."""
    p = EXACT.probabilities.round(2)
    kept = (p[range(2000), EXACT.labels] > 0) | labels_at_zero
    return pbcl.Predictions.from_probabilities(p[kept], EXACT.labels[kept]), EXACT[kept]


def test_a_label_at_0_makes_nll_infinite_and_the_finding_says_so():
    rows, _ = rounded(labels_at_zero=True)
    table, count = pbcl.score_intervals(rows), (rows.logits[range(2000), rows.labels] < -1e9).sum()
    assert np.isposinf(table.loc["nll"]).all() and np.isfinite(table.drop("nll")).all(axis=None)
    assert "too sure" in table.attrs["finding"]
    assert f"rules out the label of {count} of the rows" in table.attrs["finding"]


def test_zeros_that_no_label_has_met_leave_nll_without_an_upper_bound():
    table = pbcl.score_intervals(rounded(labels_at_zero=False)[0])
    value, low, high = table.loc["nll"]
    assert 0 < low < value < high == np.inf and "some probabilities are 0" in table.attrs["note"]


def test_a_masked_class_that_is_never_the_label_leaves_the_bounds_alone():
    masked = pbcl.Predictions(np.c_[EXACT.logits, np.full(2000, -np.inf)], EXACT.labels, range(4))
    np.testing.assert_allclose(pbcl.score_intervals(masked), pbcl.score_intervals(EXACT))


def test_an_infinite_nll_is_clearly_worse_than_a_finite_one_and_ties_with_another():
    rows, exact = rounded(labels_at_zero=True)
    ends = ["low", "difference", "high"]
    assert np.isneginf(pbcl.compare(rows, exact).loc["nll", ends]).all()
    assert np.isposinf(pbcl.compare([exact] * 2, [rows] * 2).loc["nll", ends]).all()
    both = pbcl.compare(rows, rows.with_temperature(2))
    np.testing.assert_equal(both.loc["nll", ends].to_numpy(), [-np.inf, np.nan, np.inf])
    assert np.isfinite(both.drop("nll")).all(axis=None) and "NLL is infinite" in str(both)


def test_a_model_with_zeros_never_clearly_wins_in_nll():
    rows, exact = rounded(labels_at_zero=False)
    low, high = pbcl.compare(exact.with_temperature(20), rows).loc["nll", ["low", "high"]]
    assert -np.inf < low < 0 and high == np.inf


def test_each_slice_counts_its_own_labels_at_0():
    rows = pbcl.Predictions.from_confidence([1, 1, 1, 0.5], [0, 0, 1, 0])
    table = pbcl.score_slices(rows, list("aabb"))
    assert table["zero_labels"].tolist() == [2, 0]
    assert table["nll"].tolist() == pytest.approx([np.inf, np.log(2) / 2])


def test_a_class_that_is_always_given_0_is_far_off():
    rows = pbcl.Predictions.from_probabilities([[1, 0]] * 100, [0] * 80 + [1] * 20, ["no", "yes"])
    assert "'yes' is far off" in pbcl.score_intervals(rows).attrs["finding"]


@pytest.mark.parametrize("equal_mass", [False, True])
def test_the_diagrams_show_rows_at_0_and_1(equal_mass):
    rows = pbcl.Predictions.from_confidence([0] * 30 + [1] * 70, [0] * 37 + [1] * 63)
    curve, histogram = pbcl.plot_reliability(pbcl.reliability(rows, equal_mass=equal_mass)).axes
    np.testing.assert_allclose(curve.lines[-1].get_xydata(), [[0, 0], [1, 0.9]])
    assert curve.get_title() == "ECE 0.070" and curve.get_xlim()[0] <= 0
    assert [bar.get_height() for bar in histogram.patches if bar.get_width() > 0] == [0.3, 0.7]
