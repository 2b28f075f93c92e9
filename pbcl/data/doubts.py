"""Signs that a predictions file, though well formed, does not mean what it was read as."""

import numpy as np
import pandas as pd

from pbcl import misreadings
from pbcl.classes import CLASSES, NON_ENTAILMENT, nli_order
from pbcl.data.labels import MISSING, label_cells, two_label_columns
from pbcl.data.scored_table import Labels, ScoredTable
from pbcl.data.table import Table
from pbcl.errors import InputError, errors_in, option
from pbcl.predictions import Predictions


def refuse_misreading(scored: ScoredTable, rows: Predictions) -> None:
    """What only the labelled rows as a whole can show."""
    if scored.is_confidence or not rows.labelled:
        return
    labels, order, scores = scored.labels, scored.labels.order, scored.scores
    with errors_in(scored.source, scored.table.place):
        if "label" not in scored.declared:
            _refuse_answers_as_labels(rows, labels.column)
        if scored.classes:
            return
        if not scored.meanings:
            _refuse_two_way_as_three(rows, labels)
        if scores.is_one and scores.names[0] in ("correct", "right", "is_correct"):
            raise InputError(
                f"{scores.columns[0]} may be each row's confidence in its own answer. If so, "
                f"{_as_confidence(scored)}. If it is the score of a class, declare "
                f"{option('classes', order.classes)}."
            )
        if scores.is_one or scores.form == "list":
            misreadings.refuse_scores_of_own_answers(rows, scores.is_one, _as_confidence(scored))
        if scores.is_one and _follows_answers(rows, scored.role("prediction")):
            raise InputError(
                f"{scores.columns[0]} does not decide {scored.role('prediction')}. If it is the "
                f"confidence in that answer, {_as_confidence(scored)}. If it is the score "
                f"of {rows.classes[1]}, declare {option('classes', order.classes)}."
            )
        by_number = order.is_unnamed or not labels.written <= {*order.classes, *MISSING}
        if by_number and rows.three_way is None:
            misreadings.refuse_other_order(rows, list(order.columns.values()), order.is_unnamed)
        if scores.form == "columns" and not order.is_unnamed and "scores" not in scored.declared:
            _refuse_idle_class(rows, scores.columns)


def _as_confidence(scored: ScoredTable) -> str:
    roles = {"confidence": scored.scores.columns[0]}
    if not (scored.role("prediction") or scored.role("correct")):
        roles["correct"] = scored.labels.column
    return f"declare {option('columns', roles)}"


def _refuse_answers_as_labels(rows: Predictions, label: str) -> None:
    """Labels that the model never misses, beside other labels that it does, are its answers."""
    if rows.extra is None or len(rows) < misreadings.TOO_MANY_FOR_CHANCE or not rows.correct.all():
        return
    others = Table(rows.extra)
    for name in others.names:
        if others.names.count(name) == 1 and others.first_nested(name) is None:
            theirs, ours = label_cells(others, name).by_row(), rows.column("label")
            if set(theirs) == set(ours) and 1.5 / len(rows.classes) < (theirs == ours).mean() < 1:
                sign = f"{label} is the model's answer in every row but {name} is not"
                raise two_label_columns(sign, name, label)


def _refuse_two_way_as_three(rows: Predictions, labels: Labels) -> None:
    if not (order := nli_order(rows.classes)):
        return
    third = order.index(CLASSES[2])
    is_scitail = "entails" in labels.written and not (rows.labels == third).any()
    if is_scitail or misreadings.lacks_third_class(rows.logits, rows.labels, third):
        two = {CLASSES[1]: NON_ENTAILMENT}
        if labels.written & {"0", "1"}:
            two = {"0": CLASSES[0], "1": NON_ENTAILMENT}
        raise InputError(
            "there are three classes, but no label is contradiction. If the labels only say "
            f"entailed or not, declare what they mean, as in {option('labels', two)}; if there "
            f"are three, {option('classes', list(CLASSES))}."
        )


def _follows_answers(rows: Predictions, prediction: str) -> bool:
    """One class's score decides the answer by some threshold. A confidence does not."""
    if not prediction or rows.extra is None or prediction not in Table(rows.extra).names:
        return False
    scores = pd.Series(rows.probabilities[:, 1]).groupby(Table(rows.extra).text(prediction))
    return scores.ngroups == 2 and scores.min().max() < scores.max().min() - 0.05


def _refuse_idle_class(rows: Predictions, columns: list[str]) -> None:
    """A column such as logit_max is never the label and never wins, yet takes probability."""
    is_idle = np.bincount(rows.labels, minlength=len(rows.classes)) == 0
    if nli_order(rows.classes) or not 2 <= (~is_idle).sum() < len(is_idle):
        return
    best = rows.logits[:, ~is_idle].max(axis=1, keepdims=True)
    taken = rows.probabilities.sum(axis=0)
    is_idle &= (rows.logits <= best).all(axis=0)
    is_idle &= (rows.logits == best).all(axis=0) | (taken > max(5, 0.02 * len(rows)))
    if is_idle.any():
        real = ",".join(np.array(columns)[~is_idle])
        raise InputError(
            f"{columns[is_idle.argmax()]} counts as a class, but is never the label and never wins."
            f" If it is no class, declare {option('columns', {'scores': real})}; if it is one, "
            f"{option('classes', list(rows.classes))}."
        )
