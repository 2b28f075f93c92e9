"""Each finding that the prose of chapter 11 states, held against the chapter's own code.

What it says of the public runs is held by tests/analysis/test_public_runs.py.
"""

import re
import shlex
from functools import cache

import numpy as np
import pandas as pd
import pytest

import pbcl
from tests.book.chapters import executed, holding, run_all
from tests.helpers import ROOT, random_predictions
from tools import notebooks

pytestmark = pytest.mark.book
on_the_study = cache(run_all)


@pytest.fixture
def cures(real_data):
    return on_the_study("11")


def test_11_the_words_follow_a_students_edits():
    page = run_all(
        "11",
        ('ARM = "control"', 'ARM = "contrastive"'),
        ("SHORT = 7", "SHORT = 4"),
        ('CLASS = "neutral"', 'CLASS = "entailment"'),
        ('METHOD = "isotonic"', 'METHOD = "platt"'),
        ("range(15)", "range(1)"),
        until="split_votes",
    ).page
    for words in ["contrastive+T", "up to 4 words", "probability of entailment", "platt has NLL"]:
        assert words in page
    assert "3 contrastive seeds" in page and "control" not in page


def test_11_the_commands_work_on_the_file_that_it_describes(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = random_predictions(0, 600, classes=2, sharpness=2)
    table = pd.DataFrame(rows.logits, columns=["logit_ham", "logit_spam"])
    table.assign(label=np.array(["ham", "spam"])[rows.labels]).to_csv("validation.csv", index=False)
    lines = re.findall(r"(?m)^pbcl (.*)", notebooks.prose(ROOT / "book" / "11-better-cures.ipynb"))
    assert [command(*shlex.split(line))[0] for line in lines] == [0, 0, 0]
    assert pbcl.load_calibrator("calibrator.json").method == "vector"


def test_11_the_top_label_hides_the_spam_filters_errors():
    spam_filter = executed(holding(11, "says_spam")).spam_filter
    scores = pbcl.score(spam_filter)
    assert (scores["ece"], scores["classwise_ece"]) == pytest.approx((0, 0.15))
    assert pbcl.score(pbcl.fit_calibrator(spam_filter)(spam_filter))["classwise_ece"] > 0.149


def test_11_every_class_is_too_sure_and_a_temperature_helps_each(cures):
    for _, bins in cures.by_class.query("arm == 'control' and rows > 0").groupby("class"):
        excess = (bins["probability"] - bins["share"]).to_numpy()
        assert excess[0] < 0 < excess[-1]
    before, after = (pbcl.score_classes(rows)["ece"] for rows in (cures.model, cures.scaled))
    assert (after < before).all()


def test_11_any_calibrator_matters_more_than_which(cures):
    for metric in ("nll", "ece"):
        five = cures.side_by_side[metric].drop("none")
        assert np.ptp(five) < cures.side_by_side.loc["none", metric] - five.mean()
        assert five.max() < cures.side_by_side.loc["none", metric]


def test_11_few_rows_call_for_a_temperature(cures):
    nll, untreated = cures.curves["nll"].unstack(), pbcl.score(cures.aside)["nll"]
    dozens, hundreds, every = nll.iloc[0], nll.loc[200:500].iloc[0], nll.iloc[-1]
    assert dozens.idxmin() == "temperature"
    assert (dozens.drop("temperature") >= untreated).all()
    assert untreated - hundreds["temperature"] > (untreated - every["temperature"]) / 2
    assert hundreds["isotonic"] > hundreds["temperature"]


def test_11_seeds_lower_nll_and_replace_no_calibrator(cures):
    means = cures.ensembles.groupby(["seeds", "arm"]).mean().unstack()
    assert (means["nll"].diff().iloc[1:] < 0).all(axis=None)
    assert means["ece", "control"].iloc[-1] > means["ece", "control+T"].iloc[0]
    answers = np.array([member.predicted for member in cures.seeds])
    assert (answers != answers[0]).any(axis=0).mean() < 0.1


def test_11_an_ensemble_with_a_calibrator_wins_on_validation(cures):
    assert len(cures.found) == 30
    assert cures.best_model.startswith("all") and cures.best_method != "none"
    assert np.ptp(cures.found["ece"].nsmallest(5)) < 0.005


def test_11_on_test_the_winner_clearly_beats_the_papers_method(cures):
    assert (cures.report.loc["contrastive", "high"][["ece", "nll"]] < 0).all()


def test_11_on_test_the_winner_clearly_beats_a_temperature_in_nll_alone(cures):
    high = cures.report.loc["control+T", "high"]
    assert high["nll"] < 0 < high["ece"]


def test_11_rounding_makes_nll_infinite_and_a_floor_restores_it(cures):
    rounded, floored, exact = cures.zeros["nll"]
    assert rounded == np.inf and floored == pytest.approx(exact, abs=0.005)
