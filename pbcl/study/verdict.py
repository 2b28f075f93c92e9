"""Each claim of the paper, judged from a run's intervals by one rule."""

from math import inf, isnan, nan
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from pbcl.analysis.comparison import COLUMNS
from pbcl.analysis.grouping import FEWEST_GROUPS
from pbcl.analysis.intervals import FEW_ERRORS
from pbcl.analysis.seeds import in_words, seeds_to_decide
from pbcl.errors import InputError
from pbcl.study import captions, paper
from pbcl.study.arms import PAPER_PAIR
from pbcl.study.run import HOME, STUDIES, Run, as_run, load_run
from pbcl.study.tables import comparison_cells, seeds_by_arm
from pbcl.support.wording import NONE, SHARES, change, level

ACCURACY_TOLERANCE = 0.005
SIDE_STUDY = "recorded-published"  # it has the arm for the weights, which the main study lacks
UNTESTED = "not tested"
HEADINGS = {"paper": "The paper", "here": "This run", "seeds": "Seeds", "interval": "95% interval"}
HEADINGS |= {"size": "Paper's size", "finding": "Finding"}
KEY = (
    "The paper's size is its change as a share of its own control's value, times our control's: "
    "its ECE falls by 45%, so we ask for 45% of ours. For accuracy it is the paper's change in "
    "points. An arrow goes from control to contrastive, but from contrastive-flat for the weights "
    "and from other-premises for the bundles. Errors above 0.99 is the share of a model's wrong "
    "answers with a confidence above 0.99, and likewise for 0.95. Percentages change in points."
)


class Claim(NamedTuple):
    """`effect` is the paper's change: a share of the control's value if `relative`."""

    text: str
    metric: str
    printed: str
    effect: float
    relative: bool = False
    split: str | None = None  # if not the one of SNLI that the verdict is on
    against: str = "control"


def _fall(text: str, metric: str) -> Claim:
    before, after = (paper.METRICS | paper.ERRORS[7])[metric]
    if metric in paper.METRICS:
        printed = " → ".join(level(value, metric in SHARES) for value in (before, after))
    else:
        printed = f"{before} → {after} errors"
    return Claim(text, metric, printed, after / before - 1, relative=True)


def _rise(text: str, split: str) -> Claim:
    before, after = paper.ANLI_ACCURACY[split]
    return Claim(text, "accuracy", f"{before:.1%} → {after:.1%}", after - before, split=split)


ACCURACY_IS_KEPT = Claim("Accuracy is kept", "accuracy", "89.53% → 89.58%", 0.0005)
# The paper measures neither, so we ask them for a tenth and for half of its fall in ECE.
WEIGHTS_HELP = Claim(
    "The overlap weights lower ECE", "ece", UNTESTED, -0.003, against="contrastive-flat"
)
BUNDLES_HELP = Claim("The bundles lower ECE", "ece", UNTESTED, -0.015, against="other-premises")
CLAIMS = (
    ACCURACY_IS_KEPT,
    _fall("ECE falls", "ece"),
    _fall("MCE falls", "mce"),
    _fall("NLL falls", "nll"),
    _fall("The Brier score falls", "brier"),
    _fall("Fewer predictions are above 0.99", "above_99"),
    _fall("Fewer errors are above 0.99", "errors_above_99"),
    # The conclusion's fall in "high-confidence errors", for which it gives no threshold or counts.
    Claim("Fewer errors are above 0.95", "errors_above_95", "-54.9%", -0.549, relative=True),
    _rise("Accuracy on ANLI R2 rises", "anli-r2"),
    _rise("Accuracy on ANLI R3 rises", "anli-r3"),
    _fall("Errors at high overlap fall", "high_overlap"),
    _fall("False entailments at high overlap fall", "false_entailment"),
    WEIGHTS_HELP,
    BUNDLES_HELP,
)


def verdict(run: Run | str | Path = "recorded", split: str | None = None) -> pd.DataFrame:
    """One row for each claim of the paper, judged by a 95% interval over rows and seeds.

    An effect is `real` if the interval leaves out 0, and `size_ruled_out` says that it leaves out
    the `papers_effect`, which is scaled to this run's control. Both are false if the run cannot
    test the claim. `finding` is the result in words, and `outcome` is `"holds"`, `"holds in part"`,
    `"does not hold"` or `"open"`. For an open claim, `seeds_needed` is how many in all would decide
    it if the estimate stayed, or infinite if no count will do. `paper`, `here`, `interval` and
    `size` have the figures as text, with percentages changing in points.

    The claims about SNLI are judged on `split`: by default test, or validation if the arms were
    scored only there. The main study has no arm for the weights, so their claim rests on a side
    study, which `study` names.
    """
    run = as_run(run)
    split = split or paper.usual_split(run, PAPER_PAIR)
    if split not in run.splits:
        raise InputError(f"{run.path} has no predictions on {split}, only on {run.splits}.")
    rows, parts, borrowed = [], {}, ""
    for claim in CLAIMS:
        source, study, where = run, "", claim.split or split
        if claim is WEIGHTS_HELP and run.path == HOME / "recorded":
            source, study, where = load_run(SIDE_STUDY), STUDIES[SIDE_STUDY], "test"
        changes = paper.paper_changes(source, where, claim.against)
        if study:
            rests_on = captions.source(source.manifest, [where], changes.attrs["seeds"])
            borrowed = f". The weights' claim rests on a side study: {rests_on}"
        elif len(changes):
            arms = "contrastive", claim.against
            parts[arms, where] = captions.TablePart(arms, where, changes.attrs["seeds"])
        about = {"claim": claim.text, "metric": claim.metric, "split": where, "study": study}
        about |= {"against": claim.against, "paper": claim.printed}
        rows.append(about | _judged(claim, source, where, changes))
    table = pd.DataFrame(rows)
    table.attrs["source"] = captions.of_table(run.manifest, list(parts.values())) + borrowed
    if set(PAPER_PAIR) <= set(run.arms):
        table.attrs["differs_in"] = captions.differences(run.manifest, *PAPER_PAIR)
    return table


def _judged(claim: Claim, run: Run, split: str, changes: pd.DataFrame) -> dict[str, Any]:
    numbers = [*COLUMNS, "rows_shared", "seeds"]
    row = changes.reindex(index=[claim.metric], columns=numbers).iloc[0].astype(float)
    effect = claim.effect * (row["a"] if claim.relative else 1)
    obstacle = _obstacle(claim, run, split, row)
    real = not obstacle and not row["low"] <= 0 <= row["high"]
    ruled_out = not obstacle and not row["low"] <= effect <= row["high"]
    outcome, finding, needed = "open", obstacle, nan
    if not obstacle:
        outcome, finding = _finding(claim, row, real, ruled_out, effect)
    if outcome == "open" and not obstacle:
        lines = [-ACCURACY_TOLERANCE] if claim is ACCURACY_IS_KEPT else [0, effect]
        finding += _advice(needed := seeds_to_decide(row, lines))
    answers = {"papers_effect": effect, "real": real, "size_ruled_out": ruled_out}
    is_share = claim.metric in (*SHARES, *paper.ERRORS[7])
    before, after, _, ends = comparison_cells(row, is_share)
    words = {"here": NONE if isnan(row["a"]) else f"{before} → {after}", "interval": ends}
    words |= {"size": change(effect, is_share), "outcome": outcome, "finding": finding}
    return {**row, **answers, "seeds_needed": needed, **words}


def _obstacle(claim: Claim, run: Run, split: str, row: pd.Series) -> str:
    """Why the run cannot test the claim, if it cannot."""
    scored = seeds_by_arm(run.results, split)
    if missing := [arm for arm in (claim.against, "contrastive") if arm not in scored]:
        return f"Open: this run has no results of {' or '.join(missing)} on {split}."
    if isnan(row["seeds"]):
        return f"Open: this run keeps no such comparison on {split}."
    if run.manifest["settings"]["frozen"] and claim.metric in ("accuracy", *paper.ERRORS[7]):
        return "Open: a run that trains only the head cannot test a claim about accuracy."
    if row["seeds"] < 2:
        return "Open: one seed cannot decide it. It takes more seeds."
    if not row["high"] > row["low"] or _is_rare(claim.metric, run, split):
        return "Open: it concerns too few rows for an interval. It takes more test rows."
    return ""


def _is_rare(metric: str, run: Run, split: str) -> bool:
    """Resamples cannot draw what was not seen, so the interval of a small count is too narrow."""
    if metric in paper.ERRORS[7]:
        means = run.table("categories", split, "control").groupby("category")[["rows", "errors"]]
        rows, count = means.mean().loc[metric]
    elif metric in SHARES - {"accuracy"}:
        means = run.table("metrics", split, "control").mean(numeric_only=True)
        rows = means["rows"] * (1 if metric == "above_99" else 1 - means["accuracy"])
        count = rows * means[metric]
    else:
        return False
    return rows < FEWEST_GROUPS or count < FEW_ERRORS


def _finding(
    claim: Claim, row: pd.Series, real: bool, ruled_out: bool, effect: float
) -> tuple[str, str]:
    """The outcome, and the same in a sentence."""
    if claim is ACCURACY_IS_KEPT:
        if row["low"] > -ACCURACY_TOLERANCE:
            return "holds", "Kept, to within half a point."
        if row["high"] < -ACCURACY_TOLERANCE:
            return "does not hold", "Over half a point lost."
        lost = "some is lost, but it" if real else "the loss, if any,"
        return "open", f"Open: {lost} may be under or over half a point."
    reported = "the gain we ask for" if claim.printed == UNTESTED else "reported"
    if real and row["difference"] * effect < 0:
        return "does not hold", "Real, but in the opposite direction."
    if real and ruled_out and abs(row["difference"]) < abs(effect):
        return "holds in part", f"Real, and smaller than {reported}."
    if real:
        size = "larger than" if ruled_out else "it may be as large as"
        return "holds", f"Real, and {size} {reported}."
    if ruled_out:
        return "does not hold", f"No clear effect, and none as large as {reported}."
    return "open", f"Open: it may be nothing, or as large as {reported}."


def _advice(seeds: float) -> str:
    if isnan(seeds):
        return " This export does not say how many seeds would decide it."
    if seeds == inf:
        return " No number of seeds would decide it: it takes more test rows."
    return f" If the estimate stays, {in_words(seeds)} in all would decide it."


def readable(verdicts: pd.DataFrame) -> pd.DataFrame:
    table = verdicts.set_index("claim").rename_axis(None)[list(HEADINGS)].rename(columns=HEADINGS)
    table["Seeds"] = table["Seeds"].map("{:.0f}".format).replace("nan", NONE)
    parts = [verdicts.attrs["source"], captions.interval(verdicts["seeds"].max()), KEY]
    if differing := verdicts.attrs.get("differs_in"):
        parts.insert(1, f"From control to contrastive, what differs is {differing}")
    table.attrs = {"title": "The paper's claims", "source": ". ".join(parts)}
    return table
