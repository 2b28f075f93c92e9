"""Each finding that the prose of chapter 12 states, and its words after a student's edits."""

import re
import shlex
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import pbcl
from pbcl import teaching
from tests.book.chapters import executed, holding, run_all
from tests.helpers import random_predictions
from tools import notebooks

pytestmark = pytest.mark.book


@cache
def on_the_study():
    return run_all("12", until="# @title The finding")


@pytest.fixture
def found(real_data):
    return on_the_study()


def test_the_formula_is_nearly_right_only_after_a_temperature(found):
    bills, cost, test = found.costs(10), found.cost, found.test
    assert cost(test["control+T"], 0.9) < 1.05 * bills["control+T"].min()
    assert bills["control"].idxmin() > max(0.9, bills["control+T"].idxmin())
    assert cost(test["control"], 0.9) > cost(test["control+T"], 0.9)


def test_only_the_tested_threshold_keeps_the_limit(found):
    trials = found.trials.assign(broken=found.trials["risk"] > 0.05).groupby("way").mean()
    assert trials.loc["the obvious way", "broken"] == pytest.approx(0.5, abs=0.1)
    assert trials.loc["fit_threshold", "broken"] <= binom.ppf(0.99, 400, 0.05) / 400
    assert 0 < np.ptp(trials["coverage"]) < 0.15


def test_the_binomial_test_is_the_best_case_of_fit_threshold(found):
    def tied(errors):
        return pbcl.Predictions.from_confidence(np.full(1000, 0.9), np.arange(1000) >= errors)

    assert pbcl.fit_threshold(tied(found.most))["coverage"] == 1
    with pytest.raises(ValueError, match="No threshold"):
        pbcl.fit_threshold(tied(found.most + 1))


def test_sets_miss_as_asked_but_not_evenly(found):
    assert 0 < found.cut - found.fitted["threshold"] < 0.005
    assert found.members["missed"].mean() == pytest.approx(0.05, abs=0.01)
    assert found.by_label.min() < 0.05 < found.by_label.max()


def test_the_papers_method_buys_no_better_decisions(found):
    assert (found.bought["high"] >= 0).all() and "control+T in none" in found.page


def test_the_words_follow_a_students_edits():
    edits = [("MISTAKE = 10", "MISTAKE = 4"), ("RISK = 0.05", "RISK = 0.125")]
    edits += [('ARM = "control"', 'ARM = "contrastive"'), ("range(400)", "range(20)")]
    edits += [('RIVAL = "contrastive", "control+T"', 'RIVAL = "control+T", "control"')]
    page = run_all("12", *edits, ("range(200)", "range(20)"), until="# @title The finding").page
    assert "mistake costs 4, the formula's threshold is 0.75" in page
    assert "contrastive's true risk is over the limit of 12.5%" in page and "of 20 trials" in page
    assert "The limit is 125 errors" in page and "we asked for 12.5%" in page
    assert "control+T is clearly better than control in" in page


@pytest.mark.filterwarnings("ignore:.*rows are few")
def test_folding_can_be_run_again_and_a_refusal_loses_nothing(smoke, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    baseline = teaching.PublishedScores().predictions("baseline")
    given = {"checkpoint": smoke.model_path("control"), "baseline": baseline}
    (cell,) = holding(12, "fold_calibrator")
    weights = executed([cell, cell], **given).folder / "model.safetensors"
    shipped = weights.read_bytes()
    with pytest.raises(ValueError, match="not linear"):
        executed([cell.replace('"vector"', '"isotonic"')], **given)
    assert weights.read_bytes() == shipped
    assert list(weights.parent.parent.iterdir()) == [weights.parent]


def test_the_forest_is_underconfident_and_its_saved_rule_keeps_the_limit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    job = executed(holding(12, "def cost", "def outcome", "load_digits", "repair", "load_rule"))
    assert pbcl.score(job.fit)["overconfidence"] < -0.1 and job.repair.floor > 0
    answers = pbcl.load_rule("my-files/digits-rule.json")(job.final)
    assert 1 - job.final.correct[answers["answered"]].mean() <= job.LIMIT
    assert answers["answered"].mean() == job.post_office.loc["The rule", "coverage"] > 0.5


def test_the_commands_work_as_typed(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["fit", "decide", "new"]):
        true = random_predictions(seed, 5000, 2)
        table = pd.DataFrame(true.probabilities).add_prefix("prob_")
        table.assign(**{} if name == "new" else {"label": true.labels}).to_csv(
            f"{name}.csv", index=False
        )
    (path,) = notebooks.named(["12"], notebooks.chapters())
    (typed,) = re.findall(r"(?s)```bash\n(.*?)```", notebooks.prose(path))
    for line in typed.replace("\\\n", "").splitlines():
        assert command(*shlex.split(line)[1:])[0] == 0, line
    answers = pd.read_csv("answers.csv")
    assert 0 < (answers["prediction"] != true.labels)[answers["answered"]].mean() < 0.025
