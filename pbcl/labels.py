"""Where labels meet classes. Arrays, predictions files and pairs all come through here."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pbcl.classes import (
    CLASSES,
    TWO_CLASSES,
    is_integer,
    nli_class,
    nli_order,
    numbered,
    spelt_label,
)
from pbcl.errors import InputError, RowError, quoted

NO_LABEL = {"-1", "-100"}  # the hub's data sets use the first, and torch's losses the second
# What SNLI, R, pandas and spreadsheets write for no value. A class may still be called so.
MISSING = NO_LABEL | {"", "-", "na", "n/a", "#n/a", "<na>", "nan", "null"}
TRUTHS = {"false": "0", "true": "1", "no": "0", "yes": "1"}

FEWEST_ROWS, MOST_ROWS, MOST_CLASSES = 20, 100_000, 1000  # for the check of the order
STANDARD_ERRORS = 4  # by which another order must be more accurate


class Order(NamedTuple):
    """What is known about the columns of some scores."""

    classes: Sequence[Any]
    numbers: Sequence[int]  # the label that means each column; empty if numbers mean nothing
    form: str  # the blank declarations that would settle it, for a refusal
    is_declared: bool = False


class Match(NamedTuple):
    columns: np.ndarray  # each row's class, or -1 for no label
    by_number: bool  # a label counted the columns, rather than naming one
    is_two_way: bool  # the labels only say entailed (0) or not (1), beside NLI's three classes


def match_labels(labels: Any, order: Order) -> Match:
    """Each label's class: by its name in any spelling, or else by its number."""
    # Among names, NaN is how pandas spells a missing one. Among numbers it is a fault.
    which, distinct = pd.factorize(labels, use_na_sentinel=labels.dtype.kind == "O")
    values = distinct.tolist()
    spelt = [spelt_label(value) for value in values]
    is_two_way = bool(nli_order(order.classes)) and TWO_CLASSES[1] in map(nli_class, values)
    named = _named_columns(values, TWO_CLASSES if is_two_way else order.classes)
    are_their_numbers = list(map(spelt_label, order.classes)) == list(map(str, order.numbers))
    columns = named
    if are_their_numbers or all(column is None for column in named):  # else a number is a slip
        counted = _counted_columns(set(spelt), order)
        columns = [counted.get(label, column) for label, column in zip(spelt, named, strict=True)]
    strays = [
        number
        for number, (value, label) in enumerate(zip(values, spelt, strict=True))
        if columns[number] is None
        and label not in (MISSING if isinstance(value, str) else NO_LABEL)
    ]
    if strays:
        rarest = min(strays, key=np.bincount(which[which >= 0]).item)  # the likeliest slip
        raise RowError(int((which == rarest).argmax()), _stray(values[rarest], order))
    of_values = np.array([-1 if column is None else column for column in [*columns, None]])
    return Match(of_values[which], columns != named, is_two_way)


def _named_columns(values: list[Any], classes: Sequence[Any]) -> list[int | None]:
    exact = {name: column for column, name in enumerate(classes)}
    by_spelling = {spelt_label(name): column for column, name in enumerate(classes)}
    nli = nli_order(classes) or nli_order(classes, TWO_CLASSES) or ()

    def column_of(value: Any) -> int | None:
        # A number never names a class that is text, so `labels` and `classes` can be given back.
        if value in exact or not isinstance(value, str | bool):
            return exact.get(value)
        if nli and (meant := nli_class(value)):
            return nli.index(meant if meant in nli else TWO_CLASSES[1])
        return by_spelling.get(spelt_label(value))

    return list(map(column_of, values))


def _counted_columns(labels: set[str], order: Order) -> dict[str, int]:
    """The column of each number. A full set of labels may start at 1, as R's do, or at -1."""
    count, numbers = len(order.classes), list(order.numbers)
    present = labels - (MISSING - {"-1"})
    if sorted(numbers) == list(range(count)):
        from_one = [number + 1 for number in numbers]
        signed = [2 * number - 1 if count == 2 else number - 1 for number in numbers]
        if present - {"-1"} == set(map(str, from_one)) and (count > 2 or order.is_declared):
            numbers = from_one
        elif present == set(map(str, signed)) and not nli_order(order.classes):
            if not order.is_declared:
                listed = ", ".join(map(str, sorted(signed)))
                cause = f"the labels are {listed}, so -1 may be a class, or may mean no label."
                raise InputError(f"{cause} {order.form}")
            numbers = numbers if numbered(order.classes) else signed
    columns = {str(number): column for column, number in enumerate(numbers)}
    if columns.keys() == {"0", "1"}:
        columns |= {word: columns[digit] for word, digit in TRUTHS.items()}
    return columns


def _stray(label: Any, order: Order) -> str:
    listed = quoted(", ".join(map(str, order.classes)))
    cause = f"the label {quoted(label)} is not one of the classes {listed}."
    if numbered(order.classes):
        cause += " Where scores are only numbered, a label must be its class's or option's number."
    elif not order.numbers and is_integer(str(label)):
        cause += " Nothing says which class such a number means."
    return f"{cause} {order.form}"


def check_order(logits: np.ndarray, labels: np.ndarray, form: str, is_two_way: bool) -> None:
    """Refuse an order of the classes that was only assumed, if the labels speak against it.

    This is the one statistical check of input. It never says which order would fit.
    """
    count, step = logits.shape[1], len(labels) // MOST_ROWS + 1
    logits, labels = logits[::step], labels[::step]
    if len(labels) < FEWEST_ROWS or count > MOST_CLASSES:
        return
    counts = np.bincount(labels * count + logits.argmax(axis=1), minlength=count**2)
    confusion = counts.reshape(count, count)
    if is_two_way:  # either of the last two answers is right for the label 1
        confusion[2] = confusion[1]
    # By classes, which shows a rare one in the wrong place, and by rows, for a common one. By rows
    # it takes more, since a model that always gives one answer gains there from another order.
    by_class = 1 / confusion.sum(axis=1, keepdims=True).clip(min=1)
    if _has_better_order(confusion, by_class, 0.25) or _has_better_order(confusion, 1, 0.5):
        cause = "the scores fit the labels far better in another order of the classes"
        raise InputError(f"{cause} than in the one that was assumed. {form}")


def _has_better_order(confusion: np.ndarray, weight: Any, least_gain: float) -> bool:
    if (confusion.diagonal() == confusion.max(axis=1)).all():
        return False
    from scipy.optimize import linear_sum_assignment  # slow to load

    hits = confusion * weight
    better = linear_sum_assignment(hits + 1e-9 * np.eye(len(hits)), maximize=True)[1]
    moved = np.flatnonzero(better != np.arange(len(hits)))
    sizes = confusion[moved].sum(axis=1)
    if sizes.sum() <= 10 * np.count_nonzero(sizes):  # some order would fit so few rows by chance
        return False
    before, after = confusion[moved, moved].sum(), confusion[moved, better[moved]].sum()
    gain = hits[moved, better[moved]].sum() - hits[moved, moved].sum()
    is_beyond_chance = after - before > STANDARD_ERRORS * np.sqrt(after + before)
    return bool(is_beyond_chance and gain >= least_gain * hits[moved].sum())


def refuse_two_of_three(logits: np.ndarray, labels: np.ndarray, third: int, form: str) -> None:
    """Refuse numbered labels that never mean the `third` class, which the model often answers."""
    if logits.shape[1] != len(CLASSES) or len(labels) < 30 or (labels == third).any():
        return
    if labels.min() < labels.max() and (logits.argmax(axis=1) == third).mean() > 0.05:
        raise InputError(
            "there are three classes, but the labels have two values. They may only say entailed "
            f"or not, for which the classes are entailment and not_entailment. {form}"
        )


def refuse_ranked(rows: Any, form: str) -> None:
    """Refuse unnamed scores that are sorted in each row, unless the labels bear them out."""
    if len(rows) < FEWEST_ROWS or (rows.logits[:FEWEST_ROWS] == rows.logits[0]).all():
        return
    rows = rows[:: len(rows) // MOST_ROWS + 1]
    earlier, later = rows.logits[:, :-1], rows.logits[:, 1:]
    is_sorted = (later < earlier).all() or (later >= earlier).all()
    if is_sorted and rows.confidence.mean() - rows.correct.mean() > 0.1:
        raise InputError(
            "one class wins every row, and is often wrong. The scores may be sorted, as a "
            f"zero-shot pipeline's are, or be the confidence in each row's own answer. {form}"
        )
