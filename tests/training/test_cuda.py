"""Capture on a real GPU. Dropout is off, so that runs can be compared."""

import pytest
import torch

import pbcl
from pbcl.study.profiles import ARMS
from pbcl.training import loop, models
from pbcl.training.devices import take_turns
from pbcl.training.feeding import Feeder
from pbcl.training.graphs import CapturedStep
from pbcl.training.recipe import Recipe
from pbcl.training.step import Step
from pbcl.training.tokens import tokenize
from tests.helpers import small_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
DEVICE = torch.device("cuda", 0)
STAGE = loop.Stage("test", ARMS["contrastive-2-epochs"], Recipe(learning_rate=1e-3), 0, 1)


def fresh():
    tokenizer, pairs = models.load_tokenizer("tiny"), pbcl.load_pairs("sample-train")
    torch.manual_seed(0)
    still = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    model = small_model("electra", len(tokenizer), **still).to(DEVICE)
    return model, pairs, tokenize(tokenizer, pairs, 128, DEVICE)


def job(logs, folder, capture):
    log = yield from loop.train(*fresh(), STAGE, folder, capture)
    logs.append(log["margin"].tolist())


def test_captured_and_eager_runs_agree_also_side_by_side(tmp_path, capsys):
    logs = []
    take_turns([job(logs, tmp_path, capture) for capture in (False, True, True)], 3, DEVICE)
    assert "runs eagerly" not in capsys.readouterr().err
    assert logs[1] == pytest.approx(logs[0], rel=0.03)
    assert logs[2] == pytest.approx(logs[0], rel=0.03)


def test_resuming_under_capture(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    logs = []
    broken = job(logs, tmp_path / "broken", capture=True)
    for _ in range(15):
        next(broken)
    broken.close()
    take_turns([job(logs, tmp_path / name, True) for name in ("broken", "whole")], 1, DEVICE)
    assert logs[0] == pytest.approx(logs[1], rel=0.03)


@pytest.mark.parametrize("capture", [False, True])
def test_float16_trains_through_an_overflow(capture):
    model, pairs, tokens = fresh()
    step = Step(model, tokens, pbcl.BundleLoss(), torch.float16)
    step.scaler = torch.amp.GradScaler("cuda", init_scale=2.0**40, backoff_factor=2.0**-12)
    step.set_learning_rate(1e-3)
    update = CapturedStep(step) if capture else step
    batch = Feeder(step, pairs, 32, fixed_shapes=True)(range(30))
    margins = [update(batch)[1].item() for _ in range(20)]
    assert margins[2] == pytest.approx(margins[0], rel=1e-3)
    assert margins[-1] < 0.9 * margins[0]
    assert not (capture and update.failed)
