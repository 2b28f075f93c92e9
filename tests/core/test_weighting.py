import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pbcl
from pbcl.bundling import contrastive_pairs, count_pairs

HYPOTHESES = ["A dog is running.", "A dog runs to its owner.", "The cat is sleeping."]


def test_worked_overlaps_and_weights():
    assert pbcl.overlap(*HYPOTHESES[:2]) == pytest.approx(2 / 3)
    weights = pbcl.pair_weights(["p", " p", "p\n"], HYPOTHESES, torch.tensor([0, 1, 2]))
    assert weights.tolist() == [[0, 1.5, 0.5], [1.5, 0, 0.5], [0.5, 0.5, 0]]


def test_only_different_labels_of_one_premise_pair():
    weights = pbcl.pair_weights("ppqp", ["x"] * 4, ["a", "a", "b", "b"], flat=True)
    assert weights.nonzero().tolist() == [[0, 3], [1, 3], [3, 0], [3, 1]]
    assert weights.max() == 1


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [("It is.", "It is.", 0), ("", "", 0), ("Собака бежит", "собака спит", 1 / 3), ("犬", "犬", 1)],
)
def test_overlap_is_defined_for_any_text(a, b, expected):
    assert pbcl.overlap(a, b) == pytest.approx(expected)


def test_negations_are_stopwords_unless_kept():
    assert pbcl.overlap("A dog is running", "A dog isn't running") == 1
    assert pbcl.overlap("A dog runs", "No dog runs", keep_negations=True) == pytest.approx(2 / 3)


@given(st.text(), st.text())
def test_overlap_is_symmetric_and_bounded(a, b):
    assert 0 <= pbcl.overlap(a, b) == pbcl.overlap(b, a) <= 1


@given(st.lists(st.integers(0, 3), max_size=12))
def test_pairs_are_counted_as_they_are_listed(labels):
    assert count_pairs(labels) == len(list(contrastive_pairs(["p"] * len(labels), labels)))


def test_a_whole_data_set_is_refused():
    with pytest.raises(ValueError, match="each batch"):
        pbcl.pair_weights(["p"] * 549_367, ["h"] * 549_367, [0] * 549_367)


def test_uneven_columns_are_refused():
    with pytest.raises(ValueError, match="2 premises, 1 hypotheses"):
        pbcl.pair_weights("pp", "h", [0, 1])
