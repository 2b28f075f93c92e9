"""The verdict, on the smoke run's export with made-up intervals, and on the main study."""

import json
import shutil
from math import inf, isnan

import pandas as pd
import pytest

import pbcl
from pbcl.study.verdict import readable

pytestmark = pytest.mark.filterwarnings("ignore:.*temperature ended at")  # the tiny model guesses
T_OF_2_SEEDS = 12.706205  # Student's 97.5% point


@pytest.fixture(scope="module")
def exported(smoke, tmp_path_factory):
    return pbcl.export_run(smoke, tmp_path_factory.mktemp("export"))


@pytest.fixture
def judged(exported, tmp_path):
    def judge(metric, change, of_rows, seed_sd=0.0, counts=None):
        """The control scores 0.1, and the seeds share all of their luck with the rows."""
        folder = shutil.copytree(exported.path, tmp_path / "study")
        table = pd.read_csv(folder / "differences.csv.gz")
        half = (of_rows**2 + (T_OF_2_SEEDS * seed_sd) ** 2 / 2) ** 0.5
        made_up = {"a": 0.1, "difference": change, "low": change - half, "high": change + half}
        made_up |= {"rows_low": change - of_rows, "rows_high": change + of_rows}
        made_up |= {"seed_sd": seed_sd, "rows_shared": 1.0}
        table.loc[table["metric"] == metric, list(made_up)] = list(made_up.values())
        table.to_csv(folder / "differences.csv.gz", index=False)
        categories = pd.read_csv(folder / "categories.csv.gz")
        categories.assign(**counts or {}).to_csv(folder / "categories.csv.gz", index=False)
        verdicts = pbcl.verdict(folder)
        return verdicts[verdicts["metric"] == metric].iloc[0]

    return judge


@pytest.mark.parametrize(
    ("change", "real", "ruled_out", "outcome", "finding"),
    [
        (-0.02, True, True, "holds in part", "Real, and smaller than reported."),
        (-0.04, True, False, "holds", "Real, and it may be as large as reported."),
        (-0.07, True, True, "holds", "Real, and larger than reported."),
        (0.02, True, True, "does not hold", "Real, but in the opposite direction."),
        (0.0, False, True, "does not hold", "No clear effect, and none as large as reported."),
    ],
)
def test_a_claim_gets_two_answers(judged, change, real, ruled_out, outcome, finding):
    row = judged("ece", change, 0.01)
    assert row[["real", "size_ruled_out"]].tolist() == [real, ruled_out]
    assert row[["outcome", "finding"]].tolist() == [outcome, finding]
    assert row["papers_effect"] == pytest.approx(-0.1 * 30 / 66) and isnan(row["seeds_needed"])


def test_an_open_claim_gives_a_count_of_seeds(judged):
    # The paper's size is 0.0255 away. Beside the rows' 0.0235, the seeds may add 0.0098, and
    # 1.966 * 0.1 / sqrt(n) is that at n = 404.
    row = judged("ece", -0.02, 0.0235, seed_sd=0.1)
    assert row["seeds_needed"] == pytest.approx(404, abs=2)
    assert row["finding"].endswith("about 400 seeds in all would decide it.")


@pytest.mark.parametrize("rounding", [0, 5.9e-12, -5.9e-12])
def test_a_rounding_error_does_not_decide_the_advice(judged, rounding):
    # The rows' part ends exactly at the half point that may be lost.
    row = judged("accuracy", 0.005 + rounding, 0.01, seed_sd=0.01)
    assert row["seeds_needed"] == inf and "No number of seeds" in row["finding"]


@pytest.mark.parametrize(("change", "finding"), [(0, "Kept"), (-0.01, "Over half a point lost")])
def test_accuracy_is_tested_against_half_a_point(judged, change, finding):
    assert judged("accuracy", change, 0.004)["finding"].startswith(finding)


@pytest.mark.parametrize(
    ("rows", "errors", "of_rows", "is_open"),
    [(15, 2, 0, True), (15, 12, 0.001, True), (200, 3, 0.001, True), (200, 20, 0, True)]
    + [(200, 20, 0.001, False)],
)
def test_a_handful_of_rows_rules_nothing_out(judged, rows, errors, of_rows, is_open):
    row = judged("false_entailment", 0, of_rows, counts={"rows": rows, "errors": errors})
    assert (row["outcome"] == "open", row["size_ruled_out"]) == (is_open, not is_open)
    assert ("too few rows" in row["finding"]) == is_open


def test_a_share_of_sure_answers_that_the_control_hardly_has_is_open(judged):
    assert "too few rows" in judged("above_99", -0.05, 0.001)["finding"]  # the tiny model has none


def test_a_frozen_run_leaves_every_claim_about_accuracy_open():
    claims = pbcl.verdict("recorded-frozen").set_index("metric")
    of_accuracy = claims.loc[["accuracy", "high_overlap", "false_entailment"]]
    assert len(of_accuracy) == 5 and of_accuracy["finding"].str.contains("only the head").all()
    assert set(of_accuracy["outcome"]) == {"open"}
    assert not of_accuracy[["real", "size_ruled_out"]].any(axis=None)
    assert claims.loc["nll", "outcome"] != "open"


def test_the_bundles_are_judged_where_both_arms_are_and_open_elsewhere(smoke):
    run = pbcl.load_run("recorded-frozen")
    row, compared = pbcl.verdict(run).iloc[-1], run.compare("other-premises", "contrastive")
    assert (row["claim"], row["papers_effect"]) == ("The bundles lower ECE", -0.015)
    assert row[["low", "high"]].tolist() == compared.loc["ece", ["low", "high"]].tolist()
    assert row["size_ruled_out"] == (row["low"] > -0.015)
    missing = pbcl.verdict(smoke).iloc[-1]
    assert missing["finding"] == "Open: this run has no results of other-premises on test."


def test_only_the_main_study_borrows_the_weights_claim(smoke):
    assert "no results of contrastive-flat" in pbcl.verdict(smoke).iloc[-2]["finding"]
    verdicts = pbcl.verdict()
    side = pbcl.load_run("recorded-published").compare("contrastive-flat", "contrastive")
    assert verdicts.iloc[-2]["difference"] == side.loc["ece", "difference"]
    assert verdicts["study"].tolist() == [""] * 12 + ["the last-stage study", ""]
    table = readable(verdicts)
    assert "from contrastive-flat for the weights" in table.attrs["source"]
    assert table["Seeds"].iloc[-2] == "3" and "nli-deberta-v3-xsmall" in table.attrs["source"]


def test_the_command_and_the_function_judge_on_one_split(smoke, command):
    for source in ("recorded", smoke.path):
        printed = json.loads(command("verdict", source, "--json")[1])["verdict"]
        judged = pbcl.verdict(source)
        assert [row["finding"] for row in printed] == judged["finding"].tolist()
        assert printed[0]["split"] == judged["split"][0] == "test"


def test_an_export_keeps_the_overlap_claims_on_both_splits(exported):
    stored = exported.table("differences").query("metric == 'false_entailment'")
    assert sorted(stored["split"]) == ["test", "validation"]


def test_one_command_gives_the_main_studys_verdict_without_its_data(command):
    status, out, _ = command("verdict")
    findings = pbcl.verdict(pbcl.load_run(), "test")["finding"].tolist()
    assert status == 0 and max(map(len, out.splitlines())) < 80
    assert [one for one in findings if one not in " ".join(out.split())] == []
    assert command("verdict", "--split", "tset")[0] == 1
    report = command("report", "recorded")[1]
    assert (
        report.index("The paper's claims") < report.index("Every arm on") < report.index("Table 1")
    )
