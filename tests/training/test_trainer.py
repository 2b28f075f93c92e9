import re
import socket
import subprocess
import sys

import pytest
import torch
from datasets import ClassLabel

import pbcl
from pbcl.classes import CLASSES
from tests.helpers import ROOT
from tests.training.trainer_script import TOKENIZER, LearnedMargin, data, trainer


def trained(*arguments, **options):
    one = trainer(*arguments, **options)
    one.train()
    return one


def assert_same(weights, expected):
    torch.testing.assert_close(weights, expected.model.state_dict(), atol=2e-5, rtol=0)


def logged(history, name):
    return [entry[name] for entry in history if "loss" in entry]


@pytest.mark.parametrize("nominal", [32, 64])
def test_a_step_is_eq_5(tmp_path, nominal):
    rows = data().select(range(25))
    model = trainer(tmp_path).model
    texts, labels = (list(rows["premise"]), list(rows["hypothesis"])), list(rows["label"])
    logits = model(**TOKENIZER(*texts, padding=True, return_tensors="pt")).logits
    weights = pbcl.pair_weights(*texts, labels) * 32 / nominal
    pbcl.BundleLoss()(logits, torch.tensor(labels), weights).backward()
    expected = {name: p.detach() - 0.005 * p.grad for name, p in model.named_parameters()}
    assert max(0.005 * p.grad.abs().max() for p in model.parameters()) > 1e-3
    assert_same(expected, trained(tmp_path, nominal, train_dataset=rows, max_steps=1))


@pytest.mark.parametrize("reduction", ["sum", "mean"])
def test_accumulation_gives_the_same_update(tmp_path, reduction):
    loss = pbcl.BundleLoss(reduction=reduction)
    assert_same(trained(tmp_path, 8, 4, loss).model.state_dict(), trained(tmp_path, 32, 1, loss))


def test_two_processes_give_the_same_update(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    script = ["-m", "tests.training.trainer_script", str(tmp_path)]
    subprocess.run([sys.executable, *launch.split(), *script], cwd=ROOT, check=True, timeout=600)
    alone = trained(tmp_path, loss=LearnedMargin())
    for process in (0, 1):
        weights, history, processes, margin = torch.load(tmp_path / f"process-{process}.pt")
        assert (processes, margin) == pytest.approx((2, alone.bundle_loss.margin.item()), abs=1e-5)
        assert_same(weights, alone)
        for name in ("loss", "cross_entropy", "margin", "active"):
            expected = logged(alone.state.log_history, name)
            assert logged(history, name) == pytest.approx(expected, abs=1e-3)


def test_each_epoch_has_a_new_order(tmp_path):
    margins = logged(trained(tmp_path, learning_rate=0).state.log_history, "margin")
    first, second = margins[:3], margins[3:]
    assert sorted(first) != pytest.approx(sorted(second))
    assert sum(first) == pytest.approx(sum(second), rel=1e-5)


def test_resuming_in_the_second_epoch(tmp_path):
    whole = trained(tmp_path, 16, 2, save_strategy="steps", save_steps=4)
    resumed = trainer(tmp_path, 16, 2)
    resumed.train(resume_from_checkpoint=str(tmp_path / "checkpoint-4"))
    assert_same(resumed.model.state_dict(), whole)


def test_bundle_ids_reach_the_loss(tmp_path):
    rows = data()
    ids = [list(rows["premise"]).index(premise) for premise in rows["premise"]]
    by_id = rows.add_column("bundle_id", ids).remove_columns("premise")
    assert_same(trained(tmp_path, train_dataset=list(by_id)).model.state_dict(), trained(tmp_path))


def test_evaluation_is_plain_cross_entropy(tmp_path):
    output = trainer(tmp_path, per_device_eval_batch_size=100).predict(data())
    nll = pbcl.score(pbcl.Predictions(output.predictions, output.label_ids))["nll"]
    assert output.metrics["test_loss"] == pytest.approx(nll, rel=1e-5)


def test_unusable_data_is_named(tmp_path):
    with pytest.raises(ValueError, match="lacks premise"):
        trained(tmp_path, train_dataset=data().remove_columns("premise"))
    with pytest.raises(ValueError, match="Row 0 .* label -1"):
        trained(tmp_path, train_dataset=[row | {"label": -1} for row in data()])
    with pytest.warns(UserWarning, match="little to work on"):
        trainer(
            tmp_path, train_dataset=[row | {"label": 0} for row in data()]
        ).get_train_dataloader()


class Doubled(pbcl.BundleLoss):
    def forward(self, logits, labels, weights):
        return 2 * super().forward(logits, labels, weights)


@pytest.mark.parametrize("loss", [Doubled(), lambda *batch: 2 * pbcl.BundleLoss()(*batch)])
def test_a_subclass_or_a_function_is_the_loss(tmp_path, loss):
    doubled = trained(tmp_path, 16, 2, loss).model.state_dict()
    assert_same(doubled, trained(tmp_path, learning_rate=0.01))


def test_a_format_or_a_transform_changes_nothing(tmp_path):
    def encode(rows):
        return {**TOKENIZER(rows["premise"], rows["hypothesis"]), "labels": rows["gold"]}

    plain = trained(tmp_path)
    formatted = data().with_format("torch", ["input_ids", "token_type_ids", "attention_mask"])
    for rows in (formatted, data().rename_column("label", "gold").with_transform(encode)):
        assert_same(trained(tmp_path, train_dataset=rows).model.state_dict(), plain)


def relabelled(numbers, names=None):
    rows = data().map(lambda row: {"label": numbers[row["label"]]})
    return rows.cast_column("label", ClassLabel(names=names)) if names else rows


def test_swapped_classes_are_refused_until_they_are_declared(tmp_path):
    names = ["Contradiction", "Entailment", "Neutral"]
    rows, plain = relabelled([1, 2, 0], names), trained(tmp_path)
    with pytest.raises(ValueError, match=re.escape(f"classes={names} to match them by name")):
        trainer(tmp_path, train_dataset=rows)
    declared = trained(tmp_path, train_dataset=rows, classes=names)
    assert_same(declared.model.state_dict(), plain)
    nll = [pbcl.score(output)["nll"] for output in (declared.predict(rows), plain.predict(data()))]
    assert nll[0] == pytest.approx(nll[1], abs=1e-4)
    misnamed = relabelled([0, 1, 2], names)
    believed = trained(tmp_path, train_dataset=misnamed, classes=CLASSES)
    assert_same(believed.model.state_dict(), plain)


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize("names", [["entailment", "not_entailment"], ["unsupported", "entailment"]])
def test_two_class_labels_train_the_sum_of_the_other_two_classes(tmp_path, names, is_declared):
    numbers = [0, 1, 1] if names[0] == "entailment" else [1, 0, 0]
    rows = relabelled(numbers, None if is_declared else names).select(range(25))
    texts, labels = (list(rows["premise"]), list(rows["hypothesis"])), torch.tensor(rows["label"])
    options = {"train_dataset": rows, "classes": names if is_declared else None, "max_steps": 1}
    one = trainer(tmp_path, **options)
    three = one.model(**TOKENIZER(*texts, padding=True, return_tensors="pt")).logits.softmax(1)
    two = torch.stack([three[:, 0], 1 - three[:, 0]], dim=1)[:, numbers[:2]].log()
    output = one.predict(rows)
    torch.testing.assert_close(torch.tensor(output.predictions).log_softmax(1), two.detach())
    assert output.metrics["test_nll"] == pytest.approx(-two[range(25), labels].mean().item(), 1e-4)
    pbcl.BundleLoss()(two, labels, pbcl.pair_weights(*texts, labels)).backward()
    expected = {name: p.detach() - 0.005 * p.grad for name, p in one.model.named_parameters()}
    assert_same(expected, trained(tmp_path, **options))


def test_unnamed_labels_of_two_classes_are_refused_on_a_model_of_three(tmp_path):
    with pytest.raises(ValueError, match="only the labels 0 and 1.*classes="):
        trained(tmp_path, train_dataset=relabelled([0, 1, 1]))
    with pytest.raises(ValueError, match="do not match the model's"):
        trainer(tmp_path, classes=["cat", "dog"])


def test_a_losss_parameters_are_trained_however_a_step_is_split_or_resumed(tmp_path):
    whole = trained(tmp_path, 32, 1, LearnedMargin(), save_strategy="steps", save_steps=4)
    resumed = trainer(tmp_path, 32, 1, LearnedMargin())
    resumed.train(resume_from_checkpoint=str(tmp_path / "checkpoint-4"))
    assert whole.bundle_loss.margin.item() < 0.45
    for other in (resumed, trained(tmp_path, 8, 4, LearnedMargin())):
        assert other.bundle_loss.margin.item() == pytest.approx(
            whole.bundle_loss.margin.item(), abs=1e-5
        )


@pytest.mark.parametrize(("name", "greater_is_better"), [("ece_loss", None), ("ece", False)])
def test_compute_metrics_picks_the_best_checkpoint(tmp_path, name, greater_is_better):
    each_step = {"eval_strategy": "steps", "save_strategy": "steps"}
    each_step |= {"eval_steps": 2, "save_steps": 2}
    best = {"metric_for_best_model": name, "greater_is_better": greater_is_better}
    one = trainer(tmp_path, load_best_model_at_end=True, **each_step, **best)
    one.train()
    logged = [entry["eval_ece"] for entry in one.state.log_history if "eval_ece" in entry]
    output = one.predict(data())
    assert len(set(logged)) == 3 and pbcl.score(output)["ece"] == pytest.approx(min(logged))
    assert {"test_accuracy", "test_nll", "test_overconfidence"} <= output.metrics.keys()


@pytest.mark.parametrize(("rows", "accumulation"), [(64, 1), (16, 4)])
def test_a_loss_that_asks_for_overlaps_gets_them_unscaled(tmp_path, rows, accumulation):
    def adaptive(logits, labels, weights, overlaps):
        return pbcl.BundleLoss()(logits, labels, weights, margin=2 * overlaps)

    pairs, model = data().select(range(25)), trainer(tmp_path).model
    texts, labels = (list(pairs["premise"]), list(pairs["hypothesis"])), list(pairs["label"])
    logits = model(**TOKENIZER(*texts, padding=True, return_tensors="pt")).logits
    overlaps = torch.tensor([[pbcl.overlap(a, b) for b in texts[1]] for a in texts[1]])
    adaptive(
        logits, torch.tensor(labels), pbcl.pair_weights(*texts, labels) / 2, overlaps
    ).backward()
    expected = {name: p.detach() - 0.005 * p.grad for name, p in model.named_parameters()}
    options = {"train_dataset": pairs, "max_steps": 1}
    assert_same(expected, trained(tmp_path, rows, accumulation, adaptive, **options))
