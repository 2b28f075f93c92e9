"""The studies that ship with the package."""

import pandas as pd
import pytest

import pbcl
from pbcl.study import tables
from pbcl.study.arms import ARMS, BASELINE, PAPER_ARMS
from pbcl.study.profiles import BEYOND_SNLI, MINILM, PUBLISHED, SECOND_PUBLISHED
from pbcl.study.run import HOME, STUDIES
from tests.helpers import ROOT

CLIPPING = ["batch-8", "batch-8-unclipped"]
DOUBLE = "contrastive-double"
VARIANTS = [DOUBLE, "other-premises"]
TRAINER = ["trainer-defaults", "trainer-defaults-unclipped"]
OF_THE_LOSS = [name for name in STUDIES if name != "recorded-clipping"]
FROM_LOGITS = ("metrics", "reliability", "confidence", "bins", "abstention", "overlap")
IN_DOMAIN = list(tables.IN_DOMAIN)


def assert_tables_follow_from_logits(study, arms=PAPER_ARMS):
    checked = set()
    for split in study.manifest["exported"]["logits"]:
        for name in FROM_LOGITS:
            stored = study.table(name, split)
            stored = stored[stored["arm"].str.removesuffix("+T").isin(arms)]
            stored = stored[stored["seed"] == stored.groupby("arm")["seed"].transform("max")]
            for (arm, seed), rows in stored.groupby(["arm", "seed"]):
                fresh = tables.SPECS[name].build(study.predictions(arm, split, seed))
                fresh = fresh[fresh.columns.intersection(rows.columns)]  # measures get added
                rows = rows[fresh.columns].reset_index(drop=True)
                pd.testing.assert_frame_equal(rows, fresh, check_dtype=False, atol=1e-6)
                checked.add((name, arm))
    assert checked >= {(name, arm) for name in FROM_LOGITS for arm in arms}


@pytest.mark.parametrize("name", STUDIES)
def test_the_tables_follow_from_the_logits(real_data, name):
    study = pbcl.load_run(name)
    has_all = name in ("recorded-published", "recorded-clipping")
    pair = ["control", "contrastive"] if name in OF_THE_LOSS else TRAINER
    assert_tables_follow_from_logits(study, study.arms if has_all else PAPER_ARMS)
    if name == "recorded":
        assert_tables_follow_from_logits(study, VARIANTS)
    arms = [[study.predictions(arm, "test", seed) for arm in pair] for seed in study.seeds]
    fresh = sum(pbcl.compare(*two, resamples=100)["difference"] for two in arms) / len(arms)
    stored = study.compare(*pair)["difference"][fresh.index]
    assert stored.tolist() == pytest.approx(fresh.tolist(), abs=1e-7)


@pytest.mark.parametrize(
    ("name", "model", "rows", "seeds", "arms", "splits"),
    [
        ("published", PUBLISHED, 4000, 3, PAPER_ARMS, ["validation", *list(BEYOND_SNLI)[:3]]),
        ("published", PUBLISHED, 4000, 10, ["control", "contrastive"], ["test"]),
        ("clipping", MINILM, 16000, 3, TRAINER, IN_DOMAIN),
        ("published", PUBLISHED, 4000, 3, [*CLIPPING, "contrastive-flat", "public-code"], ["test"]),
        (
            "frozen",
            PUBLISHED,
            12000,
            5,
            [
                BASELINE,
                *(name for name, arm in ARMS.items() if arm.from_baseline and name != DOUBLE),
            ],
            [*IN_DOMAIN, *BEYOND_SNLI],
        ),
        ("frozen-2", SECOND_PUBLISHED, 12000, 5, [*PAPER_ARMS, *CLIPPING], IN_DOMAIN),
    ],
)
def test_a_study_is_as_large_as_the_manual_says(name, model, rows, seeds, arms, splits):
    study = pbcl.load_run(f"recorded-{name}")
    settings, data = study.manifest["settings"], study.manifest["data"]
    assert (settings["model"], settings["frozen"]) == (model, "frozen" in name)
    assert settings["redraw"] and data["train"]["rows"] == rows
    assert all(data[split]["rows"] == data[split]["available"] for split in splits)
    counts = study.table("metrics").groupby(["arm", "split"]).size()
    assert {counts[arm, split] for arm in arms for split in splits} == {seeds}


def test_the_main_study_is_as_large_as_the_manual_says():
    study = pbcl.load_run("recorded")
    settings, data = study.manifest["settings"], study.manifest["data"]
    assert (settings["model"], settings["redraw"], settings["frozen"]) == (MINILM, True, False)
    partial = {name: one["rows"] for name, one in data.items() if one["rows"] < one["available"]}
    assert partial == {"train": 70_000, "mnli": 2_000, "hans": 2_000}
    seeds = study.table("metrics").groupby(["arm", "split"])["seed"].agg(tuple)
    arms, splits = [*PAPER_ARMS, "public-code"], [*IN_DOMAIN, *BEYOND_SNLI]
    assert {seeds[arm, split] for arm in arms for split in splits} == {(0, 1, 2, 3, 4)}
    assert {seeds[arm, split] for arm in VARIANTS for split in IN_DOMAIN} == {(0, 1, 2, 3, 4)}


def test_the_studies_are_small():
    files = [file for name in STUDIES for file in (HOME / name).iterdir()]
    assert sum(file.stat().st_size for file in files) <= 12_000_000


@pytest.mark.parametrize("name", OF_THE_LOSS)
def test_a_study_is_real_and_reports_offline(name):
    study = pbcl.load_run(name)
    assert study.manifest["data"]["train"]["source"] == "snli-train" and len(study.seeds) >= 2
    gaps = {line.split()[0] for line in pbcl.report(study).splitlines() if "unavailable" in line}
    assert gaps == (set() if "anli-r1" in study.splits else {"ANLI"})


def test_the_readme_shows_the_main_study():
    from tools.headline import STUDY, headline

    assert headline(pbcl.load_run(STUDY)) in (ROOT / "README.md").read_text("utf-8")
