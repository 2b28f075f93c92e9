import pickle

import numpy as np
import pandas as pd
import pytest
import torch

import pbcl
from pbcl import Predictions
from pbcl.errors import InputError
from tests.helpers import random_predictions

BINARY = [[0.9, 0.1], [0.2, 0.8], [0.3, 0.7], [0.1, 0.9]]


def four():
    return Predictions(np.eye(4), [0, 1, 3, 3], premises="abcd", hypotheses="wxyz", source="s")


@pytest.mark.parametrize(
    ("labels", "classes", "columns"),
    [
        ([-1, 1, -1, 1], [-1, 1], [0, 1, 0, 1]),
        ([1, 2, 1, 2], np.array([1, 2]), [0, 1, 0, 1]),
        ([1.0, 0.0, 1.0, 0.0], [1, 0], [0, 1, 0, 1]),
        ([0, 1, 0, 1], [5, 7], [0, 1, 0, 1]),
        ([1, 1, 1, 1], ["1", "2"], [1, 1, 1, 1]),
        ([0, -100, -1, 1], None, [0, 1]),
    ],
)
def test_numbers_name_classes_that_are_numbers_or_count_columns(labels, classes, columns):
    made = Predictions.from_probabilities(BINARY, labels, classes)
    assert made.labels.tolist() == columns
    assert Predictions(made.logits, made.labels, made.classes).labels.tolist() == columns


def test_two_way_labels_on_three_classes():
    order, extra = ["CONTRADICTION", "entailment", "neutral"], pd.DataFrame({"n": [7, 8, 9]})
    labels = ["entailment", None, "not_entailment"]
    rows = Predictions.from_probabilities([[0.35, 0.4, 0.25]] * 3, labels, order, extra=extra)
    assert rows.probabilities[0] == pytest.approx([0.4, 0.6])
    assert (rows.correct.tolist(), rows.column("N").tolist()) == ([False, True], [7, 9])
    sharper = rows[1:].with_temperature(0.5)
    assert np.exp(sharper.three_way[0]) == pytest.approx([0.16, 0.0625, 0.1225])
    assert sharper.probabilities[0, 0] == pytest.approx(0.16 / 0.345)


def test_a_wrong_answer_at_a_low_confidence_is_still_wrong():
    rows = Predictions.from_confidence([0.25, 0.25, 0.95, 0.45], [False, False, True, False])
    found = [pbcl.score(rows)[key] for key in ("accuracy", "ece", "overconfidence")]
    assert found == pytest.approx([0.25, (0.5 + 0.05 + 0.45) / 4, 0.225])


def test_a_stated_confidence_of_1_is_measured_as_1():
    confidence, correct = [1.0] * 30 + [0.9] * 10, [True] * 29 + [False] * 2 + [True] * 9
    scores = pbcl.score(Predictions.from_confidence(confidence, correct))
    assert [scores["overconfidence"], scores["ece"]] == pytest.approx([0.025, 0.025])
    assert scores["nll"] == np.inf


def test_votes_are_measured_as_they_are_given():
    rng = np.random.default_rng(0)
    shares = rng.multinomial(5, random_predictions(0, 500).probabilities) / 5
    rows = Predictions.from_probabilities(shares, None)
    np.testing.assert_allclose(rows.probabilities, shares, atol=1e-15)
    np.testing.assert_array_equal(
        rows[[7]].logits, Predictions.from_probabilities(shares[[7]], None).logits
    )


def test_probabilities_may_pass_1_by_their_rounding():
    assert Predictions.from_probabilities([[1.00001, 0.00001]], [0]).confidence > 0.9999


@pytest.mark.parametrize("shape", [(4,), (4, 1)])
def test_one_probability_a_row(shape):
    positive = np.reshape([0.25, 0.25, 0.95, 0.45], shape)
    scores = pbcl.score(Predictions.from_probabilities(positive, [0, 1, 1, 0]))
    assert [scores["accuracy"], scores["ece"]] == pytest.approx([0.75, 0.25])
    with pytest.raises(InputError, match="kind='probabilities'"):
        Predictions(positive, [0, 1, 1, 0])
    with pytest.raises(InputError, match="Row 1 .*between 0 and 1"):
        Predictions.from_probabilities([0.5, 1.5], [0, 1])


def test_of_a_trainers_tuple_the_first_is_the_logits():
    assert Predictions((np.eye(2), np.zeros((2, 5, 8))), [0, 1]).correct.all()
    assert len(Predictions((np.array([0, 1]), np.array([1, 0])), [0, 1])) == 2


def test_huge_logits_are_refused_but_masks_are_not():
    with pytest.raises(InputError, match="Row 1 .*too large"):
        Predictions([[0, 1], [1e308, -1e308]], [0, 1])
    assert Predictions([[0, np.finfo(float).min]], [0]).confidence == 1


@pytest.mark.parametrize(
    "rows",
    [
        [1, 3],
        [-3, -1],
        slice(1, None, 2),
        np.array([False, True, False, True]),
        pd.Series([False, True, False, True], dtype="boolean"),
    ],
)
def test_choosing_rows(rows):
    part = four()[rows]
    assert (part.labels.tolist(), part.predicted.tolist()) == ([1, 3], [1, 3])
    assert ("".join(part.premises), "".join(part.hypotheses), part.source) == ("bd", "xz", "s")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([True, False], "4 rows, but the mask"),
        ([False] * 4, "None of the 4 rows"),
        ([], "None of the 4 rows"),
        ([0, 4], "no row 4"),
        ([0.5], "row numbers"),
        ("label", "row numbers"),
        ((slice(None), 0), "row numbers"),
    ],
)
def test_a_bad_choice_of_rows_is_named(rows, message):
    with pytest.raises(InputError, match=message):
        four()[rows]


def test_a_loop_gives_single_rows_and_ends():
    assert [row.premises.tolist() for row in four()] == [["a"], ["b"], ["c"], ["d"]]


def test_without_labels():
    made = Predictions([[0, 2], [4, 0]], None).with_temperature(2)[[1]]
    assert (made.labelled, len(made), made.logits.tolist()) == (False, 1, [[2, 0]])
    for work in (pbcl.score, pbcl.reliability, pbcl.fit_temperature):
        with pytest.raises(InputError, match="needs labels"):
            work(made)


def test_other_logits_need_the_same_shape():
    with pytest.raises(InputError, match=r"\[4, 4\]"):
        four().with_logits(np.eye(3), "changed")


THREE = [[0.75, 0.15, 0.1], [0.75, 0.15, 0.1], [0.03, 0.95, 0.02], [0.25, 0.2, 0.55]]


@pytest.mark.parametrize("labels", [np.eye(3)[[0, 1, 1, 2]], [[0], [1], [1], [2]]])
def test_labels_as_keras_has_them(labels):
    assert Predictions.from_probabilities(THREE, labels).labels.tolist() == [0, 1, 1, 2]
    with pytest.raises(InputError, match="Row 0 .*not one 1 among 0s"):
        Predictions.from_probabilities(THREE, THREE)


def test_a_stray_label_is_named():
    with pytest.raises(InputError, match="Row 3 .*the label '1' is not one of the classes"):
        Predictions.from_probabilities(THREE, [0, 2, 2, 1], [0, 2, 3])
    with pytest.raises(InputError, match="Row 3 .*the label '1'"):
        Predictions.from_probabilities(THREE, [0, 2, 3, 1], [0, 2, 3])
    left_out = Predictions.from_probabilities(THREE, [0, 0, 2, -1], [0, 2, 3])
    assert (left_out.correct.tolist(), left_out.dropped) == ([True] * 3, 1)


def test_one_margin_a_row():
    scores = pbcl.score(Predictions([2.0, -1, 0.5, -3], [1, 0, 0, 0]))
    assert [scores["accuracy"], scores["ece"]] == pytest.approx([0.75, 0.2645], abs=1e-4)


def test_a_zero_is_no_mask_whatever_is_done_to_the_rows():
    given, labels = [[0, 1, -9], [0.5, -9, 0.5]], ["entailment", "not_entailment"]
    order = ["contradiction", "entailment", "neutral"]
    rows = Predictions.from_probabilities(given, labels, order, mask=-9)
    for same in (rows, rows.with_temperature(2), rows[[0, 1]], rows.replace(source="s")):
        assert np.isneginf(same.scores).tolist() == [[False, True, True], [True, False, False]]
        assert same.masked_scores.tolist() == [[False, True, False], [True, False, False]]
        assert same.masked.tolist() == [[False, False], [True, False]]


def test_minus_infinity_is_a_mask_unless_it_is_all_there_is():
    assert Predictions([[0, -np.inf, 0]], [0]).probabilities.tolist() == [[0.5, 0, 0.5]]
    for row in ([-np.inf, -np.inf], [0, np.inf], [np.nan, -np.inf]):
        with pytest.raises(InputError, match="Row 1 "):
            Predictions([[0, 1], row], [0, 0])


def test_a_frame_has_what_is_known_of_each_row():
    rows = Predictions.from_probabilities(
        BINARY, list("abab"), "ab", premises="pqrs", hypotheses="wxyz"
    )
    worst = rows.to_frame().query("not correct").iloc[0].to_dict()
    assert worst == pytest.approx(
        {"premise": "r", "hypothesis": "y", "label": "a", "prediction": "b"}
        | {"confidence": 0.7, "correct": False, "prob_a": 0.3, "prob_b": 0.7}
    )
    bare = Predictions([[0, 1]], None, texts=["t"]).to_frame()
    assert list(bare) == ["text", "prediction", "confidence", "prob_0", "prob_1"]


def test_predictions_never_change():
    rows = four()
    with pytest.raises(AttributeError, match=r"replace\(source=...\)"):
        rows.source = "other"
    with pytest.raises(ValueError, match="read-only"):
        rows.logits[0, 0] = 9
    grouped = rows.replace(groups=[1, 1, 2, 2], source="other")
    assert (grouped.groups.tolist(), rows.groups, rows.source) == (list("1122"), None, "s")
    assert pickle.loads(pickle.dumps(grouped)).to_frame().equals(grouped.to_frame())
    with pytest.raises(InputError, match="4 rows, but weights"):
        rows.replace(weights=[1, 2])
    with pytest.raises(InputError, match="labels cannot be replaced"):
        rows.replace(labels=[0] * 4)


@pytest.mark.parametrize("kind", [np.array, torch.tensor])
def test_a_later_edit_of_the_callers_arrays_changes_nothing(kind):
    logits, labels, weights = kind([[2.0, -1.0], [0.5, 1.5]]), kind([0, 0]), kind([1.0, 2.0])
    rows = pbcl.Predictions(logits, labels, weights=weights)
    others, before = rows.with_logits(logits), pbcl.score(rows)
    logits /= 2
    labels[1], weights[1] = 1, 9
    assert pbcl.score(rows) == pbcl.score(others) == before
