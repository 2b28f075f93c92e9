import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import pbcl
from benchmarks import coverage
from pbcl.analysis.bootstrap import GroupTotals
from pbcl.analysis.comparison import differences
from pbcl.analysis.intervals import Sample
from tests.helpers import marked, random_predictions


def test_group_sums_equal_scoring_the_resampled_rows():
    predictions, group = random_predictions(0, sharpness=2), np.arange(300) // 3
    counts = np.bincount(np.random.default_rng(0).integers(100, size=100), minlength=100)
    rows = np.repeat(np.arange(300), counts[group])
    direct = pbcl.score(pbcl.Predictions(predictions.logits[rows], predictions.labels[rows]))
    totals = GroupTotals(Sample(predictions, group, 10), group, {})
    assert totals.metrics(counts[:, None])[:, 0] == pytest.approx([direct[n] for n in totals.names])


def test_the_resamples_are_paired():
    table = pbcl.compare(random_predictions(0), random_predictions(0))
    assert (table[["difference", "low", "high"]] == 0).all(axis=None)


def test_a_runs_arms_get_the_allowances_of_two_files_on_few_rows():
    a = random_predictions(0, rows=100)
    b = a.with_logits(a.logits + [0.1, 0, 0], "nudged")
    of_files, of_arms = pbcl.compare(a, b), differences([(a, b)], np.arange(100))
    pd.testing.assert_frame_equal(
        of_arms.loc[of_files.index, of_files.columns], pd.DataFrame(of_files)
    )
    accuracy = of_arms.loc["accuracy"]
    assert accuracy["low"] < accuracy["rows_low"] - 0.01


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_a_temperature_leaves_accuracy_certain(kind):
    drawn = random_predictions(0)
    rows = pbcl.Predictions(drawn.logits.astype(kind), drawn.labels)
    accuracy = pbcl.compare(rows, rows.with_temperature(1.37)).loc["accuracy"]
    assert accuracy[["low", "high"]].tolist() == [0, 0]


def test_seeds_are_averaged_and_their_range_kept():
    pairs = [(random_predictions(0), random_predictions(0, sharpness=s)) for s in (1, 3)]
    row = differences(pairs, np.arange(300)).loc["nll"]
    gap = pbcl.score(pairs[1][1])["nll"] - pbcl.score(pairs[1][0])["nll"]
    assert row[["seed_low", "difference", "seed_high"]].tolist() == pytest.approx([0, gap / 2, gap])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"labels": [1, 0]}, "row 1 the label"),
        ({"labels": [0, -1]}, "2 labelled rows against 1"),
        ({"premises": ["p", "z"]}, "only one of them has the premise 'q'"),
        ({"classes": ["a", "c"]}, "the classes"),
    ],
)
def test_other_rows_are_refused(change, message):
    usual = {"logits": np.eye(2), "labels": [0, 1], "classes": ["a", "b"], "premises": ["p", "q"]}
    with pytest.raises(ValueError, match=message):
        pbcl.compare(pbcl.Predictions(**usual), pbcl.Predictions(**usual | change))


@pytest.mark.parametrize("key", ["ids", "texts", "premises"])
def test_rows_are_paired_by_what_names_them(key):
    rows, names = random_predictions(0), np.arange(300)
    a = pbcl.Predictions(rows.logits, rows.labels, **{key: names})
    b = a.with_temperature(1.3)
    # The labels still line up, so only the names show that the order differs.
    shuffled = np.empty(300, dtype=int)
    for label in range(3):
        shuffled[a.labels == label] = np.flatnonzero(a.labels == label)[::-1]
    pd.testing.assert_frame_equal(pbcl.compare(a, b[shuffled]), pbcl.compare(a, b))
    with pytest.raises(ValueError, match="only one of them has the .* '0'"):
        pbcl.compare(a, pbcl.Predictions(rows.logits, rows.labels, **{key: names + 1}))


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"groups": np.arange(300) % 5}, "here are 5 premises or groups"),
        (
            {"weights": [100] * 5 + [1] * 295},
            "300 rows, so unequal that their effective sample size is 13",
        ),
    ],
)
def test_too_few_groups_get_no_interval(how, message):
    rows = pbcl.Predictions(random_predictions(0).logits, random_predictions(0).labels, **how)
    with pytest.raises(ValueError, match=message):
        pbcl.compare(rows, rows.with_temperature(2))
    with pytest.raises(ValueError, match=message):
        pbcl.score_intervals(rows)


def test_answers_that_happen_to_agree_do_not_prove_equal_accuracy():
    rows = random_predictions(0, 100)
    nudged = rows.with_logits(rows.logits + [0, 0, 0.001], "nudged")
    change = pbcl.compare(rows, nudged).loc["accuracy", ["low", "difference", "high"]]
    assert change.tolist() == pytest.approx([-0.0392, 0, 0.0392], abs=1e-4)


def test_without_errors_a_surer_model_is_not_called_better():
    rows = random_predictions(0)[random_predictions(0).correct]
    table = pbcl.compare(rows, rows.with_temperature(0.1))
    assert table.loc["nll", "high"] == np.inf and "Only accuracy has" in table.attrs["source"]


@pytest.mark.filterwarnings("error")
def test_a_masked_label_gives_an_infinite_nll_and_spoils_nothing_else():
    plain = random_predictions(0)
    logits = plain.logits.copy()
    logits[3, plain.labels[3]] = -np.inf
    rows = pbcl.Predictions(logits, plain.labels)
    assert (pbcl.score(rows)["nll"], pbcl.score(rows)["masked_labels"]) == (np.inf, 1)
    for table in pbcl.score_intervals(rows), pbcl.compare(rows, rows.with_temperature(2)):
        assert np.isfinite(table.drop("nll")).all(axis=None)
    assert "NLL is infinite" in table.attrs["source"]


def test_the_order_of_columns_does_not_matter():
    a = random_predictions(0)
    b = pbcl.Predictions(a.logits[:, ::-1], 2 - a.labels, a.classes[::-1])
    assert pbcl.compare(a, b)["difference"].abs().max() < 1e-12


def test_a_class_matches_itself_after_saving(tmp_path):
    a = pbcl.Predictions(random_predictions(0).logits, [0, 1, 2] * 100, ["Cat A", "_b", "C"])
    pbcl.save_predictions(a, tmp_path / "a.csv")
    assert (pbcl.compare(a, pbcl.load_predictions(tmp_path / "a.csv"))["difference"] == 0).all()


@pytest.mark.parametrize("resamples", [99, 10**9, 500.5])
def test_the_resamples_have_limits(resamples):
    with pytest.raises(ValueError, match="between 100 and 1,000,000"):
        pbcl.compare(random_predictions(0), random_predictions(0), resamples=resamples)


def test_many_bins_and_resamples_take_little_memory():
    a, b = random_predictions(0, 40), random_predictions(0, 40, sharpness=2)
    tracemalloc.start()
    table = pbcl.compare(a, b, bins=10_000, resamples=20_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    assert table.loc["ece", "b"] == pytest.approx(pbcl.score(b, 10_000)["ece"])


def test_the_interval_by_hand():
    of_b = [random_predictions(0, sharpness=one) for one in (2, 2.2, 3)]
    table = pbcl.compare([random_predictions(0)] * 3, of_b)
    nll = [pbcl.score(one)["nll"] - pbcl.score(random_predictions(0))["nll"] for one in of_b]
    row, of_seeds = table.loc["nll"], 4.302653 * np.std(nll, ddof=1) / np.sqrt(3)
    assert row["low"] == pytest.approx(
        np.mean(nll) - np.hypot(np.mean(nll) - row["rows_low"], of_seeds)
    )
    assert row["high"] == pytest.approx(
        np.mean(nll) + np.hypot(row["rows_high"] - np.mean(nll), of_seeds)
    )
    assert "covers the rows and 3 seeds" in table.attrs["source"]


def test_one_model_a_side_says_what_its_interval_is_about_and_prints_every_column():
    table = pbcl.compare(random_predictions(0), random_predictions(0, sharpness=2))
    assert table.loc["nll", "low"] == pytest.approx(table.loc["nll", "rows_low"])
    with pd.option_context("display.max_columns", 3):
        assert set(table.columns) <= set(str(table).split()) and "these two models" in str(table)
    with pytest.raises(ValueError, match="A has 2 models and B has 1"):
        pbcl.compare([random_predictions(0)] * 2, random_predictions(0))


@given(st.integers(0, 999), st.integers(20, 200), st.integers(1, 3), st.sampled_from([3, 50]))
def test_an_estimate_lies_inside_its_interval(seed, rows, seeds, bins):
    a = [random_predictions(seed, rows, sharpness=1 + one / 9) for one in range(seeds)]
    table = pbcl.compare(
        a, [random_predictions(seed, rows, sharpness=2)] * seeds, bins, resamples=100
    )
    assert table["difference"].between(table["low"], table["high"]).all()


@pytest.fixture
def small_world(monkeypatch):
    monkeypatch.setattr(coverage, "MANY_PREMISES", 30_000)


def test_the_interval_covers_noisy_seeds_where_the_rows_alone_do_not(small_world):
    shares = coverage.over_seeds(60, seeds=[3], noises=[10], resamples=100).iloc[0]
    assert shares[["accuracy", "ece", "nll", "brier"]].min() > 0.85 > 0.7 > shares["ece, rows only"]


def test_eces_interval_holds_against_a_calibrated_model(small_world):
    shares = coverage.against_calibrated(40, [2000], [1.5])
    assert shares["interval"].min() >= 0.9 and shares["resamples alone"].max() < 0.6


@pytest.mark.parametrize("seed", range(5))
def test_a_temperature_changes_accuracy_by_exactly_nothing(seed):
    rng = np.random.default_rng(seed)
    model = pbcl.Predictions(3 * rng.standard_normal((900, 3)), rng.integers(3, size=900))
    change = pbcl.compare(model, model.with_temperature(2.3), resamples=100).loc["accuracy"]
    assert change[["difference", "low", "high"]].tolist() == [0, 0, 0]


def test_a_studys_differences_have_only_accuracys_bounds_where_errors_are_few():
    rows = marked(*["0.9+"] * 95, *["0.9-"] * 5)
    table = differences([(rows, rows.with_temperature(2))], np.arange(100))
    assert np.isfinite(table["high"]).to_dict() == {
        name: name == "accuracy" for name in table.index
    }


def test_buckets_of_groups_cover_as_often_as_the_groups_do(small_world, monkeypatch):
    of_groups = coverage.in_buckets(100, premises=2000, resamples=200)
    monkeypatch.setattr("pbcl.analysis.bootstrap.MOST_GROUPS", 1000)
    monkeypatch.setattr("pbcl.analysis.bootstrap.BUCKETS", 200)
    of_buckets = coverage.in_buckets(100, premises=2000, resamples=200)
    assert of_buckets.tolist() == pytest.approx(of_groups.tolist(), abs=0.04)


def test_buckets_keep_a_group_whole_and_give_students_interval():
    rows, again = random_predictions(0, 31_000, sharpness=2), np.repeat(np.arange(31_000), 3)
    a = pbcl.Predictions(rows.logits[again], rows.labels[again], groups=again)
    table = pbcl.compare(a, a.with_temperature(2))
    assert "resamples of 5,000 random buckets of groups" in table.attrs["source"]
    old, new = (
        -np.log(one.probabilities[range(31_000), one.labels])
        for one in (rows, rows.with_temperature(2))
    )
    student = stats.ttest_rel(new, old).confidence_interval()
    ours = table.loc["nll", ["low", "high"]].tolist()
    assert ours == pytest.approx(student, abs=0.06 * (student.high - student.low))


def test_rows_that_differ_only_in_white_space_are_paired():
    rows = random_predictions(0)
    a, b = (
        pbcl.Predictions(rows.logits, rows.labels, texts=[f"row{gap}{n}" for n in range(300)])
        for gap in (" ", "\n ")
    )
    assert (pbcl.compare(a, b[::-1])["difference"] == 0).all()


def test_each_sides_accuracy_is_the_plain_share():
    rows = marked(*["0.8+"] * 1429, *["0.8-"] * 571)
    assert pbcl.compare(rows, rows, resamples=100).loc["accuracy", "a"] == 1429 / 2000
