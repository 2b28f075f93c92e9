"""Each finding that the prose of chapters 6 to 8 states, held against the recorded studies."""

import os
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import pbcl
from pbcl.classes import CLASSES
from pbcl.teaching.summaries import UNCLEAR, direction
from tests.book.chapters import executed, holding, run_all

MAIN, LAST_STAGE, CLIPPING = "recorded", "recorded-published", "recorded-clipping"
READINGS, SECOND = "recorded-frozen", "recorded-frozen-2"
PAIR, REMEDIES = ["control", "contrastive"], ["contrastive", "control+T"]
ANLI = ["anli-r1", "anli-r2", "anli-r3"]
OTHER_SETS = [*ANLI, "chaosnli", "contrast", "mnli", "hans"]
PAPERS_GAIN = 0.030
study = cache(pbcl.load_run)


def seeds(name, arm, metric="ece", split="test"):
    return study(name).table("metrics", split, [arm])[metric].to_numpy()


def mean(*arguments):
    return seeds(*arguments).mean()


def change(name, a, b, metric="ece", split="test"):
    return study(name).compare(a, b, split).loc[metric]


def test_6_the_temperature_by_hand_is_the_packages(real_data):
    page = executed(holding(6, "minimize_scalar"), main=study(MAIN))
    assert page.best == pytest.approx(pbcl.fit_temperature(page.held_out), abs=1e-3)


def test_6_the_visible_rule_is_the_one_behind_every_finding():
    judge = executed(holding(6, "def judge"), main=study(MAIN), ARM="contrastive").judge
    for low, high in [(-2, -1), (-1, 0), (-1, 1), (0, 1), (1, 2)]:
        assert judge({"low": low, "high": high}) == direction({"low": low, "high": high})


def test_6_both_remedies_come_nearer_to_the_diagonal():
    assert max(mean(MAIN, arm) for arm in REMEDIES) < mean(MAIN, "control")


def test_6_the_loss_has_the_lower_ece_and_a_temperature_the_lower_nll():
    control, loss, scaled = (mean(MAIN, arm) for arm in ("control", *REMEDIES))
    assert 0 < scaled - loss < (control - scaled) / 2
    for metric, expected in {"ece": "lower", "nll": "higher", "accuracy": "lower"}.items():
        assert direction(change(MAIN, "control+T", "contrastive", metric)) == expected


def test_6_the_remedies_improve_the_forecast_of_the_risk(real_data):
    risks = run_all("06", until="def abstaining").risks
    misses = (risks["Risk, in fact"] - risks["Risk, as forecast"]).abs()
    assert risks.loc["control", "Risk, in fact"] > 1.5 * risks.loc["control", "Risk, as forecast"]
    assert misses[REMEDIES].max() < misses["control"]


def test_6_the_risk_coverage_curves_nearly_coincide():
    curves = study(MAIN).table("abstention", "test").groupby(["arm", "threshold"]).mean(True)

    def risks(arm):
        curve = curves.loc[arm].dropna().sort_values("coverage")
        return np.interp([0.4, 0.6, 0.8, 1], curve["coverage"], curve["risk"])

    for arm in REMEDIES:
        assert risks(arm) == pytest.approx(risks("control"), abs=0.01)
        assert risks(arm).mean() > risks("control").mean() - 0.001


def test_6_the_reading_decides():
    others = ["prob", "logit", "mean", "prob-mean", "logit-mean"]
    assert mean(READINGS, "contrastive") < min(mean(READINGS, f"contrastive-{o}") for o in others)
    assert direction(change(READINGS, "control", "contrastive-logit")) == "higher"


def test_6_and_8_the_authors_reading_does_much_less_than_ours():
    theirs, ours = (change(MAIN, "control", arm) for arm in ("public-code", "contrastive"))
    assert direction(theirs) == UNCLEAR and abs(theirs["difference"]) < -ours["difference"] / 10


@pytest.mark.parametrize("ablation", ["contrastive-flat", "other-premises"])
def test_6_neither_ablation_breaks_the_loss(ablation):
    assert direction(change(READINGS, "control", ablation)) == "lower"
    assert direction(change(READINGS, ablation, "contrastive")) == UNCLEAR


@pytest.mark.parametrize("arm", ["alpha-0.9", "contrastive-2-epochs", "label-smoothing", "focal"])
def test_6_these_go_straight_through_calibration(arm):
    small, usual, large = (
        mean(READINGS, one, "overconfidence") for one in ("alpha-0.1", "contrastive", arm)
    )
    assert small > usual > 0 > large


def test_6_a_wider_margin_makes_the_model_surer():
    arms = ("contrastive", "margin-1", "margin-2")
    excess = [mean(READINGS, arm, "overconfidence") for arm in arms]
    assert excess == sorted(excess)


def test_6_the_loss_overshoots_on_the_second_checkpoint():
    for arm in ("baseline", "control"):
        assert mean(SECOND, arm, "overconfidence") < mean(READINGS, arm, "overconfidence")
    assert (seeds(SECOND, "contrastive", "overconfidence") < 0).all()
    assert direction(change(SECOND, *PAIR, "nll")) == "higher"
    assert mean(SECOND, "control+T") < mean(SECOND, "control")


@pytest.mark.parametrize("arm", ["control", *REMEDIES])
def test_7_confidence_falls_except_on_hans_and_accuracy_falls_further(arm):
    for split in OTHER_SETS:
        surer = mean(MAIN, arm, "confidence", split) > mean(MAIN, arm, "confidence")
        assert surer == (split == "hans")
        assert mean(MAIN, arm, "overconfidence", split) > abs(mean(MAIN, arm, "overconfidence"))
    assert mean(MAIN, arm, "accuracy", "hans") == pytest.approx(0.5, abs=0.02)


def test_7_on_anli_every_arm_guesses_and_claims_to_be_right():
    for arm, split in product(["control", *REMEDIES], ANLI):
        assert mean(MAIN, arm, "accuracy", split) < 0.345
        assert mean(MAIN, arm, "confidence", split) > 0.5
        assert mean(MAIN, arm, "ece", split) > 4 * mean(MAIN, arm)


def test_7_no_set_gains_accuracy_and_all_lose_ece():
    for split in ["test", *OTHER_SETS]:
        expected = "lower" if split in ("test", "contrast") else UNCLEAR
        assert direction(change(MAIN, *PAIR, "accuracy", split)) == expected
        assert direction(change(MAIN, *PAIR, "ece", split)) == "lower"


def test_7_both_arms_suffer_most_when_the_premise_changes():
    accuracy = study(MAIN).table("contrast", arms=PAIR).pivot_table("accuracy", "kind", "arm")
    assert (accuracy.drop("whole_group").idxmin() == "revised_premise").all()


def test_7_the_weights_teach_no_caution_at_high_overlap():
    errors = study(MAIN).table("overlap", "test", PAIR).pivot_table("error_rate", "overlap", "arm")
    assert (errors["contrastive"] - errors["control"]).tail(3).min() > -0.005


def test_7_both_arms_fall_for_all_three_heuristics():
    hans = study(MAIN).table("hans", arms=PAIR)
    accuracy = hans.pivot_table("accuracy", ["heuristic", "arm"], "label")
    assert (accuracy["entailment"] > 0.75).all() and (accuracy["non-entailment"] < 0.3).all()


def test_7_less_confidence_everywhere_is_not_human_disagreement():
    votes = study(MAIN).table("votes").groupby("arm").mean(True)
    gaps = (votes["confidence"] - votes["human_majority"]).abs()
    assert gaps[REMEDIES].max() < gaps["control"]
    assert (votes["total_variation"][REMEDIES] > 0.9 * votes["total_variation"]["control"]).all()


def test_8_the_public_runs_are_as_listed(real_data):
    if not (folder := os.environ.get("PBCL_PUBLIC_RUNS")):
        pytest.skip("PBCL_PUBLIC_RUNS is not set")
    labels = pbcl.load_pairs("snli-validation")["label"]
    with np.load(Path(folder) / "logits.npz") as stored:
        runs = [pbcl.Predictions(logits, labels, CLASSES) for logits in stored.values()]
    points = np.array([(pbcl.score(run)["ece"], (run.confidence > 0.99).mean()) for run in runs])
    listed = executed(holding(8, "public_runs =")).public_runs
    assert sorted(map(tuple, points.round(3))) == listed


@pytest.mark.parametrize(("clip", "size"), [(9, 1), (0.3, 1), (0.3, 8), (0.02, 8), (0.02, 32)])
def test_8_gradient_descent_rests_where_the_toy_says(clip, size):
    rng, logits = np.random.default_rng(0), np.zeros(400)
    rate = 0.02 / min(clip, 0.4)
    for _ in range(6000):
        mean_label = rng.binomial(size, 0.95, len(logits)) / size
        logits += rate * np.clip(mean_label - expit(logits), -clip, clip)
    at_rest = executed(holding(8, "def at_rest")).at_rest
    assert expit(logits).mean() == pytest.approx(at_rest(clip, size), abs=0.002)


def test_8_the_toys_numbers():
    at_rest = executed(holding(8, "def at_rest")).at_rest
    given = [(0.3, 1), (0.3, 8), (0.02, 8), (0.01, 32, 0.99)]
    assert [round(at_rest(*one), 3) for one in given] == [0.984, 0.95, 0.99, 0.996]
    assert at_rest(0.02, 8, 0.9) < 0.9


def test_8_a_tighter_threshold_does_more_harm_only_on_small_batches():
    rests = run_all("08", until="ACCURACY, CLIPS =").rests
    small, large = rests.loc[:"8"], rests.loc["16":]
    assert (small.diff(axis=1).iloc[:, 1:] > 0).all(axis=None) and 0.95**8 > 0.5 > 0.95**16
    assert (large - 0.95).abs().max(axis=None) < 0.011
    assert large.loc["16", "clipped at 0.02"] < large.loc["16", "clipped at 0.05"]


def test_8_trainers_threshold_is_tight():
    log = study(LAST_STAGE).table("training", arms=["batch-8"])
    assert log["gradient_norm"].mean() > 10 and log["clipped"].mean() > 0.5


def test_8_the_batch_size_matters_only_with_clipping():
    clipped = [mean(READINGS, f"batch-{size}") for size in (8, 16, 32, 64)]
    free = [mean(READINGS, f"batch-{size}-unclipped") for size in (8, 16, 32, 64)]
    assert clipped[0] > clipped[1] > max(clipped[2:]) and np.ptp(free) < np.ptp(clipped) / 5
    assert direction(change(READINGS, "batch-8", "batch-8-unclipped")) == "lower"


def test_8_the_defaults_are_as_large_as_the_papers_result():
    ece = change(LAST_STAGE, "batch-8", "batch-8-unclipped")
    assert ece["a"] == pytest.approx(0.066, abs=0.002)
    assert direction(ece) == "lower" and -ece["difference"] > PAPERS_GAIN


def test_8_an_unfair_control_would_show_the_papers_gain():
    unfair, fair = (change(LAST_STAGE, a, "public-code") for a in ("batch-8", "control"))
    assert (unfair["a"], unfair["b"]) == pytest.approx((0.066, 0.036), abs=0.002)
    assert direction(unfair) == "lower" and abs(fair["difference"]) < 0.001


def test_8_trainers_defaults_are_the_ones_named():
    from transformers import TrainingArguments

    assert TrainingArguments.per_device_train_batch_size == 8
    assert TrainingArguments.max_grad_norm == 1.0


def test_8_a_clip_of_0_turns_it_off_and_none_raises(tmp_path):
    import torch
    from transformers import Trainer, TrainingArguments

    class Line(torch.nn.Linear):
        def forward(self, x):
            return {"loss": super().forward(x).sum()}

    def step(clip):
        settings = {"optim": "sgd", "learning_rate": 1, "max_steps": 1, "save_strategy": "no"}
        arguments = TrainingArguments(tmp_path, max_grad_norm=clip, use_cpu=True, **settings)
        model = Line(1, 1, bias=False)
        before = model.weight.item()
        Trainer(model, arguments, train_dataset=[{"x": torch.tensor([100.0])}]).train()
        return before - model.weight.item()

    assert (step(1.0), step(0)) == pytest.approx((1, 100), rel=1e-4)
    with pytest.raises(TypeError):
        step(None)


def test_8_clipping_costs_calibration_in_ordinary_fine_tuning():
    on, off = "trainer-defaults", "trainer-defaults-unclipped"
    assert (seeds(CLIPPING, off, "overconfidence") > 0.05).all()
    assert direction(change(CLIPPING, on, off)) == "lower"
    assert direction(change(CLIPPING, on, off, "accuracy")) == UNCLEAR
    assert all(mean(CLIPPING, f"{arm}+T") < mean(CLIPPING, arm) / 2 for arm in (on, off))
    assert direction(change(CLIPPING, f"{on}+T", f"{off}+T", "nll")) == "lower"
    assert direction(change(CLIPPING, f"{on}+T", off)) == "higher"


def test_8_the_main_studys_ece_falls_by_a_larger_share_than_the_papers():
    ece = change(MAIN, *PAIR)
    assert direction(ece) == "lower" and -ece["difference"] / ece["a"] > PAPERS_GAIN / 0.066


def test_6_the_words_follow_a_students_arm_and_threshold(real_data):
    edits = [('ARM = "contrastive"', 'ARM = "baseline"'), ("THRESHOLD = 0.8", "THRESHOLD = 0.9")]
    page = run_all("06", *edits, until="forecast, in words").page
    ece = mean(MAIN, "baseline")
    assert f"ECE on test is higher for baseline ({ece:.3f}) than for control+T" in page
    coverage = (study(MAIN).predictions("control", "test").confidence >= 0.9).mean()
    assert f"threshold of 0.9, the control's first seed answers {coverage:.1%}" in page
    assert "contrastive" not in page


def test_7_the_words_follow_a_students_arm_and_rows():
    edits = ('ARM = "contrastive"', 'ARM = "baseline"'), ("ROWS = 50_000", "ROWS = 300")
    page = run_all("07", *edits).page
    assert f"For baseline, ECE is {mean(MAIN, 'baseline'):.3f} on SNLI test" in page
    assert "The arm is baseline." in " ".join(page.split()) and "on 300 hypotheses" in page
    assert "contrastive" not in page


def test_8_the_words_follow_a_students_toy():
    run = run_all("08", ("= 0.95, [0.3, 0.05, 0.02]", "= 0.99, [0.01]"))
    rest = run.at_rest(0.01, 8, 0.99)
    assert f"right on 99% of its rows, clipped at 0.01, rests at {rest:.3f} with" in run.page
    assert not any(old in run.page for old in ("95% of its", "clipped at 0.05", "Not recorded"))


def test_6_doubled_the_loss_has_no_clear_lead_over_a_temperature(real_data):
    edit = 'ARM = "contrastive"', 'ARM = "contrastive-double"'
    page = run_all("06", edit, until="# @title The control's forecast").page
    assert "ECE on test is not clearly different between contrastive-double" in page
