"""When the version of the training must rise, and what a manifest of format 3 becomes."""

import json
import shutil

import numpy as np
import pytest
from torch.nn.functional import cross_entropy

import pbcl
from pbcl.study.manifest import TRAINING_VERSION
from tests.helpers import ROOT

# The smoke run's first two test rows with seed 0. Version 1's are from release ff3b3ca.
SMOKE_LOGITS = {
    1: {
        "baseline": [[0.14917, -0.0118, 0.12748], [0.10852, -0.09234, 0.15917]],
        "control": [[0.14431, 0.07562, 0.12543], [0.14496, 0.05997, 0.19272]],
        "contrastive": [[0.23684, 0.01561, -0.08189], [0.16914, -0.12703, -0.02715]],
    },
}
ADVICE = (
    "Training gives other logits than this version did. If that is meant, raise TRAINING_VERSION "
    "in pbcl/study/manifest.py and add the new logits above, so that old results are not mixed in."
)
STORED_HASH = "aa2612c5113f10eb"


@pytest.mark.parametrize("arm", ["baseline", "control", "contrastive"])
def test_the_training_is_that_of_its_version(smoke, arm):
    logits = smoke.predictions(arm, "test", 0).logits[:2]
    expected = SMOKE_LOGITS[TRAINING_VERSION][arm]
    np.testing.assert_allclose(logits, expected, atol=1e-4, err_msg=ADVICE)


@pytest.fixture
def old(tmp_path):
    """What ff3b3ca stored for seed 0 of the arm `mine`, whose loss was `plain`."""
    return shutil.copytree(ROOT / "tests/study/format-3", tmp_path / "old")


def plain(logits, labels, weights):
    return cross_entropy(logits, labels)


def test_an_own_loss_of_format_3_takes_a_seed_under_the_version_that_it_was_given(old):
    before = (old / "seed-0/mine/test.parquet").read_bytes()
    assert pbcl.load_run(old).manifest["arms"]["mine"]["version"] == STORED_HASH
    arms = {"mine": pbcl.Arm(loss=plain, version=STORED_HASH)}
    run = pbcl.run(out=old, arms=arms, seeds=[0, 1], device="cpu")
    assert run.table("metrics", "validation", "mine")["seed"].tolist() == [0, 1]
    assert (old / "seed-0/mine/test.parquet").read_bytes() == before
    assert json.loads((old / "manifest.json").read_text())["format"] == 4


def test_own_losses_of_format_3_merge_if_that_release_took_them_for_the_same(old, tmp_path):
    other = shutil.copytree(old, tmp_path / "other")
    (other / "seed-0").rename(other / "seed-1")
    text = (old / "manifest.json").read_text()
    text = text.replace("seed-0", "seed-1").replace('"seed": 0', '"seed": 1')
    (other / "manifest.json").write_text(text.replace(STORED_HASH, "0" * 16))
    with pytest.raises(ValueError, match="mine does not have one and the same `version`"):
        pbcl.merge_runs([old, other], tmp_path / "merged")
    (other / "manifest.json").write_text(text)
    assert pbcl.merge_runs([old, other], tmp_path / "merged").seeds == [0, 1]
