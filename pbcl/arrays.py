"""Scores as people hold them in Python, made into logits."""

from typing import Any

import numpy as np

from pbcl.errors import InputError, RowError, option, quoted

KINDS = LOGITS, PROBABILITIES = ("logits", "probabilities")
MAX_LOGIT = 1e100  # far below where differences overflow
STANDS_FOR_INFINITY = -1e25  # such as a float's lowest value
HIGHEST_PLACEHOLDER = -999


def as_array(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):  # a torch tensor, perhaps on a GPU or in bfloat16
        values = values.detach().cpu()
        is_narrow = values.is_floating_point() and values.element_size() < 4
        return (values.float() if is_narrow else values).numpy()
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


def logits_and_zeros(
    scores: np.ndarray, kind: str | None, mask: float | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """Scores of the declared kind as logits, and which of them were a probability of 0, if any."""
    if kind not in (None, *KINDS):
        raise InputError(f"{option('kind')} is {' or '.join(KINDS)}, not {quoted(kind)}.")
    if mask is not None:
        scores = np.where(scores == mask, -np.inf, scores)
    if kind == PROBABILITIES:
        return _of_probabilities(scores.astype(np.float64))
    if kind is None and could_be_probabilities(scores):
        raise undeclared_kind()
    if is_one_a_row(scores):
        scores = np.column_stack([np.zeros(len(scores)), scores])
    logits = logit_matrix(scores)
    if mask is None:
        _refuse_placeholder(logits)
    return logits, None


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


def could_be_probabilities(scores: np.ndarray) -> bool:
    """Whether every row is one. A few rows of nothing but 0 and 1 are typed-in logits."""
    if not (scores.size and scores.ndim and scores.min() >= 0 and scores.max() <= 1.1):
        return False
    rows = scores.reshape(len(scores), -1)
    if len(rows) < 20 and np.isin(rows, (0, 1)).all():
        return False
    return rows.shape[1] == 1 or not _misses_1(rows).any()


def undeclared_kind() -> InputError:
    return InputError(
        "the scores lie between 0 and 1, so they could be of either kind. Declare "
        f"{option('kind', PROBABILITIES)} or {option('kind', LOGITS)}."
    )


def _misses_1(probabilities: np.ndarray) -> np.ndarray:
    """Whether each row's sum is further from 1 than rounding to two decimals explains."""
    allowance = np.clip(0.005 * probabilities.shape[1], 0.02, 0.1) + 1e-9
    return np.abs(probabilities.sum(axis=1) - 1) > allowance


def _of_probabilities(given: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    if is_one_a_row(given):
        given = np.column_stack([np.clip(1 - given, 0, 1), given])
    is_masked = np.isneginf(logit_matrix(given))
    given[is_masked] = 0
    if (outside := (given < 0) | (given > 1.02)).any():
        row, column = np.argwhere(outside)[0]
        cause = f"the probability {given[row, column]:g} is not between 0 and 1."
        fix = f"Divide percentages by 100; for logits, give {option('kind')}."
        raise RowError(int(row), f"{cause} {fix}")
    if (is_off := _misses_1(given)).any():
        total = given[row := int(is_off.argmax())].sum()
        raise RowError(row, f"the probabilities sum to {total:.4g}, not 1. Give one a class.")
    is_zero = (given == 0) & ~is_masked
    with np.errstate(divide="ignore"):
        return np.log(given), is_zero if is_zero.any() else None


def _refuse_placeholder(logits: np.ndarray) -> None:
    """An API's -9999 is no measurement, and taken for one it would ruin every fit."""
    if float(logits.min()) > HIGHEST_PLACEHOLDER:
        return
    finite = logits[np.isfinite(logits)]
    lowest = float(finite.min())
    others = np.abs(finite[finite > lowest])
    if lowest <= HIGHEST_PLACEHOLDER and others.size and others.max() < -lowest / 10:
        value = int(lowest) if lowest.is_integer() else lowest
        raise InputError(
            f"the score {value} lies far below all others. If it rules a class out, declare "
            f"{option('mask', value)}; if it is a real logit, {option('mask', -np.inf)}."
        )
