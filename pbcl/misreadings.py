"""Input that is well formed but could mean two things. Each refusal names its declaration."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pbcl.arrays import rounding_allowance
from pbcl.classes import is_integer
from pbcl.errors import InputError, option

TOO_MANY_FOR_CHANCE = 20  # rows
SURELY_ALL_CLASSES = 30  # so many rows of three-class data all but never lack a class
HIGHEST_PLACEHOLDER = -999
SUSPICIOUS_GAIN = 0.25  # in the recall of the classes that another order would move
SUSPICIOUS_EXCESS = 0.1  # of confidence over accuracy
MAX_REORDERED_CLASSES = 1000


def refuse_probabilities_as_logits(scores: np.ndarray) -> None:
    if not scores.size or scores.min() < 0 or scores.max() > 1.1:
        return
    rows = scores.reshape(len(scores), -1)
    if len(rows) < TOO_MANY_FOR_CHANCE and np.isin(rows, (0, 1)).all():
        return
    if rows.shape[1] == 1:
        sign = "the one score a row lies between 0 and 1 in every row"
    elif np.abs(rows.sum(axis=1) - 1).max() <= rounding_allowance(rows.shape[1]):
        sign = "every row of the logits is a probability vector"
    else:
        return
    raise InputError(
        f"{sign}. If they are probabilities, declare {option('kind', 'probabilities')}; "
        f"if they are logits, {option('kind', 'logits')}."
    )


def refuse_undeclared_mask(logits: np.ndarray) -> None:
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


def refuse_scores_of_own_answers(rows: Any, is_one_score: bool, cure: str) -> None:
    """Refuse `Predictions` whose scores seem to follow each row's own answer, not fixed classes.

    Then one column wins every row. So it does for a weak model or a rare class, but rightly: its
    probability is then near its share of the labels.
    """
    if len(rows) < TOO_MANY_FOR_CHANCE:
        return
    if is_one_score and (rows.logits[:, 1] >= rows.logits[:, 0]).all():
        sign = f"the one score a row is read as that of {rows.classes[1]}, which wins every row"
        other = f"If it is the confidence in each row's own answer, {cure}"
    elif not is_one_score and (rows.logits[:, 1:] < rows.logits[:, :-1]).all():
        sign = "every row's scores are sorted, so the first class always wins"
        other = "If each row has its own order, as from a zero-shot pipeline, name its classes"
    else:
        return
    if rows.confidence.mean() - rows.correct.mean() > SUSPICIOUS_EXCESS:
        believed = option("classes", as_declared(rows.classes))
        raise InputError(f"{sign}. {other}. If the classes are fixed, declare {believed}.")


def as_declared(classes: Iterable[str]) -> list[Any]:
    """Classes that are only numbered are declared as numbers, which the labels then name."""
    spelt = [name.lower().removeprefix("label_") for name in classes]
    return list(map(int, spelt)) if all(map(is_integer, spelt)) else list(classes)


def signed_labels(classes: int) -> list[int]:
    return [-1, 1] if classes == 2 else list(range(-1, classes - 1))


def minus_one_in_doubt(classes: int, if_a_class: str, if_no_label: str) -> InputError:
    """-1 usually means "no label", but not if it completes the labels: -1 and 1, or -1, 0, 1."""
    return InputError(
        f"the labels are {', '.join(map(str, signed_labels(classes)))}. If -1 is a class, "
        f"declare {if_a_class}; if it means no label, {if_no_label}."
    )


def lacks_third_class(logits: np.ndarray, labels: np.ndarray, third: int) -> bool:
    """Whether the labels use two classes of three, though the model often gives the third."""
    if logits.shape[1] != 3 or len(labels) < SURELY_ALL_CLASSES:
        return False
    is_labelled = np.bincount(labels, minlength=3) > 0
    if is_labelled[third] or is_labelled.sum() < 2:
        return False
    return bool((logits.argmax(axis=1) == third).mean() > 0.05)


def refuse_other_order(rows: Any, listing: Sequence[int] = (), by_column: bool = True) -> None:
    """Refuse `Predictions` that would be far more accurate if the labels meant other columns.

    `listing` has the columns in the order in which `classes` would list them. With `by_column`
    the cure renames the columns, and without it the cure says what each label means.
    """
    labels, predicted, count = rows.labels, rows.predicted, len(rows.classes)
    if count > MAX_REORDERED_CLASSES:
        return
    confusion = np.bincount(labels * count + predicted, minlength=count**2).reshape(count, count)
    if (confusion.diagonal() == confusion.max(axis=1)).all():
        return
    from scipy.optimize import linear_sum_assignment  # slow to load

    # Recall, so that a model that gives one answer to everything gains nothing from any order.
    sizes = confusion.sum(axis=1)
    recall = confusion / sizes.clip(min=1)[:, None]
    better = linear_sum_assignment(recall + 1e-9 * np.eye(count), maximize=True)[1]
    moved = np.flatnonzero((better != np.arange(count)) & (sizes > 0))
    if len(moved) < 2 or sizes[moved].mean() < TOO_MANY_FOR_CHANCE / 2:
        return
    before, after = confusion[moved, moved].sum(), confusion[moved, better[moved]].sum()
    is_beyond_chance = after - before > 4 * np.sqrt(after + before)
    gain = np.mean(recall[moved, better[moved]] - recall[moved, moved])
    if is_beyond_chance and gain >= SUSPICIOUS_GAIN:
        names, moves = as_declared(rows.classes), np.argsort(better) if by_column else better
        other = [names[moves[column]] for column in listing or range(count)]
        same = [names[column] for column in listing or range(count)]
        raise InputError(
            f"the accuracy is {rows.correct.mean():.2f}, but "
            f"{(better[labels] == predicted).mean():.2f} with the classes in another order. "
            f"For that order, declare {option('classes', other)}; if the model is really so "
            f"wrong, {option('classes', same)}."
        )
