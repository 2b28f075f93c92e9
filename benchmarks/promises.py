"""How often thresholds and intervals hold on awkward rows, in seeded simulations.

python -m benchmarks.promises
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import pbcl

EVERYTHING = 300_000  # rows that stand for all that could ever be drawn
RISK = 0.1
METRICS = ["accuracy", "ece", "nll", "brier", "overconfidence"]

World = Callable[[np.random.Generator, int], pbcl.Predictions]


def world(
    rng: np.random.Generator,
    rows: int,
    ease: float = 2.0,
    size: int = 1,
    uneven: bool = False,
    weights: str = "",
    tied: bool = False,
) -> pbcl.Predictions:
    """A model of two classes that is too sure. `ease` is its usual log-odds of being right.

    Groups have `size` rows, on average if they are `uneven`, which are alike and share their luck.
    The `weights` are "stratum", for a hard fifth of all rows that is sampled a tenth as often as
    the rest, or "wild", for lognormal ones.
    """
    count = rows // size
    sizes = rng.geometric(1 / size, count) if uneven else np.full(count, size)
    group = np.repeat(np.arange(count), sizes)
    odds = np.abs(rng.normal(ease, 1.2, count)[group] + rng.normal(0, 0.3, len(group)))
    odds = odds.round() + 0.25 if tied else odds
    chance, weight = expit(odds), None
    if weights == "stratum":
        is_hard = (rng.random(count) < 0.02 / 0.82)[group]
        chance, weight = np.where(is_hard, chance - 0.2, chance), np.where(is_hard, 10, 1)
    elif weights == "wild":
        weight = rng.lognormal(0, 1.5, count)[group]
    right, answer = rng.random(count)[group] < chance, (rng.random(count) < 0.4)[group]
    scores = 1.5 * np.where(answer, odds, -odds)
    groups = group if size > 1 else None
    return pbcl.Predictions(scores, answer == right, range(2), weights=weight, groups=groups)


THRESHOLD_WORLDS: dict[str, World] = {
    "plain": world,
    "ties": partial(world, tied=True),
    "groups of 5": partial(world, size=5),
    "uneven groups": partial(world, size=5, uneven=True),
    "a hard stratum": partial(world, weights="stratum"),
    "all of these": partial(world, size=2, uneven=True, weights="stratum", tied=True),
}
INTERVAL_WORLDS: dict[str, tuple[World, int]] = {
    **{f"98% right, {n} rows": (partial(world, ease=4.6), n) for n in (30, 100, 300, 2000)},
    **{f"{n} groups of 10": (partial(world, size=10), 10 * n) for n in (20, 50, 100)},
    "100 uneven groups": (partial(world, size=5, uneven=True), 500),
    "a hard stratum": (partial(world, weights="stratum"), 300),
    "wild weights": (partial(world, weights="wild"), 500),
}


def guarantees(draw: World, trials: int, rows: int) -> dict[str, float]:
    """The shares of trials with a guarantee and with a broken one, and how often sets miss."""
    rng = np.random.default_rng(0)
    later = draw(rng, EVERYTHING // 3)
    weights = np.ones(len(later)) if later.weights is None else later.weights
    rules = {
        "answers": (None, later.confidence, ~later.correct),
        "one class": ("1", later.probabilities[:, 1], later.labels != 1),
    }
    of_label, found = later.probabilities[np.arange(len(later)), later.labels], []
    for _ in range(trials):
        sample = draw(rng, rows)
        lowest_kept = pbcl.fit_conformal(sample, RISK)["threshold"]
        trial = {"sets miss": float(np.average(of_label < lowest_kept, weights=weights))}
        for name, (for_class, scores, wrong) in rules.items():
            try:
                threshold = pbcl.fit_threshold(sample, RISK, for_class=for_class)["threshold"]
            except ValueError:
                threshold = np.inf
            passed = weights * (scores >= threshold)
            trial[f"{name}: made"] = threshold < np.inf
            trial[f"{name}: broken"] = passed @ wrong > RISK * passed.sum()
        found.append(trial)
    return dict(pd.DataFrame(found).mean())


def intervals(draw: World, trials: int, rows: int, compared: bool = False) -> dict[str, float]:
    """Of the intervals that are given, the share that holds the truth.

    They are one model's, or if `compared` those of its difference from a cooler, noisier copy.
    """
    rng = np.random.default_rng(1)

    def rival(model: pbcl.Predictions) -> pbcl.Predictions:
        return model.with_logits((model.logits + rng.normal(size=model.logits.shape)) / 1.3, "")

    everything = draw(rng, EVERYTHING)
    truth = pd.Series(pbcl.score(everything))[METRICS]
    if compared:
        truth = (pd.Series(pbcl.score(rival(everything))) - truth)[METRICS[:-1]]

    def judged(model: pbcl.Predictions) -> pd.DataFrame:
        if compared:
            return pbcl.compare(model, rival(model), resamples=400)
        return pbcl.score_intervals(model)

    held = []
    for _ in range(trials):
        model = draw(rng, rows)
        try:
            table = judged(model)
        except ValueError:
            continue
        held.append(truth.between(table["low"][truth.index], table["high"][truth.index]))
    return {**pd.DataFrame(held).mean(), "given": len(held) / trials}


def show(title: str, names: Sequence[str], results: Sequence[dict[str, float]]) -> None:
    print(f"{title}\n{pd.DataFrame(results, names).round(3).to_string()}\n", flush=True)


def main(trials: int = 300) -> None:
    kept = [guarantees(draw, trials, 5000) for draw in THRESHOLD_WORLDS.values()]
    show(f"Guarantees of {RISK:.0%} on 5,000 rows", list(THRESHOLD_WORLDS), kept)
    for title, compared in ("One model", False), ("A comparison", True):
        held = [intervals(draw, trials, rows, compared) for draw, rows in INTERVAL_WORLDS.values()]
        show(title, list(INTERVAL_WORLDS), held)


if __name__ == "__main__":
    main()
