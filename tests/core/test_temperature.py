import numpy as np
import pytest

import pbcl
from pbcl.temperature import search_temperature
from tests.helpers import random_predictions

PATTERN = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 0, 0]])


@pytest.mark.parametrize("precision", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("gap", [2**-10, 1, 20, 10_000])
def test_known_optimum(gap, precision):
    predictions = pbcl.Predictions((gap * PATTERN).astype(precision), [0, 1, 2, 1])
    assert pbcl.fit_temperature(predictions) == pytest.approx(gap / np.log(6), rel=1e-8)


@pytest.mark.parametrize(
    ("logits", "labels", "cause"),
    [
        (PATTERN, [0, 1, 2, 0], "right on all"),
        (PATTERN, [1, 2, 0, 0], "no better than chance"),
        (0 * PATTERN, [0] * 4, "no better than chance"),
    ],
)
def test_rows_without_a_best_temperature_are_refused(logits, labels, cause):
    rows = pbcl.Predictions(logits, labels)
    with pytest.raises(ValueError, match=cause):
        pbcl.fit_temperature(rows)
    temperature, problem = search_temperature(rows)
    assert 0 < temperature < np.inf and cause in problem


def test_recovers_a_known_sharpness():
    predictions = random_predictions(0, 20_000, sharpness=2.5)
    assert pbcl.fit_temperature(predictions) == pytest.approx(2.5, rel=0.03)


@pytest.mark.filterwarnings("error")
def test_logits_that_overflow_get_one_message():
    with pytest.raises(ValueError, match="too large"):
        pbcl.fit_temperature([[1.5e308, -1.5e308], [1.5e308, -1.5e308], [0, 3]], [1, 0, 0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_a_masked_class_changes_nothing(precision):
    logits = np.column_stack([20 * PATTERN, np.full(4, np.finfo(precision).min)])
    predictions = pbcl.Predictions(logits, [0, 1, 2, 1])
    assert pbcl.fit_temperature(predictions) == pytest.approx(20 / np.log(6))


def test_a_label_at_probability_0_is_refused_and_not_left_out():
    probabilities = [[0.9, 0.1]] * 20 + [[1, 0]] * 5
    rows = pbcl.Predictions.from_probabilities(probabilities, [0] * 15 + [1] * 5 + [0] * 4 + [1])
    with pytest.raises(ValueError, match=r"probability 0 \(1, first row 24.*`fit_calibrator`"):
        pbcl.fit_temperature(rows)
    # Zeros on the other classes stay 0, and 0.9 has to become 15 in 20.
    assert pbcl.fit_temperature(rows[:24]) == pytest.approx(np.log(9) / np.log(3))


def test_a_masked_label_is_left_out_with_a_notice(capsys):
    rows = pbcl.Predictions([*PATTERN, [1, 0, -np.inf]], [0, 1, 2, 1, 2])
    assert pbcl.fit_temperature(rows) == pytest.approx(1 / np.log(6))
    assert "masked (1, first row 4" in capsys.readouterr().err
