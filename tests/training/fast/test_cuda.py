"""Capture, streams and float16 on a real GPU."""

from itertools import islice

import pytest
import torch

import pbcl
from pbcl.study.arms import ARMS
from pbcl.training import fast, loop, models
from pbcl.training.batches import Batches, Stage
from pbcl.training.network import WholeModel
from pbcl.training.recipe import Recipe
from pbcl.training.tokens import tokenize
from tests.helpers import both_texts, small_model
from tests.training.steps import trained

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
DEVICE = torch.device("cuda", 0)
STAGE = Stage("test", ARMS["contrastive-2-epochs"], Recipe(learning_rate=1e-3), 0)


def fresh(dropout=0.0):
    tokenizer, pairs = models.load_tokenizer("tiny"), pbcl.load_pairs("sample-train")
    torch.manual_seed(0)
    rates = {"hidden_dropout_prob": dropout, "attention_probs_dropout_prob": dropout}
    model = small_model("electra", len(tokenizer), **rates).to(DEVICE)
    return WholeModel(model, tokenize(tokenizer, both_texts(pairs), 128)), pairs


def margins(folder, capture, dropout=0.0):
    log = trained(*fresh(dropout), STAGE, folder, torch.float32, capture)
    assert log.attrs["captured"] == capture
    return log["margin"].tolist()


def test_captured_and_eager_runs_agree_also_side_by_side(tmp_path, capsys):
    logs = []

    def job(capture):
        log = yield from loop.train(*fresh(), STAGE, tmp_path, torch.float32, capture)
        logs.append(log["margin"].tolist())

    fast.run_jobs([job(capture) for capture in (False, True, True)], 3, DEVICE)
    assert "runs eagerly" not in capsys.readouterr().err
    assert logs[1] == pytest.approx(logs[0], rel=0.01)
    assert logs[2] == pytest.approx(logs[0], rel=0.01)


@pytest.mark.parametrize("capture", [False, True])
def test_a_resumed_run_draws_the_dropout_of_an_unbroken_one(tmp_path, capture):
    steps = loop.train(*fresh(0.1), STAGE, tmp_path / "broken", torch.float32, capture)
    list(islice(steps, 15))
    steps.close()
    resumed, whole = (margins(tmp_path / name, capture, 0.1) for name in ("broken", "whole"))
    assert resumed == pytest.approx(whole, rel=0.01)
    assert whole != pytest.approx(margins(tmp_path / "still", capture), rel=0.01)


def test_float16_loses_no_step_to_an_overflow():
    norms = []
    for precision in (torch.float32, torch.float16):
        network, pairs = fresh()
        step = loop.Step(network, pbcl.BundleLoss(), precision=precision)
        norms.append(step(Batches(pairs, STAGE, network.classes, 1e3, DEVICE)[0], 1e-3)[4].item())
        assert {state["step"].item() for state in step.optimizer.state.values()} == {1}
    assert norms[1] == pytest.approx(norms[0], rel=0.02)


@pytest.mark.parametrize("options", [{"capture": True}, {"jobs": 2}, {"frozen": True}])
def test_a_whole_run_learns_what_it_does_on_the_cpu(tmp_path, smoke, options):
    run = pbcl.run("smoke", tmp_path, seeds=[0, 1], device="cuda", **options)
    ours, theirs = (one.table("training", arms="baseline")["loss"].mean() for one in (run, smoke))
    assert ours == pytest.approx(theirs, rel=0.05)
    assert set(run.table("metrics")["arm"]) >= set(smoke.arms)
