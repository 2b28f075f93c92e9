import numpy as np
import pytest
import torch
from torch.nn import functional

import pbcl
from pbcl.training import fast, models
from pbcl.training.fast import kernels
from pbcl.training.fast.graphs import CapturedStep
from tests.helpers import small_model
from tests.training.steps import (
    CPU,
    TOKENIZER,
    losses,
    model_of,
)


def captured(step):
    return CapturedStep(step, 32)


def never_captured(step):
    update = captured(step)
    update.failed = True
    return update


@pytest.mark.parametrize("kind", ["bert", "electra", "roberta"])
def test_the_fixed_shape_step_equals_the_eager_one(kind):
    fixed = losses(model_of(kind), never_captured)
    torch.testing.assert_close(fixed, losses(model_of(kind)), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("bias", [True, False])
def test_the_other_matrix_product_has_torchs_values_and_gradients(bias):
    if not kernels.USE_ONEDNN:
        pytest.skip("needs AVX-512")
    layer, rows = torch.nn.Linear(300, 256, bias), torch.randn(3, 7, 300, requires_grad=True)
    with kernels.CheapKernels():
        ours = layer(rows)
    assert ours.grad_fn.name() == "LinearBackward"
    results = [
        (result, *torch.autograd.grad(result.sin().sum(), [rows, *layer.parameters()]))
        for result in (ours, layer(rows))
    ]
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_a_failed_capture_is_said_once_and_training_goes_on(monkeypatch, capsys):
    def capture(self, inputs):
        raise RuntimeError("not capturable")

    monkeypatch.setattr(CapturedStep, "capture", capture)
    fallen_back = losses(model_of("electra"), captured)
    assert torch.equal(fallen_back, losses(model_of("electra"), never_captured))
    assert capsys.readouterr().err.count("runs eagerly") == 1


def test_jobs_take_turns_and_a_failure_stops_the_others():
    order = []

    def job(name, steps):
        try:
            for _ in range(steps):
                yield order.append(name)
        except GeneratorExit:
            order.append(f" {name} closed")
            raise
        if name == "x":
            raise ValueError(name)

    fast.run_jobs([job("a", 1), job("b", 4), job("c", 2)], 2, CPU)
    assert "".join(order) == "abbcbcb"
    order.clear()
    with pytest.raises(ValueError, match="x"):
        fast.run_jobs([job("x", 1), job("y", 9), job("z", 1)], 2, CPU)
    assert "".join(order) == "xy y closed"


def test_cheap_dropout_has_the_right_rate_scale_and_no_pattern():
    torch.manual_seed(0)
    with kernels.CheapKernels():
        kept = torch.nn.Dropout(0.1)(torch.ones(250_001, 4))
        assert torch.equal(torch.nn.Dropout(0.1).eval()(kept), kept)
    assert (kept == 0).float().mean(dim=0).tolist() == pytest.approx([0.1] * 4, abs=0.003)
    assert kept.max().item() == pytest.approx(1 / 0.9, abs=1e-4)
    assert (torch.corrcoef(kept.T) - torch.eye(4)).abs().max() < 0.01


def test_cheap_attention_equals_torchs():
    query, key, value = torch.randn(3, 2, 3, 7, 4, generator=torch.Generator().manual_seed(0))
    mask = torch.ones(7, 7, dtype=torch.bool).tril()
    expected = functional.scaled_dot_product_attention(query, key, value, mask, scale=0.3)
    torch.testing.assert_close(kernels.attention(query, key, value, mask, 0.0, 0.3), expected)


def test_training_on_the_cpu_draws_no_slow_masks():
    with torch.profiler.profile() as profile:
        losses(model_of("bert").train())
    called = {event.key for event in profile.key_averages()}
    assert "aten::random_" in called and "aten::bernoulli_" not in called


def test_a_run_on_the_plain_path_gives_the_fast_ones_logits(tmp_path):
    still = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    models.save_classifier(small_model("bert", len(TOKENIZER), **still), TOKENIZER, tmp_path / "m")
    options = {"baseline": tmp_path / "m", "rows": 120, "learning_rate": 1e-3}
    runs = [pbcl.run("smoke", tmp_path / f"{one}", fast=one, **options) for one in (True, False)]
    quick, plain = (run.predictions("contrastive").logits for run in runs)
    assert 0 < np.abs(quick - plain).max() < 1e-3
    assert np.abs(plain - runs[1].predictions("baseline").logits).max() > 0.05


@pytest.mark.parametrize(
    ("kind", "can"), [("electra", True), ("deberta-v2", False), ("distilbert", False)]
)
def test_only_models_that_a_graph_can_record_are_captured(capsys, kind, can):
    assert fast.can_capture(model_of(kind), torch.device("cuda"), torch.bfloat16, jobs=1) == can
    assert ("this run is eager" in capsys.readouterr().err) != can


@pytest.mark.parametrize("works", [True, False])
def test_the_manifest_says_whether_graphs_were_in_use(tmp_path, monkeypatch, works):
    def capture(self, inputs):
        if not works:
            raise RuntimeError("not capturable")
        return lambda: self.step(inputs, self.rate)

    monkeypatch.setattr(fast, "can_capture", lambda *_: True)
    monkeypatch.setattr(CapturedStep, "capture", capture)
    run = pbcl.run("smoke", tmp_path, arms=["baseline"], rows=90, capture=True, device="cpu")
    assert run.manifest["stages"]["seed-0/baseline"]["hardware"]["capture"] is works


def test_replaying_on_fixed_inputs_equals_the_eager_step(monkeypatch):
    monkeypatch.setattr(CapturedStep, "capture", lambda self, b: lambda: self.step(b, self.rate))
    replayed = losses(model_of("bert"), captured)
    assert torch.equal(replayed, losses(model_of("bert"), never_captured))
