"""Which calibrator to choose, judged on premises that it was not fitted on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pbcl.analysis.calibration_methods import METHODS, can_fold, method_named
from pbcl.analysis.calibrators import fitted, floor_for, floored, useful_fit
from pbcl.analysis.comparison import Resampled
from pbcl.analysis.grouping import independent_groups, row_groups, row_shares
from pbcl.analysis.intervals import FEW_ERRORS, effective_errors
from pbcl.errors import InputError, one_of, within
from pbcl.metrics import score
from pbcl.predictions import Predictions, as_predictions, has_zeros
from pbcl.support.progress import if_slow
from pbcl.support.wording import bounds, signed
from pbcl.temperature import UselessFit, rows_to_fit

DEFAULT, UNCALIBRATED = "temperature", "none"
JUDGES = {"nll": "NLL", "ece": "ECE", "brier": "Brier score"}
ENDS = ["difference", "low", "high"]
SHOWN = ["accuracy", "ece", "classwise_ece", "nll", "brier", *ENDS]
SAMPLE_ROWS, SAMPLE_GROUPS, SAMPLE_ERRORS = 50_000, 1000, 1000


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
    One row is `chosen`: the best, if any clearly beats the temperature, and otherwise the better of
    the temperature and `"none"`. `attrs["choice"]` is its name, `attrs["helps"]` whether it clearly
    beats none, and `attrs["advice"]` says why. `foldable` marks what `fold_calibrator` takes, and
    `attrs["foldable_choice"]` is the choice among those. Of many rows it takes a sample of groups
    with about 50,000, and `attrs["source"]` says so.
    """
    given = as_predictions(predictions)
    names = list(METHODS) if methods is None else [methods] if isinstance(methods, str) else methods
    for name in names:
        method_named(name)
    one_of("metric", metric, list(JUDGES))
    rows = _sample(kept := rows_to_fit(given), within("seed", seed, 0, whole=True))
    group = independent_groups(rows)
    if effective_errors(rows.correct, row_shares(rows), group) < FEW_ERRORS:
        raise UselessFit(
            f"The model is right on all or nearly all of these rows. It takes {FEW_ERRORS} "
            "independent errors to rank calibrators."
        )
    # The floor is one number, too little to flatter its own rows, so the folds share it.
    fold, floor = premise_folds(rows, folds, seed), floor_for(rows)
    to_fit, held_out, unfit = floored(rows, floor), {UNCALIBRATED: rows}, {}
    names = [name for name in dict.fromkeys([DEFAULT, *names]) if name != UNCALIBRATED]
    for name in if_slow("Cross-validating", names, "method"):
        try:
            held_out[name] = out_of_fold(to_fit, name, fold)
        except InputError as error:
            unfit[name] = error
    scored, order = Resampled(list(held_out.values()), group, bins, 1000, seed), list(held_out)

    def gap(a: str, b: str) -> pd.Series:
        return scored.differences([order.index(a)], [order.index(b)]).loc[metric, ENDS]

    scores = {name: score(one, bins) | dict(gap(DEFAULT, name)) for name, one in held_out.items()}
    table = pd.DataFrame.from_dict(scores, orient="index").filter(SHOWN).rename_axis("method")
    is_linear = not (has_zeros(kept) or kept.confidence_only)
    outputs = rows.scores.shape[1]
    foldable = [name for name in order[1:] if is_linear and can_fold(name, outputs)]
    choice = _choice(table, metric)
    to_fold = _choice(table.loc[[UNCALIBRATED, *foldable]], metric) if foldable else None
    if choice != UNCALIBRATED:
        useful_fit(to_fit, choice)  # what `fit_calibrator` would refuse is not recommended
    table["real"] = (table["high"] < 0) | (table["low"] > 0)
    table["chosen"], table["foldable"] = table.index == choice, table.index.isin(foldable)
    against_none = gap(UNCALIBRATED, choice)
    advice = _reason(choice, JUDGES[metric], table.loc[choice, ENDS], against_none)
    if to_fold not in (choice, None):
        advice += f" To fold one into a checkpoint, choose {to_fold}."
    if unfit:
        cause = next(iter(unfit.values()))
        advice += f" Left out, as a fold cannot fit: {', '.join(unfit)}. {cause}"
    used = f"a sample of {len(rows):,} of {len(kept):,}" if rows is not kept else f"{len(rows):,}"
    table.attrs = {
        "choice": choice,
        "foldable_choice": to_fold,
        "helps": bool(against_none["high"] < 0),
        "advice": advice,
        "metric": metric,
        "rows": len(rows),
        "source": f"{given.source}, {used} rows in {folds} folds".removeprefix(", "),
    }
    return table


def premise_folds(predictions: Predictions, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. Rows that share a premise or a group share a fold."""
    group = row_groups(predictions)
    groups = int(group.max()) + 1
    folds = within("folds", folds, 2, groups, whole=True)
    return np.random.default_rng(seed).permutation(groups)[group] % folds


def out_of_fold(predictions: Predictions, method: str, fold: np.ndarray) -> Predictions:
    """Every row, calibrated by a fit on the other folds."""
    logits = np.empty(predictions.scores.shape)
    for number in np.unique(fold):
        inside = fold == number
        logits[inside] = fitted(predictions[~inside], method)(predictions[inside]).scores
    return predictions.with_logits(logits, f"{method} calibrator")


def _sample(rows: Predictions, seed: int) -> Predictions:
    """Whole groups at random: enough rows, groups and errors to rank the methods."""
    group, errors = row_groups(rows), int((~rows.correct).sum()) or 1
    groups = int(group.max()) + 1
    share = max(SAMPLE_ROWS / len(rows), SAMPLE_GROUPS / groups, SAMPLE_ERRORS / errors)
    if share >= 1:
        return rows
    return rows[np.random.default_rng(seed).permutation(groups)[group] < share * groups]


def _choice(table: pd.DataFrame, metric: str) -> str:
    is_beaten = (table["high"] < 0).any()
    return (table if is_beaten else table.loc[[UNCALIBRATED, DEFAULT]])[metric].idxmin()


def _reason(choice: str, metric: str, against_default: pd.Series, against_none: pd.Series) -> str:
    def evidence(gap: pd.Series) -> str:
        return f"{signed(gap['difference'], 4)} {bounds(gap['low'], gap['high'], 4)}"

    why = f"it has the lowest {metric}, {evidence(against_default)} against a temperature"
    if choice == UNCALIBRATED:
        return f"Choose none: a temperature's {metric} is no lower, and no other's clearly is."
    if choice == DEFAULT:
        why = f"no other method's {metric} is clearly below it"
    gain = "a clear gain" if against_none["high"] < 0 else "no clear gain, so you may need none"
    return f"Choose {choice}: {why}. Against no calibrator it is {evidence(against_none)}: {gain}."
