"""One self-contained web page on a classifier's calibration, for a reader who runs no code."""

import base64
import io
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pbcl.analysis.cross_validation import compare_calibrators
from pbcl.analysis.intervals import score_intervals
from pbcl.analysis.slices import score_classes, slice_rows
from pbcl.analysis.thresholds import NoPromise, fit_threshold
from pbcl.errors import InputError
from pbcl.metrics import reliability
from pbcl.plots.calibration import plot_reliability
from pbcl.predictions import Predictions
from pbcl.support.atomic import atomically, user_path
from pbcl.support.wording import name_of

RISKS = (0.05, 0.1)
MOST_CLASSES = 5  # that get a promise of their own
MISTAKES, LONGEST_TEXT = 10, 500
MEANINGS = {
    "accuracy": "The share of answers that are right.",
    "overconfidence": "Mean confidence minus accuracy. Above 0, the model is too sure.",
    "ece": "Calibration error: the usual gap between confidence and accuracy. 0 is best.",
    "nll": "Punishes sure mistakes hardest. Lower is better.",
    "brier": "The squared error of the probabilities. Lower is better.",
}
OF_A_SLICE = ("accuracy", "overconfidence", "ece")
HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Calibration audit</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: white; max-width: 46em;
       margin: 2em auto; padding: 0 1em }
h1 { line-height: 1.2 }  h2 { margin: 1.8em 0 0.4em }  img { max-width: 100%; width: 460px }
p, li { overflow-wrap: anywhere }  li { margin-bottom: 1em }  li p { margin: 0 }
.finding { font-size: 1.2em; background: #eaf3f9; border-left: 4px solid #0072B2; padding: 0.8em }
.source { color: #555; font-size: 0.85em }  .table { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-size: 0.9em }
th, td { text-align: left; vertical-align: top; padding: 0.4em; border-bottom: 1px solid #ddd }
@media (max-width: 30em) { table { font-size: 0.75em }  th, td { padding: 0.4em 0.25em } }
</style>
<h1>Can this model's confidence be trusted?</h1>"""

By = str | Iterable[object] | None
Slices = list[tuple[Any, Predictions]]


def audit_page(predictions: Predictions, out: str | Path | None = None, by: By = None) -> str:
    """Return the page, and write it to `out`. `by` is a column's name, or one value a row."""
    if out is not None and user_path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: a report on predictions is one page, so name it *.html.")
    measures = score_intervals(predictions)
    accuracy, excess = measures.loc[["accuracy", "overconfidence"], "value"]
    finding = (
        f"{accuracy:.1%} of {len(predictions):,} answers are right, and on average the model is "
        f"{accuracy + excess:.1%} sure of them. {measures.attrs['finding']}"
    )
    source = f"{predictions.source}. Brackets hold 95% intervals.".lstrip(". ")
    parts = [HEAD, _text(finding, "finding"), _text(source, "source")]
    sections = {"The measures": _measures(predictions, measures)}
    if not predictions.confidence_only:
        sections["Each class"] = _classes(predictions)
    slices = [] if by is None else list(slice_rows(predictions, by))
    if slices:
        sections[f"Each {by if isinstance(by, str) else 'slice'}"] = _slices(slices)
    sections["The best calibrator"] = _calibrators(predictions)
    sections["What can be promised"] = _promises(predictions, slices)
    sections["The surest mistakes"] = _mistakes(predictions)
    for title, section in sections.items():
        parts.append(f"<h2>{escape(title)}</h2>")
        try:
            parts += list(section)
        except InputError as refusal:
            parts.append(_text(f"These rows cannot tell. {refusal}"))
    page = "\n".join(parts) + "\n</html>\n"
    if out is not None:
        with atomically(user_path(out)) as draft:
            draft.write_text(page, "utf-8")
    return page


def _measures(rows: Predictions, measures: pd.DataFrame) -> Iterator[str]:
    values = _with_intervals(measures, MEANINGS)
    meanings = {name_of(metric): meaning for metric, meaning in MEANINGS.items()}
    yield _table({name: {"Value": values[name], "Meaning": meanings[name]} for name in values})
    if note := measures.attrs.get("note"):
        yield _text(note, "source")
    yield _text(
        "Below, answers are grouped by how sure the model was. An honest model follows the dashed "
        "line, and one that is too sure lies under it. The bars show where the answers are."
    )
    bins, image = reliability(rows), io.BytesIO()
    bins.attrs["source"] = ""  # the page has named it
    plot_reliability(bins).savefig(image, format="png", dpi=170, facecolor="white")
    data = base64.b64encode(image.getvalue()).decode()
    yield f'<img alt="Accuracy against confidence" src="data:image/png;base64,{data}">'


def _classes(rows: Predictions) -> Iterator[str]:
    table = {}
    for column, (name, own) in enumerate(score_classes(rows).iterrows()):
        table[name] = {
            "True share": f"{own['share']:.1%}",
            "Mean probability": f"{own['probability']:.1%}",
            "ECE": f"{own['ece']:.3f}",
            "Wrong as an answer": _wrong_among(rows, rows.predicted == column),
        }
    yield _text("A class's mean probability should match its true share of the rows.")
    yield _table(table)


def _slices(slices: Slices) -> Iterator[str]:
    table = {}
    for name, own in slices:
        table[name] = {"Rows": f"{len(own):,}"}
        try:
            table[name] |= _with_intervals(score_intervals(own), OF_A_SLICE)
        except InputError:
            table[name]["Accuracy"] = "too few rows"
    yield _text("Gaps that cancel in the whole can show in its parts.")
    yield _table(table)


def _calibrators(rows: Predictions) -> Iterator[str]:
    compared = compare_calibrators(rows)
    yield _text(
        "A calibrator repairs the probabilities and leaves the model as it is. Each was judged on "
        "rows that it had not seen."
    )
    table = compared[["ece", "nll"]].map("{:.3f}".format)
    table.insert(0, "accuracy", compared["accuracy"].map("{:.1%}".format))
    yield _table(table.rename(columns=name_of).to_dict("index"))
    yield _text(compared.attrs["advice"])


def _promises(rows: Predictions, slices: Slices) -> Iterator[str]:
    kinds: dict[str, str | None] = {"Any answer": None}
    if len(rows.classes) <= MOST_CLASSES and not rows.confidence_only:
        kinds |= {f"Passed as {name}": name for name in rows.classes}
    table: dict[str, dict[str, str]] = {kind: {} for kind in kinds}
    in_slices: dict[Any, dict[str, str]] = {}
    for kind, name in kinds.items():
        for risk in RISKS:
            try:
                rule = fit_threshold(rows, risk, for_class=name)
            except NoPromise as refusal:
                lowest = refusal.lowest_risk
                outcome = f"No. At best {100 * lowest:g}%" if lowest else "No"
            else:
                outcome = f"Yes, for {rule['coverage']:.0%} of the rows"
                for value, own in slices if risk == RISKS[-1] else ():
                    in_slices.setdefault(value, {})[kind] = _under(rule, own, name)
            table[kind][f"At most {risk:.0%} wrong?"] = outcome
    yield _text(
        "Let the model act only above a threshold, and hand the other rows to a person. Each "
        "promise is 95% sure, if later rows are like these and the model was not trained on these. "
        "The first line pools the classes, so it promises nothing about any one of them."
    )
    yield _table(table)
    if in_slices:
        yield _text(f"A promise covers the whole. Under that of {risk:.0%}, each part is wrong in:")
        yield _table(in_slices)


def _under(rule: dict[str, Any], rows: Predictions, name: str | None) -> str:
    if name is None:
        return _wrong_among(rows, rows.confidence >= rule["threshold"])
    column = rows.classes.index(name)
    return _wrong_among(rows, rows.probabilities[:, column] >= rule["threshold"], column)


def _mistakes(rows: Predictions) -> Iterator[str]:
    frame = rows.to_frame()
    surest = frame[~rows.correct].nlargest(MISTAKES, "confidence")
    if surest.empty:
        yield _text("No answer is wrong.")
    yield "<ol>"
    for number, row in surest.iterrows():
        said = f"{row['confidence']:.2%} sure"
        if not rows.confidence_only:
            said += f" of {row['prediction']}, but the label is {row['label']}"
        yield f"<li><strong>{escape(said)}</strong>"
        texts = {key: row[key] for key in ("premise", "hypothesis", "text") if key in row}
        for key, text in texts.items():
            yield _text(f"{name_of(key)}: {text[:LONGEST_TEXT]}{'…' * (len(text) > LONGEST_TEXT)}")
        yield "</li>" if texts else f"{_text(f'Labelled row {number + 1:,}')}</li>"
    yield "</ol>"


def _with_intervals(measures: pd.DataFrame, metrics: Iterable[str]) -> dict[str, str]:
    cells = {}
    for metric, numbers in measures.loc[list(metrics)].iterrows():
        form = "z.1%" if metric in ("accuracy", "overconfidence") else "z.3f"
        low, high = (
            format(end, form) if np.isfinite(end) else "no bound"
            for end in numbers[["low", "high"]]
        )
        cells[name_of(metric)] = f"{numbers['value']:{form}} [{low}, {high}]"
    return cells


def _wrong_among(rows: Predictions, chosen: np.ndarray, answer: int | None = None) -> str:
    """How often the `answer`, by default the predicted class, is wrong on the chosen rows."""
    weights = chosen * (1 if rows.weights is None else rows.weights)
    if not weights.any():
        return "no rows"
    wrong = rows.labels != (rows.predicted if answer is None else answer)
    return f"{np.average(wrong, weights=weights):.1%} of {chosen.sum():,}"


def _text(text: str, style: str = "") -> str:
    return f'<p class="{style}">{escape(text)}</p>'


def _table(rows: dict[Any, dict[str, str]]) -> str:
    frame = pd.DataFrame(list(rows.values()), index=list(rows))
    return f'<div class="table">{frame.to_html(border=0, justify="left", na_rep="")}</div>'
