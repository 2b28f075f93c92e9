"""Each finding that Chapters 1 to 5 state in prose, held against the data and the main study."""

import re

import numpy as np
import pytest

import pbcl
from pbcl.data.sampling import sample_bundles
from pbcl.study import paper
from pbcl.study.profiles import PROFILES
from tests.book.chapters import executed, holding, run_all
from tests.helpers import ROOT
from tools import notebooks

SPLITS = ["validation", "test"]
ERRORS = {name: pair for table in paper.ERRORS.values() for name, pair in table.items()}


@pytest.fixture(scope="module")
def study():
    return pbcl.load_run("recorded")


def by_seed(study, arm, split):
    return study.table("metrics", split, [arm]).set_index("seed")


def test_1_confident_errors_many_pairs_and_low_weights(real_data):
    page = run_all("01", ('SPLIT = "train"', 'SPLIT = "validation"'))
    assert (
        len(page.plain) and (~page.sure["correct"]).sum() > 1.2 * (1 - page.sure.confidence).sum()
    )
    assert page.paired > 0.5 and page.weights.median() < 1
    assert page.worked["overlap"].tolist() == pytest.approx([1 / 3, 0, 1])
    assert "rows of snli-validation form" in page.page


def test_2_the_sizes_are_as_the_table_says():
    laptop, colab, full = (PROFILES[size] for size in ("laptop", "colab", "paper"))
    assert "MiniLM-L6" in laptop.model and "electra-small" in colab.model == full.model
    assert [one.rows.get("train") for one in (laptop, colab, full)] == [2_400, 70_000, None]
    assert laptop.learning_rate == 4 * full.learning_rate == 4 * colab.learning_rate


@pytest.mark.parametrize("split", SPLITS)
def test_2_every_baseline_is_overconfident_at_the_papers_rate(study, split):
    assert study.manifest["settings"]["learning_rate"] == 5e-5
    assert (by_seed(study, "baseline", split)["overconfidence"] > 0.02).all()


def test_3_the_last_row_is_misclassified_and_meets_the_papers_margin():
    page = executed(holding(3, "scores = logits", "def hinges"))
    assert page.logits[2].argmax() != page.labels[2]
    assert page.hinges(page.logits, page.labels)[2, :2].tolist() == [0, 0]


def test_3_the_main_studys_batches_had_about_30_pairs(study, real_data):
    pairs, trained_on = pbcl.load_pairs("snli-train"), study.manifest["data"]["train"]
    if len(pairs) != trained_on["available"]:
        pytest.skip("this is not the main study's copy of SNLI")
    counts = pbcl.describe_pairs(sample_bundles(pairs, trained_on["rows"]))
    assert 32 * counts["pairs"] / counts["rows"] == pytest.approx(30, abs=2)


def test_4_the_answers_worked_by_hand_get_the_packages_bins_and_errors():
    prose = notebooks.prose(ROOT / "book" / "04-calibration.ipynb")
    answers = re.findall(r"(0\.\d\d) ([✓✗])", prose)
    probabilities = [[float(one), 1 - float(one)] for one, _ in answers]
    model = pbcl.Predictions.from_probabilities(probabilities, [int(m == "✗") for _, m in answers])
    typed = re.findall(r"\| (0\.\d\d) \| \d/(\d) = (0\.\d\d) \| (0\.\d\d) \|", prose)
    bins = pbcl.reliability(model)[["confidence", "rows", "accuracy"]]
    bins = bins.assign(gap=(bins["confidence"] - bins["accuracy"]).abs())
    assert np.array(typed, float) == pytest.approx(bins.to_numpy())
    scores = pbcl.score(model)
    assert f"= {scores['ece']:.2f} \\end" in prose and f"largest gap, {scores['mce']:.2f}" in prose
    one = pbcl.score(pbcl.Predictions.from_probabilities([[0.7, 0.2, 0.1]], [0]))
    assert f"0.7 = {one['nll']:.2f}$" in prose and f"^2 = {one['brier']:.2f}$" in prose


@pytest.mark.parametrize("split", SPLITS)
def test_4_and_5_in_every_seed_the_loss_lowers_confidence_ece_and_accuracy(study, split):
    fall = by_seed(study, "control", split)[["confidence", "ece", "accuracy"]]
    fall -= by_seed(study, "contrastive", split)[fall.columns]
    assert (fall > 0).all(axis=None) and fall["ece"].min() > fall["ece"].max() / 2
    assert -0.02 < study.compare("control", "contrastive", split).loc["accuracy", "high"] < 0


@pytest.mark.parametrize("split", SPLITS)
def test_5_no_category_clearly_gains_and_a_few_clearly_lose(study, split):
    (cell,) = holding(5, "book.plot_intervals")
    points = executed([cell], study=study, SPLIT=split).points
    assert len(points) == len(ERRORS) == 11
    assert (points["high"] >= 0).all() and 2 <= (points["low"] > 0).sum() <= 5


def test_5_no_round_of_anli_clearly_gains(study):
    for split in paper.ANLI_ACCURACY:
        assert study.compare("control", "contrastive", split).loc["accuracy", "low"] <= 0


def test_5_the_papers_own_counts():
    changes = {name: after - before for name, (before, after) in ERRORS.items()}
    assert (changes["high_overlap"], changes["false_entailment"]) == (-3, -1)
    assert (min(map(abs, changes.values())), max(map(abs, changes.values()))) == (1, 11)
    assert np.max(list(paper.ANLI_ACCURACY.values())) < 1 / 3
