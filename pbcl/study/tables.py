"""The tidy tables of a run: what each holds, and on which splits."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from pbcl.analysis import robustness
from pbcl.analysis.bootstrap import Ratios, differences, premise_groups
from pbcl.analysis.categories import category_errors, category_mistakes
from pbcl.analysis.confidence import (
    EDGES,
    RANGES,
    confidence_ranges,
    extreme_confidence,
    risk_coverage,
)
from pbcl.analysis.metrics import bin_numbers, ece_by_bins, reliability, score
from pbcl.predictions import Predictions
from pbcl.study.profiles import SCALED

if TYPE_CHECKING:
    from pbcl.study.results import Run

IN_DOMAIN = ("validation", "test")


class Spec(NamedTuple):
    build: Callable[..., pd.DataFrame]
    splits: tuple[str, ...] | None = None  # None for all
    scaled: bool = True  # whether a temperature can change it
    details: str | None = None  # the column of the data set that it needs


def _metrics(predictions: Predictions) -> pd.DataFrame:
    return pd.DataFrame([score(predictions) | extreme_confidence(predictions)])


SPECS = {
    "metrics": Spec(_metrics),
    "reliability": Spec(reliability),
    "confidence": Spec(confidence_ranges, IN_DOMAIN),
    "bins": Spec(ece_by_bins, IN_DOMAIN),
    "abstention": Spec(risk_coverage, IN_DOMAIN),
    "categories": Spec(category_errors, ("validation",), scaled=False),
    "overlap": Spec(robustness.by_overlap_decile, IN_DOMAIN, scaled=False),
    "hans": Spec(robustness.by_heuristic, ("hans",), scaled=False, details="heuristic"),
    "contrast": Spec(robustness.consistency, ("contrast",), scaled=False, details="group"),
    "votes": Spec(robustness.distance_to_votes, ("chaosnli",), details="label_counts"),
}
TABLES = (*SPECS, "differences", "training")

# Beside every arm against the control on the test split.
COMPARISONS = (
    ("control", "contrastive"),
    ("control", f"control{SCALED}"),
    (f"control{SCALED}", "contrastive"),
    ("contrastive-flat", "contrastive"),
)


def split_table(run: Run, name: str, split: str) -> Iterator[pd.DataFrame]:
    """The pieces of one table on one split; none if it does not apply there."""
    if name == "differences":
        yield from _differences(run, split)
        return
    spec = SPECS[name]
    if spec.splits and split not in spec.splits:
        return
    details = [run._details(split)] if spec.details else []
    if details and spec.details not in details[0]:
        return
    for arm, seeds in run._seeds_by_arm(split).items():
        for seed in seeds if spec.scaled or not arm.endswith(SCALED) else ():
            table = spec.build(run.predictions(arm, split, seed), *details)
            if name == "metrics":
                table["temperature"] = run._temperature(arm, split, seed)
            yield keyed(table, arm=arm, seed=seed, split=split)


def keyed(table: pd.DataFrame, **keys: Any) -> pd.DataFrame:
    return table.assign(**keys)[[*keys, *table.columns]]


def _differences(run: Run, split: str) -> Iterator[pd.DataFrame]:
    seeds_of = run._seeds_by_arm(split)
    others = [arm for arm in seeds_of if arm != "control" and not arm.endswith(SCALED)]
    against_control = [("control", arm) for arm in others] if split == "test" else []
    for against, arm in dict.fromkeys([*COMPARISONS, *against_control]):
        if seeds := [seed for seed in seeds_of.get(arm, ()) if seed in seeds_of.get(against, ())]:
            pairs = [
                (run.predictions(against, split, seed), run.predictions(arm, split, seed))
                for seed in seeds
            ]
            details = run._details(split)
            # A contrast group's edits depend on each other even where they change the premise.
            grouped = "group" in details
            group = pd.factorize(details["group"])[0] if grouped else premise_groups(*pairs[0])
            ratios = _paper_ratios if split == "validation" else _confidence_ratios
            table = differences(pairs, group, ratios).reset_index()
            yield keyed(table, arm=arm, against=against, split=split, seeds=len(seeds))


def _confidence_ratios(predictions: Predictions) -> Ratios:
    number, wrong = bin_numbers(predictions.confidence, EDGES), ~predictions.correct
    top = len(RANGES) - 1
    return {
        "above_99": (number == top, number >= 0),
        "errors_above_99": (wrong & (number == top), wrong),
        "errors_above_95": (wrong & (number >= top - 1), wrong),
    }


def _paper_ratios(predictions: Predictions) -> Ratios:
    return _confidence_ratios(predictions) | category_mistakes(predictions)
