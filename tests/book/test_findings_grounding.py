"""Each finding that the prose of chapter 15 states, held against the scores of a build."""

import re
import shlex
from functools import cache

import numpy as np
import pandas as pd
import pytest

import pbcl
from pbcl.classes import CLASSES
from tests.book.chapters import executed, holding, run_all, saved_by_a_build
from tools import notebooks

pytestmark = pytest.mark.book
SEEDS = range(5)


@cache
def chapter():
    def saved(name):
        return pbcl.load_predictions(saved_by_a_build(f"grounding/{name}.parquet"))

    raw = saved("raw-0")
    answers = raw.to_frame().rename(columns={"group": "source"})
    if "ctrl" not in set(answers["system"]):
        pytest.skip("that build had stand-ins")
    part = {name: (answers["part"] == name).to_numpy() for name in answers["part"].unique()}
    to_fit = part["train"] | part["calibrate"]
    calibrated = pbcl.fit_calibrator(raw[to_fit], "vector")(raw)
    arms = {"calibrated": [calibrated for _ in SEEDS]}
    for name in ("control", "contrastive"):
        arms[name] = [saved(f"{name}-{seed}") for seed in SEEDS]
        arms[f"{name}+T"] = [pbcl.fit_calibrator(p[part["calibrate"]])(p) for p in arms[name]]
    given = {"raw": raw, "calibrated": calibrated, "arms": arms, "SEEDS": SEEDS}
    cells = holding(15, "def outcome", "def threshold_for", "trials =")
    return executed(cells, answers=answers, part=part, to_fit=to_fit, **given)


@pytest.fixture
def found(real_data):
    return chapter()


def reported(found, arm):
    return [rows[found.part["report"]] for rows in found.arms[arm]]


def overconfidence_in_errors(rows):
    """In standard errors, with a source's answers taken together."""
    gaps = pd.Series(rows.confidence - rows.correct)
    return gaps.sum() / np.linalg.norm((gaps - gaps.mean()).groupby(rows.groups).sum())


def test_the_raw_guard_is_far_too_sure_and_a_vector_repairs_its_ece(found):
    sure = found.raw[found.raw.probabilities[:, 0] > 0.99]
    assert pbcl.score_intervals(sure).loc["accuracy", "high"] < 0.95
    before, after = found.raw[~found.to_fit], found.calibrated[~found.to_fit]
    assert pbcl.compare(before, after).loc["ece", "high"] < -0.03


def test_two_chatbots_got_their_sources_in_lower_case(found):
    is_lower = found.answers["premise"] == found.answers["premise"].str.lower()
    assert sorted(is_lower.groupby(found.answers["system"]).mean().round(1)) == [0, 0, 1, 1]


def test_the_risk_of_the_passed_answers_differs_between_chatbots(found):
    right = pd.DataFrame(
        pbcl.score_intervals(rows[rows.predicted == 0]).loc["accuracy"]
        for rows in found.chatbots.values()
    )
    assert right["low"].max() - right["high"].min() > 0.1


def test_a_pooled_guarantee_does_not_cover_the_passes_and_theirs_is_refused(found):
    decide, (final, *_) = found.calibrated[found.part["decide"]], reported(found, "calibrated")
    threshold = pbcl.fit_threshold(decide, 0.1)["threshold"]
    assert 1 - final.correct[final.confidence >= threshold].mean() < 0.1
    assert found.outcome(final, threshold)["risk"] > 0.1
    assert found.threshold_for(decide, 0.1) == np.inf


def test_training_helps_and_the_margin_loss_harms_by_making_the_head_unsure(found):
    control, contrastive = reported(found, "control"), reported(found, "contrastive")
    assert pbcl.compare(reported(found, "calibrated"), control).loc["nll", "high"] < 0
    assert pbcl.compare(control, contrastive).loc["nll", "low"] > 0
    assert all(abs(overconfidence_in_errors(rows)) < 2 for rows in control)
    assert all(overconfidence_in_errors(rows) < -2 for rows in contrastive)


def test_training_makes_the_strict_guarantee_likelier_but_not_certain(found):
    strict = found.trials[found.trials["limit"] == 0.1]
    granted = (strict["passed"] > 0).groupby(strict["arm"]).mean()
    assert granted["calibrated"] + 0.2 < granted["control+T"] < 0.9


def test_the_passed_answers_stay_inside_the_limit_on_held_out_sources(found):
    trained = found.trials[found.trials["arm"] != "calibrated"]
    for (limit, _), own in trained.groupby(["limit", "arm"]):
        assert own["risk"].mean() < limit
    shipped = found.arms["control+T"][0]
    threshold = found.threshold_for(shipped[found.part["decide"]], 0.15)
    assert found.outcome(shipped[found.part["report"]], threshold)["risk"] < 0.15


def test_a_temperature_can_change_an_answer_between_summed_classes():
    row = pbcl.Predictions(np.log([[0.55, 0.25, 0.2]]), ["not_entailment"], CLASSES)
    assert (row.predicted[0], row.with_temperature(2).predicted[0]) == (0, 1)


def test_the_words_and_the_audit_page_follow_a_students_edits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    edits = [('METHOD = "vector"', 'METHOD = "platt"'), ("STRICT = 0.1", "STRICT = 0.2")]
    edits += [("RISK = 0.15", "RISK = 0.35"), ("range(5)", "range(2)"), ("range(100)", "range(4)")]
    ran = run_all("15", *edits)
    assert "the platt calibrator" in ran.page and "vector" not in ran.page
    assert "guarantee of 20% is granted" in ran.page and "of 4 deals" in ran.page
    assert "and 2 seeds" in ran.page and "at most 35% of the passed" in ran.page
    lost = re.search(r"(\d+%) of the supported answers are turned away", ran.page)[1]
    assert "at most 35%" in ran.audit and f"turns away {lost}" in ran.audit
    served = ran.rule(pbcl.predict(ran.folder / "guard", ran.answers[:20]))
    pd.testing.assert_frame_equal(served, ran.rule(ran.shipped[:20]), atol=1e-3)


def test_the_commands_work_as_typed(command, smoke, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, texts = smoke.model_path("control"), pbcl.load_pairs("sample-train")
    rng, parts = np.random.default_rng(0), ["fit", "decide", "report", "new"]
    rows = pd.DataFrame({key: rng.choice(texts[key], 2400) for key in ("premise", "hypothesis")})
    rows["premise"] += [f" ({row})" for row in rng.permutation(2400)]
    # The labels follow the model's own ranking, so that there is something to guarantee.
    ranks = pd.Series(pbcl.predict(model, rows).probabilities[:, 0]).rank(pct=True)
    is_supported = ranks + rng.normal(0, 0.1, 2400) > 0.5
    labels = np.where(is_supported, "entailment", "not_entailment")
    labelled = rows.assign(label=labels, system=rng.choice(["one", "other"], 2400))
    for number, name in enumerate(parts):
        (rows if name == "new" else labelled)[number::4].to_csv(f"{name}.csv", index=False)
    (path,) = notebooks.named(["15"], notebooks.chapters())
    (typed,) = re.findall(r"(?s)```bash\n(.*?)```", notebooks.prose(path))
    _, loop, predict, _, *others = typed.replace("\\\n", "").splitlines()
    assert loop == f"for part in {' '.join(parts)}; do"
    for line in [predict.replace("$part", name) for name in parts] + others:
        status, _, error = command(*shlex.split(line.replace("$MODEL", model.as_posix()))[1:])
        assert status == 0, (line, error)
    answered = pd.read_csv("answers.csv")["answered"]
    assert answered.mean() > 0.3 and is_supported[3::4][answered.to_numpy()].mean() > 0.8
    assert "at most 20%" in (tmp_path / "audit.html").read_text("utf-8")
