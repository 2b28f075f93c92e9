"""Each claim of the paper, judged from a run's intervals by one rule."""

from math import inf, isnan, nan
from typing import Any, NamedTuple

import pandas as pd

from pbcl.analysis.comparison import COLUMNS
from pbcl.analysis.seeds import in_words, seeds_to_decide
from pbcl.errors import InputError
from pbcl.study import captions, paper
from pbcl.study.arms import PAPER_PAIR
from pbcl.study.run import HOME, STUDIES, Run, load_run
from pbcl.support.wording import NONE, SHARES, change, comparison_cells, level

ACCURACY_TOLERANCE = 0.005
WEIGHTS_GAIN = 0.003  # a tenth of the paper's fall in ECE
SIDE_STUDY = "recorded-published"  # it has the arm for the weights, which the main study lacks
NOT_RECORDED = "Not recorded."
NOTHING_TO_REDUCE = "The control has none to begin with."
ONE_SEED = "Open: one seed cannot decide it. It takes more seeds."
KEY = (
    "The paper's size is its change as a share of its own control's value, times our control's: "
    "its ECE falls by 45%, so we ask for 45% of ours. For accuracy it is the paper's change in "
    "points. Errors above 0.99 is the share of a model's wrong answers that it gives with a "
    "confidence above 0.99, and likewise for 0.95. Percentages change in points."
)


class Claim(NamedTuple):
    """`effect` is the paper's change: a share of the control's value if `relative`."""

    text: str
    metric: str
    printed: str
    effect: float
    relative: bool = False
    split: str = "validation"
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


ACCURACY_IS_KEPT = Claim(
    "Accuracy is kept",
    "accuracy",
    "{:.2%} → {:.2%}".format(*paper.METRICS["accuracy"]),
    paper.METRICS["accuracy"][1] - paper.METRICS["accuracy"][0],
)
WEIGHTS_HELP = Claim(
    "The overlap weights lower ECE", "ece", "not tested", -WEIGHTS_GAIN, against="contrastive-flat"
)
CLAIMS = (
    ACCURACY_IS_KEPT,
    _fall("ECE falls", "ece"),
    _fall("MCE falls", "mce"),
    _fall("NLL falls", "nll"),
    _fall("The Brier score falls", "brier"),
    _fall("Fewer predictions are above 0.99", "above_99"),
    _fall("Fewer errors are above 0.99", "errors_above_99"),
    Claim(
        "Fewer errors are above 0.95",
        "errors_above_95",
        f"{paper.HIGH_CONFIDENCE_ERRORS_CHANGE:.1%}",
        paper.HIGH_CONFIDENCE_ERRORS_CHANGE,
        relative=True,
    ),
    _rise("Accuracy on ANLI R2 rises", "anli-r2"),
    _rise("Accuracy on ANLI R3 rises", "anli-r3"),
    _fall("Errors at high overlap fall", "high_overlap"),
    _fall("False entailments at high overlap fall", "false_entailment"),
    WEIGHTS_HELP,
)


def verdict(run: Run, split: str | None = None) -> pd.DataFrame:
    """One row for each claim of the paper, judged by a 95% interval over rows and seeds.

    An effect is `real` if the interval leaves out 0, and `size_ruled_out` says that it leaves out
    the `papers_effect`, which is scaled to this run's control. `finding` puts the two in words.
    With one seed, both are false. For an open claim, `seeds_needed` is how many would decide it if
    the estimate stayed, or infinite if no count will do.

    The claims about SNLI are judged on `split`: by default validation, or test if the arms were
    not scored there. The main study has no arm for the weights, so their claim rests on a side
    study, which `study` names.
    """
    split = split or paper.usual_split(run, *PAPER_PAIR)
    if split not in run.splits:
        raise InputError(f"{run.path} has no predictions on {split}, only on {run.splits}.")
    rows, parts, borrowed = [], [], ""
    for claim in CLAIMS:
        where = split if claim.split == "validation" else claim.split
        changes, study = paper.paper_changes(run, where, claim.against), ""
        if changes.empty and claim is WEIGHTS_HELP and run.path == HOME / "recorded":
            side, study, where = load_run(SIDE_STUDY), STUDIES[SIDE_STUDY], "test"
            changes = paper.paper_changes(side, where, claim.against)
            rests_on = captions.source(side.manifest, [where], changes.attrs["seeds"])
            borrowed = f". The weights' claim rests on a side study: {rests_on}"
        elif len(changes):
            arms = "contrastive", claim.against
            parts.append(captions.TablePart(arms, where, changes.attrs["seeds"]))
        about = {"claim": claim.text, "metric": claim.metric, "split": where, "study": study}
        rows.append(about | {"paper": claim.printed} | _judged(claim, changes))
    table = pd.DataFrame(rows)
    distinct = list({(part.arms, part.split): part for part in parts}.values())
    table.attrs["source"] = captions.of_table(run.manifest, distinct) + borrowed
    if set(PAPER_PAIR) <= set(run.arms):
        table.attrs["differs_in"] = captions.differences(run.manifest, *PAPER_PAIR)
    return table


def _judged(claim: Claim, changes: pd.DataFrame) -> dict[str, Any]:
    numbers = list(dict.fromkeys([*COLUMNS, "rows_shared", "seeds"]))
    row = changes.reindex(index=[claim.metric], columns=numbers).iloc[0].astype(float)
    effect = claim.effect * (row["a"] if claim.relative else 1)
    real, size_ruled_out, needed = False, False, nan
    if claim.metric not in changes.index:
        finding = NOT_RECORDED
    elif row[["low", "high"]].isna().any() or (claim.relative and row["a"] == 0):
        finding = NOTHING_TO_REDUCE
    elif row["seeds"] < 2:
        finding = ONE_SEED
    else:
        real = not row["low"] <= 0 <= row["high"]
        size_ruled_out = not row["low"] <= effect <= row["high"]
        finding, needed = _finding(claim, row, effect, real, size_ruled_out)
    answers = {"papers_effect": effect, "real": real, "size_ruled_out": size_ruled_out}
    return row.to_dict() | answers | {"seeds_needed": needed, "finding": finding}


def _finding(
    claim: Claim, row: pd.Series, effect: float, real: bool, size_ruled_out: bool
) -> tuple[str, float]:
    """In words, with the seeds that it takes if it is open."""
    if claim is ACCURACY_IS_KEPT:
        if row["low"] > -ACCURACY_TOLERANCE:
            return "Kept, to within half a point.", nan
        if row["high"] < -ACCURACY_TOLERANCE:
            return "Over half a point lost.", nan
        doubt = "some is lost, perhaps half a point" if real else "half a point may be lost"
        return _open(doubt, seeds_to_decide(row, [-ACCURACY_TOLERANCE]))
    reported = "the gain we ask for" if claim is WEIGHTS_HELP else "reported"
    if real and row["difference"] * effect < 0:
        return "Real, but in the opposite direction.", nan
    if real and size_ruled_out:
        size = "smaller" if abs(row["difference"]) < abs(effect) else "larger"
        return f"Real, and {size} than {reported}.", nan
    if real:
        return f"Real, and it may be as large as {reported}.", nan
    if size_ruled_out:
        return f"No clear effect, and none as large as {reported}.", nan
    return _open(f"it may be nothing, or as large as {reported}", seeds_to_decide(row, [0, effect]))


def _open(doubt: str, seeds: float) -> tuple[str, float]:
    if isnan(seeds):
        cure = "This export does not say how many seeds would decide it."
    elif seeds == inf:
        cure = "No number of seeds would decide it: it takes more test rows."
    else:
        cure = f"If the estimate stays, {in_words(seeds)} would decide it."
    return f"Open: {doubt}. {cure}", seeds


def readable(verdicts: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for row in verdicts.to_dict("records"):
        is_share = row["metric"] in SHARES or row["metric"] in paper.ERRORS[7]
        before, after, _, ends = comparison_cells(row, is_share)
        rows[row["claim"] + (f" (in {row['study']})" if row["study"] else "")] = {
            "The paper": row["paper"],
            "This run": NONE if isnan(row["a"]) else f"{before} → {after}",
            "Seeds": NONE if isnan(row["seeds"]) else f"{row['seeds']:.0f}",
            "95% interval": ends,
            "Paper's size": change(row["papers_effect"], is_share),
            "Finding": row["finding"],
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    parts = [verdicts.attrs["source"], captions.interval(verdicts["seeds"].max()), KEY]
    if differing := verdicts.attrs.get("differs_in"):
        parts.insert(1, f"From control to contrastive, what differs is {differing}")
    table.attrs = {"title": "The paper's claims", "source": ". ".join(parts)}
    return table
