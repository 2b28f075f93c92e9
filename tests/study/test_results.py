import gzip
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest

import pbcl
from pbcl.study.profiles import PROFILES, Profile
from pbcl.temperature import search_temperature
from tests.study.test_recorded import assert_tables_follow_from_logits

pytestmark = pytest.mark.filterwarnings("ignore:.*temperature ended at")  # the tiny model guesses


@pytest.fixture(scope="module")
def exported(smoke, tmp_path_factory):
    return pbcl.export_run(smoke, tmp_path_factory.mktemp("export"))


def test_the_temperature_is_fitted_on_validation(smoke):
    temperature, _ = search_temperature(smoke.predictions("control", "validation", 0))
    expected = smoke.predictions("control", "test", 0).logits / temperature
    np.testing.assert_allclose(smoke.predictions("control+T", "test", 0).logits, expected)
    with pytest.raises(ValueError, match="fitted on validation"):
        smoke.predictions("control+T", "validation")


def test_chaosnli_rows_are_kept_out_of_their_temperature(tmp_path, monkeypatch):
    chaos = pbcl.load_pairs("sample-validation").head(45)
    chaos["label_counts"] = [{"entailment": 5, "neutral": 3, "contradiction": 2}] * 45
    chaos.to_json(tmp_path / "chaosnli-snli.jsonl.gz", orient="records", lines=True)
    monkeypatch.setenv("PBCL_DATA", str(tmp_path))
    extra = {"chaosnli": "chaosnli-snli", "hans": "hans-validation"}
    monkeypatch.setitem(PROFILES, "smoke", Profile(model="tiny", data="sample", extra=extra))
    run = pbcl.run("smoke", tmp_path / "run", arms=["baseline"])
    fitted_on = []
    monkeypatch.setattr(
        "pbcl.study.run.search_temperature", lambda p: fitted_on.append(p) or (2.0, "")
    )
    assert run.table("votes")["arm"].tolist() == ["baseline", "baseline+T"]
    assert np.array_equal(fitted_on[0].logits, run.predictions("baseline").logits[45:])
    assert run.table("hans").empty and "hans-validation" in run.notes[0]


def test_table_1_is_the_mean_over_seeds(smoke):
    ece = np.mean([pbcl.score(smoke.predictions("contrastive", seed=s))["ece"] for s in (0, 1)])
    row = pbcl.paper_table(smoke, 1).loc["ECE"]
    assert (row["This run", "contrastive"], row["The paper", "contrastive"]) == (
        f"{ece:.3f}",
        "0.036",
    )


def test_an_interval_of_mean_errors_is_not_rounded_to_whole_errors():
    study = pbcl.load_run("recorded-published")
    changes = study.table("differences", "test", ["contrastive"])
    change = changes.set_index(["against", "metric"]).loc[("control", "antonym")]
    row = pbcl.paper_table(study, 4, "test").loc["Antonym", "This run"]
    ends = [float(end) for end in row["95% interval"].strip("[]").split(",")]
    assert ends == pytest.approx([*change[["low", "high"]] * int(row["rows"])], abs=0.05)


def test_a_run_can_be_sent_to_another_process(smoke, exported):
    for run in (smoke, exported):
        assert pickle.loads(pickle.dumps(run)).table("metrics").equals(run.table("metrics"))


def test_a_misspelt_arm_is_named(smoke):
    with pytest.warns(UserWarning, match="no arm 'contol'"):
        assert smoke.table("metrics", arms="contol").empty


def test_two_arms_are_compared_over_their_seeds(smoke, exported):
    by_seed = [
        pbcl.compare(*(smoke.predictions(arm, "test", seed) for arm in ("control", "contrastive")))
        for seed in (0, 1)
    ]
    changes = sorted(table.loc["nll", "difference"] for table in by_seed)
    for run in (smoke, exported):
        row = run.compare("control", "contrastive").loc["nll"]
        assert [row["seed_low"], row["seed_high"]] == pytest.approx(changes, abs=1e-4)
        assert row["difference"] == pytest.approx(np.mean(changes), abs=1e-4)


def test_an_export_holds_no_text_and_no_label(exported):
    premise = pbcl.load_pairs("sample-test")["premise"][0]
    for file in exported.path.glob("*.csv.gz"):
        assert premise not in gzip.decompress(file.read_bytes()).decode()
    with np.load(exported.path / "logits.npz") as stored:
        assert {(array.dtype.name, array.shape) for array in stored.values()} == {
            ("float16", (90, 3))
        }


def test_logits_join_a_copy_in_another_order_and_spelling(exported, smoke, monkeypatch):
    copy = pbcl.load_pairs("sample-test")[::-1].reset_index(drop=True)
    copy["premise"] = copy["premise"].str.upper().str.replace(".", " .")
    monkeypatch.setattr("pbcl.study.store.load_pairs", lambda name: copy)
    joined = pbcl.load_run(exported.path).predictions("control", "test").logits
    assert np.array_equal(
        joined[::-1], smoke.predictions("control", "test").logits.astype("float16")
    )
    copy.loc[0, "hypothesis"] = "Something else."
    with pytest.raises(ValueError, match="not the one"):
        pbcl.load_run(exported.path).predictions("control", "test")


def test_an_export_replaces_only_an_export(smoke, exported, tmp_path):
    assert pbcl.export_run(smoke, shutil.copytree(exported.path, tmp_path / "again")).seeds == [
        0,
        1,
    ]
    with pytest.raises(ValueError, match="something other"):
        pbcl.export_run(smoke, smoke.path)


def test_an_exports_tables_follow_from_its_logits(exported):
    assert_tables_follow_from_logits(exported)


def test_a_folder_and_its_export_compare_the_same_things(smoke, exported):
    for pair in [("control", "contrastive"), ("baseline", "control"), ("control+T", "contrastive")]:
        ours, theirs = (run.compare(*pair) for run in (smoke, exported))
        assert ours.index.equals(theirs.index) and ours.columns.equals(theirs.columns)


def test_an_export_from_before_the_seeds_were_covered_gets_todays_intervals(exported, tmp_path):
    folder = shutil.copytree(exported.path, tmp_path / "old")
    table = pd.read_csv(folder / "differences.csv.gz")
    table = table.assign(low=table.pop("rows_low"), high=table.pop("rows_high"))
    table.drop(columns=["seed_sd", "rows_shared"]).to_csv(
        folder / "differences.csv.gz", index=False
    )
    old, new = pbcl.load_run(folder).table("differences"), exported.table("differences")
    new = new.drop(columns="rows_shared")
    is_ece, is_accuracy = new["metric"] == "ece", new["metric"] == "accuracy"
    # Its tables do not count the answers that changed, so it lacks the allowance for few of them.
    assert (new["low"] <= old["low"] + 1e-6)[is_accuracy].all()
    assert (new["high"] >= old["high"] - 1e-6)[is_accuracy].all()
    new.loc[is_accuracy, ["low", "high"]] = old[["low", "high"]]
    pd.testing.assert_frame_equal(old[~is_ece], new[~is_ece], atol=1e-6)
    pd.testing.assert_frame_equal(old[is_ece], new[is_ece], atol=0.03)


def test_a_caption_gives_the_seeds_of_its_own_rows(smoke, tmp_path):
    shutil.rmtree(shutil.copytree(smoke.path, tmp_path / "run") / "seed-1/contrastive")
    run = pbcl.load_run(tmp_path / "run")
    assert run.table("metrics", "test", ["contrastive"]).attrs["source"].endswith("; seed 0")
    source = run.table("metrics", "validation").attrs["source"]
    assert source.endswith("seeds 0, 1, but seed 0 for contrastive")
    assert "rows only" in run.compare("control", "contrastive").attrs["source"]
