"""Which calibrator to choose, judged on premises that it was not fitted on."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from pbcl.analysis.calibration_methods import METHODS, can_fold, method_named
from pbcl.analysis.calibrators import fitted, useful_fit
from pbcl.analysis.comparison import Resampled
from pbcl.analysis.grouping import effective_groups, row_groups
from pbcl.analysis.intervals import FEW_ERRORS, effective_errors
from pbcl.errors import InputError, quoted
from pbcl.metrics import score
from pbcl.predictions import Predictions, as_predictions
from pbcl.support.progress import progress_bar
from pbcl.support.wording import bounds, signed
from pbcl.temperature import UselessFit, all_scores, row_shares, rows_to_fit

DEFAULT, UNCALIBRATED = "temperature", "none"
JUDGES = {"nll": "NLL", "ece": "ECE", "brier": "Brier score"}
SHOWN = ["accuracy", "ece", "classwise_ece", "nll", "brier", "difference", "low", "high"]

Gap = Callable[[str, str], pd.Series]  # one method minus another, with its interval


def compare_calibrators(
    predictions: Predictions,
    methods: Sequence[str] | None = None,
    *,
    metric: str = "nll",
    folds: int = 5,
    bins: int = 10,
    seed: int = 0,
) -> pd.DataFrame:
    """Cross-validate `methods` (all by default) beside a temperature and no calibrator.

    The table has one row a method, with its `accuracy`, `ece`, `classwise_ece`, `nll` and `brier`
    on held-out premises. `difference` is its `metric` (`"nll"`, `"ece"` or `"brier"`) minus a
    temperature's, with the 95% interval `low` to `high`, and is `real` if that excludes 0.
    One row is `chosen`: the temperature, unless others really beat it, and then the simplest of
    those that the best does not. `attrs["choice"]` is its name, and `attrs["advice"]` says why.
    `foldable` marks what `fold_calibrator` takes, and `attrs["foldable_choice"]` is the choice
    among those.
    """
    predictions = as_predictions(predictions)
    names = list(METHODS) if methods is None else [methods] if isinstance(methods, str) else methods
    for name in names:
        method_named(name)
    if metric not in JUDGES:
        raise InputError(f"The metric must be one of {', '.join(JUDGES)}, not {quoted(metric)}.")
    rows = rows_to_fit(predictions)
    group, share = row_groups(rows), row_shares(rows)
    effective_groups(share, group)  # too few are refused
    if effective_errors(rows.correct, share, group) < FEW_ERRORS:
        raise UselessFit(
            f"The model is right on all or nearly all of these rows. It takes {FEW_ERRORS} "
            "independent errors to rank calibrators."
        )
    fold = premise_folds(rows, folds, seed)
    held_out, left_out = _held_out(rows, list(dict.fromkeys([DEFAULT, *names])), fold)
    scored = Resampled(list(held_out.values()), group, bins, resamples=1000, seed=seed)
    order = list(held_out)

    def gap(a: str, b: str) -> pd.Series:
        changes = scored.differences([order.index(a)], [order.index(b)])
        return changes.loc[metric, ["difference", "low", "high"]]

    table = pd.DataFrame.from_dict(
        {name: score(one, bins) | dict(gap(DEFAULT, name)) for name, one in held_out.items()},
        orient="index",
    )
    table = table.filter(SHOWN).rename_axis("method")
    methods = [name for name in held_out if name != UNCALIBRATED]
    outputs = all_scores(rows).shape[1]
    foldable = [name for name in methods if can_fold(name, outputs) and not rows.confidence_only]
    choice = _choice(table.loc[methods], metric, gap)
    to_fold = _choice(table.loc[foldable], metric, gap) if foldable else None
    useful_fit(rows, choice)  # what `fit_calibrator` would refuse is not recommended
    table = table.assign(
        real=(table["high"] < 0) | (table["low"] > 0),
        chosen=table.index == choice,
        foldable=table.index.isin(foldable),
    )
    folding = f"You can fold {' or '.join(foldable)} into a checkpoint"
    folding += "." if choice in foldable else f", but not {choice}: for that, choose {to_fold}."
    advice = _advice(choice, JUDGES[metric], gap, folding if foldable else "None can be folded.")
    table.attrs = {
        "choice": choice,
        "foldable_choice": to_fold,
        "advice": f"{advice} {left_out}".rstrip(),
        "source": f"{predictions.source}, {len(fold):,} rows in {folds} folds".removeprefix(", "),
    }
    return table


def premise_folds(predictions: Predictions, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. Rows that share a premise or a group share a fold."""
    group = row_groups(predictions)
    groups = int(group.max()) + 1
    if not isinstance(folds, Integral) or not 2 <= folds <= groups or seed < 0:
        raise InputError(f"Give from 2 to {groups:,} folds, and a seed of 0 or more.")
    return np.random.default_rng(seed).permutation(groups)[group] % folds


def out_of_fold(
    predictions: Predictions, method: str, fold: np.ndarray, bar: Any = None
) -> Predictions:
    """Every row, calibrated by a fit on the other folds. A progress `bar` counts the fits."""
    logits = np.empty(all_scores(predictions).shape)
    for number in np.unique(fold):
        inside = fold == number
        calibrated = fitted(predictions[~inside], method)(predictions[inside])
        logits[inside] = all_scores(calibrated)
        if bar is not None:
            bar.update()
    return predictions.with_logits(logits, f"{method} calibrator")


def _held_out(
    predictions: Predictions, methods: list[str], fold: np.ndarray
) -> tuple[dict[str, Predictions], str]:
    """Each method's held-out predictions, and a sentence on those that a fold could not fit."""
    held_out, unfit = {UNCALIBRATED: predictions}, {}
    with progress_bar("Fitting", len(methods) * (fold.max() + 1), "fit", delay=1) as bar:
        for name in methods:
            try:
                held_out[name] = out_of_fold(predictions, name, fold, bar)
            except InputError as error:
                unfit[name] = error
    if not unfit:
        return held_out, ""
    cause = next(iter(unfit.values()))
    return held_out, f"Left out, as a fold cannot fit: {', '.join(unfit)}. {cause}"


def _choice(table: pd.DataFrame, metric: str, gap: Gap) -> str:
    better = table[table["high"] < 0]
    if better.empty:
        return DEFAULT
    simplest_first = sorted(better.index, key=lambda name: METHODS[name].few_rows)
    best = better[metric].idxmin()
    return next(name for name in simplest_first if gap(name, best)["high"] >= 0)


def _advice(choice: str, metric: str, gap: Gap, folding: str) -> str:
    def evidence(against: str) -> str:
        change, low, high = gap(against, choice)
        return f"{signed(change, 4)} {bounds(low, high, 4)}"

    why = f"no other method's {metric} is really below it"
    if choice != DEFAULT:
        why = f"its {metric} really is below a temperature's, {evidence(DEFAULT)}"
    helps = gap(UNCALIBRATED, choice)["high"] < 0
    gain = "a real gain" if helps else "no real gain, so you may need none"
    against_none = f"Against no calibrator it is {evidence(UNCALIBRATED)}: {gain}."
    return f"Choose {choice}: {why}. {folding} {against_none}"
