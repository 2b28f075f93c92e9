"""What a folder keeps, replaces, shows and refuses when it is used again."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from torch.nn.functional import cross_entropy

import pbcl
from pbcl.study.manifest import TRAINING_VERSION
from pbcl.study.store import locked
from tests.helpers import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:.*temperature ended at")  # the tiny model guesses


@pytest.fixture
def run(smoke, tmp_path, monkeypatch):
    monkeypatch.setenv("PBCL_RUNS", str(tmp_path / "runs"))
    usual = {"baseline": smoke.model_path("baseline"), "frozen": True, "rows": 30}
    usual |= {"evaluation_rows": 9, "device": "cpu"}
    return lambda arms, **options: pbcl.run("smoke", arms=arms, **usual | options)


def smoothed(amount, version=None):
    return pbcl.Arm(
        loss=lambda z, y, _: cross_entropy(z, y, label_smoothing=amount), version=version
    )


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def earlier_try(folder):
    whole = pbcl.load_run(folder)
    (name,) = [arm for arm in whole.arms if arm.startswith("mine (")]
    return whole, name


@pytest.mark.parametrize(
    ("first", "second", "is_named"),
    [
        (pbcl.Arm(alpha=0.1), pbcl.Arm(alpha=0.9), False),
        (smoothed(0.0), smoothed(0.9), False),
        (smoothed(0.0), smoothed(0.9), True),
        (smoothed(0.0, "1"), smoothed(0.9, "2"), True),
        (smoothed(0.0), smoothed(0.9, "1"), True),
    ],
)
def test_an_arm_that_is_trained_anew_neither_loses_nor_joins_its_earlier_results(
    run, tmp_path, first, second, is_named
):
    out = tmp_path / "out" if is_named else None
    old = run({"mine": first}, seeds=[0, 1], out=out)
    files = contents(old.path / "seed-0/mine") | contents(old.path / "seed-1/mine")
    new = run({"mine": second}, seeds=[0], out=out)
    assert new.arms == ["baseline", "mine"] and new.path == old.path
    assert new.table("metrics", "validation", "mine")["seed"].tolist() == [0]
    assert not np.allclose(new.predictions("mine").logits, old.predictions("mine").logits)
    assert contents(new.path).items() >= files.items()
    whole, name = earlier_try(new.path)
    for opened in (whole, pbcl.merge_runs([whole], tmp_path / "merged")):
        for seed in (0, 1):
            kept = opened.predictions(name, seed=seed).logits
            np.testing.assert_array_equal(kept, old.predictions("mine", seed=seed).logits)
        assert np.array_equal(opened.predictions("mine").logits, new.predictions("mine").logits)


def test_a_try_that_fails_loses_nothing(run):
    old = run({"mine": pbcl.Arm(rows=lambda pairs: pairs)})
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            run({"mine": pbcl.Arm(loss=lambda z, y, w: 1 / 0)})
    whole, name = earlier_try(old.path)
    assert np.array_equal(whole.predictions(name).logits, old.predictions("mine").logits)


def test_seeds_of_code_without_a_version_are_not_merged(run, tmp_path):
    def parts(version):
        arms = {"mine": smoothed(0.1, version)}
        return [run(arms, seeds=[seed], out=tmp_path / str(seed)).path for seed in (0, 1)]

    with pytest.raises(ValueError, match="mine does not have one and the same `version`"):
        pbcl.merge_runs(parts(None), tmp_path / "merged")
    merged = pbcl.merge_runs(parts("1"), tmp_path / "merged")
    assert merged.table("metrics", "validation", "mine")["seed"].tolist() == [0, 1]


def test_a_default_folder_shows_no_arm_or_set_of_another_program(run):
    theirs = {"control": pbcl.Arm(alpha=0), "theirs": pbcl.Arm(margin=2)}
    theirs["contrastive"] = pbcl.Arm(alpha=0.2)
    run(theirs, evaluate={"other": pbcl.load_pairs("sample-test").tail(9)}, seeds=[1])
    mine = run({"mine": pbcl.Arm(alpha=0.3)}, seeds=[1])
    assert (mine.arms, mine.splits) == (["baseline", "control", "mine"], ["validation", "test"])
    assert "theirs" not in pbcl.report(mine) and "theirs" in pbcl.load_run(mine.path).arms


def test_the_lock_holds_whatever_the_temporary_folder(tmp_path):
    program = (
        "import sys, pathlib, pbcl.study.store as s\nwith s.locked(pathlib.Path(sys.argv[1])): 0"
    )
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with locked(tmp_path / "run"):
        line = [sys.executable, "-c", program, tmp_path / "run"]
        done = subprocess.run(line, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert "Another process is training" in done.stderr


def test_the_drafts_of_a_killed_run_go_with_the_next(run, tmp_path):
    folder = run(["control"], out=tmp_path / "out").path
    (folder / "seed-0/control/.partial-0123abcd-model/inner").mkdir(parents=True)
    (folder / ".partial-0123abcd-manifest.json").touch()
    run(["control"], out=folder)
    assert not list(folder.rglob(".partial*"))


def test_a_release_that_trains_otherwise_neither_reuses_nor_joins_results(
    run, monkeypatch, tmp_path
):
    old = run(["control"])
    monkeypatch.setattr("pbcl.study.experiment.TRAINING_VERSION", TRAINING_VERSION + 1)
    new = run(["control"], seeds=[1])
    assert new.path != old.path and new.seeds == [1]
    with pytest.raises(ValueError, match="version of pbcl's training is"):
        run(["control"], out=old.path, seeds=[2])
    with pytest.raises(ValueError, match="version of pbcl's training is"):
        pbcl.merge_runs([old, new], tmp_path / "merged")
    assert pbcl.load_run(old.path).seeds == [0]


def test_the_manuals_merge_of_other_arms_seeds_and_sets(run, tmp_path):
    parts = [
        run(["control", "contrastive"], out=tmp_path / "a"),
        run(["batch-8"], out=tmp_path / "b", evaluate=["test"]),
        run(["control", "contrastive"], out=tmp_path / "c", evaluate=["test"], seeds=[1]),
    ]
    merged = pbcl.merge_runs(parts, tmp_path / "merged")
    assert merged.compare("control", "contrastive").attrs["seeds"] == [0, 1]
    assert merged.compare("control", "batch-8").attrs["seeds"] == [0]


def test_a_stored_run_goes_on_with_its_own_sample_and_sizes(tmp_path):
    folder = shutil.copytree(ROOT / "tests/study/format-1", tmp_path / "old")
    run = pbcl.run(out=folder, arms=["baseline"], seeds=[1], device="cpu")
    assert not run.manifest["settings"]["redraw"] and "share their training rows" in run.notes[0]
    assert run.manifest["stages"]["seed-1/baseline"]["rows"] == 60
    assert len(run.predictions("baseline", seed=1)) == 9
    with pytest.raises(ValueError, match="redraw is False there and True here"):
        pbcl.run(out=folder, redraw=True)


def test_two_class_scores_of_an_earlier_release_are_not_compared_with_todays(run, tmp_path):
    pairs = pbcl.load_pairs("sample-test").head(9)
    pairs["label"] = pairs["label"].where(pairs["label"] == "entailment", "not_entailment")
    options = {"out": tmp_path / "out", "evaluate": {"mine": pairs}}
    today = run(["control"], **options).predictions("baseline", "mine")
    by_highest = np.column_stack([today.three_way[:, 0], today.three_way[:, 1:].max(axis=1)])
    texts = {"premises": today.premises, "hypotheses": today.hypotheses}
    earlier = pbcl.Predictions(by_highest, today.labels, today.classes, **texts)
    pbcl.save_predictions(earlier, tmp_path / "out/seed-0/baseline/mine.parquet")
    with pytest.raises(ValueError, match="Delete every mine.parquet there, and run again"):
        run(["control"], **options).compare("baseline", "control", "mine")
    for file in tmp_path.glob("out/seed-*/*/mine.parquet"):
        file.unlink()
    again = run(["control"], **options).predictions("baseline", "mine")
    np.testing.assert_array_equal(again.logits, today.logits)
