"""The figures of the audit page, for a reader who runs no code. audit.html has its words."""

import base64
import io
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from pbcl.analysis.cross_validation import compare_calibrators
from pbcl.analysis.intervals import score_intervals
from pbcl.analysis.rules import Rule, load_rule
from pbcl.analysis.slices import score_classes, slice_rows
from pbcl.analysis.thresholds import NoGuarantee, fit_threshold, outcome
from pbcl.errors import InputError
from pbcl.metrics import reliability
from pbcl.plots.calibration import plot_reliability
from pbcl.predictions import Predictions
from pbcl.support.atomic import atomically, user_path
from pbcl.support.progress import if_slow

RISKS = (0.05, 0.1)
MOST_CLASSES = 5  # that get a guarantee of their own
MISTAKES = 10

Slices = dict[Any, Predictions]


def audit_page(
    predictions: Predictions,
    out: str | Path | None = None,
    by: str | Iterable[object] | None = None,
    rule: Rule | str | Path | None = None,
) -> str:
    """Return the page, and write it to `out`. `by` is a column's name, or one value a row.

    With a `rule` or its file, give the model's own scores: the page is then about that rule.
    """
    if out is not None and user_path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out}: a report on predictions is one page, so name it *.html.")
    rule = load_rule(rule) if isinstance(rule, str | Path) else rule
    by = rule.by if rule and by is None else by
    slices = {} if by is None else dict(slice_rows(predictions, by))
    calibrate = rule.calibrator if rule and rule.calibrator else lambda rows: rows
    facts = _shipped(rule, predictions, slices) if rule else _offers(predictions, slices)
    rows = calibrate(predictions)
    facts |= {"measures": score_intervals(rows), "diagram": _diagram(rows)}
    facts["classes"] = {} if rows.confidence_only else _classes(rows)
    facts["mistakes"] = _mistakes(rows, facts.get("answered", True))
    facts["slices"] = {
        name: _slice(calibrate(own)) for name, own in if_slow("Slices", slices.items(), "slice")
    }
    loader = jinja2.PackageLoader("pbcl.plots", "")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    pages.filters["as"] = _formatted
    named = by if isinstance(by, str) else None
    page = pages.get_template("audit.html").render(facts, rows=rows, rule=rule, by=named)
    if out is not None:
        with atomically(user_path(out)) as draft:
            draft.write_text(page, "utf-8", errors="replace")
    return page


def _formatted(value: float, form: str) -> str:
    # Rounded first, so that 72.45% is shown alike in whatever order it was summed.
    return format(round(value, 12), form) if np.isfinite(value) else "∞"


def _shipped(rule: Rule, rows: Predictions, slices: Slices) -> dict[str, Any]:
    """What a rule does to these rows, with the interval of its risk if enough are answered."""
    effects = _described(rule, rule.probabilities(rows)) | _effects(rule, rows, slices)
    answered, right, _ = _decisions(rule, rows)
    with suppress(InputError):
        kept = rows[answered]
        groups = kept.premises if kept.groups is None else kept.groups
        hits = Predictions.from_confidence(
            np.full(len(kept), 0.5), right[answered], weights=kept.weights, groups=groups
        )
        effects["bounds"] = list(1 - score_intervals(hits).loc["accuracy", ["high", "low"]])
    return {"effects": effects, "answered": answered}


def _offers(rows: Predictions, slices: Slices) -> dict[str, Any]:
    """The best calibrator, and the guarantees that these rows back for any answer and by class."""
    facts: dict[str, Any] = {"compared": None, "offers": {}, "granted": [], "refusal": ""}
    with suppress(InputError):
        facts["compared"] = compare_calibrators(rows)
    has_few_classes = len(rows.classes) <= MOST_CLASSES and not rows.confidence_only
    scores, classes = rows.probabilities, rows.classes if has_few_classes else ()
    try:
        for name in if_slow("Guarantees", [None, *classes], "class"):
            offers = facts["offers"][name] = {one: _offer(rows, one, name, scores) for one in RISKS}
            strictest = next((one for one in offers.values() if "rule" in one), None)
            if strictest:
                facts["granted"].append(strictest | _effects(strictest["rule"], rows, slices))
    except InputError as refusal:
        facts["refusal"] = str(refusal)
    return facts


def _offer(rows: Predictions, risk: float, name: str | None, scores: np.ndarray) -> dict[str, Any]:
    try:
        return _described(fit_threshold(rows, risk, for_class=name), scores)
    except NoGuarantee as refusal:
        return {"lowest_risk": refusal.lowest_risk}


def _described(rule: Rule, scores: np.ndarray) -> dict[str, Any]:
    thresholds = {
        name: own["threshold"] is not None and _shortest(own["threshold"], scores)
        for name, own in rule.get("slices", {None: rule}).items()
    }
    return {"rule": rule, "thresholds": thresholds}


def _effects(rule: Rule, rows: Predictions, slices: Slices) -> dict[str, Any]:
    def on(part: Predictions) -> dict[str, Any]:
        answered, right, good = _decisions(rule, part)
        return outcome(answered, ~right, part) | {"lost": outcome(good, ~answered, part)["risk"]}

    return {"whole": on(rows), "slices": {name: on(own) for name, own in slices.items()}}


def _decisions(rule: Rule, rows: Predictions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which rows are answered, which predictions are right, and which rows deserve an answer."""
    answers, labels = rule(rows), pd.Index(rule.classes)[rule.columns_of(rows)[rows.labels]]
    right = rows.correct if rows.confidence_only else np.array(labels == answers["prediction"])
    good = np.array(labels == rule["for_class"]) if "for_class" in rule else right
    return answers["answered"].to_numpy(), right, good


def _shortest(threshold: float, scores: np.ndarray) -> str:
    """The threshold with three decimals, or as many more as keep every score on its side."""
    near, digits = scores[np.abs(scores - threshold) < 1e-3], 3
    while ((near >= round(threshold, digits)) != (near >= threshold)).any():
        digits += 1
    return f"{threshold:.{digits}f}"


def _diagram(rows: Predictions) -> str:
    bins, image = reliability(rows), io.BytesIO()
    bins.attrs["source"] = ""  # the page has named it
    plot_reliability(bins).savefig(image, format="png", dpi=170, facecolor="white")
    return base64.b64encode(image.getvalue()).decode()


def _classes(rows: Predictions) -> dict[str, dict[str, Any]]:
    predicted, wrong = rows.predicted, ~rows.correct
    return {
        name: dict(own) | outcome(predicted == column, wrong, rows)
        for column, (name, own) in enumerate(score_classes(rows).iterrows())
    }


def _slice(own: Predictions) -> dict[str, Any]:
    facts = {"rows": len(own), "weight": 0 if own.weights is None else own.weights.sum()}
    with suppress(InputError):
        return facts | {"measures": score_intervals(own)}
    return facts | {"measures": None}


def _mistakes(rows: Predictions, answered: Any) -> dict[int, dict[str, Any]]:
    """The surest ones, by their row's number counting from 1."""
    surest = pd.Series(rows.confidence)[~rows.correct & answered].nlargest(MISTAKES).index
    if surest.empty:
        return {}
    unweighted = rows.replace(weights=None)[surest]  # their weights may all be 0
    return dict(zip(surest + 1, unweighted.to_frame().to_dict("records"), strict=True))
