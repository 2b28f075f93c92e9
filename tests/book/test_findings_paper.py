"""What chapters 9 and 10 state in prose, and that their computed words follow a reader's edits."""

from functools import cache

import numpy as np
import pytest

import pbcl
from pbcl.bundling import contrastive_pairs
from tests.book.chapters import executed, holding, run_all

MAIN, LAST_STAGE = "recorded", "recorded-published"
READINGS, SECOND = "recorded-frozen", "recorded-frozen-2"
SIDE_STUDIES = [LAST_STAGE, READINGS, SECOND]
VERDICT_ENDS = "# @title ECE on ANLI"
study = cache(pbcl.load_run)


@cache
def verdict(name, split="test"):
    return pbcl.verdict(study(name), split).set_index("claim")


def mean(name, arm, metric="ece", split="test"):
    return study(name).table("metrics", split, arm)[metric].mean()


def test_9_the_central_claim_holds_and_the_smaller_ones_fare_worse():
    claims = verdict(MAIN)
    assert claims.loc["ECE falls", "finding"] == "Real, and larger than reported."
    assert claims.loc["Fewer errors are above 0.99", "b"] < 0.001
    nll, accuracy = claims.loc["NLL falls"], claims.loc["Accuracy is kept"]
    assert nll["papers_effect"] / 3 < nll["low"] < nll["high"] < 0
    assert accuracy["low"] < -0.005 < accuracy["high"] < 0 and accuracy["outcome"] == "open"
    others = claims.filter(regex="ANLI|high overlap", axis=0)
    assert len(others) == 4 and set(others["outcome"]) <= {"open", "does not hold"}


def test_9_as_the_authors_code_reads_the_loss_ece_does_not_move():
    low, high = study(MAIN).compare("control", "public-code").loc["ece", ["low", "high"]]
    assert -0.01 < low < 0 < high < 0.01


def test_9_a_temperature_gets_most_of_the_gain_and_the_better_nll():
    control, loss, scaled = (mean(MAIN, arm) for arm in ("control", "contrastive", "control+T"))
    assert 0.5 < (control - scaled) / (control - loss) < 1
    assert study(MAIN).compare("control+T", "contrastive").loc["nll", "low"] > 0
    for name in SIDE_STUDIES:
        compared = study(name).compare("control+T", "contrastive")
        assert (compared.loc[["ece", "nll"], "high"] > 0).all()


def test_9_the_set_up_is_as_described():
    manifest = study(MAIN).manifest
    assert "MiniLM" in manifest["settings"]["model"] and manifest["data"]["train"]["rows"] == 70_000
    assert verdict(MAIN).loc["ECE falls", "seeds"] == 5
    errors = study(MAIN).table("categories", "test", "control").groupby("category")["errors"].mean()
    assert 12 < errors["false_entailment"] < errors["high_overlap"] < 72


def test_9_the_side_studies_disagree_about_ece_and_none_has_the_papers_nll():
    ece = {name: verdict(name).loc["ECE falls"] for name in SIDE_STUDIES}
    assert ece[LAST_STAGE]["finding"] == "Real, and smaller than reported."
    assert verdict(LAST_STAGE).loc["Accuracy is kept", "outcome"] == "holds"
    assert ece[READINGS]["finding"] == "Real, and larger than reported."
    assert ece[SECOND]["difference"] > 0 and ece[SECOND]["size_ruled_out"]
    for name in [MAIN, *SIDE_STUDIES]:
        nll = verdict(name).loc["NLL falls"]
        assert nll["low"] > nll["papers_effect"]


def test_9_the_loss_removes_confidence_whatever_the_need():
    excess = {
        name: [mean(name, arm, "overconfidence") for arm in ("control", "contrastive")]
        for name in [MAIN, *SIDE_STUDIES]
    }
    assert all(after < before for before, after in excess.values())
    assert excess[LAST_STAGE][1] > excess[LAST_STAGE][0] / 2
    assert abs(excess[READINGS][1]) < 0.005 and abs(excess[MAIN][1]) < 0.01
    assert excess[SECOND][0] < 0.01 and excess[SECOND][1] < -0.01
    steps = study(LAST_STAGE).table("training", arms="contrastive")["step"].max()
    assert steps == pytest.approx(125, abs=3)


def test_9_the_page_builds_the_packages_interval(real_data):
    page = run_all("09", ("[0.05, 0.015, 0.005]", "[0.02, 0.004]"))
    alarms = page.false_alarms.loc["clear differences in ECE"] / 10
    assert alarms["last-stage"] > 0.5 and alarms["main"] < alarms["last-stage"] / 2
    ends = page.d - page.half_width, page.d + page.half_width
    assert ends == pytest.approx((page.nll["low"], page.nll["high"]), abs=0.001)
    assert page.by_count.loc[5, "accuracy"] < page.by_count.loc[1, "accuracy"]
    assert (page.by_count.loc[5] > 0.9 * page.by_count.loc[2])[["ece", "nll"]].all()
    assert page.papers_size == pytest.approx(verdict(MAIN).loc["ECE falls", "papers_effect"])
    turned = {"MCE falls", "Errors at high overlap fall", "False entailments at high overlap fall"}
    assert set(page.differs[page.differs].index) == turned
    assert f"For a change of 0.02, it takes {page.seeds_for(0.02)} seeds." in page.page
    assert "For a change of 0.004, no count will do." in page.page
    assert page.on_anli > 10 * mean(MAIN, "contrastive")


@pytest.mark.parametrize(("effect", "seeds"), [(1, 10), (0.5, 34), (0.2, 199)])
def test_9_without_noise_from_the_rows_the_plan_is_the_textbooks_for_a_t_test(effect, seeds):
    functions = [cell.partition("\nchanges =")[0] for cell in holding(9, "def seeds_part")]
    functions += [cell.partition("\ncounts =")[0] for cell in holding(9, "def power")]
    trial = {"rows_low": 0, "rows_high": 0, "rows_shared": 1}
    assert executed(functions, nll=trial, s=1, n=5).seeds_for(effect) == seeds


def test_9_the_words_follow_the_split(real_data):
    page = run_all("09", ('SPLIT = "test"', 'SPLIT = "validation"'), until=VERDICT_ENDS).page
    assert "claims, on validation" in page and "what it is on SNLI validation" in page
    assert f"public-code ({mean(MAIN, 'public-code', split='validation'):.3f})" in page
    assert verdict(MAIN, "validation").loc["ECE falls", "here"] in page
    gap = -100 * mean(MAIN, "contrastive-double", "overconfidence", "validation")
    assert f"{gap:.1f} points below its accuracy" in page and "Not recorded" not in page


@pytest.mark.parametrize("split", ["test", "validation"])
def test_9_the_loss_does_as_well_without_the_bundles(split):
    bundles = verdict(MAIN, split).loc["The bundles lower ECE"]
    assert bundles["seeds"] == 5 and -0.015 < bundles["low"] < 0 < bundles["difference"]
    assert bundles["outcome"] == "does not hold"


@pytest.mark.parametrize("split", ["test", "validation"])
def test_9_doubled_the_loss_lowers_ece_but_overshoots(split):
    run, doubled = study(MAIN), "contrastive-double"
    gaps = run.table("metrics", split, doubled)["overconfidence"]
    assert len(gaps) == 5 and gaps.max() < 0 and round(100 * gaps.mean()) == -2
    on_control = run.compare("control", doubled, split)
    assert on_control.loc["ece", "high"] < 0 < on_control.loc["nll", "high"]
    assert run.compare("contrastive", doubled, split).loc["nll", "low"] > 0
    low, high = run.compare("control+T", doubled, "test").loc["ece", ["low", "high"]]
    assert low < 0 < high


def test_10_an_average_pair_overlaps_by_about_a_fifth(real_data):
    pairs = pbcl.load_pairs("snli-train").head(10_000)
    contrasts = contrastive_pairs(pairs["premise"], pairs["label"].tolist())
    hypotheses = pairs["hypothesis"].tolist()
    overlap = np.mean([pbcl.overlap(hypotheses[i], hypotheses[j]) for i, j in contrasts])
    assert overlap == pytest.approx(0.2, abs=0.02)


@pytest.mark.book
@pytest.mark.filterwarnings("ignore")
def test_10_the_words_and_the_table_follow_the_arms_and_the_rival(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wrong = '"wrong": pbcl.Arm(loss=lambda z, y, w: -z[:, 0].mean(), epochs=99),\n    "long-only"'
    edits = [('"long-only": pbcl.Arm', f"{wrong}: pbcl.Arm"), ('= "control+T"', '= "control"')]
    done = run_all("10", *edits, ('"rows": 600', '"rows": 90'))
    assert done.experiment.compare("control", "wrong").loc["nll", "low"] > 0
    sentence = done.page.partition("Against control, wrong's")[2].partition("\n")[0]
    assert sentence.endswith("its NLL is clearly worse.") and "control+T" not in done.page
    assert done.page.count("& wrong & 5 &") == 5 and done.page.rstrip().endswith(r"\end{table}")
