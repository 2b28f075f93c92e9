"""What training hands to analysis."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pbcl.arrays import (
    as_array,
    as_floats,
    is_one_a_row,
    log_softmax,
    logit_matrix,
    logits_and_zeros,
)
from pbcl.classes import CLASSES, TWO_CLASSES, nli_order, plain
from pbcl.errors import InputError, RowError, option, quoted
from pbcl.labels import Order, check_order, match_labels, refuse_ranked, refuse_two_of_three

NOT_GIVEN: Any = ...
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
_BY_ROW = ("logits", "three_way", "_zeros", "_labels", "weights", *TEXT_COLUMNS)


class Predictions:
    """The logits of one classifier, and the labels of its rows.

    It never changes: `replace`, `with_temperature` and indexing return new ones. Input that could
    mean two things is refused, and the message names the argument that settles it.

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

    logits: np.ndarray
    classes: tuple[str, ...]
    premises: np.ndarray | None = None
    hypotheses: np.ndarray | None = None
    texts: np.ndarray | None = None
    ids: np.ndarray | None = None
    groups: np.ndarray | None = None
    weights: np.ndarray | None = None
    extra: pd.DataFrame | None = None
    three_way: np.ndarray | None = None
    confidence_only: bool = False
    source: str = ""
    reading: str = ""  # how a file was understood, in one line
    dropped: int = 0
    _labels: np.ndarray | None = None
    _zeros: np.ndarray | None = None  # which of the model's scores were a probability of 0
    _copies = True  # so that a later edit of the caller's array changes nothing here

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
        output: Any = logits
        if _is_trainers(output):
            logits, labels = output.predictions, output.label_ids if labels is NOT_GIVEN else labels
        if labels is NOT_GIVEN:
            raise InputError("Give Predictions(logits, labels), with None if there are no labels.")
        matrix, zeros = logits_and_zeros(as_floats(logits), kind, mask)
        matrix, count = np.array(matrix) if self._copies else matrix, matrix.shape[1]
        given = list(map(str, range(count)) if classes is None else classes)
        if not count == len(given) == len(set(names := tuple(map(str, given)))):
            raise InputError(f"{count} columns need {count} different names: {quoted(given)}.")
        self._set(logits=matrix, classes=names, _zeros=zeros, source=source)
        known = {"premises": premises, "hypotheses": hypotheses, "texts": texts, "ids": ids}
        self._set(**_checked(len(self), **known, groups=groups, weights=weights, extra=extra))
        if labels is not None:
            self._take_labels(labels, given, is_declared=classes is not None)

    @classmethod
    def from_probabilities(
        cls,
        probabilities: ArrayLike,
        labels: ArrayLike | None,
        classes: Sequence[Any] | None = None,
        **others: Any,
    ) -> Predictions:
        """The same from probabilities, which are measured as given: a 0 has the logit -inf.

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
        if not is_one_a_row(scores := as_floats(confidence)):
            raise InputError(f"This needs one confidence a row, not {list(scores.shape)}.")
        others.setdefault("kind", "probabilities")
        return cls(scores, correct, OUTCOMES, **others)._set(confidence_only=True)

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
    def scores(self) -> np.ndarray:
        """The logits as the model gave them, which are `three_way` or else `logits`."""
        return self.logits if self.three_way is None else self.three_way

    @property
    def masked_scores(self) -> np.ndarray:
        """Which `scores` rule their class out. Any other -inf is a probability of 0."""
        return np.isneginf(self.scores) & (True if self._zeros is None else ~self._zeros)

    @property
    def masked(self) -> np.ndarray:
        """The same for `logits`."""
        masked = self.masked_scores
        if self.three_way is None:
            return masked
        return np.column_stack([masked[:, 0], masked[:, 1:].all(axis=1)])

    @property
    def probabilities(self) -> np.ndarray:
        """The softmax of the logits, in float64."""
        if len(self.classes) < 8:  # numpy sums a few long rows faster than many short ones
            return np.exp(log_softmax(self.logits.T, axis=0)).T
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

    def replace(self, **changes: Any) -> Predictions:
        """The same predictions with another `source`, `groups`, `weights`, `extra` or texts."""
        return copy.copy(self)._set(**_checked(len(self), **changes))

    def with_logits(self, logits: ArrayLike, change: str = "") -> Predictions:
        """The same rows with other logits, or another `three_way`. `change` joins `source`."""
        matrix = np.array(logit_matrix(logits))
        source = ", ".join(filter(None, [self.source, change]))
        changed = copy.copy(self)._set(logits=matrix, three_way=None, source=source)
        if matrix.shape == self.scores.shape:
            return changed if self.three_way is None else changed._merged_into_two(CLASSES)
        if matrix.shape != self.logits.shape:
            raise InputError(f"The new logits need the shape {list(self.logits.shape)}.")
        return changed._set(_zeros=None)

    def with_temperature(self, temperature: float) -> Predictions:
        """The same rows with every logit divided by `temperature`."""
        scaled = self.scores.astype(np.float64) / valid_temperature(temperature)
        return self.with_logits(scaled, f"temperature {temperature:.3g}")

    def __getitem__(self, rows: ArrayLike | slice) -> Predictions:
        """Some of the rows, by a boolean mask, row numbers or a slice."""
        return copy.copy(self)._keep(_row_numbers(rows, len(self)))._set(dropped=0)

    def __len__(self) -> int:
        return len(self.logits)

    def __repr__(self) -> str:
        return f"<Predictions: {len(self):,} rows, {len(self.classes)} classes, {self.source!r}>"

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"Predictions never change. Use predictions.replace({name}=...).")

    def _set(self, **values: Any) -> Predictions:
        """Only for one that is still being made."""
        for name, value in values.items():
            if isinstance(value, np.ndarray):
                value = value.view()
                value.flags.writeable = False
            vars(self)[name] = value
        return self

    def _take_labels(self, labels: Any, classes: list[Any], is_declared: bool) -> None:
        form = (
            f"Name the columns in their order with {option('classes', ['NAME', '...'])}, by the "
            "names or numbers that the labels use. A row labelled -100 is left out."
        )
        order = Order(classes, range(len(classes)), form, is_declared)
        match = match_labels(_one_label_a_row(labels, len(self), classes), order)
        self._set(_labels=match.columns, dropped=int((match.columns < 0).sum()))
        if self.dropped == len(self):
            raise InputError("There are no rows with a label.")
        if self.dropped:
            self._keep(np.flatnonzero(match.columns >= 0))
        if match.is_two_way:
            self._merged_into_two(nli_order(classes) or ())
        if match.by_number and (nli_order(classes) or not is_declared):
            refuse_two_of_three(self.logits, self.labels, 2, form)
        if not is_declared:
            check_order(self.logits, self.labels, form, is_two_way=False)
            refuse_ranked(self, f"{form} For a confidence, use Predictions.from_confidence.")

    def _merged_into_two(self, order: Sequence[str]) -> Predictions:
        columns = [order.index(name) for name in CLASSES]
        three = self.logits[:, columns].astype(np.float64)
        two = np.column_stack([three[:, 0], np.logaddexp(three[:, 1], three[:, 2])])
        zeros = None if self._zeros is None else self._zeros[:, columns]
        return self._set(logits=two, three_way=three, classes=TWO_CLASSES, _zeros=zeros)

    def _keep(self, rows: np.ndarray) -> Predictions:
        arrays = {name: getattr(self, name) for name in _BY_ROW}
        self._set(**{name: array[rows] for name, array in arrays.items() if array is not None})
        if self.extra is not None:
            self._set(extra=self.extra.iloc[rows].reset_index(drop=True))
        if self.weights is not None and not self.weights.any():
            raise InputError("Every chosen row has the weight 0.")
        return self


class _Borrowed(Predictions):
    """For the length of one call, which need not copy millions of rows."""

    _copies = False


class NoSuchRow(InputError, IndexError):
    """Also an IndexError, which is what ends a loop over the rows."""


def as_predictions(given: Any, labels: Any = None) -> Predictions:
    """What a public function was given in the place of `Predictions`."""
    if labels is not None and not isinstance(given, Predictions):
        return _Borrowed(given, labels)
    if labels is not None:
        raise InputError(
            "Predictions bring their own labels. Give logits and labels, or no labels."
        )
    if isinstance(given, Predictions):
        return given
    if _is_trainers(given):
        return Predictions(given, source="Trainer")
    raise InputError(
        f"This needs Predictions, and got {type(given).__name__}. Make them with "
        "pbcl.Predictions(logits, labels), pbcl.load_predictions(file), run.predictions(arm) or "
        "trainer.predict(data). To compare two arms of a run, call run.compare(a, b)."
    )


def has_zeros(rows: Predictions) -> bool:
    """Whether any of the `scores` is a probability of 0, rather than a mask."""
    return bool((np.isneginf(rows.scores) & ~rows.masked_scores).any())


def scored_classes(rows: Predictions) -> tuple[str, ...]:
    """The classes of `scores`."""
    return rows.classes if rows.three_way is None else CLASSES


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


def _one_label_a_row(labels: Any, rows: int, classes: list[Any]) -> Any:
    labels = labels if isinstance(labels, pd.Categorical) else as_array(labels)
    if labels.shape == (rows, len(classes)):
        is_one_hot = np.isin(labels, (0, 1)).all(axis=1) & ((labels == 1).sum(axis=1) == 1)
        if not is_one_hot.all():
            raise RowError(int(is_one_hot.argmin()), "the labels are not one 1 among 0s.")
        return np.array(classes, dtype=object)[(labels == 1).argmax(axis=1)]
    return _one_per_row("labels", labels[:, 0] if labels.shape == (rows, 1) else labels, rows)


def _checked(rows: int, **given: Any) -> dict[str, Any]:
    """What is known beside the scores and the labels, in the form that is kept."""
    for name, value in given.items():
        if name not in (*TEXT_COLUMNS, "weights", "extra", "source", "reading", "dropped"):
            raise InputError(f"{name} cannot be replaced. Make new Predictions.")
        if value is None:
            continue
        if name in TEXT_COLUMNS:
            value = value.tolist() if hasattr(value, "tolist") else value
            given[name] = _one_per_row(name, np.array(list(map(str, value)), dtype=object), rows)
        elif name == "weights":
            given[name] = _weights(value, rows)
        elif name == "extra":
            frame = pd.DataFrame(value).reset_index(drop=True)
            if frame.shape[1] and len(frame) != rows:
                raise InputError(f"There are {rows:,} rows, but extra has {len(frame):,}.")
            given[name] = frame if frame.shape[1] else None
    return given


def _weights(weights: ArrayLike, rows: int) -> np.ndarray:
    values = _one_per_row("weights", as_floats(weights).astype(np.float64), rows)
    if not (valid := (values >= 0) & (values <= MAX_WEIGHT)).all():
        row = int(valid.argmin())
        raise RowError(row, f"the weight {values[row]} is not between 0 and {MAX_WEIGHT:g}.")
    if not values.any():
        raise InputError("Every row has the weight 0.")
    return values
