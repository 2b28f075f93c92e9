import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mapie.classification import SplitConformalClassifier
from scipy.stats import binom, binomtest

import pbcl
from benchmarks.calibrators import Scores
from pbcl.analysis.risk_control import binomial_test, design_effects, last_to_pass
from tests.helpers import marked, random_predictions

GRID = 0.999 - 0.498 * np.linspace(1, 0, 5000) ** 3  # mostly sure, as real models are
# The chance of an error at each confidence.
WORLDS = {
    "calibrated": 1 - GRID,
    "just too risky everywhere": np.full(len(GRID), 0.052),
    "wrong where surest": np.where(np.arange(len(GRID)) >= 4900, 0.3, (1 - GRID) / 2),
}


def two_classes(confidence, wrong, premises=None):
    logits = np.log([confidence, 1 - confidence]).T
    return pbcl.Predictions(logits, wrong.astype(int), premises=premises)


def threshold_or_silence(predictions):
    try:
        return pbcl.fit_threshold(predictions)["threshold"]
    except ValueError as error:
        assert "No threshold" in str(error)
        return np.inf


def test_59_right_rows_are_the_fewest_that_guarantee_five_percent():
    # 0.95 ** 59 is 0.0485, and 0.95 ** 58 is 0.0510.
    assert pbcl.fit_threshold(marked(*["0.9+"] * 59)) == {
        "threshold": 0,
        "coverage": 1,
        "risk": 0,
        "answered": 59,
        "rows": 59,
        "promised_risk": 0.05,
        "confidence_level": 0.95,
        "by_class": {"0": {"answered": 59, "risk": 0}},
    }
    with pytest.raises(ValueError, match="58 rows are too few.*takes 59"):
        pbcl.fit_threshold(marked(*["0.9+"] * 58))


@pytest.mark.parametrize("rows", [1, 59, 3000, 1_000_000])
@pytest.mark.parametrize("risk", [0.001, 0.05, 0.9])
def test_the_p_values_are_scipys(rows, risk):
    errors = np.arange(0, rows + 1, 1 + rows // 5000)
    ours = binomial_test(errors, np.full(len(errors), rows), risk)
    np.testing.assert_allclose(ours, binom.cdf(errors, rows, risk), atol=1e-10)


@pytest.mark.parametrize("fit", [pbcl.fit_threshold, pbcl.fit_conformal])
def test_a_refusal_names_a_group_column_that_only_describes_the_rows(fit):
    rows = random_predictions(0, 1200)
    with pytest.raises(ValueError, match="same `group`.* 1,200 count as 2"):
        fit(rows.replace(groups=["women", "men"] * 600), 0.15)
    assert fit(rows, 0.15)["risk"] <= 0.15


def test_tied_rows_are_answered_together():
    result = pbcl.fit_threshold(marked(*["0.9+"] * 300, *["0.7+"] * 50, *["0.7-"] * 50))
    assert (result["threshold"], result["coverage"], result["risk"]) == pytest.approx(
        (0.8, 0.75, 0)
    )


@given(st.integers(0, 20), st.sampled_from([0.8, 0.95, 0.99]))
def test_on_one_tie_it_is_clopper_and_pearsons_bound(errors, level):
    predictions = marked(*["0.9-"] * errors, *["0.9+"] * (200 - errors))
    bound = binomtest(errors, 200, alternative="less").proportion_ci(level).high
    assert pbcl.fit_threshold(predictions, bound + 1e-6, confidence_level=level)["coverage"] == 1
    with pytest.raises(ValueError, match="No threshold|too few"):
        pbcl.fit_threshold(predictions, bound - 1e-6, confidence_level=level)


@pytest.mark.parametrize(
    ("chance", "expected"),
    [
        ([0.02, 0.02, 0.04, 0.04], 3),  # both shares, 0.05
        ([0.02, 0.03, 0.04, 0.0], 0),  # the first share is lost, and the second is too small
        ([0.9, 0.0, 0.02, 0.04], 2),
        ([0.9, 0.0, 0.04, 0.0], None),
    ],
)
def test_the_significance_level_is_carried_until_a_test_fails(chance, expected):
    assert last_to_pass(np.array(chance), np.array([0, 2]), 0.05) == expected


@given(st.integers(0, 999), st.floats(0.1, 0.5))
def test_the_result_describes_the_rows_above_its_threshold(seed, risk):
    base = random_predictions(seed, 2000)
    predictions = pbcl.Predictions(np.round(base.logits), base.labels)
    result = pbcl.fit_threshold(predictions, risk)
    answered = predictions.confidence >= result["threshold"]
    assert result["coverage"] == answered.mean()
    assert result["risk"] == (~predictions.correct[answered]).mean() < risk


@pytest.mark.parametrize(
    ("world", "copies", "least_coverage"),
    [
        ("calibrated", 1, 0.5),
        ("just too risky everywhere", 1, 0),
        ("wrong where surest", 1, 0.5),
        ("just too risky everywhere", 5, 0),
        ("calibrated", 5, 0.5),
    ],
)
def test_the_guarantee_holds_in_simulation(world, copies, least_coverage):
    rng, trials, broken, coverage = np.random.default_rng(0), 400, 0, 0
    premises = np.repeat(np.arange(2000), copies).tolist() if copies > 1 else None
    for _ in range(trials):
        drawn = rng.integers(len(GRID), size=2000)
        wrong = rng.random(2000) < WORLDS[world][drawn]
        sample = two_classes(GRID[drawn].repeat(copies), wrong.repeat(copies), premises)
        answered = threshold_or_silence(sample) <= GRID
        broken += answered.any() and WORLDS[world][answered].mean() > 0.05
        coverage += answered.mean() / trials
    assert broken <= binom.ppf(0.99, trials, 0.05) and coverage >= least_coverage


def test_the_guarantee_does_not_survive_a_shift():
    threshold = pbcl.fit_threshold(random_predictions(0, 5000))["threshold"]
    same, shifted = (random_predictions(1, 20_000, sharpness=factor) for factor in (1, 3))
    risks = [1 - one.correct[one.confidence >= threshold].mean() for one in (same, shifted)]
    assert risks[0] < 0.05 and risks[1] > 0.1


@pytest.mark.parametrize(
    ("wrong", "group", "effect"),
    [
        ("0100", "0123", 1),  # independent rows
        ("000111000", "000111222", 3),  # copies of a row count once
        ("000000", "000111", 3),  # without errors, nothing shows that rows fail apart
        ("10" * 6, "001122334455", 1),  # every premise has the mean rate
        ("110000", "001122", 2),
        ("111000", "001122", 12 / 7),  # (2 + 2 ** 2) / (6 / 4 + 2)
    ],
)
def test_design_effects_by_hand(wrong, group, effect):
    wrong, group = (np.array(list(digits), dtype=int) for digits in (wrong, group))
    assert design_effects(wrong == 1, group, np.ones(len(group)))[-1] == pytest.approx(effect)


def test_a_risk_that_cannot_be_met_says_how_near_it_came():
    with pytest.raises(
        ValueError, match="No threshold.*5%, with 95% confidence.*10.0% of the 100 surest"
    ):
        pbcl.fit_threshold(marked(*["0.9+"] * 90, *["0.9-"] * 10, *["0.6-"] * 50))
    with pytest.raises(ValueError, match="2.0% of the 100 surest rows are wrong, which could be"):
        pbcl.fit_threshold(marked(*["0.9+"] * 98, *["0.9-"] * 2))


@pytest.mark.parametrize("fit", ["fit_threshold", "fit_conformal"])
@pytest.mark.parametrize("risk", [0, 1, 5, np.nan, "0.05"])
def test_a_risk_is_a_share(fit, risk):
    with pytest.raises(ValueError, match="`risk` must be between 0 and 1"):
        getattr(pbcl, fit)(random_predictions(0), risk)


@given(st.integers(0, 999), st.integers(2, 5), st.integers(101, 400), st.sampled_from([1, 5, 30]))
def test_conformal_sets_equal_mapies(seed, classes, rows, percent):
    fit, new = random_predictions(seed, rows, classes), random_predictions(seed + 1, 500, classes)
    peer = SplitConformalClassifier(Scores().fit(None, fit.labels), 1 - percent / 100, "lac")
    _, sets = peer.conformalize(fit.logits, fit.labels).predict_set(new.logits)
    threshold = pbcl.fit_conformal(fit, percent / 100)["threshold"]
    assert ((new.probabilities >= threshold) == sets[:, :, 0]).all()


def test_conformal_by_hand():
    # The labels have 0.9, 0.8, 0.6 and 0.2. At a risk of 2/5 the second lowest is the threshold.
    result = pbcl.fit_conformal(marked("0.9+", "0.8+", "0.6+", "0.6-"), 0.4)
    expected = {"threshold": 0.6, "risk": 0.25, "size": 1, "empty": 0, "rows": 4}
    assert result == pytest.approx(expected | {"promised_risk": 0.4})


def test_conformal_sets_miss_as_often_as_guaranteed():
    new = random_predictions(999, 20_000, sharpness=3)
    of_label = new.probabilities[np.arange(len(new)), new.labels]
    fits = (pbcl.fit_conformal(random_predictions(s, 49, sharpness=3), 0.1) for s in range(500))
    assert np.mean([of_label < fit["threshold"] for fit in fits]) == pytest.approx(0.1, abs=0.008)


def test_sets_keep_their_guarantee_on_scores_with_zeros():
    votes, labels = np.eye(3)[[0] * 100], np.repeat([0, 1], [90, 10])
    rows = pbcl.Predictions.from_probabilities(votes, labels)
    assert (votes >= pbcl.fit_conformal(rows, 0.05)["threshold"]).all()
    assert (votes >= pbcl.fit_conformal(rows, 0.2)["threshold"]).sum() == 100


def test_too_few_rows_or_groups_for_sets_are_refused():
    with pytest.raises(ValueError, match="18 rows are too few.*takes 19"):
        pbcl.fit_conformal(random_predictions(0, 18))
    assert pbcl.fit_conformal(random_predictions(0, 19))["threshold"] > 0
    rows = random_predictions(0, 180)
    with pytest.raises(ValueError, match="takes 19 .* count as 18"):
        pbcl.fit_conformal(pbcl.Predictions(rows.logits, rows.labels, groups=np.arange(180) // 10))


def passes_and_rejections():
    """Sure rejections are all right. The surest passes are too, but a fifth of the others not."""
    supported = np.repeat([0.99, 0.9, 0.01], [100, 300, 1600])
    labels = np.repeat([1, 1, 0, 0], [100, 240, 60, 1600])
    return pbcl.Predictions.from_probabilities(supported, labels, ["no", "Yes"])


def test_a_guarantee_about_one_class_by_hand():
    pooled = pbcl.fit_threshold(passes_and_rejections(), 0.1)
    assert (pooled["coverage"], pooled["risk"]) == (1, 0.03)
    assert pooled["by_class"]["Yes"] == {"answered": 400, "risk": 0.15}
    rule = pbcl.fit_threshold(passes_and_rejections(), 0.1, for_class="yes")
    assert (rule["for_class"], rule["coverage"], rule["risk"]) == ("Yes", 0.05, 0)
    assert rule["threshold"] == pytest.approx(0.945)
    with pytest.raises(ValueError, match="`for_class` is 'maybe', not one of 'no, Yes'"):
        pbcl.fit_threshold(passes_and_rejections(), for_class="maybe")


def test_a_refusal_names_the_lowest_risk_that_can_be_guaranteed():
    rows = passes_and_rejections()[100:]
    with pytest.raises(ValueError, match="passed as 'Yes'.*20.0%.*guaranteed is `risk=0.2") as no:
        pbcl.fit_threshold(rows, 0.1, for_class="Yes")
    assert pbcl.fit_threshold(rows, no.value.lowest_risk, for_class="Yes")["answered"] == 300
    with pytest.raises(ValueError, match="No threshold"):
        pbcl.fit_threshold(rows, no.value.lowest_risk - 0.01, for_class="Yes")


def test_each_slice_gets_a_guarantee_of_its_own():
    rows, by = marked(*["0.9+"] * 900, *["0.9+", "0.9-"] * 50), ["good"] * 900 + ["bad"] * 100
    slices = pbcl.fit_threshold(rows, 0.1, by=by)["slices"]
    assert slices["good"]["threshold"] == 0 and slices["bad"]["threshold"] is None
    assert slices["bad"]["pooled"]["risk"] == 0.5 < slices["bad"]["lowest_risk"]
    strict = pbcl.fit_threshold(rows, 0.02, by=by)
    assert strict["threshold"] is None and strict["slices"]["good"]["coverage"] == 1
    with pytest.raises(ValueError, match="No slice keeps it"):
        pbcl.fit_threshold(rows, 0.001, by=by)
