"""Sentences and tables about a run, computed so that they stay true for any run."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pbcl.analysis.categories import category_mistakes
from pbcl.errors import InputError
from pbcl.predictions import Predictions
from pbcl.study import captions, paper
from pbcl.study.arms import BASELINE, SCALED
from pbcl.study.manifest import code_fingerprint, code_of
from pbcl.study.run import Run
from pbcl.study.tables import readable_comparison
from pbcl.study.verdict import NOT_RECORDED, NOTHING_TO_REDUCE, readable, verdict
from pbcl.support.wording import SHARES, change, interval, level, name_of
from pbcl.teaching.output import INTRODUCED, say, table

UNCLEAR = "not clearly different"
# Each outcome of a claim, and how its findings begin.
OUTCOMES = {
    "Confirmed, at least in direction": ("Kept", "Real, and"),
    "Ruled out as reported": ("No clear effect", "Real, but", "Over half"),
    "Open": ("Open",),
    "Not testable here": (NOT_RECORDED, NOTHING_TO_REDUCE),
}


def describe(run: Run, opening: str = "This run", name: str = "") -> None:
    """Say what a run is. If it gets a `name`, later captions use that in place of all this."""
    notes = list(run.notes)
    if name:
        INTRODUCED[training := captions.training(run.manifest)] = name
        model, earlier = run.manifest["settings"]["model"], list(INTRODUCED)
        if any(one.startswith(f"{model},") for one in earlier[: earlier.index(training)]):
            notes = [note for note in notes if note != captions.CAVEATS.get(model)]
    if not run.manifest.get("exported") and code_of(run.manifest) != code_fingerprint():
        notes.append("It was trained with another version of the training code.")
    share = run.manifest["data"]["train"]["rows"] / paper.TRAINING_ROWS
    if not run.manifest["settings"]["fine_tuned"]:
        notes.insert(0, f"That is {share:.1%} of the paper's training rows.")
    by_arm = pd.DataFrame(run.manifest["stages"].values()).groupby("arm", sort=False)["seed"]
    # A given baseline is one model, however many seeds start from it.
    is_given = run.manifest["settings"]["fine_tuned"] and by_arm.ngroups > 1
    parts = [
        captions.TablePart((arm,), "train", sorted(seeds))
        for arm, seeds in by_arm
        if not (is_given and arm == BASELINE)
    ]
    say(" ".join([f"{opening}: {captions.of_table(run.manifest, parts)}.", *notes]))


def how_sure(predictions: Predictions) -> str:
    """Mean confidence against accuracy, in words. A gap within two standard errors gets no name."""
    excess = 100 * (predictions.confidence - predictions.correct)
    gap = excess.mean()
    if abs(gap) < 2 * excess.std() / np.sqrt(len(excess)):
        return f"**not clearly over- or underconfident** (a gap of {gap:+z.1f} points)"
    return f"**{'over' if gap > 0 else 'under'}confident by {abs(gap):.1f} points**"


def direction(row: pd.Series) -> str:
    """Of a change. It is clear only if its interval leaves out 0."""
    if row["high"] < 0:
        return "lower"
    return "higher" if row["low"] > 0 else UNCLEAR


def finding(
    run: Run,
    metric: str,
    split: str,
    arm: str = "contrastive",
    against: str = "control",
    where: str = "",
) -> None:
    """Say whether an arm differs from another, with the evidence. `where` names the set-up."""
    name, share = name_of(metric), metric in SHARES
    try:
        compared = run.compare(against, arm, split)
        row, seeds = compared.loc[metric], len(compared.attrs["seeds"])
    except (InputError, KeyError):
        say(f"**Not recorded:** this run does not compare {arm} with {against} in {name}.")
        return
    first, second = ("between", "and") if direction(row) == UNCLEAR else ("for", "than for")
    covers = f"over rows and {seeds} seeds" if seeds > 1 else "over rows only, from one seed"
    say(
        f"{where and f'{where}: '}{name} on {split} is **{direction(row)}** "
        f"{first} {arm} ({level(row['b'], share)}) {second} {against} ({level(row['a'], share)}). "
        f"The change is {change(row['difference'], share)}{' points' if share else ''}, with a "
        f"95% interval of {interval(row, share)} {covers}. "
        f"What differs is {compared.attrs['differs_in']}."
    )


def changes(compared: pd.DataFrame, a: str, b: str, source: str = "") -> None:
    """Show rows of `Run.compare` or `compare`."""
    shown = readable_comparison(compared, a, b)
    if "seed_low" in compared:
        shown["By seed"] = [_over_seeds(row, key in SHARES) for key, row in compared.iterrows()]
    source = source or compared.attrs["source"].removeprefix(f"A: {a}. B: {b}. ")
    source += ". Percentages change in points."
    table(shown, source=source)


def _over_seeds(row: pd.Series, share: bool) -> str:
    return f"from {change(row['seed_low'], share)} to {change(row['seed_high'], share)}"


def over_seeds(
    run: Run, split: str, arms: Sequence[str], metrics: Sequence[str] = ("accuracy", "ece", "nll")
) -> pd.DataFrame:
    """Mean and standard deviation over seeds, as text. Arms that were not run say so."""
    known = [arm for arm in arms if arm.removesuffix(SCALED) in run.arms]
    scores, rows = run.table("metrics", split, known), {}
    for arm in arms:
        own = scores[scores["arm"] == arm]
        rows[arm] = {"Seeds": str(len(own)) if len(own) else "not recorded"}
        for metric in metrics:
            share = metric in SHARES or metric in ("confidence", "overconfidence")
            text = level(own[metric].mean(), share)
            if metric == "temperature" and not arm.endswith(SCALED):
                text = "–"
            elif len(own) > 1:
                text += " ± " + level(own[metric].std(), share).removesuffix("%")
            rows[arm][name_of(metric)] = text
    summary = pd.DataFrame.from_dict(rows, orient="index")
    spread = ". Means over seeds; ± is their standard deviation." if len(run.seeds) > 1 else ""
    summary.attrs["source"] = scores.attrs["source"] + spread
    return summary


def examples(predictions: Predictions, category: str | None = None, count: int = 4) -> None:
    """Show the most confident errors, of all or in one category."""
    wrong = ~predictions.correct
    if category:
        wrong = category_mistakes(predictions).get(category, [wrong & False])[0]
    rows = np.flatnonzero(wrong)[np.argsort(-predictions.confidence[wrong])][:count]
    if not len(rows):
        say("There is no such error to show in this run.")
        return
    classes = np.array(predictions.classes)
    columns = {
        "Premise": np.asarray(predictions.premises)[rows],
        "Hypothesis": np.asarray(predictions.hypotheses)[rows],
        "Label": classes[predictions.labels[rows]],
        "Prediction": classes[predictions.predicted[rows]],
        "Confidence": predictions.confidence[rows],
    }
    table(pd.DataFrame(columns), source=predictions.source)


def verdicts(run: Run, split: str = "validation") -> None:
    """The table of claims, and a summary in which each claim counts once."""
    judged = verdict(run, split)
    table(readable(judged))
    outcomes = judged["finding"].map(_outcome).value_counts()
    counts = [f"{one}: **{outcomes[one]}**." for one in OUTCOMES if one in outcomes]
    say(f"There are {len(judged)} claims. {' '.join(counts)}")


def _outcome(finding: str) -> str:
    return next(outcome for outcome, starts in OUTCOMES.items() if finding.startswith(starts))
