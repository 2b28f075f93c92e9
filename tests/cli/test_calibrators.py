"""From an audit to a shipped model, on the command line."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import pbcl
from pbcl.analysis.calibration_methods import METHODS
from tests.helpers import marked, random_predictions, small_model

CLASSES = ["entailment", "neutral", "contradiction"]
COLUMNS = [f"logit_{name}" for name in CLASSES]


@pytest.fixture(autouse=True)
def biased(tmp_path, monkeypatch):
    """Too sure and too fond of one class. new.csv has no labels, and its columns in reverse."""
    monkeypatch.chdir(tmp_path)
    fair = random_predictions(0, 2000)
    rows = pbcl.Predictions(2 * fair.logits + [0, 2, 0], fair.labels, CLASSES)
    pbcl.save_predictions(rows, "fit.csv")
    new = pd.read_csv("fit.csv", dtype=str)[COLUMNS[::-1]].assign(
        ID=[f"00{n}" for n in range(2000)]
    )
    new.to_csv("new.csv", index=False)
    return rows


def test_scores_by_a_column_skip_the_rows_without_a_label(command):
    lines = ["label,prob_spam,Sent From", "spam,0.75,home", ",0.75,home", "spam,0.75,home"]
    lines += ["spam,0.75,work", "ham,0.75,work", 'ham,0.75,"\x1b[2J"']
    Path("mail.csv").write_text("\n".join(lines))
    _, out, err = command("score", "mail.csv", "--by", "sent from", "--json")
    slices = json.loads(out)["slices"]
    assert [(slices[name]["rows"], slices[name]["accuracy"]) for name in ("home", "work")] == [
        (2, 1),
        (2, 0.5),
    ]
    assert slices["home"]["too_small"] is True
    _, out, err = command("score", "mail.csv", "--by", "Sent From")
    assert "work" in out and "\x1b" not in out + err


def test_scores_and_a_diagram_by_class(command):
    pbcl.save_predictions(marked("0.8+", "0.8-"), "two.csv")
    result = json.loads(command("score", "two.csv", "--by-class", "--json")[1])
    by_class = pd.DataFrame(result["by_class"]).loc[["share", "probability", "ece"]]
    np.testing.assert_allclose(by_class, [[0.5, 0.5, 0], [0.8, 0.1, 0.1], [0.3, 0.4, 0.1]])
    out = command("score", "fit.csv", "--by-class", "--plot", "classes.svg")[1]
    assert "Class-wise ECE" in out and "\nneutral " in out
    assert Path("classes.svg").read_text().count("Probability of the class") == 3


def test_choose_finds_the_biased_class(command):
    result = json.loads(command("choose", "fit.csv", "--json")[1])
    assert result["choice"] in ("vector", "dirichlet") and set(result["methods"]) == {
        "none",
        *METHODS,
    }
    line = "choose fit.csv --methods isotonic --metric Brier --folds 2"
    out = command(*line.split())[1]
    assert (
        "Choose isotonic: it has the lowest Brier" in out
        and "2 folds" in out
        and "vector" not in out
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_calibrator_gives_unlabelled_rows_the_same_scores(command, biased, method):
    line = f"calibrate fit.csv --method {method} --save c.json --apply new.csv --out now.csv --json"
    result = json.loads(command(*line.split())[1])
    assert result["after"]["nll"] < result["before"]["nll"] or method == "none"
    status, out, err = command("apply", "c.json", "new.csv", "--out", "later.csv")
    assert (status, out, "class changed" in err) == (0, "", method not in ("none", "temperature"))
    expected = pbcl.fit_calibrator(biased, method)(biased).logits
    for file in ("now.csv", "later.csv"):
        written = pd.read_csv(file, dtype={"ID": str})
        np.testing.assert_allclose(written[COLUMNS], expected, atol=1e-6)
        assert written["ID"][7] == "007"


def test_a_temperature_says_which_class_it_cannot_mend(command):
    keys = list(json.loads(command("calibrate", "fit.csv", "--json")[1]))
    assert keys == ["temperature", "rows", "dropped", "before", "after", "finding"]
    starts = [line.split()[0] for line in command("calibrate", "fit.csv")[1].splitlines()]
    assert starts == [
        "Temperature",
        "Rows",
        "Dropped",
        "Accuracy",
        "ECE",
        "NLL",
        "Brier",
        "These",
        "The",
    ]


def test_one_score_a_row_needs_no_name_for_the_other_class(command):
    rows = random_predictions(0, 2000, 2)
    odds, labels = rows.logits[:, 1] - rows.logits[:, 0], np.array(["ham", "spam"])[rows.labels]
    mail = pd.DataFrame({"label": labels, "prob_spam": expit(odds + 2)})
    mail.to_csv("mail.csv", index=False)
    mail[["prob_spam"]].to_csv("inbox.csv", index=False)
    mail.assign(logit_spam=odds + 2, logit_ham=0.0).drop(columns="prob_spam").to_csv("both.csv")
    for fitted_on in ("mail.csv", "both.csv"):
        command("calibrate", fitted_on, "--method", "platt", "--save", "c.json")
        assert command("apply", "c.json", "inbox.csv", "--out", "out.csv")[0] == 0
        np.testing.assert_allclose(pd.read_csv("out.csv")["prob_spam"], expit(odds), atol=0.04)


def test_numbered_columns_need_their_names(command, biased):
    pd.DataFrame(biased.logits[:, ::-1]).add_prefix("logit_").to_csv("bare.csv", index=False)
    command("calibrate", "fit.csv", "--method", "vector", "--save", "c.json")
    line = ["apply", "c.json", "bare.csv", "--out", "out.csv"]
    assert "--classes" in command(*line)[2] and not Path("out.csv").exists()
    command(*line, "--classes", *CLASSES[::-1])
    expected = pbcl.load_calibrator("c.json")(biased).logits[:, ::-1]
    np.testing.assert_allclose(pd.read_csv("out.csv").filter(like="logit"), expected)


def test_the_printed_threshold_answers_the_rows_that_it_says(command, biased):
    sure = biased.with_temperature(0.45)
    pbcl.save_predictions(sure, "sure.csv")
    rule = json.loads(command("threshold", "sure.csv", "--risk", 0.1, "--json")[1])
    printed = float(command("threshold", "sure.csv", "--risk", 0.1)[1].split()[1])
    assert printed > 0.9999 and (sure.confidence >= printed).sum() == rule["answered"]
    assert (~sure.correct[sure.confidence >= printed]).mean() == rule["risk"] < 0.1
    laxer = command("threshold", "sure.csv", "--risk", 0.2, "--confidence-level", 0.8)[1]
    assert float(laxer.split()[1]) < printed and "20% of such answers are wrong, with 80%" in laxer
    sets = json.loads(command("threshold", "fit.csv", "--sets", "--risk", 0.1, "--json")[1])
    assert sets["risk"] == pytest.approx(0.1, abs=0.001) and sets["size"] > 1


def test_a_guarantee_about_one_class_and_each_slice(command):
    # The new system's passes are wrong in 30 of 60 rows, and the old one's in 10 of 1,000.
    lines = ["safe,0.9,old"] * 990 + ["unsafe,0.9,old"] * 10 + ["unsafe,0.1,old"] * 500
    lines += ["safe,0.9,new", "unsafe,0.9,new"] * 30
    Path("checks.csv").write_text("\n".join(["label,prob_safe,system", *lines]))
    assert re.search(r"\nsafe +1060 +0.0377", command("threshold", "checks.csv", "--risk", 0.1)[1])
    line = "threshold checks.csv --risk 0.1 --for-class safe --by system"
    rule = json.loads(command(*line.split(), "--json")[1])
    assert (rule["answered"], rule["risk"]) == (1060, pytest.approx(40 / 1060))
    new, old = rule["slices"]["new"], rule["slices"]["old"]
    assert (new["threshold"], new["pooled"]["risk"], old["risk"]) == (None, 0.5, 0.01)
    assert "Answer 'safe' where its probability" in command(*line.split())[1]
    refusal = command("threshold", "checks.csv", "--risk", 0.02, "--for-class", "safe")[2]
    assert "What can be guaranteed is --risk 0.05" in refusal


def test_a_useless_fit_writes_nothing(command, biased):
    pbcl.save_predictions(biased[biased.correct], "right.csv")
    status, _, err = command("calibrate", "right.csv", "--apply", "new.csv", "--out", "out.csv")
    assert status == 1 and "right on all" in err and not Path("out.csv").exists()


def test_a_folded_checkpoint_gives_the_calibrated_scores_in_a_pipeline(command):
    from transformers import pipeline

    from pbcl.training.tiny import tiny_tokenizer

    tokenizer = tiny_tokenizer()
    for part in (tokenizer, small_model("bert", len(tokenizer))):
        part.save_pretrained("model")
    command("calibrate", "fit.csv", "--method", "vector", "--save", "c.json")
    assert command("fold", "c.json", "model", "--out", "folded")[:2] == (0, "")

    def scores(folder):
        answer = pipeline("text-classification", folder, top_k=None)(["A dog runs."])[0]
        return pd.DataFrame(answer).set_index("label")["score"][CLASSES]

    expected = pbcl.load_calibrator("c.json").transform([np.log(scores("model"))])
    np.testing.assert_allclose(scores("folded"), softmax(expected[0]), atol=1e-5)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score fit.csv --by genre", "'genre'"),
        ("score fit.csv --by logit_neutral", "No column is named"),
        ("choose fit.csv --methods beta", "Choose from none, temperature"),
        ("choose fit.csv --folds 1", "between 2 and"),
        ("calibrate fit.csv --method beta", "Choose from none, temperature"),
        ("calibrate fit.csv --save c.pkl", "must end in .json"),
        ("calibrate fit.csv --apply new.csv --out o.json --save ./o.json", "different names"),
        ("calibrate pets.json --save pets.json", "overwrite"),
        ("calibrate fit.csv --method vector --save o.json --apply pets.json --out o.csv", "cat"),
        ("apply c.json pets.json --out o.csv", "not on 'cat, dog, fish'"),
        ("apply c.json new.csv --out c.json", "overwrite"),
        ("apply c.json new.csv --out new.csv", "overwrite"),
        ("apply new.csv c.json --out o.csv", "cannot be read as a calibrator"),
        ("threshold new.csv", "needs labels"),
        ("threshold fit.csv --risk 5", "5% is 0.05"),
        ("threshold fit.csv --risk 0.002", "No threshold can guarantee"),
        ("threshold fit.csv --confidence-level 0", "between 0 and 1"),
        ("threshold fit.csv --sets --confidence-level 0.9", "on average"),
        ("threshold fit.csv --sets --save r.json", "no rule to save"),
        ("threshold fit.csv --calibrator c.json --save r.json", "fitted on 2,000 of these"),
        ("threshold fit.csv --calibrator c.json --save c.json", "overwrite"),
        ("threshold fit.csv --save r.txt", "must end in .json"),
        ("fold c.json model --out folded", "not linear"),
    ],
)
def test_a_mistake_gives_one_message_and_writes_nothing(command, biased, line, message):
    pbcl.fit_calibrator(biased, "isotonic").save("c.json")
    pets = pbcl.Predictions(biased.logits, biased.labels, ["cat", "dog", "fish"])
    pbcl.save_predictions(pets, "pets.json")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = command(*line.split())
    assert (status, out, err.count("error:")) == (1, "", 1) and message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_score_loads_nothing_that_only_a_calibrator_or_a_figure_needs():
    script = (
        "import sys, pbcl.cli; status = pbcl.cli.main(['score', 'fit.csv', '--by-class']);"
        "sys.exit(status or sorted({'sklearn', 'matplotlib'} & set(sys.modules)) or 0)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("method", ["temperature", "vector"])
@pytest.mark.parametrize(
    ("names", "is_written"),
    [("entails neutral contradicts", True), ("grade1 grade2 grade3", False), ("a b", False)],
)
def test_both_ways_to_apply_match_classes_by_one_rule(command, method, names, is_written):
    columns = [f"logit_{name}" for name in names.split()]
    pd.DataFrame([[2, 0, -1][: len(columns)]], columns=columns).to_csv("other.csv", index=False)
    command("calibrate", "fit.csv", "--method", method, "--save", "c.json")
    command("calibrate", "fit.csv", "--method", method, "--apply", "other.csv", "--out", "a.csv")
    command("apply", "c.json", "other.csv", "--out", "b.csv")
    a, b = (file.exists() and file.read_text() for file in map(Path, ("a.csv", "b.csv")))
    assert a == b and bool(a) == is_written
