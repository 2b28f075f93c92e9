"""A study on the user's own pairs."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import pbcl

pytestmark = pytest.mark.filterwarnings("ignore:.*temperature ended at")  # the tiny model guesses


def test_a_command_trains_on_two_classes_in_the_users_own_words(smoke, tmp_path, command):
    line = ["run", "--profile", "smoke", "--baseline", smoke.model_path("baseline"), "--frozen"]
    for split in ("train", "validation", "test"):
        pairs = pbcl.load_pairs(f"sample-{split}").head(60)
        rows = {"source": pairs["premise"], "answer": pairs["hypothesis"]}
        rows["backed"] = np.where(pairs["label"] == "entailment", "yes", "no")
        pd.DataFrame(rows).to_csv(tmp_path / f"{split}.csv", index=False)
        line += [f"--{split}", tmp_path / f"{split}.csv"]
    line += ["--columns", "premise=source", "hypothesis=answer", "label=backed", "--seeds", 0, 1]
    line += ["--labels", "yes=entailment", "no=not_entailment", "--max-length", 12]
    status, _, err = command(*line, "--out", tmp_path / "run")
    assert status == 0 and "rows over 12 tokens" in err and "--max-length" in err

    run = pbcl.load_run(tmp_path / "run")
    rows = run.predictions("contrastive", "test")
    assert rows.classes == ("entailment", "non-entailment")
    live = pbcl.predict(run.model_path("contrastive"), pairs)
    np.testing.assert_allclose(rows.three_way, live.logits, atol=1e-5)
    np.testing.assert_allclose(rows.probabilities[:, 0], softmax(live.logits, 1)[:, 0], atol=1e-5)

    status, out, _ = command("report", run.path)
    assert status == 0 and "its change against control, on test" in out
    assert "paper" not in out and "Table" not in out
    assert "verdict" not in json.loads(command("report", run.path, "--json")[1])
    assert len(pbcl.export_run(run, tmp_path / "export").table("metrics", "test")) == 12


def test_a_three_class_set_is_scored_in_the_two_classes_that_were_trained(tmp_path):
    train = pbcl.load_pairs("sample-train").head(30)
    labels = {"neutral": "not_entailment", "contradiction": "not_entailment"}
    run = pbcl.run("smoke", tmp_path, train=train, labels=labels, arms=["baseline"])
    assert np.bincount(run.predictions("baseline").labels).tolist() == [30, 60]


def with_test_rows(pairs):
    leaked = pbcl.load_pairs("sample-test").head(1)
    return pd.concat([pairs, leaked.assign(premise=leaked["premise"].str.replace(" ", "  "))])


def weighted(pairs):
    return pairs.assign(sample_weight=np.arange(len(pairs)) + 1.0)


@pytest.mark.parametrize(
    ("change", "message"), [(with_test_rows, "3 of the 90 test rows"), (weighted, "row weights")]
)
def test_leaks_and_weights_are_refused_from_a_file_or_a_function(tmp_path, change, message):
    train = change(pbcl.load_pairs("sample-train"))
    for options in ({"train": train}, {"arms": {"mine": pbcl.Arm(rows=change)}}):
        with pytest.raises(ValueError, match=message):
            pbcl.run("smoke", tmp_path / "run", **options)
        assert not list(tmp_path.glob("run/seed-*"))


@pytest.fixture
def named_sets_that_share_a_premise(tmp_path, monkeypatch):
    for split in ("train", "validation", "test"):
        pairs = pbcl.load_pairs(f"sample-{split}").head(30)
        pairs.loc[:2, "premise"] = "A caption that two photographs got."
        pairs.to_json(tmp_path / f"snli-{split}.jsonl.gz", orient="records", lines=True)
    monkeypatch.setenv("PBCL_DATA", str(tmp_path))


def test_named_sets_are_not_refused_as_a_leak(named_sets_that_share_a_premise, tmp_path):
    arms = {"fewer": pbcl.Arm(rows=lambda pairs: pairs.head(24))}
    options = {"model": "tiny", "evaluate": ["test"], "evaluation_rows": 30, "arms": arms}
    assert pbcl.run("paper", tmp_path / "run", **options).arms == ["baseline", "fewer"]
    with pytest.raises(ValueError, match="30 of the 30 test rows"):
        pbcl.run("paper", tmp_path / "other", train="snli-test", **options)


def test_a_copy_of_snli_train_is_not_refused_whatever_the_sample(real_data, tmp_path, monkeypatch):
    monkeypatch.setattr("pbcl.study.stages.StageRunner.complete", lambda *_: None)
    train = pbcl.load_pairs("snli-train")
    contrast = pbcl.load_pairs("cad-snli-test")
    assert contrast["premise"].isin(train["premise"]).any()
    options = {"model": "tiny", "evaluate": ["contrast"], "evaluation_rows": 100}
    assert pbcl.run("paper", tmp_path / "run", train=train, **options).manifest["data"]["contrast"]


def test_the_declaration_that_a_refusal_of_weights_names_works(smoke, tmp_path, command):
    weighted(pbcl.load_pairs("sample-train").head(30)).to_csv(tmp_path / "train.csv", index=False)
    line = ["run", "--profile", "smoke", "--train", tmp_path / "train.csv", "--arms", "baseline"]
    line += ["--evaluation-rows", 9, "--out", tmp_path / "run"]
    status, _, err = command(*line)
    assert status == 1 and "--columns weight=" in err
    assert command(*line, "--columns", "weight=")[0] == 0


def test_a_test_set_of_few_premises_gets_no_bounds_and_decides_no_claim(tmp_path):
    run = pbcl.run("smoke", tmp_path / "run", rows=30, evaluation_rows=15, seeds=[0, 1])
    for one in run, pbcl.export_run(run, tmp_path / "export"):
        table = one.compare("control", "contrastive")
        assert table.loc["nll", ["low", "high"]].tolist() == [-np.inf, np.inf]
        assert "under 20 premises" in table.attrs["source"]
        claims = pbcl.verdict(one).set_index("claim")
        assert not claims[["real", "size_ruled_out"]].any(axis=None)
        assert "takes more test rows" in claims.loc["NLL falls", "finding"]
    assert "under 20 premises" in pbcl.report(run, tmp_path / "report")
