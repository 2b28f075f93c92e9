"""Probabilities of exactly 0, which a calibrator meets with a fitted floor."""

import json

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss
from sklearn.neighbors import KNeighborsClassifier

import pbcl
from pbcl.classes import CLASSES
from tests.helpers import random_predictions

METHODS = ["temperature", "vector", "dirichlet", "platt", "isotonic"]


def rounded(seed, rows=2000, classes=4, decimals=2, sharpness=1):
    true = random_predictions(seed, rows, classes, sharpness)
    scores = true.probabilities.round(decimals)
    scores /= scores.sum(axis=1, keepdims=True)
    return pbcl.Predictions.from_probabilities(scores, true.labels, range(classes))


@pytest.mark.parametrize(("decimals", "sharpness"), [(2, 1), (1, 1), (2, 2), (1, 4)])
def test_the_floor_and_the_temperature_have_the_lowest_log_loss(decimals, sharpness):
    rows = rounded(0, decimals=decimals, sharpness=sharpness)
    p = rows.probabilities

    def by_hand(floor, temperature):
        return softmax(np.log(p + floor) / temperature, axis=1)

    calibrator = pbcl.fit_calibrator(rows)
    ours = calibrator(rows).probabilities
    np.testing.assert_allclose(
        ours, by_hand(calibrator.floor, calibrator.parameters["temperature"])
    )
    search = minimize(
        lambda x: log_loss(rows.labels, by_hand(*np.exp(x))), [-5, 0], method="Nelder-Mead"
    )
    assert log_loss(rows.labels, ours) == pytest.approx(search.fun, abs=1e-6)


@pytest.mark.parametrize(("decimals", "sharpness"), [(2, 1), (1, 1), (2, 2)])
def test_rounded_scores_end_calibrated_with_about_their_true_temperature(decimals, sharpness):
    rows = rounded(0, 20_000, decimals=decimals, sharpness=sharpness)
    calibrator = pbcl.fit_calibrator(rows[:10_000])
    assert calibrator.parameters["temperature"] == pytest.approx(sharpness, rel=0.15)
    assert pbcl.score(calibrator(rows[10_000:]))["ece"] < 0.015


@pytest.mark.parametrize("model", [KNeighborsClassifier(5), RandomForestClassifier(random_state=0)])
def test_votes_on_digits_end_calibrated(model):
    images, digits = load_digits(return_X_y=True)
    train, fit, test = np.array_split(np.random.default_rng(0).permutation(len(digits)), 3)
    votes = model.fit(images[train], digits[train]).predict_proba(images)
    rows = pbcl.Predictions.from_probabilities(votes, digits, range(10))
    scores = pbcl.score(pbcl.fit_calibrator(rows[fit])(rows[test]))
    assert scores["ece"] < 0.025 and scores["nll"] < 0.2


@pytest.mark.parametrize("method", METHODS)
def test_a_row_alone_gets_what_it_gets_in_a_batch_and_from_the_saved_file(method, tmp_path):
    calibrator, new = pbcl.fit_calibrator(rounded(0, decimals=1), method), rounded(1, 30, 4, 1)
    calibrator.save(tmp_path / "saved.json")
    loaded, together = pbcl.load_calibrator(tmp_path / "saved.json"), calibrator(new).logits
    assert loaded.floor == calibrator.floor > 0 and np.isfinite(together).all()
    alone = [loaded.transform([row], kind="probabilities")[0] for row in new.probabilities]
    np.testing.assert_allclose(softmax(alone, axis=1), softmax(together, axis=1), atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_a_stated_confidence_of_1_becomes_its_accuracy(method):
    stated = np.repeat([1.0, 0.9], 1000)
    rows = pbcl.Predictions.from_confidence(stated, np.arange(2000) % 10 < 10 * stated - 2)
    calibrated = pbcl.fit_calibrator(rows, method)(rows)
    assert calibrated.confidence[[0, -1]] == pytest.approx([0.8, 0.7], abs=0.005)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("labels", [CLASSES, ("entailment", "not_entailment", "not_entailment")])
def test_a_floor_lifts_a_zero_and_not_a_mask(method, labels):
    fit = rounded(0, classes=3, decimals=1)
    fit = pbcl.Predictions.from_probabilities(
        fit.probabilities, np.array(labels)[fit.labels], CLASSES
    )
    row = pbcl.Predictions.from_probabilities([[1, 0, -1]], [labels[1]], CLASSES, mask=-1)
    calibrated = pbcl.fit_calibrator(fit, method)(row)
    assert np.isfinite(calibrated.scores).tolist() == [[True, True, False]]
    assert calibrated.masked_scores.tolist() == [[False, False, True]]


def test_masks_alone_call_for_no_floor():
    logits = random_predictions(0).logits.copy()
    labels = random_predictions(0).labels
    logits[np.arange(50), labels[:50] - 1] = -np.inf
    assert pbcl.fit_calibrator(pbcl.Predictions(logits, labels)).floor == 0


@pytest.mark.parametrize("method", METHODS)
def test_without_a_floor_a_zero_is_the_limit_of_small_probabilities(method, tmp_path, capsys):
    stored = pbcl.fit_calibrator(random_predictions(0, 2000, 2, sharpness=2), method).to_dict()
    assert stored.pop("floor") == 0
    (tmp_path / "old.json").write_text(json.dumps(stored | {"format": 1}))
    rows = pbcl.Predictions.from_probabilities([[0, 1], [1e-200, 1]], None)
    zero, tiny = pbcl.load_calibrator(tmp_path / "old.json")(rows).probabilities
    assert zero == pytest.approx(tiny, abs=1e-9)
    assert ("has no floor" in capsys.readouterr().err) == (zero[0] == 0)
