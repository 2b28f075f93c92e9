"""Scores and labels as people hold them in Python, made into logits and column numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pbcl.classes import NO_LABEL, TWO_CLASSES, nli_class, nli_order
from pbcl.errors import InputError, RowError, option, quoted

MAX_LOGIT = 1e100  # far below where differences overflow
STANDS_FOR_INFINITY = -1e25  # such as a float's lowest value, or the -1e30 of older files
EXACT_ZERO = 1e-12  # the probability of a 0 among scores that show no rounding
ROWS_THAT_SHOW_ROUNDING = 20
COARSEST_STEP = 0.1


def as_array(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):  # a torch tensor, perhaps on a GPU or in bfloat16
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
        return values.numpy()
    return np.asarray(values)


def as_floats(scores: Any) -> np.ndarray:
    if isinstance(scores, tuple) and scores and getattr(scores[0], "ndim", 0) == 2:
        scores = scores[0]  # `Trainer.predict` gives all that a model returns, the logits first
    try:
        array = as_array(scores)
        return array if array.dtype.kind == "f" else array.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"The scores are not a table of numbers: {error}") from None


def is_one_a_row(scores: np.ndarray) -> bool:
    return bool(scores.size and scores.ndim and scores.shape[1:] in ((), (1,)))


def log_softmax(logits: np.ndarray, axis: int = 1) -> np.ndarray:
    shifted = np.array(logits, dtype=np.float64, order="C")
    shifted -= shifted.max(axis=axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=axis, keepdims=True))


def logit_matrix(scores: Any) -> np.ndarray:
    """`[rows, classes]` of numbers that can be computed with, and -inf for each mask."""
    matrix = as_floats(scores)
    if matrix.size == 0:
        raise InputError("There are no rows.")
    if matrix.ndim != 2 or matrix.shape[1] < 2:
        raise InputError(f"Scores need the shape [rows, 2 or more], not {list(matrix.shape)}.")
    if float(matrix.min()) > STANDS_FOR_INFINITY and float(matrix.max()) <= MAX_LOGIT:
        return matrix
    wide = matrix.astype(np.float64)
    wide[wide <= STANDS_FOR_INFINITY] = -np.inf
    highest = wide.max(axis=1)
    if not (valid := np.isfinite(highest)).all():
        raise RowError(int(valid.argmin()), "a score is NaN or infinite, or all are masked.")
    if highest.max() > MAX_LOGIT:
        too_large = f"a score is above {MAX_LOGIT:g}, too large to compute with."
        raise RowError(int(highest.argmax()), too_large)
    return wide


def rounding_allowance(classes: int) -> float:
    """How far from 1 probabilities may sum: two decimals move each by up to 0.005."""
    return float(np.clip(0.005 * classes, 0.02, 0.1)) + 1e-9


def logits_of_probabilities(probabilities: np.ndarray) -> np.ndarray:
    """Logits whose softmax is `probabilities`, scaled to sum to 1. A -inf stays a mask."""
    matrix = probabilities.astype(np.float64)
    if is_one_a_row(matrix):
        matrix = np.column_stack([np.clip(1 - matrix, 0, 1), matrix])
    is_masked = np.isneginf(logit_matrix(matrix))
    matrix[is_masked] = 0
    allowance = rounding_allowance(matrix.shape[1])
    if len(outside := np.argwhere((matrix < 0) | (matrix > 1 + allowance))):
        row, column = outside[0]
        cause = f"the probability {matrix[row, column]:g} is not between 0 and 1."
        raise RowError(
            int(row), f"{cause} Divide percentages by 100; for logits, give {option('kind')}."
        )
    sums = matrix.sum(axis=1)
    if (off := np.abs(sums - 1) > allowance).any():
        row = int(off.argmax())
        raise RowError(row, f"the probabilities sum to {sums[row]:.4g}, not 1.")
    if (is_zero := matrix == 0).any():
        matrix = np.where(is_zero, _worth_of_a_zero(matrix, is_zero & ~is_masked), matrix)
    return np.where(is_masked, -np.inf, np.log(matrix))


def _worth_of_a_zero(probabilities: np.ndarray, is_zero: np.ndarray) -> np.ndarray | float:
    """A 0 means "under the rounding", whose step is the least probability that is not 0.

    A row's zeros share a third of a step. That keeps a calibrated model's temperature near 1.
    """
    step = probabilities.min(where=probabilities > 0, initial=1)
    if len(probabilities) < ROWS_THAT_SHOW_ROUNDING or step == 1:
        return min(step, EXACT_ZERO)
    zeros = is_zero.sum(axis=1, keepdims=True).clip(min=1)
    return np.maximum(min(step, COARSEST_STEP) / 3 / zeros, np.finfo(float).smallest_subnormal)


def has_two_way_labels(labels: np.ndarray, classes: Sequence[Any]) -> bool:
    """Whether a three-class NLI model meets labels that only say entailed or not."""
    if labels.dtype.kind not in "OU" or not nli_order(classes):
        return False
    return TWO_CLASSES[1] in map(nli_class, pd.unique(labels.ravel()))


def label_columns(labels: np.ndarray, classes: Sequence[Any], rows: int) -> np.ndarray:
    """Each label's column, or -1 for a row without a label."""
    if labels.shape == (rows, len(classes)):
        return _one_hot(labels)
    if labels.shape not in ((rows,), (rows, 1)):
        raise InputError(f"There are {rows:,} rows, but labels has the shape {list(labels.shape)}.")
    # Among names, NaN is how pandas spells a missing one. Among numbers it is a fault.
    which, distinct = pd.factorize(labels.ravel(), use_na_sentinel=labels.dtype == object)
    values = distinct.tolist()
    column_of = _label_meanings(values, classes)
    for number, label in enumerate(values):
        if label not in column_of:
            raise RowError(int((which == number).argmax()), _stray_label(label, classes))
    return np.array([*(column_of[label] for label in values), -1], dtype=np.int64)[which]


def _label_meanings(labels: list[Any], classes: Sequence[Any]) -> dict[Any, int]:
    meanings: dict[Any, int] = dict.fromkeys([*NO_LABEL, *map(str, NO_LABEL)], -1)
    numbers: Sequence[Any] = range(len(classes))
    # Text classes are never matched with numbers, so that the `labels` and `classes` of
    # predictions make the same predictions again.
    if not any(isinstance(name, str) for name in classes) and set(labels) & set(classes):
        numbers = classes
    meanings |= {number: column for column, number in enumerate(numbers)}
    if order := nli_order(classes) or nli_order(classes, TWO_CLASSES):
        meanings |= {
            label: column for label in labels if (column := nli_column(label, order)) is not None
        }
    return meanings | {str(name): column for column, name in enumerate(classes)}


def nli_column(label: object, order: Sequence[str]) -> int | None:
    """The column of an NLI label in any spelling. Of two classes, neutral is non-entailment."""
    meant = nli_class(label)
    if meant and meant not in order:
        meant = TWO_CLASSES[1]
    return order.index(meant) if meant in order else None


def _stray_label(label: object, classes: Sequence[Any]) -> str:
    expected = f"one of the classes {quoted(', '.join(map(str, classes)))}"
    if not isinstance(label, str) and all(isinstance(name, str) for name in classes):
        expected = f"a whole number from 0 to {len(classes) - 1}"
    return f"the label {quoted(label)} is not {expected}. To leave a row out, label it -100."


def _one_hot(labels: np.ndarray) -> np.ndarray:
    is_one_hot = np.isin(labels, (0, 1)).all(axis=1) & ((labels == 1).sum(axis=1) == 1)
    if not is_one_hot.all():
        raise RowError(int(is_one_hot.argmin()), "the labels are not one 1 among 0s.")
    return (labels == 1).argmax(axis=1)
