import numpy as np
import pandas as pd
import pytest
from scipy.stats import t, ttest_1samp, zscore

import pbcl
from pbcl.analysis.comparison import differences
from pbcl.analysis.grouping import row_groups
from pbcl.analysis.seeds import in_words, reach, seeds_to_decide, shared_by_seeds
from tests.analysis.planning import seeds_for_power


def row(difference, seed_sd=0.0, rows=0.0, shared=1.0, seeds=4):
    half = np.hypot(rows, t.ppf(0.975, seeds - 1) * seed_sd / np.sqrt(seeds))
    ends = {"low": -half, "high": half, "rows_low": -rows, "rows_high": rows, "difference": 0}
    others = {"seed_sd": seed_sd, "seeds": seeds, "rows_shared": shared}
    return {name: difference + end for name, end in ends.items()} | others


def test_counts_by_hand():
    assert seeds_to_decide(row(1, seed_sd=1)) == 7  # 2.447 / 7 ** 0.5 is 0.92; at 6 it is 1.05
    assert seeds_to_decide(row(0.11, rows=1, shared=0)) == 331  # (4 / 331) ** 0.5 is 0.1099
    assert seeds_to_decide(row(0.49, rows=1, shared=0.25)) == np.inf  # the floor is 0.5
    assert seeds_to_decide(row(0, seed_sd=1), values=[0, -1]) == 7
    assert seeds_to_decide(row(-5.9e-12, seed_sd=0.01)) == np.inf


def test_a_row_that_lacks_the_shared_part_answers_only_what_it_can():
    assert seeds_to_decide(row(1, seed_sd=1, shared=np.nan)) == 7
    assert seeds_to_decide(row(0, rows=1, shared=np.nan)) == np.inf
    assert np.isnan(seeds_to_decide(row(0.5, rows=1, shared=np.nan)))


def test_counts_in_words():
    assert [in_words(count) for count in (7, 14, 387)] == [
        "about 7 seeds",
        "about 14 seeds",
        "about 400 seeds",
    ]


@pytest.mark.parametrize("effect", [1.5, -0.5, 0.2])
def test_without_noise_in_the_rows_the_count_is_where_a_t_test_first_rejects(effect):
    def p_value(seeds):
        return ttest_1samp(effect + zscore(np.arange(seeds), ddof=1), 0).pvalue

    seeds = int(seeds_to_decide(row(effect, seed_sd=1)))
    assert p_value(seeds) < 0.05 < p_value(seeds - 1)


def test_the_plan_gives_its_power_when_rows_are_noisy_too():
    rng, effect = np.random.default_rng(0), 0.1

    def study(seeds, rows=400):
        """Each row's change has a part that all seeds share, a seed's part, and its own."""
        shared, of_seed = rng.normal(effect, 0.5, rows), rng.normal(0, 0.05, (seeds, 1))
        changes = shared + of_seed + rng.standard_normal((seeds, rows))
        resampled = changes[:, rng.integers(rows, size=(100, rows))].mean(axis=2)
        half = 1.96 * changes.mean(axis=0).std() / np.sqrt(rows)
        part = shared_by_seeds(resampled[:, None]).item()
        return row(changes.mean(), changes.mean(axis=1).std(ddof=1), half, part, seeds)

    pilot = pd.DataFrame([study(10) for _ in range(30)]).mean()
    assert pilot["rows_shared"] == pytest.approx(0.25 / (0.25 + 1 / 10), abs=0.04)
    seeds = int(seeds_for_power(pilot, effect))
    assert 0.74 < np.mean([study(seeds)["low"] > 0 for _ in range(300)]) < 0.88
    assert seeds_for_power(pilot, effect / 2) == np.inf


def test_five_recorded_seeds_foretell_the_rows_part_of_ten(real_data):
    run, metrics = pbcl.load_run("recorded-published"), ["accuracy", "ece", "nll", "brier"]
    arms = "control", "contrastive"
    pairs = [[run.predictions(arm, "test", seed) for arm in arms] for seed in range(10)]
    group = row_groups(*pairs[0])
    ten, stored = differences(pairs, group).loc[metrics], run.compare(*arms).loc[metrics]
    np.testing.assert_allclose(ten[["low", "high"]], stored[["low", "high"]], atol=2e-4)
    foretold = []
    for five in pairs[:5], pairs[5:], pairs[::2], pairs[1::2]:
        table = differences(five, group).loc[metrics].assign(seeds=5)
        halves = (table["rows_high"] - table["rows_low"]) / 2
        rows_only = [row(0, 0, *one, 5) for one in zip(halves, table["rows_shared"], strict=True)]
        foretold.append([reach(one, 10, one["rows_shared"])[0] for one in rows_only])
    found = (ten["rows_high"] - ten["rows_low"]) / 2
    np.testing.assert_allclose(np.mean(foretold, axis=0), found, rtol=0.15)
