"""Merging and exporting, also of what an earlier release wrote."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import pbcl
from pbcl.study.arms import ARMS, arm_record
from pbcl.study.tables import TABLES
from tests.helpers import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:.*temperature ended at")  # the tiny model guesses


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    """The smoke run again, in three pieces."""
    return [
        pbcl.run("smoke", tmp_path_factory.mktemp("piece"), arms=arms, seeds=seeds, device="cpu")
        for arms, seeds in [(["control"], [1]), (["contrastive"], [0, 1]), (["control"], [0])]
    ]


def assert_same_tables(a, b):
    for name in TABLES:
        tables = [run.table(name).drop(columns="seconds", errors="ignore") for run in (a, b)]
        pd.testing.assert_frame_equal(*tables, check_dtype=False, atol=1e-6)


def test_seeds_and_arms_trained_apart_merge_into_the_one_run(tmp_path, smoke, pieces):
    merged = pbcl.merge_runs(pieces, tmp_path / "merged")
    assert_same_tables(merged, smoke)
    with pytest.raises(ValueError, match="weights of baseline"):
        pbcl.run("smoke", merged.path, arms=["focal"])


def test_an_export_is_gathered_piece_by_piece(tmp_path, smoke, pieces):
    study = pbcl.export_run(pieces[0], tmp_path / "0")
    for number in (1, 2):
        study = pbcl.merge_runs([study, pieces[number]], tmp_path / str(number))
    assert_same_tables(study, whole := pbcl.export_run(smoke, tmp_path / "whole"))
    assert np.array_equal(*(run.predictions("control", seed=1).logits for run in (study, whole)))


def test_new_arms_join_an_export_seed_by_seed(tmp_path, smoke):
    study = pbcl.export_run(smoke, tmp_path / "study")
    assert "no results of other-premises" in pbcl.verdict(study).iloc[-1]["finding"]
    for seed, words in [(0, "one seed cannot decide"), (1, "the gain we ask for")]:
        arms = {
            "contrastive-double": pbcl.Arm(alpha=2 / 3),
            "other-premises": ARMS["other-premises"],
        }
        run = pbcl.run("smoke", tmp_path / f"run-{seed}", arms=arms, seeds=[seed], device="cpu")
        piece = pbcl.export_run(run, tmp_path / f"piece-{seed}", logits="all")
        (piece.path / "manifest.json").write_text(json.dumps(as_format_3(piece.manifest)))
        study = pbcl.merge_runs([study, piece.path], tmp_path / f"study-{seed}")
        assert words in pbcl.verdict(study).iloc[-1]["finding"]
    assert study.manifest["arms"]["contrastive-double"] == arm_record(ARMS["contrastive-double"])
    stored = study.table("differences", "test", "contrastive-double")
    assert set(stored["against"]) == {"control", "control+T", "contrastive"}
    assert set(stored["seeds"]) == {2}


def as_format_3(manifest):
    arms = {name: arm | {"fingerprint": "0" * 16} for name, arm in manifest["arms"].items()}
    arms = {name: {k: v for k, v in arm.items() if k != "version"} for name, arm in arms.items()}
    rest = {key: value for key, value in manifest.items() if key != "training_version"}
    return rest | {"format": 3, "code": "f680225a17db173f", "arms": arms}


def test_an_interval_whose_logits_are_gone_is_left_out_with_a_word(tmp_path, pieces, capsys):
    thin = pbcl.export_run(pieces[1], tmp_path / "thin", logits=["baseline"])
    with pytest.raises(ValueError, match="no logits for contrastive"):
        thin.predictions("contrastive")
    merged = pbcl.merge_runs([thin, pieces[0]], tmp_path / "merged")
    assert "intervals on test, validation are left out" in capsys.readouterr().err
    compared = merged.table("differences", "test", ["contrastive"])
    assert set(compared["against"]) == {"baseline"}


def test_what_does_not_belong_together_is_refused(tmp_path, smoke, pieces):
    other_baseline = shutil.copytree(pieces[0].path, tmp_path / "gpu")
    shutil.copy(smoke.path / "seed-0/baseline/test.parquet", other_baseline / "seed-1/baseline")
    other_arm = pbcl.run(
        "smoke", tmp_path / "arm", seeds=[7], arms={"control": pbcl.Arm(alpha=0.1)}
    )
    other_rows = pbcl.run("smoke", tmp_path / "rows", seeds=[7], rows=30, arms=["baseline"])
    for runs, message in [
        ([smoke, pieces[0]], "both hold seed 1 of control"),
        ([pieces[1], other_baseline], "not from the same baseline"),
        ([smoke, other_arm], "alpha of control"),
        ([smoke, other_rows], "train data differs"),
    ]:
        with pytest.raises(ValueError, match=message):
            pbcl.merge_runs(runs, tmp_path / "merged")
        assert not (tmp_path / "merged").exists()


def test_an_interrupted_export_leaves_the_earlier_one(tmp_path, smoke, pieces, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    pbcl.export_run(pieces[0], tmp_path / "export")
    before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    monkeypatch.setattr(np, "savez_compressed", interrupt)
    with pytest.raises(KeyboardInterrupt):
        pbcl.export_run(smoke, tmp_path / "export")
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == before


def test_a_given_baseline_is_exported_once(tmp_path, smoke):
    options = {"baseline": smoke.model_path("baseline"), "arms": ["focal"], "seeds": [0, 1]}
    run = pbcl.run("smoke", tmp_path / "run", **options)
    export = pbcl.export_run(run, tmp_path / "export", logits="all")
    with np.load(export.path / "logits.npz") as stored:
        assert len(stored) == 2 * 3
    assert np.array_equal(*(export.predictions("baseline", seed=s).logits for s in (0, 1)))
    assert str(smoke.path) not in (export.path / "manifest.json").read_text()


def test_a_folder_of_format_1_opens_whole():
    run = pbcl.load_run(ROOT / "tests/study/format-1")
    assert (run.arms, run.seeds) == (["baseline", "control", "contrastive"], [0])
    nll = pbcl.score(run.predictions("contrastive", "test"))["nll"]
    assert nll == pytest.approx(1.118708, abs=1e-6)
    assert len(run.table("training")) == 10 and "Table 7" in pbcl.report(run)


def test_a_folder_of_format_1_takes_new_arms_but_no_changed_one(tmp_path):
    folder = shutil.copytree(ROOT / "tests/study/format-1", tmp_path / "old")
    options = {"rows": 60, "evaluation_rows": 9}
    arms = {"control": pbcl.Arm(alpha=0), "mine": pbcl.Arm(clip=None)}
    run = pbcl.run("smoke", folder, arms=arms, seeds=[1], **options)
    assert (run.arms[-1], run.seeds, run.manifest["format"]) == ("mine", [0, 1], 4)
    assert run.compare("control", "contrastive").loc["nll", "b"] == pytest.approx(
        1.118708, abs=1e-6
    )
    for arm in (pbcl.Arm(clip=None), pbcl.Arm(loss=lambda z, y, w: z.sum())):
        with pytest.raises(ValueError, match="of contrastive is"):
            pbcl.run("smoke", folder, arms={"contrastive": arm}, **options)


def test_an_export_of_format_1_opens_whole_and_takes_new_arms(tmp_path):
    old = pbcl.load_run(ROOT / "tests/study/format-1-export")
    stored = old.table("metrics", "test", ["contrastive"])["nll"].item()
    assert pbcl.score(old.predictions("contrastive", "test"))["nll"] == pytest.approx(stored)
    assert "Table 7" in pbcl.report(old, tmp_path / "report")
    arms = {"mine": pbcl.Arm(margin=2)}
    new = pbcl.run("smoke", tmp_path / "new", rows=60, redraw=False, arms=arms, device="cpu")
    merged = pbcl.merge_runs([old, new], tmp_path / "merged")
    assert merged.arms == [*old.arms, "mine"]
    assert merged.table("metrics", "test", ["contrastive"])["nll"].item() == stored
    assert set(merged.table("differences", "test", ["mine"])["against"]) == {"control", "control+T"}
