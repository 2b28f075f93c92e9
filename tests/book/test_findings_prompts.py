"""Each finding that the prose of chapter 14 states, held against the answers of a build."""

from functools import cache

import numpy as np
import pytest
from scipy.special import softmax

import pbcl
from tests.book.chapters import executed, holding, run_all, saved_by_a_build

pytestmark = pytest.mark.book
PLAIN, REVERSED, BEST = "plain question", "reversed letters", "listed options"


@cache
def chapter():
    files = {name: saved_by_a_build(f"prompts/{name}.csv") for name in [PLAIN, REVERSED, BEST]}
    prompted = {name: pbcl.load_predictions(file) for name, file in files.items()}
    words = "to_fit =", "def repaired", "def diagnosis", "flattened", "agreement_among", "RISK ="
    return executed(holding(14, *words), prompted=prompted)


@pytest.fixture
def asked(real_data):
    return chapter()


def test_the_words_follow_a_students_edits(tmp_path, monkeypatch):
    """On the tiny stand-in, whose scores are replaced by those of a model that knows something."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PBCL_RUNS", str(tmp_path))
    knows = "np.log(softmax(2 * np.eye(3)[pairs['label'].map(CLASSES.index)] + noise, axis=1))"
    edited = run_all(
        "14",
        ("ROWS = 400", "ROWS = 60"),
        ("np.vstack(scores)", knows),
        ("transformers.logging.", "# "),
        ('SAMPLES = "listed options", [2, 5, 20]', 'SAMPLES = "plain question", [3, 7]'),
        ("RISK = 0.15", "RISK = 0.6"),
        softmax=softmax,
        noise=np.random.default_rng(0).normal(0, 1.5, (60, 3)),
    )
    for words in ["tiny-t5 is right on", "7 samples", "risk of 60% with the plain", "the 30 rows"]:
        assert words in edited.page
    assert not any(old in edited.page for old in ["flan-t5-small is", "20 samples", "15% with"])


def change(asked, prompt, repair):
    versions = asked.versions[prompt]
    return pbcl.compare(versions["raw"], versions[repair]).loc["accuracy"]


def test_only_the_listed_options_get_a_mix_of_answers(asked):
    shares = {name: np.eye(3)[rows.predicted].mean(0) for name, rows in asked.prompted.items()}
    assert shares[PLAIN][1] < 0.01 and shares[REVERSED][0] > 0.95
    assert shares[BEST] == pytest.approx(1 / 3, abs=0.1)


def test_the_plain_question_has_a_bias_that_needs_no_labels(asked):
    temperature, batch, vector = (
        change(asked, PLAIN, repair) for repair in ("temperature", "batch", "vector")
    )
    assert temperature["difference"] == 0
    versions = asked.versions[PLAIN]
    for repair, accuracy in {"batch": batch, "vector": vector}.items():
        assert accuracy["difference"] > 0.05 and accuracy["low"] < 0
        assert pbcl.compare(versions["temperature"], versions[repair]).loc["nll", "high"] < 0
    assert batch["b"] == pytest.approx(vector["b"], abs=0.03)
    assert (asked.diagnoses.loc[PLAIN, "AUC"] > 0.5).all()


def test_the_reversed_letters_are_ranked_backwards_and_a_vector_turns_them(asked):
    assert "temperature" not in asked.versions[REVERSED]
    raw, batch = (pbcl.score(asked.versions[REVERSED][name]) for name in ("raw", "batch"))
    assert batch["ece"] < raw["ece"] - 0.1 and batch["accuracy"] <= raw["accuracy"] < 0.4
    assert batch["accuracy"] + batch["overconfidence"] < raw["accuracy"] + raw["overconfidence"]
    vector = change(asked, REVERSED, "vector")
    assert vector["b"] / vector["a"] == pytest.approx(2, abs=0.15)
    backwards = asked.diagnoses.loc[REVERSED].loc[["entailment", "contradiction"]]
    assert (backwards["AUC"] < 0.3).all() and (backwards["Vector's scale"] < 0).all()


def test_the_best_prompt_beats_every_repaired_bad_one(asked):
    best = asked.versions[BEST]["raw"]
    for rows in [*asked.versions[PLAIN].values(), *asked.versions[REVERSED].values()]:
        assert pbcl.compare(rows, best).loc["accuracy", "low"] > 0
    assert pbcl.score(best)["ece"] < pbcl.score(best)["ece_floor"]


def test_the_lowest_ece_belongs_to_a_model_that_guesses(asked):
    guessing = pbcl.score(asked.flattened)
    assert guessing["ece"] < asked.results.xs("ece", level="metric")["value"].min()
    assert (guessing["accuracy"], guessing["nll"]) == pytest.approx((1 / 3, np.log(3)), abs=0.03)


def test_an_accuracy_is_uncertain_by_about_7_points(asked):
    _, low, high = asked.results.loc[PLAIN, "vector", "accuracy"]
    assert (~asked.to_fit).sum() == 200 and (high - low) / 2 == pytest.approx(0.07, abs=0.005)


def test_agreement_is_overconfident_with_few_samples_and_approaches_the_scores(asked):
    few = asked.sampled["2 samples"]
    assert pbcl.score_intervals(few).loc["overconfidence", "low"] > 0
    *means, own = (rows.confidence.mean() for rows in asked.sampled.values())
    gaps = [abs(mean - own) for mean in means]
    assert gaps == sorted(gaps, reverse=True) and gaps[-1] < 0.02


def test_unanimous_errors_make_nll_infinite_until_a_calibrator_adds_a_floor(asked):
    assert pbcl.score(asked.held)["nll"] == np.inf > pbcl.score(asked.calibrator(asked.held))["nll"]


def test_the_threshold_answers_and_keeps_its_guarantee(asked):
    assert asked.answered.mean() > 0.4
    assert 1 - asked.check.correct[asked.answered].mean() <= asked.RISK
