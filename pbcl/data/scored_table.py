"""A table of predictions is unambiguous, or the user declares what it means, or it is refused."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pbcl.arrays import LOGITS, PROBABILITIES, undeclared_kind
from pbcl.classes import CLASSES, TWO_CLASSES, class_name, matching_columns, nli_order
from pbcl.data.columns import (
    NAMES,
    columns_form,
    declared_roles,
    label_cells,
    label_column,
    labels_form,
    read_weights,
    refusal,
    role_column,
    role_columns,
)
from pbcl.data.layouts import layout_of
from pbcl.data.migrations import old_masks
from pbcl.data.numbering import both_classes, codes, order_of
from pbcl.data.reading import read_table, source_name
from pbcl.data.scores import LISTS, read_scores, score_columns
from pbcl.data.table import Table
from pbcl.errors import InputError, RowError, errors_in, option, quoted
from pbcl.labels import (
    MISSING,
    Order,
    check_order,
    match_labels,
    refuse_ranked,
    refuse_two_of_three,
)
from pbcl.predictions import OUTCOMES, TEXT_COLUMNS, Predictions


class ScoredTable:
    """A file's cells, and the scores of its `answered` rows: those that have any.

    The arguments are those of `load_predictions`.
    """

    def __init__(
        self,
        file: Any,
        labelled: bool,
        columns: Mapping[str, Any] | None = None,
        labels: Mapping[Any, Any] | None = None,
        kind: str | None = None,
        classes: Sequence[Any] | None = None,
        mask: float | None = None,
        groups: str | None = None,
    ) -> None:
        if groups is not None and not isinstance(groups, str):
            raise InputError(f"For a file, {option('groups')} is the name of a column.")
        self.declared = declared_roles(columns, ["scores", *NAMES])
        self.declared |= declared_roles({"group": groups} if groups else {}, NAMES)
        self.classes = [] if classes is None else list(map(class_name, classes))
        self.source, self.meanings, self.kind, self.mask = source_name(file), labels, kind, mask
        self.table = read_table(file, lambda names: not self._lacking(names, labelled))
        with self._errors():
            self._refuse_if_lacking(labelled)
            if not self._score_columns(self.table.names) and (
                convert := layout_of(self.table.names)
            ):
                self.table = convert(self.table)
            self.is_confidence = not (scored := self._score_columns(self.table.names))
            scored = scored or [self.role("confidence")]
            self.answered = ~self.table.is_blank(scored, also=("NA", "NaN", "nan", "null"))
            if not self.answered.any():
                raise InputError("no row has scores.")
        with self._errors(self.answered):
            self._read_scores(scored)

    def role(self, role: str) -> str:
        return role_column(self.table, self.declared, role)

    def unlabelled(self) -> Predictions:
        """The answered rows."""
        with self._errors():
            order = self.order()
        return self._predictions(self.answered, order, None, "no labels read")

    def labelled(self) -> Predictions:
        """The rows that have a label."""
        with self._errors():
            column, cells = self.labels()
            match = match_labels(cells, order := self.order(set(cells.categories)))
            if not (kept := match.columns >= 0).any():
                raise InputError("there are no rows with a label.")
            if (unanswered := kept & ~self.answered).any():
                fix = "To leave the row out, leave its label empty too."
                raise RowError(int(unanswered.argmax()), f"the scores are empty. {fix}")
        classes = TWO_CLASSES if match.is_two_way else order.classes
        names = pd.Categorical.from_codes(match.columns[kept], classes)
        rows = self._predictions(kept, order, names, f"labels in {column}", match.by_number)
        if not (self.classes or self.is_confidence):
            with self._errors():
                self._check_assumptions(rows, order, set(cells.categories), match.by_number)
        return rows

    def labels(self) -> tuple[str, pd.Categorical]:
        """Where the labels stand, and each row's. Beside a confidence they are its outcomes."""
        if self.is_confidence and (column := self.role("correct")):
            return column, label_cells(self.table, column, self.meanings)
        column = label_column(self.table, self.declared)
        truths = label_cells(self.table, column, self.meanings)
        if not self.is_confidence:
            return column, truths
        answers = label_cells(self.table, prediction := self.role("prediction"), self.meanings)
        if set(truths.categories).isdisjoint(answers.categories):
            raise InputError(f"{column} and {prediction} have no value in common. {labels_form()}")
        outcomes = (np.asarray(truths) == np.asarray(answers)).astype(int)
        outcomes[truths.isin(MISSING - set(answers.categories) | {""})] = -1
        return f"{column}, against {prediction}", pd.Categorical.from_codes(outcomes, OUTCOMES)

    def order(self, labels: set[str] | None = None) -> Order:
        """The classes of the scores, as the file, its `labels` and the user tell them."""
        if self.is_confidence:
            form = f"If the column holds the right answers, declare {columns_form('label')}."
            return Order(OUTCOMES, (0, 1), f"{labels_form()} {form}", is_declared=True)
        scores, given, labels = self.scores, self.classes, labels or set()
        names = scores.names
        if scores.is_one:
            scored = scores.columns[0] if scores.columns[0] in labels else names[0]
            names = both_classes(scored, set(given) if scored in given else labels)
        elif "scores" in self.declared and given and set(given).isdisjoint(names):
            names = list(map(str, range(len(names))))  # so that `classes` names them in order
        class_label = list(map(class_name, self.table.class_names(self.role("label"))))
        if len(class_label) == len(names) and (
            codes(names) or matching_columns(class_label, names)
        ):
            given = given or class_label
        elif scores.form == "list" and len(names) == len(CLASSES):
            is_nli = self.role("premise") or labels & set(CLASSES)
            given = given or list(CLASSES if is_nli else ())  # as courses' starter code saves NLI
        return order_of(names, given, bool(self.classes), counts=scores.form != "named list")

    def _errors(self, rows: np.ndarray | None = None) -> AbstractContextManager[None]:
        """Name the file, and the place of a fault in one of these `rows`."""
        table = self.table
        return errors_in(
            self.source, lambda n: (table if rows is None else table.rows(rows)).place(n)
        )

    def _score_columns(self, names: list[str]) -> list[str]:
        if "scores" in self.declared:
            return list(self.declared["scores"])
        taken = {name for columns in self.declared.values() for name in columns}
        return score_columns([name for name in names if name not in taken])

    def _lacking(self, names: list[str], labelled: bool) -> str:
        """The first thing that these columns lack: a declared name, "scores" or "labels"."""

        def has(role: str) -> bool:
            return bool(role_columns(names, self.declared, role))

        for role, columns in self.declared.items():
            is_needed = labelled or role in ("scores", "confidence")
            if is_needed and (absent := [name for name in columns if name not in names]):
                return f"column named {quoted(absent[0])}"
        if self._score_columns(names) or layout_of(names):
            return "labels" if labelled and not has("label") else ""
        has_outcomes = has("correct") or (has("label") and has("prediction"))
        return "" if has("confidence") and (has_outcomes or not labelled) else "scores"

    def _refuse_if_lacking(self, labelled: bool) -> None:
        table, lacking = self.table, self._lacking(self.table.names, labelled)
        if lacking == "scores":
            forms = score_forms()
            if labelled and not self.role("label"):
                forms["And the true labels"] = columns_form("label")
            forms["A chat API's answers"] = "see Other layouts, in the manual's Data and files"
            raise refusal(table, "it has no column of scores that pbcl knows by name.", forms)
        if lacking == "labels":
            spare = set(table.names) - {*self._score_columns(table.names), *TEXT_COLUMNS.values()}
            if not spare or "cut_short" in spare:  # `predict` would have found any labels
                raise InputError("this needs labels, and the file has none. Add a column label.")
            cause = "this needs labels, and it has no column of them that pbcl knows by name."
            raise refusal(table, cause, {"The true labels": columns_form("label")})
        if lacking:
            raise refusal(table, f"it has no {lacking}.", {})
        table.refuse_if_empty()

    def _read_scores(self, columns: list[str]) -> None:
        is_declared = self.is_confidence or "scores" in self.declared
        scores = read_scores(self.table.rows(self.answered), columns, is_declared)
        kind = self.kind or (PROBABILITIES if self.is_confidence else scores.kind)
        if kind is None and scores.form == "list":
            listed = scores.values[np.isfinite(scores.values)]
            if ((listed >= 0) & (listed <= 1)).all():
                raise undeclared_kind()
        self.scores, self._old_masks = scores._replace(kind=kind), 0
        if kind == LOGITS and self.mask is None:
            is_mask = old_masks(scores.values, columns[0].startswith("logit_"))
            if is_mask is not None:
                scores.values[is_mask], self._old_masks = -np.inf, int(is_mask.sum())

    def _predictions(
        self, kept: np.ndarray, order: Order, labels: Any, of_labels: str, by_number: bool = False
    ) -> Predictions:
        table, scores = self.table.rows(kept), self.scores
        with self._errors(kept):
            texts = {name: self.role(role) for name, role in TEXT_COLUMNS.items()}
            texts = {name: c for name, c in texts.items() if c and table.first_nested(c) is None}
            weight, weights = ("", None) if labels is None else read_weights(table, self.declared)
            # An id or a group under a name of the user's own also stays under that name.
            used = [column for column in texts.values() if column in TEXT_COLUMNS.values()]
            used += [weight, *scores.columns]
            if not self.is_confidence:
                used += [*LISTS, *(f"prob_{name}" for name in scores.names)]
            if labels is not None:
                used.append(self.role("correct" if self.is_confidence else "label"))
            known: dict[str, Any] = {name: table.text(c, guarded=True) for name, c in texts.items()}
            known |= {"weights": weights, "extra": table.other_columns(used, guarded=True)}
            # What is only named as logits may still be probabilities.
            known["kind"] = PROBABILITIES if scores.kind == PROBABILITIES else self.kind
            known |= {"mask": self.mask, "source": Path(self.source).name}
            values = scores.values if kept.all() else scores.values[kept[self.answered]]
            if self.is_confidence:
                rows = Predictions.from_confidence(values, labels, **known)
            else:
                rows = Predictions(values, labels, order.classes, **known)
        facts = [of_labels, *self._scores_in_words(rows, order, by_number)]
        facts += [f"weights in {weight}"] if weight else []
        if group := self.role("group") or self.role("premise"):
            facts.append(f"groups by {group}")
        if dropped := int((~kept).sum()):
            facts.append(f"rows left out: {dropped:,}")
        return rows.replace(dropped=dropped, reading=f"Read {self.source}: {'; '.join(facts)}.")

    def _scores_in_words(self, rows: Predictions, order: Order, by_number: bool) -> list[str]:
        columns, kind = self.scores.columns, self.scores.kind or LOGITS
        where = ", ".join(columns) if len(columns) < 5 else f"{columns[0]} to {columns[-1]}"
        if self._old_masks:
            where += f", where {self._old_masks:,} placeholders such as -9999 are masks"
        if self.is_confidence:
            return [f"the confidence in each row's own answer, as {kind}, in {where}"]
        names = order.classes
        if by_number:
            names = [
                f"{name} ({number})" for name, number in zip(names, order.numbers, strict=True)
            ]
        summed = "" if rows.three_way is None else ", with non-entailment the sum of two"
        of_scores = f"{kind}{' of the second class' if self.scores.is_one else ''} in {where}"
        return [of_scores, f"classes {quoted(', '.join(names), limit=200)}{summed}"]

    def _check_assumptions(
        self, rows: Predictions, order: Order, labels: set[str], by_number: bool
    ) -> None:
        """A file that names its classes and its labels is believed. Any other is checked."""
        scores, nli = self.scores, nli_order(order.classes)
        is_unnamed = scores.form == "list" or scores.names == [""]
        if nli and rows.three_way is None:
            if "entails" in labels and CLASSES[2] not in labels:
                cause = "with the label entails, as in SciTail, neutral may mean not_entailment."
                raise InputError(f"{cause} {labels_form()}")
            if by_number:
                refuse_two_of_three(rows.logits, rows.labels, nli.index(CLASSES[2]), labels_form())
        if by_number or (is_unnamed and not (self.meanings and codes(order.classes))):
            check_order(rows.scores, rows.labels, order.form, rows.three_way is not None)
        if is_unnamed or (scores.is_one and by_number):
            refuse_ranked(rows, f"{order.form} For a confidence: {confidence_form()}.")
        if scores.is_one and "scores" not in self.declared and self._may_be_confidence(rows):
            cause = f"{scores.columns[0]} may be the score of a class, or a confidence."
            raise refusal(self.table, cause, score_forms())

    def _may_be_confidence(self, rows: Predictions) -> bool:
        """By its name, or since no threshold on the one score gives the file's own answers."""
        if self.scores.names[0] in ("correct", "right", "is_correct"):
            return True
        column, others = self.role("prediction"), Table(pd.DataFrame(rows.extra))
        if column not in others.names:
            return False
        by_answer = pd.Series(rows.probabilities[:, 1]).groupby(others.text(column))
        return by_answer.ngroups == 2 and by_answer.min().max() < by_answer.max().min() - 0.05


def confidence_form() -> str:
    return f"{columns_form('confidence', 'prediction')} or {columns_form('confidence', 'correct')}"


def score_forms() -> dict[str, str]:
    kind = option("kind", "KIND")
    return {
        "One score for each class": f"{option('columns', {'scores': 'NAME,NAME,...'})} {kind}",
        "Lists that hold one score a class": f"{columns_form('scores')} {kind}",
        "The score of the label 1": f"{columns_form('scores')} {kind}",
        "The confidence in the row's answer": confidence_form(),
        "KIND": "logits or probabilities",
    }
