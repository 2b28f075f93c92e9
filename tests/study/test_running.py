import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import pbcl
from pbcl.study import naming
from pbcl.study.folder import RunFolder
from pbcl.study.profiles import ARMS
from pbcl.training import loop

KILLED_WHILE_SAVING = """
import os, sys, torch, pbcl
from pbcl.training import loop
loop.CHECKPOINT_SECONDS, save = 0, torch.save
def dying(state, file):
    if state["log"][-1]["step"] == 20:
        file.write(b"torn"); file.flush(); os._exit(9)
    save(state, file)
torch.save = dying
pbcl.run("smoke", sys.argv[1], device="cpu")
"""


def assert_same_logits(a, b, seeds=(0,)):
    for arm in ("baseline", "control", "contrastive"):
        for seed in seeds:
            assert np.array_equal(*(run.predictions(arm, "test", seed).logits for run in (a, b)))


def test_a_killed_run_ends_as_an_unbroken_one(tmp_path, smoke, capsys):
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, tmp_path]).returncode == 9
    newest = max((tmp_path / "seed-0/baseline/checkpoints").glob("step-*.pt"))
    newest.write_bytes(newest.read_bytes()[:-100])
    resumed = pbcl.run("smoke", tmp_path, device="cpu")
    assert "after step 18" in capsys.readouterr().err
    assert_same_logits(resumed, smoke)
    assert resumed.table("training", arms=["baseline"])["step"].tolist() == list(range(1, 43))
    assert not list(tmp_path.rglob("checkpoints"))


def test_sharing_a_device_changes_nothing(tmp_path, smoke):
    shared = pbcl.run("smoke", tmp_path, seeds=[0, 1], jobs=3, device="cpu")
    assert_same_logits(shared, smoke, seeds=(0, 1))
    assert not np.array_equal(*(shared.predictions("control", seed=seed).logits for seed in (0, 1)))


def test_finished_work_is_reused(smoke, monkeypatch):
    monkeypatch.setattr(loop.Step, "__call__", lambda *_: pytest.fail("trained again"))
    assert pbcl.run("smoke", smoke.path).seeds == [0, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"batch_size": 16}, "batch_size is 32 there and 16 here"),
        ({"rows": 30}, "train data differs"),
    ],
)
def test_other_settings_are_refused_by_name(smoke, change, message):
    before = (smoke.path / "manifest.json").read_bytes()
    with pytest.raises(ValueError, match=message):
        pbcl.run("smoke", smoke.path, **change)
    assert (smoke.path / "manifest.json").read_bytes() == before


def test_every_arm_trains_and_differs(tmp_path):
    train = pbcl.load_pairs("sample-train").head(90)
    run = pbcl.run("smoke", tmp_path, train=train, arms=list(ARMS), evaluation_rows=9)
    logits = {arm: run.predictions(arm).logits.tobytes() for arm in ARMS}
    assert len(set(logits.values())) == len(ARMS)

    # The tokenizer drops a zero-width space, and the reader refuses an empty premise.
    blind = pbcl.load_pairs("sample-validation").assign(premise="\u200b")
    rows = blind[blind["hypothesis"].isin(run.predictions("control").hypotheses)]
    model = pbcl.predict(run.model_path("hypothesis-only"), rows)
    np.testing.assert_allclose(run.predictions("hypothesis-only").logits, model.logits, atol=1e-5)


def test_quick_says_what_stood_in(tmp_path, monkeypatch):
    monkeypatch.setenv("PBCL_RUNS", str(tmp_path))
    run = pbcl.run("quick", arms=["baseline"], rows=30)
    assert run.path.name.startswith("quick_tiny_sample-train_")
    assert [("stands in" in note, "anli-r1" in note) for note in run.notes] == [
        (True, False),
        (True, False),
        (False, True),
    ]


@pytest.mark.parametrize(
    ("profile", "options", "message"),
    [
        ("paper", {}, "--model"),
        ("colab", {"model": "tiny"}, "PBCL_DATA"),
        ("quick", {"model": "no/such-model"}, "no/such-model"),
        ("quick", {"train": "snli-train"}, "PBCL_DATA"),
        ("smoke", {"arms": ["contrastiv"]}, "no arm"),
        ("smoke", {"rows": 0}, "--rows"),
        ("smoke", {"seeds": 3}, "list of seeds"),
        ("smoke", {"device": "gpu"}, "device 'gpu'"),
    ],
)
def test_refusals_leave_no_folder(tmp_path, profile, options, message):
    with pytest.raises(ValueError, match=message):
        pbcl.run(profile, tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_a_strict_run_takes_no_stand_in(tmp_path, monkeypatch):
    monkeypatch.setenv("PBCL_STRICT", "1")
    with pytest.raises(ValueError, match="--model"):
        pbcl.run("quick", tmp_path)


def test_other_folders_are_left_alone(tmp_path, smoke):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(ValueError, match="holds something else"):
        pbcl.run("smoke", tmp_path)
    with RunFolder(smoke.path).locked(), pytest.raises(ValueError, match="Another process"):
        pbcl.run("smoke", smoke.path)


def test_a_newer_format_is_refused(tmp_path, smoke):
    (tmp_path / "manifest.json").write_text(json.dumps(smoke.manifest | {"format": 99}))
    with pytest.raises(ValueError, match="Upgrade pbcl"):
        pbcl.load_run(tmp_path)


def test_a_leak_between_splits_warns(tmp_path):
    with pytest.warns(UserWarning, match="100% of the test rows"):
        pbcl.run("smoke", tmp_path, train="sample-test", arms=["baseline"])


def test_an_edit_to_the_loss_means_a_new_run_but_a_comment_does_not(tmp_path):
    fingerprints = []
    for number, (old, new) in enumerate([("", ""), ("Eq. 2", "Equation 2"), (".relu()", ".abs()")]):
        package = shutil.copytree(naming.PACKAGE, tmp_path / str(number))
        (package / "loss.py").write_text((package / "loss.py").read_text().replace(old, new))
        fingerprints.append(naming.code_fingerprint(package))
    assert fingerprints[0] == fingerprints[1] != fingerprints[2]
