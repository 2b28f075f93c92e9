import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve
from sklearn.datasets import load_digits
from sklearn.metrics import brier_score_loss, log_loss
from sklearn.neighbors import KNeighborsClassifier
from torchmetrics.functional.classification import (
    binary_calibration_error,
    multiclass_calibration_error,
)

import pbcl
from tests.helpers import marked, random_predictions


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        ("1.0- 0.95+ 0.95+ 0.95+", {}, {"ece": 0.2125, "mce": 0.2125}),
        ("0.75+ 0.875- 0.875+", {"bins": 4}, {"ece": 1 / 3}),
        ("0.9+ 0.9- 0.5+", {}, {"ece": 13 / 30}),
        ("0.9+ 0.9+ 0.9- 0.9-", {"equal_mass": True}, {"ece": 0.4}),
        ("0.7+", {}, {"ece": 0.3, "classwise_ece": (0.3 + 0.15 + 0.15) / 3}),
        ("0.8+ 0.8-", {"equal_mass": True}, {"classwise_ece": (0.3 + 0.4 + 0.1) / 3}),
        ("0.9+ 0.7+ 0.5+ 0.8?", {}, {"ece": 0.3, "rows": 3, "dropped": 1}),
        ("0.5- 0.6+ 0.91- 0.99+", {"bins": 2, "equal_mass": True}, {"ece": 0.25, "mce": 0.45}),
    ],
)
def test_worked_values(rows, options, expected):
    result = pbcl.score(marked(*rows.split()), **options)
    assert {name: result[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("bins", [10, 20, 100])
def test_a_confidence_on_an_edge_falls_in_the_bin_below(bins):
    edges = [number / bins for number in range(bins // 2, bins + 1)]
    table = pbcl.reliability(marked(*(f"{edge}+" for edge in edges)), bins)
    assert table["high"].tolist() == edges


def test_empty_bins_are_left_out_and_ties_share_one():
    assert len(pbcl.reliability(marked("0.9+", "0.9-", "0.5+"))) == 2
    assert len(pbcl.reliability(marked("0.9+", "0.9+", "0.9-", "0.9-"), equal_mass=True)) == 1


def test_classwise_ece_sees_a_bias_that_the_top_label_hides():
    # Sure at 0.8 throughout: always right on the first class, and 3 times in 5 on the second.
    probabilities = [[0.8, 0.2]] * 5 + [[0.2, 0.8]] * 5
    result = pbcl.score(pbcl.Predictions.from_probabilities(probabilities, [0] * 7 + [1] * 3))
    assert (result["ece"], result["classwise_ece"]) == pytest.approx((0, 0.2))


@given(st.integers(0, 999), st.integers(2, 5), st.integers(1, 20))
def test_reliability_by_class_equals_scikit_learns_curves(seed, classes, bins):
    predictions = random_predictions(seed, classes=classes)
    table = pbcl.reliability(predictions, bins, by_class=True)
    assert list(table) == ["class", "low", "high", "rows", "probability", "share"]
    for column, name in enumerate(predictions.classes):
        hits, probability = predictions.labels == column, predictions.probabilities[:, column]
        ours = table.loc[table["class"] == name, ["share", "probability"]].to_numpy().T
        assert ours == pytest.approx(np.array(calibration_curve(hits, probability, n_bins=bins)))
    gap = np.average((table["share"] - table["probability"]).abs(), weights=table["rows"])
    assert pbcl.score(predictions, bins)["classwise_ece"] == pytest.approx(gap)


def test_logits_between_0_and_1_are_logits():
    confidence = pbcl.Predictions([[1, 0, 0]], [0]).confidence
    assert confidence == pytest.approx([np.e / (np.e + 2)])


def test_nll_is_not_clipped():
    logits = 2e4 * np.eye(3, dtype=np.float32) - 1e4
    assert pbcl.score(pbcl.Predictions(logits, [0, 1, 0]))["nll"] == pytest.approx(
        6666.67, abs=0.01
    )


def test_a_class_need_not_occur():
    assert pbcl.score(marked("0.8+", "0.8+"))["brier"] == pytest.approx(0.06)


@pytest.mark.parametrize(
    ("logits", "labels", "message"),
    [
        ([[0, 1], [np.nan, 0]], [0, 1], "Row 1 .*NaN"),
        ([[0, 1], [1, 0]], [0, 2], "Row 1 .*'2'"),
        ([[0, 1], [1, 0]], [0.5, 1], "Row 0 .*'0.5'"),
        ([[0, 1], [1, 0]], ["0", "cat"], "Row 1 .*'cat'"),
        (np.empty((0, 3)), [], "no rows"),
        ([[0, 1]], [-1], "no rows"),
        ([[0, 1]], [0, 1], "1 rows, but labels"),
        ([[[2, 8]]], [0], "shape"),
    ],
)
def test_bad_input_is_named(logits, labels, message):
    with pytest.raises(ValueError, match=message):
        pbcl.Predictions(logits, labels)


def test_tensors_are_accepted():
    logits = torch.tensor([[2.0, 0]], dtype=torch.bfloat16, requires_grad=True)
    assert pbcl.score(pbcl.Predictions(logits, torch.tensor([0])))["accuracy"] == 1


def test_ten_million_rows_do_not_drift():
    logits = np.tile(np.log([0.9, 0.05, 0.05], dtype=np.float32), (10_000_000, 1))
    labels = (np.arange(10_000_000) % 10 == 0).astype(int)
    assert pbcl.score(pbcl.Predictions(logits, labels))["ece"] < 1e-6


def test_the_noise_floor_is_a_calibrated_models_mean_ece():
    scores = pd.DataFrame(pbcl.score(random_predictions(seed, 10_000)) for seed in range(60))
    assert 0.002 < scores["ece"].mean() < 0.009
    assert scores["ece_floor"].mean() == pytest.approx(scores["ece"].mean(), rel=0.12)


@given(st.integers(0, 999), st.integers(3, 7), st.integers(1, 30))
def test_equals_the_peers(seed, classes, bins):
    predictions = random_predictions(seed, classes=classes)
    p, labels = predictions.probabilities, predictions.labels
    ours = pbcl.score(predictions, bins)
    for name, norm in (("ece", "l1"), ("mce", "max")):
        peer = multiclass_calibration_error(
            torch.tensor(p), torch.tensor(labels), classes, bins, norm
        )
        assert ours[name] == pytest.approx(peer.item(), abs=1e-5)
    by_class = [
        binary_calibration_error(torch.tensor(p[:, k]), torch.tensor(labels == k), bins).item()
        for k in range(classes)
    ]
    assert ours["classwise_ece"] == pytest.approx(np.mean(by_class), abs=1e-5)
    assert ours["nll"] == pytest.approx(log_loss(labels, p, labels=range(classes)))
    assert ours["brier"] == pytest.approx(brier_score_loss(labels, p, labels=range(classes)))


@pytest.mark.parametrize("kind", [np.array, torch.tensor, np.ndarray.tolist])
def test_the_first_call_takes_arrays_tensors_and_lists(kind):
    rows = random_predictions(0, sharpness=2)
    logits, labels = kind(rows.logits.copy()), kind(rows.labels.copy())
    assert pbcl.score(logits, labels) == pbcl.score(rows)
    assert pbcl.score(logits, labels, 15) == pbcl.score(rows, 15) == pbcl.score(rows, bins=15)
    assert pbcl.score(rows, 15) != pbcl.score(rows)
    tables = pbcl.reliability(logits, labels, bins=4), pbcl.reliability(rows, np.int64(4))
    pd.testing.assert_frame_equal(*tables)
    assert pbcl.fit_temperature(logits, labels) == pbcl.fit_temperature(rows)


def test_the_first_call_refuses_probabilities_and_missing_labels():
    rows = random_predictions(0)
    with pytest.raises(ValueError, match="probabilities"):
        pbcl.score(rows.probabilities, rows.labels)
    with pytest.raises(ValueError, match="labels"):
        pbcl.score(rows.logits)


@pytest.mark.parametrize("bins", [0, 2.5, 10_001])
def test_bad_bins_are_named(bins):
    with pytest.raises(ValueError, match="bins must be a whole number"):
        pbcl.score(random_predictions(0), bins)


@pytest.mark.parametrize("equal_mass", [False, True])
def test_the_size_of_the_blocks_changes_nothing(monkeypatch, equal_mass):
    plain = random_predictions(0, sharpness=2)
    rows = pbcl.Predictions(plain.logits, plain.labels, weights=np.arange(300) % 4)
    options = {"equal_mass": equal_mass}
    scores, table = pbcl.score(rows, **options), pbcl.reliability(rows, by_class=True, **options)
    monkeypatch.setattr("pbcl.metrics.BLOCK_SCORES", 22)
    assert pbcl.score(rows, **options) == pytest.approx(scores)
    pd.testing.assert_frame_equal(pbcl.reliability(rows, by_class=True, **options), table)


def test_scoring_takes_under_20_bytes_a_row_beyond_the_input():
    rows = random_predictions(0, 1_000_000)
    tracemalloc.start()
    pbcl.score(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@pytest.mark.filterwarnings("error")
def test_a_confidence_of_1_is_measured_as_given():
    rows = pbcl.Predictions.from_confidence([1.0] * 100, [1] * 97 + [0] * 3)
    expected = {"ece": 0.03, "overconfidence": 0.03, "brier": 0.06, "nll": np.inf, "zero_labels": 3}
    scores = pbcl.score(rows)
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert "masked_labels" not in scores and pbcl.score(rows[:97])["nll"] == 0


def test_a_label_at_0_without_weight_adds_nothing():
    rows = pbcl.Predictions.from_confidence([1, 0.5], [0, 1], weights=[0, 3])
    assert pbcl.score(rows)["nll"] == pytest.approx(np.log(2))


def test_the_votes_of_five_neighbours_get_torchmetrics_ece():
    images, digits = load_digits(return_X_y=True)
    votes = KNeighborsClassifier(5).fit(images[::2], digits[::2]).predict_proba(images[1::2])
    ours = pbcl.score(pbcl.Predictions.from_probabilities(votes, digits[1::2]), 7)
    peer = multiclass_calibration_error(torch.tensor(votes), torch.tensor(digits[1::2]), 10, 7)
    assert ours["ece"] == pytest.approx(peer.item(), abs=1e-6)


@given(st.integers(0, 999), st.integers(2, 5))
def test_the_first_class_wins_a_tie_as_in_argmax(seed, classes):
    rng = np.random.default_rng(seed)
    logits, labels = rng.integers(-3, 0, (40, classes)), rng.integers(classes, size=40)
    accuracy = pbcl.score(pbcl.Predictions(logits, labels, range(classes)))["accuracy"]
    assert accuracy == np.mean(logits.argmax(axis=1) == labels)
