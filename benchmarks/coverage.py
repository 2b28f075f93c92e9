"""How often the 95% intervals hold a known truth, in seeded simulations.

python -m benchmarks.coverage
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator
from scipy.special import ndtri

import pbcl
from pbcl.analysis.comparison import differences
from pbcl.analysis.grouping import row_groups
from pbcl.metrics import METRICS

MANY_PREMISES = 300_000  # stands for all rows that could ever be drawn
PREMISES = 600  # of a test set
MOVES = np.linspace(-1.5, 1.5, 25)  # in the logarithm of the sharpness
SHARPNESS = 2.0, 1.5  # of two overconfident methods, in multiples of the true logits


def population(rng: np.random.Generator, premises: int) -> pbcl.Predictions:
    """A perfectly calibrated model. A premise's three rows are alike, and share their luck."""

    def shared(draw: np.ndarray) -> np.ndarray:
        return np.repeat(draw, 3, axis=0)

    shape = (premises, 3)
    logits = shared(2 * rng.standard_normal(shape)) + 0.5 * rng.standard_normal((3 * premises, 3))
    labels = (logits + shared(rng.gumbel(size=shape))).argmax(axis=1)  # a draw from the softmax
    return pbcl.Predictions(logits, labels, groups=shared(np.arange(premises)))


def independent(rng: np.random.Generator, rows: int) -> pbcl.Predictions:
    """The same model on rows that share nothing."""
    rows_of_all = population(rng, rows)[::3]
    return pbcl.Predictions(rows_of_all.logits, rows_of_all.labels)


def trained(
    rng: np.random.Generator, true: pbcl.Predictions, sharpness: float, error: float = 0.4
) -> pbcl.Predictions:
    """A model that misjudges each row a little, and is `sharpness` times too sure."""
    logits = true.logits + error * rng.standard_normal(true.logits.shape)
    return true.with_logits(sharpness * logits, "")


def scores(model: pbcl.Predictions) -> pd.Series:
    return pd.Series(pbcl.score(model))[list(METRICS)]


def two_methods(rng: np.random.Generator, premises: int) -> list[pbcl.Predictions]:
    """Like two arms of a run, they share most of their errors."""
    baseline = trained(rng, population(rng, premises), 1)
    return [trained(rng, baseline, sharpness, error=0.2) for sharpness in SHARPNESS]


def between(seeds: list[tuple[pbcl.Predictions, pbcl.Predictions]], resamples: int) -> pd.DataFrame:
    """The intervals between two arms of a run."""
    return differences(seeds, row_groups(*seeds[0]), resamples=resamples)


def over_seeds(
    trials: int, seeds: Sequence[int], noises: Sequence[float], resamples: int = 1000
) -> pd.DataFrame:
    """Coverage by the number of seeds, and by their noise as a multiple of the rows'.

    A seed moves only B's sharpness, by as much as gives ECE's difference that noise. Every cell
    of the table meets the same test sets.
    """
    rng = np.random.default_rng(0)
    a, b = two_methods(rng, MANY_PREMISES)
    changes = pd.DataFrame([scores(_sharpened(b, move)) for move in MOVES], MOVES) - scores(a)
    slope = np.interp(0, MOVES, np.gradient(changes["ece"], MOVES))
    test_sets = [two_methods(rng, PREMISES) for _ in range(trials)]
    rows_noise = np.std([pbcl.score(b)["ece"] - pbcl.score(a)["ece"] for a, b in test_sets])
    shares = {}
    for noise, count in product(noises, seeds):
        spread = noise * rows_noise / slope
        tables = [
            between([(a, _sharpened(b, move)) for move in moves], resamples)
            for (a, b), moves in zip(test_sets, rng.normal(0, spread, (trials, count)), strict=True)
        ]
        truth = _mean_change(changes, spread)
        shares[noise, count] = held = _covered(tables, truth, "low", "high")
        held["ece, rows only"] = _covered(tables, truth, "rows_low", "rows_high")["ece"]
    return pd.DataFrame(shares).T.rename_axis(["seed noise", "seeds"])


def against_calibrated(
    trials: int, sizes: Sequence[int], factors: Sequence[float] = (1.0, 1.2, 1.5)
) -> pd.DataFrame:
    """ECE's coverage where B is calibrated, and A is another model times a factor."""
    rng = np.random.default_rng(1)
    everything, shares = independent(rng, MANY_PREMISES * 3), {}
    for factor, error in product(factors, (0, 0.4)):
        if (factor, error) == (1, 0):
            continue  # then A is B
        truth = -scores(trained(rng, everything, factor, error))[["ece"]]
        for rows in sizes:
            models = (independent(rng, rows) for _ in range(trials))
            tables = [between([(trained(rng, b, factor, error), b)], 200) for b in models]
            shares[factor, error, rows] = {
                "interval": _covered(tables, truth, "low", "high")["ece"],
                "resamples alone": _covered(tables, truth, "rows_low", "rows_high")["ece"],
            }
    return pd.DataFrame(shares).T.rename_axis(["factor", "error", "rows"])


def in_buckets(trials: int, premises: int, resamples: int = 1000) -> pd.Series:
    """Coverage on so many premises that the resamples draw buckets of them.

    Each test set is drawn from one population, so the truth is known exactly.
    """
    rng = np.random.default_rng(3)
    a, b = (pbcl.Predictions(one.logits, one.labels) for one in two_methods(rng, MANY_PREMISES))
    tables, group = [], np.repeat(np.arange(premises), 3)
    for _ in range(trials):
        rows = (3 * rng.integers(MANY_PREMISES, size=(premises, 1)) + np.arange(3)).ravel()
        tables.append(differences([(a[rows], b[rows])], group, resamples=resamples))
    return _covered(tables, scores(b) - scores(a), "low", "high")


def of_one_model(trials: int, sizes: Sequence[int], factor: float) -> pd.DataFrame:
    """The coverage of `score_intervals`, and how often it calls the model miscalibrated."""
    rng = np.random.default_rng(2)
    truth = pd.Series(pbcl.score(trained(rng, independent(rng, MANY_PREMISES * 3), factor, 0)))
    truth = truth[[*METRICS, "overconfidence"]]
    if factor == 1:
        truth[["ece", "mce", "overconfidence"]] = 0
    shares = {}
    for rows in sizes:
        models = (trained(rng, independent(rng, rows), factor, 0) for _ in range(trials))
        tables = [pbcl.score_intervals(model) for model in models]
        shares[rows] = _covered(tables, truth, "low", "high")
        shares[rows]["called"] = np.mean(["chance" not in one.attrs["finding"] for one in tables])
    return pd.DataFrame(shares).T.rename_axis("rows")


def _sharpened(model: pbcl.Predictions, move: float) -> pbcl.Predictions:
    return model.with_temperature(np.exp(-move))


def _mean_change(changes: pd.DataFrame, spread: float) -> pd.Series:
    """Over all seeds that could ever be drawn."""
    moves = spread * ndtri((np.arange(2000) + 0.5) / 2000)
    curves = PchipInterpolator(changes.index, changes)
    return pd.Series(curves(moves.clip(MOVES[0], MOVES[-1])).mean(axis=0), changes.columns)


def _covered(tables: list[pd.DataFrame], truth: pd.Series, low: str, high: str) -> pd.Series:
    ends = np.array([table.loc[truth.index, [low, high]] for table in tables])
    is_held = (ends[..., 0] <= truth.to_numpy()) & (truth.to_numpy() <= ends[..., 1])
    return pd.Series(is_held.mean(axis=0), truth.index)


def main() -> None:
    print(over_seeds(1000, seeds=(2, 3, 5, 10), noises=(0, 1, 3, 10)).round(3), flush=True)
    print(against_calibrated(400, (200, 2000, 10_000)).round(3), flush=True)
    buckets = {f"{3 * count:,} rows": in_buckets(400, count) for count in (40_000, 333_334)}
    print("In buckets of premises", pd.DataFrame(buckets).T.round(3), sep="\n", flush=True)
    for factor in (1, 1.5):
        print(f"One model, {factor} times too sure")
        print(of_one_model(400, (200, 2000), factor).round(3))


if __name__ == "__main__":
    main()
