"""The paper's numbers, and its seven tables with two arms of a run beside the paper's two."""

from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from pbcl import metrics
from pbcl.analysis.comparison import differences
from pbcl.analysis.grouping import row_groups
from pbcl.analysis.wordnet import REMEDY
from pbcl.errors import InputError, NotStored, Unreachable
from pbcl.study import captions
from pbcl.study.arms import PAPER_PAIR, SCALED
from pbcl.study.run import Run
from pbcl.study.tables import IN_DOMAIN, comparison_cells, seeds_by_arm, with_categories
from pbcl.support.wording import NONE, SHARES, bounds, change, interval, level, name_of, signed

SOURCE = "ELECTRA-small on all of SNLI, one seed, scored on validation and ANLI"


# Every pair is (control, contrastive).
METRICS = {
    "accuracy": (0.8953, 0.8958),
    "ece": (0.066, 0.036),
    "mce": (0.214, 0.125),
    "nll": (0.370, 0.319),
    "brier": (0.176, 0.167),
    "above_99": (0.583, 0.325),
    "errors_above_99": (0.145, 0.047),
}
# Each is (share of rows, accuracy).
CONFIDENCE = {
    "(0.99, 1.00]": ((0.583, 0.974), (0.325, 0.985)),
    "(0.95, 0.99]": ((0.261, 0.869), (0.370, 0.953)),
    "(0.90, 0.95]": ((0.061, 0.767), (0.101, 0.847)),
    "(0.80, 0.90]": ((0.038, 0.645), (0.088, 0.733)),
    "up to 0.80": ((0.058, 0.507), (0.116, 0.641)),
}
ANLI_ACCURACY = {"anli-r1": (0.324, 0.324), "anli-r2": (0.320, 0.327), "anli-r3": (0.320, 0.330)}
ERRORS = {
    4: {"negation": (18, 19), "quantifier": (164, 174), "antonym": (57, 59)},
    5: {"hypernym": (428, 423), "modifier": (341, 339)},
    6: {"high_contrast": (141, 145), "low_contrast": (233, 230)},
    7: {
        "high_overlap": (35, 32),
        "low_overlap": (547, 554),
        "false_entailment": (14, 13),
        "false_contradiction": (153, 164),
    },
}

TITLES = {
    1: "Accuracy and calibration",
    2: "Share of rows in each range of confidence, and their accuracy",
    3: "Accuracy on ANLI",
    4: "Errors on lexical contrasts",
    5: "Errors on semantic granularity",
    6: "Errors by the contrast within a premise",
    7: "Errors by overlap between premise and hypothesis",
}

OURS, PAPERS = "This run", "The paper"
UNAVAILABLE = ["unavailable", "unavailable", NONE, NONE]

Row = list[str]  # our two arms, their change and its interval; then the paper's two and theirs


def paper_table(
    run: Run,
    number: int,
    split: str | None = None,
    *,
    arm: str = "contrastive",
    against: str = "control",
) -> pd.DataFrame:
    """Table `number` (1 to 7) of the paper as text to read, for a run and for the paper.

    A run's figures are means over its seeds, and their changes have 95% intervals. `split` is by
    default validation, as in the paper, or test if the arms were not scored there. `attrs` holds
    a `title` and the `source`. For numbers to compute with, use `Run.table`.
    """
    if number not in TITLES:
        raise InputError(f"The paper has Tables 1 to 7, not {number!r}.")
    arms, split = (against, arm), split or usual_split(run, [arm, against], IN_DOMAIN)
    changes = run.compare(against, arm, split)
    splits, hint, seeds = [split], "", changes.attrs["seeds"]
    columns = [(OURS, name) for name in (*arms, "change", "95% interval")]
    columns += [(PAPERS, name) for name in (*PAPER_PAIR, "change")]
    if number == 1:
        rows = {
            name_of(key): _metric_row(key, changes, METRICS.get(key)) for key in metrics.METRICS
        }
    elif number == 2:
        rows = _confidence_rows(_means(run, "confidence", "range", split, arms, seeds), changes)
    elif number == 3:
        on_anli = {one: paper_changes(run, one, against, arm) for one in ANLI_ACCURACY}
        splits = [one for one, found in on_anli.items() if len(found)]
        seeds = on_anli[splits[0]].attrs["seeds"] if splits else seeds
        rows = {
            name_of(one): _metric_row("accuracy", on_anli[one], theirs)
            for one, theirs in ANLI_ACCURACY.items()
        }
        hint = "" if len(splits) == len(rows) else " Unavailable: these arms have no ANLI results."
    else:
        unscaled = [one.removesuffix(SCALED) for one in arms]  # a temperature changes no answer
        counts = _means(run, "categories", "category", split, unscaled, seeds)
        changes = changes if arms == PAPER_PAIR else _category_changes(run, arms, split, seeds)
        rows = {
            name_of(key): _error_row(key, counts, changes, theirs)
            for key, theirs in ERRORS[number].items()
        }
        columns.insert(0, (OURS, "rows"))
        if counts[0].loc[list(ERRORS[number]), "rows"].isna().any():
            hint = f" Unavailable without WordNet: {REMEDY}."
    table = pd.DataFrame(list(rows.values()), list(rows), pd.MultiIndex.from_tuples(columns))
    ours = captions.of_comparison(run.manifest, against, arm, splits, seeds)
    table.attrs = {
        "title": f"Table {number}. {TITLES[number]}",
        "source": f"{OURS}: {ours}. {PAPERS}: {SOURCE}.{hint}",
    }
    return table


def usual_split(run: Run, arms: Sequence[str], order: Sequence[str] = IN_DOMAIN[::-1]) -> str:
    """Test, unless validation has more of the arms."""
    scored = [split for split in order if split in run.splits] or order
    return max(scored, key=lambda split: len({*arms} & {*seeds_by_arm(run.results, split)}))


def paper_changes(
    run: Run, split: str, against: str = "control", arm: str = "contrastive"
) -> pd.DataFrame:
    """A comparison with its number of `seeds`; empty if it was not run."""
    try:
        changes = run.compare(against, arm, split)
    except (NotStored, Unreachable):
        return pd.DataFrame()
    return changes.assign(seeds=len(changes.attrs["seeds"]))


def _category_changes(run: Run, arms: Sequence[str], split: str, seeds: list[int]) -> pd.DataFrame:
    """Only the paper's two arms have these stored. An export may lack the logits for others."""
    with suppress(NotStored, Unreachable):
        a, b = ([run.predictions(arm, split, seed) for seed in seeds] for arm in arms)
        return differences(list(zip(a, b, strict=True)), row_groups(a[0]), with_categories)
    return pd.DataFrame()


def _metric_row(key: str, changes: pd.DataFrame, theirs: tuple[float, float] | None) -> Row:
    share, ours, given = key in SHARES, UNAVAILABLE, [NONE] * 3
    if key in changes.index:
        ours = comparison_cells(changes.loc[key], share)
    if theirs:
        given = [level(value, share) for value in theirs] + [change(theirs[1] - theirs[0], share)]
    if theirs == METRICS["accuracy"]:  # the one figure that the paper gives to 2 decimals
        given = [f"{value:.2%}" for value in theirs] + [signed((theirs[1] - theirs[0]) * 100, 2)]
    return ours + given


def _confidence_rows(means: list[pd.DataFrame], changes: pd.DataFrame) -> dict[str, Row]:
    rows = {}
    for place, (name, theirs) in enumerate(CONFIDENCE.items()):
        ours = [
            (row["share"], 1 - row["errors"] / row["rows"] if row["rows"] else float("nan"))
            for row in (of_arm.loc[name] for of_arm in means)
        ]
        ends = interval(changes.loc["above_99"], True) if place == 0 else NONE
        rows[name] = [*_range_cells(ours), ends, *_range_cells(theirs)]
    for key in ("errors_above_99", "errors_above_95"):
        rows[name_of(key)] = _metric_row(key, changes, METRICS.get(key))
    return rows


def _range_cells(arms: Sequence[tuple[float, float]]) -> list[str]:
    cells = [f"{share:.1%} ({level(accuracy, False)})" for share, accuracy in arms]
    return [*cells, change(arms[1][0] - arms[0][0], True)]


def _error_row(
    key: str, counts: list[pd.DataFrame], changes: pd.DataFrame, theirs: tuple[int, int]
) -> Row:
    a, b = (of_arm.loc[key] for of_arm in counts)
    ours, rows = [NONE, *UNAVAILABLE], a["rows"]
    if pd.notna(rows):
        ours = [f"{rows:,.0f}"]
        ours += [
            f"{round(one['errors'], 1):,g} ({level(one['error_rate'], True)})" for one in (a, b)
        ]
        ours.append(signed(b["errors"] - a["errors"], 1) if rows else NONE)
        ends = changes.reindex(index=[key], columns=["low", "high"]).iloc[0] * rows
        ours.append(bounds(ends["low"], ends["high"], 1))
    return [*ours, *map(str, theirs), f"{theirs[1] - theirs[0]:+}"]


def _means(
    run: Run, name: str, key: str, split: str, arms: Sequence[str], seeds: list[int]
) -> list[pd.DataFrame]:
    """Each arm's mean over the seeds, by `key`."""
    table = run.table(name, split, arms)
    if table.empty:  # an export of format 1 has categories on validation only
        raise NotStored(f"{run.path} has no table of {name} on {split}.")
    means = table[table["seed"].isin(seeds)].groupby(["arm", key]).mean(numeric_only=True)
    return [means.loc[arm] for arm in arms]
