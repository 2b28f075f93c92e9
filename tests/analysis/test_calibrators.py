import json
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.special import expit, logit, softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression

import pbcl
from benchmarks.calibrators import Scores
from pbcl.analysis.calibration_methods import METHODS, log_odds
from pbcl.classes import CLASSES
from pbcl.temperature import UselessFit
from tests.helpers import ROOT, random_predictions

BY_CLASS = ["vector", "dirichlet", "platt", "isotonic"]
every_method = pytest.mark.parametrize("method", ["temperature", *BY_CLASS])


def skewed(seed, rows=2000, classes=3, names=None):
    """Too sure, and biased towards the later classes."""
    true = random_predictions(seed, rows, classes)
    return pbcl.Predictions(
        2 * true.logits + np.arange(classes), true.labels, names or range(classes)
    )


@pytest.mark.parametrize("classes", [2, 3, 5])
@pytest.mark.parametrize(
    ("method", "peer", "tolerance"),
    # Ours keeps isotonic's steps about 1 / rows away from 0 and 1.
    [("temperature", "temperature", 1e-6), ("platt", "sigmoid", 1e-5), ("isotonic",) * 2 + (8e-3,)],
)
def test_equals_scikit_learns_calibrator(method, peer, tolerance, classes):
    def scores(predictions):
        if classes == 2:
            return np.diff(predictions.logits)
        return predictions.logits if method == "temperature" else logit(predictions.probabilities)

    fit, new = skewed(0, classes=classes), skewed(1, classes=classes)
    model = FrozenEstimator(Scores().fit(None, fit.labels))
    theirs = CalibratedClassifierCV(model, method=peer).fit(scores(fit), fit.labels)
    ours = pbcl.fit_calibrator(fit, method)(new).probabilities
    assert np.abs(ours - theirs.predict_proba(scores(new))).max() < tolerance


@pytest.mark.parametrize(("method", "classes"), [("dirichlet", 2), ("dirichlet", 4), ("vector", 2)])
def test_equals_a_logistic_regression_but_for_a_weak_penalty(method, classes):
    def features(predictions):
        if method == "vector":
            return np.diff(predictions.logits)
        return np.log(predictions.probabilities)

    fit, new = skewed(0, classes=classes), skewed(1, classes=classes)
    theirs = LogisticRegression(C=1e9, tol=1e-9, max_iter=999).fit(features(fit), fit.labels)
    ours = pbcl.fit_calibrator(fit, method)(new).probabilities
    assert np.abs(ours - theirs.predict_proba(features(new))).max() < 0.01


def test_vector_undoes_a_known_scale_and_bias():
    true = random_predictions(0, 30_000)
    scale, bias = np.array([0.4, 0.5, 0.8]), np.array([1.0, 0, -1])
    # Adding `shift` to a row changes no probability, and leaves the distorted row centred.
    shift = -((true.logits - bias) / scale).sum(axis=1, keepdims=True) / (1 / scale).sum()
    distorted = pbcl.Predictions((true.logits + shift - bias) / scale, true.labels)
    found = pbcl.fit_calibrator(distorted, "vector").parameters
    assert found["scale"] == pytest.approx(scale, abs=0.02)
    assert found["bias"] == pytest.approx(bias, abs=0.05)


@pytest.mark.filterwarnings("ignore:.*rows are few")
def test_isotonic_by_hand():
    # The middle four pool to 1/2. Four hits and four misses bound the ends at 1/6 and 5/6.
    predictions = pbcl.Predictions([[0, gap] for gap in range(8)], [0, 0, 1, 1, 0, 0, 1, 1])
    logits = pbcl.fit_calibrator(predictions, "isotonic").transform(
        [[0, -9], [0, 1.5], [0, 3], [0, 9]]
    )
    assert softmax(logits, axis=1)[:, 1] == pytest.approx([1 / 6, 1 / 3, 1 / 2, 5 / 6])


def test_log_odds_survive_a_probability_that_rounds_to_one():
    assert log_odds(np.array([[900.0, 0, 0]]))[0] == pytest.approx([900 - np.log(2), -900, -900])


def test_the_default_is_a_temperature_and_only_the_logits_change():
    base = skewed(0)
    labels = np.append(-1, base.labels[1:])
    before = pbcl.Predictions(base.logits, labels, premises=map(str, range(2000)), source="file")
    after = pbcl.fit_calibrator(before)(before)
    assert after.logits == pytest.approx(base.logits[1:] / pbcl.fit_temperature(before))
    assert (before.logits == base.logits[1:]).all() and (after.premises == before.premises).all()
    assert (after.dropped, after.source) == (1, "file, temperature calibrator")


@every_method
def test_probabilities_and_logits_of_any_size_give_the_same_fit(method):
    fit = skewed(0)
    expected = pbcl.fit_calibrator(fit, method)(fit).probabilities
    alike = [pbcl.Predictions.from_probabilities(fit.probabilities, fit.labels)]
    if method in ("temperature", "vector"):
        alike += [fit.with_temperature(1e-4), fit.with_temperature(1e4)]
    for other in alike:
        assert (
            np.abs(pbcl.fit_calibrator(other, method)(other).probabilities - expected).max() < 1e-5
        )


@every_method
def test_a_saved_calibrator_matches_classes_by_name(method, tmp_path):
    fit = skewed(0, names=CLASSES)
    calibrator = pbcl.fit_calibrator(fit, method)
    calibrator.save(tmp_path / "saved.json")
    loaded, expected = pbcl.load_calibrator(tmp_path / "saved.json"), calibrator(fit).logits
    assert (loaded.transform(torch.tensor(fit.logits)) == expected).all()
    assert (loaded(pbcl.Predictions(fit.logits, None, CLASSES)).logits == expected).all()
    moved = loaded.transform(fit.logits[:, [1, 2, 0]], ["Neutral", "CONTRADICTION", "entails"])
    assert (moved == expected[:, [1, 2, 0]]).all()


@every_method
@pytest.mark.parametrize(
    ("logits", "classes", "message"),
    [
        ([[0, 1, 2]], ["cat", "dog", "eel"], "fitted on the classes 'entailment.*not on 'cat"),
        ([[0, 1]], ["entailment", "neutral"], "fitted on the classes"),
        ([[0, 1, 2, 3]], None, "4 columns need 4"),
        ([[0, np.nan, 2]], None, "Row 0 .*NaN"),
        ([[0, 1, 2], [0, 1]], None, "not a table of numbers"),
        ([[1e308, 0, -1e308]], None, "too large"),
    ],
)
def test_logits_that_do_not_fit_are_refused(method, logits, classes, message):
    with pytest.raises(ValueError, match=message):
        pbcl.fit_calibrator(skewed(0, 1000, names=CLASSES), method).transform(logits, classes)


def test_only_a_temperature_takes_numbered_classes_for_named_ones():
    named, numbered = skewed(0, names=CLASSES), skewed(0)
    calibrator = pbcl.fit_calibrator(named)
    assert (calibrator(numbered).logits == calibrator(named).logits).all()
    with pytest.raises(ValueError, match="name the numbered ones"):
        pbcl.fit_calibrator(named, "vector")(numbered)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3}, "format is '3'"),
        ({"format": 2}, "lacks 'floor'"),
        ({"format": 2, "floor": -0.1}, "floor must be"),
        ({"text_keys": "AAAA"}, "multiple of element size"),
        ({"method": "magic"}, "no method 'magic'"),
        ({"parameters": {"scale": [1, 1]}}, "lacks 'bias'"),
        ({"parameters": {"scale": [1], "bias": [0, 0]}}, "scale has the wrong shape"),
        ({"parameters": {"scale": [1, None], "bias": [0, 0]}}, "scale is not finite"),
        ({"classes": ["a", "a"]}, "different names"),
        ({"row_keys": 7}, "bytes-like"),
        ({"method": "temperature", "parameters": {"temperature": -1}}, "must be positive"),
        ({"method": "isotonic", "parameters": {"knots": [[0]] * 2, "heights": [[0]] * 2}}, "above"),
    ],
)
def test_the_first_format_opens_and_damage_is_named(tmp_path, change, message):
    file = tmp_path / "saved.json"
    content = {"format": 1, "method": "vector", "classes": ["a", "b"]}
    content["parameters"] = {"scale": [2, 3], "bias": [0, 1]}
    file.write_text(json.dumps(content))
    assert pbcl.load_calibrator(file).transform([[0, 2]]).tolist() == [[-2, 4]]
    file.write_text(json.dumps(content | change))
    with pytest.raises(ValueError, match=f"saved.json cannot be read.*{message}"):
        pbcl.load_calibrator(file)


@pytest.mark.parametrize("content", [None, b"", b"[1]", b"\x80\x04K\x01."])
def test_another_kind_of_file_is_refused(tmp_path, content):
    if content is not None:
        (tmp_path / "other").write_bytes(content)
    with pytest.raises(ValueError, match="other cannot be read as a calibrator"):
        pbcl.load_calibrator(tmp_path / "other")


@every_method
def test_few_rows_get_one_warning(method):
    with pytest.warns(UserWarning, match="30 rows are few") as caught:
        calibrator = pbcl.fit_calibrator(skewed(0, 30), method)
    assert len(caught) == 1 and np.isfinite(pbcl.score(calibrator(skewed(1)))["nll"])


@every_method
@pytest.mark.parametrize("errors", [0, 1, 2])
def test_rows_with_hardly_an_error_cannot_make_a_model_surer(method, errors):
    rows = random_predictions(0, 300)
    labels, closest = rows.predicted, np.argsort(rows.confidence)[:errors]
    labels[closest] = np.argsort(rows.logits[closest])[:, 1]
    with pytest.raises(ValueError, match="right on all or nearly all"):
        pbcl.fit_calibrator(pbcl.Predictions(rows.logits, labels), method)


def test_one_very_sure_error_can_make_it_less_sure():
    rows = pbcl.Predictions([[0, 20]] * 100, [0] + [1] * 99)
    assert pbcl.fit_calibrator(rows)(rows).confidence == pytest.approx(0.99)


@pytest.mark.parametrize("method", BY_CLASS)
def test_a_class_that_never_occurs_is_named(method):
    fit = skewed(0, names=CLASSES)
    with pytest.raises(ValueError, match="No row is labelled 'neutral'"):
        pbcl.fit_calibrator(fit[fit.labels != 1], method)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", BY_CLASS)
@pytest.mark.parametrize("row", [[0, 0, 0], [0.1, 0.7, 0.3]])
def test_tied_scores_become_the_shares_of_the_labels(method, row):
    fit = pbcl.Predictions([row] * 1000, [0] * 500 + [1] * 300 + [2] * 200, range(3))
    calibrated = pbcl.fit_calibrator(fit, method)(fit)
    assert calibrated.probabilities[0] == pytest.approx([0.5, 0.3, 0.2], abs=1e-3)


@every_method
def test_votes_of_zero_and_one_become_the_accuracy(method):
    votes = np.arange(3000) % 3
    labels = (votes + np.repeat([0, 1, 2], [2400, 300, 300])) % 3
    fit = pbcl.Predictions.from_probabilities(np.eye(3)[votes], labels)
    assert pbcl.fit_calibrator(fit, method)(fit).confidence == pytest.approx(0.8, abs=1e-3)


@every_method
def test_a_wide_gap_is_no_mask_even_to_a_stored_calibrator_that_took_it_for_one(method, tmp_path):
    pbcl.fit_calibrator(skewed(0), method).save(file := tmp_path / "saved.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"mask_gap": 80.0}))
    calibrated = pbcl.load_calibrator(file).transform([[85, 0, 0]])
    assert np.ptp(calibrated) < 100


@pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
@every_method
@given(st.integers(0, 999), st.integers(2, 4), st.integers(4, 40), st.sampled_from([1e-3, 1, 1e4]))
def test_no_nll_is_infinite(method, seed, classes, rows, size):
    rng = np.random.default_rng(seed)
    logits = size * rng.integers(-3, 4, (2, rows, classes))
    labels, declared = np.arange(rows) % classes, {"kind": "logits", "mask": -np.inf}
    fit, new = (pbcl.Predictions(one, labels, range(classes), **declared) for one in logits)
    with suppress(UselessFit):
        assert np.isfinite(pbcl.score(pbcl.fit_calibrator(fit, method)(new))["nll"])


def test_scoring_and_a_temperature_load_no_scikit_learn():
    program = (
        "import sys, pbcl; p = pbcl.Predictions([[0, 1]] * 3, [0, 1, 1]);"
        "pbcl.score(pbcl.fit_calibrator(p)(p));"
        "sys.exit(bool({'sklearn', 'torch'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0


def masked(seed, mask, rows=300):
    """As an API that lists only its likelier options: a fifth of the wrong ones are masked."""
    fit = skewed(seed, rows, 4, list("abcd"))
    cells = np.random.default_rng(seed).random(fit.logits.shape) < 0.2
    cells[np.arange(rows), fit.labels] = False
    logits = np.where(cells, mask, fit.logits)
    return pbcl.Predictions(logits, fit.labels, fit.classes, mask=mask), cells


@pytest.mark.filterwarnings("ignore:.*rows are few", "error::RuntimeWarning")
@every_method
@settings(max_examples=12)
@given(
    st.integers(0, 999),
    st.sampled_from([-300, -1e4, -1e9, np.finfo(np.float32).min, np.finfo(float).min, -np.inf]),
    st.permutations(range(4)),
)
def test_a_masks_size_the_order_of_classes_and_a_shift_change_nothing(method, seed, mask, order):
    (fit, _), (new, cells) = masked(seed, -np.inf), masked(seed + 1, -np.inf)
    expected = pbcl.fit_calibrator(fit, method)(new).probabilities
    assert not expected[cells].any()

    def changed(seed):
        rows, shift = masked(seed, mask)[0], np.random.default_rng(0).uniform(-50, 50, (300, 1))
        names = np.array(rows.classes)
        return pbcl.Predictions((rows.logits + shift)[:, order], names[rows.labels], names[order])

    calibrator, other = pbcl.fit_calibrator(changed(seed), method), changed(seed + 1)
    assert calibrator(other).probabilities == pytest.approx(expected[:, order], abs=1e-4)
    assert calibrator(other[[7]]).probabilities[0] == pytest.approx(expected[7, order], abs=1e-4)


@every_method
def test_masks_leave_a_calibrator_about_as_good_as_a_temperature(method, tmp_path):
    fit, _ = masked(0, -np.inf, rows=1000)
    pbcl.fit_calibrator(fit, method).save(tmp_path / "saved.json")
    after = pbcl.score(pbcl.load_calibrator(tmp_path / "saved.json")(fit))["nll"]
    scaled = pbcl.score(fit.with_temperature(pbcl.fit_temperature(fit)))["nll"]
    assert after <= scaled + 1e-9 < pbcl.score(fit)["nll"]


def test_a_row_whose_label_is_masked_is_named_and_left_out(capsys):
    fit = skewed(0)
    expected = pbcl.fit_temperature(fit[np.arange(2000) != 5])
    logits = fit.logits.copy()
    logits[5, fit.labels[5]] = -np.inf
    found = pbcl.fit_calibrator(fit.with_logits(logits)).parameters["temperature"]
    assert found == pytest.approx(expected)
    assert "label is masked (1, first row 5" in capsys.readouterr().err


def test_a_calibrator_that_is_worse_than_none_is_refused(monkeypatch):
    hot = METHODS["vector"]._replace(fit=lambda *_: {"scale": np.zeros(3), "bias": np.zeros(3)})
    monkeypatch.setitem(METHODS, "vector", hot)
    with pytest.raises(ValueError, match="worse than no calibrator.*to 1.0986"):
        pbcl.fit_calibrator(random_predictions(0), "vector")


def test_probabilities_in_the_place_of_logits_have_to_be_declared():
    calibrator, row = pbcl.fit_calibrator(skewed(0)), [[0.9, 0.07, 0.03]]
    with pytest.raises(ValueError, match="kind='probabilities'"):
        calibrator.transform(row)
    declared = calibrator.transform(row, kind="probabilities")
    assert declared == pytest.approx(calibrator.transform(np.log(row)))


@every_method
def test_a_confidence_in_ones_own_answer_is_calibrated_and_keeps_its_answers(method):
    rng = np.random.default_rng(0)
    true = rng.uniform(0.1, 0.95, 4000)
    rows = pbcl.Predictions.from_confidence(expit(3 * logit(true)), rng.random(4000) < true)
    calibrated = pbcl.fit_calibrator(rows, method)(rows)
    assert np.abs(calibrated.confidence - true).mean() < 0.025
    assert (calibrated.correct == rows.correct).all()


def supported_or_not(seed, scale=2.0, bias=(0, 0, 0), rows=4000):
    """A three-class model with two-class labels, and the true probability of entailment."""
    true = random_predictions(seed, rows)
    labels = np.where(true.labels == 0, "entailment", "not_entailment")
    return pbcl.Predictions(scale * true.logits + bias, labels, CLASSES), true.probabilities[:, 0]


@pytest.mark.parametrize("method", ["temperature", "vector"])
def test_two_class_labels_teach_a_calibrator_of_three_classes(method):
    rows, true = supported_or_not(0, bias=[2 * (method == "vector"), 0, 0], rows=10_000)
    calibrator = pbcl.fit_calibrator(rows, method)
    assert calibrator.classes == CLASSES
    neutral_leads = [np.diff(one.three_way)[:, 1] < 0 for one in (rows, calibrator(rows))]
    np.testing.assert_array_equal(*neutral_leads)
    assert np.abs(calibrator(rows).probabilities[:, 0] - true).mean() < 0.012


def test_that_temperature_has_the_lowest_two_class_nll():
    rows, _ = supported_or_not(0)
    best = minimize_scalar(lambda t: pbcl.score(rows.with_temperature(t))["nll"], bounds=(0.5, 9))
    assert pbcl.fit_temperature(rows) == pytest.approx(best.x, abs=1e-3)


@every_method
def test_a_calibrator_of_two_class_labels_takes_live_rows_of_three_scores(method):
    calibrator = pbcl.fit_calibrator(supported_or_not(0, bias=[1, 0, 0])[0], method)
    new, true = supported_or_not(1, bias=[1, 0, 0])
    live = calibrator(pbcl.Predictions(new.three_way[:, ::-1], None, CLASSES[::-1]))
    assert live.probabilities[:, 2] == pytest.approx(calibrator(new).probabilities[:, 0])
    assert np.abs(live.probabilities[:, 2] - true).mean() < 0.06


def test_dirichlet_has_a_limit_on_classes():
    with pytest.raises(ValueError, match="1,000,000 weights.*limit is 256"):
        pbcl.fit_calibrator(pbcl.Predictions(-np.eye(1000), range(1000), range(1000)), "dirichlet")


def test_none_changes_nothing_and_can_be_saved(tmp_path):
    rows = pbcl.Predictions.from_probabilities([[0, 1], [0.3, 0.7]], [0, 1], ["a", "b"])
    pbcl.fit_calibrator(rows, "none").save(tmp_path / "none.json")
    np.testing.assert_array_equal(
        pbcl.load_calibrator(tmp_path / "none.json")(rows).logits, rows.logits
    )
