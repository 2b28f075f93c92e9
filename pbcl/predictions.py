"""What training hands to analysis."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pbcl import arrays, misreadings
from pbcl.arrays import as_array, as_floats, log_softmax, logit_matrix
from pbcl.classes import CLASSES, TWO_CLASSES, nli_order, plain
from pbcl.errors import InputError, RowError, option, quoted

NOT_GIVEN: Any = ...
KINDS = ("logits", "probabilities")
OUTCOMES = ("wrong", "correct")  # the classes of a confidence in one's own answer
IN_SAMPLE = "calibrator_fitted_on_row"  # a column of `extra`
WEIGHTS = "sample_weight"
MAX_WEIGHT = 1e100
# The attributes with one text a row, and their columns in a file.
TEXT_COLUMNS = {
    "ids": "id",
    "premises": "premise",
    "hypotheses": "hypothesis",
    "texts": "text",
    "groups": "group",
}


class Predictions:
    """The logits of one classifier, and the labels of its rows.

    Input that could mean two things is refused, and the message names the argument that settles it.

    Args:
        logits: `[rows, classes]`. -inf rules a class out. One number a row is the log-odds of the
            second of two classes. What `Trainer.predict` returns serves as `logits` and `labels`.
        labels: Column numbers, class names or one-hot rows. Rows labelled -1 or -100 are left out
            and counted in `dropped`. The attribute holds column numbers. With `None`, `labelled`
            is false, and whatever needs labels refuses. If a three-class NLI model's labels say
            `not_entailment`, there are two classes, the second being the sum of the other two,
            and `three_way` keeps the logits of entailment, neutral and contradiction.
        classes: The columns' names; `"0"`, `"1"`, ... if not given. If they are numbers, such as
            scikit-learn's `classes_`, the labels name them.
        kind: Declares the scores to be `"logits"` or `"probabilities"`.
        mask: Declares a score that rules a class out, such as an API's -9999. It becomes -inf.
        premises: Each row's premise.
        hypotheses: Each row's hypothesis.
        texts: Each row's text, for a classifier of single texts.
        ids: Each row's name, by which `compare` pairs rows.
        weights: How much each row counts, for rows that were sampled unevenly.
        groups: Rows with the same value depend on each other, and are resampled together. By
            default those are the rows of one premise.
        extra: A DataFrame of your other columns, which stay with their rows.
        source: Where the predictions came from, for captions.
    """

    confidence_only = False
    three_way: np.ndarray | None = None
    reading = ""  # how a file was understood, in one line

    def __init__(
        self,
        logits: ArrayLike,
        labels: ArrayLike | None = NOT_GIVEN,
        classes: Sequence[Any] | None = None,
        *,
        kind: str | None = None,
        mask: float | None = None,
        premises: Iterable[str] | None = None,
        hypotheses: Iterable[str] | None = None,
        texts: Iterable[str] | None = None,
        ids: Iterable[object] | None = None,
        weights: ArrayLike | None = None,
        groups: Iterable[object] | None = None,
        extra: pd.DataFrame | None = None,
        source: str = "",
    ) -> None:
        if _is_trainers(output := cast(Any, logits)):
            logits, labels = output.predictions, output.label_ids if labels is NOT_GIVEN else labels
        if labels is NOT_GIVEN:
            raise InputError("Give Predictions(logits, labels), with None if there are no labels.")
        scores = as_floats(logits)
        self.logits: np.ndarray = as_logits(scores, kind, mask)
        rows, columns = self.logits.shape
        given = list(map(str, range(columns)) if classes is None else classes)
        self.classes = tuple(map(str, given))
        if not columns == len(self.classes) == len(set(self.classes)):
            raise InputError(f"{columns} columns need {columns} different names: {self.classes}.")
        self.premises = _texts("premises", premises, rows)
        self.hypotheses = _texts("hypotheses", hypotheses, rows)
        self.texts = _texts("texts", texts, rows)
        self.ids = _texts("ids", ids, rows)
        self.groups = _texts("groups", groups, rows)
        self.weights = None if weights is None else _weights(weights, rows)
        self.extra = _extra(extra, rows)
        self.source, self.dropped = source, 0
        self._labels: np.ndarray | None = None
        if labels is not None:
            self._take_labels(as_array(labels), given, is_declared=classes is not None)
        # Rows that are all alike were typed, and come from no model that could have sorted them.
        if classes is None and self.labelled and (self.logits != self.logits[0]).any():
            cure = "use Predictions.from_confidence"
            misreadings.refuse_scores_of_own_answers(self, arrays.is_one_a_row(scores), cure)

    @classmethod
    def from_probabilities(
        cls,
        probabilities: ArrayLike,
        labels: ArrayLike | None,
        classes: Sequence[Any] | None = None,
        **others: Any,
    ) -> Predictions:
        """The same from probabilities, which may be rounded: a 0 means "under the rounding".

        One number a row is the probability of the second of two classes.
        """
        return cls(probabilities, labels, classes, kind="probabilities", **others)

    @classmethod
    def from_confidence(
        cls, confidence: ArrayLike, correct: ArrayLike | None, **others: Any
    ) -> Predictions:
        """From each row's confidence in its own answer, and whether that answer was correct.

        The two classes are `wrong` and `correct`, and the second is predicted on every row,
        however low its confidence. `confidence_only` is true. NLL and Brier are those of the two.
        """
        if not arrays.is_one_a_row(scores := as_floats(confidence)):
            raise InputError(f"This needs one confidence a row, not {list(scores.shape)}.")
        made = cls.from_probabilities(scores, correct, OUTCOMES, **others)
        made.confidence_only = True
        return made

    @property
    def labelled(self) -> bool:
        """Whether the rows have labels."""
        return self._labels is not None

    @property
    def labels(self) -> np.ndarray:
        """Each row's right column."""
        if self._labels is None:
            name = self.source or "these predictions"
            raise InputError(f"This needs labels, and there are none in {name}.")
        return self._labels

    @property
    def masked(self) -> np.ndarray:
        """Which scores rule their class out. Any other logit of -inf is a probability of 0."""
        return np.isneginf(self.logits)

    @property
    def probabilities(self) -> np.ndarray:
        """The softmax of the logits, in float64."""
        return np.exp(log_softmax(self.logits))

    @property
    def predicted(self) -> np.ndarray:
        """The column with the highest logit; the first of them in a tie."""
        if self.confidence_only:
            return np.ones(len(self), dtype=np.int64)
        return self.logits.argmax(axis=1)

    @property
    def confidence(self) -> np.ndarray:
        """The probability of the predicted class."""
        return self.probabilities[np.arange(len(self)), self.predicted]

    @property
    def correct(self) -> np.ndarray:
        """Whether the predicted class is the label."""
        return self.predicted == self.labels

    def column(self, name: str) -> np.ndarray:
        """The cells of a column, in any letter case: one of `extra`, a text, or `label`."""
        columns = self.row_columns()
        by_name = {plain(known): cells for known, cells in columns.items()}
        for spelling in (plain(name), f"original_{plain(name)}"):
            if spelling in by_name:
                return np.asarray(by_name[spelling])
        listed = quoted(", ".join(columns), limit=200)
        raise InputError(f"No column is named {quoted(name)}. There are {listed}.")

    def row_columns(self, reserved: Iterable[str] = ()) -> dict[str, Any]:
        """What is known of each row beside its scores, under the names that a file has for it.

        A column of `extra` whose name is ours or `reserved` gets `original_` before it.
        """
        ours = {column: getattr(self, attribute) for attribute, column in TEXT_COLUMNS.items()}
        ours[WEIGHTS] = self.weights
        if self.labelled and not self.confidence_only:
            ours["label"] = np.array(self.classes, dtype=object)[self.labels]
        columns = {name: cells for name, cells in ours.items() if cells is not None}
        taken = {*columns, *map(plain, reserved)}
        for name, cells in () if self.extra is None else self.extra.items():
            while plain(name) in taken or str(name) in columns:
                name = f"original_{name}"
            columns[str(name)] = cells.array
        return columns

    def to_frame(self) -> pd.DataFrame:
        """One row a prediction, to sort and filter with pandas.

        The columns are the texts, `label`, those of `extra`, `prediction`, `confidence`, `correct`,
        and a `prob_<class>` for each class. Without labels there is no `label` and no `correct`.
        """
        results = {"prediction": np.array(self.classes, dtype=object)[self.predicted]}
        results["confidence"] = self.confidence
        if self.labelled:
            results["correct"] = self.correct
        if self.confidence_only:
            del results["prediction"]
        else:
            names = [f"prob_{name}" for name in self.classes]
            results |= zip(names, self.probabilities.T, strict=True)
        frame = pd.DataFrame(self.row_columns(reserved=results) | results)
        frame.attrs["source"] = self.source
        return frame

    def with_logits(self, logits: ArrayLike, change: str) -> Predictions:
        """The same rows with other logits, or another `three_way`. `change` joins `source`."""
        changed = copy.copy(self)
        changed.logits, changed.three_way = logit_matrix(logits), None
        if self.three_way is not None and changed.logits.shape == self.three_way.shape:
            changed._merge_into_two(CLASSES)
        if changed.logits.shape != self.logits.shape:
            raise InputError(f"The new logits need the shape {list(self.logits.shape)}.")
        changed.source = f"{self.source}, {change}".removeprefix(", ")
        return changed

    def with_temperature(self, temperature: float) -> Predictions:
        """The same rows with every logit divided by `temperature`."""
        logits = self.logits if self.three_way is None else self.three_way
        scaled = logits.astype(np.float64) / valid_temperature(temperature)
        return self.with_logits(scaled, f"temperature {temperature:.3g}")

    def __getitem__(self, rows: ArrayLike | slice) -> Predictions:
        """Some of the rows, by a boolean mask, row numbers or a slice."""
        part = copy.copy(self)
        part._keep(_row_numbers(rows, len(self)))
        part.dropped = 0
        return part

    def __len__(self) -> int:
        return len(self.logits)

    def __repr__(self) -> str:
        return f"<Predictions: {len(self):,} rows, {len(self.classes)} classes, {self.source!r}>"

    def _take_labels(self, labels: np.ndarray, classes: list[Any], is_declared: bool) -> None:
        if arrays.has_two_way_labels(labels, classes):
            self._merge_into_two(nli_order(classes) or ())
            classes = list(TWO_CLASSES)
        self._labels = arrays.label_columns(labels, classes, len(self))
        counts_columns = labels.dtype.kind in "biuf" and isinstance(classes[0], str)
        if dropped := int((self._labels == -1).sum()):
            if dropped == len(self):
                raise InputError("There are no rows with a label.")
            signed = misreadings.signed_labels(count := len(classes))
            if counts_columns and not nli_order(classes) and set(np.unique(labels)) == set(signed):
                cures = option("classes", signed), option("classes", list(range(count)))
                raise misreadings.minus_one_in_doubt(count, *cures)
            self._keep(np.flatnonzero(self._labels != -1))
            self.dropped = dropped
        may_be_nli = counts_columns and (not is_declared or nli_order(classes))
        if may_be_nli and misreadings.lacks_third_class(self.logits, self.labels, third=2):
            raise InputError(
                "there are three classes, but the labels are only 0 and 1. If they say entailed or "
                f"not, write them as entailment and not_entailment, and name the "
                f"{option('classes')}. If they "
                f"count the columns, declare {option('classes', [0, 1, 2])}."
            )
        if not is_declared:
            misreadings.refuse_other_order(self)

    def _merge_into_two(self, order: Sequence[str]) -> None:
        three = self.logits[:, [order.index(name) for name in CLASSES]].astype(np.float64)
        self.logits = np.column_stack([three[:, 0], np.logaddexp(three[:, 1], three[:, 2])])
        self.three_way, self.classes = three, TWO_CLASSES

    def _keep(self, rows: np.ndarray) -> None:
        for name in ("logits", "three_way", "_labels", "weights", *TEXT_COLUMNS):
            if (values := getattr(self, name)) is not None:
                setattr(self, name, values[rows])
        if self.extra is not None:
            self.extra = self.extra.iloc[rows].reset_index(drop=True)
        if self.weights is not None and not self.weights.any():
            raise InputError("Every chosen row has the weight 0.")


class NoSuchRow(InputError, IndexError):
    """Also an IndexError, which is what ends a loop over the rows."""


def as_predictions(given: Any, labels: Any = None) -> Predictions:
    """What a public function was given in the place of `Predictions`."""
    if labels is not None:
        return Predictions(given, labels)
    if isinstance(given, Predictions):
        return given
    if _is_trainers(given):
        return Predictions(given, source="Trainer")
    raise InputError(
        f"This needs Predictions, and got {type(given).__name__}. Make them with "
        "pbcl.Predictions(logits, labels), pbcl.load_predictions(file), run.predictions(arm) or "
        "trainer.predict(data). To compare two arms of a run, call run.compare(a, b)."
    )


def as_logits(scores: np.ndarray, kind: str | None, mask: float | None) -> np.ndarray:
    """Scores of the declared kind as logits. What is not declared must be beyond doubt."""
    if kind not in (None, *KINDS):
        raise InputError(f"{option('kind')} is {' or '.join(KINDS)}, not {quoted(kind)}.")
    if mask is not None:
        scores = np.where(scores == mask, -np.inf, scores)
    if kind == "probabilities":
        return arrays.logits_of_probabilities(scores)
    if kind is None and scores.ndim:
        misreadings.refuse_probabilities_as_logits(scores)
    if arrays.is_one_a_row(scores):
        scores = np.column_stack([np.zeros(len(scores)), scores])
    logits = logit_matrix(scores)
    if mask is None:
        misreadings.refuse_undeclared_mask(logits)
    return logits


def valid_temperature(temperature: float) -> float:
    if not 0 < temperature < np.inf:
        raise InputError(f"A temperature must be positive and finite, not {temperature}.")
    return temperature


def _is_trainers(given: object) -> bool:
    return hasattr(given, "predictions") and hasattr(given, "label_ids")


def _row_numbers(rows: ArrayLike | slice, count: int) -> np.ndarray:
    chosen = np.arange(count)[rows] if isinstance(rows, slice) else np.atleast_1d(as_array(rows))
    if chosen.dtype == object:  # as pandas gives its nullable types
        chosen = np.array(chosen.tolist())
    if chosen.ndim != 1 or (chosen.size and chosen.dtype.kind not in "biu"):
        raise InputError("Choose rows by one mask of booleans, by row numbers or by a slice.")
    if chosen.dtype == bool:
        chosen = np.flatnonzero(_one_per_row("the mask", chosen, count))
    if not chosen.size:
        raise InputError(f"None of the {count:,} rows is chosen.")
    if (outside := (chosen < -count) | (chosen >= count)).any():
        raise NoSuchRow(f"There is no row {chosen[outside][0]} among {count:,}, counting from 0.")
    return chosen


def _one_per_row(name: str, values: np.ndarray, rows: int) -> np.ndarray:
    if values.shape != (rows,):
        raise InputError(f"There are {rows:,} rows, but {name} has the shape {list(values.shape)}.")
    return values


def _texts(name: str, texts: Iterable[object] | None, rows: int) -> np.ndarray | None:
    if texts is None:
        return None
    return _one_per_row(name, np.array([str(text) for text in texts], dtype=object), rows)


def _extra(columns: pd.DataFrame | None, rows: int) -> pd.DataFrame | None:
    if columns is None or not (frame := pd.DataFrame(columns)).shape[1]:
        return None
    if len(frame) != rows:
        raise InputError(f"There are {rows:,} rows, but extra has {len(frame):,}.")
    return frame.reset_index(drop=True)


def _weights(weights: ArrayLike, rows: int) -> np.ndarray:
    values = _one_per_row("weights", as_floats(weights).astype(np.float64), rows)
    if not (valid := (values >= 0) & (values <= MAX_WEIGHT)).all():
        row = int(valid.argmin())
        raise RowError(row, f"the weight {values[row]} is not between 0 and {MAX_WEIGHT:g}.")
    if not values.any():
        raise InputError("Every row has the weight 0.")
    return values
