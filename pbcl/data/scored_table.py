"""Making sense of a table of predictions: it is unambiguous, or declared, or refused."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pbcl.classes import CLASSES, class_name, is_integer, plain
from pbcl.data.columns import NAMES, declared_roles, read_weights, role_column
from pbcl.data.headers import WantedHeader
from pbcl.data.labels import (
    MISSING,
    TRUTHS,
    Numbering,
    both_classes,
    implied_classes,
    label_cells,
    label_column,
    named_labels,
    numbering,
)
from pbcl.data.layouts import layout_of
from pbcl.data.migrations import old_masks
from pbcl.data.reading import read_table, source_name
from pbcl.data.results import result_columns
from pbcl.data.scores import LISTS, LOGITS, PROBABILITIES, read_scores
from pbcl.errors import InputError, RowError, errors_in, option, quoted
from pbcl.predictions import OUTCOMES, TEXT_COLUMNS, Predictions


class Labels(NamedTuple):
    order: Numbering
    column: str = ""
    names: np.ndarray | None = None  # each row's class, or None
    written: frozenset[str] = frozenset()


class ScoredTable:
    """A file's cells, the scores of its `answered` rows (those that have any), and its labels.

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
        self.declared |= {"group": (plain(groups),)} if groups else {}
        self.classes = [] if classes is None else list(map(class_name, classes))
        self.source, self.meanings, self.kind, self.mask = source_name(file), labels, kind, mask

        header = WantedHeader(self.declared, labelled)
        table = read_table(file, header.fits, header.in_words, header.advice)
        with errors_in(self.source, table.place):
            convert = None if header.score_columns(table.names) else layout_of(table.names)
            self.table = table = convert(table) if convert else table
            self.is_confidence = not header.score_columns(table.names)
            scored = header.score_columns(table.names) or [self.role("confidence")]
            self.answered = ~table.is_blank(scored, also=("NA", "NaN", "nan", "null"))
            if not self.answered.any():
                raise InputError("no row has scores.")
        self._read_scores(scored)
        self.labels = self.read_labels(labelled)

    def role(self, role: str) -> str:
        column = role_column(self.table, self.declared, role)
        return column if column in self.table.names else ""

    def read_labels(self, labelled: bool) -> Labels:
        with errors_in(self.source, self.table.place):
            return self._outcomes(labelled) if self.is_confidence else self._classes(labelled)

    def predictions(self, kept: np.ndarray | None = None) -> Predictions:
        """Of the `kept` rows: by default all but those that lack a label, which are dropped."""
        labels, scores, labelled = self.labels, self.scores, self.labels.names is not None
        if kept is None:
            kept = pd.notna(labels.names) if labelled else np.ones_like(self.answered)
        with errors_in(self.source, self.table.place):
            if not kept.any():
                raise InputError("there are no rows with a label.")
            if (unanswered := kept & ~self.answered).any():
                cure = " To leave the row out, leave its label empty too." if labelled else ""
                raise RowError(int(unanswered.argmax()), f"the scores are empty.{cure}")
        table = self.table.rows(kept)
        with errors_in(self.source, table.place):
            texts = {name: self.role(role) for name, role in TEXT_COLUMNS.items()}
            texts = {name: c for name, c in texts.items() if c and table.first_nested(c) is None}
            weight, weights = read_weights(table, self.declared) if labelled else ("", None)
            given: dict[str, Any] = {name: table.text(c, guarded=True) for name, c in texts.items()}
            # What is only named as logits may still be probabilities.
            given["kind"] = PROBABILITIES if scores.kind == PROBABILITIES else self.kind
            given |= {"mask": self.mask, "weights": weights, "source": Path(self.source).name}
            values = scores.values if kept.all() else scores.values[kept[self.answered]]
            names = None if labels.names is None else labels.names[kept]
            rows = Predictions(values, names, labels.order.classes, **given)
            rows.confidence_only, rows.dropped = self.is_confidence, int((~kept).sum())
            # An id or a group under a name of the user's own also stays under that name.
            used = [column for column in texts.values() if column in TEXT_COLUMNS.values()]
            used += [labels.column, weight, *scores.columns]
            if not self.is_confidence:
                used += [*LISTS, *(f"prob_{name}" for name in scores.names)]
                used += result_columns(table, self.declared, rows, labels.order)
            extra = table.other_columns(used, guarded=True)
        rows.extra = extra if extra.shape[1] else None
        rows.reading = self._in_one_line(rows, weight)
        return rows

    def _read_scores(self, columns: list[str]) -> None:
        table = self.table.rows(self.answered)
        with errors_in(self.source, table.place):
            scores = read_scores(table, columns, self.is_confidence or "scores" in self.declared)
        kind = self.kind or (PROBABILITIES if self.is_confidence else scores.kind)
        self.scores, self._old_masks = scores._replace(kind=kind), None
        if kind == LOGITS and self.mask is None:
            self._old_masks = old_masks(scores.values, columns[0].startswith("logit_"))
        if self._old_masks is not None:
            scores.values[self._old_masks] = -np.inf

    def _classes(self, labelled: bool) -> Labels:
        table, scores, given = self.table, self.scores, self.classes
        column = label_column(table, self.declared) if labelled else self.role("label")
        cells = label_cells(table, column, self.meanings) if labelled else None
        names, written = scores.names, set(cells.texts if cells else ())
        if scores.is_one:
            scored = scores.columns[0] if scores.columns[0] in written else names[0]
            names = both_classes(scored, given, written)
        elif "scores" in self.declared and given and set(given).isdisjoint(names):
            names = list(map(str, range(len(names))))  # so that `classes` names them in order
        is_nli = scores.form == "list" and bool(self.role("premise") or written & set(CLASSES))
        given = given or implied_classes(names, table.class_names(column), is_nli)
        order = numbering(names, given, is_ordered=scores.form != "named list")
        if cells is None:
            return Labels(order)
        # An order that the file itself implies counts from 0.
        declared = self.classes or list(map(str, range(len(given))))
        of_rows = named_labels(cells, order, declared, scores.values)
        return Labels(order, column, of_rows, frozenset(written))

    def _outcomes(self, labelled: bool) -> Labels:
        """Beside a confidence, the classes say whether the row's own answer was right."""
        order = Numbering(list(OUTCOMES), {"0": 0, "1": 1}, is_unnamed=True)
        if not labelled:
            return Labels(order)
        if column := self.role("correct"):
            cells = label_cells(self.table, column, self.meanings)
            if set(cells.texts).isdisjoint({*TRUTHS, *TRUTHS.values(), *OUTCOMES}):
                raise InputError(
                    f"{column} is neither true nor false in any row. If it holds the right "
                    f"answers, declare {option('columns', {'label': column})}."
                )
            return Labels(order, column, named_labels(cells, order))
        label, prediction = label_column(self.table, self.declared), self.role("prediction")
        truths = label_cells(self.table, label, self.meanings).by_row()
        answers = label_cells(self.table, prediction, self.meanings).by_row()
        if set(truths).isdisjoint(answers):
            cure = f"Say what the values of one mean in the other with {option('labels')}."
            raise InputError(f"{label} and {prediction} have no value in common. {cure}")
        outcomes = np.array(OUTCOMES, dtype=object)[(truths == answers).astype(int)]
        outcomes[np.isin(truths, list(MISSING - set(answers) | {""}))] = None
        return Labels(order, f"{label}, against {prediction}", outcomes)

    def _in_one_line(self, rows: Predictions, weight: str) -> str:
        labels, columns, kind = self.labels, self.scores.columns, self.scores.kind or LOGITS
        where = ", ".join(columns) if len(columns) < 5 else f"{columns[0]} to {columns[-1]}"
        if kind == PROBABILITIES and self.mask != 0 and not self.scores.values.all():
            where += ", where 0 means under the rounding"
        if self._old_masks is not None:
            where += f", where {self._old_masks.sum():,} placeholders such as -9999 are masks"
        facts = [f"labels in {labels.column}" if labels.column else "no labels read"]
        if self.is_confidence:
            facts.append(f"the confidence in each row's own answer, as {kind}, in {where}")
        else:
            facts.append(f"{kind}{' of the second class' if self.scores.is_one else ''} in {where}")
            facts.append(_classes_in_words(rows, labels))
        if weight:
            facts.append(f"weights in {weight}")
        if group := self.role("group") or self.role("premise"):
            facts.append(f"groups by {group}")
        if rows.dropped:
            facts.append(f"rows left out: {rows.dropped:,}")
        return f"Read {self.source}: {'; '.join(facts)}."


def _classes_in_words(rows: Predictions, labels: Labels) -> str:
    if rows.three_way is not None:
        return f"classes '{', '.join(CLASSES)}', the last two summed as non-entailment"
    names = labels.order.classes
    if any(map(is_integer, labels.written - MISSING - set(names))):
        names = [f"{names[column]} ({n})" for n, column in labels.order.columns.items()]
    return f"classes {quoted(', '.join(names), limit=200)}"
