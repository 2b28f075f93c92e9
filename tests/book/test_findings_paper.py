"""Each finding that chapters 1 to 5 state in prose, held against the data and the main study."""

import re

import numpy as np
import pytest

import pbcl
from pbcl.bundling import contrastive_pairs
from pbcl.study import paper
from pbcl.study.profiles import PROFILES
from pbcl.weighting import weight
from tests.helpers import ROOT
from tools import notebooks


@pytest.fixture(scope="module")
def study():
    return pbcl.load_run("recorded")


def by_seed(study, arm):
    return study.table("metrics", "test", [arm]).set_index("seed")


def test_1_most_rows_are_paired_and_most_weights_are_low(real_data):
    pairs = pbcl.load_pairs("snli-train").head(5000)
    contrasts = list(contrastive_pairs(pairs["premise"], pairs["label"].tolist()))
    assert len({row for pair in contrasts for row in pair}) > 2500
    assert np.median([weight(*pairs["hypothesis"].iloc[[i, j]]) for i, j in contrasts]) < 1


def test_1_the_baseline_makes_more_confident_errors_than_it_admits(study, real_data):
    baseline = study.predictions("baseline", "test")
    sure = baseline[baseline.confidence > 0.9]
    assert (~sure.correct).sum() > 1.2 * (1 - sure.confidence).sum()


def test_2_the_sizes_are_as_the_table_says():
    laptop, colab, full = (PROFILES[size] for size in ("laptop", "colab", "paper"))
    assert "MiniLM" in laptop.model and "electra-small" in colab.model == full.model
    assert [one.rows.get("train") for one in (laptop, colab, full)] == [2_400, 70_000, None]
    assert laptop.learning_rate == 4 * full.learning_rate == 4 * colab.learning_rate


def test_2_every_baseline_is_overconfident_at_the_papers_rate(study):
    assert study.manifest["settings"]["learning_rate"] == 5e-5
    assert (by_seed(study, "baseline")["overconfidence"] > 0.02).all()


def test_4_in_every_seed_the_loss_lowers_confidence_and_ece(study):
    control, contrastive = by_seed(study, "control"), by_seed(study, "contrastive")
    assert (contrastive["confidence"] < control["confidence"]).all()
    gains = control["ece"] - contrastive["ece"]
    assert gains.min() > gains.max() / 2 > 0


def test_5_neither_the_near_twins_nor_anli_clearly_gain(study):
    assert study.compare("control", "contrastive", "validation").loc["high_contrast", "high"] >= 0
    for split in paper.ANLI_ACCURACY:
        assert study.compare("control", "contrastive", split).loc["accuracy", "low"] <= 0


def test_5_the_papers_own_counts():
    errors = {name: pair for table in paper.ERRORS.values() for name, pair in table.items()}
    changes = {name: after - before for name, (before, after) in errors.items()}
    assert (changes["high_overlap"], changes["false_entailment"]) == (-3, -1)
    assert (min(map(abs, changes.values())), max(map(abs, changes.values()))) == (1, 11)
    assert np.max(list(paper.ANLI_ACCURACY.values())) < 1 / 3


def test_the_front_pages_routes_add_up():
    minutes = {}
    for path in (ROOT / "book").glob("[0-9][0-9]-*.ipynb"):
        if time := re.search(r"\*\*Time\.\*\* About (\d+) minutes", notebooks.prose(path)):
            minutes[int(path.name[:2])] = int(time[1])
    page = re.sub(r"\[|\]\(.*?\)", "", (ROOT / "index.md").read_text("utf-8"))  # without links
    routes = re.findall(r"Chapters? ((?:\d+|, | and | to )+).*\| (\d+) \|", page)
    assert len(routes) == 4
    for chapters, total in routes:
        numbers = [int(number) for number in re.findall(r"\d+", chapters)]
        numbers = range(numbers[0], numbers[1] + 1) if " to " in chapters else numbers
        assert sum(minutes[number] for number in numbers) == int(total), chapters
