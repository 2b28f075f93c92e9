import copy

import numpy as np
import pandas as pd
import pytest
import torch

import pbcl
from pbcl.classes import CLASSES, NON_ENTAILMENT
from pbcl.study.arms import ARMS
from pbcl.training import models, progress
from pbcl.training.arm_losses import arm_loss, margin_strength
from pbcl.training.batches import Stage, plan_batches
from pbcl.training.devices import choose_precision
from pbcl.training.inference import predict_logits
from pbcl.training.network import WholeModel
from pbcl.training.recipe import Recipe
from pbcl.training.tokens import tokenize
from tests.helpers import both_texts, small_model
from tests.training.steps import (
    BATCHES,
    KINDS,
    PAIRS,
    TOKENIZER,
    TOKENS,
    batch_of,
    losses,
    model_of,
    plain_logits,
    step_on,
    trained,
)

either_path = pytest.mark.parametrize("fast", [False, True], ids=["plain", "fast"])


@pytest.mark.parametrize("kind", KINDS)
@either_path
def test_predictions_keep_the_order_of_rows(kind, fast):
    model = model_of(kind)
    expected = plain_logits(model, list(range(90))).detach()
    np.testing.assert_allclose(predict_logits(model, TOKENS, "", fast), expected, atol=1e-5)


@pytest.mark.parametrize(("kind", "clip"), [*((kind, 1.0) for kind in KINDS), ("bert", None)])
@either_path
def test_steps_equal_a_textbook_loop(kind, clip, fast):
    model, ours, expected = model_of(kind), model_of(kind), []
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, weight_decay=0)
    for rows in BATCHES:
        batch = plain_logits(model, rows), *batch_of(rows)[1:]
        loss = pbcl.BundleLoss()(*batch)
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), clip or 1e9)
        parts = pbcl.BundleLoss().parts(*batch)
        expected.append(torch.stack([*parts, loss, norm, norm > (clip or 1e9)]).detach())
        optimizer.step()
        optimizer.zero_grad()
    torch.testing.assert_close(
        losses(ours, clip=clip, fast=fast), torch.stack(expected), atol=1e-3, rtol=1e-3
    )
    vectors = (one.get_input_embeddings().weight for one in (ours, model))
    torch.testing.assert_close(*vectors, atol=2e-4, rtol=0)


def test_another_batch_size_keeps_the_margins_strength():
    assert margin_strength(pbcl.BundleLoss(), 64) == 0.5
    assert margin_strength(pbcl.BundleLoss(reduction="mean"), 64) == 1


@pytest.mark.parametrize("size", [1e-4, 1, 1e3], ids=["underflow", "usual", "overflow"])
def test_float16_loses_no_step(size):
    """Unscaled, the smallest loss has gradients of 0, and scaled, the largest has infinite ones."""
    norms = []
    for precision in (torch.float32, torch.float16):
        step = step_on(model_of("electra"), precision=precision)
        step.loss = lambda *batch: size * pbcl.BundleLoss()(*batch)
        norms.append(step(batch_of(np.arange(6)), 1e-3)[4].item())
        assert {state["step"].item() for state in step.optimizer.state.values()} == {1}
    assert norms[1] == pytest.approx(norms[0], rel=0.02)


@pytest.mark.parametrize(
    ("capability", "expected"), [((7, 5), torch.float16), ((8, 0), torch.bfloat16)]
)
def test_a_t4_gets_float16(monkeypatch, capability, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: True)
    assert choose_precision(torch.device("cuda")) == expected


def test_two_class_labels_train_the_sum_of_the_other_two_probabilities(tmp_path):
    model = small_model(
        "bert",
        len(TOKENIZER),
        id2label=dict(enumerate(["contradiction", "entailment", "neutral"])),
        hidden_dropout_prob=0,
        attention_probs_dropout_prob=0,
    )
    supported = PAIRS["label"] == "entailment"
    pairs = PAIRS.assign(label=PAIRS["label"].where(supported, NON_ENTAILMENT))
    entailment = plain_logits(model, list(range(90))).detach().softmax(dim=1)[:, 1].numpy()
    stage = Stage("", pbcl.Arm(batch_size=90), Recipe(), seed=0)
    log = trained(WholeModel(model, TOKENS), pairs, stage, tmp_path)
    expected = -np.log(np.where(supported, entailment, 1 - entailment)).mean()
    assert log["cross_entropy"][0] == pytest.approx(expected, rel=1e-5)


def test_an_arm_with_its_own_rows_has_the_papers_loss_only_if_asked():
    def same(pairs):
        return pairs

    assert pbcl.Arm(rows=same).settings() == ARMS["control"].settings()
    assert pbcl.Arm(rows=same, alpha=0.5).settings() == ARMS["contrastive"].settings()
    with pytest.raises(ValueError, match="margin would have no effect. Give alpha"):
        pbcl.Arm(rows=same, margin=1)


def test_truncation_is_counted():
    longest = int(TOKENS.lengths.max())
    assert tokenize(TOKENIZER, both_texts(PAIRS), longest).truncated == 0
    assert tokenize(TOKENIZER, both_texts(PAIRS), 22).truncated == (TOKENS.lengths > 22).sum() > 0


@pytest.mark.parametrize("gamma", [0.1, 0.5, 1, 2])
def test_a_focal_loss_has_a_gradient_on_a_row_that_is_sure_and_right(gamma):
    logits = torch.tensor([[18.0, 0, 0], [0, 0, 0]], requires_grad=True)
    loss = arm_loss(pbcl.Arm(alpha=0, focal_gamma=gamma))
    value = loss(logits, torch.tensor([0, 0]), torch.zeros(2, 2))
    value.backward()
    assert value.item() == pytest.approx((2 / 3) ** gamma * np.log(3) / 2)
    assert logits.grad[0].abs().max() < 1e-6 < logits.grad[1].abs().min()


def test_the_arm_of_trainers_defaults_trains_as_a_stock_trainer_does(tmp_path):
    from transformers import Trainer, TrainingArguments

    still = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    ours = small_model("bert", len(TOKENIZER), **still)
    theirs, before = copy.deepcopy(ours), ours.classifier.weight.detach().clone()
    stage = Stage("", ARMS["trainer-defaults"], Recipe(), seed=0)
    network = WholeModel(ours, TOKENS)
    trained(network, PAIRS, stage, tmp_path / "ours")

    encoded = TOKENIZER(*map(list, both_texts(PAIRS)))
    encoded["label"] = PAIRS["label"].map(network.classes.index).tolist()
    rows = [dict(zip(encoded, row, strict=True)) for row in zip(*encoded.values(), strict=True)]
    arguments = TrainingArguments(tmp_path, use_cpu=True, save_strategy="no")
    stock = Trainer(theirs, arguments, train_dataset=rows, processing_class=TOKENIZER)
    plan = iter([batch.tolist() for batch in plan_batches(PAIRS, stage)])

    class SameOrder(list):
        def __iter__(self):
            return (row for _ in range(12) for row in next(plan))

    stock._get_train_sampler = lambda *_: SameOrder(rows)
    stock.train()
    assert (theirs.classifier.weight - before).abs().max() > 2e-4
    logits = [plain_logits(model.eval(), BATCHES[0]) for model in (network.finish(), theirs)]
    torch.testing.assert_close(*logits, atol=2e-5, rtol=0)


def test_rival_losses():
    batch = torch.tensor([[0.5, 0.25, 0.25]]).log(), torch.tensor([0]), torch.zeros(1, 1)
    assert arm_loss(pbcl.Arm(alpha=0, focal_gamma=1))(*batch).item() == pytest.approx(np.log(2) / 2)
    smoothed = 0.8 * np.log(2) + 0.2 * np.log(4)
    assert arm_loss(pbcl.Arm(alpha=0, smoothing=0.3))(*batch).item() == pytest.approx(smoothed)


def test_a_loss_of_ones_own_gets_our_class_order_and_unscaled_overlaps(tmp_path):
    names = dict(enumerate(["contradiction", "entailment", "neutral"]))
    still = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    model, seen = small_model("bert", len(TOKENIZER), id2label=names, **still), []
    models.save_classifier(model, TOKENIZER, tmp_path / "model")
    hypotheses = ["A dog is running.", "A dog runs to its owner.", "The cat is sleeping."]
    pairs = pd.DataFrame({"premise": "A dog.", "hypothesis": hypotheses, "label": CLASSES})

    def loss(logits, labels, weights, overlaps):
        seen.append((logits.detach(), labels, weights, overlaps))
        return pbcl.BundleLoss()(logits, labels, weights, margin=overlaps)

    stage = Stage("", pbcl.Arm(loss=loss, batch_size=8), Recipe(), seed=0)
    trained(WholeModel(model, TOKENS.subset([0, 1, 2])), pairs, stage, tmp_path)
    logits, labels, weights, overlaps = seen[0]
    rows = labels.argsort()
    before = pbcl.predict(tmp_path / "model", PAIRS.head(3))
    np.testing.assert_allclose(logits[rows], before.logits, atol=1e-5)
    assert overlaps[rows][:, rows][0].tolist() == pytest.approx([0, 2 / 3, 0])
    assert weights[rows][:, rows][0].tolist() == pytest.approx([0, 4 * 1.5, 4 * 0.5])


def test_a_checkpoint_of_format_1_resumes(tmp_path, monkeypatch):
    """Those hold every word's vector and moments, under a name with the step in it."""
    stage = Stage("", pbcl.Arm(), Recipe(learning_rate=1e-3), seed=0)
    monkeypatch.setattr(progress, "CHECKPOINT_SECONDS", 0)
    unbroken = WholeModel(model_of("electra"), TOKENS)
    trained(unbroken, PAIRS, stage, tmp_path / "new")
    state, words = torch.load(tmp_path / "new/a.pt"), unbroken.used_words.words
    table, name = (
        model_of("electra").get_input_embeddings().weight.detach(),
        next(iter(state["model"])),
    )
    state["model"][name] = table.index_copy(0, words, state["model"][name])
    for kind in ("exp_avg", "exp_avg_sq"):
        state["moments"][0][kind] = (0 * table).index_copy(0, words, state["moments"][0][kind])
    (tmp_path / "old").mkdir()
    old = {key: state[key] for key in ("model", "moments", "log")} | {"scaler": {}}
    torch.save(old, tmp_path / "old/step-000000001.pt")
    resumed = WholeModel(model_of("electra"), TOKENS)
    log = trained(resumed, PAIRS, stage, tmp_path / "old")
    assert log["seconds"][0] == state["log"][0]["seconds"]
    torch.testing.assert_close(
        *(one.finish().state_dict() for one in (resumed, unbroken)), atol=0, rtol=0
    )


@pytest.mark.parametrize("side", ["left", "right"])
def test_rows_are_padded_as_their_tokenizer_pads_them(side):
    texts = [list(column[:9]) for column in both_texts(PAIRS)]
    expected = TOKENIZER(*texts, padding=True, pad_to_multiple_of=8, padding_side=side)
    ours = TOKENS.padded(np.arange(9), 8, left=side == "left")
    assert {name: grid.tolist() for name, grid in ours.items()} == dict(expected)
