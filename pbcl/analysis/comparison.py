"""The difference between two methods, with an interval that covers the rows and the seeds."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pbcl.analysis.bootstrap import GroupTotals, Ratios, resampled, resampling_units
from pbcl.analysis.grouping import FEWEST_GROUPS, independent_groups, student_factor
from pbcl.analysis.intervals import FEW_ERRORS, TOO_FEW_ERRORS, BinGaps, Sample, Z
from pbcl.analysis.pairing import paired
from pbcl.analysis.seeds import seed_half_width, shared_by_seeds
from pbcl.errors import InputError, within
from pbcl.metrics import METRICS
from pbcl.predictions import Predictions, as_predictions

MAX_RESAMPLES = 1_000_000
MANY_ERRORS = 200  # from here on, Student's t would widen an interval by under 2%
MANY_CHANGED_ANSWERS = 50
OF_SEEDS = ["seed_low", "seed_high", "seed_sd"]
COLUMNS = ["a", "b", "difference", "low", "high", *OF_SEEDS, "rows_low", "rows_high"]
ROWS_ONLY = (
    "With one model a side, the interval covers rows only: it is about these two models, not "
    "about the methods that trained them"
)


class Comparison(pd.DataFrame):
    """A table that prints all of its columns, and what its intervals cover."""

    def __repr__(self) -> str:
        table = self.to_string(float_format="{:z.4f}".format)
        return f"{table}\n{self.attrs.get('source', '')}".rstrip()


def compare(
    a: Predictions | Sequence[Predictions],
    b: Predictions | Sequence[Predictions],
    bins: int = 10,
    *,
    resamples: int = 1000,
    seed: int = 0,
) -> pd.DataFrame:
    """B minus A for each metric, with a 95% interval.

    To compare two methods, give a list a side, with one model a training seed, paired by
    position. The interval then covers the seeds as well as the rows. With one model a side it is
    about those two models only. Rows are paired by their ids, or else their texts, or else their
    order. It refuses fewer than 20 groups, and gives only accuracy bounds if errors are under 10.
    A side with probabilities of 0 may have an infinite NLL, so that end of NLL's interval is open.

    The table has one row a metric and the columns `a`, `b`, `difference`, `low` and `high`.
    `rows_low` and `rows_high` are the middle 95% of the resamples alone, which draw whole premises
    or groups, or 5,000 random buckets of them if there are over 30,000. Lists add the least and
    greatest of the seeds' own differences and their standard deviation: `seed_low`, `seed_high`
    and `seed_sd`, and as `rows_shared` the share of the rows' variance that more seeds would keep.
    """
    resamples = within("resamples", resamples, 100, MAX_RESAMPLES, whole=True)
    seed = within("seed", seed, 0, whole=True)
    of_a, of_b = _models(a), _models(b)
    if len(of_a) != len(of_b) or not of_a:
        raise InputError(
            f"A has {len(of_a)} models and B has {len(of_b)}. Give each side one model a seed, in "
            "the same order. A model that does not depend on the seed may be repeated."
        )
    models, seeds = paired([*of_a, *of_b]), len(of_a)
    group = independent_groups(*models)
    scored = Resampled(models, group, bins, resamples, seed)
    table = scored.differences(range(seeds), range(seeds, 2 * seeds)).loc[list(METRICS)]
    covers = f"The interval covers the rows and {seeds} seeds"
    if seeds == 1:
        table, covers = table.drop(columns=[*OF_SEEDS, "rows_shared"]), ROWS_ONLY
    if max(one.errors for one in scored.totals) < FEW_ERRORS:
        covers += f". Only accuracy has bounds: {TOO_FEW_ERRORS}"
    if any(one.nll_may_be_infinite for one in scored.totals):
        covers += ". NLL is infinite, or may be, where a class is masked or has probability 0"
    names = [", ".join(dict.fromkeys(model.source for model in side)) for side in (of_a, of_b)]
    kind = "groups" if any(model.groups is not None for model in models) else "premises"
    groups, units = group.max() + 1, scored.totals[0].units
    kind = kind if groups < len(group) else "rows"
    table = Comparison(table)
    table.attrs["source"] = (
        f"A: {names[0]}. B: {names[1]}. {len(group):,} rows; {resamples:,} resamples of "
        f"{units:,} {'random buckets of ' if units < groups else ''}{kind}. {covers}"
    )
    return table


def differences(
    seeds: Sequence[tuple[Predictions, Predictions]],
    group: np.ndarray,
    extra: Callable[[Predictions], Ratios] = lambda _: {},
    resamples: int = 1000,
) -> pd.DataFrame:
    """The mean over seeds of B minus A, by metric."""
    models = [model for pair in seeds for model in pair]
    scored = Resampled(models, group, 10, resamples, seed=0, extra=extra)
    return scored.differences(range(0, len(models), 2), range(1, len(models), 2))


class Resampled:
    """Models that were scored on the same resamples, so that any of them can be compared."""

    def __init__(
        self,
        models: Sequence[Predictions],
        group: np.ndarray,
        bins: int,
        resamples: int,
        seed: int,
        extra: Callable[[Predictions], Ratios] = lambda _: {},
    ) -> None:
        self.models, unit = models, resampling_units(group, seed)
        self.totals = [GroupTotals(Sample(one, group, bins), unit, extra(one)) for one in models]
        self.draws = resampled(self.totals, resamples, seed)

    @np.errstate(invalid="ignore")  # an infinite NLL gives NaN
    def differences(self, a: Sequence[int], b: Sequence[int]) -> pd.DataFrame:
        """`a` and `b` number one model a seed.

        On too few groups no metric has bounds, and on too few errors only accuracy has.
        """
        of_a, of_b = ([self.totals[model] for model in side] for side in (a, b))
        errors, groups = max(one.errors for one in of_a + of_b), of_a[0].groups
        before, after = (np.array([one.observed for one in side]) for side in (of_a, of_b))
        changes, drawn = _change(before, after), _change(self.draws[list(a)], self.draws[list(b)])
        mean, metrics = changes.mean(axis=0), pd.Index(of_a[0].names, name="metric")
        sides = {"a": before.mean(axis=0), "b": after.mean(axis=0)}
        table = pd.DataFrame(sides, metrics).round(12).assign(difference=mean)
        table["seed_low"], table["seed_high"] = changes.min(axis=0), changes.max(axis=0)
        table["seed_sd"] = changes.std(axis=0, ddof=1) if len(a) > 1 else np.nan
        ends = pd.DataFrame(drawn.mean(axis=0)).quantile([0.025, 0.975], axis=1).to_numpy()
        table["rows_low"], table["rows_high"] = ends + (_stretch_for(errors) - 1) * (ends - mean)
        table = with_intervals(table, [one.gaps for one in of_a], [one.gaps for one in of_b])
        if _may_hide_changed_answers(*([self.models[model] for model in side] for side in (a, b))):
            # Resamples cannot draw a change that was not seen, so allow for two groups each way.
            change, low, high = table.loc["accuracy", ["difference", "low", "high"]]
            below, above = np.hypot([change - low, high - change], 2 * Z / groups)
            table.loc["accuracy", ["low", "high"]] = change - below, change + above
        # One label at probability 0 makes NLL infinite, whether or not these rows hold one.
        change, low, high = table.loc["nll", ["difference", "low", "high"]]
        low, high = (change, change) if np.isinf(change) else (low, high)
        table.loc["nll", "low"] = -np.inf if any(one.nll_may_be_infinite for one in of_a) else low
        table.loc["nll", "high"] = np.inf if any(one.nll_may_be_infinite for one in of_b) else high
        lacks_errors = (table.index != "accuracy") & (errors < FEW_ERRORS)
        lacks_bounds = table["a"].notna() & (lacks_errors | (round(groups) < FEWEST_GROUPS))
        table.loc[lacks_bounds, ["low", "high"]] = -np.inf, np.inf
        return table.assign(rows_shared=shared_by_seeds(drawn) if len(a) > 1 else np.nan)


def with_intervals(
    table: pd.DataFrame, of_a: Sequence[BinGaps], of_b: Sequence[BinGaps]
) -> pd.DataFrame:
    """Add `low` and `high` to a table of differences. Each side has one `BinGaps` a seed."""
    change = table["difference"]
    below = (change - table["rows_low"]).clip(lower=0)
    above = (table["rows_high"] - change).clip(lower=0)
    half = (table.loc["ece", "rows_high"] - table.loc["ece", "rows_low"]) / 2
    # ECE is biased upwards, so each end allows for the bias of one side. But two ECEs cannot
    # differ by more than their bins' gaps do, so like models get no allowance.
    bias_a, bias_b = (np.mean([gaps.bias() for gaps in side]) for side in (of_a, of_b))
    furthest = np.mean([np.abs(b.gap - a.gap).sum() for a, b in zip(of_a, of_b, strict=True)])
    below["ece"] = half + np.clip(furthest + change["ece"], 0, bias_b)
    above["ece"] = half + np.clip(furthest - change["ece"], 0, bias_a)
    of_seeds = seed_half_width(table["seed_sd"], len(of_a)) if len(of_a) > 1 else 0
    low, high = change - np.hypot(below, of_seeds), change + np.hypot(above, of_seeds)
    return table.assign(low=low, high=high)[COLUMNS]


def _stretch_for(errors: int) -> float:
    """Most of the noise comes from the errors. If they are few, resamples spread too little.

    Their losses are skewed as well, which is allowed for by counting only half of them.
    """
    return student_factor(max(errors, FEW_ERRORS) / 2) / Z if errors < MANY_ERRORS else 1


def _may_hide_changed_answers(of_a: list[Predictions], of_b: list[Predictions]) -> bool:
    """Whether few answers differ, though more could: a temperature cannot change any."""

    def without_temperature(model: Predictions) -> np.ndarray:
        logits = model.logits.T.astype(np.float64, order="C")  # an export's are float16
        below_top = np.nan_to_num(logits - logits.max(axis=0), neginf=0)
        return below_top / (below_top.min() or 1)

    pairs = list(zip(of_a, of_b, strict=True))
    if sum((a.correct != b.correct).sum() for a, b in pairs) >= MANY_CHANGED_ANSWERS:
        return False
    return any(abs(without_temperature(a) - without_temperature(b)).max() > 2e-5 for a, b in pairs)


def _change(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """B minus A. Rounding errors must not make equal accuracies differ."""
    return (b - a).round(12) + 0.0  # the sum turns -0 into 0


def _models(side: Any) -> list[Predictions]:
    is_several = type(side) in (list, tuple)  # what `Trainer.predict` returns is a named tuple
    return [as_predictions(model) for model in (side if is_several else [side])]
