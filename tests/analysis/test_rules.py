"""A threshold with its calibrator, from the fit to a file of answers."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pbcl
from pbcl.analysis.thresholds import NoGuarantee
from pbcl.classes import CLASSES
from tests.helpers import ROOT, random_predictions


def model(seed, rows=2000, labelled=True, two_way=False):
    """Too sure, too fond of one class, and mostly wrong about the rows of the shop 3."""
    true, shop = random_predictions(seed, rows), np.arange(rows) % 10 // 3
    labels = np.array(CLASSES)[np.where(shop == 3, np.arange(rows) % 3, true.labels)]
    if two_way:
        labels = np.where(labels == CLASSES[0], labels, "not_entailment")
    logits, extra = 2 * true.logits + [0, 1.5, 0], pd.DataFrame({"shop": shop})
    return pbcl.Predictions(logits, labels if labelled else None, CLASSES, extra=extra)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_by_hand():
    calibrator = pbcl.Calibrator("temperature", ("no", "yes"), {"temperature": np.array(2.0)})
    rule = pbcl.Rule({"threshold": 0.7}, ["no", "yes"], calibrator)
    # A temperature of 2 takes the root of the odds: 9 becomes 3, and 1/4 becomes 1/2.
    new = pbcl.Predictions.from_probabilities([[0.9, 0.1], [0.2, 0.8]], None, ["yes", "no"])
    assert rule(new).to_dict("list") == {
        "prediction": ["yes", "no"],
        "confidence": pytest.approx([3 / 4, 2 / 3]),
        "answered": [True, False],
    }
    lax = pbcl.Rule({"threshold": 0.3, "for_class": "yes"}, ["no", "yes"], calibrator)
    assert lax(new).iloc[1].tolist() == ["yes", pytest.approx(1 / 3), True]


@pytest.mark.parametrize("two_way", [False, True])
@pytest.mark.parametrize("for_class", [None, "entailment"])
@pytest.mark.parametrize("method", ["temperature", "vector", "isotonic", None])
def test_a_saved_rule_answers_unlabelled_rows_as_its_fit_says(method, for_class, two_way):
    calibrator = method and pbcl.fit_calibrator(model(0, two_way=two_way), method)
    decide = model(1, two_way=two_way)
    rule = pbcl.fit_threshold(decide, 0.2, calibrator=calibrator, for_class=for_class)
    calibrated = calibrator(decide) if calibrator else decide
    assert rule == pbcl.fit_threshold(calibrated, 0.2, for_class=for_class)
    rule.save("rule.json")
    loaded = pbcl.load_rule("rule.json")
    answers = loaded(pbcl.Predictions(decide.scores[:, ::-1], None, CLASSES[::-1]))
    wrong = answers["prediction"] != decide.column("label")
    assert loaded == rule and answers["answered"].sum() == rule["answered"]
    assert wrong[answers["answered"]].mean() == pytest.approx(rule["risk"])


def test_a_slice_without_a_threshold_or_never_seen_is_not_answered(capsys):
    rule = pbcl.fit_threshold(model(1), 0.15, by="shop", calibrator=pbcl.fit_calibrator(model(0)))
    rule.save("rule.json")
    answered = pbcl.load_rule("rule.json")(model(1))["answered"].groupby(model(1).column("shop"))
    assert answered.sum().tolist() == [own.get("answered", 0) for own in rule["slices"].values()]
    assert rule["slices"][3]["threshold"] is None
    for shops in [0, 3, 7, None], ["0", "3", "7", ""]:
        sure = pbcl.Predictions([[40, 0, 0]] * 4, None, CLASSES, extra={"Shop": shops})
        assert rule(sure)["answered"].tolist() == [True, False, False, False]
    assert "has not seen them: '7" in capsys.readouterr().err
    with pytest.raises(ValueError, match="No column is named 'shop'"):
        rule(pbcl.Predictions([[40, 0, 0]], None, CLASSES))


def test_slices_that_no_column_holds_cannot_be_shipped():
    rule = pbcl.fit_threshold(model(1), 0.2, by=np.arange(2000) % 2)
    for use in lambda: rule.save("rule.json"), lambda: rule(model(2)):
        with pytest.raises(ValueError, match="a column's name"):
            use()
    assert not Path("rule.json").exists()


@settings(max_examples=10)
@given(st.sampled_from(["temperature", "dirichlet", "isotonic"]), st.integers(2, 999))
def test_a_rows_result_does_not_depend_on_the_rows_beside_it(method, seed):
    def stated(seed):
        rows = model(seed)
        scores = rows.probabilities.round(2)
        return pbcl.Predictions.from_probabilities(scores, rows.labels, CLASSES, extra=rows.extra)

    calibrator, new = pbcl.fit_calibrator(stated(0), method), stated(seed)
    rule = pbcl.fit_threshold(stated(1), 0.2, calibrator=calibrator, by="shop")
    alone = pd.concat([rule(new[[row]]) for row in range(20)], ignore_index=True)
    pd.testing.assert_frame_equal(alone, rule(new).head(20), rtol=1e-12)


def test_a_confidence_in_ones_own_answer_is_judged_even_under_a_half():
    rows = pbcl.Predictions.from_confidence(np.repeat([0.4, 0.1], 100), np.arange(200) < 100)
    answers = pbcl.fit_threshold(rows)(pbcl.Predictions.from_confidence([0.4, 0.1], None))
    assert answers["answered"].tolist() == [True, False] and answers["prediction"].isna().all()


@pytest.mark.parametrize("asked", [{}, {"for_class": "entailment"}, {"by": "shop"}])
def test_the_answered_rows_break_the_guarantee_in_at_most_one_trial_in_twenty(asked):
    later, broken = model(999, 30_000), []
    labels, shop = pd.Series(later.column("label")), later.column("shop")
    for trial in range(100):
        calibrator = pbcl.fit_calibrator(model(2 * trial, 500), "vector")
        try:
            rule = pbcl.fit_threshold(
                model(2 * trial + 1, 3000), 0.2, calibrator=calibrator, **asked
            )
        except NoGuarantee:
            continue
        answers = rule(later)
        wrong = (answers["prediction"] != labels)[answers["answered"]]
        risks = wrong.groupby(shop[wrong.index]).mean() if "by" in asked else [wrong.mean()]
        broken += [risk > 0.2 for risk in risks]
    assert len(broken) >= 90 and np.mean(broken) <= 0.05


def test_three_commands_turn_three_files_into_answers(command):
    pbcl.save_predictions(model(0), "fit.csv")
    pbcl.save_predictions(model(1), "decide.csv")
    pbcl.save_predictions(model(2, labelled=False), "new.csv")
    new = pd.read_csv("new.csv", dtype=str).assign(Ticket=[f"00{n}" for n in range(2000)])
    new.to_csv("new.csv", index=False)
    for line in [
        "calibrate fit.csv --method vector --save calibrator.json",
        "threshold decide.csv --calibrator calibrator.json --risk 0.15 --save rule.json",
        "apply rule.json new.csv --out answers.csv",
    ]:
        assert command(*line.split())[0] == 0
    answers = pd.read_csv("answers.csv", dtype={"Ticket": str})
    assert list(answers) == [*new, "prediction", "confidence", "answered"]
    assert answers["Ticket"].tolist() == new["Ticket"].tolist()
    expected = pbcl.fit_calibrator(model(0), "vector")(model(2))
    np.testing.assert_allclose(answers["confidence"], expected.confidence)
    answered = answers["answered"].to_numpy()
    assert (answered == (expected.confidence >= pbcl.load_rule("rule.json")["threshold"])).all()
    wrong = answers["prediction"] != expected.column("label")
    assert answered.mean() > 0.3 and wrong[answered].mean() < 0.15


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "format is '2'"),
        ({"threshold": "high"}, "threshold must be"),
        ({"threshold": 7}, "threshold must be"),
        ({"calibrator": ...}, "lacks 'calibrator'"),
        ({"for_class": ...}, "lacks 'for_class'"),
        ({"for_class": "cat"}, "do not match"),
        ({"by": "shop"}, "do not match"),
        ({"by": "shop", "slices": {"1": {"threshold": -1}}}, "threshold must be"),
        ({"calibrator": {"format": 9}}, "format is '9'"),
        ({"classes": ["cat", "dog", "eel"]}, "calibrator was fitted on the classes"),
        ({}, "rule was fitted on the classes 'entailment"),
    ],
)
def test_a_damaged_rule_or_other_classes_are_named_and_nothing_is_written(command, change, message):
    pbcl.fit_threshold(model(1), 0.2, calibrator=pbcl.fit_calibrator(model(0))).save("rule.json")
    content = json.loads(Path("rule.json").read_text()) | change
    Path("rule.json").write_text(json.dumps({k: v for k, v in content.items() if v is not ...}))
    Path("new.csv").write_text("logit_cat,logit_dog,logit_eel\n2,0,-1\n")
    status, _, error = command("apply", "rule.json", "new.csv", "--out", "answers.csv")
    assert status == 1 and message in error and not Path("answers.csv").exists()


def test_a_rule_and_a_calibrator_are_not_taken_for_each_other():
    pbcl.fit_calibrator(model(0)).save("calibrator.json")
    pbcl.fit_threshold(model(1), 0.2).save("rule.json")
    with pytest.raises(ValueError, match="it is a calibrator"):
        pbcl.load_rule("calibrator.json")
    with pytest.raises(ValueError, match="it is a rule"):
        pbcl.load_calibrator("rule.json")


def test_applying_a_rule_imports_no_torch(tmp_path):
    calibrator = pbcl.fit_calibrator(model(0), "isotonic")
    pbcl.fit_threshold(model(1), 0.2, calibrator=calibrator).save("rule.json")
    pbcl.save_predictions(model(2, 10, labelled=False), "new.csv")
    rule, new, out = (str(tmp_path / name) for name in ("rule.json", "new.csv", "answers.csv"))
    program = (
        f"import sys, pbcl.cli; status = pbcl.cli.main({['apply', rule, new, '--out', out]});"
        "sys.exit(status or sorted({'torch', 'sklearn', 'matplotlib'} & {*sys.modules}) or 0)"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0
