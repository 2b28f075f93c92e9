from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy

import pbcl

LOGITS = torch.tensor([[2, 1, 0], [2, 1.5, -1], [1.8, 0, 1]])
LABELS = torch.tensor([0, 1, 2])
WEIGHTS = torch.tensor([[0, 1.5, 0.5], [1.5, 0, 0.5], [0.5, 0.5, 0]])
SCORES = ["log_prob", "logit", "prob"]


@pytest.mark.parametrize(
    ("score", "summed", "averaged"),
    [("log_prob", 0.930677, 0.609260), ("logit", 0.898551, 0.598551), ("prob", 1.374784, 0.757295)],
)
def test_worked_bundle(score, summed, averaged):
    for reduction, expected in (("sum", summed), ("mean", averaged)):
        loss = pbcl.BundleLoss(score=score, reduction=reduction)
        assert loss(LOGITS, LABELS, WEIGHTS).item() == pytest.approx(expected, abs=1e-6)


def test_the_mean_over_hinges_is_half_the_mean_over_pairs():
    loss = pbcl.BundleLoss(alpha=1, reduction="hinge_mean")
    assert loss(LOGITS, LABELS, WEIGHTS).item() == pytest.approx(0.964252 / 6, abs=1e-6)


def test_parts():
    parts = pbcl.BundleLoss().parts(LOGITS, LABELS, WEIGHTS)
    assert [part.item() for part in parts] == pytest.approx([0.897102, 0.964252, 3 / 6], abs=2e-6)


@given(st.integers(0, 999), st.sampled_from(SCORES), st.sampled_from(["sum", "mean"]))
def test_equals_a_plain_loop_over_the_equations(seed, score, reduction):
    rng = np.random.default_rng(seed)
    rows, (alpha, m) = rng.integers(1, 14), rng.random(2)
    premises, y = rng.choice(["p", "q", "r"], rows), rng.integers(3, size=rows)
    words = [set(rng.choice(["dog", "cat", "run", "red"], 2)) for _ in range(rows)]
    logits = torch.tensor(3 * rng.standard_normal((rows, 3)), requires_grad=True)
    s = {"logit": logits, "prob": logits.softmax(1), "log_prob": logits.log_softmax(1)}[score]
    terms = []
    for i, j in combinations(range(rows), 2):
        if premises[i] == premises[j] and y[i] != y[j]:
            weight = 0.5 + 1.5 * len(words[i] & words[j]) / len(words[i] | words[j])
            both = max(0, m - (s[i, y[i]] - s[j, y[i]])) + max(0, m - (s[j, y[j]] - s[i, y[j]]))
            terms.append(weight * both)
    margin = sum(terms) / (max(1, len(terms)) if reduction == "mean" else 1)
    expected = (1 - alpha) * cross_entropy(logits, torch.tensor(y)) + alpha * margin

    weights = pbcl.pair_weights(premises, [" ".join(one) for one in words], y)
    actual = pbcl.BundleLoss(alpha, m, score, reduction)(logits, torch.tensor(y), weights)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in (actual, expected)))


@pytest.mark.parametrize("reduction", ["sum", "mean"])
def test_no_pairs(reduction):
    loss = pbcl.BundleLoss(alpha=0.25, reduction=reduction)
    assert loss(LOGITS, LABELS, torch.zeros(3, 3)).item() == pytest.approx(0.75 * 0.897102)
    assert loss.parts(LOGITS, LABELS, torch.zeros(3, 3)).active == 0


def test_alpha_zero_is_cross_entropy():
    logits = LOGITS.clone().requires_grad_()
    losses = pbcl.BundleLoss(alpha=0)(logits, LABELS, WEIGHTS), cross_entropy(logits, LABELS)
    torch.testing.assert_close(*losses)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in losses))


def test_ignored_rows_count_for_nothing():
    loss = pbcl.BundleLoss(reduction="mean")
    ignoring = loss(LOGITS, torch.tensor([0, 1, -100]), WEIGHTS)
    torch.testing.assert_close(ignoring, loss(LOGITS[:2], LABELS[:2], WEIGHTS[:2, :2]))


def test_half_precision_logits_are_summed_in_float32():
    assert pbcl.BundleLoss()(LOGITS.half(), LABELS, WEIGHTS).dtype == torch.float32


@pytest.mark.parametrize("bad", [{"alpha": 2}, {"margin": -1}, {"score": "x"}, {"reduction": "x"}])
def test_bad_settings_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        pbcl.BundleLoss(**bad)


def test_weights_that_would_broadcast_are_refused():
    with pytest.raises(ValueError, match="weights"):
        pbcl.BundleLoss()(LOGITS, LABELS, torch.ones(3))


def test_hinges_by_hand():
    assert pbcl.hinges(LOGITS, LABELS, 0.5).numpy() == pytest.approx(
        np.array([[0.5, 0.5, 0.3], [0, 0.5, 0], [0, 0, 0.5]]), abs=1e-6
    )
    ignoring = pbcl.hinges(LOGITS, torch.tensor([0, 1, -100]), 0.5)
    assert ignoring.tolist() == [[0.5, 0.5, 0], [0, 0.5, 0], [0, 0, 0]]


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("reduction", ["sum", "mean", "hinge_mean"])
def test_a_constant_margin_for_each_pair_is_the_scalar(score, reduction):
    logits, settings = LOGITS.clone().requires_grad_(), {"score": score, "reduction": reduction}
    scalar = pbcl.BundleLoss(margin=0.8, **settings)(logits, LABELS, WEIGHTS)
    each = pbcl.BundleLoss(**settings)(logits, LABELS, WEIGHTS, margin=torch.full((3, 3), 0.8))
    torch.testing.assert_close(each, scalar)
    torch.testing.assert_close(*(torch.autograd.grad(loss, logits) for loss in (each, scalar)))


@given(st.integers(0, 999))
def test_a_margin_for_each_pair_equals_a_plain_loop(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(2, 9)
    y, w = torch.tensor(rng.integers(3, size=rows)), torch.tensor(rng.random((rows, rows)))
    w = (w + w.T) * (y[:, None] != y)
    logits = torch.tensor(rng.standard_normal((rows, 3)), requires_grad=True)
    m = torch.tensor(2 * rng.random((rows, rows)), requires_grad=True)  # not symmetric
    s, expected = logits.log_softmax(dim=1), cross_entropy(logits, y) / 2
    for i, j in combinations(range(rows), 2):
        of_i = (m[i, j] - (s[i, y[i]] - s[j, y[i]])).clamp(min=0)
        of_j = (m[j, i] - (s[j, y[j]] - s[i, y[j]])).clamp(min=0)
        expected = expected + w[i, j] * (of_i + of_j) / 2
    actual = pbcl.BundleLoss()(logits, y, w, margin=m)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(v, [logits, m]) for v in (actual, expected)))


@pytest.mark.parametrize("shape", [(3,), (3, 1), (2, 2)])
def test_margins_that_would_broadcast_are_refused(shape):
    with pytest.raises(ValueError, match=r"margins \[n, n\]"):
        pbcl.BundleLoss()(LOGITS, LABELS, WEIGHTS, margin=torch.ones(shape))
