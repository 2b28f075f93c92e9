"""The tidy tables of a run: what each holds, and on which splits."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from pbcl.analysis import confidence, robustness
from pbcl.analysis.bootstrap import Ratios
from pbcl.analysis.categories import category_errors, category_mistakes
from pbcl.analysis.comparison import differences
from pbcl.analysis.grouping import row_groups
from pbcl.metrics import reliability, score
from pbcl.predictions import Predictions
from pbcl.study.arms import BASELINE, PAPER_PAIR, SCALED, UNCLIPPED
from pbcl.study.profiles import BEYOND_SNLI
from pbcl.study.store import Result
from pbcl.support.wording import change, interval, level

IN_DOMAIN = ("validation", "test")


class Spec(NamedTuple):
    build: Callable[..., pd.DataFrame]
    beyond_snli: bool = True  # whether the named sets beyond SNLI get it too
    scaled: bool = True  # whether a temperature can change it
    details: str | None = None  # the column of the data set that it needs

    def applies(self, arm: str, split: str, details: pd.DataFrame) -> bool:
        return (
            (self.beyond_snli or split not in BEYOND_SNLI)
            and (self.scaled or not arm.endswith(SCALED))
            and (self.details is None or self.details in details)
        )


def _metrics(predictions: Predictions) -> pd.DataFrame:
    return pd.DataFrame([score(predictions) | confidence.extreme_confidence(predictions)])


SPECS = {
    "metrics": Spec(_metrics),
    "reliability": Spec(reliability),
    "confidence": Spec(confidence.confidence_ranges, beyond_snli=False),
    "bins": Spec(confidence.ece_by_bins, beyond_snli=False),
    "abstention": Spec(confidence.risk_coverage, beyond_snli=False),
    "categories": Spec(category_errors, beyond_snli=False, scaled=False),
    "overlap": Spec(robustness.by_overlap_decile, beyond_snli=False, scaled=False),
    "hans": Spec(robustness.by_heuristic, scaled=False, details="heuristic"),
    "contrast": Spec(robustness.consistency, scaled=False, details="group"),
    "votes": Spec(robustness.distance_to_votes, details="label_counts"),
}
TABLES = (*SPECS, "differences", "training")

# Each is (against, arm). Beside these, every arm is compared with the control, scaled or not.
COMPARISONS = (
    ("control", "contrastive"),
    ("control", f"control{SCALED}"),
    (f"control{SCALED}", "contrastive"),
    ("contrastive-flat", "contrastive"),
    ("other-premises", "contrastive"),
    ("contrastive", "contrastive-double"),
    (BASELINE, "contrastive"),
    ("contrastive", f"contrastive{SCALED}"),
    (f"control{SCALED}", f"contrastive{SCALED}"),
    ("batch-8", "contrastive"),
    ("batch-8", "public-code"),
    ("contrastive", f"batch-8{UNCLIPPED}"),
    ("trainer-defaults", f"trainer-defaults{SCALED}"),
    (f"trainer-defaults{SCALED}", f"trainer-defaults{UNCLIPPED}{SCALED}"),
    (f"trainer-defaults{SCALED}", f"trainer-defaults{UNCLIPPED}"),
)


def keyed(table: pd.DataFrame, **keys: Any) -> pd.DataFrame:
    return table.assign(**keys)[[*keys, *table.columns]]


def comparisons(arms: dict[str, list[int]], split: str) -> list[tuple[str, str]]:
    """Which (against, arm) the differences table holds, given each arm's seeds on a split."""
    wanted = [*COMPARISONS, *((arm.removesuffix(UNCLIPPED), arm) for arm in arms)]
    if split not in BEYOND_SNLI:
        trained = [arm for arm in arms if not arm.endswith(SCALED) and arm != "control"]
        wanted += [(rival, arm) for rival in ("control", f"control{SCALED}") for arm in trained]
    pairs = [(a, b) for a, b in dict.fromkeys(wanted) if a != b and a in arms and b in arms]
    return [(a, b) for a, b in pairs if set(arms[a]) & set(arms[b])]


def comparison_rows(
    against: str,
    arm: str,
    split: str,
    seeds: Sequence[tuple[Predictions, Predictions]],
    details: pd.DataFrame,
) -> pd.DataFrame:
    """The second minus the first of each seed's two models, with one row a metric."""
    # A contrast group's edits depend on each other even where they change the premise.
    group = pd.factorize(details["group"])[0] if "group" in details else row_groups(*seeds[0])
    is_the_papers = (against, arm) == PAPER_PAIR and split in IN_DOMAIN
    table = differences(seeds, group, with_categories if is_the_papers else confidence.extreme_rows)
    return keyed(table.reset_index(), arm=arm, against=against, split=split, seeds=len(seeds))


def with_categories(predictions: Predictions) -> Ratios:
    return confidence.extreme_rows(predictions) | category_mistakes(predictions)


def comparison_cells(row: Any, is_share: bool) -> list[str]:
    """A row of a comparison as text: its two sides, their change, and the change's interval."""
    sides = [level(row["a"], is_share), level(row["b"], is_share)]
    return [*sides, change(row["difference"], is_share), interval(row, is_share)]


def seeds_by_arm(results: list[Result], split: str) -> dict[str, list[int]]:
    """Scaled arms too, except on the split that their temperature is fitted on."""
    seeds: dict[str, list[int]] = {}
    fitted = {(arm, seed) for arm, seed, one in results if one == "validation"}
    for arm, seed, _ in (result for result in results if result[2] == split):
        seeds.setdefault(arm, []).append(seed)
        if split != "validation" and (arm, seed) in fitted:
            seeds.setdefault(arm + SCALED, []).append(seed)
    return seeds


def shared_seeds(results: list[Result], a: str, b: str, split: str) -> list[int]:
    seeds = seeds_by_arm(results, split)
    return [seed for seed in seeds.get(a, []) if seed in seeds.get(b, [])]
